//! Refused tasks: `max_tasks` and `on_rejected`.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use scheduled_pool::ScheduleError::{Full, ShutDown, ZeroPeriod};
use scheduled_pool::{Builder, ScheduleError, ScheduledPool, Status, Unstarted};

use crate::common::{Kind, assert_terminates, fail, join, terminate};
use crate::support::{DropCounter, Gate, HOUR, Log, block_worker, build_manual, ms, secs};

/// A pool that is always full.
fn full_pool(
    handler: impl Fn(Unstarted, ScheduleError) -> Result<(), ScheduleError> + Send + Sync + 'static,
) -> ScheduledPool {
    ScheduledPool::builder().max_tasks(0).on_rejected(handler).build().unwrap()
}

/// Logs each rejection with its thread, and passes the error on.
fn logging_builder() -> (Builder, Log<(ScheduleError, thread::ThreadId)>) {
    let rejections = Log::new();
    let log = rejections.clone();
    let builder = ScheduledPool::builder().workers(1).on_rejected(move |_, error| {
        log.push((error, thread::current().id()));
        Err(error)
    });
    (builder, rejections)
}

#[test]
fn by_default_every_call_fails_after_either_shutdown_before_and_after_termination() {
    let shutdowns = [ScheduledPool::shutdown, |pool: &ScheduledPool| drop(pool.shutdown_now())];
    for shut_down in shutdowns {
        let pool = ScheduledPool::new(1);
        let drops = DropCounter::new();
        let assert_rejects = || {
            let delayed = Kind::ALL.map(|kind| kind.schedule(&pool, ms(1), ms(1), drops.task()));
            let others = [
                pool.execute(drops.task()),
                pool.spawn(drops.task()),
                pool.schedule_at(pool.now(), drops.task()),
            ];
            assert!(delayed.into_iter().chain(others).all(|task| task.err() == Some(ShutDown)));
        };
        let blocker = block_worker(&pool);
        shut_down(&pool);
        assert_rejects();
        blocker.release();
        assert_terminates(&pool);
        assert_rejects();
        assert_eq!((drops.count(), pool.stats().rejected, pool.stats().runs), (12, 12, 1));
    }
}

#[test]
fn errors_rank_and_only_shut_down_and_full_reach_the_handler_on_the_callers_thread() {
    let (builder, rejections) = logging_builder();
    let pool = builder.max_tasks(0).build().unwrap();
    let errors =
        || [0, 1].map(|period| pool.schedule_at_fixed_rate(ms(0), ms(period), || ()).unwrap_err());
    assert_eq!(errors(), [ZeroPeriod, Full]);
    pool.shutdown();
    assert_eq!(errors(), [ZeroPeriod, ShutDown]);
    let caller = thread::current().id();
    assert_eq!(rejections.entries(), [(Full, caller), (ShutDown, caller)]);
    assert_eq!(pool.stats().rejected, 2);
}

#[test]
fn discarded_task_has_a_cancelled_handle() {
    let pool = full_pool(|_, _| Ok(()));
    let drops = DropCounter::new();
    assert_eq!(pool.execute(drops.task()).unwrap().status(), Status::Cancelled);
    assert_eq!((drops.count(), pool.stats().rejected, pool.stats().cancelled), (1, 1, 0));
}

#[test]
fn caller_runs_a_one_shot_at_once_and_a_series_once_even_after_shutdown() {
    let pool = full_pool(|task, _| {
        task.run();
        Ok(())
    });
    for _ in 0..2 {
        let task = pool.schedule(HOUR, || thread::current().id()).unwrap();
        assert_eq!(join(task).unwrap(), thread::current().id());
        let log = Log::new();
        let series = pool.schedule_at_fixed_rate(HOUR, ms(1), log.task(())).unwrap();
        assert_eq!((log.entries().len(), series.status()), (1, Status::Cancelled));
        terminate(&pool);
    }
    assert_eq!((pool.stats().rejected, pool.stats().runs), (4, 0));
}

#[test]
fn kept_task_stays_pending_and_holds_up_nothing() {
    let kept = Arc::new(Mutex::new(None));
    let shared = Arc::clone(&kept);
    let pool = full_pool(move |task, _| {
        *shared.lock().unwrap() = Some(task);
        Ok(())
    });
    let task = pool.spawn(|| 7).unwrap();
    terminate(&pool);
    assert_eq!((task.status(), pool.stats().pending), (Status::Pending, 0));
    let unstarted = kept.lock().unwrap().take().unwrap();
    assert_eq!(unstarted.task_ref(), task.task_ref());
    unstarted.run();
    assert_eq!(join(task).unwrap(), 7);
}

#[test]
fn handler_may_pass_the_task_to_another_pool() {
    let overflow = ScheduledPool::new(1);
    let pool = full_pool(move |task, _| overflow.execute(|| task.run()).map(drop));
    assert_eq!(join(pool.execute(|| 7).unwrap()).unwrap(), 7);
}

#[test]
fn handler_chooses_the_error_and_its_panic_leaves_the_original() {
    assert_eq!(full_pool(|_, _| Err(ShutDown)).execute(|| ()).unwrap_err(), ShutDown);
    let drops = DropCounter::new();
    assert_eq!(full_pool(|_, _| fail("handler")).execute(drops.task()).unwrap_err(), Full);
    assert_eq!(drops.count(), 1);
}

#[test]
fn series_keeps_its_place_and_its_requeue_never_reaches_the_handler() {
    let (builder, rejections) = logging_builder();
    let (pool, clock) = build_manual(builder.max_tasks(1));
    let (gate, mut runs) = (Gate::new(), 0);
    let pass = gate.task();
    let task = move || {
        runs += 1;
        if runs == 5 {
            pass();
        }
    };
    let series = pool.schedule_at_fixed_rate(ms(1), ms(1), task).unwrap();
    clock.advance(ms(4));
    assert_eq!(pool.execute(|| ()).unwrap_err(), Full);
    clock.jump(ms(1));
    gate.wait_reached();
    assert_eq!(pool.execute(|| ()).unwrap_err(), Full);
    pool.shutdown();
    gate.open();
    assert!(join(series).unwrap_err().is_cancelled());
    assert_eq!(rejections.entries().len(), 2);
}

#[test]
fn place_is_free_as_soon_as_any_end_is_visible() {
    let pool = ScheduledPool::builder().workers(2).max_tasks(1).build().unwrap();
    for _ in 0..200 {
        join(pool.execute(|| ()).unwrap()).unwrap();
        join(pool.spawn(|| fail::<()>("task")).unwrap()).unwrap_err();
        assert!(pool.schedule(HOUR, || ()).unwrap().cancel());
    }
}

#[test]
fn cap_is_exact_among_concurrent_callers() {
    let pool = ScheduledPool::builder().workers(1).max_tasks(1_000).build().unwrap();
    let accepted: usize = thread::scope(|scope| {
        let fill = || (0..500).filter(|_| pool.schedule(HOUR, || ()).is_ok()).count();
        [(); 4].map(|()| scope.spawn(fill)).map(|caller| caller.join().unwrap()).iter().sum()
    });
    assert_eq!((accepted, pool.stats().pending, pool.stats().rejected), (1_000, 1_000, 1_000));
    pool.shutdown_now();
}

#[test]
fn handler_that_keeps_its_tasks_is_dropped_with_the_pool() {
    let kept = std::sync::Mutex::new(Vec::new());
    let builder = ScheduledPool::builder().max_tasks(0).on_rejected(move |task, _| {
        kept.lock().unwrap().push(task);
        Ok(())
    });
    let pool = builder.build().unwrap();
    let task = pool.execute(|| ()).unwrap();
    assert_eq!(task.status(), Status::Pending);
    drop(pool);
    assert_eq!(task.status(), Status::Cancelled);
}

#[test]
fn a_producer_outruns_expiry_under_a_cap() {
    let (pool, clock) = build_manual(ScheduledPool::builder().workers(2).max_tasks(100));
    let drops = DropCounter::new();
    let fill = |delay: fn(u64) -> Duration| {
        let refusals = (1..).map(|n| pool.schedule(delay(n), drops.task()).err());
        refusals.enumerate().find_map(|(accepted, error)| Some((accepted, error?))).unwrap()
    };
    assert_eq!(fill(ms), (100, ScheduleError::Full));
    for _ in 0..10 {
        clock.advance(ms(7));
        assert_eq!(fill(|_| secs(1)), (7, ScheduleError::Full));
    }
    clock.advance(secs(1));
    let stats = pool.stats();
    assert_eq!((stats.pending, stats.running, stats.runs, stats.rejected), (0, 0, 170, 11));
    assert_eq!(drops.count(), 181);
}
