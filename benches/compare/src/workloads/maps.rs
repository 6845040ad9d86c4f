//! Timers by key. Keys and values are `u64`, and every map uses std's hasher.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::delays::Delays;
use super::in_parallel;
use super::near::{self, NearTimers};
use super::pause::CLEANING;
use super::timers::{due_if_checked, none_ran};
use crate::contestants::Map;
use crate::meter::{self, Cpu};
use crate::params::{Params, Workload};
use crate::results::{Fault, Metric, Outcome};

pub fn run<M: Map>(params: &Params) -> Result<Outcome> {
    if params.workload == Workload::MapPause {
        return pause(&*Box::leak(Box::new(M::start(params, near::record_start))), params);
    }
    let start = Instant::now();
    let map = &*Box::leak(Box::new(M::start(params, meter::count_run_due_at)));
    let outcome = match params.workload {
        Workload::MapFire => return Ok(fire(map, params)),
        Workload::MapChurn => churn(map, params),
        Workload::MapReset => reset(map, params),
        _ => meter::weigh(params.count * params.threads, || fill(map, params, params.count))?,
    };
    Ok(outcome.require(none_ran(params, start), Fault::Early))
}

/// The keys of one calling thread, by their positions among its own.
fn keys(thread: usize, positions: Range<usize>) -> Range<u64> {
    let first = (thread as u64) << 40;
    first + positions.start as u64..first + positions.end as u64
}

/// Runs `work` on each calling thread.
fn on_callers<M: Map>(map: &M, params: &Params, work: impl Fn(usize, Delays) + Sync) {
    in_parallel(0..params.threads, |thread| {
        let _entered = map.enter();
        work(thread, Delays::new(params, thread));
    });
}

/// Inserts the first `each` keys of every calling thread.
fn fill<M: Map>(map: &M, params: &Params, each: usize) {
    on_callers(map, params, |thread, mut delays| {
        keys(thread, 0..each).for_each(|key| map.insert(key, 0, delays.delay()));
    });
}

/// The cost of each of the `params.count` operations that `work` makes on a map of live keys.
fn among_live<M: Map>(
    map: &M,
    params: &Params,
    work: impl Fn(usize, Delays, usize) + Sync,
) -> Outcome {
    let each = params.count.div_ceil(params.threads);
    fill(map, params, params.live);
    // A small map has next to nothing to put off.
    if params.live < 100_000 {
        meter::settle();
    } else {
        meter::wait_until_idle();
    }

    let cpu = Cpu::start();
    on_callers(map, params, |thread, delays| work(thread, delays, each));
    cpu.after_tail_per(each * params.threads)
}

fn churn<M: Map>(map: &M, params: &Params) -> Outcome {
    among_live(map, params, |thread, mut delays, count| {
        for oldest in keys(thread, 0..count) {
            map.insert(oldest + params.live as u64, 0, delays.delay());
            map.remove(oldest);
        }
    })
}

fn reset<M: Map>(map: &M, params: &Params) -> Outcome {
    among_live(map, params, |thread, mut delays, count| {
        let first = keys(thread, 0..params.live).start;
        for _ in 0..count {
            map.reset(first + delays.below(params.live as u64), 0, delays.delay());
        }
    })
}

fn fire<M: Map>(map: &M, params: &Params) -> Outcome {
    let each = params.count.div_ceil(params.threads);

    let cpu = Cpu::start();
    on_callers(map, params, |thread, mut delays| {
        for (index, key) in keys(thread, 0..each).enumerate() {
            let delay = delays.nanos();
            map.insert(key, due_if_checked(index, delay), Duration::from_nanos(delay));
        }
    });
    cpu.after_runs(each * params.threads)
}

/// The near timers are keys of the same map, so they meet its locks. The wall time is that of
/// inserting and removing a key.
fn pause<M: Map>(map: &'static M, params: &Params) -> Result<Outcome> {
    let near = NearTimers::start_with(|deadline| {
        let _entered = map.enter();
        map.insert(u64::MAX - deadline, deadline, meter::until(deadline));
    })?;
    let each = params.count.div_ceil(params.threads);

    let start = Instant::now();
    fill(map, params, each);
    on_callers(map, params, |thread, _| keys(thread, 0..each).for_each(|key| map.remove(key)));
    let wall = start.elapsed().as_nanos() as f64 / params.count as f64;
    Ok(near.stop_at(meter::now() + CLEANING).and(Metric::Wall, wall))
}
