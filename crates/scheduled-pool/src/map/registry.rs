//! How a timer finds its map.
//!
//! A timer holds only a number. With a counted reference instead, each insertion and each removal
//! would take one more atomic operation, and most timers are removed before they expire.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, RwLock};

use crate::sync::unpoisoned;

/// Expires the entry that has this hash and the running task as its timer.
type Expire = Arc<dyn Fn(u64) + Send + Sync>;

/// No users' code runs under this lock.
static MAPS: RwLock<BTreeMap<u64, Expire>> = RwLock::new(BTreeMap::new());
static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);

/// A map's place in the registry. Once it is dropped, that map's timers do nothing.
pub(super) struct Registration(u64);

impl Registration {
    pub(super) fn new(expire: impl Fn(u64) + Send + Sync + 'static) -> Self {
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        unpoisoned(MAPS.write()).insert(number, Arc::new(expire));
        Self(number)
    }

    /// The body of a timer for a key with this hash.
    pub(super) fn timer_body(&self, hash: u64) -> impl FnOnce() + Send + use<> {
        let number = self.0;
        move || {
            let expire = unpoisoned(MAPS.read()).get(&number).cloned();
            if let Some(expire) = expire {
                expire(hash);
            }
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let expire = unpoisoned(MAPS.write()).remove(&self.0);
        // It holds `on_expiry`, whose destructor is users' code.
        executor_core::contain(|| drop(expire));
    }
}
