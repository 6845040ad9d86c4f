//! A slot: one timer's header, followed by its payload or its output.
//!
//! Two words govern it. The [`State`] decides who gets the payload: claiming, cancelling and moving
//! all compete there. [`Refs`] counts references and makes the end visible.
//!
//! # Rules
//!
//! 1. The body of a vacant slot belongs to whoever took the slot from the arena.
//! 2. The header is all atomics, so the driver may read any slot's at any time, and a vacant slot
//!    may be all zeros. Anything more takes a reference, and only the driver can take one without
//!    having one. A slot is freed when its timer has ended and has no references, so until it ends
//!    a timer needs none to stay alive.
//! 3. While the state is a waiting one, nobody touches the payload. The thread that leaves the
//!    waiting states owns the payload. It does so by a compare-exchange, or by a store if it is the
//!    driver and has the only reference. It keeps a reference, and it alone either ends the timer or
//!    stores a waiting state again.
//! 4. That thread writes the output before it ends the timer. If the `OWNER` flag was set at that
//!    moment, the output belongs to the owner, and otherwise still to that thread.
//! 5. The place for the owner's waker holds one exactly while the `OWNER_WAKER` flag is set. The
//!    owner may use the place while the flag is clear, and can change the flag only until the end.
//!    The thread that ends the timer takes the waker if it finds the flag set.

mod body;
mod class;
mod extension;
mod refs;
mod state;

use std::ptr::NonNull;

pub(crate) use body::{class_for, is_inline};
pub(crate) use class::{CLASSES, Class};
pub(crate) use extension::Extension;
pub use refs::Outcome;
pub(crate) use refs::Snapshot;
pub use state::State;
pub(crate) use state::StopRequest;

use crate::os;
use crate::sync::{AtomicBool, AtomicU16, AtomicU64, UnsafeCell};
use extension::VtableCell;
use refs::Refs;
use state::StateCell;

#[derive(Default)]
#[repr(C)]
pub(crate) struct Header {
    pub(crate) state: StateCell,
    /// The sequence number. A timer that was handed back needs none, and has its deadline here.
    pub(crate) sequence: AtomicU64,
    pub(crate) vtable: VtableCell,
    pub(crate) refs: Refs,
    /// The wheel's bucket for this slot. Only the driver uses it, and it outlives the timer.
    pub(crate) bucket: AtomicU16,
    /// It is here and not in the vtable, so that a sweep can read it without a reference.
    pub(crate) repeats: AtomicBool,
    /// Set once the timer may be due sooner than the driver has been told. See `Timer::move_to`.
    pub(crate) marks_every_move: AtomicBool,
    /// Stands for the body, so that loom checks the rules. It takes no room otherwise.
    body: UnsafeCell<()>,
}

/// The address of a slot. It says nothing of whether the slot is still there.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(crate) struct Slot(pub(crate) NonNull<Header>);

// SAFETY: every use of the address is unsafe, and has the rules above to keep.
unsafe impl Send for Slot {}
// SAFETY: as above.
unsafe impl Sync for Slot {}

/// Starts loading the header at `address`, which can straddle two cache lines.
#[inline]
pub fn prefetch_header(address: *const u8) {
    os::prefetch(address);
    os::prefetch(address.wrapping_add(size_of::<Header>()));
}

impl Slot {
    /// # Safety
    ///
    /// This is a slot's address, and its page stays mapped for `'a` (arena rule 1).
    pub(crate) unsafe fn header<'a>(self) -> &'a Header {
        // SAFETY: the caller's promise.
        unsafe { self.0.as_ref() }
    }
}
