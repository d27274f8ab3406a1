package format

import (
	"bytes"
	"crypto/sha256"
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
	Place
	anchor.Envelope
}

// Place is a slot, and what lies before it. The zero value is that of entry 0.
type Place struct {
	Index int64 `json:"index"`
	// Previous is the hash of the object in the slot before.
	Previous chain.Hash `json:"previous"`
	// History covers every object before. Previous alone would not reach past
	// junk, which names no predecessor.
	History chain.Hash `json:"history"`
}

// Next returns the place after this one, given the hash of the object here.
func (p Place) Next(object chain.Hash) Place {
	return Place{p.Index + 1, object, sha256.Sum256(append(p.History[:], object[:]...))}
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
