//! The hand-over of new deadlines to the driver, and to a driver that is going to sleep.

use super::*;
use crate::harness::{beside, model, race};

#[test]
fn an_insertion_during_a_drain_is_not_lost() {
    model(5, || {
        let timers = timers();
        let _a = insert(&timers, 'a', 20);
        let (_b, ()) = race(|| insert(&timers, 'b', 10), || drain(&timers));
        assert!(timers.next_due() <= 10);
        assert_eq!(fire_all(&timers, 10), "b");
    });
}

#[test]
fn a_move_to_earlier_during_a_drain_is_not_lost() {
    model(5, || {
        let timers = timers();
        let a = insert(&timers, 'a', 20);
        race(|| a.timer().move_to(10), || drain(&timers));
        assert!(timers.next_due() <= 10);
        assert_eq!(fire_all(&timers, 10), "a");
    });
}

#[test]
fn a_move_that_finds_its_page_dirty_is_not_lost() {
    model(5, || {
        let timers = timers();
        let a = insert(&timers, 'a', 30);
        drain(&timers);
        let _b = insert(&timers, 'b', 10);
        race(|| a.timer().move_to(20), || drain(&timers));
        assert_eq!(fire_all(&timers, 20), "ba");
    });
}

#[test]
fn two_callers_and_a_drain_lose_nothing() {
    model(2, || {
        let timers = timers();
        let [a, b] = ['a', 'b'].map(|name| insert(&timers, name, 30));
        drain(&timers);
        let callers = || beside(|| a.timer().move_to(10), || b.timer().move_to(20));
        race(callers, || drain(&timers));
        assert_eq!(fire_all(&timers, 20), "ab");
    });
}

#[test]
fn what_one_drain_leaves_half_cleared_hides_nothing_from_the_next() {
    model(3, || {
        let timers = timers();
        let [a, b] = ['a', 'b'].map(|name| insert(&timers, name, 30));
        drain(&timers);
        let callers = || a.timer().move_to(10) && b.timer().move_to(20);
        race(callers, || (0..2).for_each(|_| drain(&timers)));
        assert_eq!(fire_all(&timers, 20), "ab");
    });
}

#[test]
fn next_due_is_not_late_during_a_drain() {
    model(5, || {
        let timers = timers();
        let _a = insert(&timers, 'a', 10);
        race(|| assert!(timers.next_due() <= 10), || drain(&timers));
    });
}

/// Checks that `publish`, which makes a timer due at 10, reaches a driver that is going to sleep.
fn reaches_the_sleeper<T>(timers: &Timers, publish: impl FnOnce() -> T) -> bool {
    let (sleeps_for, _published) = race(|| go_to_sleep(timers), publish);
    assert!(sleeps_for <= 10 || was_woken(timers), "the driver sleeps for {sleeps_for}");
    was_woken(timers)
}

#[test]
fn an_insertion_is_seen_by_the_sleeper_or_wakes_it() {
    let woken = model(5, || {
        let timers = timers();
        let _a = insert(&timers, 'a', 20);
        reaches_the_sleeper(&timers, || insert(&timers, 'b', 10))
    });
    assert_eq!(woken, [false, true]);
}

#[test]
fn a_move_is_seen_by_the_sleeper_or_wakes_it() {
    let woken = model(5, || {
        let timers = timers();
        let a = insert(&timers, 'a', 20);
        reaches_the_sleeper(&timers, || a.timer().move_to(10))
    });
    assert_eq!(woken, [false, true]);
}

#[test]
fn rearming_is_seen_by_the_sleeper_or_wakes_it() {
    let woken = model(5, || {
        let timers = timers();
        let _series = insert_series(&timers, 0);
        let run = claim(&timers, 0).unwrap();
        reaches_the_sleeper(&timers, || run.fire())
    });
    assert_eq!(woken, [false, true]);
}
