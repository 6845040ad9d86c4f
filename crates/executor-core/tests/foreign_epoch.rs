//! Another crate's deferred destructors, which crossbeam runs inside whoever next pins the epoch.
//! The epoch belongs to the whole process, so this test has a binary to itself.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use executor_core::Pool;

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

static IS_ARMED: AtomicBool = AtomicBool::new(true);
static PANICS: AtomicUsize = AtomicUsize::new(0);

fn defer_destructors_that_panic_on_workers() {
    let guard = crossbeam_epoch::pin();
    for _ in 0..200 {
        guard.defer(|| {
            let is_worker = thread::current().name().is_some_and(|n| n.starts_with("worker-"));
            if is_worker && IS_ARMED.load(SeqCst) {
                PANICS.fetch_add(1, SeqCst);
                resume_unwind(Box::new(()));
            }
        });
    }
}

/// A job spawns so many others, and blocks until the second worker has run them all.
fn run_children(pool: &Pool, children: usize) {
    let (inner, (report, outcome)) = (pool.clone(), channel());
    let parent = move || {
        let (sender, ran) = channel();
        for _ in 0..children {
            let sender = sender.clone();
            inner.spawn(move || sender.send(()).unwrap()).unwrap();
        }
        report.send((0..children).all(|_| ran.recv_timeout(PATIENCE).is_ok())).unwrap();
    };
    pool.spawn(parent).unwrap();
    assert_eq!(outcome.recv_timeout(PATIENCE), Ok(true));
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn a_deferred_destructor_that_panics_in_a_deque_costs_no_job() {
    let pool = Pool::new(2);
    while PANICS.load(SeqCst) < 20 {
        defer_destructors_that_panic_on_workers();
        // One child is stolen. A thousand would make a deque grow and shrink.
        run_children(&pool, 1);
        run_children(&pool, 1_000);
    }
    IS_ARMED.store(false, SeqCst);
    pool.wait_idle();
}
