//! Keys, values and hooks that panic, collide or call back.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::panic::{catch_unwind, resume_unwind};
use std::sync::{Arc, Weak};

use scheduled_pool::{Builder, TimerMap};

use crate::support::*;
use crate::{OnDrop, logged_map, on_drop};

thread_local! {
    /// On this thread, hashing or comparing the `Key` with this number panics.
    static BAD_HASH: Cell<Option<u32>> = const { Cell::new(None) };
    static BAD_EQ: Cell<Option<u32>> = const { Cell::new(None) };
}

/// All keys have one hash, so they share a table.
#[derive(Clone, Debug, Eq)]
struct Key(u32);

impl Hash for Key {
    fn hash<H: Hasher>(&self, _: &mut H) {
        if BAD_HASH.get() == Some(self.0) {
            resume_unwind(Box::new("in `Hash`"));
        }
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        if BAD_EQ.get() == Some(self.0) {
            resume_unwind(Box::new("in `Eq`"));
        }
        self.0 == other.0
    }
}

#[test]
fn keys_with_one_hash_each_expire_at_their_own_deadline() {
    let (pool, clock) = manual_pool(1);
    let (map, expired) = logged_map(&pool);
    for number in (1..=50).rev() {
        map.insert(Key(number), (), secs(number.into())).unwrap();
    }
    for number in 1..=50 {
        clock.advance(secs(1));
        assert_eq!(expired.entries()[number as usize - 1..], [(Key(number), ())]);
    }
}

#[test]
fn a_hash_that_panics_while_the_table_grows_loses_no_other_entry() {
    let (pool, clock) = manual_pool(1);
    let (map, expired) = logged_map(&pool);
    map.insert(Key(0), (), HOUR).unwrap();
    let mut panics = 0;
    // Removing as well leaves tombstones, which a rehash clears without growing.
    for number in 1..500 {
        BAD_HASH.set(Some(0));
        let result = catch_unwind(|| map.insert(Key(number), (), HOUR).unwrap());
        BAD_HASH.set(None);
        if result.is_err() {
            panics += 1;
            assert_eq!(map.insert(Key(number), (), HOUR).unwrap(), None);
        }
        if number > 40 {
            assert_eq!(map.remove(&Key(number - 40)), Some(()));
        }
    }
    assert!(panics > 0);
    assert_eq!((map.len(), pool.stats().pending), (41, 41));
    clock.advance(HOUR);
    assert_eq!(expired.entries().len(), 41);
}

#[test]
fn a_hash_that_panics_while_the_table_shrinks_loses_no_entry() {
    let (pool, _clock) = manual_pool(1);
    let (map, _) = logged_map(&pool);
    for number in 0..100 {
        map.insert(Key(number), number, HOUR).unwrap();
    }
    BAD_HASH.set(Some(0));
    for number in 1..100 {
        assert_eq!(map.remove(&Key(number)), Some(number));
    }
    BAD_HASH.set(None);
    assert_eq!(map.remove(&Key(0)), Some(0));
}

#[test]
fn a_panic_in_eq_or_clone_leaves_the_map_usable() {
    struct Unclonable;
    impl Clone for Unclonable {
        fn clone(&self) -> Self {
            panic!("in `Clone`")
        }
    }

    let (pool, clock) = manual_pool(1);
    let map = TimerMap::new(&pool, |_, _| {});
    map.insert(Key(0), Unclonable, HOUR).unwrap();
    assert!(catch_unwind(|| map.get(&Key(0))).is_err());
    BAD_EQ.set(Some(0));
    assert!(catch_unwind(|| map.insert(Key(1), Unclonable, HOUR)).is_err());
    assert!(catch_unwind(|| map.remove(&Key(0))).is_err());
    BAD_EQ.set(None);
    assert_eq!((map.len(), pool.stats().pending), (1, 1));
    clock.advance(HOUR);
    assert!(map.is_empty());
}

#[test]
fn a_key_whose_destructor_panics_still_gives_up_its_value() {
    #[derive(PartialEq, Eq, Hash)]
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in a destructor");
        }
    }

    let (pool, _clock) = manual_pool(1);
    let map = TimerMap::new(&pool, |_, _| {});
    map.insert(Bomb, 1, HOUR).unwrap();
    assert_eq!(map.insert(Bomb, 2, HOUR).unwrap(), Some(1));
    assert_eq!(map.remove::<Bomb>(&std::mem::ManuallyDrop::new(Bomb)), Some(2));
}

#[test]
fn a_panic_in_on_expiry_costs_only_that_entry() {
    let (reports, expired) = (Log::new(), Log::new());
    let (report, log) = (reports.task(()), expired.clone());
    let (pool, clock) = build_manual(Builder::default().on_panic(move |_, _| report()));
    let map = TimerMap::new(&pool, move |key: Key, ()| {
        assert_ne!(key.0, 1);
        log.push(key.0);
    });
    map.insert(Key(1), (), secs(1)).unwrap();
    map.insert(Key(2), (), secs(2)).unwrap();
    clock.advance(HOUR);
    assert_eq!((expired.entries(), reports.entries().len(), map.len()), (vec![2], 1, 0));
}

#[test]
fn on_expiry_finds_its_key_gone_and_can_insert_it_again() {
    let ((pool, clock), replaced) = (manual_pool(1), Log::new());
    let map = Arc::new_cyclic(|map: &Weak<TimerMap<u8, u32>>| {
        let (map, log) = (map.clone(), replaced.clone());
        TimerMap::new(&pool, move |key, count| {
            log.push(map.upgrade().unwrap().insert(key, count + 1, secs(1)).unwrap());
        })
    });
    map.insert(1, 0, secs(1)).unwrap();
    clock.advance(secs(3));
    assert_eq!((map.get(&1), replaced.entries()), (Some(3), vec![None; 3]));
}

#[test]
fn a_values_destructor_can_use_the_map_however_the_value_leaves() {
    let ((pool, clock), seen) = (manual_pool(1), Log::new());
    let map = TimerMap::<u8, OnDrop>::new(&pool, |_, _| {});
    let insert = || {
        let (reader, log) = (map.clone(), seen.clone());
        drop(map.insert(1, on_drop(move || log.push(reader.contains_key(&1))), secs(1)));
    };
    insert();
    insert();
    map.remove(&1);
    insert();
    map.drain();
    insert();
    clock.advance(secs(1));
    pool.shutdown();
    insert();
    assert_eq!(seen.entries(), [true, false, false, false, false]);
}
