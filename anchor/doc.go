// Package anchor binds statements about an archive to a key and to a time.
//
// A [Notary] signs a [Statement] and has the signature stamped by RFC 3161
// authorities, which gives an [Envelope]. A [Checker] judges an envelope
// against a [Trust], and believes no key or root for being in the envelope.
package anchor
