//! What a handle shows of its task, and waiting for the end.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use scheduled_pool::{ScheduledPool, Status, TaskHandle, TaskRef, current};

use crate::common::{Kind, fail, join};
use crate::support::{DropCounter, Gate, HOUR, Log, PATIENCE, block_worker, manual_pool, ms, secs};

#[test]
fn every_waiter_sees_the_same_end() {
    let (pool, clock) = manual_pool(1);
    let completed = pool.schedule(secs(1), || ()).unwrap();
    let panicked = pool.schedule(secs(1), || fail::<()>("task")).unwrap();
    let cancelled = pool.schedule(HOUR, || ()).unwrap();
    let ends = [
        (&completed, Status::Completed),
        (&panicked, Status::Panicked),
        (&cancelled, Status::Cancelled),
    ];
    thread::scope(|scope| {
        for &(task, end) in ends.iter().cycle().take(9) {
            scope.spawn(move || {
                assert!(task.wait_timeout(PATIENCE));
                assert_eq!(task.status(), end);
            });
        }
        clock.advance(secs(1));
        cancelled.cancel();
    });
}

#[test]
fn timed_wait_that_expires_leaves_the_task_alone() {
    let (pool, clock) = manual_pool(1);
    let task = pool.schedule(secs(1), || 7).unwrap();
    let before = Instant::now();
    assert!(!task.wait_timeout(ms(5)));
    assert!(before.elapsed() >= ms(5));
    assert_eq!(task.status(), Status::Pending);
    clock.advance(secs(1));
    assert_eq!(join(task).unwrap(), 7);
}

#[test]
fn remaining_counts_down_to_zero_and_is_none_once_started() {
    let (pool, clock) = manual_pool(1);
    let gate = Gate::new();
    let blocker = block_worker(&pool);
    let task = pool.schedule(ms(100), gate.task()).unwrap();
    clock.jump(ms(30));
    assert_eq!(task.remaining(), Some(ms(70)));
    clock.jump(ms(100));
    assert_eq!(task.remaining(), Some(ms(0)));
    blocker.release();
    gate.wait_reached();
    assert_eq!((task.status(), task.remaining()), (Status::Running, None));
    gate.open();
    clock.advance(ms(0));
    assert_eq!((task.status(), task.remaining()), (Status::Completed, None));
}

#[test]
fn is_periodic_never_changes() {
    let (pool, clock) = manual_pool(1);
    for kind in Kind::ALL {
        let task = kind.schedule(&pool, ms(1), HOUR, || ()).unwrap();
        let before = task.is_periodic();
        clock.advance(ms(1));
        let after_a_run = task.is_periodic();
        task.cancel();
        assert_eq!([before, after_a_run, task.is_periodic()], [kind != Kind::Once; 3]);
    }
}

#[test]
fn everything_is_settled_by_the_time_an_end_is_visible() {
    let (reports, drops) = (Log::new(), DropCounter::new());
    let report = reports.task(());
    let builder = ScheduledPool::builder().workers(2).max_tasks(1).on_panic(move |_, _| report());
    let pool = builder.build().unwrap();
    for round in 1..=1_000 {
        let token = drops.token();
        let body = move || {
            let _owned = token;
            if round % 2 == 0 {
                resume_unwind(Box::new(()));
            }
        };
        let task = pool.execute(body).expect("the last task's place is free");
        while matches!(task.status(), Status::Pending | Status::Running) {
            thread::yield_now();
        }
        let stats = pool.stats();
        assert_eq!((stats.pending, stats.running, stats.runs), (0, 0, round));
        assert_eq!((stats.panics, reports.entries().len() as u64), (round / 2, round / 2));
        assert_eq!(drops.count() as u64, round);
    }
}

#[test]
fn a_task_that_waits_for_itself_does_not_hang() {
    let (pool, (sender, own_handle)) = (ScheduledPool::new(1), mpsc::channel::<TaskHandle<()>>());
    let (report, answers) = mpsc::channel();
    let body = move || {
        let handle = own_handle.recv().unwrap();
        handle.wait();
        let has_ended = handle.wait_timeout(HOUR);
        report.send((has_ended, catch_unwind(|| handle.join()).is_err())).unwrap();
    };
    sender.send(pool.execute(body).unwrap()).unwrap();
    assert_eq!(answers.recv_timeout(PATIENCE), Ok((false, true)));
}

#[test]
fn a_destructor_that_waits_for_its_own_task_does_not_hang() {
    struct Waiter(Arc<Mutex<Option<TaskHandle<()>>>>, mpsc::Sender<(bool, bool)>);
    impl Drop for Waiter {
        fn drop(&mut self) {
            let handle = self.0.lock().unwrap().take().unwrap();
            handle.wait();
            let has_ended = handle.wait_timeout(HOUR);
            let join_panicked = catch_unwind(AssertUnwindSafe(|| handle.join())).is_err();
            self.1.send((has_ended, join_panicked)).unwrap();
        }
    }
    let ends: [fn(&ScheduledPool, TaskRef); 3] = [
        |_, task| assert!(task.cancel()),
        |_, task| assert!(task.reschedule(Duration::ZERO)),
        |pool, _| drop(pool.shutdown_now()),
    ];
    for (end, is_series) in ends.into_iter().flat_map(|end| [(end, false), (end, true)]) {
        let (pool, own_handle, (report, answers)) =
            (ScheduledPool::new(1), Arc::new(Mutex::new(None)), mpsc::channel());
        let waiter = Waiter(Arc::clone(&own_handle), report);
        let handle = match is_series {
            false => pool.schedule(HOUR, move || drop(waiter)),
            true => pool.schedule_at_fixed_rate(HOUR, HOUR, move || {
                let _owned = &waiter;
                current::task().unwrap().cancel();
            }),
        };
        let task = own_handle.lock().unwrap().insert(handle.unwrap()).task_ref();
        thread::spawn(move || end(&pool, task));
        assert_eq!(answers.recv_timeout(PATIENCE), Ok((false, true)));
    }
}

#[test]
fn handles_outlive_the_pool() {
    let (pool, drops) = (ScheduledPool::new(1), DropCounter::new());
    let [joined, unread] = [drops.token(), drops.token()].map(|t| pool.execute(|| t).unwrap());
    pool.shutdown_and_wait();
    drop(pool);
    assert!(!joined.cancel() && !joined.reschedule(ms(1)) && joined.remaining().is_none());
    assert_eq!(drops.count(), 0);
    drop((joined.join().unwrap(), unread));
    assert_eq!(drops.count(), 2);
}

#[test]
fn try_join_gives_the_result_only_after_the_end() {
    let (pool, clock) = manual_pool(1);
    let mut task = pool.schedule(ms(1), || 7).unwrap();
    assert!(task.try_join().is_none());
    clock.advance(ms(1));
    assert_eq!(task.try_join().unwrap().unwrap(), 7);
}
