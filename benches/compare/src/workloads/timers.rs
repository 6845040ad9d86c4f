//! The cost of a timer: in CPU when it is cancelled, run, moved or repeated, and in memory.

use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{iter, mem, thread};

use anyhow::Result;
use crossbeam_utils::CachePadded;

use super::delays::{Delays, MILLI};
use super::in_parallel;
use crate::contestants::{Scheduler, Task, Timers};
use crate::meter::{self, Cpu};
use crate::params::{Cancel, Params};
use crate::results::{Fault, Metric, Outcome};

/// `fire` checks one timer in this many for an early start, since a check reads the clock twice.
const CHECK_EVERY: usize = 64;

/// How many handles cross to a cancelling thread at once.
const BATCH: usize = 1024;

const BUSY_NANOS: u64 = 2000;

const PERIODIC_WINDOW: Duration = Duration::from_secs(2);

/// A closure of `WORDS` words that counts its run. Unless `due` is 0, it also checks the time.
#[inline]
pub fn task<const WORDS: usize>(due: u64) -> impl Task {
    let captured = [due; WORDS];
    move || {
        meter::count_run_due_at(black_box(&captured).first().copied().unwrap_or(0));
    }
}

/// The deadline of a timer that is to be checked for an early start, and 0 for the others.
#[inline]
pub fn due_if_checked(index: usize, delay: u64) -> u64 {
    if index.is_multiple_of(CHECK_EVERY) { meter::now() + delay } else { 0 }
}

/// Whether no timer has run, unless the delays were short enough for that.
pub fn none_ran(params: &Params, since: Instant) -> bool {
    meter::runs() == 0 || since.elapsed() >= Duration::from_millis(params.from_ms)
}

/// Room for handles, already resident, so that no contestant pays for its page faults.
fn slots<H>(len: usize) -> Vec<Option<H>> {
    iter::repeat_with(|| black_box(None)).take(len).collect()
}

/// A thread of `churn`, with a ring of its live timers.
struct Caller<T: Timers, const WORDS: usize> {
    timers: &'static T,
    delays: Delays,
    live: Vec<Option<T::Handle>>,
    oldest: usize,
}

impl<T: Timers, const WORDS: usize> Caller<T, WORDS> {
    /// Schedules `count` timers. Each takes the place of a live one, which goes to `cancel` first.
    fn replace(&mut self, count: usize, at_random: bool, mut cancel: impl FnMut(T::Handle)) {
        let _entered = self.timers.enter();
        for _ in 0..count {
            let mut index = self.oldest;
            self.oldest = if index + 1 == self.live.len() { 0 } else { index + 1 };
            if at_random && self.live[index].is_some() {
                index = self.delays.index_below(self.live.len());
            }
            let slot = &mut self.live[index];
            if let Some(timer) = slot.take() {
                cancel(timer);
            }
            *slot = Some(self.timers.schedule(self.delays.delay(), task::<WORDS>(0)));
        }
    }

    fn churn(&mut self, count: usize, cancel: Cancel) {
        let timers = self.timers;
        if cancel != Cancel::Remote {
            return self.replace(count, cancel == Cancel::Random, |timer| timers.cancel(timer));
        }
        let (sender, batches) = mpsc::sync_channel::<Vec<T::Handle>>(16);
        thread::scope(move |scope| {
            scope.spawn(move || batches.iter().flatten().for_each(|timer| timers.cancel(timer)));
            let mut batch = Vec::new();
            self.replace(count, false, |timer| {
                batch.push(timer);
                if batch.len() == BATCH {
                    sender.send(mem::replace(&mut batch, Vec::with_capacity(BATCH))).unwrap();
                }
            });
            sender.send(batch).unwrap();
        });
    }
}

pub fn churn<T: Timers, const WORDS: usize>(params: &Params) -> Outcome {
    let (timers, start) = (T::leak(params), Instant::now());
    let each = params.count.div_ceil(params.threads);
    let mut callers: Vec<_> = (0..params.threads)
        .map(|thread| {
            CachePadded::new(Caller::<T, WORDS> {
                timers,
                delays: Delays::new(params, thread),
                live: slots(params.live),
                oldest: 0,
            })
        })
        .collect();
    if params.prefill {
        in_parallel(&mut callers, |caller| caller.churn(params.live, Cancel::Oldest));
        meter::settle();
    }

    let cpu = Cpu::start();
    in_parallel(&mut callers, |caller| caller.churn(each, params.cancel));
    let outcome = cpu.after_tail_per(each * params.threads);
    // Dropping up to ten million handles would only make the run longer.
    mem::forget(callers);
    outcome.require(none_ran(params, start), Fault::Early)
}

pub fn fire<S: Scheduler, const WORDS: usize>(params: &Params) -> Outcome {
    let pool = S::leak(params);
    let each = params.count.div_ceil(params.threads);

    let cpu = Cpu::start();
    in_parallel(0..params.threads, |thread| {
        let mut delays = Delays::new(params, thread);
        for index in 0..each {
            let delay = delays.nanos();
            let due = due_if_checked(index, delay);
            pool.schedule(Duration::from_nanos(delay), task::<WORDS>(due));
        }
    });
    cpu.after_runs(each * params.threads)
}

pub fn reset<T: Timers>(params: &Params) -> Outcome {
    let (timers, start) = (T::leak(params), Instant::now());
    let each = params.count.div_ceil(params.threads);
    let _entered = timers.enter();
    let one_timer = || timers.schedule(Duration::from_millis(params.to_ms), task::<1>(0));
    let mut live: Vec<Vec<_>> = (0..params.threads)
        .map(|_| iter::repeat_with(one_timer).take(params.live).collect())
        .collect();
    meter::settle();

    let cpu = Cpu::start();
    in_parallel(live.iter_mut().enumerate(), |(thread, live)| {
        let _entered = timers.enter();
        let mut delays = Delays::new(params, thread);
        for _ in 0..each {
            let index = delays.index_below(live.len());
            timers.reset(&mut live[index], delays.delay(), task::<1>(0));
        }
    });
    cpu.after_tail_per(each * params.threads).require(none_ran(params, start), Fault::Early)
}

pub fn periodic<S: Scheduler>(params: &Params) -> Outcome {
    let pool = S::leak(params);
    periodic_with(params, |series, first, period| pool.repeat(first, period, series_task(series)))
}

pub fn series_task(series: usize) -> impl Fn() + Send + 'static {
    move || {
        black_box(series);
        meter::count_run();
    }
}

/// Measures a window of the steady state, in which no work can be deferred for good. `repeat`
/// starts a series, given its index, its first delay and its period.
pub fn periodic_with(params: &Params, repeat: impl Fn(usize, Duration, Duration)) -> Outcome {
    let scheduled = Instant::now();
    let period = Duration::from_millis(params.to_ms);
    let mut phases = Delays::new(params, 0);
    for series in 0..params.count {
        repeat(series, phases.delay(), period);
    }
    meter::settle();

    let (cpu, start, before) = (Cpu::start(), Instant::now(), meter::runs());
    thread::sleep(PERIODIC_WINDOW);
    let made = meter::runs() - before;
    let owed_in = |time: Duration| params.count as f64 * time.div_duration_f64(period);
    cpu.per(made.max(1))
        .require(made as f64 >= 0.98 * owed_in(start.elapsed()), Fault::FallsBehind)
        .require((before + made) as f64 <= owed_in(scheduled.elapsed() + period), Fault::Early)
}

/// The time from the first deadline to the end of the last run, for each timer.
pub fn busy<S: Scheduler>(params: &Params) -> Outcome {
    static END: AtomicU64 = AtomicU64::new(0);

    let pool = S::leak(params);
    let mut delays = Delays::new(params, 0);
    let start = meter::now() + 150 * MILLI + params.count as u64 * params.pace_ns();
    for index in 0..params.count {
        pool.schedule(meter::until(start + delays.nanos()), move || {
            let done = meter::now() + BUSY_NANOS;
            while meter::now() < done {}
            // If every run wrote here, the workers would contend for it.
            if index % CHECK_EVERY == 0 {
                END.fetch_max(meter::now(), Relaxed);
            }
            meter::count_run();
        });
    }
    let in_time = meter::now() < start;
    let all_ran = meter::wait_for_runs(params.count);
    let each = END.load(Relaxed).saturating_sub(start) as f64 / params.count as f64;
    Outcome::of(Metric::Wall, each)
        .require(in_time, Fault::FallsBehind)
        .require(all_ran, Fault::Miscounts)
}

pub fn clock(params: &Params) -> Outcome {
    let cpu = Cpu::start();
    for _ in 0..params.count {
        black_box(Instant::now());
    }
    cpu.per(params.count)
}

/// The handles are kept, but the array that holds them is the caller's and is not weighed.
pub fn hold<T: Timers>(params: &Params) -> Result<Outcome> {
    let (timers, start) = (T::leak(params), Instant::now());
    let _entered = timers.enter();
    let mut delays = Delays::new(params, 0);
    let mut held = slots(params.count);

    let fill = || held.fill_with(|| Some(timers.schedule(delays.delay(), task::<1>(0))));
    let outcome = meter::weigh(params.count, fill)?;
    mem::forget(held);
    Ok(outcome.require(none_ran(params, start), Fault::Early))
}
