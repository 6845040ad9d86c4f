//! Sorts the entries of a bucket, least last.
//!
//! Deadlines within a tick tend to be evenly spread. Dealing them into about one bin each leaves
//! next to nothing to compare, and takes half the time of a comparison sort.

use std::cmp::Reverse;
use std::mem;
use std::ops::RangeInclusive;

use super::ready::Entry;
use crate::os;

/// Below this dealing is not worth setting up, and above it the bins outgrow the cache.
const WORTH_DEALING: RangeInclusive<usize> = 48..=1 << 16;

/// The fullest bin that is left to an insertion sort.
const SMALL_BIN: u32 = 16;

pub(super) struct Sorter<Id> {
    scratch: Vec<Entry<Id>>,
    bins: Vec<u32>,
}

impl<Id: Copy> Sorter<Id> {
    pub(super) fn new() -> Self {
        Self { scratch: Vec::new(), bins: Vec::new() }
    }

    pub(super) fn capacity(&self) -> usize {
        self.scratch.capacity()
    }

    pub(super) fn sort(&mut self, entries: &mut [Entry<Id>]) {
        let is_nearly_sorted = WORTH_DEALING.contains(&entries.len()) && self.deal(entries);
        if is_nearly_sorted {
            insertion_sort(entries);
        } else {
            entries.sort_unstable_by_key(|&entry| Reverse(entry));
        }
    }

    /// Orders the entries by bin, unless some bin would be crowded. Says which.
    fn deal(&mut self, entries: &mut [Entry<Id>]) -> bool {
        let deadlines = entries.iter().map(|entry| entry.rank.deadline);
        let (earliest, latest) = deadlines.fold((u64::MAX, 0), |(a, b), d| (a.min(d), b.max(d)));
        let range_bits = u64::BITS - (latest - earliest).leading_zeros();
        let shift = range_bits.saturating_sub(entries.len().ilog2() + 2);
        let bin = |entry: &Entry<Id>| ((latest - entry.rank.deadline) >> shift) as usize;

        self.bins.clear();
        self.bins.resize(((latest - earliest) >> shift) as usize + 1, 0);
        entries.iter().for_each(|entry| self.bins[bin(entry)] += 1);
        let mut start = 0;
        for bin in &mut self.bins {
            if *bin > SMALL_BIN {
                return false;
            }
            start += mem::replace(bin, start);
        }
        self.scratch.clear();
        self.scratch.extend_from_slice(entries);
        for entry in &self.scratch {
            let next = &mut self.bins[bin(entry)];
            entries[*next as usize] = *entry;
            *next += 1;
        }
        true
    }
}

fn insertion_sort<Id: Copy>(entries: &mut [Entry<Id>]) {
    for mut at in 1..entries.len() {
        while at > 0 && entries[at - 1] < entries[at] {
            entries.swap(at - 1, at);
            at -= 1;
        }
    }
}

impl<Id> Drop for Sorter<Id> {
    fn drop(&mut self) {
        os::discard(mem::take(&mut self.scratch));
        os::discard(mem::take(&mut self.bins));
    }
}
