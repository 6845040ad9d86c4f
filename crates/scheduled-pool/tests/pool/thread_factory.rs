//! `thread_factory`, and the ways in which it can fail.

use std::cell::Cell;
use std::io;
use std::io::ErrorKind;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use scheduled_pool::{ScheduleError, ScheduledPool, ThreadStart};

use crate::common::{assert_terminates, fail, join, terminate};
use crate::support::{DropCounter, HOUR, Log, ms};

const NO_THREAD: ScheduleError = ScheduleError::NoThread(ErrorKind::WouldBlock);

fn launch(start: ThreadStart) -> io::Result<()> {
    thread::Builder::new().spawn(|| start.run()).map(drop)
}

fn refuse(_: ThreadStart) -> io::Result<()> {
    Err(ErrorKind::WouldBlock.into())
}

type Factory = fn(ThreadStart) -> io::Result<()>;

/// A pool whose factory's call number `n` is `calls[n]`, the last of which repeats.
fn pool_with(workers: usize, calls: &'static [Factory]) -> ScheduledPool {
    let made = AtomicUsize::new(0);
    let factory = move |start| calls[made.fetch_add(1, SeqCst).min(calls.len() - 1)](start);
    ScheduledPool::builder().workers(workers).thread_factory(factory).build().unwrap()
}

#[test]
fn factory_is_told_the_settings_and_starts_every_thread() {
    thread_local!(static IS_FROM_FACTORY: Cell<bool> = const { Cell::new(false) });
    let starts = Log::new();
    let log = starts.clone();
    let builder = ScheduledPool::builder().workers(2).thread_name("own").stack_size(1 << 20);
    let pool = builder.thread_factory(move |start| {
        log.push((start.name().to_owned(), start.index(), start.stack_size()));
        thread::spawn(|| {
            IS_FROM_FACTORY.set(true);
            start.run();
        });
        Ok(())
    });
    let pool = pool.build().unwrap();
    assert_eq!(starts.entries(), []);
    for _ in 0..10 {
        assert!(join(pool.schedule(ms(1), || IS_FROM_FACTORY.get()).unwrap()).unwrap());
    }
    let size = Some(1 << 20);
    assert_eq!(starts.entries(), [("own-0".into(), 0, size), ("own-1".into(), 1, size)]);
}

#[test]
fn factory_that_fails_fails_the_call_and_queues_nothing() {
    for (workers, tries_again) in [(1, true), (4, false)] {
        let pool = pool_with(workers, &[refuse, refuse, refuse, launch]);
        let drops = DropCounter::new();
        assert_eq!(pool.execute(drops.task()).unwrap_err(), NO_THREAD);
        assert_eq!(pool.spawn(drops.task()).unwrap_err(), NO_THREAD);
        assert_eq!(pool.schedule(HOUR, drops.task()).unwrap_err(), NO_THREAD);
        let stats = pool.stats();
        assert_eq!((drops.count(), stats.pending, stats.workers, stats.rejected), (3, 0, 0, 0));

        if tries_again {
            join(pool.execute(|| ()).unwrap()).unwrap();
        }
        assert!(pool.shutdown_now().is_empty());
        assert_terminates(&pool);
        assert_eq!((pool.stats().runs, pool.stats().cancelled), (u64::from(tries_again), 0));
    }
}

#[test]
fn factory_that_panics_or_drops_its_start_fails_the_call() {
    let faults: [&[Factory]; 2] = [&[|_| fail("factory"), launch], &[|_| Ok(()), launch]];
    for calls in faults {
        let pool = pool_with(1, calls);
        assert!(matches!(pool.execute(|| ()), Err(ScheduleError::NoThread(_))));
        assert_eq!((pool.stats().pending, pool.stats().workers), (0, 0));
        assert_eq!(join(pool.execute(|| 7).unwrap()).unwrap(), 7);
        terminate(&pool);
    }
}

#[test]
fn failure_is_harmless_while_another_worker_exists() {
    let pool = pool_with(3, &[launch, refuse, |_| fail("factory"), |_| Ok(())]);
    for task in 0..5 {
        assert_eq!(join(pool.execute(move || task).unwrap()).unwrap(), task);
    }
    assert_eq!(pool.stats().largest_workers, 1);
    terminate(&pool);
}

#[test]
fn prestart_reports_the_failure_and_keeps_the_threads_before_it() {
    let pool = pool_with(3, &[launch, refuse, launch]);
    assert_eq!(pool.prestart().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(pool.stats().workers, 1);
    assert_eq!(pool.prestart().unwrap(), 2);
}

#[test]
fn no_thread_bypasses_on_rejected_and_frees_its_place() {
    let builder = ScheduledPool::builder().max_tasks(1).on_rejected(|_, _| Ok(()));
    let pool = builder.thread_factory(refuse).build().unwrap();
    for _ in 0..2 {
        assert_eq!(pool.execute(|| ()).unwrap_err(), NO_THREAD);
    }
    terminate(&pool);
}

#[test]
fn concurrent_callers_all_learn_that_there_is_no_thread() {
    let pool = pool_with(1, &[refuse]);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                (0..200).for_each(|_| assert_eq!(pool.execute(|| ()).unwrap_err(), NO_THREAD));
            });
        }
    });
    assert_eq!(pool.stats().pending, 0);
    terminate(&pool);
}

#[test]
fn start_that_is_dropped_later_strands_no_task() {
    let kept = Arc::new(Mutex::new(Some(Vec::new())));
    let shared = Arc::clone(&kept);
    let pool = ScheduledPool::builder().workers(1).thread_factory(move |start| {
        shared.lock().unwrap().as_mut().ok_or(ErrorKind::WouldBlock)?.push(start);
        Ok(())
    });
    let pool = pool.build().unwrap();
    let task = pool.execute(|| ()).unwrap();
    let starts = kept.lock().unwrap().take();
    drop(starts);
    assert!(join(task).unwrap_err().is_cancelled());
    terminate(&pool);
}

/// A pool whose factory first calls `action` with that pool.
fn pool_calling_back(
    action: impl Fn(&ScheduledPool) + Send + Sync + 'static,
) -> Arc<ScheduledPool> {
    // A clone in the factory would keep the pool for good.
    Arc::new_cyclic(|own: &Weak<ScheduledPool>| {
        let own = own.clone();
        let pool = ScheduledPool::builder().workers(1).thread_factory(move |start| {
            action(&own.upgrade().unwrap());
            launch(start)
        });
        pool.build().unwrap()
    })
}

#[test]
fn factory_may_schedule_on_its_own_pool() {
    let log = Log::new();
    let shared = log.clone();
    let pool = pool_calling_back(move |pool| {
        assert_eq!(pool.stats().runs, 0);
        pool.set_workers(1);
        pool.execute(shared.task("from the factory")).unwrap();
    });
    pool.execute(log.task("from the caller")).unwrap();
    terminate(&pool);
    let mut ran = log.entries();
    ran.sort();
    assert_eq!(ran, ["from the caller", "from the factory"]);
}

#[test]
fn factory_may_shut_down_its_own_pool() {
    let pool = pool_calling_back(ScheduledPool::shutdown_and_wait);
    let scheduled = pool.execute(|| ());
    assert_terminates(&pool);
    match scheduled {
        Ok(task) => assert!(task.wait_timeout(ms(0))),
        Err(error) => assert_eq!(error, ScheduleError::ShutDown),
    }
}

fn pool_that_starts_only(threads: usize) -> ScheduledPool {
    let builder = ScheduledPool::builder().workers(4).thread_factory(move |worker| {
        if worker.index() < threads {
            worker.spawn()
        } else {
            Err(io::ErrorKind::WouldBlock.into())
        }
    });
    builder.build().unwrap()
}

#[test]
fn the_third_thread_cannot_be_started() {
    let (pool, drops) = (pool_that_starts_only(2), DropCounter::new());
    let tasks: Vec<_> = (0..50).map(|_| pool.schedule(ms(1), drops.task()).unwrap()).collect();
    assert!(tasks.into_iter().all(|task| task.join().is_ok()));
    assert_eq!((drops.count(), pool.stats().workers), (50, 2));
}
