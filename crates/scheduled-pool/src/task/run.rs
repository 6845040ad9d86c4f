//! What every run and every end has in common: the scope, the counters and the hooks.

use std::fmt::Debug;

use executor_core::contain;
use timer_wheel::front::{Ending, Payload, Running};

use super::stderr;
use crate::engine::{Attempt, Output, PanicPayload, Shared, TaskRef, Timer, Wrap};
use crate::error::Panic;
use crate::scope::Scope;
use crate::stats::Event;

/// What the pool knows of a run that has been claimed.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    /// Zero for a spawned task.
    pub(super) due: u64,
    /// A task that was handed back counts nowhere.
    pub(super) is_in_pool: bool,
}

/// How a task that was claimed ends.
pub(super) enum End<T> {
    Completed(T),
    Panicked(PanicPayload),
    Cancelled,
}

impl Turn {
    pub(super) fn of<P: Payload<Shared>>(running: &Running<Shared, P>) -> Self {
        Self { due: running.due(), is_in_pool: !running.was_handed_back() }
    }

    #[inline]
    pub(super) fn run<R>(
        self,
        timer: &Timer,
        wrapper: &mut impl Wrap,
        body: impl FnOnce() -> R,
    ) -> Attempt<R> {
        let shared = timer.host();
        if self.is_in_pool {
            shared.counters.count(Event::RunStarted);
            if self.due != 0 {
                shared.lateness.note_start(self.due, &shared.clock);
            }
        }
        let attempt = Scope::Running(timer).enter(|| wrapper.attempt(body));
        let is_skipped = matches!(attempt, Attempt::Skipped);
        if self.is_in_pool {
            shared.counters.count(if is_skipped { Event::RunSkipped } else { Event::RunEnded });
        }
        if let Attempt::Panicked(panic) | Attempt::WrapperPanicked(panic) = &attempt {
            self.report_panic(timer, panic);
        }
        attempt
    }

    #[cold]
    fn report_panic(self, timer: &Timer, panic: &PanicPayload) {
        let shared = timer.host();
        if self.is_in_pool {
            shared.counters.count(Event::Panicked);
        }
        let hooks = shared.hooks.upgrade();
        if let Some(hook) = hooks.as_ref().and_then(|hooks| hooks.on_panic.as_ref()) {
            Scope::Running(timer).enter(|| contain(|| hook(&TaskRef::of(timer), &**panic)));
        }
    }

    /// Counts an error, and tells `on_error` or else stderr. The body of a run calls this, so the
    /// hook is inside the task's scope and its wrapper.
    #[cold]
    pub(crate) fn report_error(self, timer: &Timer, error: &dyn Debug) {
        let shared = timer.host();
        if self.is_in_pool {
            shared.counters.count(Event::Failed);
        }
        let hooks = shared.hooks.upgrade();
        contain(|| match hooks.as_ref().and_then(|hooks| hooks.on_error.as_ref()) {
            Some(hook) => hook(&TaskRef::of(timer), error),
            None => stderr::report(timer.name(), error),
        });
    }

    /// Drops what is left of the task, counts it out, and only then makes its end visible.
    #[inline(always)]
    pub(super) fn end<T, L>(self, ending: Ending<Shared, Output<T>>, leftovers: L, end: End<T>) {
        let timer = ending.timer();
        if std::mem::needs_drop::<L>() {
            Scope::Ending(timer).enter(|| contain(|| drop(leftovers)));
        }
        if self.is_in_pool {
            let is_cancelled = matches!(end, End::Cancelled);
            timer.host().depart(if is_cancelled { Event::Cancelled } else { Event::Left });
        }
        match end {
            End::Completed(value) => ending.complete(Ok(value)),
            End::Panicked(panic) => ending.fail(Err(Panic::new(panic))),
            End::Cancelled => drop(ending),
        }
    }
}
