//! The errors.

use std::any::Any;
use std::error::Error;
use std::sync::Mutex;
use std::time::Duration;
use std::{fmt, io};

use executor_core::sync::unpoisoned;

/// The error of a [job](crate::Job). `?` makes one from any error, and `.into()` from a string.
pub type BoxError = Box<dyn Error + Send + Sync>;

/// Why a task was not accepted. Where several apply, the first of `ZeroPeriod`, `ShutDown` and
/// `Full` is given.
#[doc(alias = "RejectedExecutionException")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ScheduleError {
    /// The pool has been shut down.
    ShutDown,
    /// The pool holds [`max_tasks`](crate::Builder::max_tasks) tasks.
    Full,
    /// A period, a delay between runs or a back-off is zero.
    ZeroPeriod,
    /// The pool has no thread and could not start one, for this reason. For a calendar it can also be
    /// the system clock's thread.
    NoThread(io::ErrorKind),
    /// The operating system refused the memory for the task. The pool goes on.
    NoMemory,
}

impl fmt::Display for ScheduleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ShutDown => f.write_str("the pool is shut down"),
            Self::Full => f.write_str("the pool is full: it holds `max_tasks` tasks"),
            Self::ZeroPeriod => f.write_str("the period of a repeating task must not be zero"),
            Self::NoThread(kind) => write!(f, "no thread could be started for the task: {kind}"),
            Self::NoMemory => f.write_str("the system refused to map memory for more tasks"),
        }
    }
}

impl Error for ScheduleError {}

impl From<ScheduleError> for io::Error {
    fn from(error: ScheduleError) -> Self {
        let kind = match error {
            ScheduleError::ShutDown => io::ErrorKind::Other,
            ScheduleError::Full => io::ErrorKind::QuotaExceeded,
            ScheduleError::ZeroPeriod => io::ErrorKind::InvalidInput,
            ScheduleError::NoThread(kind) => kind,
            ScheduleError::NoMemory => io::ErrorKind::OutOfMemory,
        };
        Self::new(kind, error)
    }
}

/// Why a [`Timeout`](crate::Timeout) has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TimeoutError {
    /// The time ran out.
    Elapsed,
}

impl fmt::Display for TimeoutError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the time limit elapsed")
    }
}

impl Error for TimeoutError {}

impl From<TimeoutError> for io::Error {
    fn from(error: TimeoutError) -> Self {
        Self::new(io::ErrorKind::TimedOut, error)
    }
}

/// Why [`invoke_any`](crate::ScheduledPool::invoke_any) has no value.
#[derive(Debug)]
#[non_exhaustive]
pub enum InvokeError<E> {
    /// There were no tasks.
    Empty,
    /// No task succeeded, and the last to end returned this.
    Failed(E),
    /// No task succeeded, and the last to end panicked or was cancelled.
    Ended(JoinError),
    /// The time ran out.
    Elapsed,
    /// The pool refused one of the tasks.
    Rejected(ScheduleError),
}

impl<E: fmt::Display> fmt::Display for InvokeError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("there were no tasks to invoke"),
            Self::Failed(last) => write!(f, "every task failed; the last: {last}"),
            Self::Ended(last) => write!(f, "every task failed; the last: {last}"),
            Self::Elapsed => f.write_str("the time limit elapsed before any task succeeded"),
            Self::Rejected(cause) => write!(f, "a task was rejected: {cause}"),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> Error for InvokeError<E> {}

/// A setting that [`Builder::build`](crate::Builder::build) cannot accept.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BuildError {
    /// The tick is not between 1 µs and 1 s.
    TickOutOfRange(Duration),
    /// The keep-alive is zero.
    ZeroKeepAlive,
    /// The thread name contains a NUL.
    NulInThreadName,
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TickOutOfRange(tick) => write!(f, "`tick` must be from 1µs to 1s, not {tick:?}"),
            Self::ZeroKeepAlive => f.write_str("`keep_alive` must not be zero"),
            Self::NulInThreadName => f.write_str("`thread_name` must not contain a NUL byte"),
        }
    }
}

impl Error for BuildError {}

impl From<BuildError> for io::Error {
    fn from(error: BuildError) -> Self {
        Self::new(io::ErrorKind::InvalidInput, error)
    }
}

/// Why a task has no result: it was cancelled, or it panicked.
#[doc(alias = "CancellationException", alias = "ExecutionException")]
pub struct JoinError(pub(crate) Option<Panic>);

/// A panic's payload: one pointer wide, and `Sync`.
pub(crate) struct Panic(Box<Mutex<Box<dyn Any + Send>>>);

impl Panic {
    pub(crate) fn new(payload: Box<dyn Any + Send>) -> Self {
        Self(Box::new(Mutex::new(payload)))
    }

    fn message(&self) -> Option<String> {
        panic_message(&**unpoisoned(self.0.lock())).map(String::from)
    }
}

/// The text that `panic!` was given. Other payloads have none.
pub(crate) fn panic_message(payload: &(dyn Any + Send)) -> Option<&str> {
    let literal = payload.downcast_ref::<&str>().copied();
    literal.or_else(|| payload.downcast_ref::<String>().map(String::as_str))
}

impl JoinError {
    pub(crate) const CANCELLED: Self = Self(None);

    /// Whether the task was cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_none()
    }

    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        self.0.is_some()
    }

    /// The panic's payload, for [`resume_unwind`](std::panic::resume_unwind).
    pub fn into_panic(self) -> Option<Box<dyn Any + Send>> {
        self.0.map(|Panic(payload)| unpoisoned(payload.into_inner()))
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_ref().map(Panic::message) {
            None => f.write_str("the task was cancelled"),
            Some(None) => f.write_str("the task panicked"),
            Some(Some(message)) => write!(f, "the task panicked: {message}"),
        }
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JoinError").field(&format_args!("{self}")).finish()
    }
}

impl Error for JoinError {}
