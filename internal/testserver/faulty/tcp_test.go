package faulty_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/holdfast-audit/holdfast/internal/testserver/faulty"
	"github.com/stretchr/testify/require"
)

func TestTCPProxyOutage(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	proxy := faulty.NewTCPProxy(t, server.Listener.Addr().String())
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	for _, down := range []bool{false, true, false} {
		proxy.SetDown(down)
		reply, err := client.Get("http://" + proxy.Addr)
		require.Equal(t, down, err != nil, err)
		if err == nil {
			reply.Body.Close()
		}
	}
}
