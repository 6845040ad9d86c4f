//! Keeps a panic in a destructor or a waker from spreading.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `f` and returns `None` if it panics. The panic hook has reported the panic by then.
#[inline]
pub fn contain<R>(f: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(f))
        .map_err(|panic| {
            // Dropping a panic's payload can panic in turn, without end.
            let _ = catch_unwind(AssertUnwindSafe(|| drop(panic))).map_err(std::mem::forget);
        })
        .ok()
}
