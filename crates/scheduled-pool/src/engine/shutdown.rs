//! From shutdown to termination. `lifecycle` has the argument for the races.

use timer_wheel::front::Stage;

use super::lifecycle::Flags;
use super::{Engine, Policy, Timer};
use crate::stats::Event;
use crate::sync::{Ordering, fence};
use crate::{Unstarted, task};

impl Engine {
    pub(crate) fn shutdown(&self) {
        self.sweep(self.shared().lifecycle.shut_down());
        self.shared().executor.close(self);
    }

    pub(crate) fn shutdown_now(&self) -> Vec<Unstarted> {
        let shared = self.shared();
        shared.lifecycle.halt();
        let hand_back = |timer| {
            shared.depart(Event::Left);
            Unstarted::new(self, timer)
        };
        let unstarted = self.timers().detach_all().map(hand_back).collect();
        // Only now, or a task that stops at once would free its worker for the next in line.
        for timer in self.timers().find(|stage, _| stage == Stage::Running) {
            task::cancel(&timer);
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
            for timer in self.timers().find(|stage, repeats| flags.excludes(stage, repeats, now)) {
                task::cancel_waiting(&timer);
            }
        }
    }

    /// Lets the last worker exit once it has no tasks, by the second protocol in `lifecycle`.
    pub(crate) fn allow_lingering(&self) {
        self.shared().lifecycle.allow_lingering();
        self.timers().fence_light_ends();
    }

    /// A task has been cancelled, and may have been the last that a worker or termination awaits.
    #[inline(never)]
    pub(crate) fn notice_drain(cancelled: &Timer) {
        let shared = cancelled.host();
        fence(Ordering::SeqCst);
        if shared.executor.wake_if_drained(|| shared.is_drained()) {
            // If the pool is gone as well as its workers, nobody is left to see it terminate.
            Self::of(cancelled).inspect(|engine| shared.executor.finish(engine));
        }
    }
}
