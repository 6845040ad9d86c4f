//! A timeout on each of five million requests, a million of them pending at once.
//!
//! Client threads send requests, and schedule a timeout for each. A server thread lets a backlog
//! build up, then answers the oldest and cancels their timeouts. It loses a few, and those expire.
//!
//! ```sh
//! cargo run --release --example request_timeouts
//! cargo run --release --example request_timeouts -- --help
//! ```

mod ledger;
mod options;
mod report;

use std::collections::VecDeque;
use std::error::Error;
use std::io;
use std::process::ExitCode;
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use scheduled_pool::{ScheduleError, ScheduledPool, TaskHandle};

use ledger::Ledger;
use options::Options;
use report::Report;

/// Requests travel in batches, so that the channel is not what gets measured.
const BATCH: u32 = 1000;

/// A static, so that each timeout need only capture its request's number and its deadline.
static LEDGER: OnceLock<Ledger> = OnceLock::new();

/// Requests with consecutive numbers.
struct Batch {
    first: u32,
    timeouts: Vec<TaskHandle<()>>,
}

/// What the server saw.
struct Served {
    /// The timers that were pending when the backlog was first full.
    pending: u64,
    /// The memory of the process at that moment.
    resident: Option<usize>,
    /// From the start until the last request was answered or lost.
    elapsed: Duration,
}

fn client(pool: &ScheduledPool, limit: Duration, wire: Sender<Batch>) -> Result<(), ScheduleError> {
    let ledger = ledger();
    while let Some(requests) = ledger.issue(BATCH) {
        let mut batch = Batch { first: requests.start, timeouts: Vec::with_capacity(BATCH as _) };
        for request in requests {
            let deadline = pool.now() + limit;
            let due = ledger.nanos(deadline);
            let timeout =
                pool.schedule_at(deadline, move || crate::ledger().expire(request, due))?;
            batch.timeouts.push(timeout);
        }
        wire.send(batch).expect("the server outlives the clients");
    }
    Ok(())
}

fn server(pool: &ScheduledPool, options: &Options, wire: Receiver<Batch>) -> Served {
    let ledger = ledger();
    let mut backlog: VecDeque<_> =
        wire.iter().take(options.backlog().div_ceil(BATCH) as _).collect();
    let (pending, resident) = (pool.stats().pending, resident_bytes());

    let mut dice = fastrand::Rng::with_seed(1);
    while let Some(batch) = backlog.pop_front() {
        backlog.extend(wire.recv());
        for (request, timeout) in (batch.first..).zip(batch.timeouts) {
            if dice.f64() * 100.0 < options.lost_percent {
                // Dropping the handle leaves the timeout to fire.
                ledger.lose(request);
            } else if timeout.cancel() {
                ledger.answer(request);
            }
        }
    }
    Served { pending, resident, elapsed: ledger.elapsed() }
}

/// Returns whether every request was accounted for.
fn run(options: &Options) -> Result<bool, Box<dyn Error>> {
    let pool =
        ScheduledPool::builder().workers(options.workers.into()).tick(options.tick()).build()?;
    let mut report = Report::begin(options)?;
    let ledger = LEDGER.get_or_init(|| Ledger::new(options.requests));
    let resident_before = resident_bytes();

    let (wire, requests) = crossbeam_channel::bounded(8);
    let serving = thread::spawn({
        let (pool, options) = (pool.clone(), options.clone());
        move || {
            let served = server(&pool, &options, requests);
            // Timeouts that are still pending get to fire before the pool terminates.
            pool.shutdown();
            served
        }
    });
    let clients: Vec<_> = std::iter::repeat_n(wire, options.clients.into())
        .map(|wire| {
            let (pool, limit) = (pool.clone(), options.timeout());
            thread::spawn(move || client(&pool, limit, wire))
        })
        .collect();

    while !pool.wait_terminated(Duration::from_millis(25)) {
        report.progress(ledger.elapsed(), &pool.stats())?;
    }
    for client in clients {
        client.join().expect("a client panicked")?;
    }
    let served = serving.join().expect("the server panicked");

    let (stats, tally) = (pool.stats(), ledger.tally());
    report.progress(ledger.elapsed(), &stats)?;
    report.cost(&served, resident_before)?;
    report.lateness(&ledger.lateness(), &stats)?;
    let faults = tally.faults(&stats);
    report.tally(&tally, &faults)?;
    Ok(faults.is_empty())
}

fn ledger() -> &'static Ledger {
    LEDGER.get().expect("the ledger is opened before any request is sent")
}

fn resident_bytes() -> Option<usize> {
    memory_stats::memory_stats().map(|memory| memory.physical_mem)
}

fn main() -> ExitCode {
    match run(&Options::from_command_line()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            // A reader such as `head` has seen enough, and needs no message.
            let kind = error.downcast_ref().map(io::Error::kind);
            if kind != Some(io::ErrorKind::BrokenPipe) {
                eprintln!("error: {error}");
            }
            ExitCode::FAILURE
        }
    }
}
