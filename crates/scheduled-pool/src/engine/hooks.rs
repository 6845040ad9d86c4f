//! The users' code that a pool was built with.

use std::any::Any;
use std::io;
use std::sync::Mutex;

use crate::task::Wrapper;
use crate::{ScheduleError, TaskInfo, TaskRef, ThreadStart, Unstarted};

type ThreadFactory = dyn Fn(ThreadStart) -> io::Result<()> + Send + Sync;
type OnRejected = dyn Fn(Unstarted, ScheduleError) -> Result<(), ScheduleError> + Send + Sync;
type OnPanic = dyn Fn(&TaskRef, &(dyn Any + Send)) + Send + Sync;
type Decorate = dyn Fn(&TaskInfo) -> Wrapper + Send + Sync;

#[derive(Default)]
pub(crate) struct Hooks {
    pub(crate) thread_factory: Option<Box<ThreadFactory>>,
    pub(crate) on_rejected: Option<Box<OnRejected>>,
    pub(crate) on_panic: Option<Box<OnPanic>>,
    pub(crate) decorate: Option<Box<Decorate>>,
    pub(crate) on_terminated: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}
