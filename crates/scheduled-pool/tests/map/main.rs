//! `TimerMap`, through its public API.

#![cfg(feature = "map")]

mod calls;
mod dropping;
mod model;
mod pool;
mod started;
#[path = "../support/mod.rs"]
mod support;
mod users_code;

use scheduled_pool::{ScheduledPool, TimerMap};

use support::Log;

/// A map, and the entries that have expired from it.
fn logged_map<K, V>(pool: &ScheduledPool) -> (TimerMap<K, V>, Log<(K, V)>)
where
    K: std::hash::Hash + Eq + Clone + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    let expired = Log::new();
    let log = expired.clone();
    (TimerMap::new(pool, move |key, value| log.push((key, value))), expired)
}

/// Calls a closure when it is dropped.
struct OnDrop(Box<dyn Fn() + Send>);

fn on_drop(action: impl Fn() + Send + 'static) -> OnDrop {
    OnDrop(Box::new(action))
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        (self.0)();
    }
}
