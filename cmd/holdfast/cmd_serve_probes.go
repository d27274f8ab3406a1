package main

import (
	"context"

	"github.com/holdfast-audit/holdfast/internal/server"
	"github.com/holdfast-audit/holdfast/internal/server/metrics"
	"github.com/holdfast-audit/holdfast/pipeline/queue"
)

// serveProbes answers a worker's probes until stop is called: they must go on
// while the worker waits for its store, and while it finishes after SIGTERM.
func (c *cli) serveProbes(ctx context.Context, address string, f *workerFlags) (stop func(), err error) {
	m := metrics.New(metrics.Sources{Backlog: backlogOf(f.queue)})
	f.reportTo(m, func() {})
	listening, err := server.Listen(server.Config{Address: address, Metrics: m, Log: c.log})
	if err != nil {
		return nil, usageError{err}
	}
	c.log.Info("listening", "url", listening.URL)
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		if err := listening.Serve(serving); err != nil {
			c.log.Error("the probes are no longer served", "error", err)
		}
	}()
	return stop, nil
}

func backlogOf(f queueFlags) func(context.Context) (int64, error) {
	return func(ctx context.Context) (int64, error) {
		report, err := queue.Inspect(ctx, f.url, f.options)
		return report.Backlog, err
	}
}
