// Package agent_audit stands in for the package of that name in an agent that
// has its own: the same structs, declared apart from holdfast's.
package agent_audit

import "time"

type CallEvent struct {
	Time                           time.Time
	Kind, ChatID, SessionID        string
	Provider, Model, EndpointHost  string
	RequestSHA256                  string
	RequestBytes                   int
	ResponseSHA256                 string
	ResponseBytes                  int
	PromptTokens, CompletionTokens int
	Outcome, Trigger               string
	Streaming, Failover            bool
}

type ToolEvent struct {
	Time                    time.Time
	Kind, ChatID, SessionID string
	Tool, ArgsSHA256        string
	ArgsBytes               int
	Status                  string
	FilesTouched            []string
	Trigger                 string
}

type Sink interface {
	EmitCall(CallEvent)
	EmitTool(ToolEvent)
}
