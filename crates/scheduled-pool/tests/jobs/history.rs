//! The list of jobs, and what each tells of its runs.

use scheduled_pool::{Invocation, JobStats, Status};

use super::*;

#[test]
fn a_job_goes_on_after_errors_and_panics_and_remembers_the_last() {
    let office = Office::with(ScheduledPool::builder().on_error(|_, _| ()));
    let job = office.pool.add_job("sync", every(10), |run| match run.number() {
        1 => Err("db down".into()),
        2 => fail("index out of range"),
        _ => Ok(()),
    });
    let job = job.unwrap();
    office.play_until(10);
    assert_eq!(job.stats().last_failure.as_deref(), Some("db down"));
    assert_eq!(job.stats().last_success, Some(office.at(0)));
    office.play_until(30);
    let JobStats { runs, errors, panics, next_run, last_success, last_failure, .. } = job.stats();
    assert_eq!((runs, errors, panics), (4, 1, 1));
    assert_eq!((last_success, next_run), (Some(office.at(30)), Some(office.at(40))));
    assert_eq!(last_failure.as_deref(), Some("index out of range"));
    assert_eq!((office.pool.stats().errors, office.pool.stats().panics), (1, 1));
}

#[test]
fn a_hung_job_shows_how_long_it_has_been_running() {
    let office = Office::new();
    let (job, gate) = office.running_job(Repeat::fixed_delay(HOUR));
    office.clock.jump(secs(90));
    let JobStats { runs, running_for, next_run, .. } = job.stats();
    assert_eq!((runs, running_for, next_run), (0, Some(secs(90)), None));
    gate.open();
    office.play_until(90);
    assert_eq!((job.stats().running_for, job.stats().last_success), (None, Some(office.at(90))));
}

#[test]
fn jobs_are_listed_oldest_first_until_they_end() {
    let office = Office::new();
    let jobs = ["b", "a", "b", "c"].map(|name| office.pool.add_job(name, every(10), |_| Ok(())));
    office.pool.schedule_at_fixed_rate(HOUR, HOUR, || ()).unwrap();
    office.play_until(0);
    jobs[1].as_ref().unwrap().cancel();
    let listed = office.pool.jobs();
    assert_eq!(listed.iter().map(Job::name).collect::<Vec<_>>(), ["b", "b", "c"]);
    assert_eq!(listed[1].task_ref(), jobs[2].as_ref().unwrap().task_ref());
}

#[test]
fn a_run_that_a_wrapper_skips_is_not_in_the_history() {
    let office = Office::with(ScheduledPool::builder().decorate(|_| |_: Invocation<'_>| ()));
    let job = office.job(every(10));
    assert_eq!(office.play_until(25), []);
    assert_eq!((job.stats().runs, job.stats().next_run), (0, Some(office.at(30))));
}

#[test]
fn a_wrappers_panic_ends_a_job() {
    let builder = ScheduledPool::builder().decorate(|_| |_: Invocation<'_>| fail("wrapper"));
    let office = Office::with(builder);
    let job = office.job(every(10));
    office.play_until(25);
    assert_eq!((job.task_ref().status(), office.pool.jobs().len()), (Status::Panicked, 0));
    assert_eq!(job.stats().last_failure.as_deref(), Some("wrapper"));
}
