//! A panic in a task, and `on_panic`.

use std::thread;

use scheduled_pool::{ManualClock, Repeat, ScheduledPool, Status, TaskRef, current};

use crate::support::*;
use crate::{Kind, fail, join, message, panic_message};

fn reporting_pool() -> (ScheduledPool, ManualClock, Log<(TaskRef, &'static str)>) {
    let reports = Log::new();
    let log = reports.clone();
    let builder = ScheduledPool::builder().workers(1);
    let (pool, clock) =
        build_manual(builder.on_panic(move |task, panic| log.push((task.clone(), message(panic)))));
    (pool, clock, reports)
}

#[test]
fn panic_goes_to_the_handle_and_the_thread_lives_on() {
    let pool = ScheduledPool::new(1);
    let worker = || join(pool.execute(|| thread::current().id()).unwrap()).unwrap();
    let before = worker();
    let error = join(pool.execute(|| fail::<()>("task")).unwrap()).unwrap_err();
    assert!(error.is_panic() && !error.is_cancelled());
    assert_eq!(panic_message(error), "task");
    assert_eq!(worker(), before);
}

#[test]
fn panic_ends_a_series_and_is_reported() {
    for kind in Kind::SERIES {
        let (pool, clock, reports) = reporting_pool();
        let mut runs = 0;
        let task = move || {
            runs += 1;
            if runs == 3 {
                fail("third")
            }
        };
        let series = kind.schedule(&pool, ms(1), ms(1), task).unwrap();
        clock.advance(secs(1));
        assert_eq!(reports.entries(), [(series.task_ref(), "third")]);
        assert_eq!((pool.stats().runs, pool.stats().panics), (3, 1));
        assert_eq!(panic_message(join(series).unwrap_err()), "third");
    }
}

#[test]
fn panic_of_a_task_without_a_handle_is_reported() {
    let (pool, clock, reports) = reporting_pool();
    let executed = pool.execute(|| fail::<()>("executed")).unwrap().task_ref();
    clock.advance(ms(0));
    let spawned = pool.spawn(|| fail::<()>("spawned")).unwrap().task_ref();
    clock.advance(ms(0));
    assert_eq!(reports.entries(), [(executed, "executed"), (spawned, "spawned")]);
}

#[test]
fn each_survived_panic_is_reported() {
    let (pool, clock, reports) = reporting_pool();
    let plan = Repeat::fixed_rate(ms(10)).first_after(ms(10)).survive_panics();
    let series = pool.schedule_repeating(plan, |_| fail::<()>("again")).unwrap();
    clock.advance(ms(30));
    assert_eq!(reports.entries(), vec![(series.task_ref(), "again"); 3]);
    assert_eq!((series.status(), pool.stats().panics), (Status::Pending, 3));
}

#[test]
fn end_is_not_visible_until_on_panic_returns() {
    let gate = Gate::new();
    let pass = gate.task();
    let pool = ScheduledPool::builder().on_panic(move |_, _| pass()).build().unwrap();
    let task = pool.execute(|| fail::<()>("task")).unwrap();
    gate.wait_reached();
    assert_eq!(task.status(), Status::Running);
    gate.open();
    assert_eq!(panic_message(join(task).unwrap_err()), "task");
}

#[test]
fn on_panic_may_schedule_and_may_itself_panic() {
    let log = Log::new();
    let shared = log.clone();
    let (pool, clock) = build_manual(ScheduledPool::builder().workers(1).on_panic(move |_, _| {
        current::pool().unwrap().execute(shared.task("restarted")).unwrap();
        fail("hook")
    }));
    let task = pool.execute(|| fail::<()>("task")).unwrap();
    clock.advance(ms(0));
    assert_eq!(panic_message(join(task).unwrap_err()), "task");
    assert_eq!((log.entries(), pool.stats().panics), (vec!["restarted"], 1));
}
