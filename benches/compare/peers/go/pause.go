// The twin of the Rust workload pause, which explains each shape.

package main

import (
	"log"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"sync/atomic"
	"time"
)

const (
	span           = 10 * time.Millisecond
	lead           = 20 * time.Millisecond
	headStart      = 150 * time.Microsecond
	filing         = time.Second
	cleaning       = 3 * time.Second
	aftermath      = 300 * time.Millisecond
	burstSize      = 100_000
	runsAgainEvery = 10_000
)

func pause() outcome {
	debug.SetGCPercent(-1) // The collector's pauses are not the timers'.
	measure, known := map[string]func() outcome{
		"pushed-back": pushedBack,
		"cancelled":   cancelled,
		"cascading":   cascading,
		"burst":       burst,
		"series":      series,
	}[*shape]
	if !known {
		log.Fatalf("no shape %q", *shape)
	}
	return measure()
}

func pushedBack() outcome {
	start := now()
	oldTime := start + allowance() + filing + 2*time.Second
	crowd := fill(func() time.Duration { return around(oldTime) - now() })
	filling := now() - start
	stopAt := startNearTimers()
	sleepUntil(oldTime - 2*time.Second - filling)
	for _, timer := range crowd {
		timer.Reset(delay())
	}
	if now()+time.Second > oldTime {
		return outcome{figures{}, "falls_behind"}
	}
	return expectRuns(0, stopAt(oldTime+aftermath))
}

func cancelled() outcome {
	crowd := fill(delay)
	stopAt := startNearTimers()
	time.Sleep(filing)
	for index, timer := range crowd {
		if index%3 != 2 {
			timer.Stop()
		}
	}
	return expectRuns(0, stopAt(now()+cleaning))
}

// Go's heaps have no levels, so the crowd's time makes no difference to them. It is kept far
// away, since millions of goroutines that start at once would exhaust memory.
func cascading() outcome {
	far := now() + time.Hour
	fill(func() time.Duration { return around(far) - now() })
	return expectRuns(0, startNearTimers()(now()+filing+2*time.Second))
}

func burst() outcome {
	fill(delay)
	stopAt := startNearTimers()
	passBurst(filing)
	time.Sleep(time.Second)
	passBurst(0)
	return expectRuns(0, stopAt(now()+cleaning))
}

func passBurst(stay time.Duration) {
	timers := make([]*time.Timer, burstSize)
	for index := range timers {
		captured := new([64]int64)
		timers[index] = time.AfterFunc(delay(), func() { runs.Add(1 + captured[0]) })
	}
	time.Sleep(stay)
	for _, timer := range timers {
		timer.Stop()
	}
}

func series() outcome {
	firstRuns := now() + filing
	secondRuns := firstRuns + allowance() + 2*time.Second
	for index := range *count {
		first, period := firstRuns+time.Duration(int64(index)**paceNs), delay()
		if index%runsAgainEvery == 0 {
			period = around(secondRuns) - first
		}
		repeat(first, period)
	}
	waitForRuns(*count)
	if runs.Load() < int64(*count) {
		return outcome{figures{}, "miscounts"}
	}
	measured := startNearTimers()(max(secondRuns+aftermath, now()+2*time.Second))
	if ranEarly.Load() {
		return outcome{measured, "early"}
	}
	return outcome{Figures: measured}
}

// startNearTimers makes one timer due each millisecond. The function that it returns waits for
// those that are due by the given time, and sums up their lateness.
func startNearTimers() func(time.Duration) figures {
	var end atomic.Int64
	end.Store(math.MaxInt64)
	starts, scheduled := make(chan time.Duration, 1<<18), make(chan int)
	go func() {
		count := 0
		for next := now() + lead; int64(next) <= end.Load(); next += time.Millisecond {
			deadline := next
			sleepUntil(deadline - lead - headStart)
			time.AfterFunc(deadline-now(), func() { starts <- now() - deadline })
			count++
		}
		scheduled <- count
	}()
	return func(at time.Duration) figures {
		end.Store(int64(at))
		sample := make([]time.Duration, <-scheduled)
		for index := range sample {
			sample[index] = <-starts
		}
		return withLateness(figures{}, sample)
	}
}

func fill(wait func() time.Duration) []*time.Timer {
	crowd := make([]*time.Timer, *count)
	for index := range crowd {
		crowd[index] = time.AfterFunc(wait(), task(0))
	}
	return crowd
}

func allowance() time.Duration { return time.Duration(int64(*count) * *paceNs) }

func around(at time.Duration) time.Duration { return at + rand.N(span) }

func sleepUntil(at time.Duration) { time.Sleep(at - now()) }
