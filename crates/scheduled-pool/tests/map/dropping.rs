//! Dropping the map's last clone.

use std::time::Duration;

use scheduled_pool::TimerMap;

use crate::on_drop;
use crate::support::*;

#[test]
fn the_last_clone_cancels_the_timers_and_drops_everything() {
    let ((pool, _clock), drops) = (manual_pool(1), DropCounter::new());
    let on_expiry = drops.task();
    let map = TimerMap::new(&pool, move |_, _| on_expiry());
    for key in 0..100 {
        map.insert(key, drops.token(), HOUR).unwrap();
    }
    drop(map.clone());
    assert_eq!(drops.count(), 0);
    drop(map);
    assert_eq!((drops.count(), pool.stats().cancelled, pool.stats().pending), (101, 100, 0));
}

#[test]
fn it_does_not_wait_for_on_expiry() {
    let ((pool, clock), gate, drops) = (manual_pool(1), Gate::new(), DropCounter::new());
    let pass = gate.task();
    let map = TimerMap::new(&pool, move |_, _| pass());
    map.insert(1, drops.token(), Duration::ZERO).unwrap();
    gate.wait_reached();
    drop(map);
    assert_eq!(drops.count(), 0);
    gate.open();
    clock.advance(Duration::ZERO);
    assert_eq!(drops.count(), 1);
}

#[test]
fn an_expiring_value_can_hold_the_last_clone() {
    let ((pool, clock), drops) = (manual_pool(1), DropCounter::new());
    let map = TimerMap::<u8, Box<dyn Send>>::new(&pool, |_, _| {});
    map.insert(1, Box::new(map.clone()), secs(1)).unwrap();
    map.insert(2, Box::new(drops.token()), HOUR).unwrap();
    drop(map);
    assert_eq!(drops.count(), 0);
    clock.advance(secs(1));
    assert_eq!((drops.count(), pool.stats().pending), (1, 0));
}

#[test]
fn destructors_that_panic_cost_no_other_entry() {
    let ((pool, _clock), dropped) = (manual_pool(1), Log::new());
    let map = TimerMap::new(&pool, |_, _| {});
    for key in 0..10 {
        let log = dropped.task(());
        let value = on_drop(move || {
            log();
            panic!("in a destructor");
        });
        map.insert(key, value, HOUR).unwrap();
    }
    drop(map);
    assert_eq!((dropped.entries().len(), pool.stats().pending), (10, 0));
}
