//! An idle pool's threads stay asleep, by the kernel's account.

#![cfg(target_os = "linux")]

mod support;

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use scheduled_pool::{Clock, Next, Repeat, Run, ScheduledPool};

use support::{HOUR, eventually, ms, secs};

const WORKERS: usize = 4;

/// The threads whose names have this prefix, which tells them from those of other tests.
struct Watched(&'static str);

fn started_pool(name: &'static str) -> (ScheduledPool, Watched) {
    let pool = ScheduledPool::builder().workers(WORKERS).thread_name(name).build().unwrap();
    pool.prestart().unwrap();
    eventually(|| Watched(name).statuses().len() == WORKERS);
    (pool, Watched(name))
}

impl Watched {
    /// Each thread's directory in `/proc`.
    fn threads(&self) -> Vec<PathBuf> {
        let prefix = format!("{}-", self.0);
        let is_ours = |thread: &PathBuf| {
            fs::read_to_string(thread.join("comm")).is_ok_and(|name| name.starts_with(&prefix))
        };
        let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
        threads.map(|thread| thread.path()).filter(is_ours).collect()
    }

    fn read_each(&self, file: &str) -> Vec<String> {
        self.threads().iter().map(|thread| fs::read_to_string(thread.join(file)).unwrap()).collect()
    }

    fn statuses(&self) -> Vec<String> {
        self.read_each("status")
    }

    /// How many threads are in a futex wait that has no timeout, and so cannot wake by themselves.
    fn untimed_waits(&self) -> usize {
        /// What 32-bit targets call in place of `futex`.
        const SYS_FUTEX_TIME64: libc::c_long = 422;
        let is_untimed_wait = |call: &&String| match call.split(' ').collect::<Vec<_>>()[..] {
            [number, _address, _operation, _expected, timeout, ..] => {
                matches!(number.parse(), Ok(libc::SYS_futex | SYS_FUTEX_TIME64)) && timeout == "0x0"
            }
            // The thread is running, or is not in a system call.
            _ => false,
        };
        self.read_each("syscall").iter().filter(is_untimed_wait).count()
    }

    /// How often the threads have gone to sleep.
    fn sleeps(&self) -> u64 {
        let count =
            |line: &str| line.strip_prefix("voluntary_ctxt_switches:\t")?.parse::<u64>().ok();
        self.statuses().iter().map(|status| status.lines().find_map(count).unwrap()).sum()
    }

    /// Waits for a stretch of 1,500 ticks that all threads sleep through.
    #[track_caller]
    fn assert_falls_silent(&self) {
        eventually(|| {
            let before = self.sleeps();
            thread::sleep(ms(1_500));
            let is_asleep = |status: &String| status.contains("State:\tS");
            self.statuses().iter().all(is_asleep) && self.sleeps() == before
        });
    }
}

/// Watching for a while shows only that the pool does not poll more often than that. A wait
/// without a timeout rules out every interval.
#[test]
fn an_empty_pool_never_wakes() {
    let (_pool, watched) = started_pool("empty");
    watched.assert_falls_silent();
    assert_eq!(watched.untimed_waits(), WORKERS);
}

#[test]
fn a_pool_whose_tasks_have_all_run_goes_back_to_sleep_for_good() {
    let (pool, watched) = started_pool("emptied");
    pool.schedule(ms(1), || ()).unwrap().wait();
    pool.spawn(|| ()).unwrap().wait();
    eventually(|| watched.untimed_waits() == WORKERS);
}

#[test]
fn far_timers_cause_no_wake_ups() {
    let (pool, watched) = started_pool("far");
    for n in 0..100_000 {
        pool.schedule(HOUR + ms(n), || ()).unwrap();
    }
    pool.schedule(Duration::MAX, || ()).unwrap();
    pool.schedule(ms(1), || ()).unwrap().wait();
    watched.assert_falls_silent();
    // One worker waits for the first deadline, which also shows that a timeout is noticed.
    assert!(watched.untimed_waits() < WORKERS);
}

#[test]
fn cancelled_and_postponed_timers_do_not_keep_waking_the_pool() {
    let (pool, watched) = started_pool("stale");
    let schedule = |n: u64| pool.schedule(secs(1) + ms(50 * n), || ()).unwrap();
    let timers: Vec<_> = (0..2_000).map(schedule).collect();
    pool.execute(|| ()).unwrap().wait();
    for pair in timers.chunks(2) {
        pair[0].cancel();
        pair[1].reschedule(HOUR);
    }
    watched.assert_falls_silent();
}

#[test]
fn wake_ups_follow_a_500_ms_series_and_not_the_ticks() {
    const RUNS: u64 = 4;
    let (pool, watched) = started_pool("series");
    let before = watched.sleeps();
    let body = |run: &Run| if run.number() < RUNS { Next::Continue } else { Next::Stop(()) };
    pool.schedule_repeating(Repeat::fixed_rate(ms(500)), body).unwrap().wait();
    let sleeps = watched.sleeps() - before;
    assert!((1..=10 * RUNS).contains(&sleeps), "{sleeps} wake-ups in 2,000 ticks");
}

#[test]
fn the_system_clocks_thread_sleeps_until_the_next_deadline() {
    let (clock, watched) = (Clock::system(), Watched("system-clock"));
    let mut sleeps: Vec<_> = (0..10_000).map(|n| clock.sleep(HOUR + ms(n))).collect();
    sleeps.extend((0..1_000).map(|n| clock.sleep(secs(1) + ms(100 * n))));
    sleeps.truncate(10_000);
    eventually(|| watched.threads().len() == 1);
    watched.assert_falls_silent();
}
