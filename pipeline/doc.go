// Package pipeline writes archives.
//
// Segments are checked, gathered into a batch, stored as a pack and a manifest,
// anchored, and committed by creating the ledger's next entry. Any number of
// processes may write to one archive at once, with no lock and no leader.
package pipeline
