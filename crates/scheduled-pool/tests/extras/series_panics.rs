//! A run that panics.

use scheduled_pool::{Next, Repeat, ScheduledPool, Status, current};

use crate::stage::Stage;
use crate::support::{Log, ms};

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
        let (stage, messages) = hooked_stage();
        let task = stage.repeat(plan.survive_panics(), |run, _| {
            assert!(run.number() == 3, "not yet");
            Next::Stop("at last")
        });
        stage.play_until(100);
        assert_eq!(stage.starts(), starts.map(ms));
        assert_eq!(messages.entries(), ["not yet"; 3]);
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
