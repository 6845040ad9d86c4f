//! Per-thread state without per-thread storage.
//!
//! A thread owns one shard number from its first call until it exits, and may use that shard of any
//! structure with plain loads and stores. The number passes to the next thread through a release
//! and an acquire on one bitmap. Threads that find none left use one of a few shared shards, with
//! atomic operations.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;

use crate::sync::{Ordering, owned_shards, size, thread_local};

/// How many threads can own a shard at a time.
pub(super) const OWNED_SHARDS: usize = size(64, 2);
const SHARED_SHARDS: usize = size(8, 1);
pub(crate) const SHARDS: usize = OWNED_SHARDS + SHARED_SHARDS;

static NEXT_SHARED: AtomicUsize = AtomicUsize::new(0);

const UNASSIGNED: usize = usize::MAX;

thread_local! {
    static CURRENT: Cell<usize> = const { Cell::new(UNASSIGNED) };
    static OWNERSHIP: Ownership = const { Ownership(Cell::new(None)) };
}

/// Gives the shard back when its thread exits.
struct Ownership(Cell<Option<usize>>);

impl Drop for Ownership {
    fn drop(&mut self) {
        if let Some(shard) = self.0.get() {
            // Later destructors of this thread go on with a shared one.
            let _ = CURRENT.try_with(|current| current.set(OWNED_SHARDS));
            owned_shards().fetch_and(!(1 << shard), Ordering::Release);
        }
    }
}

/// The calling thread's shard. No other live thread has it if it is below [`OWNED_SHARDS`].
#[inline]
pub(crate) fn current_shard() -> usize {
    owned_shard().unwrap_or_else(|| assign() % SHARDS)
}

/// The shard that the calling thread owns, if it has been given one.
#[inline]
pub(crate) fn owned_shard() -> Option<usize> {
    CURRENT.try_with(Cell::get).ok().filter(|&shard| shard < OWNED_SHARDS)
}

/// The shard of a thread that owns none so far. On its first call it takes one if any is left.
#[cold]
#[cfg_attr(scheduled_pool_loom, expect(clippy::modulo_one))]
fn assign() -> usize {
    if let shared @ ..SHARDS = CURRENT.try_with(Cell::get).unwrap_or(OWNED_SHARDS) {
        return shared;
    }
    let lowest_clear = |bits: u64| bits.trailing_ones() as usize;
    let take = |bits| (lowest_clear(bits) < OWNED_SHARDS).then(|| bits | (bits + 1));
    let owned = OWNERSHIP.try_with(|ownership| {
        let before = owned_shards().try_update(Ordering::Acquire, Ordering::Relaxed, take);
        ownership.0.set(before.ok().map(lowest_clear));
        ownership.0.get()
    });
    let shared = || OWNED_SHARDS + NEXT_SHARED.fetch_add(1, Ordering::Relaxed) % SHARED_SHARDS;
    let shard = owned.ok().flatten().unwrap_or_else(shared);
    CURRENT.with(|current| current.set(shard));
    shard
}
