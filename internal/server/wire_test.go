package server

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-audit/holdfast/internal/archivetest"
)

// begin sends the start of a request that no HTTP client would make.
func (s *site) begin(path, header, body string) *net.TCPConn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	require.NoError(s.t, conn.SetDeadline(time.Now().Add(patience)))
	_, _ = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\n%s\r\n\r\n%s", path, header, body) // it may be refused midway
	return conn.(*net.TCPConn)
}

func answerOn(t *testing.T, conn net.Conn) string {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(text))
}

func TestLyingLengthsAndSlowBodies(t *testing.T) {
	s := newSite(t, archivetest.New(t), func(s *site) { s.prepare = func(v *service) { v.room.Patience = time.Second } })
	whole := string(sample(t, "chains", "drained", "000.json"))
	for _, path := range []string{"/v1/segments", "/v1/events", "/v1/check"} {
		t.Run(path[4:], func(t *testing.T) {
			stalled := s.begin(path, "Content-Length: 20000000", whole)
			dripping := s.begin(path, "Content-Length: 100000", "")
			go func() {
				for err := error(nil); err == nil; time.Sleep(300 * time.Millisecond) {
					_, err = dripping.Write([]byte(" "))
				}
			}()
			require.Regexp(t, "^413 .*MiB", answerOn(t, s.begin(path, "Content-Length: 99999999999", whole[:9])))
			require.Regexp(t, "^400 .*cut short", answerOn(t, s.begin(path, "Content-Length: 999", whole[:999])))
			require.Regexp(t, "^400 .*badly framed", answerOn(t, s.begin(path, "Transfer-Encoding: chunked", "zz\r\n")))
			short := s.begin(path, fmt.Sprint("Content-Length: ", len(whole)+1), whole)
			require.NoError(t, short.CloseWrite())
			require.Regexp(t, "^400 .*ended early", answerOn(t, short))
			require.Regexp(t, "^408 .*too slowly", answerOn(t, stalled))
			require.Regexp(t, "^408 .*too slowly", answerOn(t, dripping))
		})
	}
	require.Empty(t, s.queued())
}

func TestLargeBodiesDoNotCrowdOutTheAgent(t *testing.T) {
	s := newSite(t, archivetest.New(t), func(s *site) { s.prepare = func(v *service) { v.room.Patience = patience } })
	part := strings.Repeat(" ", 4<<20)
	var stalled []net.Conn
	for range 30 {
		stalled = append(stalled, s.begin("/v1/segments", "Content-Length: 9000000", part))
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		require.Equal(c, http.StatusServiceUnavailable, s.ask("/v1/segments", []byte(part)).status)
	}, patience, 10*time.Millisecond)
	s.ok("/v1/events", agentEvents(t, 0, 32))

	for _, conn := range stalled {
		conn.Close()
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		require.Equal(c, http.StatusAccepted, s.ask("/v1/events", append(agentEvents(t, 0, 32), part...)).status)
	}, patience, 10*time.Millisecond)
}
