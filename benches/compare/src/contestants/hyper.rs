use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::Duration;

use hyper::rt::{Sleep, Timer};
use tokio::runtime::Runtime;

use super::{Pool, Task, Timers};
use crate::params::Params;

/// A timer used as hyper's connections use it: with boxed sleeps, and a poll after each change.
pub struct Hyper<T> {
    runtime: Runtime,
    timer: T,
}

impl<T> Hyper<T> {
    fn poll(sleep: &mut Pin<Box<dyn Sleep>>) {
        let poll = sleep.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        assert!(poll.is_pending(), "the sleep has not ended");
    }
}

impl<T: Default + Sync + 'static> Pool for Hyper<T> {
    fn start(params: &Params) -> Self {
        Self { runtime: Pool::start(params), timer: T::default() }
    }
}

impl<T: Timer + Default + Sync + 'static> Timers for Hyper<T> {
    type Handle = Pin<Box<dyn Sleep>>;

    fn enter(&self) -> impl Sized {
        self.runtime.enter()
    }

    fn schedule(&self, delay: Duration, _: impl Task) -> Self::Handle {
        let mut sleep = self.timer.sleep(delay);
        Self::poll(&mut sleep);
        sleep
    }

    fn cancel(&self, sleep: Self::Handle) {
        drop(sleep);
    }

    fn reset(&self, sleep: &mut Self::Handle, delay: Duration, _: impl Task) {
        self.timer.reset(sleep, self.timer.now() + delay);
        Self::poll(sleep);
    }
}
