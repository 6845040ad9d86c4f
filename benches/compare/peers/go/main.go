// The twins of the Rust workloads, on time.AfterFunc. One run makes one measurement and prints
// its outcome as a line of JSON. The harness passes every setting.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	tail       = 150 * time.Millisecond
	patience   = time.Minute
	checkEvery = 64
	busyTime   = 2 * time.Microsecond
)

var (
	workload = flag.String("workload", "", "what to measure")
	count    = flag.Int("count", 0, "operations in all")
	live     = flag.Int("live", 0, "timers that each caller keeps pending")
	threads  = flag.Int("threads", 0, "calling goroutines")
	workers  = flag.Int("workers", 0, "GOMAXPROCS")
	prefill  = flag.Bool("prefill", false, "schedule the live timers before measuring")
	fromMs   = flag.Int64("from-ms", 0, "the shortest delay")
	toMs     = flag.Int64("to-ms", 0, "the longest delay")
	shape    = flag.String("shape", "", "what happens to the crowd of pause")
	paceNs   = flag.Int64("pace-ns", 0, "the time allowed for setting up each timer")

	origin   = time.Now()
	runs     atomic.Int64
	ranEarly atomic.Bool
)

type figures map[string]float64

type outcome struct {
	Figures figures `json:"figures"`
	Fault   string  `json:"fault,omitempty"`
}

func main() {
	flag.Parse()
	runtime.GOMAXPROCS(*workers)
	measure, known := map[string]func() outcome{
		"churn":    churn,
		"fire":     fire,
		"reset":    reset,
		"periodic": periodic,
		"hold":     hold,
		"sparse":   func() outcome { return lateness(1) },
		"dense":    func() outcome { return lateness(50) },
		"busy":     busy,
		"pause":    pause,
		"idle":     idle,
	}[*workload]
	if !known {
		log.Fatalf("no workload %q", *workload)
	}
	must(json.NewEncoder(os.Stdout).Encode(measure()))
}

// task counts its run. Unless due is 0, it also checks the time. Inlined with a constant, it
// would capture nothing.
//
//go:noinline
func task(due time.Duration) func() {
	return func() {
		if due != 0 && now() < due {
			ranEarly.Store(true)
		}
		runs.Add(1)
	}
}

func churn() outcome {
	rings := make([][]*time.Timer, *threads)
	for thread := range rings {
		rings[thread] = make([]*time.Timer, *live)
	}
	if *prefill {
		inParallel(func(thread int) { replaceOldest(rings[thread], *live) })
		settle()
	}
	cpu := cpuTime()
	inParallel(func(thread int) { replaceOldest(rings[thread], each()) })
	return expectRuns(0, cpuAfterTail(cpu, each()**threads))
}

func replaceOldest(ring []*time.Timer, count int) {
	oldest := 0
	for range count {
		if timer := ring[oldest]; timer != nil {
			timer.Stop()
		}
		ring[oldest] = time.AfterFunc(delay(), task(0))
		if oldest++; oldest == len(ring) {
			oldest = 0
		}
	}
}

func fire() outcome {
	cpu := cpuTime()
	inParallel(func(int) {
		for index := range each() {
			wait, due := delay(), time.Duration(0)
			if index%checkEvery == 0 {
				due = now() + wait
			}
			time.AfterFunc(wait, task(due))
		}
	})
	all := each() * *threads
	waitForRuns(all)
	return expectRuns(all, cpuAfterTail(cpu, all))
}

func reset() outcome {
	timersOf := make([][]*time.Timer, *threads)
	for thread := range timersOf {
		for range *live {
			timersOf[thread] = append(timersOf[thread], time.AfterFunc(longest(), task(0)))
		}
	}
	settle()
	cpu := cpuTime()
	inParallel(func(thread int) {
		timers := timersOf[thread]
		for range each() {
			timers[rand.IntN(len(timers))].Reset(longest())
		}
	})
	return expectRuns(0, cpuAfterTail(cpu, each()**threads))
}

func repeat(due, period time.Duration) {
	var timer *time.Timer
	// Set in two steps, so that the first run finds timer assigned.
	timer = time.AfterFunc(time.Hour, func() {
		runs.Add(1)
		due += period
		timer.Reset(due - now())
	})
	timer.Reset(due - now())
}

func periodic() outcome {
	scheduled := now()
	for range *count {
		repeat(now()+delay(), longest())
	}
	settle()
	cpu, start, before := cpuTime(), now(), runs.Load()
	time.Sleep(2 * time.Second)
	made := float64(runs.Load() - before)
	result := outcome{Figures: figures{"cpu_ns": float64(cpuTime()-cpu) / max(made, 1)}}
	owedIn := func(span time.Duration) float64 {
		return float64(*count) * float64(span) / float64(longest())
	}
	if float64(before)+made > owedIn(now()-scheduled+longest()) {
		result.Fault = "early"
	} else if made < 0.98*owedIn(now()-start) {
		result.Fault = "falls_behind"
	}
	return result
}

func hold() outcome {
	held := make([]*time.Timer, *count)
	for index := range held {
		held[index] = new(time.Timer) // Makes the array resident.
	}
	clear(held)
	before := residentBytes()
	for index := range held {
		held[index] = time.AfterFunc(delay(), task(0))
	}
	bytes := residentBytes() - before
	runtime.KeepAlive(held)
	return expectRuns(0, figures{"bytes": float64(bytes) / float64(*count)})
}

func lateness(perMilli int) outcome {
	// Each holds its timer's deadline, until the timer replaces that with its lateness.
	probes := make([]time.Duration, *count)
	cpu, nextBatch := cpuTime(), now()
	for batch := range slices.Chunk(probes, perMilli) {
		for index := range batch {
			probe, wait := &batch[index], delay()
			*probe = now() + wait
			time.AfterFunc(wait, func() {
				*probe = now() - *probe
				runs.Add(1)
			})
		}
		nextBatch += time.Millisecond
		time.Sleep(nextBatch - now())
	}
	waitForRuns(*count)
	return expectRuns(*count, withLateness(cpuAfterTail(cpu, *count), probes))
}

func withLateness(measured figures, sample []time.Duration) figures {
	slices.Sort(sample)
	measured["median_late_us"] = float64(sample[len(sample)/2]) / 1e3
	measured["p99_late_us"] = float64(sample[len(sample)*99/100]) / 1e3
	measured["worst_late_us"] = float64(sample[len(sample)-1]) / 1e3
	ranEarly.Store(sample[0] < 0)
	return measured
}

func busy() outcome {
	start := now() + tail + allowance()
	var end atomic.Int64
	for index := range *count {
		time.AfterFunc(start+delay()-now(), func() {
			for done := now() + busyTime; now() < done; {
			}
			if index%checkEvery == 0 {
				end.Store(int64(now()))
			}
			runs.Add(1)
		})
	}
	inTime := now() < start
	waitForRuns(*count)
	measured := figures{"wall_ns": float64(end.Load()-int64(start)) / float64(*count)}
	if !inTime {
		return outcome{measured, "falls_behind"}
	}
	return expectRuns(*count, measured)
}

func idle() outcome {
	time.AfterFunc(time.Hour, task(0))
	settle()
	// Our own sleep wakes the runtime's threads too. A short one shows by how much.
	wakeupsIn := func(period time.Duration) int64 {
		before := usage().Nvcsw
		time.Sleep(period)
		return usage().Nvcsw - before
	}
	wakeups := max(wakeupsIn(time.Second+tail)-wakeupsIn(tail), 0)
	return expectRuns(0, figures{"wakeups_per_s": float64(wakeups)})
}

func now() time.Duration { return time.Since(origin) }

func longest() time.Duration { return time.Duration(*toMs) * time.Millisecond }

func delay() time.Duration {
	shortest := time.Duration(*fromMs) * time.Millisecond
	return shortest + rand.N(longest()-shortest+1)
}

// each is one caller's share of the operations.
func each() int { return (*count + *threads - 1) / *threads }

func inParallel(work func(thread int)) {
	var callers sync.WaitGroup
	for thread := range *threads {
		callers.Go(func() { work(thread) })
	}
	callers.Wait()
}

func settle() { time.Sleep(2 * tail) }

func waitForRuns(expected int) {
	for start := now(); runs.Load() < int64(expected) && now()-start < patience; {
		time.Sleep(5 * time.Millisecond)
	}
}

func expectRuns(expected int, measured figures) outcome {
	switch {
	case ranEarly.Load():
		return outcome{measured, "early"}
	case runs.Load() != int64(expected):
		return outcome{measured, "miscounts"}
	}
	return outcome{Figures: measured}
}

func usage() (used syscall.Rusage) {
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return used
}

func cpuTime() time.Duration {
	used := usage()
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

func cpuAfterTail(since time.Duration, operations int) figures {
	time.Sleep(tail)
	return figures{"cpu_ns": float64(cpuTime()-since) / float64(operations)}
}

// residentBytes collects the garbage and returns its pages first.
func residentBytes() int {
	debug.FreeOSMemory()
	statm, err := os.ReadFile("/proc/self/statm")
	must(err)
	var size, resident int
	_, err = fmt.Sscan(string(statm), &size, &resident)
	must(err)
	return resident * os.Getpagesize()
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
