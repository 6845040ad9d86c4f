//! The wall clock, and a run's deadline by it.

use std::time::{Instant, SystemTime, UNIX_EPOCH};

use scheduled_pool::{Clock, Next, Repeat};

use crate::executors::{block_on, poll};
use crate::manual_clock;
use crate::support::{HOUR, manual_pool, secs};

#[test]
fn both_kinds_start_at_the_real_time() {
    let before = SystemTime::now();
    let times = [Clock::system().system_time(), manual_clock().0.system_time()];
    let after = SystemTime::now();
    assert!(times.iter().all(|time| (before..=after).contains(time)));
}

#[test]
fn it_moves_with_the_manual_clock_and_is_stepped_alone() {
    let (clock, manual) = manual_clock();
    for wall in [SystemTime::now() + 1000 * HOUR, UNIX_EPOCH - HOUR] {
        let (now, mut sleep) = (clock.now(), clock.sleep(secs(1)));
        manual.set_system_time(wall);
        assert_eq!((clock.system_time(), clock.now()), (wall, now));
        assert!(poll(&mut sleep).is_pending());
        manual.advance(secs(2));
        manual.jump(secs(3));
        assert_eq!(clock.system_time(), wall + secs(5));
    }
}

#[test]
fn end_of_its_range_does_not_panic() {
    let (clock, manual) = manual_clock();
    let later = |time: SystemTime, bit: u32| time.checked_add(secs(1 << bit)).unwrap_or(time);
    let last = (0..64).rev().fold(UNIX_EPOCH, later);
    manual.set_system_time(last);
    manual.advance(HOUR);
    assert_eq!(clock.system_time(), last);
}

#[test]
fn late_run_knows_its_deadline_whatever_is_stepped_afterwards() {
    let (pool, manual) = manual_pool(1);
    manual.set_system_time(UNIX_EPOCH);
    let plan = Repeat::fixed_rate(HOUR).first_after(secs(5));
    let series = pool.schedule_repeating(plan, |run| Next::Stop(run.clone())).unwrap();
    manual.jump(secs(60));
    let run = series.join().unwrap();
    manual.set_system_time(UNIX_EPOCH + HOUR);
    assert_eq!(run.system_time(), UNIX_EPOCH + secs(5));
}

#[test]
fn late_run_knows_its_deadline_by_the_real_wall_clock() {
    let before = SystemTime::now();
    let plan = Repeat::fixed_rate(HOUR).first_at(Instant::now() - secs(5));
    let run = block_on(Clock::system().interval(plan).unwrap().tick());
    let (time, after) = (run.system_time(), SystemTime::now());
    // The margin is for the two clocks running at slightly different rates.
    assert!((before - secs(6)..after - secs(4)).contains(&time));
    assert_eq!(run.system_time(), time);
}
