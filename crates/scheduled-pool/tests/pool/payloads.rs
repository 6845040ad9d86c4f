//! Closures and results of any size and alignment.

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use scheduled_pool::{Next, Repeat, Run, ScheduledPool};

use crate::support::{HOUR, build_manual, ms};

/// `N` bytes with the alignment of `A`, and nothing else, so it counts itself in a static.
#[repr(C)]
struct Cargo<A, const N: usize>([A; 0], [u8; N]);

static LIVE: AtomicUsize = AtomicUsize::new(0);

impl<A, const N: usize> Cargo<A, N> {
    fn new() -> Self {
        LIVE.fetch_add(1, Relaxed);
        Self([], std::array::from_fn(|index| (index % 251) as u8))
    }

    fn is_intact(&self) -> bool {
        let is_aligned = black_box(std::ptr::from_ref(self)).is_aligned();
        is_aligned && self.1.iter().enumerate().all(|(index, &byte)| byte == (index % 251) as u8)
    }
}

impl<A, const N: usize> Drop for Cargo<A, N> {
    fn drop(&mut self) {
        // The pool would contain a panic here, so a damaged value stays on the count.
        LIVE.fetch_sub(self.is_intact().into(), Relaxed);
    }
}

#[repr(align(16))]
struct Align16;
#[repr(align(64))]
struct Align64;
#[repr(align(4096))]
struct Align4096;

/// Sends the type every way through the pool, several at a time so that neighbours could collide.
fn carry<A: Send + 'static, const N: usize>() {
    let (pool, clock) = build_manual(ScheduledPool::builder().workers(1).stack_size(16 << 20));
    let cargo = Cargo::<A, N>::new;
    let ways = |_| {
        let [input, both, spawned, unread, cancelled, handed_back, series] =
            [(); 7].map(|()| cargo());
        pool.schedule(ms(1), || unread).unwrap();
        assert!(pool.schedule(ms(1), || cancelled).unwrap().cancel());
        let repeat = move |run: &Run| match run.number() {
            0 if series.is_intact() => Next::Continue,
            _ => Next::Stop(cargo()),
        };
        let outputs = [
            pool.schedule(ms(1), cargo),
            pool.schedule(ms(1), || both),
            pool.spawn(|| spawned),
            pool.schedule(HOUR, || handed_back),
            pool.schedule_repeating(Repeat::fixed_rate(ms(1)), repeat),
        ];
        (pool.schedule(ms(1), move || input.is_intact()).unwrap(), outputs.map(Result::unwrap))
    };
    let batches: Vec<_> = (0..5).map(ways).collect();
    clock.advance(ms(1));
    pool.shutdown_now().into_iter().for_each(|task| task.run());
    for (verdict, [dropped_with_handle, outputs @ ..]) in batches {
        drop(dropped_with_handle);
        assert!(verdict.join().unwrap());
        assert!(outputs.into_iter().all(|output| output.join().unwrap().is_intact()));
    }
    assert_eq!(LIVE.load(Relaxed), 0, "{}", std::any::type_name::<Cargo<A, N>>());
}

#[test]
fn closures_and_results_of_any_layout_arrive_intact_and_are_dropped_once() {
    macro_rules! carry {
        ($($align:ty: $($size:literal)*;)*) => { $($(carry::<$align, $size>();)*)* };
    }
    let all = || {
        carry! {
            u8: 0 33 225 20_000;
            u64: 32 224;
            Align16: 16;
            Align64: 64;
            Align4096: 0 1;
        }
    };
    std::thread::Builder::new().stack_size(16 << 20).spawn(all).unwrap().join().unwrap();
}
