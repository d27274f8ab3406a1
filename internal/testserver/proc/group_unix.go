//go:build unix

package proc

import (
	"os"
	"syscall"
)

// ownGroup makes the child a group leader, so that a server started through a
// shell script ends together with that script.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func killTree(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }
