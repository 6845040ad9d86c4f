//! One timer due each millisecond, which shows how long a pool keeps due timers waiting.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};

use anyhow::{Result, ensure};

use super::delays::MILLI;
use crate::contestants::Scheduler;
use crate::meter::{self, PATIENCE, PoolCpu, now};
use crate::results::{Fault, Metric, Outcome};

/// How long before its deadline a near timer is scheduled.
const LEAD: u64 = 20 * MILLI;

/// How long before each deadline the pacing thread asks to be woken. A sleep overshoots by about
/// half of this, so the thread reads the pool's CPU time just before the deadline.
const HEAD_START: u64 = 150_000;

/// The CPU time that the pool's threads had used by a certain time.
#[derive(Clone, Copy)]
struct Reading {
    time: u64,
    cpu: u64,
}

struct Start {
    deadline: u64,
    reading: Reading,
}

/// What the near timers of this process report to. A map's callback has no other way to reach it.
static RECORDER: OnceLock<Recorder> = OnceLock::new();

struct Recorder {
    pool_cpu: PoolCpu,
    starts: SyncSender<Start>,
    /// No near timer is scheduled for later than this.
    end: AtomicU64,
}

impl Recorder {
    fn read(&self) -> Reading {
        Reading { time: now(), cpu: self.pool_cpu.nanos() }
    }
}

/// The body of a near timer.
pub fn record_start(deadline: u64) {
    let recorder = RECORDER.wait();
    // Nobody listens if the timer was given up as lost.
    let _ = recorder.starts.send(Start { deadline, reading: recorder.read() });
}

pub struct NearTimers {
    /// Yields one reading for each timer that it has scheduled.
    pacer: JoinHandle<Vec<Reading>>,
    starts: Receiver<Start>,
}

impl NearTimers {
    pub fn start<S: Scheduler>(pool: &'static S) -> Result<Self> {
        Self::start_with(|deadline| {
            pool.schedule(meter::until(deadline), move || record_start(deadline));
        })
    }

    /// `schedule` sets a timer that calls [`record_start`] at the given deadline. The process must
    /// have no threads but the main one and the pool's, all started.
    pub fn start_with(schedule: impl Fn(u64) + Send + 'static) -> Result<Self> {
        // The channel has room for minutes of timers, so a timer neither blocks nor allocates.
        let (sender, starts) = mpsc::sync_channel(1 << 18);
        let recorder =
            Recorder { pool_cpu: PoolCpu::find()?, starts: sender, end: u64::MAX.into() };
        ensure!(RECORDER.set(recorder).is_ok(), "a process makes one measurement");

        let pacer = thread::spawn(move || {
            let recorder = RECORDER.wait();
            // The deadlines keep to a grid, so a stall of this thread hides no lateness.
            let grid = (now() + LEAD..).step_by(MILLI as usize);
            let mut readings = Vec::new();
            for deadline in grid.take_while(|&deadline| deadline <= recorder.end.load(Relaxed)) {
                meter::sleep_until((deadline - LEAD).saturating_sub(HEAD_START));
                readings.push(recorder.read());
                schedule(deadline);
            }
            readings
        });
        Ok(Self { pacer, starts })
    }

    /// Waits for the timers that are due by `end`, and sums them up.
    pub fn stop_at(self, end: u64) -> Outcome {
        RECORDER.wait().end.store(end, Relaxed);
        let mut readings = self.pacer.join().expect("the pacing thread does not panic");
        let starts: Result<Vec<_>, _> =
            readings.iter().map(|_| self.starts.recv_timeout(PATIENCE)).collect();
        let Ok(starts) = starts else {
            return Outcome::default().require(false, Fault::Miscounts);
        };
        readings.extend(starts.iter().map(|start| start.reading));
        readings.sort_by_key(|reading| reading.time);

        let waits = starts.iter().map(|start| (start.cpu_waited_for(&readings), start.deadline));
        let (longest, deadline) = waits.max().unwrap_or_default();
        eprintln!(
            "The longest wait came {} ms before the end.",
            end.saturating_sub(deadline) / MILLI
        );
        Outcome::of(Metric::CpuWaitedFor, longest as f64 / 1e3)
            .and_lateness(starts.iter().map(Start::lateness).collect())
    }
}

impl Start {
    fn lateness(&self) -> i64 {
        self.reading.time as i64 - self.deadline as i64
    }

    /// An upper bound on the pool's CPU time between the deadline and the start: what it has used
    /// since the last of the sorted `readings` before the deadline, but no more than the lateness.
    fn cpu_waited_for(&self, readings: &[Reading]) -> u64 {
        let earlier = readings.partition_point(|reading| reading.time <= self.deadline);
        let before = readings[earlier.saturating_sub(1)];
        self.reading.cpu.saturating_sub(before.cpu).min(self.lateness().max(0) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_counts_only_while_the_timer_is_late_and_the_pool_is_on_a_cpu() {
        let readings = [(0, 0), (900, 500), (1900, 520)].map(|(time, cpu)| Reading { time, cpu });
        let waited = |time, cpu| {
            Start { deadline: 1000, reading: Reading { time, cpu } }.cpu_waited_for(&readings)
        };
        assert_eq!(waited(5000, 530), 30, "the pool was preempted");
        assert_eq!(waited(1050, 650), 50, "the pool was at work before the deadline too");
    }
}
