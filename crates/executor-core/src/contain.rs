//! Keeps a panic in users' code from spreading.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `f` and returns `None` if it panics. The panic hook has reported the panic by then.
pub fn contain<R>(f: impl FnOnce() -> R) -> Option<R> {
    let payload = match catch_unwind(AssertUnwindSafe(f)) {
        Ok(result) => return Some(result),
        Err(payload) => payload,
    };
    // Dropping a payload can panic with another such payload, without end. The second is leaked.
    if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        mem::forget(second);
    }
    None
}
