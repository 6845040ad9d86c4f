//! Values that notice when they are mishandled.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Wake, Waker};

use loom::sync::{Condvar, Mutex};

/// A number without synchronisation: a write that is not ordered with every other use fails.
#[derive(Clone, Default)]
pub(crate) struct Plain(Arc<Unsynchronised>);

struct Unsynchronised(loom::cell::Cell<u64>);

// SAFETY: loom runs one thread at a time, and panics where that is all that prevents a race.
unsafe impl Sync for Unsynchronised {}

impl Default for Unsynchronised {
    fn default() -> Self {
        Self(loom::cell::Cell::new(0))
    }
}

impl Plain {
    pub(crate) fn get(&self) -> u64 {
        self.0.0.get()
    }

    pub(crate) fn raise(&self) {
        self.0.0.set(self.get() + 1);
    }

    /// A task that raises this number, and that must be dropped.
    pub(crate) fn raiser(&self) -> impl Fn() + Send + Sync + use<> {
        let (plain, token) = (self.clone(), Token::new());
        move || {
            token.touch();
            plain.raise();
        }
    }
}

thread_local!(static TOKENS: Cell<usize> = const { Cell::new(0) });

/// Must be dropped exactly once, and after its every use.
pub(crate) struct Token(Plain);

impl Token {
    pub(crate) fn new() -> Self {
        TOKENS.set(TOKENS.get() + 1);
        Self(Plain::default())
    }

    /// How many there are in the running model.
    pub(crate) fn live() -> usize {
        TOKENS.get()
    }

    /// Counts this token's drops.
    pub(crate) fn drops(&self) -> Plain {
        self.0.clone()
    }

    pub(crate) fn touch(&self) {
        assert_eq!(self.0.get(), 0, "a value was used after it was dropped");
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.touch();
        self.0.raise();
        TOKENS.set(TOKENS.get() - 1);
    }
}

/// Counts wake-ups out of loom's sight, so that it orders nothing.
pub(crate) struct Wakes {
    count: AtomicUsize,
    _leak_check: Token,
}

impl Wakes {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self { count: AtomicUsize::new(0), _leak_check: Token::new() })
    }

    pub(crate) fn waker(self: &Arc<Self>) -> Waker {
        Arc::clone(self).into()
    }

    pub(crate) fn count(&self) -> usize {
        self.count.load(Relaxed)
    }
}

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.count.fetch_add(1, Relaxed);
    }
}

/// Blocks until it is opened, so that work which never runs is a deadlock.
#[derive(Clone, Default)]
pub(crate) struct Latch(Arc<(Mutex<bool>, Condvar)>);

impl Latch {
    pub(crate) fn wait(&self) {
        let (is_open, opened) = &*self.0;
        let mut is_open = is_open.lock().unwrap();
        while !*is_open {
            is_open = opened.wait(is_open).unwrap();
        }
    }

    pub(crate) fn open(&self) {
        let (is_open, opened) = &*self.0;
        *is_open.lock().unwrap() = true;
        opened.notify_all();
    }

    /// A task that opens this latch.
    pub(crate) fn opener(&self) -> impl Fn() + Send + use<> {
        let latch = self.clone();
        move || latch.open()
    }

    /// A task that waits for this latch.
    pub(crate) fn waiter(&self) -> impl Fn() + Send + use<> {
        let latch = self.clone();
        move || latch.wait()
    }
}
