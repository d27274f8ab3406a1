package gcs

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"cloud.google.com/go/storage"
	"github.com/holdfast-audit/holdfast/blobstore"
	"github.com/holdfast-audit/holdfast/blobstore/internal/bucket"
	"google.golang.org/api/iterator"
)

const (
	folderPage = 1000 // the most that GCS gives
	keyPage    = 50
)

var modes = map[string]blobstore.Mode{"Unlocked": blobstore.Governance, "Locked": blobstore.Compliance}

func (d *driver) List(ctx context.Context, dir string, _ bool, token string) (keys []string, next string, err error) {
	query := &storage.Query{Prefix: dir, Delimiter: "/"}
	if err := query.SetAttrSelection([]string{"Name"}); err != nil {
		return nil, "", err
	}
	items, next, err := d.page(ctx, query, folderPage, token)
	for _, item := range items {
		keys = append(keys, cmp.Or(item.Prefix, item.Name))
	}
	return keys, next, err
}

func (d *driver) page(ctx context.Context, query *storage.Query, size int, token string) (items []*storage.ObjectAttrs, next string, err error) {
	query.Versions, query.Projection = true, storage.ProjectionNoACL
	next, err = iterator.NewPager(d.bucket.Objects(ctx, query), size, token).NextPage(&items)
	return items, next, translate(err, "storage.objects.list")
}

func (d *driver) Versions(ctx context.Context, key string) ([]bucket.Version, error) {
	var own []*storage.ObjectAttrs
	for token := ""; ; {
		items, next, err := d.page(ctx, &storage.Query{Prefix: key}, keyPage, token)
		if err != nil {
			return nil, err
		}
		// Whatever else starts with the key sorts after it.
		listed := len(items)
		items = slices.DeleteFunc(items, func(item *storage.ObjectAttrs) bool { return item.Name != key })
		own = append(own, items...)
		if token = next; next == "" || len(items) < listed {
			break
		}
	}
	// GCS does not promise that generation numbers rise.
	slices.SortFunc(own, func(a, b *storage.ObjectAttrs) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Generation, b.Generation))
	})
	versions := make([]bucket.Version, len(own))
	for i, attrs := range own {
		id := strconv.FormatInt(attrs.Generation, 10)
		retention := bucket.Value(attrs.Retention)
		versions[i].Info = blobstore.Info{
			Size: attrs.Size, Modified: attrs.Created, Version: id, ETag: id, Hold: attrs.TemporaryHold,
			Lock: blobstore.Lock{Mode: modes[retention.Mode], Until: retention.RetainUntil},
		}
		// GCS has no markers. A version ends either as the next one begins, or by deletion.
		replaced := i+1 < len(own) && own[i+1].Created.Sub(attrs.Deleted) < time.Second
		if !replaced && versions[0].DeletedAt.IsZero() {
			versions[0].DeletedAt = attrs.Deleted
		}
	}
	return versions, nil
}

// Stat has nothing to add: listings are complete, and no storage class is offline.
func (d *driver) Stat(_ context.Context, _ string, listed blobstore.Info) (blobstore.Info, error) {
	return listed, nil
}

func (d *driver) Get(ctx context.Context, key, version string, span bucket.Span) (*blobstore.Object, error) {
	// ReadCompressed keeps GCS from unpacking an object that is labelled gzip.
	r, err := d.object(key, version).ReadCompressed(true).NewRangeReader(withDownload(ctx), span.Offset, span.Length)
	if err != nil {
		return nil, translate(err, "storage.objects.get")
	}
	if r.Attrs.Size < 0 { // the SDK has checked the range
		_ = r.Close()
		return nil, bucket.ErrGarbled
	}
	id := strconv.FormatInt(r.Attrs.Generation, 10)
	return &blobstore.Object{ReadCloser: r, Info: blobstore.Info{Size: r.Attrs.Size, Modified: r.Attrs.LastModified, Version: id, ETag: id}}, nil
}

func (d *driver) object(key, version string) *storage.ObjectHandle {
	if generation, err := strconv.ParseInt(version, 10, 64); err == nil {
		return d.bucket.Object(key).Generation(generation)
	}
	return d.bucket.Object(key)
}
