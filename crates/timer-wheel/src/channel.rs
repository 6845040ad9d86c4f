//! The wheel with a thread of its own, delivering on a channel.

use std::error::Error;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering, fence};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{fmt, io};

use crossbeam_channel::{Receiver, Sender};

use crate::front::{
    Cancelling, Config, Host, Payload, Poll, Running, Timeline, Timer, Timers, after, contain,
};

/// A thread that sends values on a channel when their deadlines come: never early, and in order of
/// deadline, then of insertion. Inserting, cancelling and rescheduling take no lock.
///
/// Clones share the thread. When the last is dropped, the thread drops the values that are not yet
/// due and exits, and the channel disconnects.
///
/// ```
/// use std::time::Duration;
///
/// let (driver, expired) = timer_wheel::Driver::start(Duration::from_millis(1))?;
/// driver.insert(Duration::from_millis(2), "ping")?;
/// assert!(driver.insert(Duration::from_secs(60), "timeout")?.cancel());
/// assert_eq!(expired.recv()?, "ping");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Driver<T: Send + 'static>(Arc<StopOnDrop<T>>);

/// A value on its way through a [`Driver`]. Dropping this leaves it to be delivered.
pub struct Delivery<T: Send + 'static>(Timer<Outlet<T>>);

/// The error of inserting after a delivery has found the receiver gone. It holds the value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Disconnected<T>(pub T);

struct StopOnDrop<T: Send + 'static>(Timers<Outlet<T>>);

struct Outlet<T> {
    timeline: Timeline,
    /// Taken when the thread exits: a `Delivery` keeps the outlet alive, but not the channel.
    sender: std::sync::Mutex<Option<Sender<T>>>,
    thread: OnceLock<Thread>,
    /// The time that the thread sleeps until, or zero while it is awake.
    sleeping_until: AtomicU64,
    stopped: AtomicBool,
    has_exited: AtomicBool,
}

struct Letter<T>(T);

impl<T: Send + 'static> Driver<T> {
    /// Starts the thread. While deadlines are dense it may deliver up to `tick` late, to wake less
    /// often. The channel is unbounded.
    ///
    /// # Errors
    ///
    /// If the thread cannot be started.
    pub fn start(tick: Duration) -> io::Result<(Self, Receiver<T>)> {
        let (sender, receiver) = crossbeam_channel::unbounded();
        let outlet = Outlet {
            timeline: Timeline::starting_now(),
            sender: Some(sender).into(),
            thread: OnceLock::new(),
            sleeping_until: AtomicU64::new(0),
            stopped: AtomicBool::new(false),
            has_exited: AtomicBool::new(false),
        };
        let timers = Timers::new(outlet, Config { tick, ..Config::default() });
        let polled = timers.clone();
        let driver = thread::Builder::new().name("timer-wheel".into()).spawn(|| drive(polled))?;
        timers.host().thread.get_or_init(|| driver.thread().clone());
        Ok((Self(Arc::new(StopOnDrop(timers))), receiver))
    }

    /// Delivers `value` after `delay`. A delay too long to represent never ends.
    ///
    /// # Errors
    ///
    /// Hands the value back if the receiver is known to be gone.
    pub fn insert(&self, delay: Duration, value: T) -> Result<Delivery<T>, Disconnected<T>> {
        self.insert_for(after(self.0.0.host().timeline.now(), delay), value)
    }

    /// Delivers `value` at `deadline`, or at once if that is past.
    ///
    /// # Errors
    ///
    /// Hands the value back if the receiver is known to be gone.
    pub fn insert_at(&self, deadline: Instant, value: T) -> Result<Delivery<T>, Disconnected<T>> {
        self.insert_for(self.0.0.host().timeline.time(deadline), value)
    }

    fn insert_for(&self, deadline: u64, value: T) -> Result<Delivery<T>, Disconnected<T>> {
        let timers = &self.0.0;
        if timers.host().stopped.load(Ordering::Relaxed) {
            return Err(Disconnected(value));
        }
        Ok(Delivery(timers.insert(deadline, Letter(value)).timer().clone()))
    }
}

impl<T: Send + 'static> Delivery<T> {
    /// Drops the value and returns `true`, unless it has been delivered or cancelled already.
    pub fn cancel(&self) -> bool {
        self.0.cancel_waiting().map(Cancelling::end_lightly).is_some()
    }

    /// Moves the delivery to `delay` from now. Returns `false` if it is too late for that.
    pub fn reschedule(&self, delay: Duration) -> bool {
        self.0.move_to(after(self.0.host().timeline.now(), delay))
    }

    /// Moves the delivery to `deadline`. Returns `false` if it is too late for that.
    pub fn reschedule_at(&self, deadline: Instant) -> bool {
        self.0.move_to(self.0.host().timeline.time(deadline))
    }
}

fn drive<T: Send + 'static>(timers: Timers<Outlet<T>>) {
    let outlet = timers.host();
    // Unmodelled: this thread is not loom's. The last polls must see every insertion.
    while !outlet.stopped.load(Ordering::Acquire) {
        match timers.poll(|| outlet.timeline.now()) {
            Poll::Due(claim) => claim.fire(),
            Poll::Busy => thread::yield_now(),
            Poll::Idle { next_due, wake_at } => {
                // The sleeper's half of the protocol that `Host::wake_by` describes.
                outlet.sleeping_until.store(next_due, Ordering::Relaxed);
                // Unmodelled: this thread is not loom's. The models of the inbox go to sleep in the
                // same way.
                fence(Ordering::SeqCst);
                if timers.next_due() >= next_due && !outlet.stopped.load(Ordering::Relaxed) {
                    match outlet.timeline.alarm(wake_at) {
                        Some(at) => thread::park_timeout(at.duration_since(Instant::now())),
                        None => thread::park(),
                    }
                }
                outlet.sleeping_until.store(0, Ordering::Relaxed);
            }
        }
    }
    let now = outlet.timeline.now();
    while let Poll::Due(claim) = timers.poll(|| now) {
        claim.fire();
    }
    outlet.with_sender(Option::take);
    outlet.has_exited.store(true, Ordering::Relaxed);
    timers.tidy();
}

impl<T> Outlet<T> {
    /// Only the driver's thread comes here.
    fn with_sender<R>(&self, f: impl FnOnce(&mut Option<Sender<T>>) -> R) -> R {
        f(&mut self.sender.lock().unwrap_or_else(std::sync::PoisonError::into_inner))
    }
}

impl<T: Send + 'static> Host for Outlet<T> {
    fn wake_by(&self, time: u64) {
        if time < self.sleeping_until.load(Ordering::Relaxed) {
            self.thread.get().inspect(|thread| thread.unpark());
        }
    }

    fn is_polled(&self) -> bool {
        !self.has_exited.load(Ordering::Relaxed)
    }
}

impl<T: Send + 'static> Payload<Outlet<T>> for Letter<T> {
    type Output = ();

    fn fire(run: Running<Outlet<T>, Self>) {
        let (Letter(value), ending) = run.take();
        let outlet = ending.timer().host();
        match outlet.with_sender(|sender| sender.as_ref().map(|sender| sender.send(value))) {
            Some(Ok(())) => ending.complete(()),
            refused => {
                outlet.stopped.store(true, Ordering::Relaxed);
                contain(|| drop(refused));
            }
        }
    }
}

impl<T: Send + 'static> Drop for StopOnDrop<T> {
    fn drop(&mut self) {
        let outlet = self.0.host();
        // Unmodelled: the driver's thread is not loom's. It pairs with the load in `drive`.
        outlet.stopped.store(true, Ordering::Release);
        outlet.thread.get().inspect(|thread| thread.unpark());
    }
}

impl<T: Send + 'static> Clone for Driver<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: Send + 'static> fmt::Debug for Driver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Driver").field(&self.0.0).finish()
    }
}

impl<T: Send + 'static> fmt::Debug for Delivery<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Delivery").field(&self.0.stage()).finish()
    }
}

impl<T> fmt::Debug for Disconnected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Disconnected(..)")
    }
}

impl<T> fmt::Display for Disconnected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the receiver of expired timers is gone")
    }
}

impl<T> Error for Disconnected<T> {}
