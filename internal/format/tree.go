package format

import (
	"crypto/sha256"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/chain"
)

// treeBuilder computes an RFC 6962 root, one leaf at a time.
type treeBuilder struct{ leaves *compact.Range }

func newTreeBuilder() treeBuilder {
	factory := compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}
	return treeBuilder{factory.NewEmptyRange(0)}
}

func (t treeBuilder) add(leaf []byte) {
	_ = t.leaves.Append(rfc6962.DefaultHasher.HashLeaf(leaf), nil) // a range that starts at 0 takes any leaf
}

func (t treeBuilder) tree() anchor.Tree {
	if t.leaves.End() == 0 {
		return anchor.Tree{Root: sha256.Sum256(nil)}
	}
	root, _ := t.leaves.GetRootHash(nil) // as above
	return anchor.Tree{Root: chain.Hash(root), Size: int64(t.leaves.End())}
}
