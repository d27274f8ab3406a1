package servicebus_test

import (
	"context"
	"fmt"

	"github.com/holdfast-audit/holdfast/pipeline/queue"
	_ "github.com/holdfast-audit/holdfast/pipeline/queue/servicebus"
)

// Importing the package is all it takes. This URL is refused before any request.
func Example() {
	_, err := queue.OpenSender(context.Background(), "azuresb://audit?sub=workers", queue.Options{})
	fmt.Println(err)
	// Output: queue azuresb://audit: bad queue settings: unknown parameter "sub"; known are ["subscription"]
}
