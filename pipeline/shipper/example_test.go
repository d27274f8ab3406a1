package shipper_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/holdfast-audit/holdfast/chain/agentaudit"
	"github.com/holdfast-audit/holdfast/pipeline/shipper"
)

func agent(ctx context.Context) error {
	ship, err := shipper.Start(shipper.Options{Spool: "spool", Queue: "inbox"})
	if err != nil {
		return err
	}
	agentaudit.SetSink(ship)
	ctx = agentaudit.WithCallContext(ctx, agentaudit.CallContext{SessionID: "session-1"})
	agentaudit.EmitTool(ctx, agentaudit.ToolEvent{Tool: "search", Status: "ok"})
	return ship.Close()
}

// The function agent is all that a program needs. This runs it in an empty
// folder, and reads the inbox as a worker would.
func Example() {
	dir, err := os.MkdirTemp("", "agent")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	back, _ := os.Getwd()
	defer os.Chdir(back) //nolint:errcheck // it was there a moment ago
	if err := os.Chdir(dir); err != nil {
		log.Fatal(err)
	}
	defer agentaudit.SetSink(nil)

	fmt.Println(agent(context.Background()))
	records, err := recordsIn("inbox")
	for _, record := range records {
		fmt.Println(record.RunID, record.EventType)
	}
	fmt.Println(err)
	// Output:
	// <nil>
	// session-1 audit.genesis
	// session-1 agent_audit.tool_call
	// <nil>
}
