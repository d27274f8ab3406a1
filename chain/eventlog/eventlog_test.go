package eventlog_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast-audit/holdfast/chain/eventlog"
	"github.com/holdfast-audit/holdfast/internal/cjson"
)

var none eventlog.Options

// If one of these changes, every log that was archived before forks or doubles.
func TestGoldenHashes(t *testing.T) {
	events := sample(t)
	odd := lines(`{"ti`, eventA, "\xff", `{"n":12345678901234567890,"chat_id":7}`, eventB) + `{"time":`
	digest := eventlog.Options{DigestFields: []string{"tool", "args"}}
	for _, c := range []struct {
		name, input string
		options     eventlog.Options
		want        string
	}{
		{"lines", lines(events...), none, "e64852367be2fe0465688e6635014781aa07a6af70a7a62531aa657a33427688"},
		{"array", array(events...), none, "fa4de42ff32a77514697c3277cbf9d6c7de93d23932986f877cf5c02e7faa400"},
		{"digested", lines(events...), digest, "5900fe32993f3d418fcdcfee71ce873b25dfafed40acf7872ebbd61c3da7e1ef"},
		{"odd", odd, none, "4f126ac4db0c6b335f85191c8e328dfd989acb725b7ee97c2da933a5c83ce3a2"},
		{"odd and digested", odd, digest, "0cba1b4dcccb7b4970b221e97dbea86a3df11fb89ddf38b2832cf8547387dba5"},
		{"tail", odd, eventlog.Options{Final: true}, "79f9d2399142ff375c5996320837c4ad580f4a09d76cc42e9a408b7f77c76f72"},
	} {
		t.Run(c.name, func(t *testing.T) {
			// The hash of the bundles' text pins their headers too.
			text := strings.Join(chained(t, c.input, c.options).bundles, "\n")
			require.Equal(t, c.want, fmt.Sprintf("%x", sha256.Sum256([]byte(text))))
		})
	}
}

func TestEveryEventComesBack(t *testing.T) {
	events := sample(t)
	for _, input := range []string{lines(events...), array(events...)} {
		require.True(t, eventlog.Sniff([]byte(input)))
		r := chained(t, input, eventlog.Options{MaxBundle: 8000})
		payloads := r.members("payload")
		require.Len(t, payloads, len(events))
		for i, event := range events {
			require.JSONEq(t, event, payloads[i])
		}
		for _, bundle := range r.bundles {
			require.LessOrEqual(t, len(bundle), 8000)
		}
		require.Equal(t, chained(t, input, none).records, r.records)
		require.Len(t, r.records, len(events)+4, "three sessions and unattributed")
	}
}

func TestTheWayALogIsSavedChangesNothing(t *testing.T) {
	events := sample(t)
	sorted := each(events, func(event string) string {
		var members map[string]any
		require.NoError(t, json.Unmarshal([]byte(event), &members))
		text, err := json.Marshal(members)
		require.NoError(t, err)
		return string(text)
	})
	for clean, variants := range map[string]map[string]string{
		lines(events...): {
			"bom":         "\ufeff" + lines(events...),
			"joined":      lines(events[:5]...) + "\ufeff" + lines(events[5:]...),
			"crlf":        crlf(lines(events...)),
			"cr":          strings.Join(events, "\r"),
			"blank lines": "\n\n" + strings.Join(events, " \n\t\n  "),
			"no newlines": strings.Join(events, ""),
			"key order":   lines(sorted...),
			"pretty":      crlf(lines(each(events, pretty)...)),
		},
		array(events...): {
			"pretty array": "\ufeff\n" + crlf(pretty(array(sorted...))) + "\n",
		},
	} {
		want := chained(t, clean, none)
		for name, input := range variants {
			t.Run(name, func(t *testing.T) {
				require.True(t, eventlog.Sniff([]byte(input)))
				require.Equal(t, want, chained(t, input, none))
			})
		}
	}
}

func TestWhatNamesAChain(t *testing.T) {
	first := func(input string, fields ...string) string {
		return chained(t, input, eventlog.Options{DigestFields: fields}).records[0]
	}
	sameMillisecond := strings.Replace(eventA, "größe", "other", 1)
	require.Equal(t, first(lines(eventA)), first(lines(eventA, eventB)))
	require.NotEqual(t, first(lines(eventA)), first(lines(sameMillisecond)))
	require.NotEqual(t, first(lines(eventA)), first(array(eventA)))
	require.NotEqual(t, first(array(eventA)), first(array(eventA, eventB)))
	require.NotEqual(t, first(lines(eventA, eventB)), first(lines(eventA, eventB), "args"))
	require.Equal(t, first(eventA, "a", "b"), first(eventA, "b", "a", "b"))
}

func TestRunTypeAndTime(t *testing.T) {
	const earlier = "1767225600000"
	for event, want := range map[string]string{
		`{"time":"1970-01-01T01:00:01.9999+01:00","kind":"new","session_id":"s","chat_id":"c"}`: `"agent_audit.new" 1999 {"runId":"s","sessionId":"s"}`,
		`{"time":"1970-01-01 00:00:00-0130","session_id":"","chat_id":"c"}`:                     `"agent_audit.event" 5400000 {"runId":"c"}`,
		`{"time":"soon","timestamp":"1969-12-31T23:59:59.5Z","session_id":12}`:                  `"agent_audit.event" -500 {"runId":"12","sessionId":"12"}`,
		`{"time":"2026-02-30T00:00:00Z","kind":"audit.genesis","session_id":[]}`:                `"agent_audit.audit.genesis" ` + earlier + ` {"runId":"unattributed","untimed":true}`,
		`{"time":"2026-01-02T00:00:00","kind":1,"chat_id":"\ud800"}`:                            `"agent_audit.event" ` + earlier + ` {"runId":"\ud800","untimed":true}`,
		`{}`: `"agent_audit.event" ` + earlier + ` {"runId":"unattributed","untimed":true}`,
	} {
		r := chained(t, lines(eventA, event), none)
		require.Equal(t, want, r.members("eventType")[1]+" "+r.members("timestamp")[1]+" "+r.members("meta")[1])
	}
}

func TestNothingIsCut(t *testing.T) {
	deep := strings.Repeat("[", 249) + strings.Repeat("]", 249)
	event := `{"args":"` + strings.Repeat("x", 3<<20) + `","big":9007199254740993,"deep":` + deep +
		`,"eventType":"t","hash":"h","header":{},"records":[1],"time":"2026-01-01T00:00:00Z"}`
	for _, input := range []string{event, array(event)} {
		require.True(t, eventlog.Sniff([]byte(input)))
		got := chained(t, input, none).members("payload")
		require.True(t, got[0] == strings.Replace(event, "9007199254740993", `"9007199254740993"`, 1))
	}
}

func TestWhatIsNoEventIsKeptAsRawText(t *testing.T) {
	for name, text := range map[string]string{
		"torn":          `{"time":"2026-01-01T0`,
		"torn, glued":   `{"time":"20` + eventB,
		"lost start":    `  ok","args_bytes":3} `,
		"brace":         `{`,
		"pretty":        "{\n  \"time\": \"20",
		"invalid UTF-8": eventA[:len(eventA)-4] + "\x00",
		"duplicate key": `{"time":"2026-01-01T00:00:00Z","a":1,"a":2}`,
		"not an object": `[1]`,
		"too deep":      `{"a":` + strings.Repeat("[", 250) + strings.Repeat("]", 250) + `}`,
		"too big":       `{"a":"` + strings.Repeat("é", 8<<20) + `"}`,
	} {
		t.Run(name, func(t *testing.T) {
			for at, input := range []string{lines(text, eventA, eventB), lines(eventA, text, eventB)} {
				require.True(t, eventlog.Sniff([]byte(input)))
				r := chained(t, input, none)
				require.Equal(t, []int{at + 1}, r.torn)
				var kept strings.Builder
				payloads := r.members("payload")
				for _, payload := range payloads[at : at+len(payloads)-2] {
					var raw struct {
						Text   string
						Base64 []byte
					}
					require.NoError(t, json.Unmarshal([]byte(payload), &raw))
					kept.WriteString(raw.Text + string(raw.Base64))
				}
				require.True(t, text == kept.String())
				require.JSONEq(t, eventB, payloads[len(payloads)-1])
				if len(text) > 1<<20 {
					break
				}
			}
		})
	}
	require.Equal(t, []int{2}, chained(t, "[\n"+`{"time":1,"time":2},`+eventA+"]", none).torn)
}

func TestDigestFields(t *testing.T) {
	o := eventlog.Options{DigestFields: []string{"args", "session_id"}, Final: true}
	sum := func(text string) string { return fmt.Sprintf(`"sha256:%x"`, sha256.Sum256([]byte(text))) }
	event := `{"time":"2026-01-01T00:00:00Z","session_id":"SECRET","in":[{"args":{"b":"SECRET}","a":1}},"args",{"args":5}],"\u0061rgs":"rm \"SECRET\""}`

	payload := []byte(chained(t, event, o).members("payload")[0])
	require.Equal(t, sum(`rm "SECRET"`), string(cjson.Get(payload, "args")))
	require.Equal(t, `[{"args":`+sum(`{"a":1,"b":"SECRET}"}`)+`},"args",{"args":`+sum("5")+`}]`, string(cjson.Get(payload, "in")))

	for _, text := range []string{event, pretty(event)} {
		for cut := range len(text) {
			head, tail := text[:cut], text[cut:]
			r := chained(t, lines(eventA, head, tail, head+text, eventA)+head, o)
			for _, bundle := range r.bundles {
				require.NotContains(t, bundle, "SECRET", "cut at %d", cut)
				require.NotContains(t, bundle, "base64")
			}
		}
	}
}

func BenchmarkLines(b *testing.B) {
	events := sample(b)
	input := strings.Repeat(lines(events...), 500)
	b.SetBytes(int64(len(input)))
	b.ReportAllocs()
	for b.Loop() {
		for _, err := range eventlog.Bundles(strings.NewReader(input), none) {
			require.NoError(b, err)
		}
	}
	b.ReportMetric(float64(b.N*500*len(events))/b.Elapsed().Seconds(), "lines/s")
}
