//! How work enters and leaves, so that it always has a worker and no worker stays in vain.
//!
//! ```text
//! caller:          count and publish the work;  fence;  read the summary, and replace who left
//! exiting worker:  announce its exit;           fence;  look for work, and stay if there is any
//!
//! canceller:       stop counting the work;      fence;  if a worker awaits the drain, wake it
//! last worker:     say that it awaits it;       fence;  ask if the source is drained, or sleep
//! ```
//!
//! In each pair, one of the two fences comes first. If the caller's does, the worker sees the work
//! and stays. If the worker's does, the caller sees the announcement, waits at the registry's lock
//! to learn whether the worker went, and starts another if so. Likewise, either the last worker
//! sees that the source is drained, or the canceller sees that the worker is waiting for that.

use std::{fmt, io, mem};

use crate::contain::contain;
use crate::executor::Executor;
use crate::registry::{Summary, flag};
use crate::source::Source;
use crate::sync::{Ordering, fence};

/// Work on its way in, from [`Executor::admit`]. Drop it once workers can find the work: it then
/// replaces a worker that has exited meanwhile.
#[must_use = "hold this until the work is published"]
pub struct Admission<'a, S: Source> {
    executor: &'a Executor<S::Job>,
    source: &'a S,
    before: Summary,
}

impl<J: Send + 'static> Executor<J> {
    /// Makes sure that a worker will serve a new piece of work, which [`Source::is_drained`]
    /// already counts. It starts one thread, unless there are enough or the executor has
    /// terminated.
    ///
    /// # Errors
    ///
    /// If there is no worker and none could be started. The caller then stops counting the work,
    /// and calls [`work_left`](Self::work_left).
    pub fn admit<'a, S: Source<Job = J>>(&'a self, source: &'a S) -> io::Result<Admission<'a, S>> {
        // Either the last worker sees the count and stays, or we see that it is leaving. So once
        // this call has succeeded, the work cannot be left without any worker.
        fence(Ordering::SeqCst);
        self.admit_unfenced(source)
    }

    /// As `admit`, but the last worker can still exit before the work is published. The caller must
    /// use `Admission::complete_fenced` to learn if that worker could not be replaced.
    #[doc(hidden)]
    pub fn admit_unfenced<'a, S: Source<Job = J>>(
        &'a self,
        source: &'a S,
    ) -> io::Result<Admission<'a, S>> {
        let before = self.registry.summary();
        if !before.has(flag::AT_CAPACITY) {
            self.ensure_worker(source)?;
        }
        Ok(Admission { executor: self, source, before })
    }

    /// Reports that work has stopped counting without a worker having run it, as when it is
    /// cancelled. If it was the last, a worker that stayed for it exits, and a closed executor
    /// terminates.
    pub fn work_left(&self, source: &impl Source<Job = J>) {
        fence(Ordering::SeqCst);
        if self.awaits_drain() && source.is_drained() {
            self.wake();
            // A worker does this as it exits. Leaving it to one keeps callers off the lock.
            let summary = self.registry.summary();
            if summary.has(flag::CLOSED) && !summary.has(flag::HAS_WORKER) {
                self.try_terminate(source);
            }
        }
    }

    /// A caller that has passed a `SeqCst` fence since its work left need only call `work_left` if
    /// this is true.
    #[doc(hidden)]
    pub fn awaits_drain(&self) -> bool {
        self.registry.summary().has(flag::CLOSED | flag::LINGERING)
    }
}

impl<S: Source> Admission<'_, S> {
    /// As dropping this, for a caller that has passed a `SeqCst` fence since it published the work.
    /// It fails if there is no worker and none could be started. A failed start can terminate the
    /// executor, so `before_start` is called ahead of any.
    #[doc(hidden)]
    pub fn complete_fenced(self, before_start: impl FnOnce()) -> io::Result<()> {
        mem::ManuallyDrop::new(self).replace_lost_worker(before_start)
    }

    fn replace_lost_worker(&self, before_start: impl FnOnce()) -> io::Result<()> {
        let now = self.executor.registry.summary();
        if now.has(flag::AT_CAPACITY) || now.has(flag::HAS_WORKER) && !now.lost_since(self.before) {
            return Ok(());
        }
        before_start();
        self.executor.ensure_worker(self.source)
    }
}

impl<S: Source> Drop for Admission<'_, S> {
    fn drop(&mut self) {
        fence(Ordering::SeqCst);
        // The last worker has stayed, as `admit` explains, so a failure loses no work.
        contain(|| drop(self.replace_lost_worker(|| ())));
    }
}

impl<S: Source> fmt::Debug for Admission<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Admission").field(self.executor).finish()
    }
}
