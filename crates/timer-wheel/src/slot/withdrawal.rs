//! Cancelling with one atomic operation, where the general way takes one to win and one to end.
//!
//! Most timeouts are cancelled through their only handle, before the driver has pinned them. Such a
//! timer is *withdrawn*: its state stops being live at once, so that nobody can pin it, and its end
//! is made visible later by a plain store to its phase.
//!
//! ```text
//! canceller:  withdraw;  fence;  drop the payload;  end;  light fence;  see if anyone waits
//! waiter:     say so;  heavy fence, if a withdrawal is under way;  look for the end
//! ```
//!
//! A waiter that sees no withdrawal under way has either seen its end, or comes before it: a
//! watcher by writing to the same state, and a sweep by a fence of its own. Any other has the light
//! and the heavy fence between them. That is rare, since a watcher would have to come through the
//! very handle that is cancelling.

use super::{Outcome, Phase, Slot};
use crate::sync::{Ordering, fence, has_heavy_fence, light_fence};

/// What came of [`Slot::withdraw`].
pub(crate) enum Withdrawal {
    /// The caller owns the payload, and must [`end_withdrawal`](Slot::end_withdrawal).
    Won,
    /// The timer has been shared, so its phase decides.
    Contested,
    TooLate,
}

/// The least fence that must follow an end.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fence {
    Light,
    Full,
}

impl Slot {
    /// The caller has a reference.
    #[inline(always)]
    pub(crate) fn withdraw(self) -> Withdrawal {
        match self.state.withdraw() {
            Ok(()) => {
                self.phase.set_withdrawing();
                Withdrawal::Won
            }
            Err(state) if state.is_live() => Withdrawal::Contested,
            Err(_) => {
                self.help_withdrawal();
                Withdrawal::TooLate
            }
        }
    }

    /// A caller that has lost to a withdrawal must not be able to move the timer afterwards.
    #[cold]
    fn help_withdrawal(self) {
        let help = |phase| matches!(phase, Phase::Pending(_)).then_some(Phase::Withdrawing);
        let _ = self.phase.advance(help);
    }

    /// Makes the end visible.
    #[inline(always)]
    pub(crate) fn end_withdrawal(self, least: Fence) {
        self.phase.set(Phase::Vacant);
        if least == Fence::Light && has_heavy_fence() {
            light_fence()
        } else {
            fence(Ordering::SeqCst)
        }
    }

    /// Whether a withdrawal is under way. Without a reference, a new timer can also look like one.
    #[inline]
    pub(crate) fn is_withdrawing(self) -> bool {
        !self.state.load().is_live() && self.hides_end()
    }

    /// How the timer ended, once that is visible.
    #[inline]
    pub(crate) fn outcome(self) -> Option<Outcome> {
        let is_visible = |&outcome: &_| outcome != Outcome::Cancelled || !self.hides_end();
        self.state.load().outcome().filter(is_visible)
    }

    #[inline]
    fn hides_end(self) -> bool {
        matches!(self.phase.load(), Phase::Pending(_) | Phase::Withdrawing)
    }
}
