//! Awaiting a pool's termination.

use std::task::Poll::{Pending, Ready};

use scheduled_pool::{ScheduledPool, current};

use crate::executors::{Probe, block_on, on_every_executor, poll, poll_with, waker};
use crate::support::{DropCounter, HOUR, Log, build_manual, eventually, manual_pool, ms};

#[test]
fn it_is_ready_when_the_last_task_and_the_hook_have_run() {
    on_every_executor(|| async {
        let log = Log::new();
        let pool = ScheduledPool::builder().on_terminated(log.task("hook")).build().unwrap();
        pool.schedule(ms(2), log.task("task")).unwrap();
        let mut early = pool.terminated();
        assert_eq!(poll(&mut early), Pending);
        pool.shutdown();
        early.await;
        assert_eq!((pool.is_terminated(), log.entries()), (true, vec!["task", "hook"]));
        assert_eq!(poll(&mut pool.terminated()), Ready(()));
    });
}

#[test]
fn it_keeps_neither_the_pool_nor_its_hooks() {
    let drops = DropCounter::new();
    let captured = drops.task();
    let pool = ScheduledPool::builder().on_panic(move |_, _| captured()).build().unwrap();
    pool.execute(|| ()).unwrap();
    let mut terminated = pool.terminated();
    drop(pool);
    block_on(&mut terminated);
    eventually(|| drops.count() == 1);
}

#[test]
fn each_future_keeps_only_its_latest_waker_and_a_panic_costs_no_other() {
    let (pool, _manual) = manual_pool(1);
    let (mut unruly, mut kept) = (pool.terminated(), pool.terminated());
    assert_eq!(poll_with(&mut unruly, &waker(|| panic!("in a waker"))), Pending);
    let dropped = Probe::watching(&mut pool.terminated());
    let (replaced, latest) = (Probe::watching(&mut kept), Probe::watching(&mut kept));
    assert!(!dropped.is_kept() && !replaced.is_kept());
    pool.shutdown();
    assert_eq!([dropped, replaced, latest].map(|probe| probe.wakes()), [0, 0, 1]);
}

#[test]
fn it_is_pending_inside_the_pools_own_task() {
    let (pool, _manual) = manual_pool(1);
    let task = pool.execute(|| {
        let pool = current::pool().unwrap();
        pool.shutdown();
        poll(&mut pool.terminated())
    });
    assert_eq!(task.unwrap().join().unwrap(), Pending);
}

#[test]
fn manual_clock_waits_for_workers_that_are_on_their_way_out() {
    for _ in 0..100 {
        let (pool, manual) = build_manual(ScheduledPool::builder().workers(3));
        pool.prestart().unwrap();
        pool.schedule(ms(1), || ()).unwrap();
        manual.advance(ms(1));
        pool.shutdown();
        assert_eq!(manual.block_on(pool.timeout(HOUR, pool.terminated())), Ok(()));
    }
}
