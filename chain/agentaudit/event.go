// Package agentaudit reports what an agent did without what it said: one event
// per model call and per tool call, made of digests, counts and names.
//
// An agent calls [EmitCall] and [EmitTool]; its host program picks where the
// events go with [SetSink]. A [JSONLines] writer, a recorder.Recorder and a
// shipper.Shipper are all sinks, and [Tee] joins them. The package imports the
// standard library alone.
package agentaudit

import "time"

// Kinds of event.
const (
	KindModelCall = "model_call"
	KindToolCall  = "tool_call"
)

// Outcomes of a model call.
const (
	OutcomeOK       = "ok"
	OutcomeError    = "error"
	OutcomeFailover = "failover"
)

// Triggers say what led to a call.
const (
	TriggerUserTurn     = "user_turn"
	TriggerToolFollowUp = "tool_call_follow_up"
	TriggerSubagent     = "subagent"
)

// CallEvent is one request to a model. Its fields, their types and their order
// are those of agent_audit's CallEvent, so that one converts to the other.
type CallEvent struct {
	Time             time.Time `json:"time"`
	Kind             string    `json:"kind"`
	ChatID           string    `json:"chat_id,omitempty"`
	SessionID        string    `json:"session_id,omitempty"`
	Provider         string    `json:"provider"`
	Model            string    `json:"model"`
	EndpointHost     string    `json:"endpoint_host,omitempty"`
	RequestSHA256    string    `json:"request_sha256,omitempty"`
	RequestBytes     int       `json:"request_bytes"`
	ResponseSHA256   string    `json:"response_sha256,omitempty"`
	ResponseBytes    int       `json:"response_bytes"`
	PromptTokens     int       `json:"prompt_tokens"`
	CompletionTokens int       `json:"completion_tokens"`
	Outcome          string    `json:"outcome"`
	Trigger          string    `json:"trigger"`
	Streaming        bool      `json:"streaming,omitempty"`
	Failover         bool      `json:"failover,omitempty"`
}

// ToolEvent is one run of a tool. Like [CallEvent], it converts from its
// namesake in agent_audit.
type ToolEvent struct {
	Time         time.Time `json:"time"`
	Kind         string    `json:"kind"`
	ChatID       string    `json:"chat_id,omitempty"`
	SessionID    string    `json:"session_id,omitempty"`
	Tool         string    `json:"tool"`
	ArgsSHA256   string    `json:"args_sha256,omitempty"`
	ArgsBytes    int       `json:"args_bytes"`
	Status       string    `json:"status"`
	FilesTouched []string  `json:"files_touched,omitempty"`
	Trigger      string    `json:"trigger,omitempty"`
}
