//! A panic in a task or a series, and `on_panic`.

use std::thread;

use scheduled_pool::{Builder, ManualClock, Next, Repeat, ScheduledPool, Status, TaskRef, current};

use crate::common::{Kind, fail, join, message, panic_message};
use crate::stage::Stage;
use crate::support::{DropCounter, Gate, Log, build_manual, ms, secs};

fn reporting_builder() -> (Builder, Log<(TaskRef, &'static str)>) {
    let reports = Log::new();
    let log = reports.clone();
    let builder = ScheduledPool::builder().workers(1);
    (builder.on_panic(move |task, panic| log.push((task.clone(), message(panic)))), reports)
}

fn reporting_pool() -> (ScheduledPool, ManualClock, Log<(TaskRef, &'static str)>) {
    let (builder, reports) = reporting_builder();
    let (pool, clock) = build_manual(builder);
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
fn panic_ends_a_series_is_reported_and_spares_the_others() {
    for kind in Kind::SERIES {
        let (pool, clock, reports) = reporting_pool();
        let (drops, others) = (DropCounter::new(), Log::new());
        let (counted, mut runs) = (drops.task(), 0);
        let task = move || {
            counted();
            runs += 1;
            if runs == 3 {
                fail("third")
            }
        };
        let series = kind.schedule(&pool, ms(1), ms(1), task).unwrap();
        pool.schedule_at_fixed_rate(secs(1), secs(1), others.task(())).unwrap();
        clock.advance(secs(10));
        assert_eq!(reports.entries(), [(series.task_ref(), "third")]);
        assert_eq!((series.status(), drops.count()), (Status::Panicked, 1));
        assert_eq!((pool.stats().panics, pool.stats().runs, others.entries().len()), (1, 13, 10));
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

/// A stage, and the messages that have reached its `on_panic`.
fn hooked_stage() -> (Stage, Log<&'static str>) {
    let messages = Log::new();
    let log = messages.clone();
    let builder = ScheduledPool::builder().on_panic(move |_, payload| {
        log.push(*payload.downcast_ref::<&str>().unwrap());
    });
    (Stage::with(builder), messages)
}

#[test]
fn panic_ends_the_series_even_if_it_was_rescheduled() {
    let (stage, messages) = hooked_stage();
    let task = stage.repeat(Repeat::fixed_rate(ms(10)), |run, _| {
        current::task().unwrap().reschedule(ms(1));
        assert!(run.number() < 2, "third run");
    });
    stage.play_until(100);
    assert_eq!(messages.entries(), ["third run"]);
    let stats = stage.pool.stats();
    assert_eq!((stats.runs, stats.panics, stats.pending), (3, 1, 0));
    let payload = task.join().unwrap_err().into_panic().unwrap();
    assert_eq!(payload.downcast_ref(), Some(&"third run"));
}

#[test]
fn surviving_series_keeps_its_plan_and_reports_each_panic() {
    for (plan, starts) in [
        (Repeat::fixed_rate(ms(10)), [0, 10, 20, 30]),
        (Repeat::backoff(ms(10), ms(100)), [0, 10, 30, 70]),
    ] {
        let (builder, reports) = reporting_builder();
        let stage = Stage::with(builder);
        let task = stage.repeat(plan.survive_panics(), |run, _| {
            assert!(run.number() == 3, "not yet");
            Next::Stop("at last")
        });
        stage.play_until(starts[2]);
        assert_eq!((task.status(), stage.pool.stats().panics), (Status::Pending, 3));
        stage.play_until(100);
        assert_eq!(stage.starts(), starts.map(ms));
        assert_eq!(reports.entries(), vec![(task.task_ref(), "not yet"); 3]);
        assert_eq!((stage.pool.stats().runs, stage.pool.stats().panics), (4, 3));
        assert_eq!(task.join().unwrap(), "at last");
    }
}

#[test]
fn surviving_series_keeps_a_reschedule_made_before_the_panic() {
    let (stage, _) = hooked_stage();
    let task = stage.repeat::<()>(Repeat::fixed_rate(ms(10)).survive_panics(), |_, _| {
        current::task().unwrap().reschedule(ms(3));
        panic!("always");
    });
    stage.play_until(7);
    assert_eq!(stage.starts(), [0, 3, 6].map(ms));
    assert!(task.cancel());
    assert_eq!(task.status(), Status::Cancelled);
}

#[test]
fn cancelled_run_that_panics_ends_as_panicked() {
    for plan in [Repeat::fixed_rate(ms(10)), Repeat::fixed_rate(ms(10)).survive_panics()] {
        let (stage, messages) = hooked_stage();
        let task = stage.repeat::<()>(plan, |_, _| {
            current::task().unwrap().cancel();
            panic!("on the way out");
        });
        stage.play_until(100);
        assert_eq!((task.status(), messages.entries()), (Status::Panicked, vec!["on the way out"]));
    }
}

#[test]
fn hook_can_give_up_on_a_surviving_series() {
    let stage = Stage::with(ScheduledPool::builder().on_panic(|task, _| _ = task.cancel()));
    let plan = Repeat::fixed_rate(ms(10)).survive_panics();
    let task = stage.repeat::<()>(plan, |_, _| panic!("always"));
    stage.play_until(100);
    assert_eq!((stage.starts().len(), task.status()), (1, Status::Panicked));
}
