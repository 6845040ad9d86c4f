//! Jobs when the pool is full, shuts down or is dropped.

use scheduled_pool::{ScheduleError, Status};

use super::*;

fn office_that_keeps_series() -> Office {
    Office::with(ScheduledPool::builder().run_periodic_after_shutdown(true))
}

#[test]
fn shutdown_cancels_a_job_and_the_run_that_was_asked_for() {
    let office = Office::new();
    let (job, gate) = office.running_job(every(10));
    assert!(job.run_now());
    office.pool.shutdown();
    assert!(!job.run_now());
    gate.open();
    assert!(office.pool.wait_terminated(PATIENCE));
    assert_eq!((job.task_ref().status(), job.stats().runs), (Status::Cancelled, 1));
}

#[test]
fn a_job_outlasts_shutdown_by_policy_until_it_is_paused() {
    let office = office_that_keeps_series();
    let job = office.job(every(10));
    office.pool.shutdown();
    assert!(!job.run_now());
    assert_eq!(office.play_until(20), [0, 10, 20]);
    assert!(job.pause());
    assert!(office.pool.wait_terminated(PATIENCE));
    assert!(!job.resume());
}

#[test]
fn a_paused_job_never_holds_up_termination() {
    let office = office_that_keeps_series();
    let [waiting, moved] = [(); 2].map(|()| office.job(every(10).first_after(HOUR)));
    let (running, gate) = office.running_job(every(10));
    assert!(waiting.pause() && moved.pause() && running.pause());
    assert!(moved.task_ref().reschedule(HOUR));
    office.pool.shutdown();
    gate.open();
    assert!(office.pool.wait_terminated(PATIENCE));
    assert_eq!((office.pool.stats().cancelled, office.pool.jobs().len()), (3, 0));
}

#[test]
fn a_job_that_is_handed_back_runs_once_even_if_paused() {
    let office = Office::new();
    let job = office.job(every(10).first_after(HOUR));
    job.pause();
    office.pool.shutdown_now().pop().unwrap().run();
    assert_eq!((job.task_ref().status(), job.stats().runs), (Status::Cancelled, 1));
    assert_eq!((office.pool.stats().runs, office.pool.jobs().len()), (0, 0));
}

#[test]
fn a_job_is_one_task_and_a_refused_one_is_not_listed() {
    let office = Office::with(ScheduledPool::builder().max_tasks(1));
    let add = |plan| office.pool.add_job("another", plan, |_| Ok(())).unwrap_err();
    assert!(office.job(every(10)).run_now());
    assert_eq!([add(every(0)), add(every(1))], [ScheduleError::ZeroPeriod, ScheduleError::Full]);
    assert_eq!((office.play_until(0).len(), office.pool.jobs().len()), (2, 1));
}

#[test]
fn a_handle_keeps_neither_the_pool_nor_the_closure() {
    let (office, drops) = (Office::new(), DropCounter::new());
    let owner = drops.task();
    let job = office.job_with(every(10).first_after(HOUR), move |_| owner());
    drop(office);
    assert_eq!((job.task_ref().status(), drops.count()), (Status::Cancelled, 1));
}

#[test]
fn a_closures_destructor_may_use_its_job() {
    struct UsesJobs(Log<Job>, Log<bool>);
    impl Drop for UsesJobs {
        fn drop(&mut self) {
            self.1.push(self.0.entries()[0].resume());
        }
    }
    let (office, jobs, answers) = (office_that_keeps_series(), Log::new(), Log::new());
    let owned = UsesJobs(jobs.clone(), answers.clone());
    jobs.push(office.job_with(every(10).first_after(HOUR), move |_| _ = &owned));
    office.pool.shutdown();
    assert!(jobs.entries()[0].pause());
    assert_eq!(answers.entries(), [false]);
}
