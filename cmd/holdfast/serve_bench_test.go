package main

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkIntake posts batches of 32 events over 64 connections to a real process.
// An operation is one request, so -benchtime 94000x is a minute at the paced rate.
func BenchmarkIntake(b *testing.B) {
	b.Run("paced", func(b *testing.B) { benchmarkIntake(b, 50_000, "serve") })
	b.Run("flat-out", func(b *testing.B) { benchmarkIntake(b, 0, "serve") })
	b.Run("intake-alone", func(b *testing.B) { benchmarkIntake(b, 50_000, "serve", "--queue", "queue", "--store", none) })
}

func benchmarkIntake(b *testing.B, eventsPerSecond int, args ...string) {
	const connections, events = 64, 32
	server := install(b).listen(args...)
	var next atomic.Int64
	var clients sync.WaitGroup
	latencies := make([]time.Duration, b.N)
	peak, half := server.watchMemory(time.Second), 0.0
	b.ResetTimer()
	start := time.Now()
	for client := range connections {
		clients.Go(func() {
			for n := int(next.Add(1) - 1); n < b.N; n = int(next.Add(1) - 1) {
				body, due := agentBatch(client, n, events), time.Now()
				if eventsPerSecond > 0 {
					// Latency counts from when a request was due, so that a stall is not hidden.
					due = start.Add(time.Duration(n) * events * time.Second / time.Duration(eventsPerSecond))
					time.Sleep(time.Until(due))
				}
				if status, answer := server.ask("/v1/events", body); status != http.StatusAccepted {
					b.Errorf("%d: %s", status, answer)
					return
				}
				if latencies[n] = time.Since(due); n == b.N/2 {
					half = server.metric("process_resident_memory_bytes") / (1 << 20)
				}
			}
		})
	}
	clients.Wait()
	b.StopTimer()
	ended := time.Now()
	slices.Sort(latencies)
	b.ReportMetric(float64(b.N*events)/b.Elapsed().Seconds(), "events/s")
	b.ReportMetric(latencies[b.N/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(latencies[b.N*99/100].Seconds()*1000, "p99-ms")
	b.ReportMetric(server.metric("process_cpu_seconds_total")/b.Elapsed().Seconds(), "cores")
	b.ReportMetric(half, "halfway-MiB")
	b.ReportMetric(peak(), "peak-MiB")
	if len(args) == 1 {
		server.await("/v1/verdict", fmt.Sprintf(`"records":%d,.*"verdict":"valid"`, b.N*(events+1)))
		b.ReportMetric(time.Since(ended).Seconds(), "s-until-verified")
	}
	require.NotContains(b, server.Output(), "level=ERROR")
}
