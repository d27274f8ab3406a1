package sqs_test

import (
	"context"
	"fmt"

	"github.com/holdfast-audit/holdfast/pipeline/queue"
	_ "github.com/holdfast-audit/holdfast/pipeline/queue/sqs"
)

// Importing the package is all it takes. This URL is refused before any request.
func Example() {
	_, err := queue.OpenSender(context.Background(), "awssqs://audit", queue.Options{})
	fmt.Println(err)
	// Output: queue awssqs://audit: bad queue settings: write awssqs://sqs.REGION.amazonaws.com/ACCOUNT/QUEUE
}
