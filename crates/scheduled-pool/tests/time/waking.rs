//! The order in which sleeps are woken, and wakers that panic or call back.

use std::sync::{Arc, Mutex};
use std::task::Poll::Ready;
use std::time::Duration;

use scheduled_pool::{Clock, ManualClock, Sleep};

use crate::executors::{Probe, block_on, poll, poll_with, waker};
use crate::manual_clock;
use crate::support::{HOUR, Latch, Log, block_worker, manual_pool, ms, secs};

/// A sleep that does `action` when it is woken.
fn on_wake(clock: &Clock, delay: Duration, action: impl Fn() + Send + Sync + 'static) -> Sleep {
    let mut sleep = clock.sleep(delay);
    assert!(poll_with(&mut sleep, &waker(action)).is_pending());
    sleep
}

/// Sleeps that log their delay, and the time that the clock shows when they are woken.
fn logging_sleeps(clock: &Clock, seconds: &[u64], log: &Log<(u64, u64)>) -> Vec<Sleep> {
    let start = clock.now();
    let logging_sleep = |&delay: &u64| {
        let (same_clock, log) = (clock.clone(), log.clone());
        let note = move || log.push((delay, (same_clock.now() - start).as_secs()));
        on_wake(clock, secs(delay), note)
    };
    seconds.iter().map(logging_sleep).collect()
}

#[test]
fn advance_wakes_in_order_and_shows_each_deadline() {
    let ((pool, manual), log) = (manual_pool(2), Log::new());
    pool.schedule_at_fixed_rate(ms(300), ms(700), || ()).unwrap();
    let _sleeps = logging_sleeps(&pool.clock(), &[7, 1, 60, 5, 61], &log);
    manual.advance(secs(60));
    assert_eq!(log.entries(), [(1, 1), (5, 5), (7, 7), (60, 60)]);
}

#[test]
fn jump_wakes_in_order_before_it_returns_although_the_workers_are_blocked() {
    let ((pool, manual), log) = (manual_pool(1), Log::new());
    let blocker = block_worker(&pool);
    let _sleeps = logging_sleeps(&pool.clock(), &[7, 1, 61, 5], &log);
    manual.jump(secs(60));
    assert_eq!(log.entries(), [(1, 60), (5, 60), (7, 60)]);
    blocker.release();
}

#[test]
fn system_clock_wakes_in_order_of_deadline() {
    let (clock, log, woken) = (Clock::system(), Log::new(), Latch::new(200));
    let mut order: Vec<u32> = (0..200).collect();
    fastrand::Rng::with_seed(3).shuffle(&mut order);
    let far_sleep = |n| {
        let (log, woken) = (log.clone(), woken.clone());
        let note = move || {
            log.push(n);
            woken.count_down();
        };
        (n, on_wake(&clock, HOUR, note))
    };
    let mut sleeps: Vec<_> = order.into_iter().map(far_sleep).collect();
    let first = clock.now() + ms(200);
    for (n, sleep) in &mut sleeps {
        sleep.reset_at(first + *n * ms(1) / 10);
    }
    // On a machine that stalls, a sleep can be moved only after a later one has been woken.
    let were_all_moved_in_time = clock.now() < first;
    woken.wait();
    assert!(log.entries().is_sorted() || !were_all_moved_in_time);
}

#[test]
fn waker_that_panics_costs_nobody_else() {
    let (clock, manual) = manual_clock();
    let mut unruly = on_wake(&clock, ms(1), || panic!("in a waker"));
    let mut other = clock.sleep(ms(1));
    let probe = Probe::watching(&mut other);
    manual.advance(HOUR);
    assert_eq!((poll(&mut unruly), probe.wakes()), (Ready(()), 1));

    let (clock, called) = (Clock::system(), Latch::new(1));
    let latch = called.clone();
    let mut unruly = on_wake(&clock, HOUR, move || {
        latch.count_down();
        panic!("in a waker");
    });
    unruly.reset(ms(1));
    called.wait();
    block_on(clock.sleep(ms(1)));
}

#[test]
fn waker_can_reset_and_poll_its_own_sleep() {
    fn rearm(slot: Arc<Mutex<Sleep>>, turns: Latch) {
        let (same_slot, same_turns) = (Arc::clone(&slot), turns.clone());
        let again = waker(move || {
            same_turns.count_down();
            if !same_turns.is_open() {
                rearm(Arc::clone(&same_slot), same_turns.clone());
            }
        });
        let mut sleep = slot.lock().unwrap();
        sleep.reset(ms(1));
        let is_ready = poll_with(&mut *sleep, &again).is_ready();
        drop(sleep);
        if is_ready {
            again.wake();
        }
    }

    let ((clock, manual), turns) = (manual_clock(), Latch::new(10));
    rearm(Arc::new(Mutex::new(clock.sleep(HOUR))), turns.clone());
    manual.advance(ms(9));
    assert!(!turns.is_open());
    manual.advance(ms(1));
    assert!(turns.is_open());

    let turns = Latch::new(10);
    rearm(Arc::new(Mutex::new(Clock::system().sleep(HOUR))), turns.clone());
    turns.wait();
}

#[test]
fn waker_can_move_the_manual_clock() {
    let moves: [fn(&ManualClock, Duration); 3] =
        [ManualClock::advance, ManualClock::jump, |manual, by| {
            manual.block_on(Clock::from(manual.clone()).sleep(by));
        }];
    for move_clock in moves {
        let ((clock, manual), log) = (manual_clock(), Log::new());
        let (start, in_waker) = (clock.now(), manual.clone());
        let _mover = on_wake(&clock, secs(1), move || {
            assert_eq!(in_waker.next_deadline(), Some(start + secs(3)));
            move_clock(&in_waker, secs(2));
        });
        let _later = logging_sleeps(&clock, &[3], &log);
        manual.advance(secs(1));
        assert_eq!(log.entries(), [(3, 3)]);
    }
}
