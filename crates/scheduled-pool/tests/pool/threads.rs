//! When threads start and exit, and the settings that shape them.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use scheduled_pool::{Builder, ScheduledPool, Status, current};

use crate::common::{join, terminate};
use crate::support::{
    DropCounter, Gate, HOUR, PATIENCE, block_worker, eventually, manual_pool, ms, secs,
};

#[test]
fn each_call_starts_one_thread_even_if_the_others_are_idle() {
    let (pool, clock) = manual_pool(3);
    assert_eq!(pool.stats().workers, 0);
    for expected in [1, 2, 3, 3] {
        pool.execute(|| ()).unwrap();
        clock.advance(ms(0));
        assert_eq!(pool.stats().workers, expected);
    }
}

#[test]
fn requeue_of_a_series_starts_no_thread() {
    let (pool, clock) = manual_pool(3);
    pool.schedule_at_fixed_rate(ms(1), ms(1), || ()).unwrap();
    clock.advance(ms(10));
    assert_eq!((pool.stats().runs, pool.stats().largest_workers), (10, 1));
}

#[test]
fn load_grows_the_queue_and_never_the_pool() {
    let (pool, clock) = manual_pool(2);
    let blockers = [(); 2].map(|()| block_worker(&pool));
    for _ in 0..10_000 {
        pool.execute(|| ()).unwrap();
    }
    assert_eq!(pool.stats().pending, 10_000);
    drop(blockers);
    clock.advance(ms(0));
    assert_eq!((pool.stats().runs, pool.stats().largest_workers), (10_002, 2));
}

#[test]
fn prestart_starts_the_missing_workers_and_counts_them() {
    let pool = ScheduledPool::new(4);
    pool.execute(|| ()).unwrap();
    assert_eq!([pool.prestart().unwrap(), pool.prestart().unwrap()], [3, 0]);
    assert_eq!(pool.stats().workers, 4);
    terminate(&pool);
    assert_eq!(pool.prestart().unwrap(), 0);
    assert_eq!(ScheduledPool::new(0).prestart().unwrap(), 0);
}

#[test]
fn default_size_is_the_available_parallelism() {
    let pool = ScheduledPool::builder().build().unwrap();
    assert_eq!(pool.prestart().unwrap(), thread::available_parallelism().unwrap().get());
}

#[test]
fn zero_workers_means_one_thread_while_a_task_is_pending() {
    let (pool, clock) = manual_pool(0);
    for round in 0..2 {
        let tasks = [(); 3].map(|()| pool.schedule(HOUR, || ()).unwrap());
        let stats = pool.stats();
        assert_eq!((stats.workers, stats.pending, stats.runs), (1, 3, 3 * round));
        clock.advance(HOUR);
        assert!(tasks.iter().all(|task| task.status() == Status::Completed));
        eventually(|| pool.stats().workers == 0);
    }
    assert_eq!(pool.stats().largest_workers, 1);
}

#[test]
fn zero_workers_run_a_delayed_task_after_shutdown() {
    let pool = ScheduledPool::new(0);
    let task = pool.schedule(ms(12), || ()).unwrap();
    terminate(&pool);
    assert_eq!(task.status(), Status::Completed);
}

#[test]
fn idle_workers_exit_after_the_keep_alive_and_come_back_on_demand() {
    let pool = ScheduledPool::builder().workers(3).keep_alive(ms(20)).build().unwrap();
    for _ in 0..2 {
        let before = Instant::now();
        pool.prestart().unwrap();
        assert_eq!(join(pool.execute(|| 7).unwrap()).unwrap(), 7);
        eventually(|| pool.stats().workers == 0);
        assert!(before.elapsed() >= ms(20));
    }
}

#[test]
fn last_worker_outstays_its_keep_alive_until_the_pending_task_is_cancelled() {
    let pool = ScheduledPool::builder().workers(3).keep_alive(ms(1)).build().unwrap();
    let distant = pool.schedule(HOUR, || ()).unwrap();
    assert!(pool.prestart().unwrap() >= 2);
    eventually(|| pool.stats().workers == 1);
    assert!(!distant.wait_timeout(ms(30)));
    assert_eq!(pool.stats().workers, 1);
    distant.cancel();
    eventually(|| pool.stats().workers == 0);
}

#[test]
fn task_that_arrives_as_the_last_worker_exits_still_runs() {
    let keep_alive = Duration::from_nanos(1);
    let pool = ScheduledPool::builder().workers(1).keep_alive(keep_alive).build().unwrap();
    for round in 0..300 {
        let task = if round % 2 == 0 { pool.execute(|| ()) } else { pool.spawn(|| ()) };
        join(task.unwrap()).unwrap();
    }
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(miri, ignore = "reads /proc")]
fn thread_kept_for_a_distant_task_sleeps_through_its_keep_alives() {
    use std::fs;

    for workers in [0, 1] {
        let pool = ScheduledPool::builder().workers(workers).keep_alive(ms(1)).build().unwrap();
        let distant = pool.schedule(HOUR, || ()).unwrap().cancel_on_drop();
        let worker = pool.execute(|| fs::canonicalize("/proc/thread-self/status").unwrap());
        let status_file = join(worker.unwrap()).unwrap();
        let sleeps = || -> u64 {
            let status = fs::read_to_string(&status_file).unwrap();
            let count = status.lines().find_map(|l| l.strip_prefix("voluntary_ctxt_switches:"));
            count.unwrap().trim().parse().unwrap()
        };
        // The worker takes a few steps to settle. One that polled would never be quiet this long.
        eventually(|| {
            let before = sleeps();
            !distant.wait_timeout(ms(200)) && sleeps() == before
        });
        assert_eq!(pool.stats().workers, 1);
    }
}

#[test]
fn raising_the_size_starts_a_thread_for_each_pending_task_up_to_the_difference() {
    for (pending, expected) in [(0, 1), (2, 3), (9, 5)] {
        let (pool, _clock) = manual_pool(1);
        pool.prestart().unwrap();
        for _ in 0..pending {
            pool.schedule(HOUR, || ()).unwrap();
        }
        pool.set_workers(5);
        assert_eq!(pool.stats().workers, expected);
        pool.shutdown_now();
    }
}

#[test]
fn raising_the_size_gets_queued_tasks_past_a_blocked_worker() {
    let pool = ScheduledPool::new(1);
    let blocker = block_worker(&pool);
    let queued = pool.execute(|| 7).unwrap();
    pool.set_workers(2);
    assert_eq!(join(queued).unwrap(), 7);
    blocker.release();
}

#[test]
fn lowering_the_size_disturbs_no_running_task() {
    let pool = ScheduledPool::new(3);
    let gate = Gate::for_tasks(3);
    let tasks = [gate.task(), gate.task(), gate.task()].map(|pass| {
        pool.execute(move || {
            pass();
            current::stop_requested()
        })
    });
    gate.wait_reached();
    pool.set_workers(1);
    assert_eq!(pool.stats().workers, 3);
    gate.open();
    assert_eq!(tasks.map(|task| join(task.unwrap()).unwrap()), [false; 3]);
    eventually(|| pool.stats().workers == 1);
}

#[test]
fn lowering_the_size_wakes_idle_workers_to_exit() {
    let pool = ScheduledPool::new(4);
    pool.prestart().unwrap();
    for size in [2, 0] {
        pool.set_workers(size);
        eventually(|| pool.stats().workers == size);
    }
    assert_eq!(join(pool.execute(|| 7).unwrap()).unwrap(), 7);
}

#[test]
fn resizing_under_load_loses_no_task() {
    const TASKS: u64 = 6_000;
    let pool = ScheduledPool::new(2);
    thread::scope(|scope| {
        let load = scope.spawn(|| {
            for task in 0..TASKS {
                match task % 3 {
                    0 => pool.spawn(|| ()),
                    1 => pool.execute(|| ()),
                    _ => pool.schedule(ms(1), || ()),
                }
                .unwrap();
            }
        });
        for size in [4, 0, 3, 1].into_iter().cycle().take_while(|_| !load.is_finished()) {
            pool.set_workers(size);
            thread::yield_now();
        }
    });
    terminate(&pool);
    assert_eq!(pool.stats().runs, TASKS);
    assert!(pool.stats().largest_workers <= 4);
}

#[test]
fn threads_are_named_after_the_prefix() {
    let pool = ScheduledPool::builder().workers(2).thread_name("timers").build().unwrap();
    let gate = Gate::for_tasks(2);
    let tasks = [gate.task(), gate.task()].map(|pass| {
        pool.execute(move || {
            pass();
            thread::current().name().map(String::from)
        })
        .unwrap()
    });
    gate.wait_reached();
    gate.open();
    let mut names = tasks.map(|task| join(task).unwrap().unwrap());
    names.sort();
    assert_eq!(names, ["timers-0", "timers-1"]);
}

#[test]
fn stack_size_makes_room_for_a_frame_that_the_default_would_not() {
    let pool = ScheduledPool::builder().stack_size(32 << 20).build().unwrap();
    let task = pool.execute(|| black_box(&[black_box(1_u8); 4 << 20]).len()).unwrap();
    assert_eq!(join(task).unwrap(), 4 << 20);
}

#[test]
fn build_error_names_the_bad_setting() {
    let (builder, nanosecond) = (ScheduledPool::builder, Duration::from_nanos(1));
    let (shortest, longest) = (Duration::from_micros(1), secs(1));
    let bad: [(Builder, &str); 5] = [
        (builder().tick(ms(0)), "tick"),
        (builder().tick(shortest - nanosecond), "tick"),
        (builder().tick(longest + nanosecond), "tick"),
        (builder().keep_alive(ms(0)), "keep_alive"),
        (builder().thread_name("a\0b"), "thread_name"),
    ];
    for (builder, setting) in bad {
        let message = builder.build().unwrap_err().to_string();
        assert!(message.contains(setting), "{message}");
    }
    assert!(builder().tick(shortest).build().is_ok() && builder().tick(longest).build().is_ok());
}

#[test]
fn largest_settings_are_usable() {
    let builder = ScheduledPool::builder().workers(usize::MAX).max_tasks(usize::MAX);
    let pool = builder.keep_alive(Duration::MAX).build().unwrap();
    assert_eq!(join(pool.execute(|| 7).unwrap()).unwrap(), 7);
    terminate(&pool);
}

#[test]
fn one_task_blocks_while_others_are_due_in_the_same_and_later_ticks() {
    for round in 0..40 {
        let (pool, drops, gate) =
            (ScheduledPool::new(2 + round % 3), DropCounter::new(), Gate::new());
        pool.prestart().unwrap();
        let due = pool.now() + ms(2);
        let blocked = pool.schedule_at(due, gate.task()).unwrap();
        let later = [0, 0, 1, 300, 1_000, 3_000].map(Duration::from_micros);
        let others = later.map(|gap| pool.schedule_at(due + gap, drops.task()).unwrap());
        gate.wait_reached();
        assert!(others.iter().all(|other| other.wait_timeout(PATIENCE)));
        assert_eq!((blocked.status(), drops.count()), (Status::Running, 6));
        gate.open();
    }
}
