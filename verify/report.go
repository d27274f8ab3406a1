package verify

import (
	"slices"
	"time"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/chain"
)

// Report is the verdict on an archive, and what it rests on.
type Report struct {
	Outcome
	// Records, Segments and Chains count each once, however often it was stored.
	Records  int64 `json:"records"`
	Segments int   `json:"segments"`
	Chains   int   `json:"chains"`
	// Runs counts the distinct run ids in the packs that were read.
	Runs int `json:"runs"`

	// Head is the newest valid entry. Bring it to the next audit.
	Head *anchor.Head `json:"head"`
	// HeldAgainst has the earlier heads that the ledger was found to contain.
	// With none, a cut tail would not have shown.
	HeldAgainst []anchor.Head `json:"heldAgainst"`
	Entries     int           `json:"entries"`
	// Unsealed counts the entries whose place no later statement has fixed.
	Unsealed     int       `json:"unsealed"`
	NewestAnchor time.Time `json:"newestAnchor,omitzero"`
	// Independent says that every anchor's time comes from outside authorities.
	Independent bool `json:"independent"`
	// LongestDelay is what backdating looks like.
	LongestDelay *Delay `json:"longestDelay,omitempty"`
	Packs        Packs  `json:"packs"`

	Archive chain.Hash `json:"archive"`
	// Trust is the fingerprint of the trust file.
	Trust     chain.Hash `json:"trust"`
	CheckedAt time.Time  `json:"checkedAt"`
	ChainList []Chain    `json:"chainList"`
}

// Packs counts an archive's packs, and those that were read or have expired.
type Packs struct {
	Total   int `json:"total"`
	Read    int `json:"read"`
	Expired int `json:"expired"`
}

// Delay is the time from what a record claims to its first anchor.
type Delay struct {
	Seconds int64     `json:"seconds"`
	Record  time.Time `json:"record"`
	Anchor  time.Time `json:"anchor"`
	Entry   int64     `json:"entry"`
}

func (a *Archive) summariseLedger(r *Report) {
	r.Archive, r.Trust, r.CheckedAt = a.reader.Trust.Archive, a.reader.Trust.Fingerprint(), a.settings.Now().UTC()
	sealed, local := int64(-1), 0
	for _, e := range slices.Backward(a.entries) {
		if e.kind == "" {
			continue
		}
		if r.Entries++; r.Head == nil {
			r.Head = new(e.Head)
		}
		if e.Index > sealed {
			r.Unsealed++
		}
		if e.key != nil {
			sealed = max(sealed, e.seen)
		}
		if e.proved.After(r.NewestAnchor) && e.key != nil {
			r.NewestAnchor = e.proved
		}
		if !e.independent && !e.proved.IsZero() {
			local++
		}
		if b := e.batch; b != nil {
			if r.Packs.Total++; b.depth >= packRead && b.listed && b.readable() {
				r.Packs.Read++
			}
		}
	}
	if r.Independent = local == 0 && !r.NewestAnchor.IsZero(); local > 0 {
		r.note(localAuthorityNote(plural(local, "anchor rests", "anchors rest")))
	}
}

func (a *Archive) summariseChains(r *Report, links *chain.Links) {
	r.ChainList = a.describeChains(links)
	r.Records, r.Segments, r.Chains = links.Records, a.distinctSegments(), len(r.ChainList)
	slices.Sort(a.runs)
	a.runs = slices.Compact(a.runs)
	r.Runs = len(a.runs)

	built := 0
	for _, c := range r.ChainList {
		if c.Events {
			built++
		}
	}
	if built > 0 {
		r.note(eventChainNote(plural(built, "chain", "chains")))
	}
}
