package kafka_test

import (
	"context"
	"fmt"

	"github.com/holdfast-audit/holdfast/pipeline/queue"
	_ "github.com/holdfast-audit/holdfast/pipeline/queue/kafka"
)

// Importing the package is all it takes. This URL is refused before any request.
func Example() {
	_, err := queue.OpenSender(context.Background(), "kafka://workers?topic=audit&acks=1", queue.Options{})
	fmt.Println(err)
	// Output: queue kafka://workers: bad queue settings: with acks=1 a broker's failure loses messages; leave it out
}
