//! `decorate`, which stands in for `decorateTask`, `beforeExecute` and `afterExecute`.

use std::cell::Cell;
use std::thread;
use std::time::Duration;

use scheduled_pool::{Invocation, ManualClock, ScheduledPool, Status};

use crate::common::{Kind, fail, join, panic_message, start_times};
use crate::support::{DropCounter, HOUR, Log, build_manual, ms};

/// A pool of one worker that gives each task its own copy of `wrapper`.
fn wrapped_in(
    wrapper: impl FnMut(Invocation<'_>) + Clone + Send + Sync + 'static,
) -> (ScheduledPool, ManualClock) {
    build_manual(ScheduledPool::builder().workers(1).decorate(move |_| wrapper.clone()))
}

fn logging_pool() -> (ScheduledPool, ManualClock, Log<&'static str>) {
    let log = Log::new();
    let shared = log.clone();
    let (pool, clock) = wrapped_in(move |run| {
        shared.push("before");
        run.call();
        shared.push("after");
    });
    (pool, clock, log)
}

#[test]
fn hook_is_called_once_for_each_task_and_told_its_kind_and_deadline() {
    let infos = Log::new();
    let log = infos.clone();
    let (pool, clock) = build_manual(ScheduledPool::builder().decorate(move |info| {
        log.push((info.is_periodic(), info.deadline()));
        |run: Invocation<'_>| run.call()
    }));
    let now = pool.now();
    pool.execute(|| ()).unwrap();
    pool.schedule(ms(5), || ()).unwrap();
    pool.schedule_at_fixed_rate(ms(7), ms(1), || ()).unwrap();
    pool.spawn(|| ()).unwrap();
    pool.schedule(Duration::MAX, || ()).unwrap();
    clock.advance(ms(20));
    let after = |delay| Some(now + ms(delay));
    assert_eq!(
        infos.entries(),
        [(false, after(0)), (false, after(5)), (true, after(7)), (false, None), (false, None)]
    );
}

#[test]
fn wrapper_carries_the_scheduling_threads_context_to_the_worker() {
    thread_local!(static REQUEST: Cell<u32> = const { Cell::new(0) });
    let builder = ScheduledPool::builder().workers(1).decorate(|_| {
        let request = REQUEST.get();
        move |run: Invocation<'_>| {
            REQUEST.set(request);
            run.call();
        }
    });
    let pool = builder.build().unwrap();
    let tasks = [1, 2].map(|request| {
        REQUEST.set(request);
        pool.execute(|| REQUEST.get()).unwrap()
    });
    assert_eq!(tasks.map(|task| join(task).unwrap()), [1, 2]);
}

#[test]
fn wrappers_see_all_200_runs_of_two_series_that_panic_on_the_hundredth() {
    let (pool, clock, log) = logging_pool();
    let nanosecond = Duration::from_nanos(1);
    let series = Kind::SERIES.map(|kind| {
        let mut runs = 0;
        let task = move || {
            runs += 1;
            if runs == 100 {
                fail("hundredth")
            }
        };
        kind.schedule(&pool, nanosecond, nanosecond, task).unwrap()
    });
    clock.advance(ms(1));
    assert_eq!(log.entries(), ["before", "after"].repeat(200));
    assert_eq!(series.map(|task| task.status()), [Status::Panicked; 2]);
}

#[test]
fn wrapper_surrounds_a_run_that_panics_and_never_sees_a_cancelled_task() {
    let (pool, clock, log) = logging_pool();
    let body = log.task("body");
    let task = pool
        .schedule(ms(1), move || {
            body();
            fail::<()>("task")
        })
        .unwrap();
    pool.schedule(ms(1), log.task("cancelled")).unwrap().cancel();
    clock.advance(ms(1));
    assert_eq!(log.entries(), ["before", "body", "after"]);
    assert_eq!(panic_message(join(task).unwrap_err()), "task");
}

#[test]
fn wrapper_surrounds_the_run_of_an_unstarted() {
    let (pool, _clock, log) = logging_pool();
    pool.schedule(HOUR, log.task("body")).unwrap();
    pool.shutdown_now().remove(0).run();
    assert_eq!(log.entries(), ["before", "body", "after"]);
}

#[test]
fn skipping_the_call_cancels_a_one_shot_and_skips_one_run_of_a_series() {
    let mut calls = 0;
    let (pool, clock) = wrapped_in(move |run| {
        calls += 1;
        if calls % 2 == 0 {
            run.call();
        }
    });
    let drops = DropCounter::new();
    assert!(join(pool.execute(drops.task()).unwrap()).unwrap_err().is_cancelled());
    assert_eq!((drops.count(), pool.stats().cancelled), (1, 1));

    let (times, record) = start_times(&clock);
    pool.schedule_at_fixed_rate(ms(10), ms(10), record).unwrap();
    clock.advance(ms(50));
    assert_eq!(times.entries(), [20, 40]);
}

#[test]
fn wrappers_panic_before_or_after_the_call_ends_the_task_and_spares_the_worker() {
    for calls_first in [false, true] {
        let workers = Log::new();
        let log = workers.clone();
        let (pool, _clock) = wrapped_in(move |run| {
            log.push(thread::current().id());
            if calls_first {
                run.call();
            }
            fail("wrapper")
        });
        for kind in Kind::ALL {
            let task = kind.schedule(&pool, ms(0), ms(1), || ()).unwrap();
            assert_eq!(panic_message(join(task).unwrap_err()), "wrapper");
        }
        assert_eq!(workers.entries(), [workers.entries()[0]; 3]);
        assert_eq!(pool.stats().panics, 3);
    }
}

#[test]
fn hooks_panic_ends_the_task_and_spares_the_caller() {
    let builder = ScheduledPool::builder().decorate(|_| fail::<fn(Invocation<'_>)>("hook"));
    let task = builder.build().unwrap().schedule(HOUR, || ()).unwrap();
    assert_eq!(panic_message(join(task).unwrap_err()), "hook");
}

#[test]
fn wrapper_is_dropped_by_the_time_its_task_has_ended() {
    let drops = DropCounter::new();
    let counter = drops.clone();
    let builder = ScheduledPool::builder().decorate(move |_| {
        let owned = counter.task();
        move |run: Invocation<'_>| {
            owned();
            run.call();
        }
    });
    let pool = builder.build().unwrap();
    join(pool.execute(|| ()).unwrap()).unwrap();
    assert_eq!(drops.count(), 1);
    pool.schedule(HOUR, || ()).unwrap().cancel();
    assert_eq!(drops.count(), 2);
}
