//! Timers fire by deadline and then by order of insertion, however they reach the driver.

use loom::sync::atomic::Ordering::{Acquire, Release};

use super::*;
use crate::harness::{beside, model, race};

#[test]
fn a_drain_does_not_show_a_later_move_without_an_earlier_one() {
    model(2, || {
        let timers = timers();
        // Two pages, which are drained one after the other. `x` gives the driver cause to.
        let [a, _, b, x] = ['a', '_', 'b', 'x'].map(|name| insert(&timers, name, 99));
        drain(&timers);
        x.timer().move_to(30);
        race(|| a.timer().move_to(10) && b.timer().move_to(20), || fire(&timers, 30));
        assert_eq!(fire_all(&timers, 30).replace('x', ""), "ab");
    });
}

#[test]
fn ties_fire_in_the_order_of_insertion() {
    model(3, || {
        let timers = timers();
        let _fills_half_a_page = insert(&timers, 'x', 99);
        race(|| ['a', 'b'].map(|name| insert(&timers, name, 10)), || fire(&timers, 10));
        assert_eq!(fire_all(&timers, 10), "ab");
    });
}

#[test]
fn ties_keep_their_order_across_threads() {
    let was_ordered = model(5, || {
        let timers = timers();
        let inserted = AtomicBool::new(false);
        let first = || (insert(&timers, 'a', 10), inserted.store(true, Release));
        let second = || inserted.load(Acquire).then(|| insert(&timers, 'b', 10));
        let (_a, b) = race(first, second);
        assert_eq!(fire_all(&timers, 10), if b.is_some() { "ab" } else { "a" });
        b.is_some()
    });
    assert_eq!(was_ordered, [false, true]);
}

#[test]
fn an_overlapping_insertion_does_not_upset_the_order_of_two_others() {
    model(1, || {
        let timers = timers();
        race(|| ['a', 'b'].map(|name| insert(&timers, name, 10)), || insert(&timers, 'x', 10));
        assert_eq!(fire_all(&timers, 10).replace('x', ""), "ab");
    });
}

#[test]
fn a_timer_that_is_drained_late_goes_ahead_of_timers_that_are_sorted_already() {
    let order = model(5, || {
        let timers = timers();
        let [_a, _b, c] = [('a', 10), ('b', 10), ('c', 99)].map(|(n, at)| insert(&timers, n, at));
        assert!(fire(&timers, 10));
        let moved = AtomicBool::new(false);
        let move_first = || (c.timer().move_to(5), moved.store(true, Release));
        let (_, (knew, _)) = race(move_first, || (moved.load(Acquire), fire(&timers, 10)));
        let order = fire_all(&timers, 10);
        assert!(!knew || order == "acb");
        order
    });
    assert_eq!(order, ["abc", "acb"]);
}

#[test]
fn a_reused_slot_does_not_inherit_the_old_timers_sequence_number() {
    let order = model(3, || {
        let timers = timers();
        let [x, a, _b] = ['x', 'a', 'b'].map(|name| insert(&timers, name, 10));
        let spare = ended_timer(&timers);
        assert!(fire(&timers, 10));
        let cancel_and_replace = || {
            cancel(&a);
            replace(&timers, a, spare, 'c', 10)
        };
        let ((_c, is_reused), _) = beside(cancel_and_replace, || fire(&timers, 10));
        drop(x);
        format!("{} {is_reused}", fire_all(&timers, 10))
    });
    assert_eq!(order, ["xabc false", "xabc true", "xbc false", "xbc true"]);
}

#[test]
fn a_timer_found_through_a_stale_entry_does_not_overtake_an_earlier_move() {
    let order = model(2, || {
        let timers = timers();
        let (x, a) = (insert(&timers, 'x', 10), insert(&timers, 'a', 99));
        let (spare, _rest) = (ended_timer(&timers), insert(&timers, '_', NEVER));
        drain(&timers);
        let cancel_and_replace = || {
            cancel(&x);
            // On another thread, so that its fences do not publish the insertion.
            beside(|| (), || a.timer().move_to(5));
            replace(&timers, x, spare, 'b', 10)
        };
        let ((_b, is_reused), _) = race(cancel_and_replace, || fire(&timers, 10));
        format!("{} {is_reused}", fire_all(&timers, 10))
    });
    assert_eq!(order, ["ab false", "ab true", "xab false", "xab true"]);
}

#[test]
fn what_a_series_inserts_comes_after_it_among_ties() {
    let ran = model(3, || {
        let timers = timers();
        // A stale entry lets the driver find the series before its insertion has returned.
        let _keeps_its_slot = insert(&timers, 'x', 99);
        let old = insert(&timers, 'y', 10);
        drain(&timers);
        cancel(&old);
        drop(old);
        let run = || {
            let run = claim(&timers, 10)?;
            let a = insert(&timers, 'a', 10 + PERIOD);
            drain(&timers);
            run.fire();
            Some(a)
        };
        let (_series, a) = beside(|| insert_series(&timers, 10), run);
        assert_eq!(fire_all(&timers, 10 + PERIOD), if a.is_some() { "ssa" } else { "ss" });
        a.is_some()
    });
    assert_eq!(ran, [false, true]);
}

#[test]
fn a_timer_that_is_moved_away_and_back_does_not_overtake_an_earlier_one() {
    let order = model(3, || {
        let timers = timers();
        let (e, x) = (insert(&timers, 'e', 10), insert(&timers, 'x', 99));
        drain(&timers);
        let away_and_back =
            || e.timer().move_to(90) && x.timer().move_to(5) && e.timer().move_to(10);
        let (was_moved, _) = race(away_and_back, || fire(&timers, 10));
        let order = fire_all(&timers, 10);
        assert_eq!(order, if was_moved { "xe" } else { "e" });
        order
    });
    assert_eq!(order, ["e", "xe"]);
}

#[test]
fn a_timer_that_a_stale_entry_finds_half_inserted_fires_once() {
    let fired_at_once = model(2, || {
        let timers = timers();
        // Two freed slots are worth taking back, and the wheel still has their entries.
        let old = ['x', 'y'].map(|name| insert(&timers, name, 10));
        drain(&timers);
        free(old);
        let (_a, fired_at_once) = beside(|| insert(&timers, 'a', 10), || fire(&timers, 10));
        assert_eq!(fire_all(&timers, 10), "a");
        fired_at_once
    });
    assert_eq!(fired_at_once, [false, true]);
}

#[test]
fn a_reserved_timer_gives_way_to_an_older_one_that_is_moved_to_its_deadline() {
    let order = model(3, || {
        let timers = timers();
        let [a, b] = ['a', 'b'].map(|name| insert(&timers, name, 99));
        drain(&timers);
        // The driver may find `b` in the wheel while `a`, which comes first, is only in the inbox.
        assert!(b.timer().move_to(10));
        drain(&timers);
        let tie = || a.timer().move_to(10) && b.timer().move_to(10);
        let (b_was_waiting, _) = race(tie, || fire(&timers, 10));
        let order = fire_all(&timers, 10);
        assert!(!b_was_waiting || order == "ab");
        order
    });
    assert_eq!(order, ["ab", "ba"]);
}

#[test]
fn a_timer_can_be_cancelled_while_it_is_reserved_for_a_drain_of_ties() {
    let order = model(3, || {
        let timers = timers();
        let a = insert(&timers, 'a', 10);
        drain(&timers);
        let _b = insert(&timers, 'b', 10);
        let (was_cancelled, _) = race(|| cancel(&a), || fire(&timers, 10));
        let order = fire_all(&timers, 10);
        assert_eq!(order, if was_cancelled { "b" } else { "ab" });
        order
    });
    assert_eq!(order, ["ab", "b"]);
}
