//! A job's handle against the worker that claims, runs and re-arms it.

use std::time::Duration;

use scheduled_pool::{Job, ManualClock, Repeat, ScheduledPool, Status, current};

use crate::harness::*;

const SECOND: Duration = Duration::from_secs(1);

/// A job whose first run is a second away, on a pool whose one worker sleeps.
fn job(plan: Repeat) -> (ScheduledPool, ManualClock, Job) {
    job_with(plan, || ())
}

fn job_with(plan: Repeat, run: fn()) -> (ScheduledPool, ManualClock, Job) {
    let clock = ManualClock::new();
    let builder = ScheduledPool::builder().workers(1).clock(clock.clone());
    let builder = builder.thread_factory(start_worker).run_periodic_after_shutdown(true);
    let (pool, token) = (builder.build().unwrap(), Token::new());
    let body = move |_: &_| {
        token.touch();
        run();
        Ok(())
    };
    let job = unexplored(|| pool.add_job("job", plan.first_after(SECOND), body).unwrap());
    let_workers_rest();
    (pool, clock, job)
}

/// Waits until nothing is due, and returns the job's runs and how far away its next one is.
fn at_rest(clock: &ManualClock, job: &Job) -> (u64, Option<Duration>) {
    unexplored(|| {
        clock.advance(Duration::ZERO);
        // `stats` would mend a timer that is set wrongly, so this is read first.
        let remaining = job.task_ref().remaining();
        (job.stats().runs, remaining)
    })
}

fn finish(pool: ScheduledPool) {
    unexplored(|| {
        pool.shutdown_now();
        join_workers();
        assert!(pool.is_terminated());
    });
}

#[test]
fn run_now_adds_one_run_wherever_the_planned_one_has_got_to() {
    model(3, || {
        let (pool, clock, job) = job(Repeat::fixed_rate(SECOND));
        clock.jump(SECOND);
        assert!(job.run_now());
        assert_eq!(at_rest(&clock, &job), (2, Some(SECOND)));
        finish(pool);
    });
}

#[test]
fn a_second_run_now_shares_the_first_ones_run_or_gets_its_own() {
    let runs = model(3, || {
        let (pool, clock, job) = job(Repeat::fixed_rate(SECOND));
        assert!(job.run_now() && job.run_now());
        let (runs, remaining) = at_rest(&clock, &job);
        assert_eq!(remaining, Some(SECOND));
        finish(pool);
        runs
    });
    assert_eq!(runs, [1, 2]);
}

#[test]
fn no_run_starts_after_pause_has_returned() {
    let runs = model(3, || {
        let (pool, clock, job) = job(Repeat::fixed_rate(SECOND));
        clock.jump(SECOND);
        assert!(job.pause());
        let stats = job.stats();
        let started = stats.runs + u64::from(stats.running_for.is_some());
        assert_eq!(at_rest(&clock, &job), (started, Some(Duration::MAX)));
        assert_eq!(pool.stats().runs, started);
        finish(pool);
        started
    });
    assert_eq!(runs, [0, 1]);
}

#[test]
fn resume_is_not_lost_to_the_end_of_a_run() {
    let runs = model(3, || {
        let (pool, clock, job) = job(Repeat::fixed_rate(SECOND));
        clock.jump(SECOND);
        assert!(job.pause() && job.resume());
        let (runs, remaining) = at_rest(&clock, &job);
        assert_eq!(remaining, Some(SECOND));
        finish(pool);
        runs
    });
    assert_eq!(runs, [0, 1]);
}

#[test]
fn reschedule_is_not_lost_to_pause_or_resume() {
    model(2, || {
        let (pool, clock, job) = job(Repeat::fixed_rate(SECOND));
        race(
            || assert!(job.pause() && job.resume()),
            || assert!(job.task_ref().reschedule(5 * SECOND)),
        );
        assert_eq!(at_rest(&clock, &job), (0, Some(5 * SECOND)));
        finish(pool);
    });
}

#[test]
fn reschedule_does_not_put_off_run_now() {
    model(1, || {
        let (pool, clock, job) = job(Repeat::fixed_rate(SECOND));
        race(|| assert!(job.run_now()), || assert!(job.task_ref().reschedule(5 * SECOND)));
        assert_eq!(at_rest(&clock, &job), (1, Some(5 * SECOND)));
        finish(pool);
    });
}

#[test]
fn a_second_reschedule_is_not_lost_to_the_end_of_a_run() {
    model(3, || {
        let (pool, clock, job) = job(Repeat::fixed_rate(SECOND));
        let task = job.task_ref();
        clock.jump(SECOND);
        assert!(task.reschedule(3 * SECOND) && task.reschedule(5 * SECOND));
        assert_eq!(at_rest(&clock, &job).1, Some(5 * SECOND));
        finish(pool);
    });
}

#[test]
fn a_job_that_is_paused_while_the_pool_shuts_down_is_cancelled() {
    model(1, || {
        let (pool, _clock, job) = job(Repeat::fixed_rate(SECOND));
        race(|| assert!(job.pause()), || pool.shutdown());
        assert!(pool.wait_terminated(Duration::MAX));
        assert_eq!(job.task_ref().status(), Status::Cancelled);
    });
}

#[test]
fn a_reschedule_that_races_shutdown_does_not_keep_a_paused_job() {
    fn pause_and_shut_down() {
        let pool = current::pool().unwrap();
        assert!(pool.jobs()[0].pause());
        pool.shutdown();
    }
    let has_run = model(2, || {
        let (pool, clock, job) = job_with(Repeat::fixed_rate(SECOND), pause_and_shut_down);
        clock.jump(SECOND);
        job.task_ref().reschedule(SECOND);
        let (runs, remaining) = at_rest(&clock, &job);
        assert_eq!(remaining.is_none(), runs == 1);
        finish(pool);
        runs == 1
    });
    assert_eq!(has_run, [false, true]);
}
