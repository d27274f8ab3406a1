package s3

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/holdfast-audit/holdfast/blobstore"
	"github.com/holdfast-audit/holdfast/blobstore/internal/bucket"
)

const (
	folderPage = 1000 // S3's most
	// keyPage is small because S3 lists by prefix: whatever else starts with
	// the key follows its versions.
	keyPage = 50
)

// page is a reply to either of S3's listings, with its keys decoded.
type page struct {
	keys     []string // of objects and folders
	versions []types.ObjectVersion
	markers  []types.DeleteMarkerEntry
	next     string
}

func (d *driver) List(ctx context.Context, dir string, history bool, token string) ([]string, string, error) {
	list := d.listObjects
	if history {
		list = d.listVersions
	}
	p, err := list(ctx, dir, token, folderPage)
	return p.keys, p.next, err
}

func (d *driver) Versions(ctx context.Context, key string) ([]bucket.Version, error) {
	var versions []bucket.Version
	var markers []time.Time
	for token := ""; ; {
		p, err := d.listVersions(ctx, key, token, keyPage)
		if err != nil {
			return nil, err
		}
		for _, v := range p.versions {
			if bucket.Value(v.Key) == key {
				versions = append(versions, bucket.Version{Current: bucket.Value(v.IsLatest), Info: blobstore.Info{
					Size: bucket.Value(v.Size), Modified: bucket.Value(v.LastModified),
					Version: versionID(v.VersionId), ETag: bucket.Value(v.ETag),
				}})
			}
		}
		for _, m := range p.markers {
			if bucket.Value(m.Key) == key {
				markers = append(markers, bucket.Value(m.LastModified))
			}
		}
		// The next page's marker cannot tell whether the key is done: MinIO's is no key.
		if p.next == "" || slices.ContainsFunc(p.keys, func(k string) bool { return k > key }) {
			break
		}
		if p.next == token {
			return nil, fmt.Errorf("%w: its pages repeat", bucket.ErrGarbled)
		}
		token = p.next
	}
	// S3 lists the newest first. Its times are too coarse to sort by, but are
	// all that places the markers, which the SDK hands over apart.
	slices.Reverse(versions)
	if len(versions) > 0 && !versions[0].Current {
		markers = slices.DeleteFunc(markers, func(t time.Time) bool { return t.Before(versions[0].Modified) })
		if len(markers) > 0 {
			versions[0].DeletedAt = slices.MinFunc(markers, time.Time.Compare)
		}
	}
	return versions, nil
}

func (d *driver) listVersions(ctx context.Context, prefix, token string, size int32) (p page, err error) {
	afterVersion, afterKey, _ := strings.Cut(token, " ")
	out, err := d.client.ListObjectVersions(ctx, &s3.ListObjectVersionsInput{
		Bucket: d.bucket, Prefix: &prefix, Delimiter: new("/"), MaxKeys: &size, EncodingType: types.EncodingTypeUrl,
		KeyMarker: optional(afterKey), VersionIdMarker: optional(afterVersion),
	})
	if err != nil {
		return p, translate(err, "s3:ListBucketVersions")
	}
	decode := decoder{encoding: out.EncodingType}
	for _, v := range out.Versions {
		p.keys = append(p.keys, decode.inPlace(v.Key))
	}
	for _, m := range out.DeleteMarkers {
		decode.inPlace(m.Key)
	}
	for _, c := range out.CommonPrefixes {
		p.keys = append(p.keys, decode.inPlace(c.Prefix))
	}
	p.versions, p.markers = out.Versions, out.DeleteMarkers
	if nextKey := decode.inPlace(out.NextKeyMarker); bucket.Value(out.IsTruncated) && nextKey != "" {
		p.next = bucket.Value(out.NextVersionIdMarker) + " " + nextKey
	}
	return p, errors.Join(decode.err, checkPage(out.IsTruncated, p.next))
}

func (d *driver) listObjects(ctx context.Context, prefix, token string, size int32) (p page, err error) {
	out, err := d.client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{
		Bucket: d.bucket, Prefix: &prefix, Delimiter: new("/"), MaxKeys: &size, EncodingType: types.EncodingTypeUrl,
		ContinuationToken: optional(token),
	})
	if err != nil {
		return p, translate(err, "s3:ListBucket")
	}
	decode := decoder{encoding: out.EncodingType}
	for _, o := range out.Contents {
		p.keys = append(p.keys, decode.inPlace(o.Key))
	}
	for _, c := range out.CommonPrefixes {
		p.keys = append(p.keys, decode.inPlace(c.Prefix))
	}
	if bucket.Value(out.IsTruncated) {
		p.next = bucket.Value(out.NextContinuationToken)
	}
	return p, errors.Join(decode.err, checkPage(out.IsTruncated, p.next))
}

// checkPage refuses what the SDK takes for an empty or a last page, such as an
// empty reply, but is neither.
func checkPage(truncated *bool, next string) error {
	if truncated == nil || *truncated && next == "" {
		return fmt.Errorf("%w: the listing is incomplete", bucket.ErrGarbled)
	}
	return nil
}

// decoder undoes the URL encoding that listings are asked for. Without it, one
// key with a control character makes the XML of a whole folder unreadable.
type decoder struct {
	encoding types.EncodingType
	err      error
}

func (d *decoder) inPlace(key *string) string {
	if key != nil && d.encoding == types.EncodingTypeUrl && d.err == nil {
		*key, d.err = url.QueryUnescape(*key)
	}
	return bucket.Value(key)
}

// versionID names what was written while versioning was off as listings do.
func versionID(id *string) string {
	if bucket.Value(id) == "" {
		return "null"
	}
	return *id
}
