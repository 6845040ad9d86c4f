//! Drains that take some pages of the inbox and pass over others.

use super::*;
use crate::harness::{beside, model, race};

/// Two pages of drained timers that are far off: `a` and `b` on one, `c` and `d` on the other.
fn two_pages(timers: &Timers) -> [Owner; 4] {
    let owners = ['a', 'b', 'c', 'd'].map(|name| insert(timers, name, 99));
    drain(timers);
    owners
}

/// As `two_pages`, but a poll at 10 drains the page of `c`, and passes over `a` at 50.
fn a_far_page_and_a_near_one(timers: &Timers) -> [Owner; 4] {
    let [a, b, c, d] = two_pages(timers);
    assert!(a.timer().move_to(50) && c.timer().move_to(10));
    [a, b, c, d]
}

#[test]
fn a_near_timer_on_a_page_that_is_being_passed_over_is_not_late() {
    model(3, || {
        let timers = timers();
        let [_a, b, _c, _d] = a_far_page_and_a_near_one(&timers);
        race(|| b.timer().move_to(20), || assert!(fire(&timers, 10)));
        assert!(timers.next_due() <= 20);
        assert_eq!(fire_all(&timers, 20), "cb");
        assert_eq!(fire_all(&timers, 50), "cba");
    });
}

#[test]
fn marking_a_far_page_again_does_not_hide_a_near_timer_on_another() {
    model(3, || {
        let timers = timers();
        let [_a, _b, _c, d] = a_far_page_and_a_near_one(&timers);
        race(|| d.timer().move_to(20), || assert!(fire(&timers, 10)));
        assert!(timers.next_due() <= 20);
        assert_eq!(fire_all(&timers, 20), "cd");
        assert_eq!(fire_all(&timers, 50), "cda");
    });
}

#[test]
fn a_mark_that_relies_on_a_minimum_which_is_being_reset_is_not_lost() {
    model(3, || {
        let timers = timers();
        let [_a, _b, c, d] = two_pages(&timers);
        c.timer().move_to(10);
        race(|| d.timer().move_to(20), || assert!(fire(&timers, 10)));
        assert!(timers.next_due() <= 20);
        assert_eq!(fire_all(&timers, 20), "cd");
    });
}

#[test]
fn a_mark_that_relies_on_a_minimum_which_another_has_just_lowered_is_not_lost() {
    model(2, || {
        let timers = timers();
        let [a, b, _c, _d] = a_far_page_and_a_near_one(&timers);
        let callers = || beside(|| a.timer().move_to(20), || b.timer().move_to(30));
        race(callers, || assert!(fire(&timers, 10)));
        assert_eq!(fire_all(&timers, 30), "cab");
    });
}

#[test]
fn a_timer_on_a_page_that_was_passed_over_is_not_overtaken() {
    let order = model(2, || {
        let timers = timers();
        let [_a, b, _c, d] = a_far_page_and_a_near_one(&timers);
        race(|| b.timer().move_to(4) && d.timer().move_to(5), || assert!(fire(&timers, 10)));
        fire_all(&timers, 10)
    });
    assert_eq!(order, ["bdc", "cbd"]);
}

#[test]
fn next_due_is_not_late_for_a_page_that_is_being_passed_over() {
    model(3, || {
        let timers = timers();
        let _owners = a_far_page_and_a_near_one(&timers);
        let (next_due, _) = race(|| timers.next_due(), || fire(&timers, 10));
        assert!(next_due <= 50, "nothing is said to be due until {next_due}");
    });
}

#[test]
fn a_mark_is_not_lost_while_a_trim_goes_from_page_to_page() {
    model(2, || {
        let timers = timers();
        let [a, b, c, _d] = two_pages(&timers);
        assert!(a.timer().move_to(50) && c.timer().move_to(60));
        // Slots that overflow the cache ask for the trim.
        let spares = [(); 4].map(|()| insert(&timers, 'x', front::NEVER));
        spares.into_iter().for_each(|spare| assert!(cancel(&spare)));
        assert_eq!(timers.next_due(), 0);
        race(|| b.timer().move_to(20), || (0..2).for_each(|_| assert!(!fire(&timers, 0))));
        assert_eq!(fire_all(&timers, 20), "b");
        assert_eq!(fire_all(&timers, 60), "bac");
    });
}

#[test]
fn a_mark_in_a_second_segment_is_not_lost_during_a_drain() {
    model(3, || {
        let timers = timers();
        let [a, _b, _c, _d] = two_pages(&timers);
        let [e, f] = ['e', 'f'].map(|name| insert(&timers, name, 99));
        drain(&timers);
        assert!(a.timer().move_to(10) && e.timer().move_to(10));
        race(|| f.timer().move_to(20), || assert!(fire(&timers, 10)));
        assert_eq!(fire_all(&timers, 20), "aef");
    });
}

#[test]
fn a_backlog_is_drained_or_seen_by_the_sleeper_or_wakes_it() {
    let was_woken = model(3, || {
        let timers = timers();
        // Under loom the fourth dirty page makes a backlog. Its own deadline would wake nobody.
        let _three_pages = [(); 6].map(|()| insert(&timers, 'x', 50));
        let (_a, sleeps_for) = beside(|| insert(&timers, 'a', 99), || go_to_sleep(&timers));
        // Only a drain withdraws the request to look at once.
        let was_drained = timers.next_due() > 0;
        assert!(was_drained || sleeps_for == 0 || was_woken(&timers));
        was_woken(&timers)
    });
    assert_eq!(was_woken, [false, true]);
}
