//! Bare timer queues: no threads, and a time in nanoseconds that the caller supplies.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hint::black_box;
use std::time::{Duration, Instant};

use slotmap::{DefaultKey, SlotMap};

pub trait Queue {
    type Key;

    fn new() -> Self;

    fn insert(&mut self, deadline: u64, value: u64) -> Self::Key;

    /// Inserts a timer that will not be cancelled.
    fn insert_detached(&mut self, deadline: u64, value: u64) {
        self.insert(deadline, value);
    }

    fn cancel(&mut self, key: Self::Key) -> Option<u64>;

    /// Moves a timer that is still pending.
    fn reschedule(&mut self, key: Self::Key, deadline: u64) -> Self::Key;

    /// Removes the timers that are due, and counts them.
    fn expire(&mut self, now: u64) -> usize;
}

impl Queue for timer_wheel::Wheel<u64> {
    type Key = timer_wheel::Key;

    fn new() -> Self {
        Self::new(1_000_000)
    }

    fn insert(&mut self, deadline: u64, value: u64) -> Self::Key {
        Self::insert(self, deadline, value)
    }

    fn cancel(&mut self, key: Self::Key) -> Option<u64> {
        Self::cancel(self, key)
    }

    fn reschedule(&mut self, key: Self::Key, deadline: u64) -> Self::Key {
        assert!(Self::reschedule(self, key, deadline));
        key
    }

    fn expire(&mut self, now: u64) -> usize {
        std::iter::from_fn(|| black_box(self.pop(now))).count()
    }
}

/// A heap cannot remove from its middle, so a cancelled entry stays until it reaches the top.
#[derive(Default)]
pub struct LazyHeap {
    order: BinaryHeap<Reverse<(u64, DefaultKey)>>,
    values: SlotMap<DefaultKey, u64>,
}

impl Queue for LazyHeap {
    type Key = DefaultKey;

    fn new() -> Self {
        Self::default()
    }

    fn insert(&mut self, deadline: u64, value: u64) -> Self::Key {
        let key = self.values.insert(value);
        self.order.push(Reverse((deadline, key)));
        key
    }

    fn cancel(&mut self, key: Self::Key) -> Option<u64> {
        self.values.remove(key)
    }

    fn reschedule(&mut self, key: Self::Key, deadline: u64) -> Self::Key {
        let value = self.cancel(key).expect("the timer is still pending");
        self.insert(deadline, value)
    }

    fn expire(&mut self, now: u64) -> usize {
        let mut expired = 0;
        while let Some(&Reverse((deadline, key))) = self.order.peek()
            && deadline <= now
        {
            self.order.pop();
            expired += usize::from(black_box(self.values.remove(key)).is_some());
        }
        expired
    }
}

/// `nexus-timer` with its default tick of 1 ms. It takes instants, and delivers in batches.
pub struct Nexus {
    wheel: nexus_timer::Wheel<u64>,
    origin: Instant,
    due: Vec<u64>,
}

impl Nexus {
    fn at(&self, nanos: u64) -> Instant {
        self.origin + Duration::from_nanos(nanos)
    }
}

impl Queue for Nexus {
    type Key = nexus_timer::TimerHandle<u64>;

    fn new() -> Self {
        let origin = Instant::now();
        Self { wheel: nexus_timer::Wheel::unbounded(4096, origin), origin, due: Vec::new() }
    }

    fn insert(&mut self, deadline: u64, value: u64) -> Self::Key {
        self.wheel.schedule(self.at(deadline), value)
    }

    fn insert_detached(&mut self, deadline: u64, value: u64) {
        self.wheel.schedule_forget(self.at(deadline), value);
    }

    fn cancel(&mut self, key: Self::Key) -> Option<u64> {
        self.wheel.cancel(key)
    }

    fn reschedule(&mut self, key: Self::Key, deadline: u64) -> Self::Key {
        self.wheel.reschedule(key, self.at(deadline))
    }

    fn expire(&mut self, now: u64) -> usize {
        self.due.clear();
        self.wheel.poll_and_rebalance(self.at(now), &mut self.due)
    }
}
