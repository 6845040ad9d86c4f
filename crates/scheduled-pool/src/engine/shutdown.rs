//! From shutdown to termination. `lifecycle` has the argument for the races.

use super::lifecycle::Flags;
use super::{Engine, Policy, Timer, Unstarted, control};
use crate::stats::Event;

impl Engine {
    pub(crate) fn shutdown(&self) {
        self.sweep(self.shared().lifecycle.shut_down());
        self.shared().executor.close(self);
    }

    pub(crate) fn shutdown_now(&self) -> Vec<Unstarted> {
        let shared = self.shared();
        shared.lifecycle.halt();
        let handed_back = self.timers().hand_back_all();
        let mut unstarted = Vec::with_capacity(handed_back.len());
        for timer in handed_back {
            shared.depart(Event::Left);
            Unstarted::new(self, timer).push_to(&mut unstarted);
        }
        // Only now, or a task that stops at once would free its worker for the next in line.
        for timer in self.timers().find(|state, _| state.is_stoppable_by_host()) {
            control::cancel(&timer);
        }
        shared.executor.close(self);
        unstarted
    }

    pub(crate) fn set_policy(&self, kind: Policy, allowed: bool) {
        let flags = self.shared().lifecycle.allow(kind, allowed);
        if flags.forbids(kind) {
            self.sweep(flags);
        }
    }

    fn sweep(&self, flags: Flags) {
        // After a halt, the thread that is handing the tasks back sweeps, and closes again.
        if !flags.is_halted() {
            let now = self.shared().clock.now();
            for timer in self.timers().find(|state, repeats| flags.excludes(state, repeats, now)) {
                control::cancel_waiting(&timer);
            }
        }
    }

    /// A task has been cancelled, and may have been the last that a worker or termination awaits.
    #[cold]
    pub(crate) fn notice_drain(cancelled: &Timer) {
        // Asked first, since getting hold of the engine writes to lines that all callers share.
        if cancelled.host().is_drained() {
            // If the pool is gone, so are its workers, and nobody is left to see it terminate.
            if let Some(engine) = Self::of(cancelled) {
                engine.shared().executor.work_left(&engine);
            }
        }
    }
}
