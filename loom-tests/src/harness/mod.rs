//! Runs a model, and checks what holds for all of them: no panic, no leak, no use after free.

mod heap;
mod probes;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, Once};
use std::time::Instant;
use std::{env, mem, panic, process, thread};

use loom::thread::JoinHandle;

pub(crate) use heap::mapped_pages;
pub(crate) use probes::{Latch, Plain, Token, Wakes};

// Loom runs all the threads of a model on one real thread, so they share these.
thread_local! {
    static HAS_RACED: Cell<bool> = const { Cell::new(false) };
    static IS_MIRRORED: Cell<bool> = const { Cell::new(false) };
    static WORKERS: RefCell<Vec<JoinHandle<()>>> = const { RefCell::new(Vec::new()) };
}

/// Runs `body` in every interleaving with at most so many preemptions. Returns its distinct
/// results in order, so that a model can check that its race went each way.
pub(crate) fn model<T: Ord + Send + 'static>(preemptions: usize, body: fn() -> T) -> Vec<T> {
    exit_on_panic();
    let extra =
        env::var("LOOM_EXTRA_PREEMPTIONS").map_or(0, |extra| extra.parse().expect("a number"));
    let mut loom = loom::model::Builder::new();
    loom.preemption_bound = Some(preemptions + extra);
    // Exceeding this fails, whereas the other two limits would pass in silence.
    loom.max_branches = 10_000;
    (loom.max_duration, loom.max_permutations) = (None, None);

    let start = Instant::now();
    let seen = Arc::new(Mutex::new((0u64, BTreeSet::new())));
    let explore = |is_mirrored| {
        IS_MIRRORED.set(is_mirrored);
        let seen = Arc::clone(&seen);
        loom.check(move || {
            assert_no_leak();
            let result = body();
            join_workers();
            let (interleavings, results) = &mut *seen.lock().unwrap();
            *interleavings += 1;
            results.insert(result);
        });
        assert_no_leak();
    };
    explore(false);
    if HAS_RACED.take() {
        explore(true);
    }

    let (interleavings, results) = mem::take(&mut *seen.lock().unwrap());
    let (bound, time) = (preemptions + extra, start.elapsed());
    report(&format!("{interleavings} interleavings, preemption bound {bound}, {time:.1?}"));
    assert!(interleavings > 2, "nothing in this model races");
    results.into_iter().collect()
}

/// Runs two closures at once.
///
/// Loom remembers only the last access to an atomic, and so overlooks a race between one thread's
/// load and another's later load and store. Each model is therefore run with either side first.
pub(crate) fn race<A, B>(a: impl FnOnce() -> A, b: impl FnOnce() -> B) -> (A, B) {
    HAS_RACED.set(true);
    if IS_MIRRORED.get() {
        let (b, a) = beside(b, a);
        (a, b)
    } else {
        beside(a, b)
    }
}

/// Runs `here` on this thread and `there` on a new one.
pub(crate) fn beside<A, B>(here: impl FnOnce() -> A, there: impl FnOnce() -> B) -> (A, B) {
    let mut result = None;
    let there: Box<dyn FnOnce() + '_> = Box::new(|| result = Some(there()));
    // SAFETY: the thread is joined below, and a panic ends the process without unwinding.
    let there = unsafe { mem::transmute::<Box<dyn FnOnce() + '_>, Box<dyn FnOnce()>>(there) };
    let thread = loom::thread::spawn(there);
    let here = here();
    thread.join().unwrap();
    (here, result.unwrap())
}

/// Runs set-up or clean-up in one interleaving only, where other models cover its races.
pub(crate) fn unexplored<T>(step: impl FnOnce() -> T) -> T {
    loom::stop_exploring();
    let result = step();
    loom::explore();
    result
}

/// Blocks until every other thread has. Unlike yielding, this leaves old values visible.
pub(crate) fn let_workers_rest() {
    // Loom runs the newest thread last.
    unexplored(|| beside(|| (), || ()));
}

/// A thread factory whose threads are joined before the model ends.
pub(crate) fn start_worker(start: executor_core::ThreadStart) -> io::Result<()> {
    let worker = loom::thread::spawn(|| start.run());
    WORKERS.with_borrow_mut(|workers| workers.push(worker));
    Ok(())
}

pub(crate) fn join_workers() {
    while let Some(worker) = WORKERS.with_borrow_mut(Vec::pop) {
        worker.join().unwrap();
    }
}

fn assert_no_leak() {
    assert_eq!(Token::live(), 0, "a value was never dropped");
    assert_eq!(mapped_pages(), 0, "a page was never freed");
}

/// The pool contains panics, loom's own among them, and loom cannot unwind through a deadlock.
fn exit_on_panic() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        panic::set_hook(Box::new(|panic| {
            report(&format!("FAILED: {panic}"));
            process::exit(101);
        }));
    });
}

/// Unlike `eprintln!`, this gets past the test runner's capture.
fn report(message: &str) {
    let line = format!("{}: {message}\n", thread::current().name().unwrap_or("model"));
    let _ = io::stderr().write_all(line.as_bytes());
}
