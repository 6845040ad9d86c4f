//! Small closures and results cost no allocation. There is one test, since the count is global.

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Waker};

use scheduled_pool::{Builder, Clock, Invocation, ManualClock, ScheduledPool, Sleep, TaskHandle};

use support::{HOUR, build_manual, ms};

const TASKS: usize = 10_000;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Counts every thread's allocations while tasks are scheduled, moved, and run or cancelled.
fn allocations<T>(schedule: impl Fn(&ScheduledPool) -> TaskHandle<T>) -> usize {
    allocations_in(ScheduledPool::builder(), schedule)
}

fn allocations_in<T>(pool: Builder, schedule: impl Fn(&ScheduledPool) -> TaskHandle<T>) -> usize {
    let ((pool, clock), mut tasks) = (build_manual(pool.workers(1)), Vec::with_capacity(TASKS));
    let before = ALLOCATIONS.load(Relaxed);
    tasks.extend((0..TASKS).map(|_| schedule(&pool)));
    tasks.iter().step_by(2).for_each(|task| _ = task.reschedule(ms(1)));
    clock.advance(ms(1));
    for task in tasks {
        task.cancel();
        drop(task.join());
    }
    assert!(pool.stats().runs >= TASKS as u64 / 2);
    ALLOCATIONS.load(Relaxed) - before
}

fn echo<const N: usize>(pool: &ScheduledPool) -> TaskHandle<[u8; N]> {
    let bytes = [0; N];
    pool.schedule(HOUR, move || black_box(bytes)).unwrap()
}

#[test]
fn small_tasks_and_sleeps_cost_no_allocation() {
    let words = [1_u64; 4];
    let series = |pool: &ScheduledPool| {
        pool.schedule_at_fixed_rate(HOUR, HOUR, move || _ = black_box(words)).unwrap()
    };
    // What remains is the pool's own: a thread, pages of slots, and blocks of its queues.
    for count in [allocations(echo::<0>), allocations(echo::<24>), allocations(echo::<200>)] {
        assert!(count < TASKS / 50, "{count} allocations");
    }
    assert!(allocations(series) < TASKS / 50);
    assert!(allocations(|pool| pool.spawn(move || words).unwrap()) < TASKS / 20);
    let decorated = ScheduledPool::builder().decorate(|_| {
        let context = [1_usize; 5];
        move |run: Invocation<'_>| {
            black_box(context);
            run.call();
        }
    });
    assert!(allocations_in(decorated, echo::<24>) < TASKS / 50);
    assert!(allocations(echo::<1_000>) >= TASKS, "large tasks are boxed, so the count is wrong");
    assert!(allocations_of_sleeps() < TASKS / 50);
}

/// The same while sleeps are made, polled, reset, and woken or dropped.
fn allocations_of_sleeps() -> usize {
    let (manual, mut sleeps) = (ManualClock::new(), Vec::with_capacity(TASKS));
    let (clock, mut context) = (Clock::from(manual.clone()), Context::from_waker(Waker::noop()));
    let mut is_ready = |sleep: &mut Sleep| Pin::new(sleep).poll(&mut context).is_ready();
    let before = ALLOCATIONS.load(Relaxed);
    sleeps.extend((0..TASKS).map(|_| clock.sleep(HOUR)));
    assert!(!sleeps.iter_mut().any(&mut is_ready));
    sleeps.iter_mut().step_by(2).for_each(|sleep| sleep.reset(ms(1)));
    manual.advance(ms(1));
    assert_eq!(sleeps.iter_mut().map(is_ready).filter(|&is_ready| is_ready).count(), TASKS / 2);
    sleeps.clear();
    ALLOCATIONS.load(Relaxed) - before
}
