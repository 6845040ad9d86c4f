//! Sweeps: calls that visit every timer. They read the arena and not the wheel, so they also find
//! timers that are still in the inbox, queued, running, or never due. They take the driver's role
//! for one group of slots at a time, so pollers go on between groups.
//!
//! # Why a sweep misses no timer
//!
//! ```text
//! sweeper:  set a flag of the host's;              fence;  read every slot
//! caller:   insert, move or re-arm a timer;        fence;  read the flag
//! ```
//!
//! Whichever fence comes second, its thread sees the other's write. So either the sweep finds the
//! timer as it now is, or the caller finds the flag and deals with the timer itself.

use super::driver::Driver;
use super::shared::Shared;
use super::{Host, State, Timer, Timers};
use crate::arena::{Role, SlotRef};
use crate::sync::{Ordering, back_off, fence};

impl<H: Host> Timers<H> {
    /// The live timers that `wanted` picks, given their state and whether they repeat. Either can
    /// have changed by the time this returns. `wanted` may use these timers in any way.
    pub fn find(&self, wanted: impl Fn(State, bool) -> bool) -> Vec<Timer<H>> {
        let (shared, mut found) = (self.shared(), Vec::new());
        let look = |id, slot: SlotRef<'_>| Some((id, slot.state()?, slot.repeats()));
        self.sweep(look, |group| {
            group.retain(|&(_, state, repeats)| wanted(state, repeats));
            if !group.is_empty() {
                found.reserve(group.len());
                let mut role = self.lock_after_pollers();
                let (pages, _) = role.split();
                let slots = group.iter().flat_map(|&(id, ..)| pages.slot(id));
                found.extend(slots.flat_map(|slot| Timer::acquire(shared, slot)));
            }
        });
        // A slot can have passed to another timer while the role was free.
        found.retain(|timer| timer.outcome().is_none() && wanted(timer.state(), timer.repeats()));
        found
    }

    /// Hands back every pending or queued timer, so that only [`Timer::start_handed_back`] can fire
    /// it. They come in the order in which they would have been claimed, queued ones last.
    pub fn hand_back_all(&self) -> impl ExactSizeIterator<Item = Timer<H>> + use<H> {
        let (shared, mut all) = (self.shared(), Vec::new());
        let hand_back = |_, slot: SlotRef<'_>| {
            slot.state().filter(|state| state.is_scheduled())?;
            let timer = Timer::acquire(shared, slot)?;
            Some((timer.hand_back(), timer))
        };
        // A poller would otherwise start timers that come after some that have been handed back.
        shared.arena.lock().split().1.hand_backs += 1;
        self.sweep(hand_back, |group| {
            all.extend(group.drain(..).flat_map(|(key, timer)| Some((key?, timer))));
        });
        shared.arena.lock().split().1.hand_backs -= 1;
        shared.trim_if_unpolled();
        // Sorted and handed over in place: an allocator would keep further buffers of this size.
        all.sort_unstable_by_key(|(key, _)| key.packed());
        all.into_iter().map(|(_, timer)| timer)
    }

    pub(super) fn cancel_all(&self) {
        for timer in self.find(|state, _| state.is_scheduled() || state == State::HandedBack) {
            drop(timer.cancel_waiting());
        }
    }

    /// Calls `look` under the role for each slot of a group that may be in use, and then
    /// `after_group` without the role, with what `look` returned.
    fn sweep<T>(
        &self,
        look: impl Fn(u32, SlotRef<'_>) -> Option<T>,
        mut after_group: impl FnMut(&mut Vec<T>),
    ) {
        // Unmodelled: under loom every `SeqCstU64` access starts with a fence, and the sweep reads
        // a page's free bits before its slots.
        fence(Ordering::SeqCst);
        let (mut next, mut seen) = ((0, 0), Vec::new());
        loop {
            let mut role = self.lock_after_pollers();
            let mut pages = role.split().0;
            let Some(ids) = pages.next_group_in_use(&mut next) else { break };
            seen.extend(ids.flat_map(|id| look(id, pages.slot(id)?)));
            drop(role);
            after_group(&mut seen);
            seen.clear();
        }
        self.shared().trim_if_unpolled();
    }

    /// A poller tries the role a few times and then sleeps. If we took it again at once after each
    /// step, it could miss every time.
    pub(super) fn lock_after_pollers(&self) -> Role<'_, Driver> {
        let Shared { poller_is_waiting, arena, .. } = self.shared();
        if poller_is_waiting.load(Ordering::Relaxed) {
            poller_is_waiting.store(false, Ordering::Relaxed);
            back_off(7);
        }
        arena.lock()
    }
}
