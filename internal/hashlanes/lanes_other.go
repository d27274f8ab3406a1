//go:build !amd64 || purego

package hashlanes

const haveLanes = false

func (*Batch) runLanes() { panic("hashlanes: no message waits when there are no lanes") }
