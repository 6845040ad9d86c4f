//! The entries that have left their buckets, in exact order: a heap of sorted batches.
//!
//! Sorting a batch takes a bounded time, and so does taking the least entry of all. Usually there
//! are only one or two batches. Ten million timers with one deadline make a few thousand.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::{iter, mem};

use crate::os;

/// How many empty vectors are kept for later batches.
const SPARES: usize = 8;
/// How many entries are prefetched together.
const PREFETCHED: usize = 16;

/// What timers are ordered by: the deadline, then the sequence number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Entry {
    pub(crate) key: SortKey,
    pub(crate) id: u32,
}

/// Entries in falling order, behind the key of the last. So a heap has the least batch on top.
type Batch = (Reverse<u128>, Vec<Entry>);

/// The key of a batch's least entry. An empty batch comes after all others, since no sequence
/// number reaches `u64::MAX`.
#[inline]
fn least(entries: &[Entry]) -> u128 {
    entries.last().map_or(u128::MAX, |entry| entry.key.packed())
}

#[derive(Default)]
pub(super) struct Sorted {
    /// The batch with the least entry. It is empty only if all are.
    first: Vec<Entry>,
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
        if least(&self.unsorted) < least(&self.first) {
            mem::swap(&mut self.unsorted, &mut self.first);
        }
        if !self.unsorted.is_empty() {
            let batch = mem::replace(&mut self.unsorted, self.spares.pop().unwrap_or_default());
            self.others.push((Reverse(least(&batch)), batch));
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
        self.first.last().copied()
    }

    /// Removes the least entry.
    #[inline]
    pub(super) fn pop(&mut self) {
        if self.first.pop().is_some() {
            self.len -= 1;
        }
        if self.others.peek().is_some_and(|&(Reverse(key), _)| key < least(&self.first)) {
            self.change_first();
        }
    }

    /// Entries whose turn will come soon, to be prefetched. They come several at a time, since the
    /// atomic operations between two claims would make each miss wait for the last.
    #[inline]
    pub(super) fn upcoming(&self) -> &[Entry] {
        let len = self.first.len();
        if !len.is_multiple_of(PREFETCHED) {
            return &[];
        }
        &self.first[len.saturating_sub(2 * PREFETCHED)..len.saturating_sub(PREFETCHED)]
    }

    fn change_first(&mut self) {
        let (_, next) = self.others.pop().expect("another batch comes first");
        let old = mem::replace(&mut self.first, next);
        if !old.is_empty() {
            self.others.push((Reverse(least(&old)), old));
        } else if self.spares.len() < SPARES {
            self.spares.push(old);
        } else {
            os::discard(old);
        }
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = u32> {
        self.batches().flatten().map(|entry| entry.id)
    }

    fn batches(&self) -> impl Iterator<Item = &[Entry]> {
        iter::once(&self.first[..]).chain(self.others.iter().map(|(_, batch)| &batch[..]))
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
            self.spares.push(mem::take(&mut self.first));
            os::discard(mem::take(&mut self.others).into_vec());
        }
        self.spares.extend([&mut self.unsorted, &mut self.scratch].map(mem::take));
        self.spares.drain(..).for_each(os::discard);
        os::discard(mem::take(&mut self.ends));
    }
}
