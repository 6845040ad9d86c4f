//! The handle through which timers are inserted.

use std::fmt;
use std::ptr::NonNull;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::claim::Vtable;
use super::core::{Core, Role};
use super::driver::Driving;
use super::inbox::{Address, Inbox};
use super::tidy::TidyAt;
use super::{Host, Owner, Payload, Timer};
use crate::arena::{Arena, Page};
use crate::lock::TryLock;
use crate::slot::{Phase, Slot, class_for};
use crate::sync::{AtomicU64, AtomicUsize, Ordering, fence_after_rmw};
use crate::time::NEVER;

/// After this many insertions the inbox is drained in the background, so that a due timer
/// does not wait for a whole page to be filed.
const INSERTIONS_PER_TIDY: u64 = 1 << 16;

/// The settings of a [`Timers`]. Neither affects the order in which timers are claimed.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// [`Poll::Idle`](super::Poll::Idle) may hold timers back by less than this, when one wake-up
    /// then serves several.
    pub tick: Duration,
    /// How long to put off filing far timers and giving free memory back, by the clock that `poll`
    /// is given.
    pub tidy_delay: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self { tick: Duration::from_millis(1), tidy_delay: Duration::from_millis(500) }
    }
}

/// A set of timers that any thread can add to and poll. Clones share it.
///
/// Dropping the last clone cancels the timers that are still waiting. [`Timer`]s stay usable.
pub struct Timers<H: Host> {
    core: NonNull<Core<H>>,
}

// SAFETY: this is an `Arc<Core<H>>` in all but name, and a core is `Send` and `Sync`.
unsafe impl<H: Host> Send for Timers<H> {}
// SAFETY: as above.
unsafe impl<H: Host> Sync for Timers<H> {}

impl<H: Host> Timers<H> {
    /// An empty set. It takes memory for timers when the first is inserted.
    pub fn new(host: H, config: Config) -> Self {
        let role = Role {
            driving: TryLock::new(Driving::new(config)),
            filed_bound: AtomicU64::new(u64::MAX),
        };
        let core = Box::new(Core {
            host,
            arena: Arena::new(),
            inbox: CachePadded::new(Inbox::new()),
            sequence: CachePadded::new(AtomicU64::new(0)),
            role: CachePadded::new(role),
            tidy_at: TidyAt::new(),
            owners: AtomicUsize::new(1),
        });
        Self { core: NonNull::from(Box::leak(core)) }
    }

    pub(super) fn of(timer: &Timer<H>) -> Option<Self> {
        let one_more = |owners: usize| owners.checked_add(1).filter(|_| owners > 0);
        timer.core().owners.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).ok()?;
        Some(Self { core: Page::of(timer.slot()).owner.cast() })
    }

    #[inline]
    pub(super) fn core(&self) -> &Core<H> {
        // SAFETY: the arena's own reference is released after the last owner (arena rule 2).
        unsafe { self.core.as_ref() }
    }

    /// The host that these timers were made with.
    #[inline]
    pub fn host(&self) -> &H {
        &self.core().host
    }

    /// Adds a timer. Among timers with one deadline, it comes after all whose insertion happened
    /// before this one. A `SeqCst` fence lies between publishing it and returning.
    #[inline]
    pub fn insert<P: Payload<H>>(&self, deadline: u64, payload: P) -> Owner<H, P::Output> {
        let core = self.core();
        // The number is read before the slot is published and the counter is raised after, so
        // that one locked instruction serves as both increment and fence. Only insertions that
        // overlap can get the same number, and those have no order to keep.
        let sequence = core.sequence.load(Ordering::Relaxed);
        let owner = self.occupy(Phase::Pending(deadline), sequence, 1, payload);
        let address = Address::of(owner.timer().slot());
        let count = core.sequence.fetch_add(1, Ordering::Relaxed);
        fence_after_rmw();
        core.post(address, deadline);
        if (count + 1) % INSERTIONS_PER_TIDY == 0 {
            core.request_tidy();
        }
        owner
    }

    /// Adds a timer without a deadline, for the host to keep in a queue and [start](Timer::start).
    #[inline]
    pub fn insert_queued<P: Payload<H>>(&self, payload: P) -> (Owner<H, P::Output>, Timer<H>) {
        self.occupy_shared(Phase::Queued, 0, payload)
    }

    /// Adds a timer that is [detached](Self::detach_all) from the start.
    pub fn insert_detached<P: Payload<H>>(
        &self,
        deadline: u64,
        payload: P,
    ) -> (Owner<H, P::Output>, Timer<H>) {
        self.occupy_shared(Phase::Detached, deadline.min(NEVER), payload)
    }

    #[inline]
    fn occupy_shared<P: Payload<H>>(
        &self,
        phase: Phase,
        deadline: u64,
        payload: P,
    ) -> (Owner<H, P::Output>, Timer<H>) {
        // Such a timer has no rank, so the word for its sequence number keeps its deadline.
        let owner = self.occupy(phase, deadline, 2, payload);
        // SAFETY: this is the second of the two references.
        let timer = unsafe { Timer::from_raw(owner.timer().slot()) };
        (owner, timer)
    }

    #[inline]
    fn occupy<P: Payload<H>>(
        &self,
        phase: Phase,
        sequence: u64,
        references: u32,
        payload: P,
    ) -> Owner<H, P::Output> {
        let class = const { class_for::<P, P::Output>() };
        // SAFETY: the arena is closed after the last owner, and we are one.
        let slot = unsafe { self.core().arena.allocate(class, self.core.cast()) };
        // SAFETY: slot rule 1.
        unsafe { slot.write(payload) };
        slot.vtable.set(Vtable::<H>::of::<P>());
        slot.sequence.store(sequence, Ordering::Release);
        slot.can_be_unposted.store(P::REPEATS, Ordering::Relaxed);
        slot.phase.set(phase);
        slot.state.begin(references, P::REPEATS);
        // SAFETY: `begin` counted the owner, and the vtable leaves a `P::Output`.
        unsafe { Owner::from_raw(slot) }
    }

    /// Takes a reference to whichever live timer is in one of this arena's slots.
    #[inline]
    pub(super) fn pin(&self, slot: Slot, _role: &Driving) -> Option<Timer<H>> {
        // SAFETY: `pin` counted the reference.
        slot.state.pin().then(|| unsafe { Timer::from_raw(slot) })
    }
}

impl<H: Host> Clone for Timers<H> {
    fn clone(&self) -> Self {
        let before = self.core().owners.fetch_add(1, Ordering::Relaxed);
        if before > isize::MAX as usize {
            std::process::abort();
        }
        Self { core: self.core }
    }
}

impl<H: Host> Drop for Timers<H> {
    fn drop(&mut self) {
        if self.core().owners.fetch_sub(1, Ordering::AcqRel) > 1 {
            return;
        }
        self.cancel_all();
        // SAFETY: the last owner is going, so nobody can allocate, and the arena's own reference
        // is ours to release.
        unsafe { Core::give_back(self.core, self.core().arena.close(), 1) }
    }
}

impl<H: Host> fmt::Debug for Timers<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timers").field("next_due", &self.next_due()).finish_non_exhaustive()
    }
}
