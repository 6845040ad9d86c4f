//! How a timer finds its map.
//!
//! A timer holds only a number. With a counted reference instead, each insertion and each removal
//! would take one more atomic operation, and most timers are removed before they expire.

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, RwLock};

use executor_core::sync::unpoisoned;

use super::hash::KeyHash;

/// Expires the entry that has this hash and the running task as its timer.
type Expire = Arc<dyn Fn(KeyHash) + Send + Sync>;

/// No users' code runs under this lock.
static MAPS: RwLock<BTreeMap<u32, Expire>> = RwLock::new(BTreeMap::new());
/// It wraps. An old timer that so comes to another map finds no entry with its handle there.
static NEXT_NUMBER: AtomicU32 = AtomicU32::new(0);

/// A map's place in the registry. Once it is dropped, that map's timers do nothing.
pub(super) struct Registration(u32);

impl Registration {
    pub(super) fn new(expire: impl Fn(KeyHash) + Send + Sync + 'static) -> Self {
        let mut maps = unpoisoned(MAPS.write());
        loop {
            let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
            if let Entry::Vacant(place) = maps.entry(number) {
                place.insert(Arc::new(expire));
                return Self(number);
            }
        }
    }

    /// The body of a timer for a key with this hash.
    pub(super) fn timer_body(&self, hash: KeyHash) -> impl FnOnce() + Send + use<> {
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
