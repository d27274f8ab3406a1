package shipper

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"time"

	"github.com/holdfast-audit/holdfast/pipeline/queue"
)

// bundleSize fits every broker, even if it does not compress and goes as base64.
const bundleSize = 512 << 10

func (s *Shipper) drainLoop(ctx context.Context) {
	ticker := time.NewTicker(s.options.Interval)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if s.recorder.Count() == 0 {
			continue
		}
		err := s.drain(ctx, &s.spool)
		if err != nil && !failing && ctx.Err() == nil {
			s.options.Log.Error("audit records cannot be spooled, and stay in memory until they can", "error", err)
		}
		failing = err != nil
		select {
		case s.spooled <- struct{}{}:
		default:
		}
	}
}

// drain moves the recorder's records on. If a write that failed was stored after
// all, the next bundle overlaps it, and the records still count once.
func (s *Shipper) drain(ctx context.Context, to *connection) error {
	return s.recorder.DrainTo(bundleSize, func(bundle []byte) error {
		return to.send(ctx, io.NewSectionReader(bytes.NewReader(bundle), 0, int64(len(bundle))))
	})
}

func (s *Shipper) sendLoop(ctx context.Context) {
	for {
		var again <-chan time.Time
		wake := s.spooled
		if s.retry(ctx, func() error { return s.forward(ctx) }) != nil {
			// Only an operator can mend this, such as by creating the queue.
			again, wake = time.After(maxPause), nil
		}
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-again:
		}
	}
}

// forward empties the spool. A file goes only after the queue has confirmed it,
// so a crash in between sends it twice.
func (s *Shipper) forward(ctx context.Context) error {
	spool, err := queue.OpenReceiver(ctx, s.spool.url, s.spool.options)
	if err != nil {
		return err
	}
	defer spool.Close() // releases what could not be sent

	var tooLarge error // such a bundle stays, but must not hold up the others
	for {
		m, err := spool.Receive(ctx)
		if errors.Is(err, queue.ErrEmpty) {
			return tooLarge
		} else if err != nil {
			return err
		}
		if err = s.queue.send(ctx, m.Open()); errors.Is(err, queue.ErrTooLarge) {
			tooLarge = err
			m.Discard()
			continue
		} else if err != nil {
			return err
		}
		if err := spool.Ack(context.WithoutCancel(ctx), []*queue.Message{m}); err != nil {
			return err
		}
	}
}

const maxPause = 30 * time.Second

// retry calls try until it succeeds, fails in a way that waiting does not cure,
// or ctx ends.
func (s *Shipper) retry(ctx context.Context, try func() error) error {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, maxPause) {
		err := try()
		if err == nil || errors.Is(ctx.Err(), context.Canceled) {
			return err
		}
		s.options.Log.Warn("audit records cannot be sent yet", "error", err)
		if errors.Is(err, queue.ErrSettings) || errors.Is(err, queue.ErrTooLarge) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}
