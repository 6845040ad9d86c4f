//! Cancelled tasks do not pile up. These tests weigh the process, so they share it with no others.

mod support;

use scheduled_pool::{ScheduledPool, Status, TaskHandle};

use support::{HOUR, PATIENCE, block_worker};

fn resident() -> usize {
    memory_stats::memory_stats().unwrap().physical_mem
}

#[test]
#[cfg_attr(miri, ignore = "measures the process's memory")]
fn two_million_cancelled_tasks_fit_in_64_megabytes() {
    let pool = ScheduledPool::new(1);
    let before = resident();
    for _ in 0..2_000_000 {
        assert!(pool.schedule(HOUR, || ()).unwrap().cancel());
    }
    let growth = resident().saturating_sub(before);
    assert!(growth < 64 << 20, "grew by {growth} bytes");
    pool.shutdown();
    assert!(pool.wait_terminated(PATIENCE));
    let stats = pool.stats();
    assert_eq!((stats.pending, stats.runs, stats.cancelled), (0, 0, 2_000_000));
}

/// Spawns and cancels 150 MB of tasks, among a few that stay. Returns those.
fn spawn_and_cancel(pool: &ScheduledPool) -> Vec<TaskHandle<()>> {
    let (before, mut kept) = (resident(), Vec::new());
    for round in 0..300_000 {
        let ballast = [1_u8; 500];
        assert!(pool.spawn(move || ballast.len() + usize::from(ballast[0])).unwrap().cancel());
        if round % 10_000 == 0 {
            kept.push(pool.spawn(|| ()).unwrap());
        }
    }
    let growth = resident().saturating_sub(before);
    assert!(growth < 50 << 20, "{growth} bytes stay");
    kept
}

#[test]
#[cfg_attr(miri, ignore = "reads /proc")]
fn cancelled_spawns_do_not_pile_up_behind_a_blocked_worker() {
    let pool = ScheduledPool::builder().workers(1).max_tasks(100).build().unwrap();
    let blocker = block_worker(&pool);
    let mut kept = spawn_and_cancel(&pool);
    blocker.release();

    let inner = pool.clone();
    kept.extend(pool.execute(move || spawn_and_cancel(&inner)).unwrap().join().unwrap());
    assert!(kept.iter().all(|task| task.wait_timeout(PATIENCE)));
    assert!(kept.iter().all(|task| task.status() == Status::Completed));
}
