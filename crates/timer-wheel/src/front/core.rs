//! What all the timers of one `Timers` share, and when it is freed.

use std::ptr::NonNull;

use crossbeam_utils::CachePadded;

use super::Host;
use super::driver::Driving;
use super::inbox::{Address, Inbox};
use super::tidy::TidyAt;
use crate::arena::{Arena, FreeList, Page};
use crate::lock::TryLock;
use crate::slot::Slot;
use crate::sync::{AtomicU64, AtomicUsize};
use crate::time::NEVER;

pub(super) struct Core<H> {
    pub(super) host: H,
    pub(super) arena: Arena,
    /// Read by every caller, and seldom written.
    pub(super) inbox: CachePadded<Inbox>,
    /// The one word that every insertion writes.
    pub(super) sequence: CachePadded<AtomicU64>,
    pub(super) role: CachePadded<Role>,
    pub(super) tidy_at: TidyAt,
    /// How many `Timers` there are.
    pub(super) owners: AtomicUsize,
}

/// Whoever holds `driving` is the driver.
pub(super) struct Role {
    pub(super) driving: TryLock<Driving>,
    /// No timer that a drain has filed or passed over is due before this.
    pub(super) filed_bound: AtomicU64,
}

impl<H: Host> Core<H> {
    /// # Safety
    ///
    /// The slot was allocated by a `Core<H>`, and stays lent for `'a`.
    #[inline]
    pub(super) unsafe fn of<'a>(slot: Slot) -> &'a Self {
        // SAFETY: arena rule 2.
        unsafe { Page::of(slot).owner.cast().as_ref() }
    }

    /// Tells the driver of a new deadline. See [`Inbox::post`] for what the caller has done.
    #[inline(always)]
    pub(super) fn post(&self, address: Address, deadline: u64) {
        if deadline < NEVER {
            self.inbox.post(address, deadline);
            self.host.wake_by(deadline);
        }
    }

    /// Frees a slot, and with the last one the core.
    ///
    /// # Safety
    ///
    /// The slot was allocated by a `Core<H>`, has ended, and has no references (slot rule 2).
    #[inline(always)]
    pub(super) unsafe fn free(slot: Slot) {
        // SAFETY: the slot is lent, so the core lives (arena rule 2).
        unsafe {
            if Self::of(slot).arena.keep(slot).is_none() {
                Self::overflow(slot);
            }
        }
    }

    /// # Safety
    ///
    /// As for `free`.
    #[cold]
    unsafe fn overflow(slot: Slot) {
        let core = Page::of(slot).owner.cast::<Self>();
        // SAFETY: as in `free`.
        unsafe { Self::give_back(core, core.as_ref().arena.overflow(slot), 0) }
    }

    /// Returns slots to their pages, then drops their references and `others` more.
    ///
    /// # Safety
    ///
    /// The caller holds those references, and has no other use for `core` afterwards.
    #[inline(never)]
    pub(super) unsafe fn give_back(core: NonNull<Self>, slots: FreeList, others: usize) {
        // SAFETY: the references keep it alive until they are released.
        let this = unsafe { core.as_ref() };
        let references = slots.len() + others;

        this.arena.shelve(slots);
        // Freeing the whole is quicker than trimming it.
        if this.arena.owes_trim(references) && this.arena.lent() > references {
            this.request_tidy();
        }
        if this.arena.references().release(references) {
            // SAFETY: arena rule 2.
            drop(unsafe { Box::from_raw(core.as_ptr()) });
        }
    }

    /// Gives free memory back to the system, along with the calendar's hints into it.
    pub(super) fn trim(&self, driving: &mut Driving) {
        // SAFETY: `driving` shows that we are the driver, `&self` that we hold a reference, and
        // a rebuilt calendar names no vacant slot.
        unsafe { self.arena.trim(|| driving.rebuild()) }
    }
}
