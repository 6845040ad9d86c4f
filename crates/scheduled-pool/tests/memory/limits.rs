//! A process whose memory is limited or locked.

use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fs, io};

use scheduled_pool::{Clock, ScheduleError, ScheduledPool};

use crate::support::{DropCounter, HOUR, eventually, ms};
use crate::{Gauge, MIB, isolate};

/// Lets the process map this many more bytes.
fn limit_address_space(more: u64) {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmSize:")).unwrap();
    let kib: u64 = line.trim_end_matches("kB").trim().parse().unwrap();
    let limit = libc::rlimit { rlim_cur: (kib * 1024 + more) as _, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to a valid limit.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
}

#[test]
fn a_page_that_cannot_be_mapped_fails_the_call_and_the_pool_goes_on() {
    isolate("limits::a_page_that_cannot_be_mapped_fails_the_call_and_the_pool_goes_on", || {
        let builder = ScheduledPool::builder().workers(1).max_tasks(1_000_000);
        let pool = builder.on_rejected(|_, _| Ok(())).build().unwrap();
        pool.execute(|| ()).unwrap().wait();
        let (mut handles, drops) = (Vec::with_capacity(1_000_000), DropCounter::new());
        limit_address_space(16 << 20);

        let error = loop {
            match pool.schedule(HOUR, || ()) {
                Ok(handle) => handles.push(handle),
                Err(error) => break error,
            }
        };
        assert_eq!(error, ScheduleError::NoMemory);
        assert_eq!(io::Error::from(error).kind(), io::ErrorKind::OutOfMemory);
        assert_eq!(pool.spawn(drops.task()).unwrap_err(), ScheduleError::NoMemory);
        let stats = pool.stats();
        assert_eq!((stats.pending, stats.rejected, drops.count()), (handles.len() as u64, 0, 1));

        assert!(handles.swap_remove(100).cancel());
        pool.execute(|| ()).unwrap().join().unwrap();
        let count = handles.len();
        assert!(handles.iter().all(|handle| handle.reschedule(ms(0))));
        assert!(handles.into_iter().all(|handle| handle.join().is_ok()));
        eventually(|| pool.execute(|| [7_u8; 500]).is_ok());
        eprintln!("{count} timers fitted in 16 MiB, and all ran");
    });
}

#[test]
fn a_sleep_that_gets_no_memory_panics_with_the_cause() {
    isolate("limits::a_sleep_that_gets_no_memory_panics_with_the_cause", || {
        // Printing a backtrace would need memory too.
        std::panic::set_hook(Box::new(|panic| eprintln!("{panic}")));
        let (clock, mut sleeps) = (Clock::system(), Vec::with_capacity(1_000_000));
        sleeps.push(clock.sleep(HOUR));
        limit_address_space(8 << 20);
        let fill = || (1..sleeps.capacity()).for_each(|_| sleeps.push(clock.sleep(HOUR)));
        let panic = catch_unwind(AssertUnwindSafe(fill)).unwrap_err();
        assert!(panic.downcast_ref::<String>().unwrap().contains("refused to map memory"));
        sleeps.clear();
        assert!(!clock.sleep(HOUR).is_elapsed());
    });
}

#[test]
fn eight_sizes_of_task_lock_less_than_2_mib() {
    fn schedule<const BYTES: usize>(pool: &ScheduledPool) {
        let bytes = [1_u8; BYTES];
        pool.schedule(HOUR, move || _ = black_box(bytes)).unwrap();
    }
    isolate("limits::eight_sizes_of_task_lock_less_than_2_mib", || {
        let pool = ScheduledPool::new(1);
        let gauge = Gauge::for_pool(&pool);
        // SAFETY: it takes no pointers.
        assert_eq!(unsafe { libc::mlockall(libc::MCL_FUTURE) }, 0);
        let small = [schedule::<8>, schedule::<16>, schedule::<32>, schedule::<64>];
        let large = [schedule::<96>, schedule::<224>, schedule::<352>, schedule::<608>];
        small.iter().chain(&large).for_each(|schedule| schedule(&pool));
        eprintln!("{:.1} MiB are locked", gauge.read() / MIB);
        assert!(gauge.read() < 2.0 * MIB);
    });
}
