//! What a run's return value does to its series.

use std::time::Duration;

use scheduled_pool::{IntoNext, Invocation, Next, Repeat, ScheduledPool, Status};

use crate::stage::Stage;
use crate::support::{DropCounter, ms};

fn every_10_ms() -> Repeat {
    Repeat::fixed_rate(ms(10))
}

#[test]
fn stop_completes_with_its_value_and_drops_the_body() {
    let (stage, bodies) = (Stage::new(), DropCounter::new());
    let own_a_token = bodies.task();
    let task = stage.repeat(every_10_ms(), move |run, _| {
        own_a_token();
        if run.number() < 2 { Next::Continue } else { Next::Stop(vec![run.number(); 100]) }
    });
    stage.play_until(100);
    assert_eq!(stage.starts(), [0, 10, 20].map(ms));
    assert_eq!((task.status(), bodies.count()), (Status::Completed, 1));
    assert!(!task.cancel() && !task.reschedule(ms(1)));
    assert_eq!(task.join().unwrap(), [2; 100]);
    let stats = stage.pool.stats();
    assert_eq!((stats.runs, stats.pending, stats.cancelled), (3, 0, 0));
}

#[test]
fn value_that_nobody_waits_for_is_dropped() {
    let (stage, values) = (Stage::new(), DropCounter::new());
    let counter = values.clone();
    drop(stage.repeat(every_10_ms().first_after(ms(1)), move |_, _| Next::Stop(counter.token())));
    stage.play_until(100);
    assert_eq!(values.count(), 1);
}

#[test]
fn result_goes_on_until_an_error_which_is_its_value() {
    let stage = Stage::new();
    let task = stage.repeat(every_10_ms(), |run, _| match run.number() {
        0..3 => Ok(()),
        _ => Err("disk full"),
    });
    stage.play_until(100);
    assert_eq!((stage.starts().len(), task.status()), (4, Status::Completed));
    assert_eq!(task.join().unwrap(), Err("disk full"));
}

#[test]
fn users_type_can_say_what_is_next() {
    struct Remaining(u64);

    impl IntoNext for Remaining {
        type Output = &'static str;

        fn into_next(self) -> Next<Self::Output> {
            if self.0 == 0 { Next::Stop("lift-off") } else { Next::After(ms(self.0)) }
        }
    }

    let stage = Stage::new();
    let task = stage.repeat(every_10_ms(), |run, _| Remaining(3 - run.number()));
    stage.play_until(100);
    assert_eq!(stage.gaps(), [3, 2, 1].map(ms));
    assert_eq!(task.join().unwrap(), "lift-off");
}

#[test]
fn after_counts_from_the_return_and_the_rate_goes_on_from_there() {
    let stage = Stage::new();
    stage.repeat(every_10_ms(), |run, clock| {
        clock.jump(ms(4));
        if run.number() == 0 { Next::<()>::After(ms(3)) } else { Next::Continue }
    });
    stage.play_until(30);
    assert_eq!(stage.starts(), [0, 7, 17, 27].map(ms));
}

#[test]
fn at_sets_the_deadline_and_the_rate_goes_on_from_there() {
    let stage = Stage::new();
    stage.repeat(every_10_ms(), |run, _| match run.number() {
        0 => Next::<()>::At(run.due() + ms(33)),
        _ => Next::Continue,
    });
    stage.play_until(55);
    assert_eq!(stage.starts(), [0, 33, 43, 53].map(ms));
}

#[test]
fn at_in_the_past_is_due_at_once() {
    let stage = Stage::new();
    stage.repeat(every_10_ms().first_after(ms(50)), |run, _| match run.number() {
        0 => Next::<()>::At(run.due() - ms(15)),
        _ => Next::Continue,
    });
    stage.play_until(55);
    assert_eq!(stage.deadlines(), [50, 35, 45, 55].map(ms));
    assert_eq!(stage.starts(), [50, 50, 50, 55].map(ms));
}

#[test]
fn after_zero_runs_again_at_once_and_after_max_never_does() {
    let stage = Stage::new();
    let task = stage.repeat(every_10_ms(), |run, _| {
        Next::<()>::After(if run.number() < 2 { Duration::ZERO } else { Duration::MAX })
    });
    stage.play_until(u64::from(u32::MAX));
    assert_eq!(stage.starts(), [Duration::ZERO; 3]);
    assert!(task.cancel());
}

#[test]
fn backoff_follows_the_run_number_across_an_explicit_wait() {
    let stage = Stage::new();
    stage.repeat(Repeat::backoff(ms(1), ms(100)), |run, _| match run.number() {
        1 => Next::After(ms(50)),
        4 => Next::Stop(()),
        _ => Next::Continue,
    });
    stage.play_until(100);
    assert_eq!(stage.gaps(), [1, 50, 4, 8].map(ms));
}

#[test]
fn run_that_a_wrapper_skips_takes_no_number() {
    let stage = Stage::with(ScheduledPool::builder().decorate(|_| {
        let mut is_skipped = false;
        move |run: Invocation<'_>| {
            is_skipped = !is_skipped;
            if !is_skipped {
                run.call();
            }
        }
    }));
    stage.repeat(every_10_ms(), |run, _| if run.number() < 2 { Ok(()) } else { Err(()) });
    stage.play_until(100);
    assert_eq!(stage.starts(), [10, 30, 50].map(ms));
}
