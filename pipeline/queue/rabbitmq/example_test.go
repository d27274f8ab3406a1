package rabbitmq_test

import (
	"context"
	"fmt"

	"github.com/holdfast-audit/holdfast/pipeline/queue"
	_ "github.com/holdfast-audit/holdfast/pipeline/queue/rabbitmq"
)

// Importing the package is all it takes. This URL is refused before any request.
func Example() {
	_, err := queue.OpenSender(context.Background(), "rabbit://localhost:5672/audit", queue.Options{})
	fmt.Println(err)
	// Output: queue rabbit://localhost:5672/audit: bad queue settings: write rabbit://QUEUE, and put the server in RABBIT_SERVER_URL
}
