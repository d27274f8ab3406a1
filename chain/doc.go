// Package chain reads and checks hash-chained audit segments in the format
// agentfootprint.audit/1.
//
// A segment, or bundle, is a header, a list of records and the hash of the last
// one. Each record holds the SHA-256 of its own canonical JSON and the hash of
// the record before it. [Read] and [Parse] check each segment on its own, and
// describe it as a [Segment] or refuse it with an [*Error]. A [Checker] folds
// the segments of one file into the verdict that agentfootprint would give.
//
// The package does no I/O but on the readers and writers it is given, and on a
// temporary file for the text of a large segment.
package chain
