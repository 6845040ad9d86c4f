//! Counters that threads add to without sharing a cache line.

use std::{array, fmt};

use crossbeam_utils::CachePadded;

use crate::stripe::Stripe;
use crate::sync::{AtomicU64, AtomicUsize, Ordering, STRIPES};

/// `N` counters that cost a plain store to raise, and a sum over the stripes to read.
pub struct Tally<const N: usize> {
    /// One row for each stripe, then one for all guests.
    rows: [CachePadded<[AtomicU64; N]>; STRIPES + 1],
    /// How many stripes have been written to, so that a sum need not visit them all.
    stripes_used: AtomicUsize,
}

impl<const N: usize> Tally<N> {
    /// Adds one to a counter. Returns the calling thread's share before that, to sample by.
    #[inline]
    pub fn raise(&self, counter: usize) -> u64 {
        if let Some(row) = Stripe::owned() {
            let share = &self.rows[row][counter];
            if let before @ 1.. = share.load(Ordering::Relaxed) {
                share.store(before + 1, Ordering::Release);
                return before;
            }
        }
        self.raise_slowly(counter)
    }

    /// For a guest, and for an owner's first time.
    #[cold]
    fn raise_slowly(&self, counter: usize) -> u64 {
        let stripe = Stripe::current();
        let row = if stripe.is_owned() { stripe.index() } else { STRIPES };
        if row < STRIPES {
            self.stripes_used.fetch_max(row + 1, Ordering::Relaxed);
        }
        self.rows[row][counter].fetch_add(1, Ordering::Release)
    }

    /// The total of a counter. What happened before a counted `raise` is visible afterwards.
    pub fn sum(&self, counter: usize) -> u64 {
        let rows = (0..self.stripes_used.load(Ordering::Relaxed)).chain([STRIPES]);
        rows.map(|row| self.rows[row][counter].load(Ordering::Acquire)).sum()
    }
}

impl<const N: usize> Default for Tally<N> {
    fn default() -> Self {
        let row = |_| CachePadded::new(array::from_fn(|_| AtomicU64::new(0)));
        Self { rows: array::from_fn(row), stripes_used: AtomicUsize::new(0) }
    }
}

impl<const N: usize> fmt::Debug for Tally<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries((0..N).map(|counter| self.sum(counter))).finish()
    }
}
