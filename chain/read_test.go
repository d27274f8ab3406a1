package chain

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestGoesOnAfterABadSegment(t *testing.T) {
	good := bundleOf(t, `"a":1`, `"a":2`)
	change := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	var pretty bytes.Buffer
	require.NoError(t, json.Indent(&pretty, []byte(good), "", ""))
	for name, c := range map[string]struct {
		input string
		want  []Code
	}{
		"nothing":          {" \n", []Code{NotBundle}},
		"empty array":      {"[]", []Code{NotBundle}},
		"as users save it": {"\ufeff" + good + "\r\n\r\n\ufeff" + good + good + "[" + good + "]\n[]", []Code{"ok", "ok", "ok", "ok"}},
		"edited":           {change(`"a":2`, `"a":3`) + "\n" + good, []Code{Broken, "ok"}},
		"other JSON":       {"{\"kind\":1}\n12\n" + good, []Code{NotBundle, NotBundle, "ok"}},
		"text":             {"hello\nworld\n" + good, []Code{Malformed, "ok"}},
		"duplicate key":    {"[" + change(`"a":2`, `"a":2,"a":2`) + "," + good + "]", []Code{Malformed, "ok"}},
		"records twice":    {"[" + change(`"records":`, `"records":[],"records":`) + "," + good + "]", []Code{Malformed, "ok"}},
		"invalid UTF-8":    {"[" + change(`"header":{`, "\"header\":{\"\xff\":1,") + "," + good + "]", []Code{Malformed, "ok"}},
		"unclosed array":   {"[" + good + "\n" + good, []Code{"ok", Malformed, "ok"}},
		"unindented":       {pretty.String()[:pretty.Len()/2] + "\x00" + pretty.String()[pretty.Len()/2:] + "\n" + pretty.String(), []Code{Malformed, "ok"}},
		"too deep":         {change(`"a":2`, `"a":`+strings.Repeat("[", 300)) + "\n" + good, []Code{TooLarge, "ok"}},
		"bad firstSeq":     {change(`"firstSeq":0`, `"firstSeq":0.5`), []Code{Broken}},
	} {
		for _, size := range []int{3, 500, chunkSize} {
			require.Equal(t, c.want, outcomes(t, strings.NewReader(c.input), withChunks(size)), "%s in chunks of %d", name, size)
		}
	}
}

func TestALineTornAtAnyByteCostsNoOther(t *testing.T) {
	good := bundleOf(t, `"a":{"b":[1,"c"]}`, `"a":2`) + "\n"
	for n := 1; n < len(good)-1; n++ {
		for after := range 3 {
			input := good + good[:n] + "\n" + strings.Repeat(good, after)
			want := append([]Code{"ok", Malformed}, slices.Repeat([]Code{"ok"}, after)...)
			for _, size := range []int{400, chunkSize} {
				require.Equal(t, want, outcomes(t, strings.NewReader(input), withChunks(size)), "%s", good[:n])
			}
		}
	}
}

// Shapes and batches of hashes are shortcuts, and must let nothing through.
func TestNoChangedBitOfARecordPasses(t *testing.T) {
	text := []byte(canonicalText(t, bundleOf(t, slices.Repeat([]string{`"meta":{"runId":"é"},"x":[1.5,null]`}, 18)...)))
	for i := bytes.Index(text, []byte(`"records"`)); i < len(text); i++ {
		text[i] ^= 1 << (i % 8)
		_, err := Parse(text, Options{})
		require.Error(t, err, "byte %d", i)
		text[i] ^= 1 << (i % 8)
	}
	require.True(t, parseText(t, string(text)).Canonical)
}

func TestErrorsNameTheLine(t *testing.T) {
	good := bundleOf(t, `"a":1`, `"a":2`)
	input := good + "\n\n" + strings.Replace(good, `"a":2`, `"a":3`, 1) + "\n{\n\"a\":?"
	lines, verdict := transcript(t, Read(strings.NewReader(input), everything))
	require.Equal(t, "line 3: seq 1: "+wrongHash, lines[1])
	require.Regexp(t, `^line 5, byte \d+: invalid JSON: unexpected '\?'`, lines[2])
	require.Equal(t, Result{false, 3, new(int64(1)), lines[1]}, verdict)
}

func TestOnlyArraysMustBeContinuous(t *testing.T) {
	a, b := producedText(t, "drained", "000.json"), producedText(t, "drained", "001.json")
	for input, valid := range map[string]bool{b + a: true, "[" + b + "][" + a + "]": true, "[" + b + "," + a + "]": false} {
		_, verdict := transcript(t, Read(strings.NewReader(input), everything))
		require.Equal(t, valid, verdict.Valid)
	}
}

func TestReaderErrorsComeBackAsTheyAre(t *testing.T) {
	line := bundleOf(t, `"a":1`) + "\n"
	for n := range 2 * len(line) {
		r := io.MultiReader(strings.NewReader((line + line)[:n]), iotest.ErrReader(io.ErrUnexpectedEOF))
		var errs []error
		for _, err := range read(r, Options{}, withChunks(200)) {
			errs = append(errs, err)
		}
		require.Equal(t, append(make([]error, (n+1)/len(line)), io.ErrUnexpectedEOF), errs, "cut at %d", n)
	}
}

func TestStoppingEarlyLeavesNoGoroutine(t *testing.T) {
	lines := strings.Repeat(bundleOf(t, `"a":1`)+"\n", 100)
	synctest.Test(t, func(t *testing.T) { // which fails if one is left
		for s, err := range read(strings.NewReader(lines), Options{}, withChunks(1000)) {
			if require.NoError(t, err); s.Line == 20 {
				break
			}
		}
	})
}

// The parser is right without the other cores, so only this shows that they help.
func TestOtherCoresFindTheRecords(t *testing.T) {
	text := producedText(t, "drained", "000.json")
	var pretty bytes.Buffer
	require.NoError(t, json.Indent(&pretty, []byte(text), "", "  "))
	for _, second := range []string{"\n" + text, "," + text, "," + canonicalText(t, text), "," + pretty.String()} {
		for cut := len(text) - 400; cut < len(text); cut++ {
			c := chunk{data: []byte(text[cut:] + second)}
			c.examine(Options{})
			require.Len(t, c.records, 37)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range verdictCases(f) {
		f.Add([]byte(c.Input), uint16(700))
	}
	line := bundleOf(f, `"a":[{}]`, `"meta":{"runId":"r"}`) + "\n"
	f.Add([]byte(line+line[:300]+"\n"+line), uint16(300))
	f.Fuzz(func(t *testing.T, input []byte, size uint16) {
		want, _ := transcript(t, Read(bytes.NewReader(input), everything))
		got, _ := transcript(t, read(bytes.NewReader(input), everything, withChunks(16+int(size))))
		require.NotEmpty(t, want)
		require.Equal(t, want, got)

		s, err := Parse(input, everything)
		if refusal := new(Error); errors.As(err, &refusal) {
			return
		}
		require.NoError(t, err)
		defer s.Close()
		text := textOf(t, s)
		require.Equal(t, canonicalText(t, string(input[bytes.IndexByte(input, '{'):])), text)
		require.Equal(t, text == string(input), s.Canonical)
		require.Equal(t, s.ID, parseText(t, text).ID)
	})
}

func BenchmarkParse(b *testing.B) {
	produced := producedText(b, "drained", "000.json")
	var pretty bytes.Buffer
	require.NoError(b, json.Indent(&pretty, []byte(produced), "", "  "))
	for name, text := range map[string]string{"canonical": canonicalText(b, produced), "produced": produced, "pretty": pretty.String()} {
		b.Run(name, func(b *testing.B) {
			input := []byte(text)
			b.SetBytes(int64(len(input)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Parse(input, Options{Runs: true}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkReadLines(b *testing.B) {
	input := strings.Repeat(producedText(b, "drained", "000.json")+"\n", 1000)
	b.SetBytes(int64(len(input)))
	for b.Loop() {
		for _, err := range Read(strings.NewReader(input), Options{Runs: true}) {
			if err != nil {
				b.Fatal(err)
			}
		}
	}
}
