package gcs_test

import (
	"context"
	"fmt"

	"github.com/holdfast-audit/holdfast/blobstore"
	_ "github.com/holdfast-audit/holdfast/blobstore/gcs"
)

func Example() {
	store, err := blobstore.Open(context.Background(), "gs://audit/agents?anonymous=true")
	if err != nil {
		panic(err)
	}
	defer store.Close()
	fmt.Println(store)
	// Output: gs://audit/agents
}
