//! The wheel with a thread of its own, delivering on a channel.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, io};

use crossbeam_channel::{Receiver, Sender};
use executor_core::contain;

use crate::front::{
    Config, Host, Owner, Payload, Running, ThreadExecutor, ThreadHost, TimerThread,
};
use crate::sync::unpoisoned;
use crate::time::{Timeline, after};

/// A thread that sends values on a channel when their deadlines come: never early, and in order of
/// deadline, then of insertion. Inserting, cancelling and rescheduling take no lock.
///
/// Clones share the thread. When the last is dropped, the thread delivers the values that are due,
/// drops the others and exits, and the channel disconnects.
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
pub struct Driver<T: Send + 'static>(Arc<TimerThread<Outlet<T>>>);

/// A value on its way through a [`Driver`]. Dropping this leaves it to be delivered.
pub struct Delivery<T: Send + 'static>(Owner<Outlet<T>, ()>);

/// The error of inserting after a delivery has found the receiver gone. It holds the value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Disconnected<T>(pub T);

struct Outlet<T> {
    timeline: Timeline,
    thread: ThreadExecutor,
    /// Taken when the thread exits: a `Delivery` keeps the outlet alive, but not the channel.
    /// Only that thread takes the lock.
    sender: Mutex<Option<Sender<T>>>,
    /// Set when a delivery has found the receiver gone.
    is_disconnected: AtomicBool,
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
        let thread = TimerThread::new(Config::system(tick), |thread| Outlet {
            timeline: Timeline::starting_now(),
            thread,
            sender: Mutex::new(Some(sender)),
            is_disconnected: AtomicBool::new(false),
        });
        thread.start()?;
        Ok((Self(Arc::new(thread)), receiver))
    }

    /// Delivers `value` after `delay`. A delay too long to represent never ends.
    ///
    /// # Errors
    ///
    /// Hands the value back if the receiver is known to be gone.
    ///
    /// # Panics
    ///
    /// If the system refuses the memory for it.
    pub fn insert(&self, delay: Duration, value: T) -> Result<Delivery<T>, Disconnected<T>> {
        self.insert_for(|now| after(now, delay), value)
    }

    /// Delivers `value` at `deadline`, or at once if that is past.
    ///
    /// # Errors
    ///
    /// Hands the value back if the receiver is known to be gone.
    ///
    /// # Panics
    ///
    /// If the system refuses the memory for it.
    pub fn insert_at(&self, deadline: Instant, value: T) -> Result<Delivery<T>, Disconnected<T>> {
        self.insert_for(|_| self.0.timers().host().timeline.time(deadline), value)
    }

    fn insert_for(
        &self,
        deadline: impl FnOnce(u64) -> u64,
        value: T,
    ) -> Result<Delivery<T>, Disconnected<T>> {
        let timers = self.0.timers();
        if timers.host().is_disconnected.load(Ordering::Relaxed) {
            return Err(Disconnected(value));
        }
        let now = timers.host().timeline.now();
        let inserted = timers.insert(deadline(now), now, Letter(value));
        Ok(Delivery(inserted.unwrap_or_else(|cause| panic!("{cause}"))))
    }
}

impl<T: Send + 'static> Delivery<T> {
    /// Drops the value and returns `true`, unless it has been delivered or cancelled already.
    pub fn cancel(&self) -> bool {
        self.0.timer().cancel_waiting().is_some()
    }

    /// Moves the delivery to `delay` from now. Returns `false` if it is too late for that.
    pub fn reschedule(&self, delay: Duration) -> bool {
        self.0.timer().move_to(after(self.0.timer().host().timeline.now(), delay))
    }

    /// Moves the delivery to `deadline`. Returns `false` if it is too late for that.
    pub fn reschedule_at(&self, deadline: Instant) -> bool {
        self.0.timer().move_to(self.0.timer().host().timeline.time(deadline))
    }
}

impl<T: Send + 'static> Host for Outlet<T> {
    fn wake_by(&self, time: u64) {
        self.thread.wake_by(time);
    }

    fn is_polled(&self) -> bool {
        self.thread.has_worker()
    }
}

impl<T: Send + 'static> ThreadHost for Outlet<T> {
    const THREAD_NAME: &str = "timer-wheel";

    fn now(&self) -> u64 {
        self.timeline.now()
    }

    fn alarm(&self, time: u64) -> Option<Instant> {
        self.timeline.alarm(time)
    }

    fn stopped(&self) {
        unpoisoned(self.sender.lock()).take();
    }
}

impl<T: Send + 'static> Payload<Outlet<T>> for Letter<T> {
    type Output = ();

    fn fire(run: Running<Outlet<T>, Self>) {
        let (Letter(value), ending) = run.take();
        let outlet = ending.timer().host();
        let sent = unpoisoned(outlet.sender.lock()).as_ref().map(|sender| sender.send(value));
        match sent {
            Some(Ok(())) => ending.complete(()),
            refused => {
                outlet.is_disconnected.store(true, Ordering::Relaxed);
                contain(|| drop(refused));
            }
        }
    }
}

impl<T: Send + 'static> Clone for Driver<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: Send + 'static> fmt::Debug for Driver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Driver").field(self.0.timers()).finish()
    }
}

impl<T: Send + 'static> fmt::Debug for Delivery<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Delivery").field(self.0.timer()).finish()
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
