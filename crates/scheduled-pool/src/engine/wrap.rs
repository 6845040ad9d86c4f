//! What stands between the pool and a task's body: nothing, or the user's wrapper.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use executor_core::contain;
use smallbox::{SmallBox, smallbox};

use super::{Engine, Start};
use crate::scope::Scope;

pub(crate) type PanicPayload = Box<dyn Any + Send>;

/// What [`decorate`](crate::Builder::decorate) is told of a new task.
#[derive(Clone, Debug)]
pub struct TaskInfo {
    is_periodic: bool,
    deadline: Option<Instant>,
}

impl TaskInfo {
    /// Whether the task is a series.
    pub fn is_periodic(&self) -> bool {
        self.is_periodic
    }

    /// The first deadline, or `None` for a spawned task and one that never fires.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }
}

/// One run of a task, for its [wrapper](crate::Builder::decorate) to make. Dropping it skips the
/// run, which cancels a one-shot.
pub struct Invocation<'a>(&'a mut dyn FnMut());

impl Invocation<'_> {
    /// Makes the run. This returns even if the task panics: the panic goes to its handle.
    pub fn call(self) {
        (self.0)();
    }
}

impl fmt::Debug for Invocation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Invocation").finish_non_exhaustive()
    }
}

/// What came of one run.
pub(crate) enum Attempt<R> {
    Returned(R),
    Panicked(PanicPayload),
    /// Unlike the body's, this panic is never survived.
    WrapperPanicked(PanicPayload),
    Skipped,
}

pub(crate) trait Wrap: Send + 'static {
    /// Runs or drops `body`, and does not unwind.
    fn attempt<R>(&mut self, body: impl FnOnce() -> R) -> Attempt<R>;
}

/// No wrapper. It takes neither room nor time.
pub(crate) struct Bare;

impl Wrap for Bare {
    #[inline]
    fn attempt<R>(&mut self, body: impl FnOnce() -> R) -> Attempt<R> {
        catch_unwind(AssertUnwindSafe(body)).map_or_else(Attempt::Panicked, Attempt::Returned)
    }
}

/// A box would be made on one thread and freed on another, which costs more than the task.
pub(crate) struct Wrapper(SmallBox<dyn FnMut(Invocation<'_>) + Send, RoomForASpan>);

/// The size of a `tracing::Span`, the usual thing for a wrapper to hold.
type RoomForASpan = [usize; 5];

impl Wrapper {
    pub(crate) fn new<W: FnMut(Invocation<'_>) + Send + 'static>(wrapper: W) -> Self {
        if size_of::<W>() <= size_of::<RoomForASpan>() && align_of::<W>() <= align_of::<usize>() {
            Self(smallbox!(wrapper))
        } else {
            // A `SmallBox` on the heap would leak if the wrapper's destructor panicked.
            Self(smallbox!(Box::new(wrapper)))
        }
    }
}

impl Drop for Wrapper {
    fn drop(&mut self) {
        // The body's destructor may be unwinding already, and a second panic would abort.
        let wrapper = std::mem::replace(&mut self.0, smallbox!(|_: Invocation<'_>| {}));
        contain(|| drop(wrapper));
    }
}

impl Wrap for Wrapper {
    fn attempt<R>(&mut self, body: impl FnOnce() -> R) -> Attempt<R> {
        let mut body = Some(body);
        let mut attempt = Attempt::Skipped;
        let mut call = || attempt = body.take().map_or(Attempt::Skipped, |body| Bare.attempt(body));
        let wrapped = catch_unwind(AssertUnwindSafe(|| (self.0)(Invocation(&mut call))));
        contain(|| drop(body));
        match wrapped {
            Ok(()) => attempt,
            Err(panic) => {
                contain(|| drop(attempt));
                Attempt::WrapperPanicked(panic)
            }
        }
    }
}

/// Asks the `decorate` hook, if there is one, for a new task's wrapper. If the hook panics, the
/// task is made due at once with a wrapper that passes the panic on, so that it ends like any
/// other.
#[inline]
pub(crate) fn decorate(
    engine: &Engine,
    start: Start,
    is_periodic: bool,
) -> Option<(Start, Wrapper)> {
    engine.hooks.decorate.as_deref().map(|hook| call_hook(engine, hook, start, is_periodic))
}

#[inline(never)]
fn call_hook(
    engine: &Engine,
    hook: &dyn Fn(&TaskInfo) -> Wrapper,
    start: Start,
    is_periodic: bool,
) -> (Start, Wrapper) {
    let clock = &engine.shared().clock;
    let deadline = start.deadline().and_then(|time| clock.timeline().instant(time));
    let info = TaskInfo { is_periodic, deadline };
    match Scope::Pool(engine).enter(|| catch_unwind(AssertUnwindSafe(|| hook(&info)))) {
        Ok(wrapper) => (start, wrapper),
        Err(panic) => {
            let mut panic = Some(panic);
            let pass_on = move |_: Invocation<'_>| {
                if let Some(panic) = panic.take() {
                    resume_unwind(panic);
                }
            };
            (Start::after(clock, Duration::ZERO), Wrapper::new(pass_on))
        }
    }
}
