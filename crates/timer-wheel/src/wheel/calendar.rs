//! The hierarchical wheel itself. It knows no clock and no thread, and it stores no timers: only
//! hints, which say when to look at a timer in a [`Store`].
//!
//! Time is cut into ticks, and `position` is the last tick that has been opened. A later tick
//! belongs on the level of the highest digit in which it differs from the position, in the bucket
//! that this digit names. So all of one level comes before all of the next. Opening a bucket moves
//! the position to its start: timers of that tick are sorted, and the others cascade down.
//!
//! Nothing is ever removed from a bucket. Instead each timer remembers the one [`Place`] whose
//! hint it relies on, and other hints to it are dropped when they are reached. A hint that is too
//! early is good enough, so cancelling a timer or postponing it costs the wheel nothing.

use std::mem;

use super::level::{BUCKETS, LEVEL_BITS, Level};
use super::piles::{Pile, Piles};
use super::ready::{Entry, Rank, Ready};

const LEVELS: usize = u64::BITS.div_ceil(LEVEL_BITS) as usize;

/// Waste below this many hints is not worth a rebuild.
const TOLERATED_WASTE: usize = 4096;

/// Timers are looked at in batches of this size, unless there are only a few.
const BATCH: usize = 1024;
const WORTH_BATCHING: usize = 4;
const PREFETCH_DISTANCE: usize = 32;

/// A bucket's name. Buckets that open earlier have smaller ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place(pub(crate) u16);

impl Place {
    pub(crate) const NOWHERE: Self = Self(0);
    /// For ticks that have been opened already.
    const LATE: Self = Self(1);

    fn bucket(level: usize, index: usize) -> Self {
        Self((2 + level * BUCKETS + index) as u16)
    }
}

/// Where the timers are. Whoever lowers a timer's rank has it filed again.
pub(crate) trait Store {
    type Id: Copy;

    /// `None` unless the timer is waiting to fire.
    fn rank(&self, id: Self::Id) -> Option<Rank>;
    fn place(&self, id: Self::Id) -> Place;
    fn set_place(&mut self, id: Self::Id, place: Place);
    fn prefetch(&self, id: Self::Id);

    /// For a timer that is about to fire.
    #[inline]
    fn prefetch_whole(&self, id: Self::Id) {
        self.prefetch(id);
    }
}

pub(crate) struct Calendar<S: Store> {
    /// A tick is `1 << tick_bits` units of time.
    tick_bits: u32,
    position: u64,
    levels: [Level; LEVELS],
    late: Pile,
    piles: Piles<S::Id>,
    ready: Ready<S::Id>,
    /// Timers that are about to be looked at.
    batch: Vec<S::Id>,
}

impl<S: Store> Calendar<S> {
    /// The tick is rounded down to a power of two. It affects speed only, never order.
    pub(crate) fn new(tick: u64) -> Self {
        Self {
            tick_bits: tick.max(1).ilog2(),
            position: 0,
            levels: Default::default(),
            late: Pile::default(),
            piles: Piles::new(),
            ready: Ready::new(),
            batch: Vec::new(),
        }
    }

    /// Makes sure that the timer is looked at by its deadline.
    #[inline]
    pub(crate) fn file(&mut self, store: &mut S, id: S::Id) {
        if let Some(rank) = store.rank(id) {
            self.file_at(store, id, rank.deadline);
        }
    }

    /// As `file`, but quicker for many. It takes effect by the next `file_the_rest`.
    #[inline]
    pub(crate) fn file_soon(&mut self, store: &mut S, id: S::Id) {
        self.batch.push(id);
        if self.batch.len() == BATCH {
            self.file_the_rest(store);
        }
    }

    pub(crate) fn file_the_rest(&mut self, store: &mut S) {
        self.visit_batch(store, Self::file);
    }

    /// The timers lie all over memory, so their cache misses are overlapped.
    #[inline]
    fn visit_batch(&mut self, store: &mut S, mut visit: impl FnMut(&mut Self, &mut S, S::Id)) {
        let mut batch = mem::take(&mut self.batch);
        batch.iter().take(PREFETCH_DISTANCE).for_each(|&id| store.prefetch(id));
        for (index, &id) in batch.iter().enumerate() {
            if let Some(&ahead) = batch.get(index + PREFETCH_DISTANCE) {
                store.prefetch(ahead);
            }
            visit(self, store, id);
        }
        batch.clear();
        self.batch = batch;
    }

    #[inline]
    fn file_at(&mut self, store: &mut S, id: S::Id, deadline: u64) {
        let bucket = self.bucket_for(deadline);
        let place = bucket.map_or(Place::LATE, |(level, index)| Place::bucket(level, index));
        let current = store.place(id);
        if current != Place::NOWHERE && current < place {
            return;
        }
        let pile = match bucket {
            None => &mut self.late,
            Some((level, index)) => {
                let bucket = self.levels[level].occupy(index);
                bucket.earliest = bucket.earliest.min(deadline);
                &mut bucket.pile
            }
        };
        if current != place {
            self.piles.push(pile, id);
            store.set_place(id, place);
        }
    }

    /// The level and index for a deadline, or `None` if its tick has been opened.
    #[inline]
    fn bucket_for(&self, deadline: u64) -> Option<(usize, usize)> {
        let tick = deadline >> self.tick_bits;
        (tick > self.position).then(|| {
            let level = (tick ^ self.position).ilog2() / LEVEL_BITS;
            (level as usize, (tick >> (level * LEVEL_BITS)) as usize % BUCKETS)
        })
    }

    /// The least entry that is due at `now`. Its timer may have changed since it was ranked.
    #[inline]
    pub(crate) fn first_due(&mut self, store: &mut S, now: u64) -> Option<Entry<S::Id>> {
        self.open_late(store);
        loop {
            if let Some(entry) = self.ready.first() {
                return (entry.rank.deadline <= now).then_some(entry);
            }
            // One bucket at a time keeps each sort small, however far behind the wheel is.
            if !self.open_next(store, now) {
                return None;
            }
        }
    }

    /// Removes the entry that `first_due` has just returned.
    #[inline]
    pub(crate) fn remove_first(&mut self, store: &S) {
        self.ready.remove_first();
        if let Some(id) = self.ready.upcoming() {
            store.prefetch_whole(id);
        }
    }

    /// For an entry that was removed in vain, since its timer may have been postponed. Returns the
    /// new deadline.
    #[cold]
    pub(crate) fn refile(&mut self, store: &mut S, entry: Entry<S::Id>) -> Option<u64> {
        let rank = store.rank(entry.id).filter(|&rank| rank != entry.rank)?;
        self.file_at(store, entry.id, rank.deadline);
        Some(rank.deadline)
    }

    /// Opens every bucket up to `time`, and returns most of what is due by then, least last.
    pub(crate) fn look_ahead(&mut self, store: &mut S, time: u64) -> &[Entry<S::Id>] {
        self.open_late(store);
        while self.open_next(store, time) {}
        self.ready.due_by(time)
    }

    /// No timer is due before this. It is quick, but may stand for a timer that is gone.
    #[inline]
    pub(crate) fn lower_bound(&self) -> Option<u64> {
        if self.late.len() > 0 {
            return Some(0);
        }
        let ready = self.ready.first().map(|entry| entry.rank.deadline);
        ready.or_else(|| Some(self.levels.iter().find_map(Level::first)?.1.earliest))
    }

    /// No timer is due before this, and one is due within the bucket that it lies in. Dead hints
    /// are dropped on the way, so they cannot keep waking whoever sleeps until then.
    pub(crate) fn next_deadline(&mut self, store: &mut S) -> Option<u64> {
        self.open_late(store);
        // These are not opened again, or a timer that keeps moving could keep us here.
        let mut refiled = None;
        while let Some(entry) = self.ready.first() {
            if store.rank(entry.id) == Some(entry.rank) {
                return earlier(refiled, Some(entry.rank.deadline));
            }
            self.ready.remove_first();
            refiled = earlier(refiled, self.refile(store, entry));
        }
        earlier(refiled, self.next_deadline_in_buckets(store))
    }

    fn next_deadline_in_buckets(&mut self, store: &mut S) -> Option<u64> {
        while let Some((level, index)) = self.first_bucket() {
            let mut bucket = self.levels[level].take(index);
            while let Some(id) = self.piles.pop(&mut bucket.pile) {
                let Some(Rank { deadline, .. }) = redeem(store, id, Place::bucket(level, index))
                else {
                    continue;
                };
                if self.bucket_for(deadline) <= Some((level, index)) {
                    *self.levels[level].occupy(index) = bucket;
                    self.file_at(store, id, deadline);
                    return Some(bucket.earliest.min(deadline));
                }
                self.file_at(store, id, deadline);
            }
        }
        None
    }

    fn first_bucket(&self) -> Option<(usize, usize)> {
        self.levels.iter().enumerate().find_map(|(level, ring)| Some((level, ring.first()?.0)))
    }

    #[inline]
    fn open_late(&mut self, store: &mut S) {
        if self.late.len() > 0 {
            let pile = mem::take(&mut self.late);
            self.open(store, pile, Place::LATE);
        }
    }

    /// Opens the first bucket if it starts by `time`, and otherwise moves on to `time`.
    fn open_next(&mut self, store: &mut S, time: u64) -> bool {
        let tick = time >> self.tick_bits;
        if let Some((level, index)) = self.first_bucket() {
            let shift = level as u32 * LEVEL_BITS;
            let start = ((self.position >> shift) & !(BUCKETS as u64 - 1) | index as u64) << shift;
            if start <= tick {
                self.position = start;
                let bucket = self.levels[level].take(index);
                self.open(store, bucket.pile, Place::bucket(level, index));
                return true;
            }
        }
        self.position = self.position.max(tick);
        false
    }

    fn open(&mut self, store: &mut S, mut pile: Pile, place: Place) {
        let sort_or_cascade = |this: &mut Self, store: &mut S, id| match redeem(store, id, place) {
            Some(rank) if rank.deadline >> this.tick_bits <= this.position => {
                this.ready.stage(Entry { rank, id });
            }
            Some(rank) => this.file_at(store, id, rank.deadline),
            None => {}
        };
        while pile.len() > WORTH_BATCHING {
            while pile.len() > 0 && self.batch.len() < BATCH {
                self.piles.pop_chunk(&mut pile, &mut self.batch);
            }
            self.visit_batch(store, sort_or_cascade);
        }
        while let Some(id) = self.piles.pop(&mut pile) {
            sort_or_cascade(self, store, id);
        }
        self.ready.sort_staged();
    }

    /// Whether most hints are dead, given that at most `timers` are alive.
    #[inline]
    pub(crate) fn is_cluttered(&self, timers: usize) -> bool {
        self.piles.len() + self.ready.len() > 2 * timers + TOLERATED_WASTE
    }

    /// Whether most of the memory is unused, given that at most `timers` are alive.
    pub(crate) fn is_oversized(&self, timers: usize) -> bool {
        let spare = self.piles.spare_capacity() + self.ready.spare_capacity();
        self.is_cluttered(timers) || spare > 4 * timers + TOLERATED_WASTE
    }

    /// Starts again with one hint for each waiting timer, and none for any other.
    pub(crate) fn rebuild(&mut self, store: &mut S) {
        let fresh = Self { position: self.position, ..Self::new(1 << self.tick_bits) };
        let mut old = mem::replace(self, fresh);
        // Every place is forgotten before any is given out, so a second hint finds the first.
        let mut all = old.late;
        while let Some((level, index)) = old.first_bucket() {
            let mut pile = old.levels[level].take(index).pile;
            while let Some(id) = old.piles.pop(&mut pile) {
                old.piles.push(&mut all, id);
            }
        }
        let mut waiting = Pile::default();
        while let Some(id) = old.piles.pop(&mut all) {
            if store.place(id) != Place::NOWHERE {
                store.set_place(id, Place::NOWHERE);
                old.piles.push(&mut waiting, id);
            }
        }
        while let Some(id) = old.piles.pop(&mut waiting) {
            self.file_soon(store, id);
        }
        old.ready.ids().for_each(|id| self.file_soon(store, id));
        self.file_the_rest(store);
    }
}

fn earlier(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).min()
}

/// Uses up a hint found at `place`. Returns the timer's rank if it was relying on that hint.
#[inline]
fn redeem<S: Store>(store: &mut S, id: S::Id, place: Place) -> Option<Rank> {
    if store.place(id) != place {
        return None;
    }
    store.set_place(id, Place::NOWHERE);
    store.rank(id)
}
