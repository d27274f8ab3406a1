package format

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/strictjson"
)

// MaxEntry is the size of the largest entry.
const MaxEntry = 1 << 20

// Entry is an envelope in its place in the ledger.
type Entry struct {
	Index int64 `json:"index"`
	// Previous is the hash of the object in the slot before, or zeros in entry 0.
	Previous chain.Hash `json:"previous"`
	anchor.Envelope
}

// Marshal returns the entry's one valid form: canonical JSON and a newline.
func (e *Entry) Marshal() ([]byte, error) {
	text, err := strictjson.Marshal(e)
	if err == nil && len(text) >= MaxEntry {
		err = fmt.Errorf("an entry of %d bytes is over the limit of %d", len(text)+1, MaxEntry)
	}
	return append(text, '\n'), err
}

// ParseEntry reads what [Entry.Marshal] writes. It checks no signature.
func ParseEntry(object []byte) (*Entry, error) {
	if len(object) > MaxEntry {
		return nil, errors.New("it is larger than any entry")
	}
	text, ok := bytes.CutSuffix(object, []byte("\n"))
	if !ok {
		return nil, errors.New("it does not end as an entry does")
	}
	var e Entry
	return &e, strictjson.Unmarshal(text, &e)
}
