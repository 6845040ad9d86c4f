//! The workloads, each written once and compiled anew for each Rust contestant.
//!
//! Those of the main table have twins in `peers/`, which must be kept in step.

mod delays;
mod futures;
mod jobs;
mod lateness;
mod lifecycle;
mod maps;
mod near;
mod pause;
mod purgatory;
mod spawn;
mod tasks;
mod timers;
mod wheel;

use std::thread;

use anyhow::{Result, bail};
use hyper_util::rt::TokioTimer;
use scheduled_pool::ScheduledPool;
use scheduled_thread_pool::ScheduledThreadPool;
use tokio::runtime::Runtime;

use crate::contestants::Contestant::*;
use crate::contestants::{
    self, BareSleep, Hyper, InOrder, LazyHeap, Pool, Scheduler, Timers, TokioTime,
};
use crate::params::Workload::*;
use crate::params::{Params, spelling};
use crate::results::Outcome;

pub fn run(params: &Params) -> Result<Outcome> {
    Ok(match (params.workload, params.contestant) {
        (WheelChurn | WheelFire | WheelReset, contestant) => match contestant {
            Ours => wheel::run::<timer_wheel::Wheel<u64>>(params),
            Heap => wheel::run::<LazyHeap>(params),
            Nexus => wheel::run::<contestants::Nexus>(params),
            _ => return unsupported(params),
        },
        (Execute | ExecuteNested, Ours | Plain) => spawn::run::<InOrder>(params),
        (Spawn | SpawnNested | Execute | ExecuteNested | Build, contestant) => match contestant {
            Ours | Plain => spawn::run::<ScheduledPool>(params),
            Stp => spawn::run::<ScheduledThreadPool>(params),
            Tokio => spawn::run::<Runtime>(params),
            Rayon => spawn::run::<rayon::ThreadPool>(params),
            _ => return unsupported(params),
        },
        (Join | Await, Ours | Plain) => futures::run::<ScheduledPool>(params),
        (Join | Await, Tokio) => futures::run::<Runtime>(params),
        (Sleeps | Timeouts, Ours) => tasks::run::<scheduled_pool::Clock>(params),
        (Sleeps | Timeouts, Tokio) => tasks::run::<TokioTime>(params),
        (Sleeps | Timeouts, FuturesTimer) => tasks::run::<contestants::FuturesTimer>(params),
        (Intervals, Ours) => tasks::intervals::<scheduled_pool::Clock>(params),
        (Intervals, Tokio) => tasks::intervals::<TokioTime>(params),
        (HyperChurn | HyperReset, Ours) => on_timers::<Hyper<scheduled_pool::Clock>>(params)?,
        (HyperChurn | HyperReset, Tokio) => on_timers::<Hyper<TokioTimer>>(params)?,
        (MapChurn | MapReset | MapFire | MapHold | MapPause, contestant) => match contestant {
            Ours | Plain => maps::run::<scheduled_pool::TimerMap<u64, u64>>(params)?,
            DelayQueue => maps::run::<contestants::DelayQueueMap>(params)?,
            Moka => maps::run::<contestants::Moka>(params)?,
            _ => return unsupported(params),
        },
        (Pause, Ours | Plain) => {
            let pool = ScheduledPool::leak(params);
            pool.prestart()?;
            pause::run(pool, pool, params)?
        }
        (Pause, Tokio) => {
            let sleeps = BareSleep::leak(params);
            pause::run(sleeps, sleeps.runtime(), params)?
        }
        (Clock, Ours) => timers::clock(params),
        (ManualStep, Ours) => lifecycle::manual_step(params)?,
        (JobRuns, Ours) => jobs::runs(params),
        (ListJobs, Ours) => jobs::list(params),
        (Calendar, Ours) => jobs::next_point(params)?,
        (Stats, Ours | Plain) => lifecycle::stats(params),
        (_, Ours | Plain) => on_scheduler::<ScheduledPool>(params)?,
        (_, Stp) => on_scheduler::<ScheduledThreadPool>(params)?,
        (_, Tokio) => on_scheduler::<Runtime>(params)?,
        (_, TokioSleep) => on_timers::<BareSleep>(params)?,
        _ => return unsupported(params),
    })
}

/// Calls a workload with the number of words that its closures are to capture.
macro_rules! with_closure_size {
    ($workload:ident::<$contestant:ty>($params:expr)) => {
        match $params.closure_bytes {
            0 => timers::$workload::<$contestant, 0>($params),
            8 => timers::$workload::<$contestant, 1>($params),
            24 => timers::$workload::<$contestant, 3>($params),
            64 => timers::$workload::<$contestant, 8>($params),
            512 => timers::$workload::<$contestant, 64>($params),
            _ => bail!("a closure has 0, 8, 24, 64 or 512 bytes"),
        }
    };
}

fn on_scheduler<S: Scheduler>(params: &Params) -> Result<Outcome> {
    Ok(match params.workload {
        Fire => with_closure_size!(fire::<S>(params)),
        Periodic | JobRuns => timers::periodic::<S>(params),
        Busy => timers::busy::<S>(params),
        Sparse => lateness::run::<S>(params, 1),
        Dense => lateness::run::<S>(params, 50),
        Idle => lifecycle::idle::<S>(params)?,
        ShutdownNow => lifecycle::stop(params, S::shutdown_now),
        Discard => lifecycle::stop(params, S::discard),
        Purgatory => purgatory::run::<S>(params)?,
        _ => on_timers::<S>(params)?,
    })
}

fn on_timers<T: Timers>(params: &Params) -> Result<Outcome> {
    Ok(match params.workload {
        Churn | HyperChurn => with_closure_size!(churn::<T>(params)),
        Reset | HyperReset => timers::reset::<T>(params),
        Hold => timers::hold::<T>(params)?,
        _ => return unsupported(params),
    })
}

fn unsupported(params: &Params) -> Result<Outcome> {
    bail!("{} has no {} workload", params.contestant.name(), spelling(&params.workload))
}

/// Runs `work` on a thread for each input. The main thread takes the first, because glibc's
/// allocator grows more slowly for other threads, which would hurt the peers that lean on it.
fn in_parallel<I: Send>(inputs: impl IntoIterator<Item = I>, work: impl Fn(I) + Sync) {
    let mut inputs = inputs.into_iter();
    let first = inputs.next().expect("there is a calling thread");
    thread::scope(|scope| {
        for input in inputs {
            scope.spawn(|| work(input));
        }
        work(first);
    });
}
