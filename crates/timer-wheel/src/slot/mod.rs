//! A slot: one timer's header, followed by its payload or its output.
//!
//! Two words govern it. The [`Phase`] decides who gets the payload: claiming, cancelling and
//! moving all compete there. The [`State`] counts references and makes the end visible.
//!
//! # Rules
//!
//! 1. The body of a vacant slot belongs to whoever took the slot from the arena.
//! 2. The header is all atomics, so the driver may read any slot's at any time, and a vacant slot
//!    may be all zeros. Anything more takes a reference, and only the driver can take a first one.
//!    A slot is freed when it has ended and has no references, so until it ends a timer needs none
//!    to stay alive.
//! 3. While the phase is waiting (pending, queued or detached), nobody touches the payload. The
//!    thread that leaves such a phase owns the payload: by a compare-exchange, or by a store if it
//!    is the driver and has the only reference. It keeps a reference, and it alone either ends the
//!    timer or stores a waiting phase again. All this needs the timer to have been shared; before
//!    that, whoever [withdraws](withdrawal) it owns the payload.
//! 4. That thread writes the output before it ends the timer. If the `OWNER` flag was set at that
//!    moment, the output belongs to the owner, and otherwise still to that thread.
//! 5. The hint's place belongs to the driver, and outlives the timer.

mod phase;
mod state;
mod stored;
mod watch;
mod withdrawal;

use std::ops::Deref;
use std::ptr::NonNull;

pub(crate) use phase::{Phase, PhaseCell};
pub use state::Outcome;
pub(crate) use state::State;
pub(crate) use stored::class_for;
use watch::VtableCell;
pub(crate) use watch::Watch;
pub(crate) use withdrawal::{Fence, Withdrawal};

use crate::os;
use crate::sync::{AtomicBool, AtomicU16, AtomicU64, Ordering, UnsafeCell};
use crate::wheel::{Place, Rank};

#[derive(Default)]
#[repr(C)]
pub(crate) struct Header {
    pub(crate) phase: PhaseCell,
    /// The sequence number; for a detached timer, which has no rank, the deadline.
    pub(crate) sequence: AtomicU64,
    pub(crate) vtable: VtableCell,
    pub(crate) state: State,
    place: AtomicU16,
    /// Whether the timer can be due sooner than the driver has been told: it repeats, or has been
    /// moved to an earlier time. Re-arming and such a move both show a deadline before they post
    /// it.
    pub(crate) can_be_unposted: AtomicBool,
    /// Stands for the body, so that loom checks rules 1, 3 and 4. It takes no room otherwise.
    body: UnsafeCell<()>,
}

/// The address of a slot in a mapped page.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Slot(NonNull<Header>);

// SAFETY: the header is atomic, the rules above govern the body, and bodies are `Send`.
unsafe impl Send for Slot {}
// SAFETY: as above.
unsafe impl Sync for Slot {}

impl Deref for Slot {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        // SAFETY: the promise made to `Slot::at`.
        unsafe { self.0.as_ref() }
    }
}

impl Slot {
    /// # Safety
    ///
    /// `address` is a slot's, and the result is only used while its page is mapped (arena rule 1).
    #[inline]
    pub(crate) unsafe fn at(address: NonNull<Header>) -> Self {
        Self(address)
    }

    #[inline]
    pub(crate) fn address(self) -> NonNull<Header> {
        self.0
    }

    /// Starts loading the header and the first word of the body.
    #[inline]
    pub(crate) fn prefetch(self) {
        os::prefetch(self.0.as_ptr().cast());
        os::prefetch(self.0.as_ptr().wrapping_add(1).cast());
    }

    /// The rank of a timer that is waiting for a deadline that will come.
    ///
    /// If the slot is reused meanwhile, this can mix two timers. Claiming checks it again.
    #[inline]
    pub(crate) fn rank(self) -> Option<Rank> {
        match self.phase.load() {
            Phase::Pending(deadline) if deadline < crate::time::NEVER => {
                Some(Rank { deadline, sequence: self.sequence.load(Ordering::Acquire) })
            }
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn place(self) -> Place {
        Place(self.place.load(Ordering::Relaxed))
    }

    #[inline]
    pub(crate) fn set_place(self, place: Place) {
        self.place.store(place.0, Ordering::Relaxed);
    }
}
