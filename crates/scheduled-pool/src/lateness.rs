//! How late tasks start: a histogram with buckets a sixteenth as wide as their values.
//!
//! # Which runs are measured
//!
//! Reading the system's clock would be a fifth of what a run costs, so where runs are dense most
//! are not measured. Deadlines fall into *batches* that span about 4 ms. A worker measures
//!
//! * its first few runs in each batch, so sparse runs and the start of a backlog are all measured;
//! * one in `ONE_IN` after those, which stands for the runs up to the next;
//! * the last run of each batch, which is any that no pending timer of that batch is known to follow.
//!
//! Runs start in order of deadline. So the last of a batch starts no sooner than the others and is
//! due less than a batch after them: whatever held any of them up shows in its lateness too. The
//! sample has to stand in for it only if its followers all leave the batch after it has been claimed.
//!
//! A manual clock is free to read, so there every run is measured.

use std::cell::Cell;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::clock::RawClock;

const PRECISION: u32 = 4;
const BUCKETS: usize = ((u64::BITS - PRECISION + 1) << PRECISION) as usize;

/// A deadline shifted by this is the number of its batch.
const BATCH_SHIFT: u32 = 22;
const FIRST_OF_A_BATCH: u32 = 32;
/// A busy worker has fewer than `ONE_IN` runs still to record, which is under 3% of these.
const FIRST_OF_A_WORKER: u32 = 1024;
const ONE_IN: u32 = 31;

/// What a worker remembers from one run to the next.
struct Sampler {
    /// The deadline of a timer that follows the present run, as of its claim, or `u64::MAX`.
    next_due: Cell<u64>,
    /// The batch and the lateness of the run that was measured last.
    batch: Cell<u64>,
    lateness: Cell<u64>,
    /// The runs since then. They are yet to be recorded, with that lateness.
    skipped: Cell<u32>,
    /// How many more runs are measured before sampling starts.
    in_full: Cell<u32>,
}

thread_local! {
    static SAMPLER: Sampler = const {
        Sampler {
            next_due: Cell::new(0),
            batch: Cell::new(0),
            lateness: Cell::new(0),
            skipped: Cell::new(0),
            in_full: Cell::new(FIRST_OF_A_WORKER),
        }
    };
}

/// A worker calls this between claiming a run and starting it.
#[inline]
pub(crate) fn note_next_due(next_due: u64) {
    SAMPLER.with(|sampler| sampler.next_due.set(next_due));
}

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

    /// A worker is starting a run that was due at `due`.
    #[inline]
    pub(crate) fn note_start(&self, due: u64, clock: &RawClock) {
        SAMPLER.with(|sampler| {
            let (batch, skipped) = (due >> BATCH_SHIFT, sampler.skipped.get());
            let is_mid_batch =
                batch == sampler.batch.get() && batch == sampler.next_due.get() >> BATCH_SHIFT;
            if is_mid_batch && sampler.in_full.get() == 0 && skipped + 1 < ONE_IN {
                sampler.skipped.set(skipped + 1);
            } else {
                self.measure(sampler, due, clock);
            }
        });
    }

    fn measure(&self, sampler: &Sampler, due: u64, clock: &RawClock) {
        let lateness = clock.now().saturating_sub(due);
        self.flush();
        self.record(lateness, 1);
        sampler.lateness.set(lateness);
        let mut in_full = sampler.in_full.get();
        let is_new_batch = sampler.batch.replace(due >> BATCH_SHIFT) != due >> BATCH_SHIFT;
        if is_new_batch || clock.is_free_to_read() {
            in_full = in_full.max(FIRST_OF_A_BATCH);
        }
        sampler.in_full.set(in_full.saturating_sub(1));
    }

    /// Records the runs that the calling worker has skipped, so that the count is exact at rest.
    pub(crate) fn flush(&self) {
        SAMPLER.with(|sampler| {
            let skipped = sampler.skipped.take();
            if skipped > 0 {
                self.record(sampler.lateness.get(), skipped.into());
            }
        });
    }

    /// A factory's thread may go on to serve another pool.
    pub(crate) fn worker_exits(&self) {
        self.flush();
        SAMPLER.with(|sampler| sampler.in_full.set(FIRST_OF_A_WORKER));
    }

    fn record(&self, nanos: u64, weight: u64) {
        if nanos > self.worst.load(Relaxed) {
            self.worst.fetch_max(nanos, Relaxed);
        }
        self.counts[bucket(nanos)].fetch_add(weight, Relaxed);
    }

    pub(crate) fn snapshot(&self) -> Lateness {
        let counts = self.counts.iter().map(|count| count.load(Relaxed)).enumerate();
        let counts = counts.filter(|&(_, count)| count > 0).collect();
        Lateness::new(counts, self.worst.load(Relaxed))
    }
}

/// How long after their deadlines runs have started, by the pool's clock, since it was built.
///
/// Where runs are dense, a sample of them stands for the rest. The worst is kept all the same, to
/// within 5 ms, unless the tasks that were to follow the late run are all cancelled or moved during
/// it. Spawned tasks have no deadline and do not count.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Lateness {
    /// The buckets that are not empty, rising, and their runs.
    counts: Vec<(usize, u64)>,
    /// The upper bound of the last of them.
    worst: u64,
}

impl Lateness {
    fn new(counts: Vec<(usize, u64)>, worst: u64) -> Self {
        let worst = counts.last().map_or(0, |&(last, _)| largest_in(last).min(worst));
        Self { counts, worst }
    }

    /// The lateness that the share `q` of runs did not exceed, rounded up by at most a sixteenth.
    ///
    /// `q` is clamped to 0 to 1. Before the first run the answer is zero.
    pub fn quantile(&self, q: f64) -> Duration {
        let total = self.count();
        let wanted = ((q.clamp(0.0, 1.0) * total as f64).ceil() as u64).min(total);
        let mut seen = 0;
        for (bound, runs) in self.buckets() {
            seen += runs;
            if seen >= wanted {
                return bound;
            }
        }
        Duration::ZERO
    }

    /// How many runs with a deadline have started. It is exact while the workers sleep, and
    /// otherwise within 5%.
    pub fn count(&self) -> u64 {
        self.counts.iter().map(|(_, runs)| runs).sum()
    }

    /// The buckets that are not empty, rising: each one's upper bound, and the runs in it alone.
    ///
    /// A run was late by at most its bound, and by at most a sixteenth less. The bounds are the same
    /// in every snapshot, except that none exceeds the worst lateness so far.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        let bound = |bucket| Duration::from_nanos(largest_in(bucket).min(self.worst));
        self.counts.iter().map(move |&(bucket, runs)| (bound(bucket), runs))
    }

    /// The runs that have started since `earlier`, a snapshot of the same pool.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let runs_before = |bucket| {
            let found = earlier.counts.binary_search_by_key(&bucket, |&(bucket, _)| bucket);
            found.map_or(0, |index| earlier.counts[index].1)
        };
        let added =
            |&(bucket, runs): &(usize, u64)| (bucket, runs.saturating_sub(runs_before(bucket)));
        Self::new(self.counts.iter().map(added).filter(|&(_, runs)| runs > 0).collect(), self.worst)
    }
}

impl fmt::Debug for Lateness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lateness")
            .field("count", &self.count())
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
