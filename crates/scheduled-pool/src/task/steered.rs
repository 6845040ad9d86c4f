//! A series whose deadline is decided by a [`Steering`]: a job, or any series on a calendar.

use std::sync::Arc;

use executor_core::contain;
use executor_core::sync::MutexGuard;
use timer_wheel::front::{NEVER, Payload, Running};

use super::run::{End, Turn};
use super::series::{Ran, end, is_forbidden, make_run, rearm};
use super::steering::State;
use super::{Body, Steering};
use crate::engine::control::is_stopping;
use crate::engine::{
    Bare, Engine, OnRefusal, Output, Owner, PanicPayload, Shared, Start, Wrap, decorate,
};
use crate::error::ScheduleError;
use crate::repeat::Next;

struct Steered<B, W> {
    /// First, so that the closure's destructor finds its job ended.
    steering: EndOnDrop,
    body: B,
    wrapper: W,
}

/// However a series ends, its payload is dropped.
struct EndOnDrop(Arc<Steering>);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.lock().end();
    }
}

pub(crate) fn submit_steered<B: Body>(
    engine: &Engine,
    now: u64,
    steering: &Arc<Steering>,
    body: B,
) -> Result<Owner<B::Output>, ScheduleError> {
    let (deadline, follows_wall_clock) = {
        let state = steering.lock();
        (state.deadline(), state.follows_wall_clock())
    };
    let prepared =
        if follows_wall_clock { engine.shared().clock.prepare_sleep(now) } else { Ok(()) };
    if let Err(error) = prepared {
        contain(|| drop(body));
        return Err(error);
    }

    let (start, on_refusal) = (Start::At { deadline, now }, OnRefusal::AskHandler);
    let guard = EndOnDrop(Arc::clone(steering));
    let owner = match decorate(engine, start, true) {
        None => {
            let series = Steered { steering: guard, body, wrapper: Bare };
            engine.submit_outlined(start, on_refusal, series)
        }
        Some((start, wrapper)) => {
            engine.submit_outlined(start, on_refusal, Steered { steering: guard, body, wrapper })
        }
    }?;
    steering.settle(owner.timer());
    Ok(owner)
}

impl<B: Body, W: Wrap> Payload<Shared> for Steered<B, W> {
    type Output = Output<B::Output>;

    const REPEATS: bool = true;
    const REPORTS_MOVES: bool = true;

    fn type_name() -> &'static str {
        B::type_name()
    }

    fn own_name(&self) -> Option<Arc<str>> {
        self.body.own_name()
    }

    fn fire(mut running: Running<Shared, Self>) {
        let mut turn = Turn::of(&running);
        let (timer, Self { steering, body, wrapper }) = running.parts();
        if is_forbidden(turn, timer) {
            return end(running, turn, End::Cancelled);
        }
        let (steering, clock) = (Arc::clone(&steering.0), &timer.host().clock);

        let mut state = steering.lock();
        let Some((run, due)) = state.start_run(timer, turn) else {
            return go_on(running, turn, None, state);
        };
        drop(state);

        turn.due = due;
        let ran = make_run(turn, timer, &run, body, wrapper, steering.survives_panics);

        let mut state = steering.lock();
        let Ran { next, was_made, survived } = match ran {
            Ok(ran) => ran,
            Err(panic) => {
                body.record_run(Some(&*panic));
                state.end();
                drop(state);
                return end(running, turn, End::Panicked(panic));
            }
        };
        if was_made {
            body.record_run(survived.as_deref());
        }
        let moved_to = match next {
            Next::Continue => None,
            Next::After(delay) => Some(clock.after(delay)),
            Next::At(instant) => Some(clock.timeline().time(instant)),
            Next::Stop(value) => {
                drop(state);
                return end(running, turn, End::Completed(value));
            }
        };
        state.end_run(was_made, moved_to, clock);
        go_on(running, turn, survived, state);
    }
}

/// Re-arms the series for its next run, and then unlocks `state`.
fn go_on<B: Body, W: Wrap>(
    mut running: Running<Shared, Steered<B, W>>,
    turn: Turn,
    survived: Option<PanicPayload>,
    mut state: MutexGuard<'_, State>,
) {
    let (timer, _) = running.parts();
    let deadline = state.prepare_rearm(timer);
    // Shutdown cancels a timer that never fires. But a `reschedule` that began before it can still
    // give this one a deadline, and a paused job would then hold up termination.
    let is_shut_down = timer.host().lifecycle.flags().is_shut_down();
    if deadline >= NEVER && is_shut_down && turn.is_in_pool && !is_stopping(timer) {
        drop(state);
        end(running, turn, End::Cancelled);
        contain(|| drop(survived));
    } else {
        rearm(running, turn, deadline, survived, state);
    }
}
