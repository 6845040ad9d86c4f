//! A task that runs once.

use timer_wheel::front::{Payload, Running};

use super::run::{End, Turn};
use crate::engine::{
    Attempt, Bare, Engine, OnRefusal, Output, Owner, Shared, Start, Wrap, decorate,
};
use crate::error::ScheduleError;

struct Once<F, W> {
    body: F,
    wrapper: W,
}

#[inline(always)]
pub(crate) fn submit_once<T: Send + 'static>(
    engine: &Engine,
    start: Start,
    on_refusal: OnRefusal<'_>,
    body: impl FnOnce() -> T + Send + 'static,
) -> Result<Owner<T>, ScheduleError> {
    match decorate(engine, start, false) {
        None => engine.submit(start, on_refusal, Once { body, wrapper: Bare }),
        Some((start, wrapper)) => engine.submit_outlined(start, on_refusal, Once { body, wrapper }),
    }
}

impl<T, F, W> Payload<Shared> for Once<F, W>
where
    T: Send + 'static,
    F: FnOnce() -> T + Send + 'static,
    W: Wrap,
{
    type Output = Output<T>;

    fn type_name() -> &'static str {
        std::any::type_name::<F>()
    }

    fn fire(running: Running<Shared, Self>) {
        let turn = Turn::of(&running);
        let (Self { body, mut wrapper }, ending) = running.take();
        let end = match turn.run(ending.timer(), &mut wrapper, body) {
            Attempt::Returned(value) => End::Completed(value),
            Attempt::Panicked(panic) | Attempt::WrapperPanicked(panic) => End::Panicked(panic),
            Attempt::Skipped => End::Cancelled,
        };
        turn.end(ending, wrapper, end);
    }
}
