// Package gcs lets blobstore.Open open gs:// URLs, on Google Cloud Storage.
// Import it for that effect.
//
// It uses Application Default Credentials, or none with the URL option
// anonymous=true or with STORAGE_EMULATOR_HOST.
package gcs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"cloud.google.com/go/storage"
	"github.com/holdfast-audit/holdfast/blobstore"
	"github.com/holdfast-audit/holdfast/blobstore/internal/bucket"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/gcp"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
)

func init() { blobstore.Register(gcsblob.Scheme, open) }

type driver struct {
	bucket    *storage.BucketHandle
	transport *http.Transport
}

func open(ctx context.Context, u *url.URL) (blobstore.Store, error) {
	query := u.Query()
	for name := range query {
		if name != "anonymous" && name != "universe_domain" {
			return nil, fmt.Errorf("%w: unknown option %q; gs:// has anonymous, universe_domain and prefix", blobstore.ErrBadURL, name)
		}
	}
	d := &driver{transport: bucket.Transport()}
	httpClient := &gcp.HTTPClient{Client: http.Client{Transport: d.transport}}
	// Tokens are renewed long after Open has returned.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Transport: d.transport})
	universe := query.Get("universe_domain")
	if query.Get("anonymous") != "true" && os.Getenv("STORAGE_EMULATOR_HOST") == "" {
		creds, err := gcp.DefaultCredentialsWithParams(ctx, google.CredentialsParams{UniverseDomain: universe})
		if err != nil {
			return nil, fmt.Errorf("no Google credentials; set GOOGLE_APPLICATION_CREDENTIALS: %w", err)
		}
		httpClient.Transport = &oauth2.Transport{Base: d.transport, Source: creds.TokenSource}
	}
	httpClient.Transport = downloadGuard{httpClient.Transport}
	// With an emulator, gocloud would otherwise swap in the default HTTP client.
	options := gcsblob.Options{ClientOptions: []option.ClientOption{option.WithHTTPClient(&httpClient.Client)}}
	if universe != "" {
		options.ClientOptions = append(options.ClientOptions, option.WithUniverseDomain(universe))
	}
	b, err := gcsblob.OpenBucket(ctx, httpClient, u.Host, &options)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", blobstore.ErrBadURL, err)
	}
	defer b.Close()
	var client *storage.Client
	b.As(&client)
	client.SetRetry(storage.WithPolicy(storage.RetryNever))
	d.bucket = client.Bucket(u.Host)
	return bucket.New(d, u), nil
}

func (d *driver) Close() error {
	d.transport.CloseIdleConnections()
	return nil
}

func (d *driver) Features(ctx context.Context) (bucket.Features, error) {
	attrs, err := d.bucket.Attrs(ctx)
	if err != nil {
		return bucket.Features{}, translate(err, "storage.buckets.get")
	}
	if attrs.Name == "" {
		return bucket.Features{}, bucket.ErrGarbled
	}
	// A bucket keeps its old versions when versioning is turned off, and a
	// listing costs no extra request: a download does not tell the lock.
	return bucket.Features{History: true, Features: blobstore.Features{
		Versioned: attrs.VersioningEnabled, Locks: attrs.ObjectRetentionMode == "Enabled",
	}}, nil
}

// translate turns the SDK's error into the form that bucket.Driver promises.
// The SDK says ErrObjectNotExist for a missing bucket too, but only of requests
// for an object, and each of those follows a listing that proved the bucket.
func translate(err error, needs string) error {
	if errors.Is(err, storage.ErrObjectNotExist) {
		return blobstore.ErrNotFound
	}
	reply, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return err
	}
	if reply.Code == http.StatusRequestedRangeNotSatisfiable {
		return bucket.ErrPastEnd
	}
	return &bucket.Refusal{Status: reply.Code, Message: reply.Message, Needs: needs}
}
