package verify

// Kind classifies a finding. Scripts may rely on these words.
type Kind string

// What can be wrong with records.
const (
	KindGap           Kind = "gap"
	KindFork          Kind = "fork"
	KindBrokenSegment Kind = "broken-segment"
)

// What can be wrong with the ledger.
const (
	KindJunk          Kind = "junk"
	KindForeignEntry  Kind = "foreign-entry"
	KindMisplaced     Kind = "misplaced-entry"
	KindRepeated      Kind = "repeated-statement"
	KindMissingEntry  Kind = "missing-entry"
	KindBrokenLink    Kind = "broken-link"
	KindBadSignature  Kind = "bad-signature"
	KindUnknownKey    Kind = "unknown-key"
	KindKeyWindow     Kind = "key-window"
	KindRetiredKey    Kind = "retired-key"
	KindDistrustedKey Kind = "distrusted-key"
	KindUnanchored    Kind = "unanchored"
	KindCompromised   Kind = "compromised-authority"
)

// What can be wrong with stored objects.
const (
	KindMissingObject Kind = "missing-object"
	KindDamagedObject Kind = "damaged-object"
	KindDeleteMarker  Kind = "delete-marker"
	KindOverwritten   Kind = "overwritten"
	KindLock          Kind = "lock"
	KindHold          Kind = "hold"
)

// What watching an archive over time can show.
const (
	KindCutTail      Kind = "cut-tail"
	KindForkedLedger Kind = "forked-ledger"
	KindStale        Kind = "stale"
	KindSilentAgent  Kind = "silent-agent"
)

// What can be wrong with a proof, or with a copy of some bundles.
const (
	KindBadProof       Kind = "bad-proof"
	KindMissingRecords Kind = "missing-records"
	KindNotAnchored    Kind = "not-anchored"
	KindRewritten      Kind = "rewritten"
	KindRivalRun       Kind = "rival-run"
)

// Why something was not checked.
const (
	KindUnreachable   Kind = "unreachable"
	KindCold          Kind = "cold-storage"
	KindOutdatedTrust Kind = "outdated-trust"
	KindNewerFormat   Kind = "newer-format"
)

// Kinds that only notes have.
const (
	KindQuarantine Kind = "quarantine"
	KindExpired    Kind = "expired"
	KindHeader     Kind = "header"
	KindOverlap    Kind = "overlap"
	KindRotation   Kind = "rotation"
	KindLocalTSA   Kind = "local-authority"
	KindEventChain Kind = "event-chain"
	KindScope      Kind = "scope"
)

const (
	restore    = "restore the object from a replica or backup, and find out who can write to the store"
	intruder   = "find out who wrote it; once that is explained, list this finding in an --accept file"
	thief      = "treat its records as unproved, and find out who held the key"
	lockAgain  = "set the lock again with `holdfast retain`, and check the bucket with `holdfast doctor`"
	whoChanged = "the original was read; look in the store's access log for who did this"
)

// advice says what to do next.
var advice = map[Kind]string{
	KindGap:            "look for the missing segment at the producer or in the queue, and archive it",
	KindFork:           "one side was rewritten; export both, and compare their anchor times",
	KindBrokenSegment:  "compare it with the producer's own copy",
	KindJunk:           "if an entry stood there, restore it; otherwise " + intruder,
	KindForeignEntry:   "check that the store and the trust file belong together; if they do, " + intruder,
	KindMisplaced:      restore,
	KindRepeated:       intruder,
	KindMissingEntry:   restore,
	KindBrokenLink:     restore,
	KindBadSignature:   restore,
	KindUnknownKey:     "check that the trust file is this archive's; if it is, " + intruder,
	KindKeyWindow:      thief,
	KindRetiredKey:     thief,
	KindDistrustedKey:  thief,
	KindUnanchored:     "if the archive changed its timestamp authority, get the current trust file; otherwise " + restore,
	KindCompromised:    "anchor a heartbeat with a sound authority, which covers every entry before it",
	KindMissingObject:  restore,
	KindDamagedObject:  restore,
	KindDeleteMarker:   whoChanged,
	KindOverwritten:    whoChanged,
	KindLock:           lockAgain,
	KindHold:           "place the hold again with `holdfast hold place`, and find out who lifted it",
	KindCutTail:        "if this store is an older copy, verify the original; otherwise its newest entries were removed",
	KindForkedLedger:   "history was replaced, or two copies were both written to; compare with a replica",
	KindStale:          "check that the worker or the scheduled job is running",
	KindSilentAgent:    "check that the agent is running and that its segments reach the queue",
	KindBadProof:       "bundles go with --bundle; if this was a proof, it was changed or is incomplete, so ask for it again",
	KindMissingRecords: "ask for a new proof: either the run went on after this one was made, or a part was left out",
	KindNotAnchored:    "if these records are new, archive them; nothing proves them until then",
	KindRewritten:      "use `holdfast export` for the records that were anchored",
	KindRivalRun:       "export both with --chain and compare: one is a rewrite, unless two processes chose the same run id",
	KindUnreachable:    "check the store's address, the credentials and the network, and run again",
	KindCold:           "restore the pack from cold storage, or use --quick",
	KindOutdatedTrust:  "get the current trust file from the archive's owner, by a way that you trust",
	KindNewerFormat:    "upgrade holdfast",
}
