package cjson

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast-audit/holdfast/internal/testenv"
)

type vector struct{ Input, Canonical string }

func vectors(t testing.TB) (all []vector) {
	data, err := os.ReadFile(testenv.Conformance("cjson.jsonl"))
	require.NoError(t, err)
	for line := range bytes.Lines(data) {
		var v vector
		require.NoError(t, json.Unmarshal(line, &v))
		all = append(all, v)
	}
	require.Len(t, all, 336)
	return all
}

func TestConformance(t *testing.T) {
	for _, v := range vectors(t) {
		for _, input := range []string{v.Input, v.Canonical} {
			got, err := Append([]byte("kept"), []byte(input))
			require.NoError(t, err, input)
			require.Equal(t, "kept"+v.Canonical, string(got), input)
		}
	}
}
