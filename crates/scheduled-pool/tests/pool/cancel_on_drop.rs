//! Dropping a handle before, during and after the run.

use scheduled_pool::{Repeat, ScheduledPool, Status, current};

use crate::executors::block_on;
use crate::stage::Stage;
use crate::support::{DropCounter, Gate, HOUR, PATIENCE, block_worker, manual_pool, ms};

#[test]
fn only_a_marked_handle_cancels() {
    let ((pool, clock), closures) = (manual_pool(1), DropCounter::new());
    let plain = pool.schedule(HOUR, closures.task()).unwrap();
    let marked = pool.schedule(HOUR, closures.task()).unwrap().cancel_on_drop().cancel_on_drop();
    let tasks = [plain.task_ref(), marked.task_ref()];
    drop(marked.task_ref());
    assert_eq!(marked.status(), Status::Pending);

    drop((plain, marked));
    assert_eq!(closures.count(), 1);
    clock.advance(HOUR);
    assert_eq!(tasks.map(|task| task.status()), [Status::Completed, Status::Cancelled]);
}

#[test]
fn drop_cancels_a_queued_spawn() {
    let (pool, closures) = (ScheduledPool::new(1), DropCounter::new());
    let blocker = block_worker(&pool);
    drop(pool.spawn(closures.task()).unwrap().cancel_on_drop());
    assert_eq!(closures.count(), 1);
    blocker.release();
    pool.shutdown_and_wait();
    assert_eq!((pool.stats().runs, pool.stats().cancelled), (1, 1));
}

#[test]
fn drop_during_the_run_asks_it_to_stop_and_does_not_wait() {
    let (pool, gate) = (ScheduledPool::new(1), Gate::new());
    let pass = gate.task();
    let body = move || {
        pass();
        assert!(current::stop_requested());
    };
    let handle = pool.execute(body).unwrap().cancel_on_drop();
    let task = handle.task_ref();
    gate.wait_reached();
    drop(handle);
    gate.open();
    assert!(task.wait_timeout(PATIENCE));
    assert_eq!(task.status(), Status::Completed);
}

#[test]
fn drop_after_the_run_drops_the_result() {
    let (pool, results) = (ScheduledPool::new(1), DropCounter::new());
    let token = results.token();
    let task = pool.execute(|| token).unwrap().cancel_on_drop();
    pool.shutdown_and_wait();
    assert_eq!(results.count(), 0);
    drop(task);
    assert_eq!((results.count(), pool.stats().cancelled), (1, 0));
}

#[test]
fn drop_ends_a_series() {
    let stage = Stage::new();
    let series = stage.repeat_idly(Repeat::fixed_rate(ms(10))).cancel_on_drop();
    stage.play_until(15);
    drop(series);
    stage.play_until(100);
    assert_eq!((stage.starts().len(), stage.pool.stats().pending), (2, 0));
}

#[test]
fn joining_or_awaiting_a_marked_handle_gives_the_result() {
    let pool = ScheduledPool::new(1);
    let marked = || pool.schedule(ms(1), || 8).unwrap().cancel_on_drop();
    assert_eq!((marked().join().unwrap(), block_on(marked()).unwrap()), (8, 8));
}

#[tokio::test]
async fn aborting_the_tokio_task_that_awaits_it_cancels_it() {
    let (pool, _clock) = manual_pool(1);
    let handle = pool.schedule(HOUR, || ()).unwrap().cancel_on_drop();
    let task = handle.task_ref();
    let awaiting = tokio::spawn(handle);
    tokio::task::yield_now().await;
    awaiting.abort();
    assert!(awaiting.await.unwrap_err().is_cancelled());
    assert_eq!(task.status(), Status::Cancelled);
}
