//! Calls that meet a timer which has started, but has not yet taken its entry.

use std::time::Duration;

use scheduled_pool::{Builder, Invocation, ManualClock, ScheduleError, TimerMap};

use crate::logged_map;
use crate::support::*;

/// A map in which the timer of `(1, "old")` is held by its wrapper.
struct Started {
    map: TimerMap<u8, &'static str>,
    expired: Log<(u8, &'static str)>,
    clock: ManualClock,
    gate: Gate,
}

impl Started {
    fn new(builder: Builder) -> Self {
        let gate = Gate::new();
        let hook_gate = gate.clone();
        let (pool, clock) = build_manual(builder.decorate(move |_| {
            let gate = hook_gate.clone();
            move |run: Invocation<'_>| {
                gate.pass();
                run.call();
            }
        }));
        let (map, expired) = logged_map(&pool);
        map.insert(1, "old", Duration::ZERO).unwrap();
        gate.wait_reached();
        Self { map, expired, clock, gate }
    }

    /// Lets the timer go on, and returns all that has expired `time` later.
    fn expired_after(&self, time: Duration) -> Vec<(u8, &'static str)> {
        self.gate.open();
        self.clock.advance(time);
        self.expired.entries()
    }
}

#[test]
fn reset_saves_the_entry() {
    let started = Started::new(Builder::default());
    assert_eq!(started.map.remaining(&1), Some(Duration::ZERO));
    assert!(started.map.reset(&1, secs(2)));
    assert_eq!(started.expired_after(secs(1)), []);
    assert_eq!(started.expired_after(secs(1)), [(1, "old")]);
}

#[test]
fn insert_gets_the_old_value_and_keeps_the_new() {
    let started = Started::new(Builder::default());
    assert_eq!(started.map.insert(1, "new", secs(2)).unwrap(), Some("old"));
    assert_eq!(started.expired_after(secs(1)), []);
    assert_eq!(started.expired_after(secs(1)), [(1, "new")]);
}

#[test]
fn a_key_that_is_removed_and_inserted_again_is_spared() {
    let started = Started::new(Builder::default());
    assert_eq!(started.map.remove(&1), Some("old"));
    assert_eq!(started.map.insert(1, "new", secs(2)).unwrap(), None);
    assert_eq!(started.expired_after(secs(1)), []);
    assert_eq!(started.expired_after(secs(1)), [(1, "new")]);
}

#[test]
fn in_a_full_pool_the_entry_expires() {
    let started = Started::new(Builder::default().max_tasks(1));
    assert!(!started.map.reset(&1, HOUR));
    assert_eq!(started.map.insert(1, "new", HOUR).unwrap_err().error, ScheduleError::Full);
    assert_eq!(started.expired_after(Duration::ZERO), [(1, "old")]);
}
