// Package tsa gets and checks RFC 3161 timestamps.
//
// An [Authority] issues tokens: [Client] asks one over HTTP, and [Local] is one
// inside the process, for trials. A [Pool] asks several, with failover and
// within a budget of requests.
//
// A [Verifier] checks a token against pinned roots, as of the token's own time,
// so a certificate that has since expired fails nothing. It uses no network, and
// checks no revocation.
package tsa
