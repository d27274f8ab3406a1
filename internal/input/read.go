package input

import (
	"context"
	"io"
	"iter"

	"github.com/holdfast-audit/holdfast/chain"
)

// Read yields the segments and errors of one message, which is read as a file's
// content is. The consumer closes the segments.
func Read(ctx context.Context, body io.Reader, o chain.Options) iter.Seq[Item] {
	return Source{Options: o}.Message(ctx, body)
}
