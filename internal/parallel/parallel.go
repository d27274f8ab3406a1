// Package parallel spreads work over goroutines and keeps its order.
package parallel

import (
	"iter"
	"runtime"
	"sync"
)

// Map yields f of each input, in the order of the inputs. Up to workers calls
// run at once (one for each core if workers is not positive), and at most twice
// as many inputs are taken ahead of the consumer.
//
// The inputs are drawn on the consumer's goroutine, so a finished result waits
// while in blocks. When the consumer stops early, Map finishes the inputs it
// has taken and hands their results to discard, which may be nil. No goroutine
// outlives the loop.
func Map[In, Out any](in iter.Seq[In], workers int, f func(In) Out, discard func(Out)) iter.Seq[Out] {
	if workers <= 0 {
		workers = runtime.GOMAXPROCS(0)
	}
	return func(yield func(Out) bool) {
		var (
			jobs    = make(chan func(), 2*workers)
			pending = make(chan chan Out, 2*workers)
			running sync.WaitGroup
			started int
		)
		defer func() {
			close(jobs)
			running.Wait()
			for discard != nil && len(pending) > 0 {
				discard(<-<-pending)
			}
		}()
		for input := range in {
			if started < workers {
				started++
				running.Go(func() {
					for job := range jobs {
						job()
					}
				})
			}
			result := make(chan Out, 1)
			pending <- result
			jobs <- func() { result <- f(input) }
			if len(pending) == cap(pending) && !yield(<-<-pending) {
				return
			}
		}
		for len(pending) > 0 {
			if !yield(<-<-pending) {
				return
			}
		}
	}
}
