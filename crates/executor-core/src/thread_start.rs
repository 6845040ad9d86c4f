//! A worker that is waiting for a thread, and the threads that the executor has spawned itself.

use std::cell::Cell;
use std::sync::{Arc, Weak};
use std::{fmt, io, mem, ptr};

use crate::contain::contain;
use crate::registry::WorkerId;
use crate::sync::thread::{self, JoinHandle};
use crate::sync::{Mutex, thread_local, unpoisoned};

/// A worker for a thread factory to start: the new thread calls [`run`](Self::run).
///
/// Dropping it unrun counts as a failure to start.
pub struct ThreadStart {
    pub(crate) name: String,
    pub(crate) id: WorkerId,
    pub(crate) stack_size: Option<usize>,
    pub(crate) work: Box<dyn FnOnce() + Send>,
    pub(crate) threads: Arc<Threads>,
}

impl ThreadStart {
    /// The name that the thread should have: the configured prefix, a dash, and the index.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The lowest number that no other worker of this pool has at present.
    pub fn index(&self) -> usize {
        self.id.index
    }

    /// The configured stack size in bytes, if any.
    pub fn stack_size(&self) -> Option<usize> {
        self.stack_size
    }

    /// Makes the calling thread the worker, and returns when the worker exits.
    pub fn run(self) {
        (self.work)();
    }

    /// Starts the worker as the pool would without a factory: on a new thread with this name and
    /// stack size, which the pool will join.
    ///
    /// # Errors
    ///
    /// If the operating system refuses the thread, or the name contains a NUL.
    pub fn spawn(self) -> io::Result<()> {
        if self.name.contains('\0') {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "the thread name contains a NUL",
            ));
        }
        let mut builder = thread::Builder::new().name(self.name);
        if let Some(bytes) = self.stack_size {
            builder = builder.stack_size(bytes);
        }
        // If the thread is refused, std drops its closure while we hold the lock. Dropping the
        // worker can run users' code, so we keep a reference, which outlives the lock's guard.
        let work = Arc::new(std::sync::Mutex::new(Some(self.work)));
        let (its_work, threads) = (Arc::clone(&work), Arc::clone(&self.threads));
        let alive = Arc::new(());
        let is_alive = Arc::downgrade(&alive);
        // A thread that has got to the very end itself must not join itself.
        if ALIVE.try_with(|_| ()).is_ok() {
            self.threads.join_exited();
        }
        // Locked first, so that whoever has seen the thread run finds its handle.
        let mut handles = unpoisoned(self.threads.handles.lock());
        let handle = builder.spawn(move || {
            SPAWNED_BY.with(|owner| owner.set(Arc::as_ptr(&threads)));
            ALIVE.with(|held| held.set(Some(alive)));
            let work = unpoisoned(its_work.lock()).take();
            contain(work.expect("only this thread takes the work"));
        })?;
        handles.push((is_alive, handle));
        Ok(())
    }
}

impl fmt::Debug for ThreadStart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadStart")
            .field("name", &self.name)
            .field("stack_size", &self.stack_size)
            .finish_non_exhaustive()
    }
}

thread_local! {
    /// Who will join this thread. It has no destructor, so it can be read in others'.
    static SPAWNED_BY: Cell<*const Threads> = const { Cell::new(ptr::null()) };
    /// The thread's first thread-local with a destructor, and so as a rule the last to be dropped.
    static ALIVE: Cell<Option<Arc<()>>> = const { Cell::new(None) };
}

/// The threads that [`ThreadStart::spawn`] has started, and that nobody has joined.
///
/// Only a join shows that a thread's thread-locals have been dropped, so no handle is discarded.
/// Instead each start joins the threads that have got to the very end, which keeps the list short
/// and waits for no destructor of the users'.
#[derive(Default)]
pub(crate) struct Threads {
    handles: Mutex<Vec<(Weak<()>, JoinHandle<()>)>>,
    /// Held throughout `join_all`, so that a second caller waits for the first one's joins.
    joining: Mutex<()>,
}

impl Threads {
    fn join_exited(&self) {
        // Joined under the lock, so that `join_all` cannot return before these joins do.
        let mut handles = unpoisoned(self.handles.lock());
        while let Some(index) = handles.iter().position(|(alive, _)| alive.strong_count() == 0) {
            let _ = handles.swap_remove(index).1.join();
        }
    }

    pub(crate) fn join_all(&self) {
        if ptr::eq(SPAWNED_BY.with(Cell::get), self) {
            return;
        }
        let _joining = unpoisoned(self.joining.lock());
        let threads = mem::take(&mut *unpoisoned(self.handles.lock()));
        for (_, thread) in threads {
            let _ = thread.join();
        }
    }
}
