//! How late tasks start: a histogram with buckets a sixteenth as wide as their values.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

const PRECISION: u32 = 4;
const BUCKETS: usize = ((u64::BITS - PRECISION + 1) << PRECISION) as usize;

/// Each thread measures this many runs, and after that one in `ONE_IN`: reading the clock would
/// otherwise be a fifth of what a run costs.
const ALWAYS_MEASURED: u64 = 1024;
const ONE_IN: u64 = 31;

fn bucket(nanos: u64) -> usize {
    let shift = (nanos | 1).ilog2().saturating_sub(PRECISION);
    ((u64::from(shift) << PRECISION) + (nanos >> shift)) as usize
}

fn largest_in(bucket: usize) -> u64 {
    let shift = (bucket >> PRECISION).saturating_sub(1);
    let smallest = ((bucket - (shift << PRECISION)) as u64) << shift;
    smallest + ((1 << shift) - 1)
}

pub(crate) struct Recorder {
    counts: Box<[AtomicU64]>,
    worst: AtomicU64,
}

impl Recorder {
    pub(crate) fn new() -> Self {
        Self { counts: (0..BUCKETS).map(|_| AtomicU64::new(0)).collect(), worst: AtomicU64::new(0) }
    }

    /// Offers the lateness of the calling thread's run number `run`.
    #[inline]
    pub(crate) fn sample(&self, run: u64, lateness: impl FnOnce() -> u64) {
        match run {
            0..ALWAYS_MEASURED => self.record(lateness(), 1),
            _ if run % ONE_IN == 0 => self.record(lateness(), ONE_IN),
            _ => {}
        }
    }

    fn record(&self, nanos: u64, weight: u64) {
        if nanos > self.worst.load(Relaxed) {
            self.worst.fetch_max(nanos, Relaxed);
        }
        self.counts[bucket(nanos)].fetch_add(weight, Relaxed);
    }

    pub(crate) fn snapshot(&self) -> Lateness {
        let counts = self.counts.iter().map(|count| count.load(Relaxed)).enumerate();
        let counts: Vec<_> = counts.filter(|&(_, count)| count > 0).collect();
        let worst = self.worst.load(Relaxed);
        Lateness(counts.iter().map(|&(at, count)| (largest_in(at).min(worst), count)).collect())
    }
}

/// How long after their deadlines runs have started, by the pool's clock, since it was built.
///
/// Each worker's first thousand runs are measured, and a sample after that. Spawned tasks have no
/// deadline and do not count.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Lateness(Vec<(u64, u64)>);

impl Lateness {
    /// The lateness that the share `q` of runs did not exceed, rounded up by at most a sixteenth.
    ///
    /// `q` is clamped to 0 to 1. Before the first run the answer is zero.
    pub fn quantile(&self, q: f64) -> Duration {
        let total: u64 = self.0.iter().map(|(_, count)| count).sum();
        let wanted = ((q.clamp(0.0, 1.0) * total as f64).ceil() as u64).min(total);
        let mut seen = 0;
        let found = self.0.iter().find(|(_, count)| {
            seen += count;
            seen >= wanted
        });
        Duration::from_nanos(found.map_or(0, |&(nanos, _)| nanos))
    }
}

impl fmt::Debug for Lateness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lateness")
            .field("median", &self.quantile(0.5))
            .field("p99", &self.quantile(0.99))
            .field("max", &self.quantile(1.0))
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_tile_the_range_within_a_sixteenth() {
        let mut smallest = 0;
        for index in 0..BUCKETS {
            let largest = largest_in(index);
            assert_eq!((bucket(smallest), bucket(largest)), (index, index));
            assert!(largest - smallest <= smallest / 16);
            smallest = largest.wrapping_add(1);
        }
        assert_eq!(smallest, 0);
    }
}
