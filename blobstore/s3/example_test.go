package s3_test

import (
	"context"
	"fmt"

	"github.com/holdfast-audit/holdfast/blobstore"
	_ "github.com/holdfast-audit/holdfast/blobstore/s3"
)

func Example() {
	store, err := blobstore.Open(context.Background(), "s3://audit/agents?region=eu-west-1&anonymous=true")
	if err != nil {
		panic(err)
	}
	defer store.Close()
	fmt.Println(store)
	// Output: s3://audit/agents
}
