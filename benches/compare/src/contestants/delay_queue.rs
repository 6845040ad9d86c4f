use std::collections::HashMap;
use std::future;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio_util::time::DelayQueue;
use tokio_util::time::delay_queue::Key;

use super::{Map, Pool};
use crate::params::Params;

/// The most values that expire under one hold of the lock.
const BATCH: usize = 64;

/// A `DelayQueue` and a `HashMap` under one mutex, with a task that takes what has expired.
pub struct DelayQueueMap {
    runtime: Runtime,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    entries: HashMap<u64, (u64, Key)>,
    queue: DelayQueue<u64>,
}

impl State {
    /// An empty queue keeps the waker too, and wakes it at the next insertion.
    fn poll_batch(&mut self, context: &mut Context<'_>, batch: &mut Vec<u64>) -> Poll<()> {
        while batch.len() < BATCH
            && let Poll::Ready(Some(expired)) = self.queue.poll_expired(context)
        {
            batch.extend(self.entries.remove(expired.get_ref()).map(|(value, _)| value));
        }
        if batch.is_empty() { Poll::Pending } else { Poll::Ready(()) }
    }
}

impl Map for DelayQueueMap {
    fn start(params: &Params, on_expiry: impl Fn(u64) + Send + Sync + 'static) -> Self {
        let (runtime, state) = (Runtime::start(params), Arc::<Mutex<State>>::default());
        let shared = Arc::clone(&state);
        runtime.spawn(async move {
            let mut batch = Vec::new();
            loop {
                future::poll_fn(|context| shared.lock().unwrap().poll_batch(context, &mut batch))
                    .await;
                batch.drain(..).for_each(&on_expiry);
            }
        });
        Self { runtime, state }
    }

    fn enter(&self) -> impl Sized {
        self.runtime.enter()
    }

    fn insert(&self, key: u64, value: u64, delay: Duration) {
        let State { entries, queue } = &mut *self.state.lock().unwrap();
        if let Some((_, replaced)) = entries.insert(key, (value, queue.insert(key, delay))) {
            queue.remove(&replaced);
        }
    }

    fn remove(&self, key: u64) {
        let State { entries, queue } = &mut *self.state.lock().unwrap();
        queue.remove(&entries.remove(&key).expect("the key is present").1);
    }

    fn reset(&self, key: u64, _: u64, delay: Duration) {
        let State { entries, queue } = &mut *self.state.lock().unwrap();
        queue.reset(&entries[&key].1, delay);
    }
}
