//! Eight threads use the whole API at random, and check the contract as they go.
//!
//! Rounds alternate between one long-lived pool and a new pool with random settings, which is often
//! shut down under the callers' feet. A seed fixes the settings and each thread's choices, though
//! not how the threads interleave.
//!
//! | Variable | Default | |
//! |-|-|-|
//! | `STRESS_SECONDS` | 2 | how long to run |
//! | `STRESS_SEED` | 1 | the first round's seed |
//! | `STRESS_FLAT_MEMORY` | `true` from 30 seconds | print resident memory, and fail if it grows |

mod caller;
mod jobs;
#[cfg(feature = "map")]
mod map;
mod probe;
mod subject;

use std::fmt::Debug;
use std::io::{self, Write};
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{backtrace::Backtrace, env, panic, process, thread};

use fastrand::Rng;

use subject::{Settings, Subject};

/// A round takes milliseconds, so one that takes this long has hung.
const PATIENCE: Duration = Duration::from_secs(60);
const MEMORY_REPORTS: u32 = 20;
const MIB: f64 = (1 << 20) as f64;

static SEED: AtomicU64 = AtomicU64::new(0);

/// Prints past the test harness, which would hold the text back until the end.
macro_rules! report {
    ($($text:tt)*) => { _ = writeln!(io::stderr(), $($text)*) };
}

#[test]
fn the_contract_holds_under_stress() {
    let length = Duration::from_secs(variable("STRESS_SECONDS", 2));
    let watches_memory = variable("STRESS_FLAT_MEMORY", length.as_secs() >= 30);
    exit_on_any_panic();
    let watchdog = start_watchdog();

    let long_lived = Subject::new(Settings::long_lived());
    let (start, mut tasks, mut rounds) = (Instant::now(), 0, 0);
    let mut resident = Vec::new();
    for seed in variable("STRESS_SEED", 1).. {
        SEED.store(seed, Relaxed);
        let rng = &mut Rng::with_seed(seed);
        let settings = Settings::random(rng);
        watchdog.send(settings).unwrap();
        let short_lived = Subject::new(settings);
        tasks += short_lived.play_round(rng);
        short_lived.close(rng);
        watchdog.send(Settings::long_lived()).unwrap();
        tasks += long_lived.play_round(rng);
        tasks += jobs::play_round(rng);
        rounds += 3;
        #[cfg(feature = "map")]
        {
            tasks += map::play_round(rng);
            rounds += 1;
        }

        let elapsed = start.elapsed();
        if watches_memory && elapsed >= length / MEMORY_REPORTS * (resident.len() as u32 + 1) {
            let mib = memory_stats::memory_stats().unwrap().physical_mem as f64 / MIB;
            report!("{:5} s {tasks:11} tasks {mib:7.1} MiB resident", elapsed.as_secs());
            resident.push(mib);
        }
        if elapsed >= length {
            break;
        }
    }
    long_lived.close(&mut Rng::with_seed(0));
    println!("{tasks} tasks in {rounds} rounds");
    if watches_memory {
        assert_flat(&resident);
    }
}

/// The first quarter is warm-up. A leak raises the troughs, so those are compared.
fn assert_flat(resident: &[f64]) {
    let quarter = resident.len() / 4;
    assert!(quarter > 0, "the run is too short to judge its memory");
    let least = |readings: &[f64]| readings.iter().copied().fold(f64::MAX, f64::min);
    let (early, late) = (least(&resident[quarter..2 * quarter]), least(&resident[3 * quarter..]));
    assert!(late <= early + 3.0, "resident memory grew from {early:.1} to {late:.1} MiB");
}

fn variable<T: FromStr<Err: Debug>>(name: &str, default: T) -> T {
    env::var(name).map_or(default, |text| text.parse().expect(name))
}

/// The pool would contain a check that fails inside a task, or a panic of its own. Panics that are
/// part of the test bypass the hook, by `resume_unwind`.
fn exit_on_any_panic() {
    panic::set_hook(Box::new(|panic| {
        report!("with STRESS_SEED={}: {panic}\n{}", SEED.load(Relaxed), Backtrace::capture());
        process::exit(101);
    }));
}

fn start_watchdog() -> mpsc::Sender<Settings> {
    let (sender, rounds) = mpsc::channel();
    thread::spawn(move || {
        let mut current = None;
        loop {
            match rounds.recv_timeout(PATIENCE) {
                Ok(settings) => current = Some(settings),
                Err(RecvTimeoutError::Timeout) => panic!("a round has hung: {current:?}"),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    });
    sender
}
