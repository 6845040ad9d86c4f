//! The shape of Kafka's purgatory benchmark: each request sets a timeout, and another thread
//! completes it after a log-normal time, if that comes first.
//!
//! Requests arrive as fast as they can, but pause whenever timeouts or completions lag. The rate
//! that results is the highest that the contestant sustains.

use std::collections::VecDeque;
use std::hint::black_box;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand_distr::{Distribution, LogNormal};

use crate::contestants::{Scheduler, Timers};
use crate::meter;
use crate::params::Params;
use crate::results::{Fault, Metric, Outcome};

const BATCH: usize = 256;

/// Arrivals pause while a timeout is later than this.
const TOLERATED_LAG: Duration = Duration::from_millis(20);

/// A fast contestant gets more requests than were asked for, or it would be done with them all
/// before the first timeout.
const SHORTEST_RUN: Duration = Duration::from_secs(1);

/// The 75th percentile of the standard normal distribution.
const Z_75: f64 = 0.674_489_75;

/// A timeout, and the millisecond of the run at which its request completes.
type Request<S> = (<S as Timers>::Handle, usize);

pub fn run<S: Scheduler>(params: &Params) -> Result<Outcome> {
    let pool = S::leak(params);
    let timeout = Duration::from_millis(params.to_ms);
    let sigma = (params.p75_ms / params.median_ms).ln() / Z_75;
    let durations: Vec<usize> = LogNormal::new(params.median_ms.ln(), sigma)?
        .sample_iter(SmallRng::seed_from_u64(0))
        .map(|millis| millis as usize)
        .take(1 << 16)
        .collect();
    let mut durations = durations.into_iter().cycle();

    let start = Instant::now();
    let (sender, arrivals) = mpsc::sync_channel(64);
    let completer = thread::spawn(move || complete(pool, start, &arrivals));
    let (mut requests, mut doomed, mut on_time) = (0, 0, true);
    // How many timeouts must have run by when.
    let mut owed = VecDeque::new();
    while on_time && (requests < params.count || start.elapsed() < SHORTEST_RUN) {
        let now = start.elapsed();
        while let Some((_, runs)) = owed.pop_front_if(|(by, _)| *by <= now) {
            on_time &= meter::wait_for_runs(runs);
        }
        let arrival = start.elapsed().as_millis() as usize;
        let mut batch = Vec::with_capacity(BATCH);
        for millis in durations.by_ref().take(BATCH) {
            let times_out = millis >= params.to_ms as usize;
            let counted = u64::from(times_out);
            let timer = pool.schedule(timeout, move || {
                if black_box(counted) == 1 {
                    meter::count_run();
                }
            });
            if times_out {
                doomed += 1;
            } else {
                batch.push((timer, arrival + millis));
            }
        }
        requests += BATCH;
        owed.push_back((start.elapsed() + timeout + TOLERATED_LAG, doomed));
        sender.send(batch).expect("the completer is running");
    }
    drop(sender);
    completer.join().expect("the completer does not panic");
    meter::wait_for_runs(doomed);

    // Whatever the end took beyond one timeout was a backlog, and counts against the rate.
    let seconds = start.elapsed().saturating_sub(timeout).as_secs_f64();
    let outcome = Outcome::of(Metric::Rate, requests as f64 / seconds / 1e3);
    Ok(outcome.require(meter::runs() == doomed, Fault::Miscounts))
}

/// Cancels each timeout in the millisecond in which its request completes.
fn complete<S: Scheduler>(pool: &S, start: Instant, arrivals: &Receiver<Vec<Request<S>>>) {
    let mut calendar: VecDeque<Vec<S::Handle>> = VecDeque::new();
    let mut first_millis = 0;
    loop {
        match arrivals.recv_timeout(Duration::from_millis(1)) {
            Ok(batch) => {
                for (timer, millis) in batch {
                    let ahead = millis.saturating_sub(first_millis);
                    if ahead >= calendar.len() {
                        calendar.resize_with(ahead + 1, Vec::new);
                    }
                    calendar[ahead].push(timer);
                }
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) if calendar.is_empty() => return,
            Err(RecvTimeoutError::Disconnected) => thread::sleep(Duration::from_millis(1)),
        }
        let now = start.elapsed().as_millis() as usize;
        while first_millis < now {
            calendar.pop_front().into_iter().flatten().for_each(|timer| pool.cancel(timer));
            first_millis += 1;
        }
    }
}
