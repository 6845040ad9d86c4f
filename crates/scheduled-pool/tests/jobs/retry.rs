//! `retry`.

use scheduled_pool::{ScheduleError, Status, TaskHandle};

use super::*;

type Outcome = Result<u64, u64>;

fn three_attempts(office: &Office, plan: Repeat, body: fn(u64) -> Outcome) -> TaskHandle<Outcome> {
    office.pool.retry(plan, 3.try_into().unwrap(), move |run| body(run.number())).unwrap()
}

#[test]
fn the_first_success_is_the_result() {
    let office = Office::new();
    let task = three_attempts(&office, every(10), |n| if n < 1 { Err(n) } else { Ok(n) });
    office.play_until(100);
    assert_eq!((task.join().unwrap(), office.pool.stats().runs), (Ok(1), 2));
}

#[test]
fn the_last_error_comes_without_a_wait() {
    let office = Office::new();
    let mut task = three_attempts(&office, Repeat::backoff(secs(10), HOUR), Err);
    office.play_until(29);
    assert_eq!(task.status(), Status::Pending);
    office.play_until(30);
    assert_eq!(task.try_join().unwrap().unwrap(), Err(2));
}

#[test]
fn a_panic_ends_it_or_uses_up_an_attempt() {
    for (plan, runs) in [(every(10), 1), (every(10).survive_panics(), 3)] {
        let office = Office::new();
        let task = three_attempts(&office, plan, |_| fail("attempt"));
        office.play_until(100);
        assert_eq!((task.status(), office.pool.stats().panics), (Status::Panicked, runs));
    }
}

#[test]
fn it_is_a_series_to_shutdown_and_to_a_zero_period() {
    let office = Office::new();
    let refused = office.pool.retry(every(0), 1.try_into().unwrap(), |_| Outcome::Ok(0));
    assert_eq!(refused.unwrap_err(), ScheduleError::ZeroPeriod);
    let task = three_attempts(&office, every(10), Err);
    office.play_until(0);
    office.pool.shutdown();
    assert_eq!((task.is_periodic(), task.status()), (true, Status::Cancelled));
}
