//! A round on a `TimerMap`: callers fight over a few keys whose timers are always about to fire.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use scheduled_pool::{ScheduledPool, TimerMap};

const CALLERS: u8 = 4;
const CALLS: usize = 500;
/// Every deadline is this far from its call, so each call can only postpone an entry.
const DELAY: Duration = Duration::from_micros(50);

/// Counts the values on their way in and out.
#[derive(Default)]
struct Ledger {
    created: AtomicU64,
    left: AtomicU64,
    /// Each value that expired, and when.
    expired: Mutex<Vec<(Arc<Value>, Instant)>>,
}

struct Value {
    key: (u8, u8),
    /// The latest deadline that a caller has been promised.
    not_before: Mutex<Instant>,
    departures: AtomicU64,
}

impl Ledger {
    fn leave(&self, key: (u8, u8), value: &Value) {
        assert_eq!(key, value.key, "a value left under another key");
        assert_eq!(value.departures.fetch_add(1, Relaxed), 0, "a value left twice");
        self.left.fetch_add(1, Relaxed);
    }
}

/// Returns how many values it made.
pub(crate) fn play_round(rng: &mut Rng) -> u64 {
    let mut builder = ScheduledPool::builder().workers(rng.usize(0..4)).tick(DELAY / 5);
    if rng.bool() {
        builder = builder.max_tasks(rng.usize(1..8));
    }
    let pool = builder.run_delayed_after_shutdown(rng.bool()).build().unwrap();
    let ledger = Arc::new(Ledger::default());
    let witness = Arc::clone(&ledger);
    let map = TimerMap::new(&pool, move |key, value: Arc<Value>| {
        witness.leave(key, &value);
        witness.expired.lock().unwrap().push((value, Instant::now()));
    });

    thread::scope(|threads| {
        for caller in 1..=CALLERS {
            let (pool, map, ledger, mut rng) = (&pool, &map, &*ledger, rng.fork());
            threads.spawn(move || {
                for _ in 0..CALLS {
                    call(pool, map, ledger, caller, &mut rng);
                }
            });
        }
    });
    pool.shutdown_and_wait();
    for (key, value) in map.drain() {
        ledger.leave(key, &value);
    }

    for (value, time) in ledger.expired.lock().unwrap().iter() {
        assert!(*time >= *value.not_before.lock().unwrap(), "a value expired early");
    }
    let created = ledger.created.load(Relaxed);
    assert_eq!(ledger.left.load(Relaxed), created, "a value was lost");
    assert_eq!((map.len(), pool.stats().pending), (0, 0));
    created
}

fn call(
    pool: &ScheduledPool,
    map: &TimerMap<(u8, u8), Arc<Value>>,
    ledger: &Ledger,
    caller: u8,
    rng: &mut Rng,
) {
    // Keys that begin with zero are shared. Only this caller inserts the others, so it knows which
    // value a `reset` of one has postponed.
    let is_own = rng.bool();
    let key = (if is_own { caller } else { 0 }, rng.u8(..3));
    let deadline = Instant::now() + DELAY;
    match rng.u32(..10_000) {
        0..4000 => {
            ledger.created.fetch_add(1, Relaxed);
            let value = Value { key, not_before: deadline.into(), departures: 0.into() };
            match map.insert(key, Arc::new(value), DELAY) {
                Ok(None) => {}
                Ok(Some(old)) => ledger.leave(key, &old),
                Err(refused) => ledger.leave(refused.key, &refused.value),
            }
        }
        4000..7500 => {
            let value = map.get(&key);
            if map.reset(&key, DELAY) && is_own {
                let value = value.expect("an absent key was reset");
                *value.not_before.lock().unwrap() = deadline;
            }
        }
        7500..9000 => {
            if let Some(value) = map.remove(&key) {
                ledger.leave(key, &value);
            }
        }
        9000..9980 => thread::yield_now(),
        9980..9998 => map.drain().iter().for_each(|(key, value)| ledger.leave(*key, value)),
        9998 => pool.shutdown(),
        _ => drop(pool.shutdown_now()),
    }
}
