//! No failure is silent.

use std::error::Error;
use std::process::{Command, Stdio};
use std::{env, fmt};

use scheduled_pool::{Next, Status, current};

use super::*;

/// An error that panics when it is shown or dropped.
struct Hostile;

impl fmt::Debug for Hostile {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        fail("Debug")
    }
}

impl fmt::Display for Hostile {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        fail("Display")
    }
}

impl Drop for Hostile {
    fn drop(&mut self) {
        fail("Drop")
    }
}

impl Error for Hostile {}

#[test]
fn a_series_error_is_counted_and_reported_before_its_end() {
    let reports = Log::new();
    let log = reports.clone();
    let office = Office::with(ScheduledPool::builder().on_error(move |task, error| {
        let errors = current::pool().unwrap().stats().errors;
        log.push((format!("{error:?}"), task.status(), errors));
    }));
    let series = office.pool.schedule_repeating(every(1), |_| Err(7)).unwrap();
    let task = series.task_ref();
    assert_eq!((series.join().unwrap(), task.status()), (Err(7), Status::Completed));
    assert_eq!(reports.entries(), [("7".to_string(), Status::Running, 1)]);
}

#[test]
fn errors_that_are_results_are_not_reported() {
    let reports = Log::new();
    let log = reports.clone();
    let office = Office::with(ScheduledPool::builder().on_error(move |_, _| log.push(())));
    office.pool.execute(|| Err::<(), _>(1)).unwrap();
    office.pool.schedule_repeating(every(1), |_| Next::Stop(Err::<(), _>(2))).unwrap();
    office.pool.retry(every(1), 2.try_into().unwrap(), |_| Err::<(), _>(3)).unwrap();
    office.play_until(5);
    let stats = office.pool.stats();
    assert_eq!((stats.runs, stats.errors, reports.entries().len()), (4, 0, 0));
}

#[test]
fn a_panic_in_the_hook_or_in_the_error_costs_nothing() {
    let office = Office::with(ScheduledPool::builder().on_error(|_, _| fail("hook")));
    let job = office.pool.add_job("job", every(10), |_| Err(Box::new(Hostile))).unwrap();
    office.play_until(10);
    assert_eq!((job.stats().runs, job.stats().errors, job.stats().panics), (2, 2, 0));
    assert!(job.stats().last_failure.is_some());
}

/// Runs the test of this name in a process of its own, and there returns `None`.
fn in_child(test: &str, stderr: Stdio) -> Option<String> {
    if env::var_os("IS_CHILD").is_some() {
        return None;
    }
    let mut command = Command::new(env::current_exe().unwrap());
    let output = command.args(["--exact", test]).env("IS_CHILD", "1").stderr(stderr).output();
    let output = output.unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    Some(String::from_utf8(output.stderr).unwrap())
}

fn fail_without_a_hook() {
    let office = Office::new();
    office.pool.add_job("two\nlines", every(10), |_| Err("db\r\ndown".into())).unwrap();
    office.pool.add_job("hostile", every(10), |_| Err(Box::new(Hostile))).unwrap();
    office.play_until(0);
    let stats = office.pool.stats();
    assert_eq!((stats.errors, stats.panics, stats.pending), (2, 0, 2));
}

#[test]
#[cfg_attr(miri, ignore = "starts a process")]
fn without_a_hook_each_error_is_one_line() {
    let Some(stderr) = in_child("errors::without_a_hook_each_error_is_one_line", Stdio::piped())
    else {
        return fail_without_a_hook();
    };
    let expected = [
        r#"scheduled-pool: task `two\nlines` failed: "db\r\ndown""#,
        "scheduled-pool: task `hostile` failed: <the error could not be formatted>",
    ];
    assert_eq!(stderr.lines().collect::<Vec<_>>(), expected);
}

#[test]
#[cfg(all(target_os = "linux", not(miri)))]
fn a_failing_stderr_costs_nothing() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    if in_child("errors::a_failing_stderr_costs_nothing", full.into()).is_none() {
        fail_without_a_hook();
    }
}
