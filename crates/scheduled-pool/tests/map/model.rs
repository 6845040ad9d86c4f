//! Random calls, checked against a plain map with a heap of deadlines.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use fastrand::Rng;
use scheduled_pool::Builder;

use crate::logged_map;
use crate::support::*;

#[derive(Clone, Copy)]
struct Entry {
    value: u32,
    deadline: u64,
    /// The step that added the key. Among ties, an entry keeps this rank.
    rank: u32,
}

/// Times are in milliseconds. The heap keeps outdated deadlines until they reach its top.
#[derive(Default)]
struct Model {
    now: u64,
    entries: HashMap<u16, Entry>,
    heap: BinaryHeap<Reverse<(u64, u32, u16)>>,
    expired: Vec<(u16, u32)>,
}

impl Model {
    fn set(&mut self, key: u16, value: u32, rank: u32, delay: u64) {
        let deadline = self.now + delay;
        self.entries.insert(key, Entry { value, deadline, rank });
        self.heap.push(Reverse((deadline, rank, key)));
    }

    fn advance(&mut self, time: u64) {
        self.now += time;
        while self.heap.peek().is_some_and(|top| top.0.0 <= self.now) {
            let Reverse((deadline, rank, key)) = self.heap.pop().unwrap();
            let is_current = |entry: &Entry| (entry.deadline, entry.rank) == (deadline, rank);
            if self.entries.get(&key).is_some_and(is_current) {
                self.expired.push((key, self.entries.remove(&key).unwrap().value));
            }
        }
    }
}

fn play(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let keys = rng.choice([3, 40, 2000]).unwrap();
    let places = rng.choice([2, 30, usize::MAX]).unwrap();
    let longest_delay = rng.choice([3, 200, 100_000]).unwrap();
    let (pool, clock) = build_manual(Builder::default().workers(1).max_tasks(places));
    let (map, expired) = logged_map(&pool);
    let mut model = Model::default();

    for step in 0..3000 {
        let (key, delay) = (rng.u16(..keys), rng.u64(1..=longest_delay));
        let old = model.entries.get(&key).copied();
        let old_value = old.map(|entry| entry.value);
        assert_eq!(map.get(&key), old_value);
        assert_eq!(map.contains_key(&key), old.is_some());
        assert_eq!(map.remaining(&key), old.map(|entry| ms(entry.deadline - model.now)));
        match rng.u32(..1000) {
            0..500 => {
                let result = map.insert(key, step, ms(delay));
                let result = result.map_err(|refused| (refused.key, refused.value));
                if old.is_none() && model.entries.len() == places {
                    assert_eq!(result, Err((key, step)));
                } else {
                    assert_eq!(result, Ok(old_value));
                    model.set(key, step, old.map_or(step, |entry| entry.rank), delay);
                }
            }
            500..750 => {
                assert_eq!(map.reset(&key, ms(delay)), old.is_some());
                if let Some(old) = old {
                    model.set(key, old.value, old.rank, delay);
                }
            }
            750..980 => {
                assert_eq!(map.remove(&key), old_value);
                model.entries.remove(&key);
            }
            980..999 => {
                clock.advance(ms(delay / 8 + 1));
                model.advance(delay / 8 + 1);
                assert_eq!(expired.entries(), model.expired);
            }
            _ => {
                let mut drained = map.drain();
                let mut expected: Vec<_> =
                    model.entries.drain().map(|(key, entry)| (key, entry.value)).collect();
                drained.sort_unstable();
                expected.sort_unstable();
                assert_eq!(drained, expected);
            }
        }
        assert_eq!(map.len(), model.entries.len());
    }
    assert_eq!(pool.stats().pending, model.entries.len() as u64);
}

#[test]
fn random_calls_match_a_plain_map_with_a_heap() {
    for seed in 0..30 {
        println!("seed {seed}");
        play(seed);
    }
}
