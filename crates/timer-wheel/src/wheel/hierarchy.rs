//! The hierarchical wheel itself. It knows no clock and no thread, and it stores no timers: only
//! entries, which say when to look at a timer in a [`Store`].
//!
//! # Lazy deletion
//!
//! Nothing is ever looked up in a bucket. Each timer remembers the one bucket whose entry it relies
//! on, and any other entry for it is dropped when it is reached. An entry that comes too early is
//! good enough, since the timer is then inserted again. So cancelling a timer or postponing it
//! costs the wheel nothing at the time.
//!
//! # Work in slices
//!
//! Every call that can meet many entries takes a [`Budget`], and stops when that is spent. No call
//! leaves anything half done: an entry is either in a bucket or in a sorted batch, and the least
//! sorted entry is the least of all once every bucket's minimum deadline is later.
//!
//! A bucket is normally cascaded when its minimum deadline comes. One that is too *crowded* for
//! that is cascaded ahead of its time, and the earlier the larger it is. Dead entries that lie far
//! ahead are dropped by *compaction*, which moves the live ones to a new generation of buckets.

use std::collections::BTreeMap;
use std::mem;

use super::level::{BucketId, Generation};
use super::sorted::{Entry, SortKey, Sorted};
use super::stack::CHUNK;

/// How many entries one step may look at. Cold ones take about 50 µs in all.
pub(crate) const SLICE: usize = 2048;
/// A bucket with this many entries is cascaded ahead of its time.
const CROWDED: usize = 2 * SLICE;
/// The time that is allowed for moving an entry down one level: a few times what it takes, in
/// nanoseconds. So [`Hierarchy::upkeep`] needs a wheel whose times are nanoseconds.
const LEAD_PER_ENTRY: u64 = 100;
/// The time that is allowed for waking up.
const SHORTEST_LEAD: u64 = 1_000_000;
/// Fewer dead entries than this are not worth a compaction.
const TOLERATED_WASTE: usize = 4096;
/// Timers lie all over memory, so the misses of this many are overlapped.
const PREFETCH_DISTANCE: usize = 32;

/// Where the timers are. Whoever gives a timer an earlier key inserts it again.
pub(crate) trait Store {
    /// `None` if there is no longer any memory for this id.
    fn record(&self, id: u32) -> Option<impl Record>;

    fn prefetch(&self, id: u32);

    /// For a timer that is about to expire.
    fn prefetch_payload(&self, id: u32) {
        self.prefetch(id);
    }
}

/// What the wheel knows of one timer.
pub(crate) trait Record {
    /// `None` unless the timer is waiting for a deadline.
    fn key(&self) -> Option<SortKey>;

    /// The bucket that was last set, or `NONE`. It may turn into `NONE` while there is no timer.
    fn bucket(&self) -> BucketId;

    fn set_bucket(&self, bucket: BucketId);
}

/// How many more entries the present step may look at. A piece of work starts while any are left.
pub(crate) struct Budget(pub(crate) usize);

/// The step has to end. The next one goes on where it stopped.
#[derive(Debug)]
pub(crate) struct OutOfBudget;

impl Budget {
    pub(crate) fn check(&self) -> Result<(), OutOfBudget> {
        if self.0 > 0 { Ok(()) } else { Err(OutOfBudget) }
    }

    pub(crate) fn spend(&mut self, entries: usize) {
        self.0 = self.0.saturating_sub(entries);
    }
}

/// What becomes of an entry that is taken from a bucket and still belongs there.
#[derive(Clone, Copy, PartialEq)]
enum IfSameBucket {
    Sort,
    Keep,
}

#[derive(Default)]
pub(crate) struct Hierarchy {
    /// A tick is `1 << tick_bits` units of time.
    tick_bits: u32,
    /// The latest time that [`advance`](Self::advance) was given.
    now: u64,
    /// The tick at which the rings begin. It follows `now`, but never passes an occupied bucket.
    position: u64,
    generations: [Generation; 2],
    /// The generation that takes new entries. The other is empty, except during a compaction.
    current: usize,
    is_compacting: bool,
    /// The bucket with the least minimum deadline, and that deadline.
    first: Option<(u64, BucketId)>,
    sorted: Sorted,
    /// When to start cascading each crowded bucket, and the earliest of those times.
    crowded: BTreeMap<BucketId, u64>,
    next_cascade: u64,
    /// The timers that are being looked at.
    scratch: Vec<u32>,
}

impl Hierarchy {
    /// The tick is rounded down to a power of two. It affects speed only, never order.
    pub(crate) fn new(tick: u64) -> Self {
        Self { tick_bits: tick.max(1).ilog2(), next_cascade: u64::MAX, ..Self::default() }
    }

    /// Says that few timers will be inserted for before `now`. It affects speed only.
    #[inline]
    pub(crate) fn advance(&mut self, now: u64) {
        self.now = self.now.max(now);
        let time = self.first.map_or(self.now, |(deadline, _)| deadline.min(self.now));
        self.position = self.position.max(time >> self.tick_bits);
    }

    /// Makes sure that the timer is looked at by its deadline, if it has one.
    #[inline(always)]
    pub(crate) fn insert(&mut self, store: &impl Store, id: u32) {
        let Some(record) = store.record(id) else { return };
        let Some(SortKey { deadline, .. }) = record.key() else { return };
        let (wanted, present) = (self.bucket_for(deadline), record.bucket());
        if present == wanted || present != BucketId::NONE && self.start_of(present) <= deadline {
            let bucket = self.generations[present.generation()].bucket(present);
            bucket.min_deadline = bucket.min_deadline.min(deadline);
            self.note_deadline(deadline, present);
        } else {
            self.push(&record, id, deadline, wanted);
        }
    }

    pub(crate) fn insert_all(&mut self, store: &impl Store, ids: &[u32]) {
        for id in prefetched(store, ids) {
            self.insert(store, id);
        }
    }

    #[inline(always)]
    fn push(&mut self, record: &impl Record, id: u32, deadline: u64, bucket: BucketId) {
        record.set_bucket(bucket);
        self.note_deadline(deadline, bucket);
        let len = self.generations[self.current].push(bucket, id, deadline);
        if len.is_multiple_of(CROWDED) {
            self.plan_cascade(bucket, len + CROWDED);
        }
    }

    fn note_deadline(&mut self, deadline: u64, bucket: BucketId) {
        if self.first.is_none_or(|(first, _)| deadline < first) {
            self.first = Some((deadline, bucket));
        }
    }

    #[inline]
    fn bucket_for(&self, deadline: u64) -> BucketId {
        BucketId::for_tick(self.current, self.position, deadline >> self.tick_bits)
    }

    fn start_of(&self, bucket: BucketId) -> u64 {
        bucket.first_tick(self.position) << self.tick_bits
    }

    /// The least entry that is due by `limit`. It agreed with its timer a moment ago.
    #[inline]
    pub(crate) fn first_due(
        &mut self,
        store: &impl Store,
        limit: u64,
        budget: &mut Budget,
    ) -> Result<Option<Entry>, OutOfBudget> {
        loop {
            let least = self.sorted.peek().filter(|entry| entry.key.deadline <= limit);
            let bound = least.map_or(limit, |entry| entry.key.deadline);
            match (self.first, least) {
                (Some((deadline, bucket)), _) if deadline <= bound => {
                    self.cascade(store, bucket, CROWDED, IfSameBucket::Sort, budget)?;
                }
                (_, Some(entry)) if !is_current(store, entry) => self.skip_first(store, budget)?,
                _ => return Ok(least),
            }
        }
    }

    /// The least entry that has been sorted, whatever has become of its timer.
    pub(crate) fn first_sorted(&self) -> Option<Entry> {
        self.sorted.peek()
    }

    /// The deadline of the least sorted entry, unless its timer has been cancelled or moved.
    #[inline]
    pub(crate) fn next_live(&self, store: &impl Store) -> Option<u64> {
        self.sorted.peek().filter(|&entry| is_current(store, entry)).map(|entry| entry.key.deadline)
    }

    /// Removes the entry that [`first_due`](Self::first_due) has just returned.
    #[inline]
    pub(crate) fn remove_first(&mut self, store: &impl Store) {
        self.sorted.pop();
        for entry in self.sorted.upcoming() {
            store.prefetch_payload(entry.id);
        }
    }

    /// Removes the least sorted entry. Its timer may only have been postponed, so it is inserted
    /// again.
    #[inline(never)]
    fn skip_first(&mut self, store: &impl Store, budget: &mut Budget) -> Result<(), OutOfBudget> {
        budget.check()?;
        budget.spend(1);
        if let Some(entry) = self.sorted.peek() {
            self.remove_first(store);
            self.insert(store, entry.id);
        }
        Ok(())
    }

    /// Sorts what is due by `time`. Returns about how many entries that is, and their last deadline.
    pub(crate) fn look_ahead(
        &mut self,
        store: &impl Store,
        time: u64,
        budget: &mut Budget,
    ) -> Result<(usize, u64), OutOfBudget> {
        while let Some((_, bucket)) = self.first.filter(|&(deadline, _)| deadline <= time) {
            self.cascade(store, bucket, CROWDED, IfSameBucket::Sort, budget)?;
        }
        Ok(self.sorted.due_by(time))
    }

    /// No timer is due before this. It is quick, but may stand for a timer that is gone.
    #[inline]
    pub(crate) fn min_deadline(&self) -> Option<u64> {
        let sorted = self.sorted.peek().map(|entry| entry.key.deadline);
        sorted.into_iter().chain(self.first.map(|(deadline, _)| deadline)).min()
    }

    /// Drops dead entries from the front, so that they cannot keep waking whoever sleeps until
    /// [`min_deadline`](Self::min_deadline). A timer is then due at that time, or later in the same
    /// bucket.
    pub(crate) fn prune(
        &mut self,
        store: &impl Store,
        budget: &mut Budget,
    ) -> Result<(), OutOfBudget> {
        while let Some(min_deadline) = self.min_deadline() {
            let least = self.sorted.peek().filter(|entry| entry.key.deadline == min_deadline);
            match (least, self.first) {
                (Some(entry), _) if !is_current(store, entry) => self.skip_first(store, budget)?,
                (None, Some((_, bucket))) if !self.top_is_live(store, bucket) => {
                    self.cascade(store, bucket, PREFETCH_DISTANCE, IfSameBucket::Keep, budget)?;
                }
                _ => break,
            }
        }
        Ok(())
    }

    /// Whether the timer of a bucket's top entry is due in that bucket.
    fn top_is_live(&mut self, store: &impl Store, bucket: BucketId) -> bool {
        let generation = &mut self.generations[bucket.generation()];
        let entries = generation.bucket(bucket).entries;
        let record = store.record(generation.chunks.peek(entries));
        let key = record.filter(|record| record.bucket() == bucket).and_then(|record| record.key());
        key.is_some_and(|key| key.deadline >> self.tick_bits <= bucket.last_tick(self.position))
    }

    /// Takes up to `count` entries from a bucket. It drops the dead ones, and puts the others where
    /// they now belong, which is on a lower level unless they have been postponed.
    #[inline(never)]
    fn cascade(
        &mut self,
        store: &impl Store,
        bucket: BucketId,
        count: usize,
        if_same: IfSameBucket,
        budget: &mut Budget,
    ) -> Result<(), OutOfBudget> {
        budget.check()?;
        self.advance(self.now);
        let mut ids = mem::take(&mut self.scratch);
        if self.generations[bucket.generation()].pop(bucket, count, &mut ids) == 0 {
            self.forget(bucket);
        }
        if if_same == IfSameBucket::Sort && bucket.level() == 0 {
            self.sorted.reserve(ids.len());
        }
        for id in prefetched(store, &ids) {
            let Some(record) = store.record(id).filter(|record| record.bucket() == bucket) else {
                continue;
            };
            record.set_bucket(BucketId::NONE);
            let Some(key) = record.key() else { continue };
            match self.bucket_for(key.deadline) {
                same if same == bucket && if_same == IfSameBucket::Sort => {
                    self.sorted.push(Entry { key, id });
                }
                wanted => self.push(&record, id, key.deadline, wanted),
            }
        }
        self.sorted.finish_batch();
        budget.spend(ids.len());
        ids.clear();
        self.scratch = ids;
        Ok(())
    }

    /// Notes that a bucket has become empty.
    fn forget(&mut self, bucket: BucketId) {
        if self.crowded.remove(&bucket).is_some() {
            self.update_next_cascade();
        }
        let generations = self.generations.iter_mut().enumerate();
        self.first = generations.filter_map(|(n, levels)| levels.first(n, self.position)).min();
    }

    /// Chooses when to start on a bucket, so that `entries` can go down all its levels in time.
    #[cold]
    fn plan_cascade(&mut self, bucket: BucketId, entries: usize) {
        let needed = SHORTEST_LEAD + entries as u64 * LEAD_PER_ENTRY * (bucket.level() as u64 + 1);
        let lead = needed.min(bucket.longest_lead().saturating_mul(1 << self.tick_bits));
        let time = self.start_of(bucket).saturating_sub(lead);
        self.crowded.insert(bucket, time);
        self.update_next_cascade();
    }

    fn update_next_cascade(&mut self) {
        self.next_cascade = self.crowded.values().copied().min().unwrap_or(u64::MAX);
    }

    /// Whether most entries must be dead, given that at most `timers` exist.
    #[inline]
    pub(crate) fn needs_compaction(&self, timers: usize) -> bool {
        is_mostly_dead(self.generations[self.current].chunks.len(), timers)
    }

    /// Starts a compaction if one is needed.
    #[inline]
    pub(crate) fn note_timers(&mut self, timers: usize) {
        if self.needs_compaction(timers) {
            self.start_compaction();
        }
    }

    /// Puts the sorted entries back in buckets if most must be dead, all in one step. Only a clock
    /// that can stand still needs this: under any other, they come due within a second.
    #[inline]
    pub(crate) fn drop_dead_sorted(&mut self, store: &impl Store, timers: usize) {
        if is_mostly_dead(self.sorted.len(), timers) {
            let ids: Vec<_> = mem::take(&mut self.sorted).ids().collect();
            self.insert_all(store, &ids);
        }
    }

    /// When [`upkeep`](Self::upkeep) next has something to do. It is zero during a compaction.
    pub(crate) fn upkeep_at(&self) -> u64 {
        if self.is_compacting { 0 } else { self.next_cascade }
    }

    pub(crate) fn is_compacting(&self) -> bool {
        self.is_compacting
    }

    /// Spends the budget on the most urgent crowded bucket, or else on compaction.
    pub(crate) fn upkeep(
        &mut self,
        store: &impl Store,
        now: u64,
        budget: &mut Budget,
    ) -> Result<(), OutOfBudget> {
        let started = self.crowded.iter().filter(|&(_, &time)| time <= now);
        match started.map(|(&bucket, _)| bucket).min_by_key(|&bucket| self.start_of(bucket)) {
            Some(bucket) => self.cascade(store, bucket, SLICE, IfSameBucket::Sort, budget),
            None => self.compact(store, budget),
        }
    }

    /// Goes on with a compaction, if one has been started.
    pub(crate) fn compact(
        &mut self,
        store: &impl Store,
        budget: &mut Budget,
    ) -> Result<(), OutOfBudget> {
        let old = 1 - self.current;
        while let Some((_, bucket)) = self.generations[old].first(old, self.position) {
            self.cascade(store, bucket, budget.0.min(SLICE), IfSameBucket::Keep, budget)?;
        }
        while self.generations[old].chunks.free_block() {
            budget.spend(SLICE / 4);
            budget.check()?;
        }
        self.generations[old] = Generation::default();
        self.is_compacting = false;
        Ok(())
    }

    /// Frees spare memory, and starts a compaction if most of the buckets' memory is unused.
    pub(crate) fn shrink(&mut self, timers: usize) {
        self.note_timers(timers);
        self.sorted.free_spares();
        let levels = &self.generations[self.current];
        let needed = timers + levels.occupied_buckets.min(timers) * CHUNK;
        if levels.chunks.extra_capacity() > 2 * needed {
            self.start_compaction();
        }
    }

    fn start_compaction(&mut self) {
        if !mem::replace(&mut self.is_compacting, true) {
            self.current = 1 - self.current;
        }
    }
}

fn is_mostly_dead(entries: usize, timers: usize) -> bool {
    entries > 2 * timers + TOLERATED_WASTE
}

/// Whether a sorted entry still has its timer's key.
fn is_current(store: &impl Store, entry: Entry) -> bool {
    store.record(entry.id).and_then(|record| record.key()) == Some(entry.key)
}

/// The ids, each of which has had time to reach the cache.
fn prefetched(store: &impl Store, ids: &[u32]) -> impl Iterator<Item = u32> {
    ids.iter().take(PREFETCH_DISTANCE).for_each(|&id| store.prefetch(id));
    ids.iter().enumerate().map(|(index, &id)| {
        if let Some(&ahead) = ids.get(index + PREFETCH_DISTANCE) {
            store.prefetch(ahead);
        }
        id
    })
}
