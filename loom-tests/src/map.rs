//! Models of `TimerMap`: its calls against the worker that expires a key, and against shutdown.
//!
//! Each model has one key, so the map's random hashes do not change which steps it takes.

use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use scheduled_pool::{Builder, ManualClock, ScheduleError, ScheduledPool, TimerMap};

use crate::harness::*;

const SECOND: Duration = Duration::from_secs(1);
const KEY: u8 = 0;

/// A value whose token shows that it is dropped exactly once.
type Value = (&'static str, Token);

fn value(name: &'static str) -> Value {
    (name, Token::new())
}

fn name(value: Option<Value>) -> Option<&'static str> {
    value.map(|value| value.0)
}

/// A pool of one worker, and a map in which "old" expires at second 1.
struct Fixture {
    pool: ScheduledPool,
    clock: ManualClock,
    map: TimerMap<u8, Value>,
    /// Each value that expired, and the second at which it did. Loom does not see this lock.
    expired: Arc<Mutex<Vec<(&'static str, u64)>>>,
}

impl Fixture {
    fn new(builder: Builder) -> Self {
        let clock = ManualClock::new();
        let builder = builder.workers(1).clock(clock.clone()).thread_factory(start_worker);
        let (pool, expired) = (builder.build().unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let (log, reader, start) = (Arc::clone(&expired), clock.clone(), clock.now());
        let map = TimerMap::new(&pool, move |_, value: Value| {
            let second = (reader.now() - start).as_secs();
            log.lock().unwrap().push((value.0, second));
        });
        unexplored(|| map.insert(KEY, value("old"), SECOND).unwrap());
        let_workers_rest();
        Self { pool, clock, map, expired }
    }

    /// The worker has been woken to expire "old", and races whatever comes next.
    fn expiring(builder: Builder) -> Self {
        let fixture = Self::new(builder);
        fixture.clock.jump(SECOND);
        fixture
    }

    /// Lets every deadline pass, and returns what expired.
    fn finish(self) -> Vec<(&'static str, u64)> {
        // The worker's remaining steps at second 1 still race.
        self.clock.advance(Duration::ZERO);
        unexplored(|| {
            self.clock.advance(5 * SECOND);
            assert!(self.map.is_empty());
            assert!(self.pool.shutdown_now().is_empty());
            join_workers();
        });
        self.expired.lock().unwrap().clone()
    }
}

#[test]
fn a_value_is_either_removed_or_expired() {
    let outcomes = model(2, || {
        let fixture = Fixture::expiring(Builder::default());
        (name(fixture.map.remove(&KEY)), fixture.finish())
    });
    assert_eq!(outcomes, [(None, vec![("old", 1)]), (Some("old"), vec![])]);
}

#[test]
fn a_value_is_either_drained_or_expired() {
    let outcomes = model(2, || {
        let fixture = Fixture::expiring(Builder::default());
        (fixture.map.drain().len(), fixture.finish())
    });
    assert_eq!(outcomes, [(0, vec![("old", 1)]), (1, vec![])]);
}

#[test]
fn after_a_reset_the_old_deadline_takes_nothing() {
    let outcomes = model(2, || {
        let fixture = Fixture::expiring(Builder::default());
        (fixture.map.reset(&KEY, SECOND), fixture.finish())
    });
    assert_eq!(outcomes, [(false, vec![("old", 1)]), (true, vec![("old", 2)])]);
}

#[test]
fn after_an_insert_the_old_deadline_takes_nothing() {
    let outcomes = model(2, || {
        let fixture = Fixture::expiring(Builder::default());
        (name(fixture.map.insert(KEY, value("new"), SECOND).unwrap()), fixture.finish())
    });
    assert_eq!(outcomes, [(None, vec![("old", 1), ("new", 2)]), (Some("old"), vec![("new", 2)])]);
}

#[test]
fn a_started_timer_spares_a_key_that_was_removed_and_inserted_again() {
    let outcomes = model(2, || {
        let fixture = Fixture::expiring(Builder::default());
        let removed = name(fixture.map.remove(&KEY));
        assert!(fixture.map.insert(KEY, value("new"), SECOND).unwrap().is_none());
        (removed, fixture.finish())
    });
    assert_eq!(outcomes, [(None, vec![("old", 1), ("new", 2)]), (Some("old"), vec![("new", 2)])]);
}

#[test]
fn a_timer_that_is_due_at_once_finds_its_entry() {
    model(2, || {
        let fixture = Fixture::new(Builder::default());
        unexplored(|| fixture.map.remove(&KEY).unwrap());
        fixture.map.insert(KEY, value("new"), Duration::ZERO).unwrap();
        assert_eq!(fixture.finish(), [("new", 0)]);
    });
}

#[test]
fn an_insert_that_a_full_pool_refuses_leaves_the_old_value_to_expire() {
    let outcomes = model(2, || {
        let fixture = Fixture::expiring(Builder::default().max_tasks(1));
        let result = fixture.map.insert(KEY, value("new"), SECOND).map(name).map_err(|refused| {
            assert_eq!(refused.error, ScheduleError::Full);
            refused.value.0
        });
        (result, fixture.finish())
    });
    let expected = [
        (Ok(None), vec![("old", 1), ("new", 2)]),
        (Ok(Some("old")), vec![("new", 2)]),
        (Err("new"), vec![("old", 1)]),
    ];
    assert_eq!(outcomes, expected);
}

#[test]
fn dropping_the_map_drops_or_expires_a_value() {
    let expired = model(2, || {
        let Fixture { pool, map, expired, .. } = Fixture::expiring(Builder::default());
        drop(map);
        unexplored(|| pool.shutdown());
        join_workers();
        assert!(pool.is_terminated());
        expired.lock().unwrap().len()
    });
    assert_eq!(expired, [0, 1]);
}

/// Races a call against a shutdown that cancels every timer, and whose `on_terminated` takes the
/// key's lock. Were the hook to run under that lock, loom would report a deadlock.
fn against_shutdown(
    prepare: fn(&TimerMap<u8, Value>),
    call: fn(&TimerMap<u8, Value>) -> bool,
) -> bool {
    let link = Arc::new(OnceLock::<Weak<TimerMap<u8, Value>>>::new());
    let hook_link = Arc::clone(&link);
    let builder = Builder::default().run_delayed_after_shutdown(false).on_terminated(move || {
        hook_link.get().and_then(Weak::upgrade).unwrap().drain();
    });
    let Fixture { pool, map, .. } = Fixture::new(builder);
    let map = Arc::new(map);
    link.set(Arc::downgrade(&map)).unwrap();
    unexplored(|| prepare(&map));

    let (was_accepted, ()) = race(|| call(&map), || pool.shutdown());
    assert!(pool.wait_terminated(Duration::MAX));
    join_workers();
    was_accepted
}

#[test]
fn on_terminated_can_drain_the_map_during_an_insert() {
    let accepted = model(1, || {
        let insert = |map: &TimerMap<_, _>| map.insert(KEY, value("new"), SECOND).is_ok();
        against_shutdown(|map| drop(map.remove(&KEY)), insert)
    });
    assert_eq!(accepted, [false, true]);
}

#[test]
fn on_terminated_can_drain_the_map_during_a_reset() {
    let accepted = model(1, || against_shutdown(|_| {}, |map| map.reset(&KEY, SECOND)));
    assert_eq!(accepted, [false, true]);
}
