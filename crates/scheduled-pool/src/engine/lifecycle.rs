//! Whether the pool is shut down, and which tasks that excludes.
//!
//! ```text
//! shutdown:               set the flags;     fence;  sweep the slots
//! schedule, move, re-arm: publish the task;  fence;  read the flags, and cancel it if excluded
//! ```
//!
//! One of the two fences comes first. If the caller's does, the sweep finds the task. If that of
//! the shutdown does, the caller sees the flags. Either way an excluded task is cancelled.
//!
//! The flags say only which tasks the pool takes and keeps. When workers exit, and when the pool
//! terminates, is for the executor to decide, which is closed after the sweep.

use std::time::Duration;

use executor_core::sync::{AtomicU8, Ordering};
use timer_wheel::front::{NEVER, State};

use crate::signal::{Limit, Signal};

const SHUT_DOWN: u8 = 1;
/// Set by `shutdown_now`. It overrides both policies.
const HALTED: u8 = 1 << 1;

/// A kind of task that may go on after shutdown.
#[derive(Clone, Copy)]
pub(crate) enum Policy {
    Delayed = 1 << 2,
    Periodic = 1 << 3,
}

pub(crate) struct Lifecycle {
    flags: AtomicU8,
    /// Set once `on_terminated` has returned.
    terminated: Signal,
}

/// The flags at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Flags(u8);

impl Flags {
    pub(crate) fn is_shut_down(self) -> bool {
        self.0 & SHUT_DOWN != 0
    }

    pub(crate) fn is_halted(self) -> bool {
        self.0 & HALTED != 0
    }

    pub(crate) fn forbids(self, kind: Policy) -> bool {
        self.is_shut_down() && (self.is_halted() || self.0 & kind as u8 == 0)
    }

    /// Whether a task in this state must be cancelled, now that the pool is shut down.
    pub(crate) fn excludes(self, state: State, repeats: bool, now: u64) -> bool {
        match state {
            _ if self.is_halted() => state.is_scheduled() || state.is_stoppable_by_host(),
            State::Pending(NEVER..) => true,
            State::Pending(_) | State::Reserved if repeats => self.forbids(Policy::Periodic),
            State::Pending(deadline) => deadline > now && self.forbids(Policy::Delayed),
            _ => false,
        }
    }
}

impl Lifecycle {
    pub(crate) fn new() -> Self {
        Self { flags: AtomicU8::new(Policy::Delayed as u8), terminated: Signal::default() }
    }

    #[inline]
    pub(crate) fn flags(&self) -> Flags {
        Flags(self.flags.load(Ordering::Acquire))
    }

    fn raise(&self, flags: u8) -> Flags {
        Flags(self.flags.fetch_or(flags, Ordering::Release) | flags)
    }

    pub(crate) fn shut_down(&self) -> Flags {
        self.raise(SHUT_DOWN)
    }

    pub(crate) fn halt(&self) {
        self.raise(SHUT_DOWN | HALTED);
    }

    pub(crate) fn allow(&self, kind: Policy, allowed: bool) -> Flags {
        match allowed {
            true => self.raise(kind as u8),
            false => Flags(self.flags.fetch_and(!(kind as u8), Ordering::Relaxed) & !(kind as u8)),
        }
    }

    pub(crate) fn mark_terminated(&self) {
        self.terminated.set();
    }

    pub(crate) fn wait_terminated(&self, limit: Duration) -> bool {
        self.terminated.wait(Limit::after(limit))
    }
}
