package shipper

import (
	"context"
	"io"
	"time"

	"github.com/holdfast-audit/holdfast/pipeline/queue"
)

// sendTimeout ends the wait for a peer that neither answers nor hangs up.
const sendTimeout = time.Minute

// connection is a sender that is opened when it is needed.
type connection struct {
	url     string
	options queue.Options
	sender  *queue.Sender
}

func (c *connection) open(ctx context.Context) (err error) {
	if c.sender == nil {
		c.sender, err = queue.OpenSender(ctx, c.url, c.options)
	}
	return err
}

func (c *connection) send(ctx context.Context, body *io.SectionReader) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if err := c.open(ctx); err != nil {
		return err
	}
	err := c.sender.Send(ctx, body)
	if err != nil {
		c.close() // opening it anew also replaces a folder that was deleted
	}
	return err
}

func (c *connection) close() {
	if c.sender != nil {
		_ = c.sender.Close() // all that was sent has been confirmed
		c.sender = nil
	}
}
