//! A registry that evicts the services it stops hearing from.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use scheduled_pool::{ScheduleError, ScheduledPool, TaskRef, current};
use tracing::{info, warn};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    Refused,
    Registered,
    Beat,
    Evicted,
    Left,
}

#[derive(Clone)]
pub(crate) struct Registry {
    silence_limit: Duration,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Each member, with the timer that will evict it.
    members: BTreeMap<&'static str, TaskRef>,
    history: Vec<(&'static str, Event, Instant)>,
}

impl Registry {
    pub(crate) fn new(silence_limit: Duration) -> Self {
        Self { silence_limit, state: Arc::default() }
    }

    pub(crate) fn register(
        &self,
        pool: &ScheduledPool,
        name: &'static str,
    ) -> Result<(), ScheduleError> {
        // Scheduling never waits and never runs a task inline, so it is safe under a lock.
        let (mut state, registry) = (self.lock(), self.clone());
        let eviction = pool.schedule(self.silence_limit, move || registry.evict(name))?;
        state.members.insert(name, eviction.task_ref());
        state.history.push((name, Event::Registered, pool.now()));
        info!("registered");
        Ok(())
    }

    pub(crate) fn refuse(&self, pool: &ScheduledPool, name: &'static str) {
        self.lock().history.push((name, Event::Refused, pool.now()));
        warn!("the registry is unreachable");
    }

    /// Returns `false` if the beat comes too late, and the service must register again.
    pub(crate) fn beat(&self, pool: &ScheduledPool, name: &'static str) -> bool {
        let (mut state, now) = (self.lock(), pool.now());
        let postpone = |eviction: &TaskRef| eviction.reschedule_at(now + self.silence_limit);
        let is_member = state.members.get(name).is_some_and(postpone);
        if is_member {
            state.history.push((name, Event::Beat, now));
        }
        is_member
    }

    pub(crate) fn leave(&self, pool: &ScheduledPool, name: &'static str) {
        let mut state = self.lock();
        if let Some(eviction) = state.members.remove(name) {
            eviction.cancel();
            state.history.push((name, Event::Left, pool.now()));
            info!("left");
        }
    }

    fn evict(&self, name: &'static str) {
        let mut state = self.lock();
        // While this task waited for the lock, the service may have left or registered again.
        if state.members.get(name) == current::task().as_ref() {
            state.members.remove(name);
            state.history.push((name, Event::Evicted, crate::this_pool().now()));
            warn!("evicted after {:?} of silence", self.silence_limit);
        }
    }

    pub(crate) fn is_member(&self, name: &str) -> bool {
        self.lock().members.contains_key(name)
    }

    /// The times at which `event` happened to this service.
    pub(crate) fn times(&self, name: &str, event: Event) -> Vec<Instant> {
        let state = self.lock();
        let matching = state.history.iter().filter(|entry| (entry.0, entry.1) == (name, event));
        matching.map(|entry| entry.2).collect()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}
