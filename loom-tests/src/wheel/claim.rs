//! Claiming, cancelling, moving, re-arming and handing back, which all compete for a timer's state.

use timer_wheel::front::{Cancel, Outcome, State};

use super::*;
use crate::harness::{beside, model, race};

#[test]
fn a_timer_is_cancelled_or_fires_never_both() {
    let cancelled = model(5, || {
        let timers = timers();
        let a = insert(&timers, 'a', 10);
        let (cancelled, fired) =
            race(|| matches!(a.timer().cancel(), Cancel::Won(_)), || fire(&timers, 10));
        assert_ne!(cancelled, fired);
        let outcome = if cancelled { Outcome::Cancelled } else { Outcome::Completed };
        assert_eq!(a.timer().outcome(), Some(outcome));
        cancelled
    });
    assert_eq!(cancelled, [false, true]);
}

#[test]
fn a_postponed_timer_does_not_fire_at_its_old_deadline() {
    let moved = model(5, || {
        let timers = timers();
        let a = insert(&timers, 'a', 10);
        drain(&timers);
        let (moved, fired) = race(|| a.timer().move_to(20), || fire(&timers, 10));
        assert_ne!(moved, fired);
        assert!(!fire(&timers, 19));
        assert_eq!(fire_all(&timers, 20), "a");
        moved
    });
    assert_eq!(moved, [false, true]);
}

#[test]
fn a_conditional_move_overwrites_no_other_move() {
    let moved = model(5, || {
        let timers = timers();
        let a = insert(&timers, 'a', 30);
        drain(&timers);
        let (moved, _) =
            race(|| a.timer().move_from(State::Pending(30), 10), || assert!(a.timer().move_to(20)));
        assert!(!fire(&timers, 19));
        assert_eq!(fire_all(&timers, 20), "a");
        moved
    });
    assert_eq!(moved, [false, true]);
}

#[test]
fn a_conditional_move_is_seen_by_the_driver() {
    let moved = model(4, || {
        let timers = timers();
        let a = insert(&timers, 'a', 20);
        drain(&timers);
        let (moved, fired) =
            race(|| a.timer().move_from(State::Pending(20), 30), || fire(&timers, 20));
        assert_ne!(moved, fired);
        assert_eq!(a.timer().move_from(State::Pending(30), 25), moved);
        assert!(!fire(&timers, 24));
        assert_eq!(fire_all(&timers, 25), "a");
        moved
    });
    assert_eq!(moved, [false, true]);
}

#[test]
fn a_move_does_not_revive_a_cancelled_timer() {
    let moved = model(5, || {
        let timers = timers();
        let a = insert(&timers, 'a', 20);
        let (moved, cancelled) = race(|| a.timer().move_to(10), || cancel(&a));
        assert!(cancelled);
        assert_eq!(fire_all(&timers, 20), "");
        moved
    });
    assert_eq!(moved, [false, true]);
}

#[test]
fn two_pollers_fire_each_timer_once() {
    model(5, || {
        let timers = timers();
        let _owners = [insert(&timers, 'a', 10), insert(&timers, 'b', 10)];
        race(|| fire(&timers, 10), || fire(&timers, 10));
        assert!(matches!(&*fire_all(&timers, 10), "ab" | "ba"));
    });
}

#[test]
fn a_cancel_that_races_rearming_ends_the_series() {
    let was_rearmed = model(5, || {
        let timers = timers();
        let series = insert_series(&timers, 10);
        let run = claim(&timers, 10).unwrap();
        let cancel = || match series.timer().cancel() {
            Cancel::Won(_) => true,
            Cancel::StoppedSeries => false,
            Cancel::TooLate => panic!("a series can always be stopped"),
        };
        let (was_rearmed, ()) = race(cancel, || run.fire());
        assert_eq!(series.timer().outcome(), Some(Outcome::Cancelled));
        assert_eq!(fire_all(&timers, 100), "s");
        was_rearmed
    });
    assert_eq!(was_rearmed, [false, true]);
}

#[test]
fn a_move_that_races_rearming_sets_the_next_run() {
    model(3, || {
        let timers = timers();
        let series = insert_series(&timers, 100);
        let run = claim(&timers, 100).unwrap();
        race(|| assert!(series.timer().move_to(105)), || run.fire());
        assert_eq!(series.timer().state(), State::Pending(105));
        assert_eq!(fire_all(&timers, 105), "ss");
    });
}

#[test]
fn a_series_sees_its_last_run_on_another_thread() {
    let ran_again = model(5, || {
        let timers = timers();
        let _series = insert_series(&timers, 10);
        let run = claim(&timers, 10).unwrap();
        let ((), ran_again) = race(|| run.fire(), || fire(&timers, 10 + PERIOD));
        assert_eq!(fire_all(&timers, 10 + PERIOD), "ss");
        ran_again
    });
    assert_eq!(ran_again, [false, true]);
}

#[test]
fn a_queued_timer_is_started_or_handed_back_never_both() {
    let started = model(5, || {
        let timers = timers();
        let (_owner, job) = timers.insert_queued(Once('a', Token::new())).unwrap();
        let (run, handed_back) =
            race(|| job.start(), || timers.hand_back_all().collect::<Vec<_>>());
        assert_eq!(handed_back.len(), usize::from(run.is_none()));
        run.is_some()
    });
    assert_eq!(started, [false, true]);
}

#[test]
fn a_handed_back_timer_shows_its_last_deadline() {
    let moved = model(5, || {
        let timers = timers();
        let a = insert(&timers, 'a', 10);
        let move_or_look = || {
            let moved = a.timer().move_to(20);
            assert!(moved || a.timer().deadline() == Some(10));
            moved
        };
        let (moved, _handed_back) =
            race(move_or_look, || timers.hand_back_all().collect::<Vec<_>>());
        assert_eq!(a.timer().state(), State::HandedBack);
        assert_eq!(a.timer().deadline(), Some(if moved { 20 } else { 10 }));
        assert_eq!(fire_all(&timers, 20), "");
        moved
    });
    assert_eq!(moved, [false, true]);
}

#[test]
fn a_deadline_that_is_read_during_handing_back_is_the_timers() {
    let handed_back = model(5, || {
        let timers = timers();
        let a = insert(&timers, 'a', 10);
        let look = || (a.timer().state(), a.timer().deadline());
        let ((state, deadline), _all) = race(look, || timers.hand_back_all().collect::<Vec<_>>());
        assert_eq!(deadline, Some(10));
        state == State::HandedBack
    });
    assert_eq!(handed_back, [false, true]);
}

#[test]
fn a_sweep_finds_an_insertion_that_missed_its_flag() {
    let found = model(5, || {
        let timers = timers();
        let _first = insert(&timers, 'a', 10);
        let flag = AtomicBool::new(false);
        let sweep = || {
            flag.store(true, Relaxed);
            !timers.find(|state, _| state == State::Pending(front::NEVER)).is_empty()
        };
        let schedule = || (insert(&timers, 'b', front::NEVER), flag.load(Relaxed));
        let (found, (_owner, saw_flag)) = race(sweep, schedule);
        assert!(found || saw_flag);
        found
    });
    assert_eq!(found, [false, true]);
}

#[test]
fn a_sweep_can_cancel_a_timer_that_is_being_inserted() {
    let cancelled = model(5, || {
        let timers = timers();
        let _first = insert(&timers, 'a', 10);
        let sweep = || {
            let found = timers.find(|state, _| state == State::Queued);
            found.iter().any(|timer| timer.cancel_waiting().is_some())
        };
        let (cancelled, (_owner, job)) =
            race(sweep, || timers.insert_queued(Once('b', Token::new())).unwrap());
        assert_eq!(job.start().is_none(), cancelled);
        cancelled
    });
    assert_eq!(cancelled, [false, true]);
}

#[test]
fn a_timer_that_is_postponed_in_the_run_keeps_its_order() {
    let fired = model(5, || {
        let timers = timers();
        let [_a, b, _c] = [('a', 10), ('b', 10), ('c', 30)].map(|(n, at)| insert(&timers, n, at));
        assert!(fire(&timers, 10));
        race(|| b.timer().move_to(20), || fire(&timers, 10));
        let early = fire_all(&timers, 10);
        assert_eq!(fire_all(&timers, 30), "abc");
        early
    });
    assert_eq!(fired, ["a", "ab"]);
}

#[test]
fn a_postponement_does_not_rely_on_a_move_that_has_yet_to_be_marked() {
    model(2, || {
        let timers = timers();
        let a = insert(&timers, 'a', 90);
        drain(&timers);
        let postpone = || {
            assert!(a.timer().move_to(20));
            assert_eq!(fire_all(&timers, 20), "a");
        };
        race(|| a.timer().move_to(10), postpone);
    });
}

#[test]
fn a_claim_without_competitors_sees_the_last_move() {
    let fired = model(5, || {
        let timers = timers();
        let a = insert(&timers, 'a', 10);
        drain(&timers);
        let (moved, fired) = race(move || a.timer().move_to(20), || fire(&timers, 10));
        assert_ne!(moved, fired);
        assert_eq!(fire_all(&timers, 20), "a");
        fired
    });
    assert_eq!(fired, [false, true]);
}

#[test]
fn a_postponement_does_not_rely_on_a_rearming_that_has_yet_to_be_marked() {
    model(2, || {
        let timers = timers();
        let series = insert_series(&timers, 10);
        let run = claim(&timers, 10).unwrap();
        let postpone = || {
            let was_pending = series.timer().state() == State::Pending(10 + PERIOD);
            assert!(series.timer().move_to(25));
            assert!(!was_pending || fire(&timers, 25));
        };
        race(|| run.fire(), postpone);
    });
}

#[test]
fn planning_a_sleep_does_not_lose_a_timer_that_is_postponed_in_the_run() {
    model(5, || {
        let timers = timers();
        let [_a, b] = ['a', 'b'].map(|name| insert(&timers, name, 10));
        assert!(fire(&timers, 10));
        let (_, next) = race(|| b.timer().move_to(20), || timers.next_deadline(NEVER));
        assert!(matches!(next, Some(10 | 20)));
        assert_eq!(fire_all(&timers, 20), "ab");
    });
}

#[test]
fn a_poller_starts_no_timer_that_comes_after_one_that_is_handed_back() {
    let fired = model(3, || {
        let timers = timers();
        let _owners = [('a', 10), ('x', 99), ('b', 20)].map(|(name, at)| insert(&timers, name, at));
        drain(&timers);
        race(|| timers.hand_back_all().len(), || fire(&timers, 20));
        fire_all(&timers, 20)
    });
    assert_eq!(fired, ["", "a"]);
}

#[test]
fn a_sweep_finds_each_timer_while_another_hands_them_back() {
    model(2, || {
        let timers = timers();
        let _owners = ['a', 'b'].map(|name| insert(&timers, name, 10));
        let counts = race(|| timers.find(|_, _| true).len(), || timers.hand_back_all().len());
        assert_eq!(counts, (2, 2));
    });
}

#[test]
fn a_timer_that_a_sweep_finds_during_its_insertion_is_whole() {
    let found = model(3, || {
        let timers = timers();
        // Its page's other slot is now in this thread's cache, where sweeps look at it.
        let _x = insert(&timers, 'x', NEVER);
        let queue = || timers.insert_queued(Once('a', Token::new())).unwrap();
        let sweep = || {
            let others = timers.find(|state, _| state != State::Pending(NEVER));
            assert!(others.iter().all(|timer| timer.state() == State::Queued));
            others.len()
        };
        beside(queue, sweep).1
    });
    assert_eq!(found, [0, 1]);
}

/// Checks the argument of the sweeps for a step that makes a timer never due. Such a step marks
/// nothing, and so passes only its own fence.
fn is_swept_or_sees_the_flag(timers: &Timers, make_never_due: impl FnOnce()) {
    let flag = AtomicBool::new(false);
    let step = || {
        make_never_due();
        flag.load(Relaxed)
    };
    let sweep = || {
        flag.store(true, Relaxed);
        timers.find(|state, _| state == State::Pending(NEVER)).len()
    };
    let (saw_flag, found) = race(step, sweep);
    assert!(saw_flag || found == 1);
}

#[test]
fn a_sweep_finds_a_move_that_missed_its_flag() {
    model(3, || {
        let timers = timers();
        let a = insert(&timers, 'a', 10);
        is_swept_or_sees_the_flag(&timers, || assert!(a.timer().move_to(NEVER)));
    });
}

#[test]
fn a_sweep_finds_a_rearming_that_missed_its_flag() {
    model(3, || {
        let timers = timers();
        let series = insert_series(&timers, 10);
        let run = claim(&timers, 10).unwrap();
        assert!(series.timer().move_to(NEVER));
        is_swept_or_sees_the_flag(&timers, || run.fire());
    });
}
