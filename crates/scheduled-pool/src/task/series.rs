//! A task that repeats. It is re-armed only after a run has returned, so it never overlaps itself.

use executor_core::contain;
use timer_wheel::front::{Payload, Running};

use super::run::{End, Turn};
use super::wrap::{Attempt, Bare, Wrap, decorate};
use super::{Output, Owner, cancel_if_excluded, is_stopping};
use crate::engine::{Engine, OnRefusal, Policy, Shared, Start};
use crate::repeat::Cadence;
use crate::{IntoNext, Next, Repeat, Run, ScheduleError};

struct Series<F, W> {
    body: F,
    wrapper: W,
    cadence: Cadence,
}

pub(crate) fn submit_series<R: IntoNext>(
    engine: &Engine,
    plan: Repeat,
    body: impl FnMut(&Run) -> R + Send + 'static,
) -> Result<Owner<R::Output>, ScheduleError> {
    let (first, cadence) = plan.begin(&engine.shared().clock)?;
    let (start, on_refusal) = (Start::at(&engine.shared().clock, first), OnRefusal::AskHandler);
    match decorate(engine, start, true) {
        None => engine.submit(start, on_refusal, Series { body, wrapper: Bare, cadence }),
        Some((start, wrapper)) => {
            engine.submit_outlined(start, on_refusal, Series { body, wrapper, cadence })
        }
    }
}

impl<R, F, W> Payload<Shared> for Series<F, W>
where
    R: IntoNext,
    F: FnMut(&Run) -> R + Send + 'static,
    W: Wrap,
{
    type Output = Output<R::Output>;

    const REPEATS: bool = true;

    fn fire(mut running: Running<Shared, Self>) {
        let turn = Turn::of(&running);
        let end = |running: Running<Shared, Self>, end| {
            let (series, ending) = running.take();
            turn.end(ending, series, end);
        };
        let (timer, Self { body, wrapper, cadence }) = running.parts();
        let shared = timer.host();
        // Checked before the run too: a sweep passes over a series that is just being re-armed.
        let is_forbidden = || turn.is_in_pool && shared.lifecycle.flags().forbids(Policy::Periodic);
        if is_forbidden() {
            return end(running, End::Cancelled);
        }

        let run = cadence.start_run(turn.due, &shared.clock);
        let attempt = turn.run(timer, wrapper, || body(&run).into_next());
        let was_made = !matches!(attempt, Attempt::Skipped);
        let (next, survived) = match attempt {
            Attempt::Returned(next) => (next, None),
            Attempt::Skipped => (Next::Continue, None),
            Attempt::Panicked(panic) if cadence.survives_panics() => (Next::Continue, Some(panic)),
            Attempt::Panicked(panic) | Attempt::WrapperPanicked(panic) => {
                return end(running, End::Panicked(panic));
            }
        };
        let deadline = match cadence.end_run(next, was_made, &shared.clock) {
            Ok(deadline) => deadline,
            Err(value) => return end(running, End::Completed(value)),
        };
        // A series that was told to stop is about to fail to re-arm, and that decides its end.
        if is_forbidden() && !is_stopping(timer) {
            end(running, End::Cancelled);
        } else {
            match running.rearm(deadline) {
                Ok(timer) => cancel_if_excluded(&timer),
                Err(running) => {
                    return end(running, survived.map_or(End::Cancelled, End::Panicked));
                }
            }
        }
        if survived.is_some() {
            contain(|| drop(survived));
        }
    }
}
