//! How long after their deadlines timers start, under a steady load.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use super::delays::Delays;
use crate::contestants::Scheduler;
use crate::meter::{self, Cpu};
use crate::params::Params;
use crate::results::Outcome;

pub fn run<S: Scheduler>(params: &Params, per_milli: usize) -> Outcome {
    let pool = S::leak(params);
    let mut delays = Delays::new(params, 0);
    // Each holds its timer's deadline, until the timer replaces that with its lateness.
    let probes: &[AtomicI64] = Vec::from_iter((0..params.count).map(|_| AtomicI64::new(-1))).leak();

    let cpu = Cpu::start();
    let mut next_batch = Instant::now();
    for batch in probes.chunks(per_milli) {
        for probe in batch {
            let delay = delays.nanos();
            probe.store((meter::now() + delay) as i64, Relaxed);
            pool.schedule(Duration::from_nanos(delay), move || {
                probe.store(meter::now() as i64 - probe.load(Relaxed), Relaxed);
                meter::count_run();
            });
        }
        next_batch += Duration::from_millis(1);
        thread::sleep(next_batch.saturating_duration_since(Instant::now()));
    }
    let outcome = cpu.after_runs(params.count);
    outcome.and_lateness(probes.iter().map(|probe| probe.load(Relaxed)).collect())
}
