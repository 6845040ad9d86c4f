//! Models of a `Sleep` against the thread that fires it. The manual clock makes that thread ours;
//! a sleep of the system's clock is the same code, and `thread` has the models of its thread.

mod block_on;
mod thread;

use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::Duration;

use scheduled_pool::{Clock, ManualClock, Sleep};

use crate::harness::*;

const SECOND: Duration = Duration::from_secs(1);

fn sleep_for(delay: Duration) -> (Sleep, ManualClock) {
    let manual = ManualClock::new();
    (Clock::from(manual.clone()).sleep(delay), manual)
}

fn is_ready(sleep: &mut Sleep, waker: &Waker) -> bool {
    Pin::new(sleep).poll(&mut Context::from_waker(waker)).is_ready()
}

#[test]
fn a_first_poll_is_ready_or_is_woken() {
    let was_ready = model(3, || {
        let ((mut sleep, manual), wakes) = (sleep_for(SECOND), Wakes::new());
        let (was_ready, ()) = race(|| is_ready(&mut sleep, &wakes.waker()), || manual.jump(SECOND));
        assert!(was_ready || wakes.count() == 1);
        assert!(is_ready(&mut sleep, Waker::noop()));
        was_ready
    });
    assert_eq!(was_ready, [false, true]);
}

#[test]
fn a_poll_with_a_new_waker_is_ready_or_that_waker_is_woken() {
    let was_ready = model(3, || {
        let ((mut sleep, manual), old, new) = (sleep_for(SECOND), Wakes::new(), Wakes::new());
        assert!(!is_ready(&mut sleep, &old.waker()));
        let (was_ready, ()) = race(|| is_ready(&mut sleep, &new.waker()), || manual.jump(SECOND));
        assert!(was_ready || (old.count(), new.count()) == (0, 1));
        was_ready
    });
    assert_eq!(was_ready, [false, true]);
}

#[test]
fn a_postponed_sleep_is_not_early_and_its_waker_is_woken_once() {
    let early_wakes = model(2, || {
        let ((mut sleep, manual), wakes) = (sleep_for(SECOND), Wakes::new());
        let later = manual.now() + 2 * SECOND;
        assert!(!is_ready(&mut sleep, &wakes.waker()));
        race(|| sleep.reset_at(later), || manual.jump(SECOND));
        let early_wakes = wakes.count();
        if early_wakes > 0 {
            assert!(!is_ready(&mut sleep, &wakes.waker()));
        }
        unexplored(|| manual.jump(SECOND));
        assert_eq!(wakes.count(), early_wakes + 1);
        assert!(is_ready(&mut sleep, Waker::noop()));
        early_wakes
    });
    assert_eq!(early_wakes, [0, 1]);
}

#[test]
fn a_sleep_that_is_moved_to_where_the_clock_is_going_is_woken() {
    model(2, || {
        let ((mut sleep, manual), wakes) = (sleep_for(Duration::MAX), Wakes::new());
        let deadline = manual.now() + SECOND;
        assert!(!is_ready(&mut sleep, &wakes.waker()));
        race(|| sleep.reset_at(deadline), || manual.jump(SECOND));
        assert_eq!(wakes.count(), 1);
        assert!(is_ready(&mut sleep, Waker::noop()));
    });
}

#[test]
fn a_new_sleep_for_where_the_clock_is_going_ends() {
    model(2, || {
        let manual = ManualClock::new();
        let (clock, deadline) = (Clock::from(manual.clone()), manual.now() + SECOND);
        let (mut sleep, ()) = race(|| clock.sleep_until(deadline), || manual.advance(SECOND));
        assert!(is_ready(&mut sleep, Waker::noop()));
    });
}

#[test]
fn a_sleep_that_is_dropped_as_it_fires_frees_its_waker_and_its_slot() {
    let wakes = model(2, || {
        let ((mut sleep, manual), wakes) = (sleep_for(SECOND), Wakes::new());
        assert!(!is_ready(&mut sleep, &wakes.waker()));
        race(|| drop(sleep), || manual.jump(SECOND));
        assert_eq!(std::sync::Arc::strong_count(&wakes), 1);
        wakes.count()
    });
    assert_eq!(wakes, [0, 1]);
}
