//! What the workloads read: the process's CPU time, memory and wake-ups, and a count of runs.

use std::hint::black_box;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{LazyLock, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_utils::CachePadded;
use procfs::process::{Process, Task};

use crate::results::{Fault, Metric, Outcome};

/// How long a measurement goes on after its last call, so that deferred work is paid for.
const TAIL: Duration = Duration::from_millis(150);

/// How long timers may take to run before they count as lost.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A stopwatch for the CPU time of the whole process, user and system.
pub struct Cpu(Duration);

impl Cpu {
    pub fn start() -> Self {
        Self(Self::used())
    }

    /// A stopwatch that leaves out `baseline`, the cost of the same work without timers.
    pub fn start_less(baseline: Duration) -> Self {
        Self(Self::used() + baseline)
    }

    pub fn elapsed(&self) -> Duration {
        Self::used().saturating_sub(self.0)
    }

    /// The cost of each operation so far.
    pub fn per(self, operations: usize) -> Outcome {
        let nanos = self.elapsed().as_nanos();
        Outcome::of(Metric::Cpu, nanos as f64 / operations as f64)
    }

    /// The cost of each operation, once deferred work has had its time.
    pub fn after_tail_per(self, operations: usize) -> Outcome {
        thread::sleep(TAIL);
        self.per(operations)
    }

    /// The cost of each run, once that many have been counted.
    pub fn after_runs(self, expected: usize) -> Outcome {
        wait_for_runs(expected);
        self.after_tail_per(expected)
            .require(runs() == expected, Fault::Miscounts)
            .require(!RAN_EARLY.load(Relaxed), Fault::Early)
    }

    fn used() -> Duration {
        cpu_time(libc::CLOCK_PROCESS_CPUTIME_ID)
    }
}

/// The CPU clocks of a pool's threads.
pub struct PoolCpu(Vec<libc::clockid_t>);

impl PoolCpu {
    /// Takes every thread but the main one for the pool's.
    pub fn find() -> Result<Self> {
        // Linux makes a thread's clock from its id in this way, as `pthread_getcpuclockid` does.
        Ok(Self(other_threads()?.iter().map(|thread| (!thread.tid << 3) | 6).collect()))
    }

    pub fn nanos(&self) -> u64 {
        self.0.iter().map(|&clock| cpu_time(clock).as_nanos() as u64).sum()
    }
}

fn cpu_time(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only to `time`, and reports a clock that does not exist.
    let status = unsafe { libc::clock_gettime(clock, &mut time) };
    assert_eq!(status, 0, "a measured thread has ended");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn other_threads() -> Result<Vec<Task>> {
    let mut threads = Process::myself()?.tasks()?.collect::<Result<Vec<_>, _>>()?;
    threads.retain(|thread| thread.tid != thread.pid);
    Ok(threads)
}

/// Lets a pool finish the work that setting up has left it.
pub fn settle() {
    thread::sleep(2 * TAIL);
}

/// How long a pool may put off work that is not urgent, such as filing far timers.
const LONGEST_DEFERRAL: Duration = Duration::from_secs(1);

/// The resident bytes that `fill` adds for each of `count` items, once deferred work is over.
pub fn weigh(count: usize, fill: impl FnOnce()) -> Result<Outcome> {
    let before = resident_bytes()?;
    fill();
    wait_until_idle();
    let bytes = resident_bytes()?.saturating_sub(before);
    Ok(Outcome::of(Metric::Bytes, bytes as f64 / count as f64))
}

/// As [`settle`], but it also waits for work that is put off for long or takes long.
pub fn wait_until_idle() {
    let start = Instant::now();
    thread::sleep(LONGEST_DEFERRAL);
    loop {
        let cpu = Cpu::start();
        settle();
        if cpu.elapsed() < TAIL / 20 || start.elapsed() > PATIENCE {
            return;
        }
    }
}

/// The wall time of one `call`. It is bounded by time, since a call may turn out to be very slow.
pub fn time_calls<T>(mut call: impl FnMut() -> T) -> Outcome {
    let (start, mut calls) = (Instant::now(), 0_u32);
    while start.elapsed() < Duration::from_millis(100) {
        black_box(call());
        calls += 1;
    }
    Outcome::of(Metric::Wall, start.elapsed().as_nanos() as f64 / f64::from(calls))
}

fn resident_bytes() -> Result<u64> {
    Ok(Process::myself()?.statm()?.resident * procfs::page_size())
}

/// How often the threads other than the main one have gone to sleep.
pub fn wakeups() -> Result<u64> {
    let mut total = 0;
    for thread in other_threads()? {
        total += thread.status()?.voluntary_ctxt_switches.unwrap_or(0);
    }
    Ok(total)
}

/// Nanoseconds since the first call: a time that fits in a closure's one word.
pub fn now() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}

/// The delay from now to `time`, by [`now`].
pub fn until(time: u64) -> Duration {
    Duration::from_nanos(time.saturating_sub(now()))
}

pub fn sleep_until(time: u64) {
    thread::sleep(until(time));
}

// One counter a thread, since a shared one would cost about as much as what is being measured.
static COUNTERS: Mutex<Vec<&CachePadded<AtomicU64>>> = Mutex::new(Vec::new());
static RAN_EARLY: AtomicBool = AtomicBool::new(false);

thread_local! {
    static COUNTER: &'static AtomicU64 = {
        let counter = &*Box::leak(Box::default());
        COUNTERS.lock().unwrap().push(counter);
        counter
    };
}

#[inline]
pub fn count_run() {
    COUNTER.with(|counter| counter.store(counter.load(Relaxed) + 1, Relaxed));
}

/// Counts a run, and notes a fault if `due`, by [`now`], is still ahead. 0 reads no clock.
#[inline]
pub fn count_run_due_at(due: u64) {
    if due != 0 && now() < due {
        RAN_EARLY.store(true, Relaxed);
    }
    count_run();
}

pub fn runs() -> usize {
    let counters = COUNTERS.lock().unwrap();
    counters.iter().map(|c| c.load(Relaxed) as usize).sum()
}

/// Returns false if the runs did not come.
pub fn wait_for_runs(expected: usize) -> bool {
    let start = Instant::now();
    while runs() < expected {
        if start.elapsed() > PATIENCE {
            return false;
        }
        thread::sleep(Duration::from_millis(5));
    }
    true
}
