package faulty

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// TCPProxy is a loopback proxy for a server that does not speak HTTP, such as
// a broker. It can simulate an outage.
type TCPProxy struct {
	// Addr is the host and port on which the proxy listens.
	Addr string

	mu  sync.Mutex
	up  context.Context // ends with the next outage
	cut context.CancelFunc
}

// NewTCPProxy starts a proxy for the server at target, a host and port.
func NewTCPProxy(t testing.TB, target string) *TCPProxy {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &TCPProxy{Addr: l.Addr().String()}
	p.up, p.cut = context.WithCancel(context.Background())
	t.Cleanup(func() {
		l.Close()
		p.SetDown(true)
	})
	go func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			p.mu.Lock()
			go relay(p.up, client, target)
			p.mu.Unlock()
		}
	}()
	return p
}

// SetDown starts or ends an outage, which cuts open connections and new ones.
func (p *TCPProxy) SetDown(down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if down {
		p.cut()
	} else if p.up.Err() != nil {
		p.up, p.cut = context.WithCancel(context.Background())
	}
}

func relay(ctx context.Context, client net.Conn, target string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	for to, from := range map[net.Conn]net.Conn{client: server, server: client} {
		go func() {
			_, _ = io.Copy(to, from)
			hangUp()
		}()
	}
	<-ctx.Done()
}
