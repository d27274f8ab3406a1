package queue_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/holdfast-audit/holdfast/pipeline/queue"
)

func Example() {
	ctx := context.Background()
	inbox, err := os.MkdirTemp("", "inbox")
	check(err)
	defer os.RemoveAll(inbox)

	sender, err := queue.OpenSender(ctx, inbox, queue.Options{})
	check(err)
	defer sender.Close()
	body := strings.NewReader(`{"records":[]}`)
	check(sender.Send(ctx, io.NewSectionReader(body, 0, body.Size())))

	receiver, err := queue.OpenReceiver(ctx, inbox, queue.Options{})
	check(err)
	defer receiver.Close()
	var batch []*queue.Message
	for {
		m, err := receiver.Receive(ctx)
		if errors.Is(err, queue.ErrEmpty) {
			break
		}
		check(err)
		data, err := io.ReadAll(m.Open())
		check(err)
		fmt.Printf("%s\n", data)
		m.Discard()
		batch = append(batch, m)
	}
	// Commit the batch here, and acknowledge last.
	check(receiver.Ack(ctx, batch))
	// Output: {"records":[]}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
