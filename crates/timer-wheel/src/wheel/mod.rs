//! The single-threaded wheel.

mod hierarchy;
mod level;
mod sorted;
mod stack;

use std::fmt;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

pub(crate) use hierarchy::{Budget, Hierarchy, OutOfBudget, Record, SLICE, Store};
pub(crate) use level::BucketId;
pub(crate) use sorted::{Entry, SortKey};

use crate::os;

/// A single-threaded timing wheel that gives values back in the order a heap would: by deadline,
/// then by order of insertion.
///
/// It knows no clock. Times are numbers in any unit, and every `u64` is a valid one. Inserting,
/// cancelling and rescheduling take amortised constant time, and empty time costs nothing. Like a
/// `Vec`, the wheel keeps room for the most values that it has held.
///
/// ```
/// let mut wheel = timer_wheel::Wheel::new(1_000);
/// let late = wheel.insert(2_500, "late");
/// wheel.insert(2_400, "early");
/// assert_eq!(wheel.pop(2_399), None);
/// assert_eq!(wheel.pop(9_000), Some((2_400, "early")));
/// assert_eq!(wheel.cancel(late), Some("late"));
/// ```
pub struct Wheel<T> {
    hierarchy: Hierarchy,
    slab: Slab<T>,
    next_sequence: u64,
}

/// Names a value in the [`Wheel`] that returned it. Once that value has left, it names nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    index: u32,
    sequence: u64,
}

impl<T> Wheel<T> {
    /// An empty wheel whose buckets are about `tick` units wide.
    ///
    /// The tick affects only speed. A good one has up to a few thousand values due in it.
    pub fn new(tick: u64) -> Self {
        let slab = Slab { records: Vec::new(), vacant: Vec::new() };
        Self { hierarchy: Hierarchy::new(tick), slab, next_sequence: 0 }
    }

    /// Adds a value that is due at `deadline`, which may be in the past.
    ///
    /// # Panics
    ///
    /// If the wheel already holds 2³² values.
    pub fn insert(&mut self, deadline: u64, value: T) -> Key {
        let sequence = self.next_sequence;
        self.next_sequence += 1;
        let index = self.slab.insert(SortKey { deadline, sequence }, value);
        self.add_entry(index);
        Key { index, sequence }
    }

    /// Takes a value out before it is due.
    pub fn cancel(&mut self, key: Key) -> Option<T> {
        self.slab.get(key)?;
        self.slab.remove(key.index)
    }

    /// Moves a value to another deadline, where it keeps its place among ties. Returns `false` if
    /// it has left the wheel.
    pub fn reschedule(&mut self, key: Key, deadline: u64) -> bool {
        let Some(record) = self.slab.get(key) else { return false };
        record.key.deadline = deadline;
        self.add_entry(key.index);
        true
    }

    /// Takes the least value whose deadline is at most `now`, with that deadline.
    pub fn pop(&mut self, now: u64) -> Option<(u64, T)> {
        self.hierarchy.advance(now);
        let Entry { key, id } =
            in_one_step(|budget| self.hierarchy.first_due(&self.slab, now, budget))?;
        self.hierarchy.remove_first(&self.slab);
        self.slab.remove(id).map(|value| (key.deadline, value))
    }

    /// When to call [`pop`](Self::pop) next, or `None` if the wheel is empty.
    ///
    /// This is the earliest deadline, except that it can be sooner after a value was cancelled or
    /// postponed.
    pub fn next_deadline(&mut self) -> Option<u64> {
        in_one_step(|budget| self.hierarchy.prune(&self.slab, budget));
        self.hierarchy.min_deadline()
    }

    /// How many values the wheel holds.
    pub fn len(&self) -> usize {
        self.slab.records.len() - self.slab.vacant.len()
    }

    /// Whether the wheel holds no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn add_entry(&mut self, index: u32) {
        self.hierarchy.insert(&self.slab, index);
        self.hierarchy.note_timers(self.slab.records.len());
        self.hierarchy.drop_dead_sorted(&self.slab, self.slab.records.len());
        if self.hierarchy.is_compacting() {
            in_one_step(|budget| self.hierarchy.compact(&self.slab, budget));
        }
    }
}

/// Does work in one piece, since the caller is waiting for nothing else.
fn in_one_step<R>(work: impl FnOnce(&mut Budget) -> Result<R, OutOfBudget>) -> R {
    work(&mut Budget(usize::MAX)).expect("the budget has no limit")
}

impl<T> fmt::Debug for Wheel<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wheel").field("len", &self.len()).finish_non_exhaustive()
    }
}

struct Slab<T> {
    records: Vec<SlabRecord<T>>,
    vacant: Vec<u32>,
}

struct SlabRecord<T> {
    key: SortKey,
    /// It outlives the value, so that the next one can use the same entry. A `Cell` would do, but
    /// would keep the wheel from being `Sync`.
    bucket: AtomicU16,
    value: Option<T>,
}

impl<T> Slab<T> {
    fn insert(&mut self, key: SortKey, value: T) -> u32 {
        if let Some(index) = self.vacant.pop() {
            let record = &mut self.records[index as usize];
            (record.key, record.value) = (key, Some(value));
            return index;
        }
        let index = u32::try_from(self.records.len()).expect("a wheel holds at most 2^32 values");
        self.records.push(SlabRecord { key, bucket: BucketId::NONE.0.into(), value: Some(value) });
        index
    }

    fn get(&mut self, key: Key) -> Option<&mut SlabRecord<T>> {
        let record = self.records.get_mut(key.index as usize)?;
        (record.value.is_some() && record.key.sequence == key.sequence).then_some(record)
    }

    fn remove(&mut self, index: u32) -> Option<T> {
        let value = self.records[index as usize].value.take()?;
        self.vacant.push(index);
        Some(value)
    }
}

impl<T> Store for Slab<T> {
    fn record(&self, id: u32) -> Option<impl Record> {
        self.records.get(id as usize)
    }

    fn prefetch(&self, id: u32) {
        os::prefetch(self.records.as_ptr().wrapping_add(id as usize).cast());
    }
}

impl<T> Record for &SlabRecord<T> {
    fn key(&self) -> Option<SortKey> {
        self.value.is_some().then_some(self.key)
    }

    fn bucket(&self) -> BucketId {
        BucketId(self.bucket.load(Relaxed))
    }

    fn set_bucket(&self, bucket: BucketId) {
        self.bucket.store(bucket.0, Relaxed);
    }
}
