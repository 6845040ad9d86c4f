//! Each call on its own.

use std::cell::Cell;
use std::error::Error;
use std::time::Duration;

use scheduled_pool::{Refused, ScheduleError, TimerMap};

use crate::logged_map;
use crate::support::*;

#[test]
fn an_entry_expires_at_its_deadline_and_not_before() {
    let (pool, clock) = manual_pool(1);
    let (map, expired) = logged_map(&pool);
    assert_eq!(map.insert(1, "a", secs(5)).unwrap(), None);
    clock.advance(secs(5) - Duration::from_nanos(1));
    assert_eq!((map.get(&1), map.remaining(&1)), (Some("a"), Some(Duration::from_nanos(1))));
    clock.advance(Duration::from_nanos(1));
    assert_eq!(expired.entries(), [(1, "a")]);
    assert_eq!((map.get(&1), map.remaining(&1), map.len()), (None, None, 0));
}

#[test]
fn an_overdue_entry_stays_until_a_worker_takes_it() {
    let (pool, clock) = manual_pool(1);
    let (map, expired) = logged_map(&pool);
    let blocker = block_worker(&pool);
    map.insert(1, "a", secs(1)).unwrap();
    clock.jump(HOUR);
    assert_eq!(map.remaining(&1), Some(Duration::ZERO));
    assert_eq!(map.remove(&1), Some("a"));
    blocker.release();
    clock.advance(HOUR);
    assert_eq!(expired.entries(), []);
}

#[test]
fn a_delay_too_long_to_represent_never_ends_and_can_be_reset() {
    let (pool, clock) = manual_pool(1);
    let (map, expired) = logged_map(&pool);
    map.insert(1, "a", Duration::MAX).unwrap();
    clock.advance(1000 * HOUR);
    assert_eq!(map.remaining(&1), Some(Duration::MAX));
    assert!(map.reset(&1, secs(1)));
    clock.advance(secs(1));
    assert_eq!(expired.entries(), [(1, "a")]);
}

#[test]
fn keys_are_looked_up_by_their_borrowed_form() {
    let (pool, _clock) = manual_pool(1);
    let (map, _) = logged_map(&pool);
    map.insert("id".to_owned(), 1, HOUR).unwrap();
    assert!(map.contains_key("id") && map.reset("id", secs(1)));
    assert_eq!((map.get("id"), map.remaining("id")), (Some(1), Some(secs(1))));
    assert_eq!(map.remove("id"), Some(1));
}

#[test]
fn no_entry_is_lost_while_the_table_splits_and_merges() {
    const KEYS: u32 = 150_000;
    let (pool, clock) = manual_pool(2);
    let (map, expired) = logged_map(&pool);
    for key in 0..KEYS {
        map.insert(key, !key, HOUR).unwrap();
    }
    assert_eq!(map.len(), KEYS as usize);
    for key in 1000..KEYS {
        assert_eq!(map.remove(&key), Some(!key));
    }
    assert_eq!(map.len(), 1000);
    clock.advance(HOUR);
    let mut expired = expired.entries();
    expired.sort_unstable();
    assert_eq!(expired, Vec::from_iter((0..1000).map(|key| (key, !key))));
    assert!(map.is_empty());
}

#[test]
fn the_types_ask_little_of_keys_and_values() {
    struct Opaque(Cell<u8>);
    fn is_shareable(_: &(impl Clone + Send + Sync)) {}

    let (pool, _clock) = manual_pool(1);
    let map = TimerMap::new(&pool, |_: u8, _: Opaque| {});
    is_shareable(&map);
    assert_eq!(format!("{map:?}"), "TimerMap { len: 0, .. }");

    let refused = Refused { key: (), value: Opaque(Cell::new(7)), error: ScheduleError::ShutDown };
    let error: &dyn Error = &refused;
    assert_eq!(error.to_string(), "the entry was refused: the pool is shut down");
    assert_eq!(refused.value.0.get(), 7);
}
