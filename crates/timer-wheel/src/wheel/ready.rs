//! The timers of the buckets that have been opened, in exact order.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::mem;

use super::sorter::Sorter;
use crate::os;

/// What timers are ordered by: the deadline, then the sequence number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rank {
    pub(crate) deadline: u64,
    pub(crate) sequence: u64,
}

impl Rank {
    /// One number, so that comparing takes no branch.
    #[inline]
    pub(crate) fn packed(self) -> u128 {
        u128::from(self.deadline) << 64 | u128::from(self.sequence)
    }
}

/// A timer with the rank that it had when its bucket was opened.
#[derive(Clone, Copy)]
pub(crate) struct Entry<Id> {
    pub(crate) rank: Rank,
    pub(crate) id: Id,
}

impl<Id> Ord for Entry<Id> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank.packed().cmp(&other.rank.packed())
    }
}

impl<Id> PartialOrd for Entry<Id> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<Id> PartialEq for Entry<Id> {
    fn eq(&self, other: &Self) -> bool {
        self.rank == other.rank
    }
}

impl<Id> Eq for Entry<Id> {}

pub(super) struct Ready<Id> {
    /// Least last, up to `sorted`; staged entries follow.
    run: Vec<Entry<Id>>,
    sorted: usize,
    /// Entries that came too few at a time to be worth sorting the run again.
    stragglers: BinaryHeap<Reverse<Entry<Id>>>,
    sorter: Sorter<Id>,
}

impl<Id: Copy> Ready<Id> {
    pub(super) fn new() -> Self {
        Self { run: Vec::new(), sorted: 0, stragglers: BinaryHeap::new(), sorter: Sorter::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.run.len() + self.stragglers.len()
    }

    pub(super) fn spare_capacity(&self) -> usize {
        self.run.capacity() + self.stragglers.capacity() + self.sorter.capacity() - self.len()
    }

    /// Adds an entry that counts once `sort_staged` has been called.
    #[inline]
    pub(super) fn stage(&mut self, entry: Entry<Id>) {
        if self.run.len() == self.run.capacity() {
            self.grow();
        }
        self.run.push(entry);
    }

    #[cold]
    fn grow(&mut self) {
        let mut larger = Vec::with_capacity((4 * self.run.len()).max(16));
        larger.extend_from_slice(&self.run);
        os::discard(mem::replace(&mut self.run, larger));
    }

    pub(super) fn sort_staged(&mut self) {
        if self.run.len() < 2 {
            self.sorted = self.run.len();
            return;
        }
        if (self.run.len() - self.sorted) * 4 < self.sorted {
            self.stragglers.extend(self.run.drain(self.sorted..).map(Reverse));
            return;
        }
        let greatest_before = (self.sorted > 0).then(|| self.run[0]);
        self.sorter.sort(&mut self.run[self.sorted..]);
        match greatest_before.zip(self.run.last()) {
            None => {}
            Some((greatest, least)) if greatest <= *least => self.run.rotate_left(self.sorted),
            // This finds the two sorted halves and merges them.
            Some(_) => self.run.sort_by_key(|&entry| Reverse(entry)),
        }
        self.sorted = self.run.len();
    }

    #[inline]
    pub(super) fn first(&self) -> Option<Entry<Id>> {
        match self.leading_straggler() {
            Some(straggler) => Some(straggler),
            None => self.run.last().copied(),
        }
    }

    #[inline]
    pub(super) fn remove_first(&mut self) {
        if self.leading_straggler().is_some() {
            self.stragglers.pop();
        } else {
            self.run.pop();
            self.sorted = self.run.len();
        }
    }

    /// One that will soon be first.
    #[inline]
    pub(super) fn upcoming(&self) -> Option<Id> {
        Some(self.run[self.run.len().checked_sub(8)?].id)
    }

    #[inline]
    fn leading_straggler(&self) -> Option<Entry<Id>> {
        let Reverse(straggler) = self.stragglers.peek()?;
        self.run.last().is_none_or(|first| straggler < first).then_some(*straggler)
    }

    /// Roughly the entries that are due by `time`, least last.
    pub(super) fn due_by(&self, time: u64) -> &[Entry<Id>] {
        &self.run[self.run.partition_point(|entry| entry.rank.deadline > time)..]
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = Id> {
        let stragglers = self.stragglers.iter().map(|Reverse(entry)| entry);
        self.run.iter().chain(stragglers).map(|entry| entry.id)
    }
}

impl<Id> Drop for Ready<Id> {
    fn drop(&mut self) {
        os::discard(mem::take(&mut self.run));
        os::discard(mem::take(&mut self.stragglers).into_vec());
    }
}
