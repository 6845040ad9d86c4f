//! The entries that have left their buckets, in exact order: a heap of sorted batches.
//!
//! Sorting a batch takes a bounded time, and so does taking the least entry of all. Usually there
//! are only one or two batches. Ten million timers with one deadline make a few thousand.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::mem;

use crate::os;

/// How many empty vectors are kept for later batches.
const SPARES: usize = 8;

/// What timers are ordered by: the deadline, then the sequence number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SortKey {
    pub(crate) deadline: u64,
    pub(crate) sequence: u64,
}

impl SortKey {
    /// One number, so that comparing takes no branch.
    pub(crate) fn packed(self) -> u128 {
        u128::from(self.deadline) << 64 | u128::from(self.sequence)
    }
}

/// A timer, with the key that it had when it was sorted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) key: SortKey,
    pub(crate) id: u32,
}

/// Entries in falling order.
#[derive(Default)]
struct Batch(Vec<Entry>);

impl Batch {
    fn least(&self) -> Option<u128> {
        self.0.last().map(|entry| entry.key.packed())
    }
}

impl Ord for Batch {
    fn cmp(&self, other: &Self) -> Ordering {
        other.least().cmp(&self.least())
    }
}

impl PartialOrd for Batch {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Batch {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Batch {}

#[derive(Default)]
pub(super) struct Sorted {
    /// The batch with the least entry. It is empty only if all are.
    first: Batch,
    others: BinaryHeap<Batch>,
    /// The entries of the next batch.
    unsorted: Vec<Entry>,
    spares: Vec<Vec<Entry>>,
    len: usize,
    /// The bucket sort's copy of the entries, and where each of its bins ends.
    scratch: Vec<Entry>,
    ends: Vec<u32>,
}

impl Sorted {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn reserve(&mut self, entries: usize) {
        self.unsorted.reserve(entries);
    }

    /// Adds an entry, which counts once [`finish_batch`](Self::finish_batch) has been called.
    #[inline]
    pub(super) fn push(&mut self, entry: Entry) {
        self.unsorted.push(entry);
    }

    pub(super) fn finish_batch(&mut self) {
        if self.unsorted.is_empty() {
            return;
        }
        self.len += self.unsorted.len();
        self.sort();
        let mut batch = Batch(mem::take(&mut self.unsorted));
        if self.first.0.is_empty() || batch > self.first {
            mem::swap(&mut batch, &mut self.first);
        }
        if batch.0.is_empty() {
            self.unsorted = batch.0;
        } else {
            self.others.push(batch);
            self.unsorted = self.spares.pop().unwrap_or_default();
        }
    }

    /// Puts `unsorted` in falling order. Deadlines within a tick tend to be evenly spread, so a
    /// bucket sort leaves next to nothing to compare, and takes half the time of a comparison sort.
    fn sort(&mut self) {
        let Self { unsorted, scratch, ends, .. } = self;
        let compare = |entries: &mut [Entry]| {
            entries.sort_unstable_by_key(|entry| Reverse(entry.key.packed()));
        };
        if unsorted.len() < 64 {
            return compare(unsorted);
        }
        let deadlines = unsorted.iter().map(|entry| entry.key.deadline);
        let (first, last) = deadlines.fold((u64::MAX, 0), |(a, b), d| (a.min(d), b.max(d)));
        let shift = ((last - first) | 1).ilog2().saturating_sub(unsorted.len().ilog2() + 1);
        let bin = |entry: &Entry| ((last - entry.key.deadline) >> shift) as usize;

        ends.clear();
        ends.resize(((last - first) >> shift) as usize + 1, 0);
        unsorted.iter().for_each(|entry| ends[bin(entry)] += 1);
        let mut start = 0;
        ends.iter_mut().for_each(|count| start += mem::replace(count, start));
        scratch.clone_from(unsorted);
        for entry in scratch.iter() {
            let end = &mut ends[bin(entry)];
            unsorted[*end as usize] = *entry;
            *end += 1;
        }
        let bins = unsorted.chunk_by_mut(|a, b| bin(a) == bin(b));
        bins.filter(|bin| bin.len() > 1).for_each(compare);
    }

    pub(super) fn peek(&self) -> Option<Entry> {
        self.first.0.last().copied()
    }

    /// Removes the least entry. Returns a timer whose turn will come soon, to be prefetched.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<u32> {
        self.first.0.pop()?;
        self.len -= 1;
        let upcoming = self.first.0.iter().nth_back(8).map(|entry| entry.id);
        if self.others.peek().is_some_and(|other| self.first.0.is_empty() || *other > self.first) {
            self.change_first();
        }
        upcoming
    }

    fn change_first(&mut self) {
        if !self.first.0.is_empty() {
            if let Some(mut other) = self.others.peek_mut() {
                mem::swap(&mut *other, &mut self.first);
            }
            return;
        }
        let Batch(empty) = mem::replace(&mut self.first, self.others.pop().unwrap_or_default());
        if self.spares.len() < SPARES {
            self.spares.push(empty);
        } else {
            os::discard(empty);
        }
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = u32> {
        self.batches().flatten().map(|entry| entry.id)
    }

    fn batches(&self) -> impl Iterator<Item = &[Entry]> {
        [&self.first].into_iter().chain(&self.others).map(|batch| batch.0.as_slice())
    }

    /// How many entries are due by `time`, and the latest of their deadlines. Only the first few
    /// batches are counted.
    pub(super) fn due_by(&self, time: u64) -> (usize, u64) {
        self.batches().take(8).fold((0, 0), |(count, latest), batch| {
            let due = &batch[batch.partition_point(|entry| entry.key.deadline > time)..];
            (count + due.len(), due.first().map_or(latest, |entry| entry.key.deadline.max(latest)))
        })
    }

    pub(super) fn free_spares(&mut self) {
        if self.len == 0 {
            self.spares.push(mem::take(&mut self.first.0));
            os::discard(mem::take(&mut self.others).into_vec());
        }
        self.spares.extend([&mut self.unsorted, &mut self.scratch].map(mem::take));
        self.spares.drain(..).for_each(os::discard);
        os::discard(mem::take(&mut self.ends));
    }
}
