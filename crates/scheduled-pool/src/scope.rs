//! What the calling thread is doing on behalf of a pool: a stack of frames, innermost first.
//!
//! Frames hold the pool's `Engine` or a task's `Timer` as `dyn Any`, so that modules below the engine
//! can ask too.

use std::any::Any;
use std::cell::Cell;
use std::mem::DropGuard;
use std::ptr;

use executor_core::sync::thread_local;

#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    /// Being a worker, or inside a hook or `Unstarted::run`.
    Pool(&'a dyn Any),
    /// Running this task. A `Pool` frame lies further out.
    Running(&'a dyn Any),
    /// Dropping this task's closure, or waking its waiters.
    Ending(&'a dyn Any),
}

/// A pool that can tell its own engines and tasks from those of others.
pub(crate) trait Pool {
    fn owns(&self, subject: &dyn Any) -> bool;
}

struct Frame<'a> {
    scope: Scope<'a>,
    outer: *const (),
}

thread_local! {
    /// Null, or a `Frame` on this thread's stack. It has no destructor, so it works in others'.
    static INNERMOST: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

impl Scope<'_> {
    /// Runs `f` inside this scope.
    #[inline(always)]
    pub(crate) fn enter<R>(self, f: impl FnOnce() -> R) -> R {
        let frame = Frame { scope: self, outer: INNERMOST.with(Cell::get) };
        let link = |frame| INNERMOST.with(|innermost| innermost.set(frame));
        link(ptr::from_ref(&frame).cast());
        let _unlink = DropGuard::new(frame.outer, link);
        f()
    }
}

/// The first answer that `pick` gives, from the innermost scope outwards.
pub(crate) fn find<R>(mut pick: impl FnMut(Scope<'_>) -> Option<R>) -> Option<R> {
    let mut next = INNERMOST.with(Cell::get);
    // SAFETY: `enter` unlinks its frame before it returns, so all that are linked belong to calls
    // that enclose this one. `pick` cannot keep what it is shown.
    while let Some(frame) = unsafe { next.cast::<Frame<'_>>().as_ref() } {
        if let Some(found) = pick(frame.scope) {
            return Some(found);
        }
        next = frame.outer;
    }
    None
}

fn any(test: impl Fn(Scope<'_>) -> bool) -> bool {
    find(|scope| test(scope).then_some(())).is_some()
}

/// Whether the task cannot end before the caller returns.
pub(crate) fn is_inside_task<T: Any + PartialEq>(task: &T) -> bool {
    any(|scope| match scope {
        Scope::Running(subject) | Scope::Ending(subject) => subject.downcast_ref() == Some(task),
        Scope::Pool(_) => false,
    })
}

pub(crate) fn is_inside_pool(pool: &impl Pool) -> bool {
    any(|(Scope::Pool(subject) | Scope::Running(subject) | Scope::Ending(subject))| {
        pool.owns(subject)
    })
}

pub(crate) fn is_inside_any_pool() -> bool {
    any(|_| true)
}
