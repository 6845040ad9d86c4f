//! `Wheel` against a binary heap, on seeded random operations.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use fastrand::Rng;
use timer_wheel::{Key, Wheel};

const TICKS: [u64; 10] = [0, 1, 2, 3, 1_000, 1 << 19, 1_000_000_000, 1 << 54, 1 << 63, u64::MAX];

/// A wheel and a heap that are given the same operations. Values are numbered as they are inserted.
struct Twins {
    wheel: Wheel<usize>,
    keys: Vec<Key>,
    /// May hold entries that `deadlines` no longer agrees with.
    heap: BinaryHeap<Reverse<(u64, usize)>>,
    deadlines: Vec<Option<u64>>,
    len: usize,
    /// Until a value is cancelled or moved, `next_deadline` has no excuse to be early.
    is_exact: bool,
}

impl Twins {
    fn new(tick: u64) -> Self {
        let (wheel, heap) = (Wheel::new(tick), BinaryHeap::new());
        Self { wheel, keys: Vec::new(), heap, deadlines: Vec::new(), len: 0, is_exact: true }
    }

    fn insert(&mut self, deadline: u64) {
        let value = self.keys.len();
        self.keys.push(self.wheel.insert(deadline, value));
        self.deadlines.push(Some(deadline));
        self.heap.push(Reverse((deadline, value)));
        self.len += 1;
    }

    fn cancel(&mut self, value: usize) {
        let expected = self.deadlines[value].take().map(|_| value);
        assert_eq!(self.wheel.cancel(self.keys[value]), expected);
        self.len -= usize::from(expected.is_some());
        self.is_exact = false;
    }

    fn reschedule(&mut self, value: usize, deadline: u64) {
        let is_pending = self.deadlines[value].is_some();
        assert_eq!(self.wheel.reschedule(self.keys[value], deadline), is_pending);
        if is_pending {
            self.deadlines[value] = Some(deadline);
            self.heap.push(Reverse((deadline, value)));
        }
        self.is_exact = false;
    }

    fn least(&mut self) -> Option<(u64, usize)> {
        loop {
            let &Reverse((deadline, value)) = self.heap.peek()?;
            if self.deadlines[value] == Some(deadline) {
                return Some((deadline, value));
            }
            self.heap.pop();
        }
    }

    fn pop(&mut self, now: u64) -> bool {
        let expected = self.least().filter(|&(deadline, _)| deadline <= now);
        assert_eq!(self.wheel.pop(now), expected, "at {now}");
        if let Some((_, value)) = expected {
            self.deadlines[value] = None;
            self.len -= 1;
        }
        assert_eq!((self.wheel.len(), self.wheel.is_empty()), (self.len, self.len == 0));
        expected.is_some()
    }

    fn next_deadline(&mut self) -> Option<u64> {
        let (next, least) = (self.wheel.next_deadline(), self.least().map(|least| least.0));
        assert_eq!(next.is_some(), least.is_some(), "{next:?} with {} values", self.len);
        assert!(next == least || next < least && !self.is_exact, "{next:?} for {least:?}");
        next
    }

    /// Empties the wheel as a driver would, which must not be told to call again without progress.
    fn drain(&mut self) {
        while let Some(now) = self.next_deadline() {
            while self.pop(now) {}
            assert!(self.next_deadline().is_none_or(|next| next > now), "stuck at {now}");
        }
    }

    /// Mostly a recent value, which is likely to be pending.
    fn pick(&self, rng: &mut Rng) -> usize {
        let reach = if rng.bool() { 20 } else { usize::MAX };
        rng.usize(self.keys.len().saturating_sub(reach)..self.keys.len())
    }
}

/// A number of up to `bits` bits, with every magnitude equally likely.
fn span(rng: &mut Rng, bits: u32) -> u64 {
    rng.u64(..) >> (64 - rng.u32(1..=bits))
}

fn deadline(rng: &mut Rng, twins: &Twins, now: u64, bits: u32) -> u64 {
    match rng.u8(..12) {
        0 => now.saturating_sub(span(rng, bits)),
        1 => twins.deadlines.last().copied().flatten().unwrap_or(now),
        2 | 3 => {
            let last_before_boundary = now | u64::MAX >> (64 - rng.u32(1..=bits));
            last_before_boundary.saturating_add(rng.u64(..3))
        }
        4 if bits == 64 => [0, 1, i64::MAX as u64, u64::MAX - 1, u64::MAX][rng.usize(..5)],
        _ => now.saturating_add(span(rng, bits)),
    }
}

fn for_each_case(seeds: u64, case: impl Fn(&mut Rng, Twins)) {
    for seed in 0..seeds {
        let tick = TICKS[seed as usize % TICKS.len()];
        println!("seed {seed}, tick {tick}");
        case(&mut Rng::with_seed(seed), Twins::new(tick));
    }
}

#[test]
fn any_operations_give_what_a_heap_gives() {
    for_each_case(300, |rng, mut twins| {
        let bits = [4, 12, 24, 40, 64][rng.usize(..5)];
        let only_inserts = rng.u8(..4) == 0;
        let mut now = [0, rng.u64(..), u64::MAX - span(rng, bits)][rng.usize(..3)];
        twins.insert(now);
        for _ in 0..1_000 {
            let at = deadline(rng, &twins, now, bits);
            match rng.u8(..16) {
                0 | 1 if !only_inserts => twins.cancel(twins.pick(rng)),
                2..5 if !only_inserts => twins.reschedule(twins.pick(rng), at),
                5 => now = now.saturating_add(span(rng, bits.min(56))),
                6 => now = twins.next_deadline().filter(|_| rng.bool()).unwrap_or(0).max(now),
                7 => _ = twins.pop(now.saturating_sub(span(rng, bits))),
                8..11 => while twins.pop(now) && rng.u8(..4) > 0 {},
                _ => twins.insert(at),
            }
        }
        twins.drain();
    });
}

/// Each move to an earlier bucket leaves a dead entry behind, and enough of them force a compaction.
#[test]
fn order_survives_heavy_churn() {
    for_each_case(10, |rng, mut twins| {
        let (mut now, mut ceiling) = (0, 1 << 62);
        (0..100).for_each(|_| twins.insert(ceiling));
        for _ in 0..30_000 {
            ceiling -= ceiling >> 11;
            let at = ceiling - span(rng, 30);
            match rng.u8(..50) {
                0 => twins.cancel(twins.pick(rng)),
                1 => twins.insert(at),
                2 => twins.insert(now + span(rng, 20)),
                3 => {
                    now += span(rng, 22);
                    twins.pop(now);
                }
                _ => twins.reschedule(twins.pick(rng), at),
            }
        }
        twins.drain();
    });
}

#[test]
fn a_crowded_bucket_is_sorted_while_it_is_added_to() {
    for_each_case(10, |rng, mut twins| {
        (0..10_000).for_each(|_| twins.insert(5_000 + rng.u64(..50)));
        while twins.pop(6_000) {
            match rng.u8(..8) {
                0 => twins.insert(4_990 + rng.u64(..70)),
                1 => twins.reschedule(twins.pick(rng), 4_990 + rng.u64(..70)),
                _ => {}
            }
        }
        assert_eq!(twins.next_deadline(), None);
    });
}

#[test]
fn dropping_the_wheel_drops_its_values() {
    let value = Rc::new(());
    let mut wheel = Wheel::new(1);
    let keys: Vec<_> = (0..64).map(|bit| wheel.insert(1 << bit, Rc::clone(&value))).collect();
    wheel.cancel(keys[9]);
    wheel.pop(1);
    assert_eq!(Rc::strong_count(&value), 63);
    drop(wheel);
    assert_eq!(Rc::strong_count(&value), 1);
}
