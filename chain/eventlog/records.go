package eventlog

import (
	"encoding/base64"
	"fmt"
	"unicode/utf8"

	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/cjson"
	"github.com/holdfast-audit/holdfast/internal/link"
)

const (
	tornType = "audit.torn_line"
	// rawPart keeps a record of raw text under the record limit, even if every
	// byte needs a six-byte escape.
	rawPart = 1 << 20
	// maxTornRun stops a file of something else from being stored line by line, under a lock.
	maxTornRun = 100_000
)

var unattributed = []byte(`"` + chain.Unattributed + `"`)

// builder makes the records of one chain.
type builder struct {
	out    *output
	digest *digester
	source string // the canonical object that names the chain

	runs            map[string]struct{}
	time            int64 // of the latest event that had one
	kind, eventType string
	meta            []byte
	tornRun         int
}

func newBuilder(out *output, digest *digester, form string, sum []byte) *builder {
	return &builder{
		out: out, digest: digest, runs: map[string]struct{}{},
		source:    fmt.Sprintf(`{"form":"%s","sha256":"%x"}`, form, sum),
		eventType: link.FactPrefix + "event",
	}
}

func (b *builder) add(e *entry) error {
	if e.torn {
		if b.tornRun++; b.tornRun > maxTornRun {
			return at(e.line, fmt.Errorf("%w: more than 100,000 lines in a row are not events", ErrNotEvents))
		}
		report(b.out.Torn, e.line)
		b.addRaw(e.text)
		return b.out.err
	}
	if b.tornRun = 0; e.timed {
		b.time = e.time
	}
	if string(e.kind) != b.kind {
		b.kind, b.eventType = string(e.kind), link.FactPrefix+"event"
		if e.kind != nil {
			b.eventType = link.FactPrefix + b.kind
		}
	}
	b.seal(b.eventType, e, e.text)
	return b.out.err
}

func (b *builder) addRaw(text []byte) {
	if b.digest != nil {
		// Nothing says where a named member starts or ends in torn text.
		b.seal(tornType, &entry{}, fmt.Appendf(nil, `{"bytes":%d,"digest":%s}`, len(text), appendDigest(nil, text)))
		return
	}
	parts := (len(text) + rawPart - 1) / rawPart
	for i := range parts {
		part := text[i*rawPart : min((i+1)*rawPart, len(text))]
		place := fmt.Sprintf(`"part":%d,"parts":%d`, i+1, parts)
		if utf8.Valid(part) {
			b.seal(tornType, &entry{}, fmt.Appendf(nil, `{%s,"text":%s}`, place, cjson.AppendString(nil, string(part))))
		} else {
			b.seal(tornType, &entry{}, fmt.Appendf(nil, `{"base64":"%s",%s}`, base64.StdEncoding.EncodeToString(part), place))
		}
	}
}

// seal adds a record to the run that e names, after a genesis if the run is new.
func (b *builder) seal(eventType string, e *entry, payload []byte) {
	run := e.session
	if run == nil {
		run = e.chat
	}
	if run == nil {
		run = unattributed
	}
	b.meta = append(append(b.meta[:0], `{"runId":`...), run...)
	if _, seen := b.runs[string(run)]; !seen {
		b.runs[string(run)] = struct{}{}
		b.out.seal(link.Genesis, b.time, append(b.meta, '}'), b.genesis(run))
	}
	if e.session != nil {
		b.meta = append(append(b.meta, `,"sessionId":`...), e.session...)
	}
	if !e.timed {
		b.meta = append(b.meta, `,"untimed":true`...)
	}
	b.meta = append(b.meta, '}')
	b.out.seal(eventType, b.time, b.meta, payload)
}

func (b *builder) genesis(run []byte) []byte {
	text := []byte{'{'}
	if b.digest != nil {
		text = fmt.Appendf(text, `"digestFields":%s,`, b.digest.list)
	}
	return fmt.Appendf(text, `"library":%s,"payloadMode":"events","runId":%s,"source":%s}`, library.Append(nil), run, b.source)
}
