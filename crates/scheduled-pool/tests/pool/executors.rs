//! Ways to drive a future: by hand, on the smallest possible executor, and on tokio.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::task::{Context, Poll, Wake, Waker};

use crate::support::PATIENCE;

struct OnWake<F>(F);

impl<F: Fn()> Wake for OnWake<F> {
    fn wake(self: Arc<Self>) {
        (self.0)();
    }
}

pub(crate) fn waker(on_wake: impl Fn() + Send + Sync + 'static) -> Waker {
    Arc::new(OnWake(on_wake)).into()
}

pub(crate) fn poll_with<F: Future + Unpin>(future: &mut F, waker: &Waker) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(waker))
}

pub(crate) fn poll<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    poll_with(future, Waker::noop())
}

/// A waker that counts its wake-ups, and knows whether anyone has kept it.
#[derive(Default)]
pub(crate) struct Probe(AtomicUsize);

impl Wake for Probe {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl Probe {
    /// Polls a future that must not be ready yet.
    #[track_caller]
    pub(crate) fn watching(future: &mut (impl Future + Unpin)) -> Arc<Self> {
        let probe = Arc::new(Self::default());
        assert!(poll_with(future, &Arc::clone(&probe).into()).is_pending());
        probe
    }

    pub(crate) fn wakes(&self) -> usize {
        self.0.load(SeqCst)
    }

    pub(crate) fn is_kept(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) > 1
    }
}

/// Polls only when woken, and with a new waker each time, so a lost wake-up fails the test.
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    loop {
        let (wake, woken) = mpsc::channel();
        let waker = waker(move || _ = wake.send(()));
        match poll_with(&mut future, &waker) {
            Poll::Ready(output) => return output,
            Poll::Pending => woken.recv_timeout(PATIENCE).expect("the future was never woken"),
        }
    }
}

/// Runs the test on `block_on` and on both of tokio's schedulers, which have no timers enabled.
pub(crate) fn on_every_executor<F: Future<Output = ()> + Send + 'static>(test: impl Fn() -> F) {
    use tokio::runtime::Builder;

    block_on(test());
    let threaded = Builder::new_multi_thread().worker_threads(2).build().unwrap();
    block_on(threaded.spawn(test())).unwrap();
    Builder::new_current_thread().build().unwrap().block_on(test());
}
