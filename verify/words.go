package verify

import (
	"fmt"
	"time"
)

func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

func date(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func localAuthorityNote(whatRests string) Finding {
	return newFinding(KindLocalTSA, nil, "%s on the local timestamp authority, which is for trials: whoever holds its key can forge any date", whatRests)
}

func eventChainNote(what string) Finding {
	return newFinding(KindEventChain, nil, "holdfast built %s from unchained events; an event lost before that leaves no gap", what)
}

func overlapNote(n int) Finding {
	return newFinding(KindOverlap, nil, "%s not compared, since the records were not at hand; they were counted once",
		plural(n, "overlap between segments was", "overlaps between segments were"))
}
