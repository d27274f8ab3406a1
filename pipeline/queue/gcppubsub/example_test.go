package gcppubsub_test

import (
	"context"
	"fmt"

	"github.com/holdfast-audit/holdfast/pipeline/queue"
	_ "github.com/holdfast-audit/holdfast/pipeline/queue/gcppubsub"
)

// Importing the package is all it takes. This URL is refused before any request.
func Example() {
	_, err := queue.OpenSender(context.Background(), "gcppubsub://audit", queue.Options{})
	fmt.Println(err)
	// Output: queue gcppubsub://audit: bad queue settings: write gcppubsub://projects/PROJECT/subscriptions/NAME
}
