//! `sleep` and `timeout`.

use std::future::{pending, ready};
use std::io;
use std::pin::pin;
use std::task::Poll::{Pending, Ready};
use std::time::{Duration, Instant};

use scheduled_pool::{ScheduleError, ScheduledPool, TimeoutError};

use crate::common::NANOSECOND;
use crate::executors::{Probe, on_every_executor, poll};
use crate::support::{DropCounter, HOUR, Log, PATIENCE, build_manual, manual_pool, ms};

#[test]
fn both_work_in_real_time_and_are_never_early() {
    on_every_executor(|| async {
        let (pool, start) = (ScheduledPool::new(1), Instant::now());
        pool.sleep(ms(5)).await.unwrap();
        assert!(start.elapsed() >= ms(5));
        assert_eq!(pool.timeout(ms(5), pending::<()>()).await, Err(TimeoutError::Elapsed));
        assert!(start.elapsed() >= ms(10));
        assert_eq!(pool.timeout(HOUR, async { pool.sleep(ms(1)).await }).await, Ok(Ok(())));
        assert_eq!(pool.stats().pending, 0);
    });
}

#[test]
fn both_count_from_the_call_and_not_from_the_first_poll() {
    let (pool, clock) = manual_pool(1);
    let (mut sleep, mut timeout) = (pool.sleep(HOUR), pool.timeout(HOUR, pending::<()>()));
    clock.advance(HOUR - NANOSECOND);
    assert_eq!((poll(&mut sleep), poll(&mut timeout)), (Pending, Pending));
    clock.advance(NANOSECOND);
    assert_eq!(poll(&mut sleep), Ready(Ok(())));
    assert_eq!(poll(&mut timeout), Ready(Err(TimeoutError::Elapsed)));
}

#[test]
fn dropping_either_cancels_its_timer() {
    let ((pool, _clock), inner) = (manual_pool(1), DropCounter::new());
    let futures = (pool.sleep(Duration::MAX), pool.timeout(HOUR, ready(inner.token())));
    assert_eq!(pool.stats().pending, 2);
    drop(futures);
    assert_eq!((pool.stats().pending, pool.stats().cancelled, inner.count()), (0, 2, 1));
}

#[test]
fn timeout_cancels_its_timer_as_soon_as_its_future_is_ready() {
    let (pool, clock) = manual_pool(1);
    let mut timeout = pool.timeout(HOUR, pool.sleep(ms(1)));
    let probe = Probe::watching(&mut timeout);
    clock.advance(ms(1));
    assert_eq!(poll(&mut timeout), Ready(Ok(Ok(()))));
    assert_eq!((pool.stats().pending, probe.wakes(), probe.is_kept()), (0, 1, false));
}

#[test]
fn ready_future_wins_over_an_elapsed_or_refused_timer() {
    let (pool, clock) = manual_pool(1);
    let elapsed = pool.timeout(ms(1), async { 1 });
    clock.advance(HOUR);
    assert_eq!(poll(&mut pin!(elapsed)), Ready(Ok(1)));
    pool.shutdown();
    assert_eq!(poll(&mut pool.timeout(HOUR, ready(2))), Ready(Ok(2)));
}

#[test]
fn refusal_is_the_result_and_bypasses_the_handler() {
    let handled = Log::new();
    let log = handled.clone();
    let builder = ScheduledPool::builder().max_tasks(1).on_rejected(move |_, error| {
        log.push(error);
        Ok(())
    });
    let (pool, _clock) = build_manual(builder);
    let _takes_the_only_place = pool.sleep(HOUR);
    for error in [ScheduleError::Full, ScheduleError::ShutDown] {
        let mut sleep = pool.sleep(HOUR);
        sleep.reset(ms(1));
        assert_eq!(poll(&mut sleep), Ready(Err(error)));
        let mut timeout = pool.timeout(HOUR, pending::<()>());
        assert_eq!(poll(&mut timeout), Ready(Err(TimeoutError::Rejected(error))));
        pool.shutdown();
    }
    assert_eq!((handled.entries(), pool.stats().rejected), (vec![], 4));
}

#[test]
fn pool_without_threads_is_an_error_and_not_a_hang() {
    let kind = io::ErrorKind::WouldBlock;
    let pool = ScheduledPool::builder().thread_factory(move |_| Err(kind.into())).build().unwrap();
    assert_eq!(poll(&mut pool.sleep(ms(1))), Ready(Err(ScheduleError::NoThread(kind))));
}

#[test]
fn timer_that_the_pool_cancels_wakes_with_shut_down() {
    let cases: [(_, fn(ScheduledPool)); 3] = [
        (HOUR, |pool| drop(pool.shutdown_now())),
        (HOUR, |pool| pool.set_run_delayed_after_shutdown(false)),
        (Duration::MAX, drop),
    ];
    for (delay, stop_and_drop) in cases {
        let (pool, _clock) = manual_pool(1);
        let (mut sleep, mut timeout) = (pool.sleep(delay), pool.timeout(delay, pending::<()>()));
        let probes = [Probe::watching(&mut sleep), Probe::watching(&mut timeout)];
        stop_and_drop(pool);
        assert_eq!(probes.map(|probe| probe.wakes()), [1, 1]);
        let error = ScheduleError::ShutDown;
        assert_eq!(poll(&mut sleep), Ready(Err(error)));
        assert_eq!(poll(&mut timeout), Ready(Err(TimeoutError::Rejected(error))));
    }
}

#[test]
fn sleep_outlasts_an_orderly_shutdown_until_it_ends_or_is_dropped() {
    let (pool, clock) = manual_pool(1);
    let (mut short, long) = (pool.sleep(ms(1)), pool.sleep(HOUR));
    pool.shutdown();
    clock.advance(ms(1));
    assert_eq!((poll(&mut short), pool.is_terminated()), (Ready(Ok(())), false));
    drop(long);
    assert!(pool.wait_terminated(PATIENCE));
}

#[test]
fn reset_sleep_wakes_once_at_its_new_deadline() {
    for delay in [ms(3), ms(30)] {
        let (pool, clock) = manual_pool(1);
        let mut sleep = pool.sleep(ms(10));
        let probe = Probe::watching(&mut sleep);
        sleep.reset(delay);
        clock.advance(delay - NANOSECOND);
        assert_eq!(probe.wakes(), 0);
        clock.advance(NANOSECOND);
        assert_eq!((probe.wakes(), poll(&mut sleep)), (1, Ready(Ok(()))));
    }
}

#[test]
fn reset_starts_a_finished_sleep_again() {
    let (pool, clock) = manual_pool(1);
    let mut sleep = pool.sleep(ms(1));
    clock.advance(ms(1));
    sleep.reset(ms(5));
    clock.advance(ms(5) - NANOSECOND);
    assert_eq!(poll(&mut sleep), Pending);
    clock.advance(NANOSECOND);
    assert_eq!(poll(&mut sleep), Ready(Ok(())));
}

#[test]
fn reset_that_found_the_pool_full_can_be_tried_again() {
    let (pool, clock) = build_manual(ScheduledPool::builder().max_tasks(1));
    let mut sleep = pool.sleep(ms(1));
    clock.advance(ms(1));
    let takes_the_only_place = pool.sleep(HOUR);
    sleep.reset(ms(1));
    assert_eq!(poll(&mut sleep), Ready(Err(ScheduleError::Full)));
    drop(takes_the_only_place);
    sleep.reset(ms(1));
    clock.advance(ms(1));
    assert_eq!(poll(&mut sleep), Ready(Ok(())));
}

#[test]
fn reset_after_shutdown_wakes_the_waiter_with_the_error() {
    let (pool, _clock) = manual_pool(1);
    let mut sleep = pool.sleep(HOUR);
    let probe = Probe::watching(&mut sleep);
    pool.shutdown();
    sleep.reset(ms(1));
    assert_eq!((probe.wakes(), poll(&mut sleep)), (1, Ready(Err(ScheduleError::ShutDown))));
    assert!(pool.wait_terminated(PATIENCE));
}

#[test]
fn elapsed_converts_to_timed_out() {
    assert_eq!(io::Error::from(TimeoutError::Elapsed).kind(), io::ErrorKind::TimedOut);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn thousands_of_racing_timeouts_all_resolve_and_leave_nothing_behind() {
    let (pool, mut tasks) = (ScheduledPool::new(2), tokio::task::JoinSet::new());
    let mut random = fastrand::Rng::with_seed(14);
    for _ in 0..5000 {
        let [limit, work] = [(); 2].map(|()| Duration::from_micros(random.u64(..3000)));
        tasks.spawn(pool.timeout(limit, pool.sleep(work)));
    }
    for outcome in tokio::time::timeout(PATIENCE, tasks.join_all()).await.unwrap() {
        assert!(matches!(outcome, Ok(Ok(())) | Err(TimeoutError::Elapsed)), "{outcome:?}");
    }
    pool.shutdown_and_wait();
    assert_eq!(pool.stats().runs + pool.stats().cancelled, 10_000);
}
