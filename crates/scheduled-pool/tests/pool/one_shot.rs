//! Tasks that run once.

use std::thread;
use std::time::Instant;

use scheduled_pool::{ScheduledPool, Status};

use crate::common::join;
use crate::support::{PATIENCE, ms};

#[test]
fn executed_task_gives_its_value_or_one_that_it_captured() {
    let pool = ScheduledPool::new(1);
    let preset = String::from("preset");
    assert_eq!(join(pool.execute(|| 6 * 7).unwrap()).unwrap(), 42);
    assert_eq!(join(pool.execute(move || preset).unwrap()).unwrap(), "preset");
}

#[test]
fn task_without_a_value_is_completed_after_the_wait() {
    let task = ScheduledPool::new(1).execute(|| ()).unwrap();
    assert!(task.wait_timeout(PATIENCE));
    assert_eq!(task.status(), Status::Completed);
}

#[test]
fn delayed_task_gives_its_value_and_is_not_early_in_real_time() {
    let pool = ScheduledPool::new(1);
    let before = Instant::now();
    let started = join(pool.schedule(ms(12), Instant::now).unwrap()).unwrap();
    assert!(started - before >= ms(12));
}

#[test]
fn a_task_never_runs_on_its_caller() {
    for workers in [0, 1] {
        let (pool, here) = (ScheduledPool::new(workers), || thread::current().id());
        for task in [pool.execute(here), pool.spawn(here), pool.schedule_at(pool.now(), here)] {
            assert_ne!(join(task.unwrap()).unwrap(), here());
        }
        assert_ne!(pool.invoke_all([here], None).unwrap().remove(0).unwrap(), here());
    }
}
