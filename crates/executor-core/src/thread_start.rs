//! A worker that is waiting for a thread.

use std::{fmt, io};

use crate::sync::thread;

/// A worker for a thread factory to start: the new thread calls [`run`](Self::run).
///
/// Dropping it unrun counts as a failure to start.
pub struct ThreadStart {
    pub(crate) name: String,
    pub(crate) index: usize,
    pub(crate) stack_size: Option<usize>,
    pub(crate) work: Box<dyn FnOnce() + Send>,
}

impl ThreadStart {
    /// The name that the thread should have: the configured prefix, a dash, and the index.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The lowest number that no other worker of this pool has at present.
    pub fn index(&self) -> usize {
        self.index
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
    /// stack size.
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
        builder.spawn(self.work).map(drop)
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
