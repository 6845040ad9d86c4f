//! Memory, measured as resident size. Each test runs in a process of its own.
//!
//! The full sizes are left out by default:
//!
//! ```text
//! cargo test --release -p scheduled-pool --test memory -- --ignored --nocapture --test-threads 1
//! ```

// Other systems take back only whole pages of timers, and count resident memory differently.
#![cfg(target_os = "linux")]

mod limits;
#[path = "../support/mod.rs"]
mod support;

use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use fastrand::Rng;
use scheduled_pool::{Clock, ScheduledPool, TaskHandle};

use support::{
    HOUR, Latch, PATIENCE, block_worker, build_manual, eventually, manual_pool, ms, secs,
};

const MIB: f64 = (1 << 20) as f64;

/// How long the guarantees allow for memory to go back. It takes about half a second.
const LIMIT: Duration = secs(3);

#[derive(Clone, Copy)]
struct Scale {
    timers: usize,
}

macro_rules! at_both_scales {
    ($($test:ident,)*) => {
        mod small {
            const SCALE: super::Scale = super::Scale { timers: 200_000 };
            $(#[test]
            fn $test() {
                super::isolate(concat!("small::", stringify!($test)), || super::$test(SCALE));
            })*
        }
        mod full {
            const SCALE: super::Scale = super::Scale { timers: 10_000_000 };
            $(#[test]
            #[ignore = "needs a release build and a gigabyte"]
            fn $test() {
                super::isolate(concat!("full::", stringify!($test)), || super::$test(SCALE));
            })*
        }
    };
}

at_both_scales! {
    ten_times_the_timers_cost_the_same_each,
    a_burst_fires,
    a_burst_fires_by_the_manual_clock,
    a_burst_that_a_task_spawned_is_stolen,
    a_burst_is_cancelled_in_order,
    a_burst_is_cancelled_at_random,
    a_burst_is_cancelled_by_a_thread_that_was_busy,
    a_burst_is_cancelled_around_survivors,
    a_burst_is_cancelled_under_the_manual_clock,
    a_burst_is_handed_back_and_the_pool_is_kept,
    a_burst_of_large_tasks_passes_beside_many_small_ones,
    a_burst_of_sleeps_is_dropped,
    each_survivor_of_a_burst_keeps_at_most_16_kib,
    timers_are_cancelled_or_moved_earlier_while_nothing_is_due,
    timers_are_cancelled_or_moved_earlier_while_every_worker_is_blocked,
    scattered_slots_are_reused,
    short_lived_pools_leave_nothing_behind,
    short_lived_threads_leave_nothing_behind,
}

fn isolate(name: &str, test: impl FnOnce()) {
    const MARK: &str = "MEMORY_TEST_IS_ISOLATED";
    if env::var_os(MARK).is_some() {
        return test();
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([name, "--exact", "--include-ignored", "--nocapture", "--quiet"]).env(MARK, "");
    let output = child.output().unwrap();
    let report = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !report.is_empty(), "{report}");
    print!("{report}");
}

fn resident() -> f64 {
    memory_stats::memory_stats().unwrap().physical_mem as f64
}

/// Measures from its making.
struct Gauge(f64);

impl Gauge {
    /// Gets the pool's threads and code into memory first.
    fn for_pool(pool: &ScheduledPool) -> Self {
        pool.prestart().unwrap();
        pool.execute(|| ()).unwrap().wait();
        Self(resident())
    }

    fn read(&self) -> f64 {
        resident() - self.0
    }

    /// Ends a burst, and then watches nine tenths of it go without calling the pool.
    fn assert_release(&self, scale: Scale, end_burst: impl FnOnce()) {
        let peak = self.read();
        assert!(peak > 16.0 * scale.timers as f64, "the burst took only {peak} bytes");
        end_burst();
        self.assert_falls_to(peak / 10.0);
    }

    fn assert_falls_to(&self, bytes: f64) {
        let (peak, start) = (self.read(), Instant::now());
        let mut left = peak;
        while left > bytes && start.elapsed() < LIMIT {
            thread::sleep(ms(10));
            left = self.read();
        }
        eprintln!("{:.1} MiB fell to {:.1} MiB in {:.2?}", peak / MIB, left / MIB, start.elapsed());
        assert!(left <= bytes, "at most {:.1} MiB may stay", bytes / MIB);
    }
}

/// Room for handles, which is resident from the start so that it is not taken for the pool's.
fn shelf(places: usize) -> Vec<Option<TaskHandle<()>>> {
    (0..places).map(|_| black_box(None)).collect()
}

/// Schedules timers that hold a word each, and are due at random in `window` after `delay`.
fn timer_maker(
    pool: &ScheduledPool,
    delay: Duration,
    window: Duration,
) -> impl FnMut() -> TaskHandle<()> {
    let mut rng = Rng::with_seed(1);
    move || {
        let word = rng.u64(..window.as_nanos() as u64);
        pool.schedule(delay + Duration::from_nanos(word), move || _ = black_box(word)).unwrap()
    }
}

fn ten_times_the_timers_cost_the_same_each(scale: Scale) {
    // Both stay full until both are measured, so the second cannot live on what the first freed.
    let pools = [scale.timers / 10, scale.timers].map(|timers| {
        let (pool, clock) = manual_pool(1);
        let (gauge, start) = (Gauge::for_pool(&pool), Instant::now());
        std::iter::repeat_with(timer_maker(&pool, secs(1), secs(60))).take(timers).for_each(drop);
        clock.advance(Duration::ZERO);
        let (bytes, time) = (gauge.read() / timers as f64, start.elapsed() / timers as u32);
        eprintln!("{timers} timers: {bytes:.1} bytes and {time:?} each to schedule");
        (pool, clock, timers as u64, bytes)
    });
    assert!(pools[1].3 <= 1.1 * pools[0].3);
    for (pool, clock, timers, _) in pools {
        clock.jump(secs(61));
        clock.advance(Duration::ZERO);
        assert_eq!((pool.stats().runs, pool.stats().pending), (timers + 1, 0));
    }
}

fn a_burst_fires(scale: Scale) {
    let pool = ScheduledPool::new(1);
    let (gauge, blocker) = (Gauge::for_pool(&pool), block_worker(&pool));
    std::iter::repeat_with(timer_maker(&pool, ms(0), ms(100))).take(scale.timers).for_each(drop);
    gauge.assert_release(scale, || {
        blocker.release();
        pool.schedule(ms(100), || ()).unwrap().wait();
    });
}

fn a_burst_fires_by_the_manual_clock(scale: Scale) {
    let (pool, clock) = manual_pool(2);
    let gauge = Gauge::for_pool(&pool);
    std::iter::repeat_with(timer_maker(&pool, HOUR, HOUR)).take(scale.timers).for_each(drop);
    gauge.assert_release(scale, || {
        clock.jump(2 * HOUR);
        clock.advance(Duration::ZERO);
    });
}

fn a_burst_that_a_task_spawned_is_stolen(scale: Scale) {
    let pool = ScheduledPool::new(2);
    let (gauge, thief) = (Gauge::for_pool(&pool), block_worker(&pool));
    let (spawned, stolen) = (Latch::new(1), Latch::new(1));
    let (own_pool, is_spawned, is_stolen) = (pool.clone(), spawned.clone(), stolen.clone());
    let spawner = pool.execute(move || {
        (0..scale.timers).for_each(|_| drop(own_pool.spawn(|| ()).unwrap()));
        is_spawned.count_down();
        is_stolen.wait();
    });
    spawned.wait();
    gauge.assert_release(scale, || {
        thief.release();
        eventually(|| pool.stats().pending == 0);
        stolen.count_down();
        spawner.unwrap().wait();
    });
}

/// Cancels a burst after `arrange` has had its way, and all but the last `survivors` of it.
fn cancel_burst(
    pool: &ScheduledPool,
    scale: Scale,
    survivors: usize,
    arrange: fn(&mut [Option<TaskHandle<()>>]),
) {
    let mut handles = shelf(scale.timers);
    let (gauge, mut timer) = (Gauge::for_pool(pool), timer_maker(pool, HOUR, HOUR));
    handles.fill_with(|| Some(timer()));
    arrange(&mut handles);
    pool.execute(|| ()).unwrap().wait();
    let doomed = &mut handles[..scale.timers - survivors];
    gauge.assert_release(scale, || {
        assert!(doomed.iter_mut().all(|handle| handle.take().unwrap().cancel()));
    });
    for survivor in handles.into_iter().flatten() {
        assert!(survivor.reschedule(Duration::ZERO) && survivor.join().is_ok());
    }
}

fn shuffle<T>(handles: &mut [T]) {
    Rng::with_seed(2).shuffle(handles);
}

fn a_burst_is_cancelled_in_order(scale: Scale) {
    cancel_burst(&ScheduledPool::new(2), scale, 0, |_| ());
}

fn a_burst_is_cancelled_at_random(scale: Scale) {
    cancel_burst(&ScheduledPool::new(2), scale, 0, shuffle);
}

fn a_burst_is_cancelled_by_a_thread_that_was_busy(scale: Scale) {
    let pool = ScheduledPool::new(2);
    // This leaves the thread's cache full of slots that it has been reusing.
    let mut timer = timer_maker(&pool, HOUR, HOUR);
    assert!((0..20_000).all(|_| timer().cancel()));
    cancel_burst(&pool, scale, 0, shuffle);
}

fn a_burst_is_cancelled_around_survivors(scale: Scale) {
    cancel_burst(&ScheduledPool::new(2), scale, scale.timers / 10_000, shuffle);
}

fn a_burst_is_cancelled_under_the_manual_clock(scale: Scale) {
    cancel_burst(&manual_pool(2).0, scale, 0, shuffle);
}

fn a_burst_is_handed_back_and_the_pool_is_kept(scale: Scale) {
    let pool = ScheduledPool::new(2);
    let gauge = Gauge::for_pool(&pool);
    std::iter::repeat_with(timer_maker(&pool, HOUR, HOUR)).take(scale.timers).for_each(drop);
    gauge.assert_release(scale, || {
        let handed_back = pool.shutdown_now();
        assert!(pool.wait_terminated(PATIENCE));
        assert_eq!(handed_back.len(), scale.timers);
    });
}

/// Schedules a task that takes the largest size of slot.
fn large_task(pool: &ScheduledPool, delay: Duration) -> TaskHandle<()> {
    let bytes = [1_u8; 600];
    pool.schedule(delay, move || _ = black_box(bytes)).unwrap()
}

fn a_burst_of_large_tasks_passes_beside_many_small_ones(scale: Scale) {
    let pool = ScheduledPool::new(1);
    std::iter::repeat_with(timer_maker(&pool, HOUR, HOUR)).take(scale.timers).for_each(drop);
    // The wheel takes its memory for these in the background.
    thread::sleep(secs(1));
    let (gauge, blocker) = (Gauge::for_pool(&pool), block_worker(&pool));
    (0..scale.timers / 20).for_each(|_| drop(large_task(&pool, ms(0))));
    gauge.assert_release(scale, || {
        blocker.release();
        pool.execute(|| ()).unwrap().wait();
    });
}

fn a_burst_of_sleeps_is_dropped(scale: Scale) {
    let clock = Clock::system();
    let mut sleeps: Vec<_> = (0..scale.timers).map(|_| black_box(clock.sleep(ms(0)))).collect();
    drop(clock.sleep(HOUR));
    let gauge = Gauge(resident());
    sleeps.iter_mut().for_each(|sleep| sleep.reset(HOUR));
    gauge.assert_release(scale, || sleeps.iter_mut().for_each(|sleep| sleep.reset(ms(0))));
}

fn each_survivor_of_a_burst_keeps_at_most_16_kib(scale: Scale) {
    let (pool, mut handles) = (ScheduledPool::new(1), shelf(scale.timers));
    let (gauge, mut timer) = (Gauge::for_pool(&pool), timer_maker(&pool, HOUR, HOUR));
    handles.fill_with(|| Some(timer()));
    for chunk in handles.chunks_mut(1_000) {
        assert!(chunk[1..].iter_mut().all(|handle| handle.take().unwrap().cancel()));
    }
    gauge.assert_falls_to((scale.timers / 1_000 * (16 << 10)) as f64);
}

#[test]
fn each_of_many_pools_keeps_at_most_512_kib_of_a_small_burst() {
    isolate("each_of_many_pools_keeps_at_most_512_kib_of_a_small_burst", || {
        let pools = [(); 30].map(|()| ScheduledPool::new(1));
        pools.iter().for_each(|pool| _ = Gauge::for_pool(pool));
        let gauge = Gauge(resident());
        for pool in &pools {
            let blocker = block_worker(pool);
            (0..3_500).for_each(|_| drop(large_task(pool, ms(0))));
            blocker.release();
            pool.execute(|| ()).unwrap().wait();
        }
        gauge.assert_falls_to(pools.len() as f64 * MIB / 2.0);
    });
}

/// Keeps a thousand timers alive through many more cancellations and moves.
fn churn(pool: &ScheduledPool, gauge: &Gauge, scale: Scale) {
    let (mut handles, mut rng) = (shelf(1_000), Rng::with_seed(3));
    let mut peak = 0.0_f64;
    for step in 0..scale.timers {
        // Ever earlier, so that no entry in the wheel can serve twice.
        let delay = HOUR + secs(2 * (scale.timers - step) as u64);
        let timer = pool.schedule(delay, || ()).unwrap().cancel_on_drop();
        handles[rng.usize(..1_000)] = Some(timer);
        assert!(handles[rng.usize(..1_000)].iter().all(|timer| timer.reschedule(delay - secs(1))));
        if step % (scale.timers / 100) == 0 {
            peak = peak.max(gauge.read());
        }
    }
    eprintln!("{} cancelled and as many moved within {:.1} MiB", scale.timers, peak / MIB);
    assert!(peak < 2.0 * MIB);
}

fn timers_are_cancelled_or_moved_earlier_while_nothing_is_due(scale: Scale) {
    let pool = ScheduledPool::new(1);
    churn(&pool, &Gauge::for_pool(&pool), scale);
}

fn timers_are_cancelled_or_moved_earlier_while_every_worker_is_blocked(scale: Scale) {
    let pool = ScheduledPool::new(1);
    let (gauge, _blocker) = (Gauge::for_pool(&pool), block_worker(&pool));
    churn(&pool, &gauge, scale);
}

fn scattered_slots_are_reused(scale: Scale) {
    let (pool, mut handles) = (ScheduledPool::new(1), shelf(scale.timers));
    let (gauge, _blocker) = (Gauge::for_pool(&pool), block_worker(&pool));
    let (mut timer, mut rng) = (timer_maker(&pool, HOUR, HOUR), Rng::with_seed(4));
    handles.fill_with(|| Some(timer()));
    let full = gauge.read();
    // A twentieth at a time is too many for a cache, and leaves each group nearly full.
    for _ in 0..30 {
        let doomed = handles.iter_mut().filter(|_| rng.u8(..20) == 0);
        assert!(doomed.map(Option::take).all(|handle| handle.unwrap().cancel()));
        handles.iter_mut().for_each(|handle| _ = handle.get_or_insert_with(&mut timer));
    }
    let growth = gauge.read() / full;
    eprintln!("replacing timers at random took {growth:.2} times their memory");
    assert!(growth < 1.15);
}

/// Repeats `life` thousands of times, after a warm-up for the allocator and the threads' stacks.
fn assert_nothing_is_left(scale: Scale, life: impl Fn(usize)) {
    let lives = (scale.timers / 500).max(2_000);
    (0..300).for_each(&life);
    let gauge = Gauge(resident());
    (0..lives).for_each(&life);
    eventually(|| gauge.read() < MIB);
    eprintln!("{lives} lives left {:.0} KiB", gauge.read() / 1024.0);
}

fn short_lived_pools_leave_nothing_behind(scale: Scale) {
    assert_nothing_is_left(scale, |life| {
        let terminated = Latch::new(1);
        let latch = terminated.clone();
        let builder = ScheduledPool::builder().workers(2).on_terminated(move || latch.count_down());
        let pool = if life % 2 == 0 { builder.build().unwrap() } else { build_manual(builder).0 };
        let far = [(); 20].map(|()| pool.schedule(HOUR, || ()).unwrap().cancel_on_drop());
        pool.schedule_at_fixed_rate(HOUR, HOUR, || ()).unwrap();
        pool.spawn(|| ()).unwrap().wait();
        if life % 3 == 0 {
            pool.shutdown_now();
        }
        drop((pool, far));
        // Or exiting threads could pile up, and the C library keeps their stacks.
        terminated.wait();
    });
}

fn short_lived_threads_leave_nothing_behind(scale: Scale) {
    let pool = ScheduledPool::new(2);
    assert_nothing_is_left(scale, |_| {
        let pool = pool.clone();
        let caller = thread::spawn(move || {
            pool.execute(|| ()).unwrap();
            pool.spawn(|| ()).unwrap().wait();
            [(); 100].map(|()| pool.schedule(HOUR, || ()).unwrap().cancel_on_drop())
        });
        caller.join().unwrap();
    });
}
