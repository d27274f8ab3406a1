// Package azure lets blobstore.Open open azblob:// URLs, on Azure Blob Storage.
// Import it for that effect.
//
// The URL's options and the AZURE_STORAGE_* variables are those of
// gocloud.dev/blob/azureblob.
package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/holdfast-audit/holdfast/blobstore"
	"github.com/holdfast-audit/holdfast/blobstore/internal/bucket"
	"gocloud.dev/blob/azureblob"
)

func init() { blobstore.Register(azureblob.Scheme, open) }

// The roles that requests take.
const (
	reader      = "the role Storage Blob Data Reader"
	contributor = "the role Storage Blob Data Contributor"
	owner       = "the role Storage Blob Data Owner"
)

type driver struct {
	container *container.Client
	transport *http.Transport
}

func open(ctx context.Context, u *url.URL) (blobstore.Store, error) {
	d := &driver{transport: bucket.Transport()}
	opener := azureblob.URLOpener{MakeClient: d.newClient, ServiceURLOptions: *azureblob.NewDefaultServiceURLOptions()}
	if opener.ServiceURLOptions.AccountName == "" && !u.Query().Has("storage_account") {
		return nil, fmt.Errorf("%w: no storage account is set; add ?storage_account=NAME or set AZURE_STORAGE_ACCOUNT", blobstore.ErrBadURL)
	}
	opener.ServiceURLOptions.SASToken = strings.TrimPrefix(opener.ServiceURLOptions.SASToken, "?")
	b, err := opener.OpenBucketURL(ctx, u)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", blobstore.ErrBadURL, translate(err, ""))
	}
	defer b.Close()
	b.As(&d.container)
	return bucket.New(d, u), nil
}

// newClient picks credentials in gocloud's order. gocloud's own client cannot
// be given a transport.
func (d *driver) newClient(service azureblob.ServiceURL, name azureblob.ContainerName) (*container.Client, error) {
	address, err := url.JoinPath(string(service), string(name))
	if err != nil {
		return nil, err
	}
	var options container.ClientOptions
	options.Transport = &http.Client{Transport: d.transport}
	identityOptions := &azidentity.DefaultAzureCredentialOptions{ClientOptions: azcore.ClientOptions{Transport: options.Transport}}
	options.Retry.MaxRetries = -1

	account, key := os.Getenv("AZURE_STORAGE_ACCOUNT"), os.Getenv("AZURE_STORAGE_KEY")
	connection := cmp.Or(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), os.Getenv("AZURE_STORAGEBLOB_CONNECTIONSTRING"))
	switch {
	case account != "" && key != "":
		cred, err := container.NewSharedKeyCredential(account, key)
		if err != nil {
			return nil, fmt.Errorf("AZURE_STORAGE_KEY: %w", err)
		}
		return container.NewClientWithSharedKeyCredential(address, cred, &options)
	case os.Getenv("AZURE_STORAGE_SAS_TOKEN") != "":
		return container.NewClientWithNoCredential(address, &options)
	case connection != "":
		return container.NewClientFromConnectionString(connection, string(name), &options)
	}
	cred, err := azidentity.NewDefaultAzureCredential(identityOptions)
	if err != nil {
		return nil, err
	}
	return container.NewClient(address, cred, &options)
}

func (d *driver) Close() error {
	d.transport.CloseIdleConnections()
	return nil
}

func (d *driver) Features(ctx context.Context) (bucket.Features, error) {
	props, err := d.container.GetProperties(ctx, nil)
	if err != nil {
		return bucket.Features{}, translate(err, reader)
	}
	// Versioning is a setting of the account, which the blob service does not
	// show unless locks imply it. So versions are always looked for.
	locks := bucket.Value(props.IsImmutableStorageWithVersioningEnabled)
	return bucket.Features{History: true, Features: blobstore.Features{Versioned: locks, Locks: locks}}, nil
}

func (d *driver) blob(key, version string) (*blob.Client, error) {
	client := d.container.NewBlobClient(key)
	if version == "" {
		return client, nil
	}
	client, err := client.WithVersionID(version)
	return client, translate(err, "")
}

// translate turns the SDK's error into the form that bucket.Driver promises.
func translate(err error, needs string) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		address, _, _ := strings.Cut(request.URL, "?") // the query may be a SAS token
		return &url.Error{Op: request.Op, URL: address, Err: request.Err}
	}
	reply, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return err
	}
	switch bloberror.Code(reply.ErrorCode) {
	case bloberror.BlobNotFound:
		return blobstore.ErrNotFound
	case bloberror.BlobArchived, bloberror.BlobBeingRehydrated:
		return blobstore.ErrCold
	case bloberror.InvalidRange:
		return bucket.ErrPastEnd
	}
	// The message is left out, since Azure may quote the signature in it.
	return &bucket.Refusal{
		Status: reply.StatusCode, Code: reply.ErrorCode, Needs: needs,
		Passing: bloberror.HasCode(err, bloberror.MD5Mismatch),
	}
}
