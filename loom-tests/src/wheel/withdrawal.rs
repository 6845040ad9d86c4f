//! Cancelling a timer that has never been shared, against all that can share it meanwhile.

use timer_wheel::front::{Cancelling, Outcome, Stage};

use super::*;
use crate::harness::{Wakes, model, race};

fn cancel_lightly(owner: &Owner) -> bool {
    owner.timer().cancel_waiting().map(Cancelling::end_lightly).is_some()
}

#[test]
fn of_two_cancels_one_wins_and_the_loser_cannot_move_the_timer() {
    let won = model(5, || {
        let timers = timers();
        let a = insert(&timers, 'a', 10);
        let cancel_and_move = || {
            let won = cancel_lightly(&a);
            assert!(!a.timer().move_to(20));
            won
        };
        let (first, second) = race(cancel_and_move, || cancel_lightly(&a));
        assert_ne!(first, second);
        assert_eq!(a.timer().outcome(), Some(Outcome::Cancelled));
        first
    });
    assert_eq!(won, [false, true]);
}

#[test]
fn a_cancel_through_a_new_clone_competes_with_a_withdrawal() {
    let won = model(5, || {
        let timers = timers();
        let a = insert(&timers, 'a', 10);
        let through_a_clone = || a.timer().clone().cancel_waiting().is_some();
        let (first, second) = race(through_a_clone, || cancel_lightly(&a));
        assert_ne!(first, second);
        assert_eq!(a.timer().stage(), Stage::Ended(Outcome::Cancelled));
        first
    });
    assert_eq!(won, [false, true]);
}

#[test]
fn the_end_shows_only_when_the_payload_has_been_dropped() {
    let saw_end = model(5, || {
        let (timers, token) = (timers(), Token::new());
        let drops = token.drops();
        let a = timers.insert(10, Once('a', token));
        let look = || a.timer().outcome().inspect(|_| assert_eq!(drops.get(), 1)).is_some();
        race(look, || cancel_lightly(&a)).0
    });
    assert_eq!(saw_end, [false, true]);
}

#[test]
fn a_watcher_sees_a_light_end_or_is_woken() {
    let saw_end = model(5, || {
        let (timers, wakes) = (timers(), Wakes::new());
        let a = insert(&timers, 'a', 10);
        let watch = || {
            a.timer().watch(&wakes.waker());
            a.timer().outcome().is_some()
        };
        let (saw_end, _) = race(watch, || cancel_lightly(&a));
        assert!(saw_end || wakes.count() == 1);
        saw_end
    });
    assert_eq!(saw_end, [false, true]);
}

/// Races a sweep against the light end of `owner`, which then goes to `afterwards`. Says whether
/// the sweep saw the end.
fn sweep_sees_or_is_seen(timers: &Timers, owner: Owner, afterwards: impl FnOnce(Owner)) -> bool {
    let (flag, count) = (AtomicBool::new(false), AtomicU64::new(0));
    let sweep = || {
        flag.store(true, Relaxed);
        timers.fence_light_ends();
        count.load(Relaxed) == 1
    };
    let cancel = || {
        let cancelling = owner.timer().cancel_waiting().unwrap();
        count.store(1, Relaxed);
        cancelling.end_lightly();
        let saw_flag = flag.load(Relaxed);
        afterwards(owner);
        saw_flag
    };
    let (saw_count, saw_flag) = race(sweep, cancel);
    assert!(saw_count || saw_flag);
    saw_count
}

#[test]
fn a_light_end_sees_the_flag_of_a_sweep_or_is_seen() {
    let saw_end = model(3, || {
        let timers = timers();
        sweep_sees_or_is_seen(&timers, insert(&timers, 'a', 10), drop)
    });
    assert_eq!(saw_end, [false, true]);
}

#[test]
fn a_sweep_sees_a_light_end_whose_slot_has_gone_back_to_its_page() {
    model(2, || {
        let timers = timers();
        let [a, b, last] = ['a', 'b', 'c'].map(|name| insert(&timers, name, front::NEVER));
        // These fill the cache.
        assert!([a, b].into_iter().all(|owner| cancel(&owner)));
        sweep_sees_or_is_seen(&timers, last, drop);
    });
}

#[test]
fn a_sweep_sees_a_light_end_whose_slot_has_been_reused() {
    model(2, || {
        let timers = timers();
        let [a, _b] = ['a', 'b'].map(|name| insert(&timers, name, front::NEVER));
        sweep_sees_or_is_seen(&timers, a, |a| {
            drop(a);
            insert(&timers, 'c', front::NEVER);
        });
    });
}

#[test]
fn a_timer_is_withdrawn_or_detached_never_both() {
    let detached = model(5, || {
        let timers = timers();
        let a = insert(&timers, 'a', 10);
        let cancel = || a.timer().cancel_waiting().unwrap().was_detached();
        let (was_detached, found) = race(cancel, || timers.detach_all().collect::<Vec<_>>());
        assert_eq!(usize::from(was_detached), found.len());
        was_detached
    });
    assert_eq!(detached, [false, true]);
}
