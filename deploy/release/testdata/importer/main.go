// Command importer is another module's use of chain and verify.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/blobstore"
	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/verify"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// The arguments are a segment, an archive's folder and its trust file.
func main() {
	ctx := context.Background()
	segment := must(chain.Parse(must(os.ReadFile(os.Args[1])), chain.Options{Hashes: true}))
	store := must(blobstore.Open(ctx, os.Args[2]))
	trust := must(anchor.ParseTrust(must(os.ReadFile(os.Args[3]))))
	report := must(verify.Open(store, trust, verify.Settings{})).Verify(ctx, verify.Options{})
	fmt.Printf("%d records in the segment; %d segments, %s\n", len(segment.Hashes), report.Segments, report.Verdict)
}
