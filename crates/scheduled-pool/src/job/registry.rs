//! The list of a pool's jobs.
//!
//! A job's body owns its entry, so the entry goes when the closure does, before the job's end is
//! visible. The list holds only handles, which keep neither the pool nor a closure alive.

use std::collections::BTreeMap;
use std::sync::Arc;

use executor_core::sync::{Mutex, MutexGuard, unpoisoned};

use super::Job;
use crate::engine::Engine;

#[derive(Default)]
pub(super) struct Registry(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    /// Oldest first. An entry is empty until its job has been given a task.
    by_key: BTreeMap<u64, Option<Job>>,
    keys_issued: u64,
}

/// A job's place in the list. Dropping it removes the job.
pub(super) struct Entry {
    registry: Arc<Registry>,
    key: u64,
}

impl Registry {
    pub(super) fn of(engine: &Engine) -> Arc<Self> {
        let registry = engine.shared().jobs.get_or_init(|| Arc::new(Self::default()));
        Arc::clone(registry).downcast().expect("only this module sets `jobs`")
    }

    pub(super) fn list(engine: &Engine) -> Vec<Job> {
        if engine.shared().jobs.get().is_none() {
            return Vec::new();
        }
        Self::of(engine).lock().by_key.values().flatten().cloned().collect()
    }

    pub(super) fn reserve(self: &Arc<Self>) -> Entry {
        let mut entries = self.lock();
        let key = entries.keys_issued;
        entries.keys_issued += 1;
        entries.by_key.insert(key, None);
        Entry { registry: Arc::clone(self), key }
    }

    /// Lists the job, unless it has ended already.
    pub(super) fn fill(&self, key: u64, job: Job) {
        if let Some(entry) = self.lock().by_key.get_mut(&key) {
            entry.get_or_insert(job);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Entries> {
        unpoisoned(self.0.lock())
    }
}

impl Entry {
    pub(super) fn key(&self) -> u64 {
        self.key
    }

    pub(super) fn fill(&self, job: Job) {
        self.registry.fill(self.key, job);
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.registry.lock().by_key.remove(&self.key);
    }
}
