//! A real-time thread on the core of a busy worker. Yielding would not let that worker run, so a
//! caller that needs the worker to leave the wheel has to sleep.

#![cfg(target_os = "linux")]

mod support;

use std::time::{Duration, Instant};
use std::{mem, thread};

use scheduled_pool::ScheduledPool;

use support::{PATIENCE, eventually};

/// Keeps this thread, and those that it starts, on the core that it is on.
fn pin() {
    // SAFETY: zeros are an empty set, and the call only reads it.
    unsafe {
        let mut cores = mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu().try_into().unwrap(), &mut cores);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&cores), &cores), 0);
    }
}

/// Returns `false` if the process may not use this policy.
fn set_policy(policy: libc::c_int, priority: libc::c_int) -> bool {
    // SAFETY: zeros are valid parameters, and the call only reads them.
    unsafe {
        let mut parameters: libc::sched_param = mem::zeroed();
        parameters.sched_priority = priority;
        libc::pthread_setschedparam(libc::pthread_self(), policy, &parameters) == 0
    }
}

/// A caller that yields waits for most of a second, whenever it has preempted the worker at the wheel.
#[test]
fn shutdown_from_a_real_time_thread_does_not_starve_the_worker() {
    pin();
    let give_up = Instant::now() + PATIENCE;
    for _ in 0..200 {
        let pool = ScheduledPool::new(1);
        pool.schedule_at_fixed_rate(Duration::ZERO, Duration::from_nanos(1), || ()).unwrap();
        eventually(|| pool.stats().runs > 0);
        if !set_policy(libc::SCHED_FIFO, 1) {
            return eprintln!("skipped: this process may not have real-time threads");
        }
        // Waking up preempts the worker wherever it is.
        thread::sleep(Duration::from_micros(100));
        pool.shutdown_and_wait();
        assert!(set_policy(libc::SCHED_OTHER, 0));
        assert!(Instant::now() < give_up, "the worker was starved");
    }
}
