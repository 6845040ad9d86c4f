//! The order in which tasks start. `heap_order` checks it on random scripts too.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use scheduled_pool::{Builder, ManualClock, Next, Repeat, Run, ScheduledPool, current};

use crate::support::{
    DropCounter, DropToken, HOUR, Log, PATIENCE, block_worker, manual_pool, ms, secs,
};

#[test]
fn tasks_run_by_deadline_and_then_by_submission() {
    let (pool, clock) = manual_pool(1);
    let log = Log::new();
    let delay = |task: u64| ms(1 + task * 7 % 5);
    for task in 0..100 {
        pool.schedule(delay(task), log.task(task)).unwrap();
    }
    clock.advance(ms(5));
    let mut expected: Vec<_> = (0..100).collect();
    expected.sort_by_key(|&task| delay(task));
    assert_eq!(log.entries(), expected);
}

#[test]
fn executed_task_queues_behind_those_already_due() {
    let (pool, clock) = manual_pool(1);
    let log = Log::new();
    let blocker = block_worker(&pool);
    pool.schedule(ms(5), log.task("overdue")).unwrap();
    pool.schedule(ms(10), log.task("just due")).unwrap();
    clock.jump(ms(10));
    pool.execute(log.task("executed")).unwrap();
    pool.schedule(ms(0), log.task("zero delay")).unwrap();
    blocker.release();
    clock.advance(ms(0));
    assert_eq!(log.entries(), ["overdue", "just due", "executed", "zero delay"]);
}

#[test]
fn past_deadline_keeps_its_place_unless_it_is_turned_into_a_delay() {
    let (pool, clock) = manual_pool(1);
    let log = Log::new();
    let past = pool.now();
    let blocker = block_worker(&pool);
    clock.jump(secs(1));
    pool.execute(log.task("executed")).unwrap();
    pool.schedule(past.saturating_duration_since(pool.now()), log.task("as a delay")).unwrap();
    pool.schedule_at(past, log.task("as a deadline")).unwrap();
    blocker.release();
    clock.advance(ms(0));
    assert_eq!(log.entries(), ["as a deadline", "executed", "as a delay"]);
}

#[test]
fn series_wins_ties_with_later_submissions_and_loses_them_to_earlier_ones() {
    let cases = [
        (Repeat::fixed_rate(ms(10)), Next::<()>::Continue),
        (Repeat::fixed_delay(ms(10)), Next::Continue),
        (Repeat::fixed_rate(HOUR), Next::After(ms(10))),
    ];
    for (plan, next) in cases {
        let ((pool, clock), log) = (manual_pool(1), Log::new());
        let record = log.task("series");
        let body = move |_: &Run| {
            record();
            next
        };
        pool.schedule(ms(20), log.task("earlier")).unwrap();
        pool.schedule_repeating(plan.first_after(ms(10)), body).unwrap();
        pool.schedule(ms(20), log.task("later")).unwrap();
        clock.advance(ms(20));
        assert_eq!(log.entries(), ["series", "earlier", "series", "later"]);
    }
}

#[test]
fn ties_follow_happens_before_across_threads() {
    let ((pool, clock), log) = (manual_pool(1), Log::new());
    let turn = Mutex::new(0);
    let take_turns = || {
        for _ in 0..500 {
            let mut turn = turn.lock().unwrap();
            pool.schedule(ms(1), log.task(*turn)).unwrap();
            *turn += 1;
            drop(turn);
            // This one overlaps the other threads' calls, and stirs the storage.
            pool.schedule(ms(1), || ()).unwrap().cancel();
        }
    };
    thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(take_turns)));
    clock.advance(ms(1));
    assert_eq!(log.entries(), Vec::from_iter(0..4_000));
}

#[test]
fn a_task_overtakes_fewer_tasks_than_there_are_workers() {
    let ((pool, clock), started) = (manual_pool(4), Arc::new(AtomicUsize::new(0)));
    let schedule = |rank: usize| {
        let started = Arc::clone(&started);
        let overtaken = move || rank.saturating_sub(started.fetch_add(1, Relaxed));
        pool.schedule(Duration::from_nanos(1 + rank as u64), overtaken).unwrap()
    };
    let tasks: Vec<_> = (0..20_000).rev().map(schedule).collect();
    clock.jump(ms(1));
    assert!(tasks.into_iter().all(|task| task.join().unwrap() < 4));
}

#[test]
fn a_worker_on_the_heels_of_a_caller_runs_everything_in_order() {
    const TASKS: u64 = 100_000;
    for clock in [None, Some(ManualClock::new())] {
        let builder = clock.iter().cloned().fold(ScheduledPool::builder(), Builder::clock);
        let (pool, order) = (builder.workers(1).build().unwrap(), Log::new());
        (0..TASKS).for_each(|task| drop(pool.execute(order.task(task)).unwrap()));
        match clock {
            Some(clock) => clock.advance(Duration::ZERO),
            None => assert!(pool.execute(|| ()).unwrap().wait_timeout(PATIENCE)),
        }
        assert!(order.entries().into_iter().eq(0..TASKS));
    }
}

/// Keeps one task in the pool until shutdown.
#[allow(clippy::only_used_in_recursion, reason = "the last in the chain drops the token")]
fn resubmit(pool: &ScheduledPool, by_spawn: bool, token: DropToken) {
    let again = move || resubmit(&current::pool().unwrap(), by_spawn, token);
    drop(if by_spawn { pool.spawn(again) } else { pool.execute(again) });
}

#[test]
fn self_resubmitting_work_of_either_kind_starves_neither() {
    for (workers, by_spawn) in [(1, true), (1, false), (2, true), (2, false)] {
        let (pool, drops) = (ScheduledPool::new(workers), DropCounter::new());
        (0..8).for_each(|_| resubmit(&pool, by_spawn, drops.token()));
        for _ in 0..5 {
            assert!(pool.schedule(ms(1), drops.task()).unwrap().wait_timeout(PATIENCE));
            assert!(pool.spawn(drops.task()).unwrap().wait_timeout(PATIENCE));
        }
        pool.shutdown_and_wait();
        assert_eq!(drops.count(), 18);
    }
}

#[test]
fn a_cancelled_timer_does_not_lend_its_rank_to_the_next_in_its_storage() {
    let ((pool, clock), log) = (manual_pool(1), Log::new());
    let first = pool.schedule(ms(1), log.task("first")).unwrap();
    pool.schedule(ms(1), log.task("second")).unwrap();
    clock.advance(ms(1) - Duration::from_nanos(1));
    drop(first.cancel_on_drop());
    pool.schedule(Duration::from_nanos(1), log.task("third")).unwrap();
    clock.advance(ms(1));
    assert_eq!(log.entries(), ["second", "third"]);
}
