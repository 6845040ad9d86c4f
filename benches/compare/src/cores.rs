//! How far apart two cores are. A host can move a virtual machine's cores at any time, and the
//! cost of sharing a cache line changes severalfold when it does.

use std::sync::Barrier;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Instant;

use crossbeam_utils::CachePadded;

/// On an AMD EPYC, round trips fall into two groups: 70 to 140 ns, and 330 ns or more.
const DISTANT_NANOS: f64 = 230.0;

const BATCHES: u32 = 21;
const TRIPS_IN_BATCH: u32 = 500;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Distance {
    Near,
    Distant,
}

impl Distance {
    pub fn of(round_trip_nanos: f64) -> Self {
        if round_trip_nanos < DISTANT_NANOS { Self::Near } else { Self::Distant }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Near => "near cores",
            Self::Distant => "distant cores",
        }
    }
}

/// How long a cache line takes from the first core to the second and back, if there are two.
pub fn round_trip_nanos() -> Option<f64> {
    let cores = core_affinity::get_core_ids()?;
    let (&first, &second) = (cores.first()?, cores.get(1)?);
    let (line, pinned) = (CachePadded::new(AtomicU32::new(0)), Barrier::new(2));

    // One thread answers the even values and the other the odd ones.
    let play = |core, parity| {
        core_affinity::set_for_current(core);
        pinned.wait();
        let mut turn = parity;
        let time_batch = |_| {
            let start = Instant::now();
            for _ in 0..TRIPS_IN_BATCH {
                // Without `spin_loop`, whose pause would be timed too.
                while line.load(Relaxed) != turn {}
                line.store(turn + 1, Relaxed);
                turn += 2;
            }
            start.elapsed()
        };
        Vec::from_iter((0..BATCHES).map(time_batch))
    };
    // Both are new threads, since the processes that this one starts would inherit its pinning.
    let mut batches = thread::scope(|scope| {
        scope.spawn(|| play(second, 1));
        scope.spawn(|| play(first, 0)).join().expect("the thread does not panic")
    });
    batches.sort_unstable();
    Some((batches[batches.len() / 2] / TRIPS_IN_BATCH).as_nanos() as f64)
}
