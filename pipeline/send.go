package pipeline

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/input"
	"github.com/holdfast-audit/holdfast/internal/spool"
	"github.com/holdfast-audit/holdfast/pipeline/queue"
)

// Up to sendsAtOnce messages are in flight. A large one counts once for each
// sendUnit, up to the few that it keeps in memory.
const (
	sendsAtOnce = 64
	sendUnit    = 512 << 10
	maxUnits    = 8
)

// SendOptions are the settings of [Send].
type SendOptions struct {
	// Stdin is read for the path "-".
	Stdin io.Reader
	// Progress, if set, is told how many bytes of the input are done.
	Progress func(done, total int64)
}

// Sent is the result of [Send]. It counts only what the queue has confirmed.
type Sent struct {
	Files    int       `json:"files"`
	Segments int       `json:"segments"`
	Records  int64     `json:"records"`
	Refused  []Refusal `json:"refused"`
}

// Send queues each segment in files, folders or stdin as a message of its own, and
// leaves them in place. A bad segment, or one too large for the queue, is refused
// and the others are sent. Without an error, those are durable. It is safe to
// repeat, since records count once. The result is never nil.
func Send(ctx context.Context, to *queue.Sender, paths []string, o SendOptions) (*Sent, error) {
	files, refused := listFiles(paths)
	result := &Sent{Files: len(files), Refused: refused}
	var mu sync.Mutex
	record := func(item input.Item, refusal error) {
		mu.Lock()
		defer mu.Unlock()
		if refusal != nil {
			result.Refused = append(result.Refused, refusalOf(item.File.Name, refusal))
			return
		}
		result.Segments, result.Records = result.Segments+1, result.Records+item.Segment.Count
	}

	group, sending := errgroup.WithContext(ctx)
	room := semaphore.NewWeighted(sendsAtOnce)
	for item := range input.Track(files, o.Progress, input.Segments(sending, files, o.Stdin, chain.Options{Text: true})) {
		if item.Err != nil {
			if sending.Err() == nil {
				record(item, item.Err)
			}
			continue
		}
		units := min(1+item.Segment.Size/sendUnit, maxUnits)
		if room.Acquire(sending, units) != nil {
			item.Segment.Close()
			break
		}
		group.Go(func() error {
			defer room.Release(units)
			err := sendSegment(sending, to, item.Segment)
			if err != nil && !errors.Is(err, queue.ErrTooLarge) {
				return err
			}
			record(item, err)
			return nil
		})
	}
	return result, cmp.Or(group.Wait(), ctx.Err())
}

// sendSegment queues a segment's canonical bundle, and closes the segment.
func sendSegment(ctx context.Context, to *queue.Sender, s *chain.Segment) error {
	var body spool.Buffer
	defer body.Close()
	_, err := s.WriteTo(&body)
	if s.Close(); err != nil {
		return err
	}
	return to.Send(ctx, body.Reader())
}
