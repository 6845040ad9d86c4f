//! The manual clock driving async code.

use std::future::{pending, poll_fn};
use std::task::Poll;
use std::thread;
use std::time::Duration;

use scheduled_pool::{ScheduledPool, TimeoutError};
use tokio::sync::oneshot;

use crate::manual_clock;
use crate::support::{Gate, HOUR, Latch, Log, block_worker, manual_pool, ms, secs};

#[test]
fn loop_of_sleeps_makes_every_turn_of_an_hour() {
    let ((clock, manual), mut turns) = (manual_clock(), 0);
    let start = clock.now();
    let outcome = manual.block_on(clock.timeout(HOUR, async {
        loop {
            clock.sleep(secs(1)).await;
            turns += 1;
        }
    }));
    assert_eq!((outcome, turns, clock.now() - start), (Err(TimeoutError::Elapsed), 3600, HOUR));
}

#[test]
fn tasks_on_the_way_run_at_their_deadlines() {
    let ((pool, manual), times) = (manual_pool(2), Log::new());
    let (start, log, clock) = (manual.now(), times.clone(), pool.clock());
    let note_time = move || log.push((clock.now() - start).as_secs());
    pool.schedule_at_fixed_rate(secs(2), secs(2), note_time).unwrap();
    manual.block_on(pool.sleep(secs(7)));
    assert_eq!(times.entries(), [2, 4, 6]);
    assert_eq!(manual.block_on(pool.schedule(secs(2), || 9).unwrap()).unwrap(), 9);
    assert_eq!(manual.now() - start, secs(9));
}

#[test]
fn clock_does_not_pass_a_task_that_is_about_to_wake_the_future() {
    let (pool, manual) = manual_pool(2);
    let start = manual.now();
    manual.block_on(async {
        for n in 0..500 {
            let task = if n % 2 == 0 { pool.spawn(move || n) } else { pool.execute(move || n) };
            assert_eq!(pool.timeout(ms(1), task.unwrap()).await.unwrap().unwrap(), n);
        }
    });
    assert_eq!(manual.now(), start);
}

#[test]
fn future_is_polled_while_a_task_runs() {
    let ((pool, manual), gate) = (manual_pool(1), Gate::new());
    let ((ask, asked), pass) = (oneshot::channel(), gate.task());
    let task = pool.execute(move || {
        ask.send(()).unwrap();
        pass();
    });
    let conversation = async {
        asked.await.unwrap();
        gate.open();
        task.unwrap().await.unwrap();
    };
    assert_eq!(manual.block_on(pool.timeout(ms(1), conversation)), Ok(()));
}

#[test]
fn future_that_wakes_itself_takes_no_time() {
    let (clock, manual) = manual_clock();
    let outcome = manual.block_on(clock.timeout(ms(1), async {
        for _ in 0..100 {
            tokio::task::yield_now().await;
        }
    }));
    assert_eq!(outcome, Ok(()));
}

#[test]
fn task_that_jumps_elapses_the_timeout_around_it() {
    let ((pool, manual), gate) = (manual_pool(1), Gate::new());
    let (mut limit, in_task, pass) = (pool.sleep(secs(1)), manual.clone(), gate.task());
    let long_run = pool.execute(move || {
        in_task.jump(HOUR);
        pass();
    });
    manual.block_on(&mut limit);
    gate.open();
    long_run.unwrap().join().unwrap();
}

#[test]
fn without_a_deadline_it_waits_for_what_another_thread_does() {
    type Reply = oneshot::Sender<()>;
    type Answer = fn(&ScheduledPool, Reply);
    let ways: [(Duration, Answer); 3] = [
        (Duration::ZERO, |_, reply| reply.send(()).unwrap()),
        (HOUR, |pool, reply| drop(pool.schedule(HOUR, || reply.send(())))),
        (HOUR, |pool, reply| {
            crate::executors::block_on(pool.sleep(HOUR));
            reply.send(()).unwrap();
        }),
    ];
    for (takes, answer) in ways.into_iter().cycle().take(90) {
        let ((pool, manual), polled) = (manual_pool(1), Latch::new(1));
        let ((reply, mut replied), start) = (oneshot::channel(), manual.now());
        thread::scope(|scope| {
            scope.spawn(|| {
                polled.wait();
                answer(&pool, reply);
            });
            manual.block_on(poll_fn(|context| {
                let poll = std::pin::Pin::new(&mut replied).poll(context);
                polled.count_down();
                poll.map(Result::unwrap)
            }));
        });
        assert_eq!(manual.now() - start, takes);
    }
}

#[test]
fn future_may_move_the_clock_itself() {
    let (clock, manual) = manual_clock();
    let start = clock.now();
    manual.block_on(async {
        let sleep = clock.sleep(secs(3));
        manual.advance(secs(1));
        manual.block_on(clock.sleep(secs(1)));
        sleep.await;
    });
    assert_eq!(clock.now() - start, secs(3));
}

#[test]
fn it_panics_inside_a_task_of_any_pool() {
    let (pool, manual) = manual_pool(1);
    for pool in [pool, ScheduledPool::new(1)] {
        let manual = manual.clone();
        let error = pool.execute(move || manual.block_on(async {})).unwrap().join().unwrap_err();
        assert!(error.to_string().contains("block_on"), "{error}");
    }
}

#[test]
fn clock_works_on_after_the_future_has_panicked() {
    let (clock, manual) = manual_clock();
    let panics = poll_fn(|_| -> Poll<()> { std::panic::resume_unwind(Box::new(())) });
    assert!(std::panic::catch_unwind(|| manual.block_on(panics)).is_err());
    assert_eq!(manual.block_on(clock.timeout(HOUR, pending::<()>())), Err(TimeoutError::Elapsed));
}

#[test]
fn next_deadline_is_the_least_of_sleeps_and_tasks() {
    let (pool, manual) = manual_pool(1);
    let other = ScheduledPool::builder().clock(pool.clock()).build().unwrap();
    let start = manual.now();
    let _never = (pool.sleep(Duration::MAX), pool.schedule(Duration::MAX, || ()));
    assert_eq!(manual.next_deadline(), None);
    pool.schedule(secs(3), || ()).unwrap();
    let _sleep = pool.sleep(secs(2));
    other.schedule(secs(1), || ()).unwrap();
    for seconds in 1..=3 {
        assert_eq!(manual.next_deadline(), Some(start + secs(seconds)));
        manual.advance(secs(1));
    }
    assert_eq!(manual.next_deadline(), None);

    let blocker = block_worker(&pool);
    pool.schedule_at(start, || ()).unwrap();
    assert_eq!(manual.next_deadline(), Some(start));
    blocker.release();
}
