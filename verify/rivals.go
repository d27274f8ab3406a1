package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-audit/holdfast/chain"
)

// chooseChain narrows the selection to the chain asked for, and refuses to mix
// runs that only share an id.
func (a *Archive) chooseChain(sel *selected, s Selection) error {
	if s.Chain == AllChains || s.Chain == "" && s.Run == "" {
		return nil
	}
	var fitting []chain.Chain
	fits := map[int32]bool{}
	for _, span := range sel.spans {
		i := sel.chainOf[span]
		if _, done := fits[i]; done {
			continue
		}
		c := sel.groups.Chains[i]
		if fits[i] = strings.HasPrefix(c.ID.String(), s.Chain) && !c.ID.IsZero(); fits[i] {
			fitting = append(fitting, c)
		}
	}
	switch {
	case len(fitting) > 1 && s.Chain != "":
		return fmt.Errorf("chain %q is %w: it fits %s", s.Chain, ErrAmbiguous, a.nameChains(fitting))
	case a.rivals(fitting):
		return fmt.Errorf("run %q is %w: %d chains have a run of that id: %s; choose with --chain ID, or --chain all", s.Run, ErrAmbiguous, len(fitting), a.nameChains(fitting))
	case len(fitting) == 0 && s.Chain != "" && sel.whole:
		return fmt.Errorf("chain %q, with what else was asked for, is %w", s.Chain, ErrNoMatch)
	}
	sel.spans = slices.DeleteFunc(sel.spans, func(span int) bool { return !fits[sel.chainOf[span]] })
	return nil
}

// rivals reports whether these chains cannot hold one run. A session's events
// fill many chains, and a gap splits a chain into two that have no seq in common.
func (a *Archive) rivals(chains []chain.Chain) bool {
	own := slices.DeleteFunc(slices.Clone(chains), func(c chain.Chain) bool { return a.describeChain(c).Events })
	if len(own) > 0 && len(own) < len(chains) {
		return true
	}
	slices.SortFunc(own, func(x, y chain.Chain) int { return cmp.Compare(x.Pieces[0].From, y.Pieces[0].From) })
	for i := 1; i < len(own); i++ {
		// Had the next begun right after the last record, there would be no room for a gap.
		if own[i].Pieces[0].From <= a.describeChain(own[i-1]).LastSeq+1 {
			return true
		}
	}
	return false
}

func (a *Archive) nameChains(chains []chain.Chain) string {
	var names []string
	for _, c := range chains[:min(len(chains), 20)] {
		names = append(names, fmt.Sprintf("%.16s (first anchored %s)", c.ID, date(a.firstProved(c))))
	}
	return strings.Join(names, ", ")
}
