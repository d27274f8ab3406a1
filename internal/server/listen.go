package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/holdfast-audit/holdfast/internal/server/upload"
)

const (
	// idleTime outlasts the 90 seconds for which Go's clients keep a connection,
	// so that a POST does not meet one that is being closed.
	idleTime  = 2 * time.Minute
	drainTime = 20 * time.Second
)

// Server is a port that has been opened.
type Server struct {
	// URL is where it can be reached.
	URL      string
	listener net.Listener
	http     *http.Server
}

// Listen checks the settings, and opens the port. Every error is one of the settings.
func Listen(c Config) (*Server, error) { return newService(c).listen() }

func (s *service) listen() (*Server, error) {
	address, err := net.ResolveTCPAddr("tcp", s.Address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	g, err := newGuard(s.Config, address.IP.IsLoopback())
	if err != nil {
		return nil, err
	}
	cert := &certificate{certFile: s.CertFile, keyFile: s.KeyFile, log: s.Log}
	secure := s.CertFile+s.KeyFile != ""
	if secure {
		if err := cert.load(); err != nil {
			return nil, err
		}
	}
	port, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, err
	}
	server := &Server{URL: "http://" + port.Addr().String(), listener: port, http: &http.Server{
		Handler: s.handler(g), ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
		ReadTimeout: upload.Patience, WriteTimeout: writeTime, IdleTimeout: idleTime, MaxHeaderBytes: 16 << 10,
	}}
	if secure {
		server.URL, server.listener = "https://"+port.Addr().String(), tls.NewListener(port, &tls.Config{GetCertificate: cert.get})
	} else if len(g.tokens) > 0 && !address.IP.IsLoopback() {
		s.Log.Warn("tokens and records cross the network unencrypted, unless a proxy adds TLS; see --tls-cert")
	}
	return server, nil
}

// Serve answers requests until ctx ends, and then finishes those under way.
func (s *Server) Serve(ctx context.Context) error {
	failed := make(chan error, 1)
	go func() { failed <- s.http.Serve(s.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if s.http.Shutdown(draining) != nil {
		return s.http.Close() // those cut off have had no 2xx, and are sent again
	}
	return nil
}

const reloadEvery = time.Minute

// A certificate is a pair of files that may be renewed.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu     sync.Mutex
	pair   *tls.Certificate
	readAt time.Time
}

func (c *certificate) load() error {
	if c.readAt = time.Now(); c.certFile == "" || c.keyFile == "" {
		return errors.New("TLS needs both --tls-cert and --tls-key")
	}
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("the TLS certificate %s with its key %s: %w", c.certFile, c.keyFile, err)
	}
	c.pair = &pair
	return nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) >= reloadEvery {
		if err := c.load(); err != nil {
			c.log.Warn("the old certificate stays in use", "error", err)
		}
	}
	return c.pair, nil
}
