//! The users' code that a pool was built with.

use std::any::Any;
use std::sync::Mutex;
use std::{fmt, io, mem};

use executor_core::{ThreadStart, contain};

use super::{TaskInfo, TaskRef, Unstarted, Wrapper};
use crate::error::ScheduleError;

type ThreadFactory = dyn Fn(ThreadStart) -> io::Result<()> + Send + Sync;
type OnRejected = dyn Fn(Unstarted, ScheduleError) -> Result<(), ScheduleError> + Send + Sync;
type OnPanic = dyn Fn(&TaskRef, &(dyn Any + Send)) + Send + Sync;
type OnError = dyn Fn(&TaskRef, &dyn fmt::Debug) + Send + Sync;
type Decorate = dyn Fn(&TaskInfo) -> Wrapper + Send + Sync;

#[derive(Default)]
pub(crate) struct Hooks {
    pub(crate) thread_factory: Option<Box<ThreadFactory>>,
    pub(crate) on_rejected: Option<Box<OnRejected>>,
    pub(crate) on_panic: Option<Box<OnPanic>>,
    pub(crate) on_error: Option<Box<OnError>>,
    pub(crate) decorate: Option<Box<Decorate>>,
    pub(crate) on_terminated: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

/// Whoever lets go of the pool last drops the hooks, and that can be a worker or a `cancel`. Each
/// is contained on its own, since a second panic during the first would abort the process.
impl Drop for Hooks {
    fn drop(&mut self) {
        fn discard(hook: &mut impl Default) {
            contain(|| drop(mem::take(hook)));
        }
        let Self { thread_factory, on_rejected, on_panic, on_error, decorate, on_terminated } =
            self;
        discard(thread_factory);
        discard(on_rejected);
        discard(on_panic);
        discard(on_error);
        discard(decorate);
        discard(on_terminated);
    }
}
