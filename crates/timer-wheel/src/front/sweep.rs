//! Calls that visit every timer. They read the arena, not the calendar, so they also find timers
//! that are still in the inbox, queued, running, or never due.
//!
//! They start with a `SeqCst` fence, and so do not miss an insertion or a move that, after its own
//! fence, missed a flag that the caller had set. They wait for a thread that is polling.

use super::driver::Driving;
use super::timer::stage_of;
use super::{Host, Stage, Timer, Timers};
use crate::slot::{Phase, Slot};
use crate::sync::{Ordering, fence, heavy_fence};
use crate::wheel::Rank;

impl<H: Host> Timers<H> {
    /// The live timers that `wanted` picks, given their stage and whether they repeat. Either can
    /// have changed by the time this returns. A timer that is being cancelled may be passed over.
    pub fn find(&self, wanted: impl Fn(Stage, bool) -> bool) -> Vec<Timer<H>> {
        let is_wanted = |slot: Slot| {
            let state = slot.state.load();
            state.is_live() && wanted(stage_of(slot), state.repeats())
        };
        let mut found = Vec::new();
        self.for_each_slot(|slot, role| {
            found.extend(is_wanted(slot).then(|| self.pin(slot, role)).flatten())
        });
        // A slot can have passed to another timer before it was pinned.
        found.retain(|timer| is_wanted(timer.slot()));
        found
    }

    /// Does only what every call that visits the timers does: it acts as a fence towards
    /// [`Cancelling::end_lightly`](super::Cancelling::end_lightly).
    pub fn fence_light_ends(&self) {
        self.for_each_slot(|_, _| {});
    }

    /// Whether any timer is at [`Stage::Cancelling`].
    pub fn is_cancelling(&self) -> bool {
        let mut found = false;
        self.for_each_slot(|slot, _| found |= stage_of(slot) == Stage::Cancelling);
        found
    }

    /// Detaches every pending or queued timer, so that only [`Timer::start_detached`] can fire it.
    /// They come in the order in which they would have been claimed, queued ones last.
    pub fn detach_all(&self) -> impl ExactSizeIterator<Item = Timer<H>> + use<H> {
        let mut detached = Vec::new();
        let mut escaped = Vec::new();
        self.for_each_slot(|slot, role| {
            let is_waiting = matches!(slot.phase.load(), Phase::Pending(_) | Phase::Queued);
            if let Some(timer) = is_waiting.then(|| self.pin(slot, role)).flatten() {
                match detach(slot) {
                    Some(rank) => detached.push((rank, timer)),
                    None => escaped.push(timer),
                }
            }
        });
        // Sorted and handed over in place: an allocator would keep further buffers of this size.
        detached.sort_unstable_by_key(|(rank, _)| rank.packed());
        detached.into_iter().map(|(_, timer)| timer)
    }

    pub(super) fn cancel_all(&self) {
        let is_waiting =
            |stage, _| matches!(stage, Stage::Pending(_) | Stage::Queued | Stage::Detached(_));
        self.find(is_waiting).iter().for_each(|timer| drop(timer.cancel_waiting()));
    }

    fn for_each_slot(&self, mut visit: impl FnMut(Slot, &Driving)) {
        let core = self.core();
        let mut met_a_withdrawal = false;
        core.as_driver(|role| {
            fence(Ordering::SeqCst);
            // Collected first, so that the epoch is not held up for the whole scan.
            let mut pages = Vec::new();
            core.arena.for_each_page(|listing| pages.push(listing.page));
            for slot in pages.into_iter().flat_map(|page| page.slots_in_use()) {
                visit(slot, role);
                met_a_withdrawal |= slot.is_withdrawing();
            }
        });
        // The fence after the role has shown us withdrawals whose slots were passed over as free.
        if met_a_withdrawal {
            heavy_fence();
        }
    }
}

/// The caller is the driver, so a pending timer can only be moved or cancelled meanwhile.
fn detach(slot: Slot) -> Option<Rank> {
    let sequence = slot.sequence.load(Ordering::Relaxed);
    let before = slot.phase.advance(|phase| match phase {
        Phase::Pending(deadline) => {
            // Before the swap, so that whoever sees the new phase finds the deadline.
            slot.sequence.store(deadline, Ordering::Relaxed);
            Some(Phase::Detached)
        }
        Phase::Queued => Some(Phase::Detached),
        _ => None,
    });
    let deadline = match before.ok()? {
        Phase::Pending(deadline) => deadline,
        _ => u64::MAX,
    };
    Some(Rank { deadline, sequence })
}
