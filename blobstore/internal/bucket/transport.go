package bucket

import (
	"context"
	"net"
	"net/http"
	"time"
)

// StallLimit is how long a connection may move no byte while one is awaited.
// Only tests change it.
var StallLimit = 30 * time.Second

// Transport returns the HTTP transport for one store.
func Transport() *http.Transport {
	stall := StallLimit
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	// With its own dialer a transport speaks only HTTP/1. That is wanted: a
	// connection then serves one request, whose progress its deadline measures.
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			return &watchedConn{conn, stall}, nil
		},
		MaxIdleConnsPerHost:   256,
		IdleConnTimeout:       15 * time.Second, // S3 hangs up after about 20
		ExpectContinueTimeout: time.Second,
		DisableCompression:    true,
	}
}

// watchedConn limits silence, where a timeout would limit an object's size.
type watchedConn struct {
	net.Conn
	stall time.Duration
}

func (c *watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall)) // fails only if Read will
	return c.Conn.Read(p)
}

// Write also moves the deadline of the Read that already awaits the reply.
func (c *watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall))
	return c.Conn.Write(p)
}
