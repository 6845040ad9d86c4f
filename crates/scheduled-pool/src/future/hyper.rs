//! A clock as hyper's timer.

use std::pin::Pin;
use std::time::{Duration, Instant};

use hyper::rt;

use super::Sleep;
use crate::clock::Clock;

impl rt::Sleep for Sleep {}

impl rt::Timer for Clock {
    fn sleep(&self, delay: Duration) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(Clock::sleep(self, delay))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(Clock::sleep_until(self, deadline))
    }

    fn now(&self) -> Instant {
        Clock::now(self)
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn rt::Sleep>>, deadline: Instant) {
        match sleep.as_mut().downcast_mut_pin::<Sleep>() {
            Some(ours) => ours.get_mut().reset_at(deadline),
            None => *sleep = rt::Timer::sleep_until(self, deadline),
        }
    }
}
