//! `Driver` on its own, in real time, and the thread beneath it.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, select};
use timer_wheel::front::{Config, Host, Payload, Running, ThreadExecutor, ThreadHost, TimerThread};
use timer_wheel::{Disconnected, Driver};

const TICK: Duration = Duration::from_millis(1);
const HOUR: Duration = Duration::from_secs(3600);
/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

fn start<T: Send>() -> (Driver<T>, Receiver<T>) {
    Driver::start(TICK).unwrap()
}

#[test]
fn nothing_is_delivered_early_at_any_tick() {
    for tick in [Duration::ZERO, Duration::from_micros(1), TICK, 20 * TICK] {
        let (driver, expired) = Driver::start(tick).unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let deadline = Instant::now() + Duration::from_micros(rng.u64(..20_000));
            driver.insert_at(deadline, deadline).unwrap();
        }
        for _ in 0..500 {
            assert!(expired.recv_timeout(PATIENCE).unwrap() <= Instant::now());
        }
    }
}

#[test]
fn values_come_by_deadline_and_then_by_insertion() {
    let (driver, expired) = start();
    let first = Instant::now() + 20 * TICK;
    for n in 0..1_000 {
        driver.insert_at(first + TICK * (n / 100), n).unwrap();
    }
    assert!(expired.iter().take(1_000).eq(0..1_000));
}

#[test]
fn cancel_drops_the_value_at_once() {
    let (driver, _expired) = start();
    let value = Arc::new(());
    let delivery = driver.insert(Duration::MAX, Arc::clone(&value)).unwrap();
    assert!(delivery.cancel());
    assert_eq!(Arc::strong_count(&value), 1);
    assert!(!delivery.cancel() && !delivery.reschedule(TICK));
}

#[test]
fn a_move_to_earlier_cuts_the_sleep_short() {
    let (driver, expired) = start();
    for n in 0..2_000 {
        let delivery = driver.insert(HOUR, n).unwrap();
        assert!(delivery.reschedule_at(Instant::now()));
        assert_eq!(expired.recv_timeout(PATIENCE), Ok(n));
        assert!(!delivery.reschedule(TICK) && !delivery.cancel());
    }
}

#[test]
fn each_value_is_either_cancelled_or_delivered() {
    let (driver, expired) = start();
    let race = |values: std::ops::Range<u64>| {
        let driver = driver.clone();
        thread::spawn(move || {
            let insert = |n| (n, driver.insert(Duration::from_micros(n % 5_000), n).unwrap());
            let sent: Vec<_> = values.map(insert).collect();
            sent.iter().filter(|(n, sent)| n % 2 == 0 && sent.cancel()).map(|s| s.0).collect()
        })
    };
    let racers = [0..5_000, 5_000..10_000, 10_000..15_000, 15_000..20_000].map(race);
    let mut seen = racers.map(|racer| -> Vec<u64> { racer.join().unwrap() }).concat();
    while seen.len() < 20_000 {
        seen.push(expired.recv_timeout(PATIENCE).unwrap());
    }
    drop(driver);
    seen.extend(expired);
    seen.sort_unstable();
    assert!(seen.into_iter().eq(0..20_000));
}

#[test]
fn the_receiver_works_in_select() {
    let ((slow, never), (quick, soon)) = (start(), start());
    slow.insert(HOUR, "slow").unwrap();
    quick.insert(TICK, "quick").unwrap();
    let first = select! {
        recv(never) -> value => value,
        recv(soon) -> value => value,
    };
    assert_eq!(first, Ok("quick"));
}

#[test]
fn dropping_the_last_clone_drops_the_values_and_disconnects() {
    let (driver, expired) = start();
    let (value, value_dropped) = crossbeam_channel::bounded::<()>(0);
    let delivery = driver.insert(HOUR, value).unwrap();
    drop(driver.clone());
    assert!(delivery.reschedule(2 * HOUR));
    drop(driver);
    assert_eq!(expired.recv_timeout(PATIENCE).err(), Some(RecvTimeoutError::Disconnected));
    assert_eq!(value_dropped.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected));
    assert!(!delivery.cancel() && !delivery.reschedule(TICK));
}

#[test]
fn a_value_that_is_due_outlives_the_driver() {
    for n in 0..100 {
        let (driver, expired) = start();
        driver.insert(Duration::ZERO, n).unwrap();
        drop(driver);
        assert_eq!(expired.recv_timeout(PATIENCE), Ok(n));
    }
}

/// The thread may be holding the last of them back, to serve several with one wake-up.
#[test]
fn every_value_of_a_due_burst_outlives_the_driver() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..if cfg!(miri) { 2 } else { 300 } {
        let (driver, expired) = start();
        let count = rng.usize(1..=if cfg!(miri) { 50 } else { 2_000 });
        for n in 0..count {
            driver.insert(Duration::ZERO, n).unwrap();
        }
        drop(driver);
        assert_eq!(expired.iter().count(), count);
    }
}

#[test]
fn values_that_a_long_tick_holds_back_outlive_the_driver() {
    let (driver, expired) = Driver::start(HOUR).unwrap();
    let first = Instant::now() + 20 * TICK;
    for n in 0..100 {
        driver.insert_at(first + Duration::from_micros(n), n).unwrap();
    }
    thread::sleep((first + TICK).saturating_duration_since(Instant::now()));
    drop(driver);
    assert!(expired.iter().eq(0..100));
}

/// Holds its thread up between a poll that found nothing and the sleep that follows.
struct Paused {
    thread: ThreadExecutor,
    is_idle: Sender<()>,
    resume: Receiver<()>,
}

impl Host for Paused {
    fn wake_by(&self, time: u64) {
        self.thread.wake_by(time);
    }

    fn is_polled(&self) -> bool {
        self.thread.has_worker()
    }
}

impl ThreadHost for Paused {
    const THREAD_NAME: &str = "paused";

    fn now(&self) -> u64 {
        1
    }

    fn alarm(&self, _time: u64) -> Option<Instant> {
        let _ = self.is_idle.send(());
        let _ = self.resume.recv();
        Some(Instant::now())
    }
}

struct Report(Sender<()>);

impl Payload<Paused> for Report {
    type Output = ();

    fn fire(run: Running<Paused, Self>) {
        let (Self(fired), ending) = run.take();
        let _ = fired.send(());
        ending.complete(());
    }
}

#[test]
fn timers_that_come_between_the_last_poll_and_the_stop_are_fired() {
    let [(is_idle, idle), (pause, resume), (report, fired)] =
        [(); 3].map(|()| crossbeam_channel::unbounded());
    let thread = TimerThread::new(Config::manual(), |thread| Paused { thread, is_idle, resume });
    thread.start().unwrap();
    idle.recv_timeout(PATIENCE).unwrap();
    for _ in 0..100 {
        thread.timers().insert(1, 1, Report(report.clone())).unwrap();
    }
    drop((thread, report));
    drop(pause);
    assert_eq!(fired.iter().count(), 100);
}

#[test]
fn a_value_is_handed_back_once_the_receiver_is_found_gone() {
    let (driver, _) = start();
    let (value, value_dropped) = crossbeam_channel::bounded::<()>(0);
    driver.insert(Duration::ZERO, Some(value)).unwrap();
    assert_eq!(value_dropped.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected));
    let error = driver.insert(TICK, None).unwrap_err();
    assert!(error.to_string().contains("receiver"));
    assert!(matches!(error, Disconnected(None)));
}
