//! A cache that is biased to its thread, against the threads that want its slots.

use timer_wheel::front::NEVER;

use super::*;
use crate::harness::{beside, model};

/// Timers whose cache is biased to the calling thread, and two that have been cancelled.
fn biased() -> (Timers, [Owner; 2]) {
    let timers = timers();
    let cancelled = || Some(insert(&timers, 'x', NEVER)).filter(cancel).unwrap();
    drop([cancelled(), cancelled()]);
    // Under loom, reusing freed slots once is enough.
    let owners = [cancelled(), cancelled()];
    (timers, owners)
}

// Not `race`, which would also run the first closure on a thread without the bias.

#[test]
fn a_free_by_bias_can_race_the_last_clone() {
    model(3, || {
        let (timers, owners) = biased();
        beside(|| drop(owners), || drop(timers));
        assert_eq!(Token::live(), 0);
    });
}

#[test]
fn giving_the_bias_up_can_race_the_last_clone() {
    model(2, || {
        let (timers, owners) = biased();
        let one_too_many = Some(insert(&timers, 'x', NEVER)).filter(cancel);
        drop(owners);
        beside(|| drop(one_too_many), || drop(timers));
        assert_eq!(Token::live(), 0);
    });
}

#[test]
fn a_trim_leaves_a_biased_cache_alone() {
    model(2, || {
        let timers = timers();
        let mut burst: Vec<_> = (0..6).map(|_| insert(&timers, 'x', NEVER)).collect();
        burst.drain(..5).for_each(|owner| assert!(cancel(&owner)));
        timers.host().is_polled.store(false, Relaxed);
        let reuse = || {
            let a = insert(&timers, 'a', 10);
            burst.into_iter().for_each(|owner| assert!(cancel(&owner)));
            (a, insert(&timers, 'b', 10))
        };
        beside(reuse, || timers.tidy());
        assert_eq!(fire_all(&timers, 10), "ab");
    });
}

#[test]
fn a_guest_does_not_share_a_biased_cache() {
    model(2, || {
        let (timers, owners) = biased();
        let as_a_guest = || {
            let _takes_the_last_stripe = insert(&timers, 'a', 10);
            beside(|| (), || drop(Some(insert(&timers, 'x', NEVER)).filter(cancel)));
        };
        beside(|| drop(owners), as_a_guest);
        let _rest = ['b', 'c'].map(|name| insert(&timers, name, 30));
        assert_eq!(fire_all(&timers, 30), "abc");
    });
}
