//! Counters that threads add to without sharing a cache line.

use std::array;

use crossbeam_utils::CachePadded;

use crate::arena::{SHARDS, current_shard, owned_shard};
use crate::sync::{AtomicU64, AtomicUsize, Ordering};

/// `N` counters that cost a plain store to raise, and a sum over the shards to read.
pub struct ShardedCounters<const N: usize> {
    shards: [CachePadded<[AtomicU64; N]>; SHARDS],
    /// How many shards may have been written to, so that a sum need not visit them all.
    shards_used: AtomicUsize,
}

impl<const N: usize> ShardedCounters<N> {
    /// Adds one to a counter.
    #[inline]
    pub fn increment(&self, counter: usize) {
        if let Some(shard) = owned_shard() {
            let share = &self.shards[shard][counter];
            if let before @ 1.. = share.load(Ordering::Relaxed) {
                return share.store(before + 1, Ordering::Release);
            }
        }
        self.increment_atomically(counter);
    }

    /// For a shared shard, and for a shard's first increment, which makes sums visit it.
    #[cold]
    fn increment_atomically(&self, counter: usize) {
        let shard = current_shard();
        if self.shards_used.load(Ordering::Relaxed) <= shard {
            self.shards_used.fetch_max(shard + 1, Ordering::Relaxed);
        }
        self.shards[shard][counter].fetch_add(1, Ordering::Release);
    }

    /// The total of a counter. What happened before a counted increment is visible afterwards.
    pub fn sum(&self, counter: usize) -> u64 {
        let shards = &self.shards[..self.shards_used.load(Ordering::Relaxed)];
        shards.iter().map(|shard| shard[counter].load(Ordering::Acquire)).sum()
    }
}

impl<const N: usize> Default for ShardedCounters<N> {
    fn default() -> Self {
        let shard = |_| CachePadded::new(array::from_fn(|_| AtomicU64::new(0)));
        Self { shards: array::from_fn(shard), shards_used: AtomicUsize::new(0) }
    }
}
