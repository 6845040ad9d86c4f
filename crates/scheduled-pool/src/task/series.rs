//! A task that repeats. It is re-armed only after a run has returned, so it never overlaps itself.
//!
//! A plain series, which is in this file, has all that it needs in its slot. Jobs and calendars are
//! `steered`, and share the steps of a run with it.

use std::time::Duration;

use executor_core::contain;
use timer_wheel::front::{Payload, Running};

use super::run::{End, Turn};
use super::{Body, Plain};
use crate::engine::control::{cancel_if_excluded, is_stopping};
use crate::engine::{
    Attempt, Bare, Engine, OnRefusal, Output, Owner, PanicPayload, Policy, Shared, Start, Timer,
    Wrap, decorate,
};
use crate::error::ScheduleError;
use crate::repeat::{Begun, Cadence, Next, Period, Repeat, Run, Schedule, StoredCadence};

struct Series<B, W, C> {
    body: B,
    wrapper: W,
    cadence: C,
}

// A slot is 32 bytes and its payload. With a closure of one word, these take 48 and 96 bytes.
const _: () = assert!(size_of::<Series<u64, Bare, Period>>() <= 16);
const _: () = assert!(size_of::<Series<u64, Bare, Cadence>>() <= 64);

pub(crate) fn submit_fixed_rate(
    engine: &Engine,
    first: Duration,
    period: Duration,
    task: impl FnMut() + Send + 'static,
) -> Result<Owner<()>, ScheduleError> {
    let period = Period::new(period)?;
    submit_plain(engine, Start::after(&engine.shared().clock, first), Plain(task), period)
}

fn submit_plain<B: Body>(
    engine: &Engine,
    start: Start,
    body: B,
    cadence: impl StoredCadence,
) -> Result<Owner<B::Output>, ScheduleError> {
    let on_refusal = OnRefusal::AskHandler;
    match decorate(engine, start, true) {
        None => engine.submit(start, on_refusal, Series { body, wrapper: Bare, cadence }),
        Some((start, wrapper)) => {
            engine.submit_outlined(start, on_refusal, Series { body, wrapper, cadence })
        }
    }
}

pub(crate) fn submit_series<B: Body>(
    engine: &Engine,
    plan: Repeat,
    body: B,
) -> Result<Owner<B::Output>, ScheduleError> {
    let clock = &engine.shared().clock;
    let now = clock.now();
    #[cfg(feature = "cron")]
    let survives_panics = plan.survives_panics();
    match plan.begin(now, clock)? {
        Begun::Cadence(cadence) => {
            submit_plain(engine, Start::At { deadline: cadence.deadline(), now }, body, cadence)
        }
        #[cfg(feature = "cron")]
        Begun::Calendar(schedule) => {
            let steering = super::Steering::new(schedule, survives_panics);
            super::submit_steered(engine, now, &steering, body)
        }
    }
}

impl<B: Body, W: Wrap, C: StoredCadence> Payload<Shared> for Series<B, W, C> {
    type Output = Output<B::Output>;

    const REPEATS: bool = true;

    fn type_name() -> &'static str {
        B::type_name()
    }

    fn fire(mut running: Running<Shared, Self>) {
        let turn = Turn::of(&running);
        let (timer, Self { body, wrapper, cadence: stored }) = running.parts();
        // Checked before the run too: a sweep passes over a series that is just being re-armed.
        if is_forbidden(turn, timer) {
            return end(running, turn, End::Cancelled);
        }
        let clock = &timer.host().clock;
        let mut cadence = stored.load(turn.due);
        let run = cadence.start(turn.due, clock);
        match make_run(turn, timer, &run, body, wrapper, cadence.survives_panics()) {
            Ok(Ran { next, was_made, survived }) => match cadence.end(next, was_made, clock) {
                Ok(deadline) => {
                    stored.store(cadence);
                    rearm(running, turn, deadline, survived, ());
                }
                Err(value) => end(running, turn, End::Completed(value)),
            },
            Err(panic) => end(running, turn, End::Panicked(panic)),
        }
    }
}

/// What came of a run, short of a panic that ends the series.
pub(super) struct Ran<T> {
    pub(super) next: Next<T>,
    pub(super) was_made: bool,
    pub(super) survived: Option<PanicPayload>,
}

#[inline]
pub(super) fn make_run<B: Body>(
    turn: Turn,
    timer: &Timer,
    run: &Run,
    body: &mut B,
    wrapper: &mut impl Wrap,
    survives_panics: bool,
) -> Result<Ran<B::Output>, PanicPayload> {
    match turn.run(timer, wrapper, || body.call(run, turn, timer)) {
        Attempt::Returned(next) => Ok(Ran { next, was_made: true, survived: None }),
        Attempt::Skipped => Ok(Ran { next: Next::Continue, was_made: false, survived: None }),
        Attempt::Panicked(panic) if survives_panics && !body.is_last(run) => {
            Ok(Ran { next: Next::Continue, was_made: true, survived: Some(panic) })
        }
        Attempt::Panicked(panic) | Attempt::WrapperPanicked(panic) => Err(panic),
    }
}

/// Whether a shutdown has put an end to series.
#[inline]
pub(super) fn is_forbidden(turn: Turn, timer: &Timer) -> bool {
    turn.is_in_pool && timer.host().lifecycle.flags().forbids(Policy::Periodic)
}

/// Makes the series pending again, or ends it if it may not go on. `guard` is held until the series
/// is pending, and dropped before any users' code runs.
#[inline]
pub(super) fn rearm<T, P: Payload<Shared, Output = Output<T>>, G>(
    mut running: Running<Shared, P>,
    turn: Turn,
    deadline: u64,
    survived: Option<PanicPayload>,
    guard: G,
) {
    let (timer, _) = running.parts();
    // A series that was told to stop is about to fail to re-arm, and that decides its end.
    if is_forbidden(turn, timer) && !is_stopping(timer) {
        drop(guard);
        end(running, turn, End::Cancelled);
    } else {
        let rearmed = running.rearm(deadline);
        drop(guard);
        match rearmed {
            Ok(timer) => cancel_if_excluded(&timer),
            Err(running) => {
                return end(running, turn, survived.map_or(End::Cancelled, End::Panicked));
            }
        }
    }
    if survived.is_some() {
        contain(|| drop(survived));
    }
}

pub(super) fn end<T, P: Payload<Shared, Output = Output<T>>>(
    running: Running<Shared, P>,
    turn: Turn,
    end: End<T>,
) {
    let (series, ending) = running.take();
    turn.end(ending, series, end);
}
