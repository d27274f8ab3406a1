package jetstream_test

import (
	"context"
	"fmt"

	"github.com/holdfast-audit/holdfast/pipeline/queue"
	_ "github.com/holdfast-audit/holdfast/pipeline/queue/jetstream"
)

// Importing the package is all it takes. This URL is refused before any request.
func Example() {
	_, err := queue.OpenSender(context.Background(), "nats://audit", queue.Options{})
	fmt.Println(err)
	// Output: queue nats://audit: bad queue settings: core NATS loses messages; name a JetStream stream, as in nats://host:4222/STREAM
}
