//! State that a thread uses without atomic operations, until it exits and another takes over.

use timer_wheel::front::ShardedCounters;

use super::*;
use crate::harness::{beside, model, race};

/// Runs `first` and `second` on threads of their own, so that one may inherit the other's shard.
fn on_two_new_threads(first: impl FnOnce(), second: impl FnOnce()) {
    beside(|| beside(|| (), first), second);
}

#[test]
fn a_shards_counters_pass_to_the_next_thread() {
    model(5, || {
        let counters = ShardedCounters::<1>::default();
        let raise = || counters.increment(0);
        raise();
        on_two_new_threads(raise, raise);
        assert_eq!(counters.sum(0), 3);
    });
}

#[test]
fn a_shards_slots_pass_to_the_next_thread_and_a_shared_shard_gets_others() {
    model(2, || {
        let timers = timers();
        let jobs = Mutex::new(Vec::new());
        let queue = || {
            let (_, job) = timers.insert_queued(Once('a', Token::new())).unwrap();
            jobs.lock().unwrap().push(job);
        };
        queue();
        on_two_new_threads(queue, queue);
        jobs.into_inner().unwrap().into_iter().for_each(|job| job.start().unwrap().fire());
        assert_eq!(fire_all(&timers, 0), "aaa");
    });
}

/// Checks that a sum which counts a `raise` shows what came before it. A first one is special.
fn publishes(counters: &ShardedCounters<1>) -> u64 {
    let steps = [Plain::default(), Plain::default()];
    let count = || {
        for step in &steps {
            step.raise();
            counters.increment(0);
        }
    };
    race(count, || steps[..counters.sum(0) as usize].iter().map(Plain::get).sum()).1
}

#[test]
fn an_owners_count_publishes_its_work() {
    assert_eq!(model(5, || publishes(&ShardedCounters::default())), [0, 1, 2]);
}

#[test]
fn a_shared_shards_count_publishes_its_work() {
    let seen = model(5, || {
        let take_a_shard = || ShardedCounters::<1>::default().increment(0);
        take_a_shard();
        let on_the_last_shard = || {
            take_a_shard();
            publishes(&ShardedCounters::default())
        };
        beside(|| (), on_the_last_shard).1
    });
    assert_eq!(seen, [0, 1, 2]);
}
