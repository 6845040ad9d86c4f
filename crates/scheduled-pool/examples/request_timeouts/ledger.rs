//! What became of each request, recorded without the pool's help so that it can check the pool.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use scheduled_pool::Stats;

// Marks are added up, so a request that gets one twice matches no valid outcome.
const ISSUED: u8 = 1;
const LOST: u8 = 1 << 1;
const ANSWERED: u8 = 1 << 3;
const EXPIRED: u8 = 1 << 5;

/// The histogram's first bucket ends here, and each of the others is twice as long.
const FIRST_BUCKET: Duration = Duration::from_micros(125);
const BUCKETS: usize = 24;

pub(crate) struct Ledger {
    marks: Vec<AtomicU8>,
    issued: AtomicU32,
    early: AtomicU64,
    lateness: [AtomicU64; BUCKETS],
    start: Instant,
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) answered: u64,
    /// Expired, with no answer on its way.
    pub(crate) lost: u64,
    /// Expired before the server got to it.
    pub(crate) too_slow: u64,
    /// Ended twice, or not at all.
    pub(crate) unaccounted: u64,
    early: u64,
}

impl Ledger {
    pub(crate) fn new(requests: u32) -> Self {
        Self {
            // Not zero, so that these pages are resident before memory is measured.
            marks: (0..requests).map(|_| AtomicU8::new(ISSUED)).collect(),
            issued: AtomicU32::new(0),
            early: AtomicU64::new(0),
            lateness: Default::default(),
            start: Instant::now(),
        }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// An instant in half the room.
    pub(crate) fn nanos(&self, instant: Instant) -> u64 {
        (instant - self.start).as_nanos() as u64
    }

    /// The numbers of up to `count` requests that have yet to be sent.
    pub(crate) fn issue(&self, count: u32) -> Option<Range<u32>> {
        let first = self.issued.fetch_add(count, Relaxed);
        let end = (first + count).min(self.marks.len() as u32);
        (first < end).then_some(first..end)
    }

    pub(crate) fn answer(&self, request: u32) {
        self.mark(request, ANSWERED);
    }

    pub(crate) fn lose(&self, request: u32) {
        self.mark(request, LOST);
    }

    pub(crate) fn expire(&self, request: u32, due: u64) {
        let counter = match self.elapsed().checked_sub(Duration::from_nanos(due)) {
            Some(late) => {
                let doublings = (late.as_nanos() / FIRST_BUCKET.as_nanos()).checked_ilog2();
                &self.lateness[doublings.map_or(0, |n| n as usize + 1).min(BUCKETS - 1)]
            }
            None => &self.early,
        };
        counter.fetch_add(1, Relaxed);
        self.mark(request, EXPIRED);
    }

    fn mark(&self, request: u32, mark: u8) {
        self.marks[request as usize].fetch_add(mark, Relaxed);
    }

    /// The end and the count of each bucket, up to the last that is in use.
    pub(crate) fn lateness(&self) -> Vec<(Duration, u64)> {
        let counts = self.lateness.each_ref().map(|count| count.load(Relaxed));
        let used = counts.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1);
        (0..used).map(|bucket| (FIRST_BUCKET * (1 << bucket), counts[bucket])).collect()
    }

    pub(crate) fn tally(&self) -> Tally {
        let mut tally = Tally { early: self.early.load(Relaxed), ..Tally::default() };
        for marks in &self.marks {
            match marks.load(Relaxed) - ISSUED {
                ANSWERED => tally.answered += 1,
                EXPIRED => tally.too_slow += 1,
                marks if marks == LOST + EXPIRED => tally.lost += 1,
                _ => tally.unaccounted += 1,
            }
        }
        tally
    }
}

impl Tally {
    /// Everything that is wrong, including any disagreement with the pool's own counters.
    pub(crate) fn faults(&self, pool: &Stats) -> Vec<String> {
        let checks = [
            ("requests that did not end exactly once", self.unaccounted, 0),
            ("timeouts that fired early", self.early, 0),
            ("timeouts left in the pool", pool.pending + pool.running, 0),
            ("cancellations counted by the pool", pool.cancelled, self.answered),
            ("runs counted by the pool", pool.runs, self.lost + self.too_slow),
        ];
        let failed = checks.into_iter().filter(|(_, found, expected)| found != expected);
        failed.map(|(what, found, expected)| format!("{what}: {found}, not {expected}")).collect()
    }
}
