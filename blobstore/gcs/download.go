package gcs

import (
	"context"
	"errors"
	"net/http"

	"github.com/holdfast-audit/holdfast/blobstore/internal/bucket"
)

// download marks the context of one Get.
type download struct{ begun bool }

type downloadKey struct{}

func withDownload(ctx context.Context) context.Context {
	return context.WithValue(ctx, downloadKey{}, &download{})
}

// downloadGuard makes up for two habits of the SDK's reader. It takes any 200
// for the generation that it asked for, even a proxy's empty one. And it reopens
// a broken download without end, whatever its retry policy.
type downloadGuard struct{ next http.RoundTripper }

func (g downloadGuard) RoundTrip(r *http.Request) (*http.Response, error) {
	d, ok := r.Context().Value(downloadKey{}).(*download)
	if !ok {
		return g.next.RoundTrip(r)
	}
	if d.begun {
		// The client makes a network fault of this, which package bucket resumes.
		return nil, errors.New("the connection broke")
	}
	reply, err := g.next.RoundTrip(r)
	if err != nil || reply.StatusCode >= http.StatusMultipleChoices {
		return reply, err
	}
	if reply.Header.Get("X-Goog-Generation") == "" {
		_ = reply.Body.Close()
		return nil, bucket.ErrGarbled
	}
	d.begun = true
	return reply, nil
}
