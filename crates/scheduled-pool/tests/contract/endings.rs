//! How tasks end, and what `cancel` and `reschedule` answer on the way.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use scheduled_pool::{Next, Repeat, Run, ScheduledPool, Status, TaskHandle, TaskRef, current};

use crate::support::{DropCounter, Gate, HOUR, Log, PATIENCE, block_worker, manual_pool, ms, secs};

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
fn a_cancel_that_is_stuck_in_the_destructor_holds_up_only_the_end() {
    struct Stuck(Gate);
    impl Drop for Stuck {
        fn drop(&mut self) {
            self.0.pass();
        }
    }
    let (pool, gate) = (ScheduledPool::new(1), Gate::new());
    let stuck = Stuck(gate.clone());
    let task = pool.schedule(HOUR, move || drop(stuck)).unwrap();
    thread::scope(|scope| {
        let cancel = scope.spawn(|| task.cancel());
        gate.wait_reached();
        assert!(!task.cancel() && !task.reschedule(ms(0)) && !task.wait_timeout(ms(1)));
        assert_eq!(task.status(), Status::Pending);
        let waiter = scope.spawn(|| task.task_ref().wait_timeout(PATIENCE));
        pool.execute(|| ()).unwrap().wait();
        pool.shutdown();
        assert!(!pool.wait_terminated(ms(1)));
        gate.open();
        assert!(cancel.join().unwrap() && waiter.join().unwrap());
    });
    assert!(pool.wait_terminated(PATIENCE));
    assert_eq!((task.status(), pool.stats().cancelled), (Status::Cancelled, 1));
}

#[test]
fn a_running_one_shot_is_asked_to_stop_and_keeps_its_result() {
    let (pool, gate) = (ScheduledPool::new(1), Gate::new());
    let pass = gate.task();
    gate.open();
    let task = pool.execute(move || (pass(), current::wait_for_stop(PATIENCE)).1).unwrap();
    gate.wait_reached();
    assert!(!task.reschedule(HOUR) && !task.cancel());
    assert!(task.join().unwrap());
}

#[test]
fn a_cancelled_series_keeps_its_last_runs_value_or_panic() {
    let pool = ScheduledPool::new(1);
    let end_with = |last_words: fn() -> Next<u8>| {
        let body = move |_: &Run| {
            assert!(current::task().unwrap().cancel());
            last_words()
        };
        pool.schedule_repeating(Repeat::fixed_rate(ms(1)), body).unwrap().join()
    };
    assert!(end_with(|| Next::After(Duration::ZERO)).unwrap_err().is_cancelled());
    assert_eq!(end_with(|| Next::Stop(7)).unwrap(), 7);
    assert!(end_with(|| resume_unwind(Box::new(()))).unwrap_err().is_panic());
}

#[test]
fn a_move_during_a_run_sets_the_next_and_the_rate_goes_on_from_there() {
    let ((pool, clock), dues) = (manual_pool(1), Log::new());
    let (start, log) = (clock.now(), dues.clone());
    let body = move |run: &Run| {
        log.push(run.due() - start);
        match run.number() {
            0 if current::task().unwrap().reschedule(ms(2_500)) => Next::After(ms(1)),
            1 => Next::Continue,
            _ => Next::Stop(()),
        }
    };
    pool.schedule_repeating(Repeat::fixed_rate(secs(1)), body).unwrap();
    clock.advance(HOUR);
    assert_eq!(dues.entries(), [ms(0), ms(2_500), ms(3_500)]);
}

#[test]
fn only_a_timer_in_a_live_pool_can_be_moved() {
    let (pool, _clock) = manual_pool(1);
    let _blocker = block_worker(&pool);
    let [cancelled, pending] = [(); 2].map(|()| pool.schedule(HOUR, || ()).unwrap());
    assert!(cancelled.cancel() && !cancelled.reschedule(ms(1)));
    assert!(!pool.spawn(|| ()).unwrap().reschedule(ms(1)));
    pool.shutdown();
    assert!(!pending.reschedule(ms(1)));
    let handed_back = pool.shutdown_now();
    assert!(!pending.reschedule(ms(1)));
    assert_eq!((pending.remaining(), handed_back.len()), (Some(HOUR), 2));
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
