//! `sleep` and `timeout`.

use std::future::{Ready as ReadyFuture, pending, ready};
use std::io;
use std::pin::pin;
use std::task::Poll::{Pending, Ready};
use std::time::{Duration, Instant};

use scheduled_pool::{Clock, Invocation, ScheduledPool, TimeoutError};

use crate::executors::{Probe, on_every_executor, poll};
use crate::support::{
    DropCounter, HOUR, Log, PATIENCE, block_worker, build_manual, manual_pool, ms,
};
use crate::{NANOSECOND, manual_clock};

#[test]
fn both_work_in_real_time_and_are_never_early() {
    on_every_executor(|| async {
        let (clock, start) = (Clock::system(), Instant::now());
        clock.sleep(ms(5)).await;
        assert!(start.elapsed() >= ms(5));
        assert_eq!(clock.timeout(ms(5), pending::<()>()).await, Err(TimeoutError::Elapsed));
        assert!(start.elapsed() >= ms(10));
        clock.sleep_until(start + ms(120)).await;
        assert!(start.elapsed() >= ms(120));
        assert_eq!(clock.timeout(HOUR, async { clock.sleep(ms(1)).await }).await, Ok(()));
    });
}

#[test]
fn both_count_from_the_call_and_not_from_the_first_poll() {
    let (clock, manual) = manual_clock();
    let deadline = clock.now() + HOUR;
    let mut sleeps = [clock.sleep(HOUR), clock.sleep_until(deadline)];
    let mut timeouts =
        [clock.timeout(HOUR, pending::<()>()), clock.timeout_at(deadline, pending())];
    manual.advance(HOUR - NANOSECOND);
    assert!(sleeps.iter_mut().all(|sleep| !sleep.is_elapsed() && poll(sleep).is_pending()));
    assert!(timeouts.iter_mut().all(|timeout| poll(timeout).is_pending()));
    manual.advance(NANOSECOND);
    assert!(sleeps.iter_mut().all(|sleep| sleep.is_elapsed() && poll(sleep).is_ready()));
    assert!(timeouts.iter_mut().all(|timeout| poll(timeout) == Ready(Err(TimeoutError::Elapsed))));
}

#[test]
fn deadline_that_has_come_is_ready_at_the_first_poll() {
    for clock in [Clock::system(), manual_clock().0] {
        let mut was_reset = clock.sleep(HOUR);
        let probe = Probe::watching(&mut was_reset);
        was_reset.reset(Duration::ZERO);
        assert_eq!(probe.wakes(), 1);
        let past = clock.sleep_until(clock.now() - ms(1));
        for mut sleep in [clock.sleep(Duration::ZERO), past, was_reset] {
            assert_eq!((poll(&mut sleep), poll(&mut sleep)), (Ready(()), Ready(())));
            assert!(sleep.is_elapsed());
        }
        let mut timeout = clock.timeout(Duration::ZERO, pending::<()>());
        assert_eq!(poll(&mut timeout), Ready(Err(TimeoutError::Elapsed)));
    }
}

#[test]
fn short_sleep_is_ready_from_its_deadline_on() {
    for _ in 0..200 {
        let deadline = Instant::now() + Duration::from_micros(20);
        let mut sleep = Clock::system().sleep_until(deadline);
        while Instant::now() < deadline {}
        assert_eq!(poll(&mut sleep), Ready(()));
    }
}

#[test]
fn long_sleep_is_ready_once_it_has_said_that_it_is_elapsed() {
    let deadline = Instant::now() + ms(120);
    let mut sleep = Clock::system().sleep_until(deadline);
    while Instant::now() < deadline {}
    assert!(sleep.is_elapsed());
    assert_eq!(poll(&mut sleep), Ready(()));
}

#[test]
fn no_duration_or_instant_panics() {
    let (manual_as_clock, manual) = manual_clock();
    for clock in [Clock::system(), manual_as_clock] {
        for huge in (33..64).map(|bits| Duration::from_secs(1 << bits)).chain([Duration::MAX]) {
            let mut sleep = clock.sleep(huge);
            assert_eq!(poll(&mut clock.timeout(huge, pending::<()>())), Pending);
            assert_eq!((poll(&mut sleep), sleep.is_elapsed()), (Pending, false));
            if let Some(far) = clock.now().checked_add(huge) {
                sleep.reset_at(far);
                assert_eq!(poll(&mut sleep), Pending);
            }
            assert!(format!("{sleep:?}").starts_with("Sleep"));
            if let Some(long_ago) = clock.now().checked_sub(huge) {
                sleep.reset_at(long_ago);
                assert_eq!(poll(&mut sleep), Ready(()));
            }
        }
    }
    let mut never = Clock::from(manual.clone()).sleep(Duration::MAX);
    manual.advance(Duration::MAX);
    assert_eq!((poll(&mut never), manual.next_deadline()), (Pending, None));
}

#[test]
fn dropping_either_removes_its_timer() {
    let ((clock, manual), inner) = (manual_clock(), DropCounter::new());
    let futures = (clock.sleep(2 * HOUR), clock.timeout(HOUR, ready(inner.token())));
    assert_eq!(manual.next_deadline(), Some(clock.now() + HOUR));
    drop(futures);
    assert_eq!((manual.next_deadline(), inner.count()), (None, 1));
}

#[test]
fn timeout_removes_its_timer_as_soon_as_its_future_is_ready() {
    let (clock, manual) = manual_clock();
    let mut timeout = clock.timeout(HOUR, clock.sleep(ms(1)));
    let probe = Probe::watching(&mut timeout);
    manual.advance(ms(1));
    assert_eq!(poll(&mut timeout), Ready(Ok(())));
    assert_eq!((manual.next_deadline(), probe.wakes(), probe.is_kept()), (None, 1, false));
}

#[test]
fn ready_future_wins_over_an_elapsed_timer() {
    let (clock, manual) = manual_clock();
    let elapsed = clock.timeout(ms(1), async { 1 });
    manual.advance(HOUR);
    assert_eq!(poll(&mut pin!(elapsed)), Ready(Ok(1)));
}

#[test]
fn timeout_takes_what_can_be_awaited_and_gives_it_back() {
    struct Request;

    impl IntoFuture for Request {
        type Output = u8;
        type IntoFuture = ReadyFuture<u8>;

        fn into_future(self) -> ReadyFuture<u8> {
            ready(7)
        }
    }

    let (clock, manual) = manual_clock();
    assert_eq!(poll(&mut clock.timeout(HOUR, Request)), Ready(Ok(7)));
    let mut timeout = clock.timeout(ms(1), clock.sleep(HOUR));
    assert_eq!(manual.block_on(&mut timeout), Err(TimeoutError::Elapsed));
    let mut inner = timeout.into_inner();
    assert_eq!(poll(&mut inner), Pending);
    manual.advance(HOUR);
    assert_eq!(poll(&mut inner), Ready(()));
}

#[tokio::test]
async fn timeout_elapses_while_every_worker_is_blocked() {
    let pool = ScheduledPool::new(1);
    let blocker = block_worker(&pool);
    let behind_it = pool.spawn(|| ()).unwrap();
    assert_eq!(pool.timeout(ms(5), behind_it).await.err(), Some(TimeoutError::Elapsed));
    blocker.release();
}

#[test]
fn sleep_is_no_task_to_a_full_or_shut_down_pool() {
    let calls = Log::new();
    let (rejected, decorated) = (calls.clone(), calls.clone());
    let builder = ScheduledPool::builder()
        .max_tasks(0)
        .on_rejected(move |_, error| {
            rejected.push("on_rejected");
            Err(error)
        })
        .decorate(move |_| {
            decorated.push("decorate");
            |run: Invocation<'_>| run.call()
        });
    let (pool, manual) = build_manual(builder);
    for _ in ["full", "shut down"] {
        let mut sleep = pool.sleep(HOUR);
        assert_eq!((poll(&mut sleep), pool.stats().pending), (Pending, 0));
        manual.advance(HOUR);
        assert_eq!(poll(&mut sleep), Ready(()));
        pool.shutdown();
    }
    let stats = pool.stats();
    assert_eq!((stats.runs, stats.rejected, stats.largest_workers), (0, 0, 0));
    assert!(calls.entries().is_empty());
}

#[tokio::test]
async fn sleep_ends_although_its_pool_can_start_no_thread() {
    let builder = ScheduledPool::builder().thread_factory(|_| Err(io::Error::other("no threads")));
    let sleep = builder.build().unwrap().sleep(ms(1));
    assert_eq!(tokio::time::timeout(PATIENCE, sleep).await, Ok(()));
}

#[test]
fn sleep_outlasts_its_pool_and_does_not_hold_up_termination() {
    let endings: [fn(&ScheduledPool); 2] =
        [ScheduledPool::shutdown, |pool| assert!(pool.shutdown_now().is_empty())];
    for end in endings {
        let (pool, manual) = manual_pool(1);
        let mut sleep = pool.sleep(ms(1));
        let probe = Probe::watching(&mut sleep);
        end(&pool);
        assert!(pool.wait_terminated(PATIENCE));
        drop(pool);
        sleep.reset(HOUR);
        manual.advance(HOUR - NANOSECOND);
        assert_eq!(probe.wakes(), 0);
        manual.advance(NANOSECOND);
        assert_eq!((probe.wakes(), poll(&mut sleep)), (1, Ready(())));
    }
}

#[test]
fn reset_sleep_wakes_once_at_its_new_deadline() {
    for delay in [ms(3), ms(30)] {
        for first in [ms(10), Duration::MAX] {
            let (clock, manual) = manual_clock();
            let mut sleep = clock.sleep(first);
            let probe = Probe::watching(&mut sleep);
            sleep.reset(delay);
            manual.advance(delay - NANOSECOND);
            assert_eq!(probe.wakes(), 0);
            manual.advance(NANOSECOND);
            assert_eq!((probe.wakes(), poll(&mut sleep)), (1, Ready(())));
        }
    }
}

#[test]
fn reset_starts_a_finished_sleep_again() {
    for has_seen_the_end in [false, true] {
        let (clock, manual) = manual_clock();
        let mut sleep = clock.sleep(ms(1));
        manual.advance(ms(1));
        if has_seen_the_end {
            assert_eq!(poll(&mut sleep), Ready(()));
        }
        sleep.reset_at(clock.now() + ms(5));
        manual.advance(ms(5) - NANOSECOND);
        assert_eq!((poll(&mut sleep), sleep.is_elapsed()), (Pending, false));
        manual.advance(NANOSECOND);
        assert_eq!(poll(&mut sleep), Ready(()));
    }
}

#[test]
fn elapsed_converts_to_timed_out() {
    assert_eq!(io::Error::from(TimeoutError::Elapsed).kind(), io::ErrorKind::TimedOut);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn thousands_of_racing_timeouts_all_resolve_and_none_early() {
    let (clock, mut tasks) = (Clock::system(), tokio::task::JoinSet::new());
    let mut random = fastrand::Rng::with_seed(14);
    for _ in 0..5000 {
        let [limit, work] = [(); 2].map(|()| Duration::from_micros(random.u64(..3000)));
        let (start, timeout) = (clock.now(), clock.timeout(limit, clock.sleep(work)));
        tasks.spawn(async move {
            let waited_for = if timeout.await.is_ok() { work } else { limit };
            assert!(start.elapsed() >= waited_for);
        });
    }
    assert_eq!(tokio::time::timeout(PATIENCE, tasks.join_all()).await.unwrap().len(), 5000);
}
