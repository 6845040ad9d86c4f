//! The kinds of closure that a series can run. Each keeps the name of the user's own closure.

use std::any::{Any, type_name};
use std::num::NonZeroU32;
use std::sync::Arc;

use executor_core::contain;

use super::Turn;
use crate::engine::Timer;
use crate::repeat::{IntoNext, Next, Run};

pub(crate) trait Body: Send + 'static {
    type Output: Send + 'static;

    fn type_name() -> &'static str;

    fn own_name(&self) -> Option<Arc<str>> {
        None
    }

    /// Makes one run. The caller catches a panic.
    fn call(&mut self, run: &Run, turn: Turn, timer: &Timer) -> Next<Self::Output>;

    /// Whether the series ends with this run even if the plan would survive its panic.
    fn is_last(&self, _run: &Run) -> bool {
        false
    }

    /// A steered series calls this after each run that was made, under the lock of its `Steering`.
    /// So it must not run users' code.
    fn record_run(&mut self, _panic: Option<&(dyn Any + Send)>) {}
}

/// For `schedule_at_fixed_rate` and `schedule_with_fixed_delay`.
pub(crate) struct Plain<F>(pub(crate) F);

impl<F: FnMut() + Send + 'static> Body for Plain<F> {
    type Output = ();

    fn type_name() -> &'static str {
        type_name::<F>()
    }

    fn call(&mut self, _: &Run, _: Turn, _: &Timer) -> Next<()> {
        (self.0)();
        Next::Continue
    }
}

/// For `schedule_repeating`.
pub(crate) struct Repeating<F>(pub(crate) F);

impl<R: IntoNext, F: FnMut(&Run) -> R + Send + 'static> Body for Repeating<F> {
    type Output = R::Output;

    fn type_name() -> &'static str {
        type_name::<F>()
    }

    fn call(&mut self, run: &Run, turn: Turn, timer: &Timer) -> Next<R::Output> {
        let next = (self.0)(run).into_next();
        if let Next::Stop(output) = &next
            && let Some(error) = R::error_to_report(output)
        {
            turn.report_error(timer, error);
        }
        next
    }
}

/// For `retry`.
pub(crate) struct Retry<F> {
    pub(crate) task: F,
    pub(crate) attempts: NonZeroU32,
}

impl<T, E, F> Body for Retry<F>
where
    T: Send + 'static,
    E: Send + 'static,
    F: FnMut(&Run) -> Result<T, E> + Send + 'static,
{
    type Output = Result<T, E>;

    fn type_name() -> &'static str {
        type_name::<F>()
    }

    fn call(&mut self, run: &Run, _: Turn, _: &Timer) -> Next<Result<T, E>> {
        let result = (self.task)(run);
        if result.is_ok() || self.is_last(run) {
            return Next::Stop(result);
        }
        contain(|| drop(result));
        Next::Continue
    }

    fn is_last(&self, run: &Run) -> bool {
        run.number() + 1 >= u64::from(self.attempts.get())
    }
}
