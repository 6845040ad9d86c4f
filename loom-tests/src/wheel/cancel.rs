//! Cancelling, against other cancels and against those who look for the end.

use timer_wheel::front::Outcome;

use super::*;
use crate::harness::{model, race};

#[test]
fn of_two_cancels_one_wins_and_the_loser_cannot_move_the_timer() {
    let won = model(5, || {
        let timers = timers();
        let a = insert(&timers, 'a', 10);
        let cancel_and_move = || {
            let won = cancel(&a);
            assert!(!a.timer().move_to(20));
            won
        };
        let (first, second) = race(cancel_and_move, || cancel(&a));
        assert_ne!(first, second);
        assert_eq!(a.timer().outcome(), Some(Outcome::Cancelled));
        first
    });
    assert_eq!(won, [false, true]);
}

#[test]
fn the_end_shows_only_when_the_payload_has_been_dropped() {
    let saw_end = model(5, || {
        let (timers, token) = (timers(), Token::new());
        let drops = token.drops();
        let a = timers.insert(10, 0, Once('a', token)).unwrap();
        let look = || a.timer().outcome().inspect(|_| assert_eq!(drops.get(), 1)).is_some();
        race(look, || cancel(&a)).0
    });
    assert_eq!(saw_end, [false, true]);
}

#[test]
fn a_timer_is_cancelled_or_handed_back_never_both() {
    let handed_back = model(5, || {
        let timers = timers();
        let a = insert(&timers, 'a', 10);
        let cancel = || a.timer().cancel_waiting().unwrap().was_handed_back();
        let (was_handed_back, found) = race(cancel, || timers.hand_back_all().collect::<Vec<_>>());
        assert_eq!(usize::from(was_handed_back), found.len());
        was_handed_back
    });
    assert_eq!(handed_back, [false, true]);
}
