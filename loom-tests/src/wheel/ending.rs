//! The end of a timer, against those who wait for it and those who let go of it.

use std::task::Context;

use timer_wheel::front::State;

use super::*;
use crate::harness::{Wakes, beside, model, race};

/// A timer whose slot holds its owner's waker.
struct Alarm;

impl Payload<Observer> for Alarm {
    type Output = ();

    const KEEPS_WAKER: bool = true;

    fn fire(run: Running<Observer, Self>) {
        run.take().1.complete(());
    }
}

#[test]
fn an_owner_that_polls_is_ready_or_woken() {
    let was_ready = model(5, || {
        let (timers, wakes) = (timers(), Wakes::new());
        let mut a = insert(&timers, 'a', 10);
        let run = claim(&timers, 10).unwrap();
        let poll = || a.poll_end(&Context::from_waker(&wakes.waker())).is_ready();
        let (was_ready, ()) = race(poll, || run.fire());
        assert!(was_ready || wakes.count() == 1);
        was_ready
    });
    assert_eq!(was_ready, [false, true]);
}

#[test]
fn the_owners_latest_waker_is_the_one_woken() {
    model(5, || {
        let (timers, old, new) = (timers(), Wakes::new(), Wakes::new());
        let mut a = insert(&timers, 'a', 10);
        assert!(a.poll_end(&Context::from_waker(&old.waker())).is_pending());
        let run = claim(&timers, 10).unwrap();
        let poll = || a.poll_end(&Context::from_waker(&new.waker())).is_ready();
        let (was_ready, ()) = race(poll, || run.fire());
        assert!(was_ready || new.count() == 1);
    });
}

#[test]
fn two_first_waiters_are_both_woken() {
    model(5, || {
        let (timers, wakes) = (timers(), Wakes::new());
        let a = insert(&timers, 'a', 10);
        let watch = || a.timer().add_waiter(&wakes.waker());
        race(watch, watch);
        cancel(&a);
        assert_eq!(wakes.count(), 2);
    });
}

#[test]
fn every_waiter_sees_the_end_or_is_woken() {
    model(3, || {
        let (timers, first, second) = (timers(), Wakes::new(), Wakes::new());
        let a = insert(&timers, 'a', 10);
        let watch = |wakes: &std::sync::Arc<Wakes>| {
            a.timer().add_waiter(&wakes.waker());
            a.timer().outcome().is_some()
        };
        let (_, saw_end) = race(|| cancel(&a), || beside(|| watch(&first), || watch(&second)));
        assert!(saw_end.0 || first.count() == 1);
        assert!(saw_end.1 || second.count() == 1);
    });
}

#[test]
fn a_waiter_sees_a_stop_request_or_is_woken() {
    let saw_request = model(5, || {
        let (timers, wakes) = (timers(), Wakes::new());
        let a = insert(&timers, 'a', 10);
        let _run = claim(&timers, 10).unwrap();
        let watch = || {
            a.timer().add_waiter(&wakes.waker());
            a.timer().state() == State::Stopping
        };
        let (saw_request, ()) = race(watch, || drop(a.timer().cancel()));
        assert!(saw_request || wakes.count() == 1);
        saw_request
    });
    assert_eq!(saw_request, [false, true]);
}

#[test]
fn a_waiter_can_leave_during_the_end() {
    model(5, || {
        let (timers, wakes) = (timers(), Wakes::new());
        let a = insert(&timers, 'a', 10);
        let run = claim(&timers, 10).unwrap();
        let (waker, waiter) = (wakes.waker(), a.timer().clone());
        let leave = || a.timer().remove_waiter(&waker);
        race(|| waiter.add_waiter(&waker), leave);
        race(leave, || run.fire());
        assert!(wakes.count() <= 1);
    });
}

#[test]
fn a_visible_end_has_dropped_the_payload_and_left_the_output() {
    let saw_end = model(5, || {
        let (timers, token) = (timers(), Token::new());
        let drops = token.drops();
        let mut a = timers.insert(10, 0, Once('a', token)).unwrap();
        let run = claim(&timers, 10).unwrap();
        let take = || a.take().inspect(|_| assert_eq!(drops.get(), 1)).is_some();
        race(take, || run.fire()).0
    });
    assert_eq!(saw_end, [false, true]);
}

#[test]
fn an_output_is_dropped_once_whenever_its_owner_leaves() {
    model(5, || {
        let (timers, wakes) = (timers(), Wakes::new());
        let mut a = insert(&timers, 'a', 10);
        assert!(a.poll_end(&Context::from_waker(&wakes.waker())).is_pending());
        let run = claim(&timers, 10).unwrap();
        race(|| drop(a), || run.fire());
        drop((timers, wakes));
        assert_eq!(Token::live(), 0);
    });
}

#[test]
fn a_thread_that_ends_a_timer_sees_a_flag_or_is_seen() {
    model(5, || {
        let (timers, flag) = (timers(), AtomicBool::new(false));
        let a = insert(&timers, 'a', 10);
        let flag_and_look = || {
            flag.store(true, Relaxed);
            fence(SeqCst);
            a.timer().outcome().is_some()
        };
        let (saw_end, saw_flag) = race(flag_and_look, || cancel(&a) && flag.load(Relaxed));
        assert!(saw_end || saw_flag);
    });
}

#[test]
fn a_waker_in_the_slot_can_be_replaced_while_the_timer_fires() {
    let was_ready = model(5, || {
        let (timers, old, new) = (timers(), Wakes::new(), Wakes::new());
        let mut alarm = timers.insert(10, 0, Alarm).unwrap();
        assert!(alarm.poll_end(&Context::from_waker(&old.waker())).is_pending());
        let run = claim(&timers, 10).unwrap();
        let poll = || alarm.poll_end(&Context::from_waker(&new.waker())).is_ready();
        let (was_ready, ()) = race(poll, || run.fire());
        assert_eq!(new.count(), usize::from(!was_ready));
        was_ready
    });
    assert_eq!(was_ready, [false, true]);
}

#[test]
fn a_waker_in_the_slot_is_woken_or_dropped_when_its_owner_leaves() {
    let wakes = model(4, || {
        let (timers, wakes) = (timers(), Wakes::new());
        let mut alarm = timers.insert(10, 0, Alarm).unwrap();
        assert!(alarm.poll_end(&Context::from_waker(&wakes.waker())).is_pending());
        let run = claim(&timers, 10).unwrap();
        race(|| drop(alarm), || run.fire());
        assert_eq!(std::sync::Arc::strong_count(&wakes), 1);
        wakes.count()
    });
    assert_eq!(wakes, [0, 1]);
}

#[test]
fn an_owner_and_a_waiter_that_come_at_once_are_both_woken() {
    model(5, || {
        let (timers, wakes) = (timers(), Wakes::new());
        let mut a = insert(&timers, 'a', 10);
        let (waker, waiter) = (wakes.waker(), a.timer().clone());
        let poll = || assert!(a.poll_end(&Context::from_waker(&waker)).is_pending());
        race(poll, || waiter.add_waiter(&waker));
        cancel(&a);
        assert_eq!(wakes.count(), 2);
    });
}

#[test]
fn an_owner_that_is_ready_sees_what_came_before_the_end() {
    let was_ready = model(5, || {
        let (timers, wakes, work) = (timers(), Wakes::new(), Plain::default());
        let mut alarm = timers.insert(10, 0, Alarm).unwrap();
        let run = claim(&timers, 10).unwrap();
        let poll = || {
            let is_ready = alarm.poll_end(&Context::from_waker(&wakes.waker())).is_ready();
            assert!(!is_ready || work.get() == 1);
            is_ready
        };
        race(poll, || (work.raise(), run.fire())).0
    });
    assert_eq!(was_ready, [false, true]);
}
