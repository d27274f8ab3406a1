package blobstore_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/holdfast-audit/holdfast/blobstore"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "store")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	store, err := blobstore.Open(ctx, dir)
	if err != nil {
		panic(err)
	}
	defer store.Close()

	for _, text := range []string{"first", "second"} {
		body := io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
		err := store.Create(ctx, "notes/1", body, blobstore.Lock{})
		fmt.Println(text, "found the key taken:", errors.Is(err, blobstore.ErrExists))
	}
	data, _, err := blobstore.ReadAll(ctx, store, "notes/1", 1<<20)
	fmt.Println(string(data), err)
	// Output:
	// first found the key taken: false
	// second found the key taken: true
	// first <nil>
}
