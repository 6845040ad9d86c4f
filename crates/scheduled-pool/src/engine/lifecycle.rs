//! Whether the pool is shut down, and which tasks that excludes.
//!
//! ```text
//! shutdown:               set the flags;     fence;  sweep the slots
//! schedule, move, re-arm: publish the task;  fence;  read the flags, and cancel it if excluded
//! ```
//!
//! Whichever fence comes second, its thread sees the other's write, so no task is stranded.
//!
//! A cancel needs a fence of its own only if something waits for the pool to drain:
//!
//! ```text
//! shutdown, zero workers: set the flag;    sweep the slots;  see if the pool is drained
//! cancel:                 count the task;  end it lightly;   if the flag is set, fence and wake
//! ```
//!
//! A light end acts as a fence towards a sweep, so one of the two sees the other.

use std::time::Duration;

use timer_wheel::front::{NEVER, Stage};

use crate::signal::{Limit, Signal};
use crate::sync::{AtomicU8, Ordering};

const SHUT_DOWN: u8 = 1;
/// Set by `shutdown_now`. It overrides both policies.
const HALTED: u8 = 1 << 1;
const TERMINATED: u8 = 1 << 2;
/// The last worker may want to exit before shutdown.
const MAY_LINGER: u8 = 1 << 5;

/// A kind of task that may go on after shutdown.
#[derive(Clone, Copy)]
pub(crate) enum Policy {
    Delayed = 1 << 3,
    Periodic = 1 << 4,
}

pub(crate) struct Lifecycle {
    flags: AtomicU8,
    terminated: Signal,
}

/// The flags at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Flags(u8);

impl Flags {
    #[inline]
    pub(crate) fn is_shut_down(self) -> bool {
        self.0 & SHUT_DOWN != 0
    }

    #[inline]
    pub(crate) fn awaits_drain(self) -> bool {
        self.0 & (SHUT_DOWN | MAY_LINGER) != 0
    }

    pub(crate) fn is_halted(self) -> bool {
        self.0 & HALTED != 0
    }

    pub(crate) fn is_terminated(self) -> bool {
        self.0 & TERMINATED != 0
    }

    #[inline]
    pub(crate) fn forbids(self, kind: Policy) -> bool {
        self.is_shut_down() && (self.is_halted() || self.0 & kind as u8 == 0)
    }

    /// Whether a task at this stage must be cancelled, now that the pool is shut down.
    pub(crate) fn excludes(self, stage: Stage, repeats: bool, now: u64) -> bool {
        match stage {
            Stage::Pending(_) | Stage::Queued | Stage::Running if self.is_halted() => true,
            Stage::Pending(NEVER..) => true,
            Stage::Pending(_) if repeats => self.forbids(Policy::Periodic),
            Stage::Pending(deadline) => deadline > now && self.forbids(Policy::Delayed),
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

    pub(crate) fn allow_lingering(&self) {
        self.raise(MAY_LINGER);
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
        self.raise(TERMINATED);
        self.terminated.set();
    }

    pub(crate) fn wait_terminated(&self, limit: Duration) -> bool {
        self.flags().is_terminated() || self.terminated.wait(Limit::after(limit))
    }
}
