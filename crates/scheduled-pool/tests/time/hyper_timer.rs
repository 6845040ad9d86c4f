//! A clock through hyper's traits.

use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::rt::{Sleep, Timer};

use crate::executors::{Probe, poll};
use crate::manual_clock;
use crate::support::{HOUR, secs};

#[test]
fn now_and_sleeps_follow_the_clock() {
    let (clock, manual) = manual_clock();
    let timer: &dyn Timer = &clock;
    manual.advance(HOUR);
    let start = timer.now();
    assert_eq!(start, manual.now());
    manual.block_on(timer.sleep(secs(1)));
    assert_eq!(timer.now(), start + secs(1));
    manual.block_on(timer.sleep_until(start + secs(5)));
    assert_eq!(timer.now(), start + secs(5));
}

#[test]
fn reset_moves_our_sleep_and_keeps_its_waker() {
    let (clock, manual) = manual_clock();
    let mut sleep = Timer::sleep(&clock, secs(1));
    let probe = Probe::watching(&mut sleep);
    clock.reset(&mut sleep, clock.now() + secs(3));
    manual.advance(secs(2));
    assert_eq!(probe.wakes(), 0);
    manual.advance(secs(1));
    assert_eq!((probe.wakes(), poll(&mut sleep)), (1, Poll::Ready(())));
}

#[test]
fn reset_replaces_the_sleep_of_another_timer() {
    struct Foreign;

    impl Sleep for Foreign {}

    impl Future for Foreign {
        type Output = ();

        fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
            Poll::Pending
        }
    }

    let (clock, manual) = manual_clock();
    let mut sleep: Pin<Box<dyn Sleep>> = Box::pin(Foreign);
    clock.reset(&mut sleep, clock.now() + secs(1));
    manual.advance(secs(1));
    assert_eq!(poll(&mut sleep), Poll::Ready(()));
}
