//! The calls that run a batch of tasks and wait for it.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use crossbeam_channel::Sender;

use super::ScheduledPool;
use crate::signal::Limit;
use crate::{InvokeError, JoinError, ScheduleError, TaskHandle};

impl ScheduledPool {
    /// [Executes](Self::execute) the tasks, waits for all of them, and returns their results in the
    /// same order.
    ///
    /// At `limit`, in real time, it cancels what is unfinished and reports that as cancelled,
    /// without waiting for it. Called from a task, it needs another worker to be free.
    ///
    /// # Errors
    ///
    /// If the pool refuses a task. The others are cancelled.
    #[doc(alias = "invokeAll")]
    pub fn invoke_all<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        limit: Option<Duration>,
    ) -> Result<Vec<Result<T, JoinError>>, ScheduleError> {
        let limit = Limit::after(limit.unwrap_or(Duration::MAX));
        let mut batch = Batch::execute(self, tasks, |_, _| {})?;
        // The last ends last, as a rule, so this thread is woken once and not for each.
        for task in batch.0.iter().rev() {
            if !task.wait_timeout(limit.remaining()) {
                break;
            }
        }
        let results = batch.0.iter_mut().map(TaskHandle::try_join);
        Ok(results.map(|result| result.unwrap_or(Err(JoinError::CANCELLED))).collect())
    }

    /// [Executes](Self::execute) the tasks, returns the first `Ok`, and cancels the rest without
    /// waiting for them. Called from a task, it needs another worker to be free.
    ///
    /// # Errors
    ///
    /// The last failure if no task succeeds. Also if there are no tasks, if the pool refuses one,
    /// or if `limit` passes in real time.
    #[doc(alias = "invokeAny")]
    pub fn invoke_any<T, E, F>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        limit: Option<Duration>,
    ) -> Result<T, InvokeError<E>>
    where
        T: Send + 'static,
        E: Send + 'static,
        F: FnOnce() -> Result<T, E> + Send + 'static,
    {
        let limit = Limit::after(limit.unwrap_or(Duration::MAX));
        let (sender, ended) = crossbeam_channel::unbounded();
        let mut batch = Batch::execute(self, tasks, |index, task| {
            let report = Waker::from(Arc::new(Report { index, sender: sender.clone() }));
            task.wake_at_end(&report);
        })
        .map_err(InvokeError::Rejected)?;
        let mut failure = InvokeError::Empty;
        for _ in 0..batch.0.len() {
            let index = ended.recv_timeout(limit.remaining()).map_err(|_| InvokeError::Elapsed)?;
            failure = match batch.0[index].try_join().expect("a report follows the end") {
                Ok(Ok(value)) => return Ok(value),
                Ok(Err(error)) => InvokeError::Failed(error),
                Err(error) => InvokeError::Ended(error),
            };
        }
        Err(failure)
    }
}

/// Tasks that are cancelled on every way out.
struct Batch<T>(Vec<TaskHandle<T>>);

impl<T: Send + 'static> Batch<T> {
    fn execute<F: FnOnce() -> T + Send + 'static>(
        pool: &ScheduledPool,
        tasks: impl IntoIterator<Item = F>,
        accepted: impl Fn(usize, &mut TaskHandle<T>),
    ) -> Result<Self, ScheduleError> {
        let mut batch = Self(Vec::new());
        for (index, task) in tasks.into_iter().enumerate() {
            batch.0.push(pool.execute(task)?);
            accepted(index, &mut batch.0[index]);
        }
        Ok(batch)
    }
}

impl<T> Drop for Batch<T> {
    fn drop(&mut self) {
        // From the back, or a task that stops at once would free its worker for the next.
        for task in self.0.iter().rev() {
            task.cancel();
        }
    }
}

/// Sends a task's index when it has ended.
struct Report {
    index: usize,
    sender: Sender<usize>,
}

impl Wake for Report {
    fn wake(self: Arc<Self>) {
        // The caller may have its answer already.
        let _ = self.sender.send(self.index);
    }
}
