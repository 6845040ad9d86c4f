//! A caller that stops in the middle of a call holds up nobody else.
//!
//! One thread schedules, moves, cancels and drops timers and sleeps without pause. A signal freezes
//! it at a random instruction, and while its handler waits, another thread uses the same pool.

#![cfg(target_os = "linux")]

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::thread::JoinHandleExt;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, mpsc};
use std::task::{Context, Wake, Waker};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use fastrand::Rng;
use scheduled_pool::{ScheduledPool, TaskHandle};

use support::{HOUR, Latch, PATIENCE};

/// For each of two pools.
const FREEZES: usize = 500;

thread_local! {
    static IS_ALLOCATING: Cell<bool> = const { Cell::new(false) };
}

/// The allocator has locks, and the pool makes no promise about them. So it is never frozen.
struct Exempt;

#[global_allocator]
static ALLOCATOR: Exempt = Exempt;

fn exempt<R>(call: impl FnOnce() -> R) -> R {
    IS_ALLOCATING.set(true);
    let result = call();
    IS_ALLOCATING.set(false);
    result
}

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Exempt {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        exempt(|| unsafe { System.alloc(layout) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        exempt(|| unsafe { System.dealloc(pointer, layout) });
    }
}

/// The handler's end of a socket pair, since reading and writing are safe in a handler.
static LINE: OnceLock<UnixStream> = OnceLock::new();

extern "C" fn on_signal(_: libc::c_int) {
    let (mut line, will_freeze) = (LINE.get().unwrap(), !IS_ALLOCATING.get());
    line.write_all(&[will_freeze.into()]).unwrap();
    if will_freeze {
        line.read_exact(&mut [0]).unwrap();
    }
}

struct Freezer(UnixStream);

impl Freezer {
    fn install() -> Self {
        let (ours, handlers) = UnixStream::pair().unwrap();
        LINE.set(handlers).unwrap();
        let handler: extern "C" fn(libc::c_int) = on_signal;
        // SAFETY: the handler only reads a plain thread-local and uses a socket.
        assert_ne!(unsafe { libc::signal(libc::SIGUSR1, handler as usize) }, libc::SIG_ERR);
        Self(ours)
    }

    fn try_freeze(&mut self, thread: &JoinHandle<()>) -> bool {
        // SAFETY: the thread has not been joined.
        assert_eq!(unsafe { libc::pthread_kill(thread.as_pthread_t(), libc::SIGUSR1) }, 0);
        let mut is_frozen = [0];
        self.0.read_exact(&mut is_frozen).unwrap();
        is_frozen == [1]
    }

    fn thaw(&mut self) {
        self.0.write_all(&[0]).unwrap();
    }
}

#[derive(Default)]
struct Progress {
    calls: AtomicU64,
    should_stop: AtomicBool,
}

fn call_without_pause(pool: &ScheduledPool, progress: &Progress) {
    let (mut rng, mut timers) = (Rng::with_seed(1), Vec::<TaskHandle<()>>::new());
    let mut sleep = pool.sleep(HOUR);
    while !progress.should_stop.load(Relaxed) {
        let delay = if rng.u8(..8) == 0 { Duration::from_micros(rng.u64(..300)) } else { HOUR };
        // The number of timers swells and ebbs, so that storage changes hands.
        let wanted = 1 + progress.calls.fetch_add(1, Relaxed) as usize % 20_000 / 10;
        if timers.len() < wanted {
            timers.push(pool.schedule(delay, || ()).unwrap().cancel_on_drop());
            continue;
        }
        let index = rng.usize(..timers.len());
        match rng.u8(..10) {
            0 => _ = timers[index].cancel(),
            1..4 => _ = timers[index].reschedule(delay),
            4 => {
                // A handle that has been polled has a waker to give up when it is dropped.
                let mut polled =
                    pool.schedule(delay.min(Duration::from_micros(50)), || ()).unwrap();
                let _ = Pin::new(&mut polled).poll(&mut Context::from_waker(Waker::noop()));
            }
            5 => sleep = pool.sleep(delay),
            6 => {
                sleep.reset(delay);
                let _ = Pin::new(&mut sleep).poll(&mut Context::from_waker(Waker::noop()));
            }
            _ => drop(timers.swap_remove(index)),
        }
    }
}

/// Every kind of call returns, and every kind of timer fires.
fn use_the_pool(pool: &ScheduledPool) {
    let soon = Duration::from_micros(100);
    let mut timers: Vec<_> = (0..150).map(|_| pool.schedule(HOUR, || ()).unwrap()).collect();
    assert!(timers.drain(1..).all(|timer| timer.cancel()) && timers[0].reschedule(soon));
    timers.extend([pool.schedule(4 * soon, || ()).unwrap(), pool.spawn(|| ()).unwrap()]);
    assert!(timers.into_iter().all(|timer| timer.join().is_ok()));
    pool.execute(|| ()).unwrap().join().unwrap();

    let (mut sleep, woken) = (pool.sleep(HOUR), Arc::new(Woken(Latch::new(1))));
    let waker = Waker::from(Arc::clone(&woken));
    assert!(Pin::new(&mut sleep).poll(&mut Context::from_waker(&waker)).is_pending());
    sleep.reset(soon);
    woken.0.wait();
}

struct Woken(Latch);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.count_down();
    }
}

#[test]
fn a_frozen_caller_holds_up_neither_other_callers_nor_timers() {
    let (mut freezer, mut rng) = (Freezer::install(), Rng::with_seed(2));
    for workers in [1, 3] {
        let (pool, progress) = (ScheduledPool::new(workers), Arc::new(Progress::default()));
        pool.prestart().unwrap();
        let (its_pool, its_progress) = (pool.clone(), Arc::clone(&progress));
        let victim = thread::spawn(move || call_without_pause(&its_pool, &its_progress));
        for freeze in 0..FREEZES {
            let calls = progress.calls.load(Relaxed);
            while progress.calls.load(Relaxed) == calls || !freezer.try_freeze(&victim) {
                thread::sleep(Duration::from_micros(rng.u64(1..100)));
            }
            let (calls, pool, (sender, finished)) =
                (progress.calls.load(Relaxed), pool.clone(), mpsc::channel());
            thread::spawn(move || {
                use_the_pool(&pool);
                sender.send(())
            });
            assert_eq!(
                finished.recv_timeout(PATIENCE),
                Ok(()),
                "freeze {freeze}, {workers} workers"
            );
            assert_eq!(progress.calls.load(Relaxed), calls, "the caller was not frozen");
            freezer.thaw();
        }
        progress.should_stop.store(true, Relaxed);
        victim.join().unwrap();
        pool.shutdown();
        assert!(pool.wait_terminated(PATIENCE));
    }
}
