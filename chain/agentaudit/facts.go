package agentaudit

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strings"
)

// Digest returns the SHA-256 of b in lowercase hex, and the length of b.
func Digest(b []byte) (string, int) {
	sum := sha256.Sum256(b)
	return hex.EncodeToString(sum[:]), len(b)
}

// EndpointHost returns the host of a URL, with its port if it names one. Of
// other text it returns what precedes the first slash. The result never holds
// a path, a query or credentials: it is empty when they cannot be told apart.
func EndpointHost(endpoint string) string {
	rest := strings.TrimSpace(endpoint)
	if i := strings.Index(rest, "//"); i == 0 || i > 0 && rest[i-1] == ':' && !strings.ContainsAny(rest[:i-1], ":/?#@") {
		rest = rest[i+2:]
	}
	host, tail := rest, ""
	if i := strings.IndexAny(rest, `/\?#`); i >= 0 {
		host, tail = rest[:i], rest[i:]
	}
	host = host[strings.LastIndexByte(host, '@')+1:]
	if strings.Contains(tail, "@") {
		// In "user:pass/word@host" the text before the slash is a credential.
		if _, err := url.Parse("http://" + host); err != nil || strings.HasSuffix(host, ":") {
			return ""
		}
	}
	return host
}
