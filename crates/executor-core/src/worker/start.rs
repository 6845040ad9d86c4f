//! Starting workers, and terminating once the last has gone.

use std::io;
use std::sync::Arc;

use crate::contain::contain;
use crate::executor::Executor;
use crate::registry::WorkerId;
use crate::source::Source;
use crate::thread_start::ThreadStart;

impl<J: Send + 'static> Executor<J> {
    /// Starts a thread if there are fewer than configured, and says whether it did.
    ///
    /// # Errors
    ///
    /// If the thread could not be started.
    pub fn start_worker(&self, source: &impl Source<Job = J>) -> io::Result<bool> {
        let Some(id) = self.registry.begin_start(0) else { return Ok(false) };
        self.start(source, id)?;
        Ok(true)
    }

    /// Lets the workers exit once the source is drained.
    pub fn close(&self, source: &impl Source<Job = J>) {
        self.registry.close();
        self.wake();
        self.try_terminate(source);
    }

    /// As `start_worker`, but with a size of at least one. It fails only if there is no worker.
    #[cold]
    pub(crate) fn ensure_worker(&self, source: &impl Source<Job = J>) -> io::Result<()> {
        let Some(id) = self.registry.begin_start(1) else { return Ok(()) };
        let result = self.start(source, id);
        if result.is_err() && !self.registry.await_worker() {
            return result;
        }
        // A factory's error can hold anything.
        contain(|| drop(result));
        Ok(())
    }

    pub(crate) fn try_terminate(&self, source: &impl Source<Job = J>) {
        if self.registry.try_terminate(|| source.is_drained()) {
            self.queues.clear();
            source.terminated();
        }
    }

    fn start(&self, source: &impl Source<Job = J>, id: WorkerId) -> io::Result<()> {
        let worker = StartingWorker { source: source.clone(), id, has_run: false };
        let result = source.start_thread(ThreadStart {
            name: format!("{}-{}", self.thread_name, id.index),
            id,
            stack_size: self.stack_size,
            work: Box::new(|| worker.run()),
            threads: Arc::clone(&self.threads),
        });
        if self.registry.end_start(id, result.is_ok()) {
            return result;
        }
        self.after_failed_start(source);
        result?;
        Err(io::Error::other("the thread factory dropped its worker"))
    }

    /// Work may have been admitted, or termination put off, for the sake of that worker.
    fn after_failed_start(&self, source: &impl Source<Job = J>) {
        if !self.registry.await_worker() {
            source.abandon();
            self.try_terminate(source);
        }
    }
}

/// A worker in the hands of the factory, which may drop it.
struct StartingWorker<S: Source> {
    source: S,
    id: WorkerId,
    has_run: bool,
}

impl<S: Source> StartingWorker<S> {
    fn run(mut self) {
        self.has_run = true;
        if self.source.executor().registry.set_live(self.id) {
            self.source.around_worker(|| super::run(&self.source, self.id));
        }
    }
}

impl<S: Source> Drop for StartingWorker<S> {
    fn drop(&mut self) {
        let executor = self.source.executor();
        if !self.has_run && executor.registry.drop_unrun(self.id) {
            executor.after_failed_start(&self.source);
        }
    }
}
