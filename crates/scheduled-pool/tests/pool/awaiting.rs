//! Handles as futures.

use std::task::Poll;
use std::time::Duration;

use scheduled_pool::{Next, Repeat, ScheduledPool};

use crate::executors::{Probe, block_on, on_every_executor, poll};
use crate::support::{HOUR, PATIENCE, manual_pool, ms};

#[test]
fn every_kind_of_task_gives_its_value() {
    on_every_executor(|| async {
        let pool = ScheduledPool::new(2);
        assert_eq!(pool.schedule(ms(2), || 1).unwrap().await.unwrap(), 1);
        assert_eq!(pool.execute(|| [2; 500]).unwrap().await.unwrap(), [2; 500]);
        assert_eq!(pool.spawn(|| "three".to_owned()).unwrap().await.unwrap(), "three");
        let series = pool.schedule_repeating(Repeat::fixed_rate(ms(1)), |run| match run.number() {
            0..4 => Next::Continue,
            last => Next::Stop(last),
        });
        assert_eq!(series.unwrap().await.unwrap(), 4);
    });
}

#[test]
fn panic_and_cancellation_are_errors() {
    on_every_executor(|| async {
        let pool = ScheduledPool::new(1);
        let panicked = pool.schedule(ms(1), || panic!("in a task")).unwrap();
        assert!(panicked.await.unwrap_err().is_panic());

        let cancelled = pool.schedule(HOUR, || ()).unwrap();
        let victim = cancelled.task_ref();
        pool.schedule(ms(1), move || victim.cancel()).unwrap();
        assert!(cancelled.await.unwrap_err().is_cancelled());
    });
}

#[test]
fn no_wake_up_is_lost_when_the_end_races_the_poll() {
    on_every_executor(|| async {
        let pool = ScheduledPool::new(2);
        for round in 0..100 {
            let tasks: Vec<_> = (0..20).map(|n| pool.spawn(move || round + n).unwrap()).collect();
            for (n, task) in (0..).zip(tasks) {
                assert_eq!(task.await.unwrap(), round + n);
            }
        }
    });
}

#[test]
fn ended_task_is_ready_at_the_first_poll_even_without_its_pool() {
    let pool = ScheduledPool::new(1);
    let mut task = pool.execute(|| 5).unwrap();
    pool.shutdown_and_wait();
    drop(pool);
    assert!(matches!(poll(&mut task), Poll::Ready(Ok(5))));
}

#[test]
fn only_the_end_wakes() {
    let (pool, clock) = manual_pool(1);
    let plan = Repeat::fixed_rate(ms(10)).first_after(ms(10));
    let mut series = pool.schedule_repeating(plan, |_| ()).unwrap();
    let probe = Probe::watching(&mut series);
    assert!(series.reschedule(ms(1)));
    clock.advance(ms(100));
    assert_eq!(probe.wakes(), 0);
    assert!(series.cancel());
    assert_eq!((probe.wakes(), probe.is_kept()), (1, false));
}

#[test]
fn handed_back_task_wakes_when_it_is_run_or_dropped() {
    let (pool, _clock) = manual_pool(1);
    let [mut run, mut dropped] = [1, 2].map(|n| pool.schedule(n * HOUR, move || n).unwrap());
    let probes = [Probe::watching(&mut run), Probe::watching(&mut dropped)];
    let wakes = || probes.each_ref().map(|probe| probe.wakes());

    let mut unstarted = pool.shutdown_now();
    assert_eq!(wakes(), [0, 0]);
    unstarted.remove(0).run();
    assert_eq!(wakes(), [1, 0]);
    drop(unstarted);
    assert_eq!(wakes(), [1, 1]);
    assert_eq!(block_on(run).unwrap(), 1);
    assert!(block_on(dropped).unwrap_err().is_cancelled());
}

#[test]
fn blocking_wait_does_not_displace_the_waker() {
    let (pool, clock) = manual_pool(1);
    let mut task = pool.schedule(HOUR, || 9).unwrap();
    let probe = Probe::watching(&mut task);
    assert!(!task.wait_timeout(ms(1)));
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| task.wait_timeout(PATIENCE));
        clock.advance(HOUR);
        assert!(waiter.join().unwrap());
    });
    assert_eq!((probe.wakes(), task.join().unwrap()), (1, 9));
}

#[tokio::test]
async fn handle_that_loses_a_select_can_be_awaited_again() {
    let (pool, clock) = manual_pool(1);
    let mut task = pool.schedule(HOUR, || 3).unwrap();
    tokio::select! {
        biased;
        _ = &mut task => panic!("the task ran early"),
        () = pool.sleep(Duration::ZERO) => {}
    }
    let elsewhere = tokio::spawn(task);
    clock.jump(HOUR);
    assert_eq!(elsewhere.await.unwrap().unwrap(), 3);
}
