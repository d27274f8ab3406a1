package recorder

import "github.com/holdfast-audit/holdfast/chain/agentaudit"

// The event types that have a shape built in. They and their fields are
// agentfootprint's, so that one query serves agents in both languages.
const (
	TurnStart      = "agentfootprint.agent.turn_start"
	TurnEnd        = "agentfootprint.agent.turn_end"
	IterationStart = "agentfootprint.agent.iteration_start"
	IterationEnd   = "agentfootprint.agent.iteration_end"
	ModelStart     = "agentfootprint.stream.llm_start"
	ModelEnd       = "agentfootprint.stream.llm_end"
	Token          = "agentfootprint.stream.token"
	ThinkingDelta  = "agentfootprint.stream.thinking_delta"
	ToolStart      = "agentfootprint.stream.tool_start"
	ToolEnd        = "agentfootprint.stream.tool_end"
	RouteDecided   = "agentfootprint.agent.route_decided"
	BranchDecided  = "agentfootprint.composition.route_decided"
	Permission     = "agentfootprint.permission.check"
	PermissionHalt = "agentfootprint.permission.halt"
	GateOpened     = "agentfootprint.permission.gate_opened"
	GateClosed     = "agentfootprint.permission.gate_closed"
	ArgsInvalid    = "agentfootprint.validation.args_invalid"
	CostTick       = "agentfootprint.cost.tick"
	CostLimitHit   = "agentfootprint.cost.limit_hit"
	ErrorFatal     = "agentfootprint.error.fatal"
	ErrorRetried   = "agentfootprint.error.retried"
	ErrorRecovered = "agentfootprint.error.recovered"
)

var (
	notDispatched = Object(Fields{"pausedCall": Object(Fields{"toolCallId": Name, "toolName": Name})})
	delta         = Fields{"iteration": Number, "tokenIndex": Number, "content": Chars}

	// evidence is why a branch was chosen. It is kept by contract, though a
	// summary can be personal data.
	evidence = Object(Fields{
		"chosen": Name, "default": Name, "selected": List(Name),
		"rules": List(Object(Fields{
			"type": Enum("filter", "function"), "ruleIndex": Number, "branch": Name, "label": Name,
			"matched": Bool, "matchError": Chars,
			"inputs": List(Object(Fields{"key": Name, "valueSummary": Name, "redacted": Bool})),
			"conditions": List(Object(Fields{
				"key": Name, "op": Name, "threshold": Keep, "actualSummary": Name, "result": Bool, "redacted": Bool,
			})),
		})),
	})
)

var builtIn = map[string]Fields{
	TurnStart: {"turnIndex": Number, "userPrompt": Chars},
	TurnEnd: {
		"turnIndex": Number, "finalContent": Chars, "totalInputTokens": Number, "totalOutputTokens": Number,
		"iterationCount": Number, "durationMs": Number,
		"stoppedEarly": Object(Fields{
			"reason": Enum("max-iterations", "cost-budget"), "iteration": Number, "pendingToolCalls": Number, "wrappedUp": Bool,
		}),
	},
	IterationStart: {"turnIndex": Number, "iterIndex": Number},
	IterationEnd:   {"turnIndex": Number, "iterIndex": Number, "toolCallCount": Number, "history": Messages},

	ModelStart: {
		"iteration": Number, "provider": Name, "model": Name, "systemPromptChars": Number, "systemPromptText": Chars,
		"messagesCount": Number, "toolsCount": Number, "tools": List(Object(Fields{"name": Name, "description": Chars})),
		"estimatedPromptTokens": Number, "temperature": Number, "providerRequestRef": Name,
	},
	ModelEnd: {
		"iteration": Number, "content": Chars, "toolCallCount": Number, "stopReason": Name, "durationMs": Number,
		"usage":               Object(Fields{"input": Number, "output": Number, "cacheRead": Number, "cacheWrite": Number, "thinking": Number}),
		"providerResponseRef": Name,
	},
	Token:         delta,
	ThinkingDelta: delta,

	ToolStart: {
		"toolName": Name, "toolCallId": Name, "args": Keys, "parallelCount": Number,
		"protocol": Enum("native", "mcp", "http", "python-fn"), "notDispatched": notDispatched,
	},
	ToolEnd: {
		"toolCallId": Name, "result": TypeOnly, "error": Bool, "durationMs": Number, "notDispatched": notDispatched,
		"status": Enum("success", "failure", "denied", "invalid", "partial", "pending", "absent"),
	},

	RouteDecided: {
		"turnIndex": Number, "iterIndex": Number, "rationale": Chars, "evidence": evidence,
		"chosen": Enum("tool-calls", "final", "output-retry", "step-nudge", "evidence-recheck", "wrap-up"),
	},
	BranchDecided: {"conditionalId": Name, "chosen": Name, "rationale": Chars, "evidence": evidence},

	Permission: {
		"capability": Name, "actor": Name, "target": Name, "result": Enum("allow", "deny", "halt", "gate_open"),
		"policyEngine": Name, "policyRuleId": Name, "rationale": Chars, "reason": Name,
	},
	PermissionHalt: {"checkerId": Name, "target": Name, "reason": Name, "tellLLM": Chars, "iteration": Number, "sequenceLength": Number},
	GateOpened:     {"gateId": Name, "openedBy": Name, "expiresAt": Number},
	GateClosed:     {"gateId": Name, "reason": Name},

	ArgsInvalid: {
		"toolName": Name, "toolCallId": Name, "iteration": Number, "enforced": Bool,
		"issues": List(Object(Fields{
			"path": Name, "expected": Name,
			"got": Enum("string", "number", "integer", "boolean", "object", "array", "null", "undefined", "missing"),
		})),
	},

	CostTick: {
		"scope": Enum("iteration", "turn", "run"), "model": Name, "provider": Name,
		"tokensInput": Number, "tokensOutput": Number, "estimatedUsd": Number,
		"cumulative": Object(Fields{"tokensInput": Number, "tokensOutput": Number, "estimatedUsd": Number}),
	},
	CostLimitHit: {
		"kind":  Enum("max_tokens", "max_cost", "max_iterations", "max_wallclock"),
		"limit": Number, "actual": Number, "action": Enum("abort", "warn", "degrade"),
	},

	ErrorFatal:     {"error": Chars, "stage": Name, "scope": Name},
	ErrorRetried:   {"attempt": Number, "maxAttempts": Number, "lastError": Chars, "backoffMs": Number, "reason": Name},
	ErrorRecovered: {"attempt": Number, "totalDurationMs": Number},

	modelCall: {
		"time": Name, "kind": Name, "chat_id": Name, "session_id": Name, "provider": Name, "model": Name,
		"endpoint_host": Name, "request_sha256": Name, "request_bytes": Number, "response_sha256": Name,
		"response_bytes": Number, "prompt_tokens": Number, "completion_tokens": Number,
		"outcome": Enum(agentaudit.OutcomeOK, agentaudit.OutcomeError, agentaudit.OutcomeFailover),
		"trigger": Name, "streaming": Bool, "failover": Bool,
	},
	toolCall: {
		"time": Name, "kind": Name, "chat_id": Name, "session_id": Name, "tool": Name, "args_sha256": Name,
		"args_bytes": Number, "status": Name, "files_touched": List(Name), "trigger": Name,
	},
}
