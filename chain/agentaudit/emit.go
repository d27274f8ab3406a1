package agentaudit

import (
	"cmp"
	"context"
	"strings"
	"sync/atomic"
	"time"
)

// A Sink takes events. Its methods are called on the agent's own goroutines,
// many at once, so they must be safe for that and return quickly.
type Sink interface {
	EmitCall(CallEvent)
	EmitTool(ToolEvent)
}

var current atomic.Pointer[Sink]

// SetSink makes s the one sink of this process. Nil removes the sink.
func SetSink(s Sink) { current.Store(&s) }

// CurrentSink returns the sink that was set last, or nil.
func CurrentSink() Sink {
	if s := current.Load(); s != nil {
		return *s
	}
	return nil
}

// CallContext says whose calls these are. It travels in a context, so that
// agents running side by side each keep their own.
type CallContext struct {
	ChatID    string
	SessionID string
	Subagent  bool
}

type contextKey struct{}

// WithCallContext returns a context that carries cc.
func WithCallContext(ctx context.Context, cc CallContext) context.Context {
	return context.WithValue(ctx, contextKey{}, cc)
}

// CallContextFrom returns the identity that ctx carries, if there is one.
func CallContextFrom(ctx context.Context) (CallContext, bool) {
	if ctx == nil {
		return CallContext{}, false
	}
	cc, ok := ctx.Value(contextKey{}).(CallContext)
	return cc, ok
}

// ResolveTrigger names what led to a model call, given the role of the last
// message in its request.
func ResolveTrigger(ctx context.Context, lastMessageRole string) string {
	switch cc, _ := CallContextFrom(ctx); {
	case cc.Subagent:
		return TriggerSubagent
	case strings.EqualFold(lastMessageRole, "tool"):
		return TriggerToolFollowUp
	default:
		return TriggerUserTurn
	}
}

// EmitCall fills the ids, time, kind and trigger that ev leaves empty, and
// hands it to the sink. Without a sink it does nothing.
func EmitCall(ctx context.Context, ev CallEvent) {
	sink := CurrentSink()
	if sink == nil {
		return
	}
	fill(ctx, &ev.Time, &ev.ChatID, &ev.SessionID)
	ev.Kind = cmp.Or(ev.Kind, KindModelCall)
	if ev.Trigger == "" {
		ev.Trigger = ResolveTrigger(ctx, "")
	}
	sink.EmitCall(ev)
}

// EmitTool fills the ids, time and kind that ev leaves empty, and hands it to
// the sink. Without a sink it does nothing.
func EmitTool(ctx context.Context, ev ToolEvent) {
	sink := CurrentSink()
	if sink == nil {
		return
	}
	fill(ctx, &ev.Time, &ev.ChatID, &ev.SessionID)
	ev.Kind = cmp.Or(ev.Kind, KindToolCall)
	sink.EmitTool(ev)
}

func fill(ctx context.Context, at *time.Time, chatID, sessionID *string) {
	cc, _ := CallContextFrom(ctx)
	*chatID = cmp.Or(*chatID, cc.ChatID)
	*sessionID = cmp.Or(*sessionID, cc.SessionID)
	if at.IsZero() {
		*at = time.Now()
	}
}
