//! What a crowd of timers that are not due costs the few that are.
//!
//! Each shape sets up its crowd, starts the [`NearTimers`], and then brings about the event that
//! makes a timer queue work on the whole crowd.

use std::time::Duration;
use std::{iter, mem};

use anyhow::Result;

use super::delays::{Delays, MILLI, SECOND};
use super::near::NearTimers;
use super::timers::task;
use crate::contestants::{Scheduler, Timers};
use crate::meter::{self, now, sleep_until, until};
use crate::params::{Params, Shape};
use crate::results::{Fault, Outcome};

/// How long a pool is given to put new timers in its wheel.
const FILING: u64 = SECOND;

/// How long a pool is watched while it drops dead entries and gives memory back.
pub const CLEANING: u64 = 3 * SECOND;

/// How long the watch goes on after a time at which a pool may have work to do.
const AFTERMATH: u64 = 300 * MILLI;

/// A crowd that shares a time has its deadlines within this span.
const SPAN: u64 = 10 * MILLI;

const BURST: usize = 100_000;

/// One series in this many runs a second time.
const RUNS_AGAIN_EVERY: usize = 10_000;

/// The crowd's one-shots are set on `timers` and everything else on `pool`. Both are one pool.
pub fn run<T: Timers, S: Scheduler>(
    timers: &T,
    pool: &'static S,
    params: &Params,
) -> Result<Outcome> {
    let _entered = timers.enter();
    let mut crowd =
        Crowd { timers, pool, params, delays: Delays::new(params, 0), handles: Vec::new() };
    let outcome = match params.shape {
        Shape::PushedBack => crowd.pushed_back(),
        Shape::Cancelled => crowd.cancelled(),
        Shape::Cascading => crowd.cascading(),
        Shape::Burst => crowd.burst(),
        Shape::Series => crowd.series(),
    };
    // Dropping up to ten million handles would only make the run longer.
    mem::forget(crowd);
    outcome
}

struct Crowd<'a, T: Timers, S: 'static> {
    timers: &'a T,
    pool: &'static S,
    params: &'a Params,
    delays: Delays,
    handles: Vec<T::Handle>,
}

impl<T: Timers, S: Scheduler> Crowd<'_, T, S> {
    /// How long the contestant is given to go through the whole crowd.
    fn allowance(&self) -> u64 {
        self.params.count as u64 * self.params.pace_ns()
    }

    fn fill(&mut self, mut delay: impl FnMut(&mut Delays) -> Duration) {
        let one_timer = || self.timers.schedule(delay(&mut self.delays), task::<1>(0));
        self.handles = iter::repeat_with(one_timer).take(self.params.count).collect();
    }

    fn fill_due_at(&mut self, time: u64) {
        self.fill(|delays| until(time + delays.below(SPAN)));
    }

    fn pushed_back(&mut self) -> Result<Outcome> {
        let start = now();
        let old_time = start + self.allowance() + FILING + 2 * SECOND;
        self.fill_due_at(old_time);
        let filling = now() - start;

        let near = NearTimers::start(self.pool)?;
        // Moving takes about as long as filling did, so it ends about two seconds ahead.
        sleep_until(old_time.saturating_sub(2 * SECOND + filling));
        for timer in &mut self.handles {
            self.timers.reset(timer, self.delays.delay(), task::<1>(0));
        }
        let in_time = now() + SECOND < old_time;
        let outcome = near.stop_at(old_time + AFTERMATH);
        Ok(outcome.require(meter::runs() == 0, Fault::Early).require(in_time, Fault::FallsBehind))
    }

    fn cancelled(&mut self) -> Result<Outcome> {
        self.fill(Delays::delay);
        let near = NearTimers::start(self.pool)?;
        sleep_until(now() + FILING);
        let mut index = 0;
        let two_in_three = self.handles.extract_if(.., |_| {
            index += 1;
            index % 3 != 0
        });
        two_in_three.for_each(|timer| self.timers.cancel(timer));
        Ok(near.stop_at(now() + CLEANING).require(meter::runs() == 0, Fault::Early))
    }

    /// The watch ends just before the crowd's time, when any wheel has moved it down.
    fn cascading(&mut self) -> Result<Outcome> {
        let time = now() + self.allowance() / 2 + FILING + 2 * SECOND;
        self.fill_due_at(time);
        let in_time = now() + FILING + SECOND < time;
        let outcome = NearTimers::start(self.pool)?.stop_at(time - 5 * MILLI);
        let none_early = meter::runs() == 0 || now() >= time;
        Ok(outcome.require(none_early, Fault::Early).require(in_time, Fault::FallsBehind))
    }

    /// The first burst stays until it is in the wheel, among the crowd. The second leaves at once.
    fn burst(&mut self) -> Result<Outcome> {
        self.fill(Delays::delay);
        let near = NearTimers::start(self.pool)?;
        self.pass_burst(FILING);
        sleep_until(now() + SECOND);
        self.pass_burst(0);
        Ok(near.stop_at(now() + CLEANING).require(meter::runs() == 0, Fault::Early))
    }

    fn pass_burst(&mut self, stay: u64) {
        let large_timer = || self.pool.schedule(self.delays.delay(), task::<64>(0));
        let burst: Vec<_> = iter::repeat_with(large_timer).take(BURST).collect();
        sleep_until(now() + stay);
        burst.into_iter().for_each(|timer| self.pool.cancel(timer));
    }

    /// A pool may put off filing re-armed series until one of them is next. So a few, spread
    /// through the crowd, have a period that ends during the watch.
    fn series(&mut self) -> Result<Outcome> {
        let count = self.params.count;
        // The first runs come after our pool has filed the new series, so that only re-arming
        // can ask it to file them again.
        let first_runs = now() + FILING + count as u64 * Params::OUR_PACE_NS;
        let second_runs = first_runs + self.allowance() + 2 * SECOND;
        for index in 0..count {
            let first = first_runs + index as u64 * self.params.pace_ns();
            let period = match index % RUNS_AGAIN_EVERY {
                0 => Duration::from_nanos(second_runs + self.delays.below(SPAN) - first),
                _ => self.delays.delay(),
            };
            self.pool.repeat(until(first), period, meter::count_run);
        }
        let all_ran = meter::wait_for_runs(count);
        let end = (second_runs + AFTERMATH).max(now() + 2 * SECOND);
        Ok(NearTimers::start(self.pool)?.stop_at(end).require(all_ran, Fault::Miscounts))
    }
}
