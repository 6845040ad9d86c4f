//! The start of the system clock's thread. It happens once in a process, so this test starts one.

use std::panic::catch_unwind;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use scheduled_pool::{Clock, ScheduledPool};

use crate::executors::block_on;
use crate::support::{HOUR, eventually, ms};

const IS_CHILD: &str = "SCHEDULED_POOL_TEST_CHILD";
/// The child's default stack, which does not fit in the address space that it leaves itself.
const STACK_BYTES: usize = 128 << 20;

fn clock_threads() -> usize {
    let threads = fs::read_dir("/proc/self/task").unwrap();
    let names = threads.flat_map(|thread| fs::read_to_string(thread?.path().join("comm")));
    names.filter(|name| name.starts_with("system-clock")).count()
}

fn with_no_room_for_a_stack<R>(f: impl FnOnce() -> R) -> R {
    let mapped = memory_stats::memory_stats().unwrap().virtual_mem;
    let mut before = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to an `rlimit`.
    assert_eq!(unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut before) }, 0);
    // SAFETY: as above.
    let set = |limit| assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
    set(libc::rlimit { rlim_cur: (mapped + STACK_BYTES / 2) as libc::rlim_t, ..before });
    let result = f();
    set(before);
    result
}

#[test]
fn failed_start_panics_with_the_cause_and_a_later_call_starts_one_thread() {
    if env::var_os(IS_CHILD).is_none() {
        let child = Command::new(env::current_exe().unwrap())
            .arg("system_thread::failed_start")
            .envs([(IS_CHILD, "1"), ("RUST_BACKTRACE", "0")])
            .env("RUST_MIN_STACK", STACK_BYTES.to_string())
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&child.stdout);
        assert!(child.status.success() && report.contains("1 passed"), "{report}");
        return;
    }

    let clock = ScheduledPool::new(1).clock();
    block_on(clock.sleep(Duration::ZERO));
    for _ in 0..2 {
        let panic = with_no_room_for_a_stack(|| catch_unwind(|| clock.sleep(HOUR))).unwrap_err();
        let message = panic.downcast::<String>().unwrap();
        assert!(message.contains("could not start") && message.contains("os error"), "{message}");
    }
    #[cfg(feature = "cron")]
    {
        use scheduled_pool::{Repeat, ScheduleError};

        let (pool, daily) = (ScheduledPool::new(1), Repeat::cron("@daily", "UTC").unwrap());
        pool.prestart().unwrap();
        let refusal = with_no_room_for_a_stack(|| pool.add_job("daily", daily, |_| Ok(())));
        assert_eq!(refusal.err(), Some(ScheduleError::NoThread(std::io::ErrorKind::WouldBlock)));
        assert_eq!((pool.jobs().len(), pool.stats().pending), (0, 0));
    }
    assert_eq!(clock_threads(), 0);

    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| block_on(Clock::system().sleep(ms(150))));
        }
    });
    // A listing can skip a thread while others, such as those callers, are exiting.
    eventually(|| clock_threads() == 1);
}
