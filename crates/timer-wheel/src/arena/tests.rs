//! The paths that only contention between many threads would otherwise reach.

use std::collections::HashSet;

use super::*;

#[test]
fn a_thread_whose_shared_shard_is_locked_uses_another_and_then_the_pages() {
    let arena = Arena::new(());
    let shared = &arena.caches[OWNED_SHARDS..];
    let allocate = || arena.allocate_shared(&shared[0], Class::SMALLEST, NonNull::dangling());
    let mut slots = HashSet::new();

    let mut guards = vec![shared[0].local.lock()];
    slots.insert(allocate().unwrap());
    guards.extend(shared[1..].iter().map(|cache| cache.local.lock()));
    assert!(guards[0][0].slots.is_empty() && !guards[1][0].slots.is_empty());

    slots.extend((0..2 * GROUP).map(|_| allocate().unwrap()));
    assert_eq!(slots.len(), 1 + 2 * GROUP);
    // Each call has put back the slots that it did not need, and the next has found them.
    assert_eq!(arena.table.descriptors().count(), 2);
    assert!(arena.max_timers() <= 5 * GROUP);
}
