//! A registry that evicts the services it stops hearing from.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use scheduled_pool::{Clock, ScheduleError, ScheduledPool, TimerMap};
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
    members: TimerMap<&'static str, ()>,
    history: History,
}

/// A service, what happened to it, and when.
type Record = (&'static str, Event, Instant);

#[derive(Clone)]
struct History {
    clock: Clock,
    events: Arc<Mutex<Vec<Record>>>,
}

impl History {
    fn record(&self, name: &'static str, event: Event) {
        self.events.lock().unwrap().push((name, event, self.clock.now()));
    }
}

impl Registry {
    pub(crate) fn new(pool: &ScheduledPool, silence_limit: Duration) -> Self {
        let history = History { clock: pool.clock(), events: Arc::default() };
        let evictions = history.clone();
        let members = TimerMap::new(pool, move |name, ()| {
            evictions.record(name, Event::Evicted);
            warn!("evicted after {silence_limit:?} of silence");
        });
        Self { silence_limit, members, history }
    }

    pub(crate) fn register(&self, name: &'static str) -> Result<(), ScheduleError> {
        self.members.insert(name, (), self.silence_limit)?;
        self.history.record(name, Event::Registered);
        info!("registered");
        Ok(())
    }

    pub(crate) fn refuse(&self, name: &'static str) {
        self.history.record(name, Event::Refused);
        warn!("the registry is unreachable");
    }

    /// Returns `false` if the beat comes too late, and the service must register again.
    pub(crate) fn beat(&self, name: &'static str) -> bool {
        let is_member = self.members.reset(name, self.silence_limit);
        if is_member {
            self.history.record(name, Event::Beat);
        }
        is_member
    }

    pub(crate) fn leave(&self, name: &'static str) {
        if self.members.remove(name).is_some() {
            self.history.record(name, Event::Left);
            info!("left");
        }
    }

    pub(crate) fn is_member(&self, name: &str) -> bool {
        self.members.contains_key(name)
    }

    /// The times at which `event` happened to this service.
    pub(crate) fn times(&self, name: &str, event: Event) -> Vec<Instant> {
        let events = self.history.events.lock().unwrap();
        let matching = events.iter().filter(|entry| (entry.0, entry.1) == (name, event));
        matching.map(|entry| entry.2).collect()
    }
}
