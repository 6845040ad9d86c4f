//! Services that keep themselves in a registry by sending heartbeats.
//!
//! Each starts after a delay, registers with back-off, and beats with jitter. One falls silent and
//! is evicted, and the others leave in a graceful shutdown. Every log line carries its service's
//! span, whichever worker wrote it. `tests.rs` plays an hour of this on the manual clock.
//!
//! ```sh
//! cargo run --example heartbeat --features map
//! cargo test --example heartbeat --features map
//! ```

mod registry;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::time::Duration;

use scheduled_pool::{
    Builder, Invocation, Missed, Next, Repeat, ScheduleError, ScheduledPool, TaskHandle, current,
};
use tracing::{Span, info, info_span, warn};

use registry::{Event, Registry};

/// The registry evicts a service that has been silent for this many periods.
const PATIENCE: u32 = 6;

/// A service, and the trouble that is in store for it.
#[derive(Clone, Copy)]
struct Service {
    name: &'static str,
    failed_registrations: u64,
    hangs_after_beats: Option<u64>,
}

const SERVICES: [Service; 3] = [
    Service { name: "billing", failed_registrations: 0, hangs_after_beats: None },
    Service { name: "search", failed_registrations: 4, hangs_after_beats: None },
    Service { name: "mailer", failed_registrations: 0, hangs_after_beats: Some(3) },
];

/// The result of registering is the heartbeat, which ends if the service falls silent.
type Registration = TaskHandle<Result<TaskHandle<()>, ScheduleError>>;

impl Service {
    /// Starts two periods from now.
    fn start(
        self,
        pool: &ScheduledPool,
        registry: Registry,
        period: Duration,
    ) -> Result<Registration, ScheduleError> {
        let _in_span = self.span().entered();
        let retry = Repeat::backoff(period / 4, period).first_after(2 * period);
        pool.schedule_repeating(retry, move |attempt| {
            if attempt.number() < self.failed_registrations {
                registry.refuse(self.name);
                return Next::Continue;
            }
            let registered = registry.register(self.name);
            Next::Stop(registered.and_then(|()| self.beat(&this_pool(), registry.clone(), period)))
        })
    }

    fn beat(
        self,
        pool: &ScheduledPool,
        registry: Registry,
        period: Duration,
    ) -> Result<TaskHandle<()>, ScheduleError> {
        // Jitter keeps services that started together from beating together.
        let plan = Repeat::fixed_rate(period).first_after(period).jitter(0.2).missed(Missed::Skip);
        pool.schedule_repeating(plan, move |beat| {
            if self.hangs_after_beats == Some(beat.number()) {
                warn!("falling silent");
                return Next::Stop(());
            }
            if registry.beat(self.name) {
                info!(number = beat.number(), "beat");
            } else if registry.register(self.name).is_err() {
                return Next::Stop(());
            }
            Next::Continue
        })
    }

    fn span(self) -> Span {
        info_span!("service", name = self.name)
    }
}

/// The pool of the running task. The tasks also hold the registry, whose map counts as a clone of the
/// pool, so it takes a call of `shutdown` to end them.
fn this_pool() -> ScheduledPool {
    current::pool().expect("called from a task")
}

/// Each task runs in the span that it was scheduled from. Shutdown cancels whatever is not yet due,
/// so nobody is evicted while saying goodbye.
fn traced_pool() -> Builder {
    ScheduledPool::builder().workers(2).run_delayed_after_shutdown(false).decorate(|_| {
        let span = Span::current();
        move |run: Invocation<'_>| span.in_scope(|| run.call())
    })
}

/// Stops the heartbeats, and gives the services `grace` to leave. Returns whether that was enough.
fn shut_down(
    pool: &ScheduledPool,
    registry: &Registry,
    heartbeats: &[TaskHandle<()>],
    grace: Duration,
) -> Result<bool, ScheduleError> {
    for (service, heartbeat) in SERVICES.into_iter().zip(heartbeats) {
        let (registry, heartbeat) = (registry.clone(), heartbeat.task_ref());
        let _in_span = service.span().entered();
        heartbeat.cancel();
        pool.execute(move || {
            // A beat that is in flight could otherwise register the service again.
            heartbeat.wait();
            registry.leave(service.name);
        })?;
    }
    pool.shutdown();
    let was_graceful = pool.wait_terminated(grace);
    if !was_graceful {
        warn!(dropped = pool.shutdown_now().len(), "the grace period is over");
    }
    Ok(was_graceful)
}

fn main() -> Result<(), Box<dyn Error>> {
    let uptime = tracing_subscriber::fmt::time::uptime();
    tracing_subscriber::fmt().with_target(false).with_timer(uptime).init();

    let period = Duration::from_millis(250);
    let pool = traced_pool().build()?;
    let registry = Registry::new(&pool, PATIENCE * period);
    let mut heartbeats = Vec::new();
    for registration in SERVICES.map(|service| service.start(&pool, registry.clone(), period)) {
        heartbeats.push(registration?.join()??);
    }

    let watcher = registry.clone();
    let eviction = pool.schedule_repeating(Repeat::fixed_delay(period), move |_| {
        if watcher.is_member("mailer") { Next::Continue } else { Next::Stop(()) }
    })?;
    assert!(eviction.wait_timeout(Duration::from_secs(30)), "the silent service is still listed");

    assert!(shut_down(&pool, &registry, &heartbeats, Duration::from_secs(10))?);
    let ever = |event| SERVICES.map(|service| !registry.times(service.name, event).is_empty());
    assert_eq!(ever(Event::Evicted), [false, false, true]);
    assert_eq!(ever(Event::Left), [true, true, false]);
    println!("OK: the silent service was evicted, and the others left in good order.");
    Ok(())
}
