use std::hint::spin_loop;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use scheduled_pool::{ScheduledPool, Status, TaskRef};

use crate::support::{DropCounter, HOUR, Log, PATIENCE, manual_pool, ms, secs};

/// The far timer is further than the test's patience, so one lost wake-up fails it.
#[test]
fn a_near_timer_arrives_as_the_leader_goes_to_sleep_for_a_far_one() {
    for workers in [1, 3] {
        let (pool, drops) = (ScheduledPool::new(workers), DropCounter::new());
        for round in 0..2_000 {
            let _far = pool.schedule(HOUR, drops.task()).unwrap().cancel_on_drop();
            (0..round % 500).for_each(|_| spin_loop());
            let delay = if round % 50 == 0 { ms(1) } else { Duration::from_micros(round % 7) };
            assert!(pool.schedule(delay, drops.task()).unwrap().wait_timeout(PATIENCE));
        }
        assert_eq!((drops.count(), pool.stats().runs), (4_000, 2_000));
    }
}

#[test]
fn a_timer_is_moved_from_200_ms_to_5() {
    let ((pool, clock), drops) = (manual_pool(1), DropCounter::new());
    let (start, time, token) = (clock.now(), clock.clone(), drops.token());
    let timer = pool.schedule(ms(200), move || (time.now(), drop(token)).0).unwrap();
    clock.advance(Duration::ZERO);
    assert!(timer.reschedule(ms(5)));
    clock.advance(secs(1));
    assert_eq!((timer.join().unwrap() - start, drops.count(), pool.stats().runs), (ms(5), 1, 1));
}

#[test]
fn two_threads_keep_moving_a_timer_while_it_comes_due() {
    let (pool, drops) = (ScheduledPool::new(2), DropCounter::new());
    for round in 0..300 {
        let (starts, token, both_ready) = (Log::new(), drops.token(), Barrier::new(2));
        let log = starts.clone();
        let timer = pool.schedule(HOUR, move || log.push((Instant::now(), drop(token)).0)).unwrap();
        let last_accepted = |seed| {
            let mut rng = fastrand::Rng::with_seed(seed);
            both_ready.wait();
            let deadlines =
                (0..2_000).map(|_| Instant::now() + Duration::from_micros(rng.u64(..90)));
            deadlines.take_while(|&deadline| timer.reschedule_at(deadline)).last()
        };
        let lasts = thread::scope(|scope| {
            let other = scope.spawn(|| last_accepted(2 * round));
            [last_accepted(2 * round + 1), other.join().unwrap()]
        });
        assert!(timer.wait_timeout(PATIENCE));
        let [start] = starts.entries()[..] else { panic!("it did not run exactly once") };
        // The last move of all is the last of one of the two.
        assert!(lasts.into_iter().flatten().any(|deadline| start >= deadline));
    }
    assert_eq!(drops.count(), 300);
}

#[test]
fn an_ended_timer_is_cancelled_after_others_have_reused_the_storage() {
    let ((pool, clock), drops) = (manual_pool(1), DropCounter::new());
    let mut ended: Vec<TaskRef> = Vec::new();
    for round in 1..=20 {
        let timers: Vec<_> =
            (0..200).map(|_| pool.schedule(ms(1), drops.task()).unwrap()).collect();
        for old in &ended {
            assert!(!old.cancel() && !old.reschedule(HOUR));
        }
        clock.advance(ms(1));
        assert!(timers.iter().all(|timer| timer.status() == Status::Completed));
        assert_eq!(drops.count(), 200 * round);
        ended.extend(timers.iter().step_by(10).map(|timer| timer.task_ref()));
    }
}

#[test]
fn a_cancelled_timer_does_not_lend_its_rank_to_the_next_in_its_storage() {
    let ((pool, clock), log) = (manual_pool(1), Log::new());
    let first = pool.schedule(ms(1), log.task("first")).unwrap();
    pool.schedule(ms(1), log.task("second")).unwrap();
    clock.advance(ms(1) - Duration::from_nanos(1));
    drop(first.cancel_on_drop());
    pool.schedule(Duration::from_nanos(1), log.task("third")).unwrap();
    clock.advance(ms(1));
    assert_eq!(log.entries(), ["second", "third"]);
}
