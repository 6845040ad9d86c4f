//! Every task has a name.

use std::any::type_name_of_val;

use scheduled_pool::{Invocation, current};

use super::*;

#[test]
fn a_task_is_named_after_the_users_closure_also_after_its_end() {
    let decorated = ScheduledPool::builder().decorate(|_| |run: Invocation<'_>| run.call());
    for builder in [ScheduledPool::builder(), decorated] {
        let Office { pool, .. } = Office::with(builder);
        let (plain, with_run) = (|| (), |_: &Run| Ok::<(), ()>(()));
        let plain_tasks = [
            pool.schedule(HOUR, plain),
            pool.spawn(plain),
            pool.schedule_at_fixed_rate(HOUR, HOUR, plain),
            pool.schedule_with_fixed_delay(HOUR, HOUR, plain),
        ];
        let tasks_with_run = [
            pool.schedule_repeating(every(1), with_run),
            pool.retry(every(1), 1.try_into().unwrap(), with_run),
            #[cfg(feature = "cron")]
            pool.schedule_repeating(Repeat::cron("@daily", "UTC").unwrap(), with_run),
        ];
        let own_name = || current::task().unwrap().name().to_string();
        let invoked = pool.invoke_all([own_name], None).unwrap().remove(0).unwrap();
        assert_eq!(invoked, type_name_of_val(&own_name));

        pool.shutdown_now();
        for task in plain_tasks {
            assert_eq!(task.unwrap().name(), type_name_of_val(&plain));
        }
        for task in tasks_with_run {
            assert_eq!(task.unwrap().name(), type_name_of_val(&with_run));
        }
    }
}

#[test]
fn a_hook_knows_a_job_by_its_name_and_its_task() {
    let seen = Log::new();
    let log = seen.clone();
    let builder = ScheduledPool::builder()
        .on_panic(move |task, _| log.push((task.clone(), format!("{task:?}"))));
    let office = Office::with(builder);
    let job = office.pool.add_job("night\nshift", every(10), |_| fail("job")).unwrap();
    office.play_until(0);
    assert_eq!(seen.entries(), [(job.task_ref(), r#"TaskRef("night\nshift", Running)"#.into())]);
}
