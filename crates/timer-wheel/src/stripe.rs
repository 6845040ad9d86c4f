//! Per-thread state without per-thread storage.
//!
//! A thread owns one stripe number from its first call until it exits, and may use that stripe of
//! any structure with plain loads and stores. The number passes to the next thread through a
//! release and an acquire on one bitmap. Threads that find none left are guests: they take the
//! slower, shared way, through the upper half of the stripes.

use std::cell::Cell;

use crate::sync::{Ordering, STRIPES, owned_stripes, scatter, thread_local};

const UNASSIGNED: usize = usize::MAX;

/// Guests never come to the stripes below this.
const PRIVATE: usize = STRIPES / 2;

/// The calling thread's stripe: below `STRIPES` if it owns it, and up to twice that as a guest.
#[derive(Clone, Copy)]
pub(crate) struct Stripe(usize);

thread_local! {
    static CURRENT: Cell<usize> = const { Cell::new(UNASSIGNED) };
    static LEASE: Lease = const { Lease(Cell::new(None)) };
}

/// Gives the stripe back when its thread exits.
struct Lease(Cell<Option<usize>>);

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(index) = self.0.get() {
            // Later destructors of this thread go on as guests.
            let _ = CURRENT.try_with(|current| current.set(guest(index)));
            owned_stripes().fetch_and(!(1 << index), Ordering::Release);
        }
    }
}

impl Stripe {
    #[inline]
    pub(crate) fn current() -> Self {
        match CURRENT.try_with(Cell::get).unwrap_or(guest(0)) {
            UNASSIGNED => Self::assign(),
            index => Self(index),
        }
    }

    /// The index of the calling thread's stripe, if it owns one already. Hot paths leave the rest
    /// to their cold ones.
    #[inline(always)]
    pub(crate) fn owned() -> Option<usize> {
        CURRENT.try_with(Cell::get).ok().filter(|&index| index < STRIPES)
    }

    #[cold]
    fn assign() -> Self {
        let owned = LEASE.try_with(|lease| {
            let before =
                owned_stripes().fetch_update(Ordering::Acquire, Ordering::Relaxed, |bits| {
                    ((bits.trailing_ones() as usize) < STRIPES).then(|| bits | (bits + 1))
                });
            lease.0.set(before.ok().map(|bits| bits.trailing_ones() as usize));
            lease.0.get()
        });
        CURRENT.with(|current| {
            current.set(owned.ok().flatten().unwrap_or(guest(scatter(current))));
            Self(current.get())
        })
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 % STRIPES
    }

    #[inline]
    pub(crate) fn is_owned(self) -> bool {
        self.0 < STRIPES
    }

    /// Whether it is owned, and no guest shares it.
    #[inline]
    pub(crate) fn is_private(self) -> bool {
        self.0 < PRIVATE
    }
}

#[cfg_attr(scheduled_pool_loom, expect(clippy::modulo_one))]
const fn guest(number: usize) -> usize {
    STRIPES + PRIVATE + number % (STRIPES - PRIVATE)
}
