use std::future;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use futures_timer::Delay;

use super::AsyncTimer;

#[derive(Default)]
pub struct FuturesTimer;

impl AsyncTimer for FuturesTimer {
    fn sleep(&self, delay: Duration) -> impl Future<Output = ()> + Send {
        Delay::new(delay)
    }

    /// The crate has no timeout, so this is the `select` that its users write.
    async fn timeout(&self, limit: Duration, future: impl Future<Output = ()> + Send) -> bool {
        let (mut future, mut delay) = (pin!(future), Delay::new(limit));
        future::poll_fn(|context| match future.as_mut().poll(context) {
            Poll::Ready(()) => Poll::Ready(true),
            Poll::Pending => Pin::new(&mut delay).poll(context).map(|()| false),
        })
        .await
    }
}
