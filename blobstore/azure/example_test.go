package azure_test

import (
	"context"
	"fmt"

	"github.com/holdfast-audit/holdfast/blobstore"
	_ "github.com/holdfast-audit/holdfast/blobstore/azure"
)

func Example() {
	store, err := blobstore.Open(context.Background(), "azblob://audit/agents?storage_account=example")
	if err != nil {
		panic(err)
	}
	defer store.Close()
	fmt.Println(store)
	// Output: azblob://audit/agents
}
