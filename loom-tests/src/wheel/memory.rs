//! Slots and pages: who frees them, who gets them next, and when they go back to the system.

use timer_wheel::front::{NEVER, Outcome};

use super::*;
use crate::harness::{beside, mapped_pages, model, race};

/// Three pages of timers. The first page is never trimmed, so two timers that stay fill it first.
fn burst(timers: &Timers) -> Vec<Owner> {
    (0..2).for_each(|_| drop(insert(timers, 'k', NEVER)));
    let owners = (0..6).map(|_| insert(timers, 'x', 99)).collect();
    drain(timers);
    owners
}

#[test]
fn the_last_reference_frees_a_slot_for_reuse() {
    let pages = model(5, || {
        let timers = timers();
        let [a, _b] = ['a', 'b'].map(|name| insert(&timers, name, 10));
        let (spare, _rest) = (ended_timer(&timers), insert(&timers, 'x', NEVER));
        let other = a.timer().clone();
        let cancel_and_leave = move || drop(other.cancel());
        let (_, (_c, is_reused)) = race(cancel_and_leave, || replace(&timers, a, spare, 'c', 10));
        assert_eq!(fire_all(&timers, 10), "bc");
        (is_reused, mapped_pages())
    });
    assert_eq!(pages, [(false, 3), (true, 2)]);
}

#[test]
fn two_threads_that_add_a_page_get_different_slots() {
    model(3, || {
        let timers = timers();
        let _full = ['x', 'y'].map(|name| insert(&timers, name, NEVER));
        let queue = |name| timers.insert_queued(Once(name, Token::new())).unwrap();
        let ((_a, a), (_b, b)) = race(|| queue('a'), || queue('b'));
        [a, b].into_iter().for_each(|job| job.start().unwrap().fire());
        assert_eq!(fire_all(&timers, 0), "ab");
    });
}

#[test]
fn slots_that_go_back_to_their_page_can_be_taken_by_another_thread() {
    let outcomes = model(2, || {
        let timers = timers();
        // A cache holds two, so the others go to their page.
        let owners = [(); 4].map(|()| insert(&timers, 'x', NEVER));
        let addresses = owners.each_ref().map(|owner| owner.timer().address());
        let ((), a) = race(|| free(owners), || insert(&timers, 'a', 10));
        let _rest = ['b', 'c'].map(|name| insert(&timers, name, 10));
        assert_eq!(fire_all(&timers, 10), "abc");
        addresses.contains(&a.timer().address())
    });
    assert_eq!(outcomes, [false, true]);
}

#[test]
fn slots_that_go_back_while_their_page_is_searched_are_not_lost() {
    model(2, || {
        let timers = timers();
        let queue = || timers.insert_queued(Once('x', Token::new())).unwrap().0;
        let owners: Vec<_> = (0..4).map(|_| queue()).collect();
        let (_new, ()) = beside(queue, || free(owners));
        let pages = mapped_pages();
        // One slot is in use, and two stay in the other thread's cache.
        let _fill_every_page: Vec<_> = (3..2 * pages).map(|_| queue()).collect();
        assert_eq!(mapped_pages(), pages);
    });
}

#[test]
fn a_slot_that_joins_others_on_their_page_is_handed_over() {
    model(2, || {
        let timers = timers();
        let (even, odd): (Vec<_>, Vec<_>) =
            burst(&timers).into_iter().enumerate().partition(|(index, _)| index % 2 == 0);
        let [even, odd] = [even, odd].map(|half| half.into_iter().map(|(_, owner)| owner));
        free(even);
        race(|| free(odd), || insert(&timers, 'a', 10));
        assert_eq!(fire_all(&timers, 99), "a");
    });
}

#[test]
fn a_page_is_released_although_the_wheel_has_entries_for_it() {
    let pages_left = model(2, || {
        let timers = timers();
        let mut owners = burst(&timers);
        let last = owners.split_off(5);
        free(owners);
        race(|| free(last), || fire(&timers, 0));
        (0..3).for_each(|_| assert!(!fire(&timers, 99)));
        mapped_pages()
    });
    // The first page stays. So does the last, if its slot reaches a cache that was just flushed.
    assert_eq!(pages_left, [1, 2]);
}

#[test]
fn a_request_that_joins_an_earlier_one_has_its_slots_trimmed_too() {
    let outcomes = model(3, || {
        let timers = timers();
        let mut owners = burst(&timers);
        let last = owners.split_off(5);
        free(owners);
        // Here only a thread that requests a trim asks the host whether anyone polls.
        let was_asked = &timers.host().was_asked_if_polled;
        *was_asked.lock().unwrap() = false;
        race(|| free(last), || fire(&timers, 0));
        let was_requested = *was_asked.lock().unwrap();
        // A request that came too late to join is still owed.
        let was_joined = was_requested && timers.next_due() > 0;
        assert!(!was_joined || mapped_pages() == 1);
        was_joined
    });
    assert_eq!(outcomes, [false, true]);
}

#[test]
fn a_trim_does_not_take_the_page_of_a_new_timer() {
    let pages_trimmed = model(2, || {
        let timers = timers();
        free(burst(&timers));
        timers.host().is_polled.store(false, Relaxed);
        let before = mapped_pages();
        let (_a, ()) = race(|| insert(&timers, 'a', 10), || timers.stop_polling());
        let is_trimmed = mapped_pages() < before;
        assert_eq!(fire_all(&timers, 99), "a");
        is_trimmed
    });
    assert!(pages_trimmed.contains(&true));
}

#[test]
fn a_trim_that_is_owed_is_seen_by_the_sleeper_or_wakes_it() {
    model(5, || {
        let timers = timers();
        let mut owners = burst(&timers);
        let overflow = owners.drain(..4);
        let (sleeps_for, ()) = race(|| go_to_sleep(&timers), || free(overflow));
        let was_made = mapped_pages() == 2;
        assert!(was_made || sleeps_for == 0 || was_woken(&timers));
    });
}

#[test]
fn a_trim_that_is_owed_is_made_although_the_last_poller_leaves() {
    model(3, || {
        let timers = timers();
        let mut owners = burst(&timers);
        let overflow = owners.drain(..4);
        let leave = || {
            timers.host().is_polled.store(false, Relaxed);
            timers.stop_polling();
        };
        race(leave, || free(overflow));
        assert_eq!(mapped_pages(), 2, "two of the four pages were free");
    });
}

#[test]
fn a_trim_that_is_owed_is_made_although_a_sweep_was_in_the_way() {
    model(2, || {
        let timers = timers();
        let mut owners = burst(&timers);
        timers.host().is_polled.store(false, Relaxed);
        let overflow = owners.drain(..4);
        race(|| timers.find(|_, _| false), || free(overflow));
        assert_eq!(mapped_pages(), 2, "two of the four pages were free");
    });
}

#[test]
fn the_last_handle_or_the_last_clone_frees_everything() {
    model(3, || {
        let timers = timers();
        let a = insert(&timers, 'a', 10);
        let leave = move || a.timer().host().token.touch();
        race(leave, || drop(timers));
        assert_eq!(Token::live(), 0);
    });
}

#[test]
fn of_two_handles_on_one_page_the_later_frees_everything() {
    model(5, || {
        let timers = timers();
        let [a, b] = ['a', 'b'].map(|name| insert(&timers, name, NEVER));
        drop(timers);
        race(|| drop(a), || drop(b));
        assert_eq!((mapped_pages(), Token::live()), (0, 0));
    });
}

#[test]
fn a_cancel_can_race_the_last_clone() {
    model(2, || {
        let timers = timers();
        let a = insert(&timers, 'a', 10);
        let leave = move || cancel(&a) && a.timer().host().is_polled();
        race(leave, || drop(timers));
        assert_eq!(Token::live(), 0);
    });
}

#[test]
fn the_last_clone_cancels_what_another_inserted() {
    model(5, || {
        let timers = timers();
        drop(insert(&timers, 'a', 10));
        let clone = timers.clone();
        let queue = move || clone.insert_queued(Once('b', Token::new())).unwrap();
        let ((b, _job), ()) = race(queue, || drop(timers));
        assert_eq!(b.timer().outcome(), Some(Outcome::Cancelled));
    });
}

#[test]
fn a_series_that_rearms_as_the_last_clone_goes_is_cancelled() {
    model(3, || {
        let timers = timers();
        let series = insert_series(&timers, 10);
        let run = claim(&timers, 10).unwrap();
        race(|| run.fire(), || drop(timers));
        assert_eq!(series.timer().outcome(), Some(Outcome::Cancelled));
    });
}

#[test]
fn a_handle_does_not_revive_timers_that_are_going() {
    let revived = model(3, || {
        let timers = timers();
        let a = insert(&timers, 'a', 10);
        let revive = || a.timer().timers().map(|timers| insert(&timers, 'b', 10));
        let (b, ()) = race(revive, || drop(timers));
        assert!(b.iter().chain([&a]).all(|owner| owner.timer().outcome().is_some()));
        b.is_some()
    });
    assert_eq!(revived, [false, true]);
}

#[test]
fn a_slot_that_is_freed_while_the_caches_are_flushed_is_not_lost() {
    model(2, || {
        let timers = timers();
        let mut owners = burst(&timers);
        let last = owners.pop().unwrap();
        assert!(cancel(&last));
        // Another thread requests a trim, and we leave one slot in the list that `last` will join.
        free(owners.pop());
        beside(|| (), || free(owners.drain(..)));
        beside(|| drop(last), || fire(&timers, 0));
        drop((owners, timers));
        assert_eq!(mapped_pages(), 0);
    });
}

#[test]
fn a_slot_that_is_freed_while_the_caches_are_closed_is_not_lost() {
    model(3, || {
        let timers = timers();
        let [a, b] = ['a', 'b'].map(|name| insert(&timers, name, NEVER));
        assert!(cancel(&a));
        free([b]);
        race(|| drop(a), || drop(timers));
        assert_eq!((mapped_pages(), Token::live()), (0, 0));
    });
}
