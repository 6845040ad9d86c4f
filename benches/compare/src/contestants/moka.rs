use std::thread;
use std::time::{Duration, Instant};

use moka::Expiry;
use moka::notification::RemovalCause;
use moka::sync::Cache;

use super::Map;
use crate::params::Params;

/// moka has no thread, and expires entries only when it is called.
const HOUSEKEEPING: Duration = Duration::from_millis(10);

/// A value and its time to live.
type Entry = (u64, Duration);

pub struct Moka(Cache<u64, Entry>);

struct AsStored;

impl Expiry<u64, Entry> for AsStored {
    fn expire_after_create(&self, _: &u64, entry: &Entry, _: Instant) -> Option<Duration> {
        Some(entry.1)
    }

    fn expire_after_update(
        &self,
        _: &u64,
        entry: &Entry,
        _: Instant,
        _: Option<Duration>,
    ) -> Option<Duration> {
        Some(entry.1)
    }
}

impl Map for Moka {
    fn start(_: &Params, on_expiry: impl Fn(u64) + Send + Sync + 'static) -> Self {
        let cache = Cache::builder()
            .expire_after(AsStored)
            .eviction_listener(move |_, (value, _), cause| {
                if cause == RemovalCause::Expired {
                    on_expiry(value);
                }
            })
            .build();
        let shared = cache.clone();
        thread::spawn(move || {
            loop {
                thread::sleep(HOUSEKEEPING);
                shared.run_pending_tasks();
            }
        });
        Self(cache)
    }

    fn insert(&self, key: u64, value: u64, delay: Duration) {
        self.0.insert(key, (value, delay));
    }

    fn remove(&self, key: u64) {
        self.0.remove(&key).expect("the key is present");
    }
}
