package pipeline

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/chain/eventlog"
	"github.com/holdfast-audit/holdfast/internal/cachefile"
	"github.com/holdfast-audit/holdfast/internal/input"
)

// cursors keep the hash of the last record that was sent of each event log. A
// hash covers every line before it, so a log that was edited or rotated does
// not reach it, and is sent whole.
type cursors struct {
	dir string
	mu  sync.Mutex
	// reached has the event logs of this run, and the last hash of those with news.
	reached   map[string]*chain.Hash
	continued atomic.Int64
}

func (c *cursors) fileOf(log string) cachefile.File {
	path, err := filepath.Abs(log)
	if err != nil || log == input.Stdin {
		return cachefile.File{}
	}
	name := sha256.Sum256([]byte(path))
	return cachefile.In(c.dir, hex.EncodeToString(name[:]))
}

func (c *cursors) resume(f input.File) (o eventlog.Options) {
	c.mu.Lock()
	c.reached[f.Name] = nil
	c.mu.Unlock()
	if sent := c.fileOf(f.Name).Read(); len(sent) == len(chain.Hash{}) {
		count := sync.OnceFunc(func() { c.continued.Add(1) })
		o.Archived = func(h chain.Hash) (int64, bool) {
			if h != chain.Hash(sent) {
				return 0, false
			}
			count()
			return 0, true
		}
	}
	return o
}

// advance is told of each segment, in the order of its file.
func (c *cursors) advance(item input.Item) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, isLog := c.reached[item.File.Name]; isLog {
		c.reached[item.File.Name] = new(item.Segment.FinalHash)
	}
}

// save moves the cursors of the logs that were sent whole. One that is not saved costs duplicates.
func (c *cursors) save(refused []Refusal) {
	for log, last := range c.reached {
		if last != nil && !slices.ContainsFunc(refused, func(r Refusal) bool { return r.File == log }) {
			_ = c.fileOf(log).Write(last[:])
		}
	}
}
