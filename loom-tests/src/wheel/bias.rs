//! A cache that is biased to its thread, against the threads that want its slots.

use timer_wheel::front::NEVER;

use super::*;
use crate::harness::{beside, mapped_pages, model, unexplored};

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

#[test]
fn a_bias_passes_to_the_next_thread_with_its_stripe() {
    model(3, || {
        let ((), (timers, [a, b])) = unexplored(|| beside(|| (), biased));
        let last_clone = || {
            drop(timers);
            drop(b);
        };
        beside(|| drop(a), last_clone);
        assert_eq!(Token::live(), 0);
    });
}

#[test]
fn a_pollers_slots_are_trimmed_although_its_cache_was_biased() {
    model(3, || {
        let timers = timers();
        let burst: Vec<_> = (0..5).map(|_| insert(&timers, 'x', NEVER)).collect();
        drop(insert(&timers, 'a', 10));
        let run = claim(&timers, 10).unwrap();
        unexplored(|| beside(|| (), || burst.into_iter().for_each(|x| assert!(cancel(&x)))));
        // Tidying takes a poll for each page, and trims in the last.
        unexplored(|| beside(|| (), || (0..2).for_each(|_| assert!(!fire(&timers, 10)))));
        run.fire();
        beside(|| fire(&timers, 10), || fire(&timers, 10));
        while timers.next_due() == 0 {
            fire(&timers, 10);
        }
        turn_the_epoch();
        assert_eq!(mapped_pages(), 0);
    });
}

/// Frees pages whose release was put off by a pinned thread. Each new page turns it once.
fn turn_the_epoch() {
    let other = timers();
    (0..6).for_each(|_| drop(insert(&other, 'x', NEVER)));
}
