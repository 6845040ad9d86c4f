//! The calls that resize, observe and shut down a pool.

use std::io;
use std::time::Duration;

use executor_core::contain;

use super::ScheduledPool;
use crate::engine::Policy;
use crate::{Stats, Unstarted, job, scope};

impl ScheduledPool {
    /// Starts every missing worker now, and returns how many that was. After shutdown it is none.
    ///
    /// # Errors
    ///
    /// If a thread cannot be started. Those started before it stay.
    #[doc(alias = "prestartAllCoreThreads", alias = "prestartCoreThread")]
    pub fn prestart(&self) -> io::Result<usize> {
        let executor = &self.engine.shared().executor;
        let mut started = 0;
        while started < executor.size() && !self.is_shutdown() {
            if !executor.start_worker(&self.engine)? {
                break;
            }
            started += 1;
        }
        Ok(started)
    }

    /// Changes the number of workers. Raising it starts one thread for each pending task, up to the
    /// difference. Lowering it disturbs no task: spare workers exit between runs.
    #[doc(alias = "setCorePoolSize")]
    pub fn set_workers(&self, workers: usize) {
        let shared = self.engine.shared();
        let added = workers.saturating_sub(shared.executor.resize(workers));
        for _ in 0..shared.counters.snapshot().pending.min(added as u64) {
            // Pending tasks have a thread already, and the next call or run tries again.
            let start = || matches!(shared.executor.start_worker(&self.engine), Ok(true));
            if contain(start) != Some(true) {
                break;
            }
        }
    }

    /// Changes [`Builder::run_delayed_after_shutdown`](crate::Builder::run_delayed_after_shutdown).
    /// After shutdown, turning it off cancels those tasks, and turning it on revives none.
    #[doc(alias = "setExecuteExistingDelayedTasksAfterShutdownPolicy")]
    pub fn set_run_delayed_after_shutdown(&self, run: bool) {
        self.engine.set_policy(Policy::Delayed, run);
    }

    /// Changes [`Builder::run_periodic_after_shutdown`](crate::Builder::run_periodic_after_shutdown).
    /// After shutdown, turning it off cancels those tasks, and turning it on revives none.
    #[doc(alias = "setContinueExistingPeriodicTasksAfterShutdownPolicy")]
    pub fn set_run_periodic_after_shutdown(&self, run: bool) {
        self.engine.set_policy(Policy::Periodic, run);
    }

    /// The pool's counters. They can be read from anywhere, also while every worker is blocked.
    ///
    /// If a task is due, finding [`overdue`](Stats::overdue) takes turns with the workers at the
    /// timing wheel, and does the sorting that they would do next. Otherwise the cost is the same
    /// however many tasks there are.
    pub fn stats(&self) -> Stats {
        self.engine.stats()
    }

    /// Rejects new tasks from now on, and lets the workers exit when the rest are done. It does not
    /// wait for that, and does not ask running tasks to stop.
    ///
    /// Before it returns, it cancels the tasks that the two policies exclude (by default, every
    /// series) and those that can never fire. One-shots that are already due always run. A task
    /// that is being scheduled at the same moment is rejected, run or cancelled.
    pub fn shutdown(&self) {
        self.engine.shutdown();
        job::cancel_paused(&self.engine);
    }

    /// Shuts down, hands back every pending task, and raises
    /// [`stop_requested`](crate::current::stop_requested) in the running ones. It does not wait.
    ///
    /// The tasks come in the order in which they would have run, spawned ones last. Dropping them
    /// cancels them.
    #[doc(alias = "shutdownNow")]
    pub fn shutdown_now(&self) -> Vec<Unstarted> {
        self.engine.shutdown_now()
    }

    /// Calls [`shutdown`](Self::shutdown) and waits for termination, which includes waiting for the
    /// delayed tasks that still run. It then joins the threads that the pool has spawned, so their
    /// thread-locals have been dropped. A thread that a factory spawns by other means than
    /// [`ThreadStart::spawn`](crate::ThreadStart::spawn) is for its owner to join.
    ///
    /// From the pool's own tasks and hooks it does not wait.
    #[doc(alias = "close")]
    pub fn shutdown_and_wait(&self) {
        self.shutdown();
        let shared = self.engine.shared();
        if !scope::is_inside_pool(shared) {
            shared.lifecycle.wait_terminated(Duration::MAX);
            shared.executor.join_threads();
        }
    }

    /// Waits at most `limit` of real time for termination, and returns whether it has come. It does
    /// not start a shutdown. From the pool's own tasks and hooks it returns at once.
    #[doc(alias = "awaitTermination")]
    pub fn wait_terminated(&self, limit: Duration) -> bool {
        let shared = self.engine.shared();
        let limit = if scope::is_inside_pool(shared) { Duration::ZERO } else { limit };
        shared.lifecycle.wait_terminated(limit)
    }

    /// Whether the pool has been shut down.
    #[doc(alias = "isShutdown", alias = "isTerminating")]
    #[inline]
    pub fn is_shutdown(&self) -> bool {
        self.engine.shared().lifecycle.flags().is_shut_down()
    }

    /// Whether the pool has been shut down, its tasks have ended, its workers have left, and
    /// [`on_terminated`](crate::Builder::on_terminated) has returned.
    #[doc(alias = "isTerminated")]
    pub fn is_terminated(&self) -> bool {
        self.engine.shared().lifecycle.wait_terminated(Duration::ZERO)
    }
}
