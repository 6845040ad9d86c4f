//! The lock-free front on its own, under a host that has no thread and no clock.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};
use std::task::{Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use timer_wheel::front::{
    Cancel, Claim, Config, Host, NEVER, Outcome, Payload, Poll, Running, State, Timeline, Timers,
    after,
};

#[derive(Default)]
struct Log {
    fired: Mutex<Vec<u64>>,
    last_wake: AtomicU64,
    /// Shows whether the host has been dropped.
    _witness: Arc<()>,
}

impl Host for Log {
    fn wake_by(&self, time: u64) {
        self.last_wake.store(time, SeqCst);
    }

    fn is_polled(&self) -> bool {
        true
    }
}

/// Logs its number, and leaves its value as the output.
struct Once<T = ()>(u64, T);

impl<T: Send + 'static> Payload<Log> for Once<T> {
    type Output = T;

    fn fire(run: Running<Log, Self>) {
        let (Once(number, value), ending) = run.take();
        ending.timer().host().fired.lock().unwrap().push(number);
        ending.complete(value);
    }
}

/// Logs each deadline.
struct Every(u64);

impl Payload<Log> for Every {
    type Output = ();

    const REPEATS: bool = true;

    fn fire(mut run: Running<Log, Self>) {
        let due = run.due();
        let (timer, &mut Every(period)) = run.parts();
        timer.host().fired.lock().unwrap().push(due);
        drop(run.rearm(due + period));
    }
}

fn timers() -> Timers<Log> {
    Timers::new(Log::default(), Config::manual())
}

fn claim(timers: &Timers<Log>, now: u64) -> Option<Claim<Log>> {
    loop {
        match timers.poll(|| now) {
            Poll::Due(claim) => return Some(claim),
            Poll::Again => {}
            Poll::Idle { .. } | Poll::Busy => return None,
        }
    }
}

fn fire_until(timers: &Timers<Log>, now: u64) -> Vec<u64> {
    std::iter::from_fn(|| claim(timers, now)).for_each(Claim::fire);
    std::mem::take(&mut timers.host().fired.lock().unwrap())
}

#[test]
fn timers_fire_by_deadline_and_then_by_insertion() {
    let timers = timers();
    let deadlines = [300, 100, 200, 100, NEVER];
    let owners: Vec<_> =
        (0..).zip(deadlines).map(|(n, at)| timers.insert(at, 0, Once(n, ())).unwrap()).collect();
    assert!(owners[0].timer().move_to(200));
    assert_eq!(fire_until(&timers, 99), []);
    assert_eq!(fire_until(&timers, 100), [1, 3]);
    assert_eq!(fire_until(&timers, NEVER - 1), [0, 2]);
    assert_eq!(owners[4].timer().state(), State::Pending(NEVER));
}

#[test]
fn the_host_is_told_when_to_poll() {
    let timers = timers();
    assert_eq!((timers.next_due(), timers.next_deadline(NEVER)), (u64::MAX, None));
    let owner = timers.insert(9_000, 0, Once(0, ())).unwrap();
    assert_eq!(timers.host().last_wake.load(SeqCst), 9_000);
    assert!(matches!(timers.poll(|| 50), Poll::Idle { next_due: 9_000, wake_at: 9_000 }));
    assert!(owner.timer().move_to(700));
    assert_eq!((timers.host().last_wake.load(SeqCst), timers.next_due()), (700, 700));
}

#[test]
fn an_output_is_taken_once_or_dropped() {
    let (timers, value) = (timers(), Arc::new(()));
    let [mut taken, kept, dropped] =
        [(); 3].map(|()| timers.insert(1, 0, Once(0, value.clone())).unwrap());
    assert_eq!(taken.take(), None);
    drop(dropped);
    fire_until(&timers, 1);
    assert!(taken.take().is_some() && taken.take().is_none());
    assert_eq!(Arc::strong_count(&value), 2);
    drop(kept);
    assert_eq!(Arc::strong_count(&value), 1);
}

#[test]
fn a_cancelled_timer_ends_only_when_its_canceller_lets_go() {
    let (timers, value) = (timers(), Arc::new(()));
    let owner = timers.insert(100, 0, Once(0, value.clone())).unwrap();
    let Cancel::Won(cancelling) = owner.timer().cancel() else { panic!("it was pending") };
    assert_eq!((owner.timer().state(), Arc::strong_count(&value)), (State::Cancelling, 1));
    assert_eq!(fire_until(&timers, 100), []);
    drop(cancelling);
    assert_eq!((owner.timer().outcome(), Arc::strong_count(&value)), (Some(Outcome::Cancelled), 1));
}

#[test]
fn a_claim_is_past_cancelling_and_cancels_if_dropped() {
    let (timers, value) = (timers(), Arc::new(()));
    let owner = timers.insert(100, 0, Once(0, value.clone())).unwrap();
    let claim = claim(&timers, 100).unwrap();
    assert!(!owner.timer().move_to(200));
    assert!(matches!(owner.timer().cancel(), Cancel::TooLate));
    drop(claim);
    assert_eq!((owner.timer().outcome(), Arc::strong_count(&value)), (Some(Outcome::Cancelled), 1));
}

#[test]
fn a_running_series_can_be_moved_and_stopped() {
    let timers = timers();
    let owner = timers.insert(100, 0, Every(100)).unwrap();
    let first = claim(&timers, 100).unwrap();
    assert!(owner.timer().move_to(550));
    first.fire();
    assert_eq!(fire_until(&timers, 700), [100, 550, 650]);
    let last = claim(&timers, 750).unwrap();
    assert!(matches!(owner.timer().cancel(), Cancel::StoppedSeries));
    last.fire();
    assert_eq!(fire_until(&timers, 9_000), [750]);
    assert_eq!(owner.timer().outcome(), Some(Outcome::Cancelled));
}

#[test]
fn a_series_whose_claim_is_dropped_cannot_be_moved() {
    let timers = timers();
    let owner = timers.insert(100, 0, Every(100)).unwrap();
    drop(claim(&timers, 100).unwrap());
    assert!(!owner.timer().move_to(200));
}

#[test]
fn a_series_that_runs_after_the_last_clone_has_gone_is_cancelled() {
    let timers = timers();
    let owner = timers.insert(100, 0, Every(100)).unwrap();
    let claim = claim(&timers, 100).unwrap();
    drop(timers);
    claim.fire();
    assert_eq!(owner.timer().outcome(), Some(Outcome::Cancelled));
}

#[test]
fn handed_back_timers_come_in_order_and_fire_only_by_hand() {
    let timers = timers();
    let (_, queued) = timers.insert_queued(Once(2, ())).unwrap();
    timers.insert(200, 0, Once(1, ())).unwrap();
    timers.insert(100, 0, Once(0, ())).unwrap();
    let handed_back = timers.hand_back_all().collect::<Vec<_>>();
    assert!(queued.start().is_none());
    assert_eq!(fire_until(&timers, 900), []);
    handed_back.into_iter().for_each(|timer| timer.start_handed_back().unwrap().fire());
    assert_eq!(fire_until(&timers, 900), [0, 1, 2]);
}

#[test]
fn the_last_clone_cancels_and_the_last_timer_frees_the_host() {
    struct Flag(AtomicBool);
    impl Wake for Flag {
        fn wake(self: Arc<Self>) {
            self.0.store(true, SeqCst);
        }
    }
    let (witness, woken) = (Arc::new(()), Arc::new(Flag(AtomicBool::new(false))));
    let timers = Timers::new(Log { _witness: witness.clone(), ..Log::default() }, Config::manual());
    let owner = timers.insert(100, 0, Once(0, ())).unwrap();
    owner.timer().add_waiter(&Waker::from(woken.clone()));
    drop(timers);
    assert_eq!(owner.timer().outcome(), Some(Outcome::Cancelled));
    assert!(woken.0.load(SeqCst));
    drop(owner);
    assert_eq!((Arc::strong_count(&witness), Arc::strong_count(&woken)), (1, 1));
}

#[test]
fn a_busy_thread_can_drop_its_timers_while_the_last_clone_goes() {
    for _ in 0..50 {
        let witness = Arc::new(());
        let timers =
            Timers::new(Log { _witness: witness.clone(), ..Log::default() }, Config::manual());
        let cancelled = || {
            let owner = timers.insert(100, 0, Once(0, ())).unwrap();
            drop(owner.timer().cancel());
            owner
        };
        (0..10_000).for_each(|_| drop(cancelled()));
        let (owners, start) = ([(); 50].map(|()| cancelled()), &Barrier::new(2));
        thread::scope(|scope| {
            scope.spawn(move || {
                start.wait();
                drop(timers);
            });
            start.wait();
            for owner in owners {
                drop(owner);
                thread::yield_now();
            }
        });
        assert_eq!(Arc::strong_count(&witness), 1);
    }
}

#[test]
fn threads_that_insert_and_poll_fire_each_timer_once() {
    let timers = timers();
    thread::scope(|scope| {
        for first in [0, 5_000, 10_000, 15_000] {
            let timers = &timers;
            scope.spawn(move || {
                for n in first..first + 5_000 {
                    timers.insert(n % 700, 0, Once(n, ())).unwrap();
                    claim(timers, 500).into_iter().for_each(Claim::fire);
                }
            });
        }
    });
    let mut fired = fire_until(&timers, 700);
    fired.sort_unstable();
    assert!(fired.into_iter().eq(0..20_000));
}

#[test]
fn a_timeline_is_exact_for_a_century_and_saturates_beyond() {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let (timeline, now) = (Timeline::starting_now(), Instant::now());
    for instant in [now.checked_sub(10 * YEAR), Some(now), Some(now + 100 * YEAR)] {
        assert_eq!(instant.and_then(|instant| timeline.instant(timeline.time(instant))), instant);
    }
    assert_eq!(after(timeline.now(), Duration::MAX), NEVER);
    assert_eq!(timeline.alarm(NEVER), None);
}

#[test]
fn a_predicate_can_use_the_timers() {
    let timers = timers();
    timers.insert(100, 0, Once(0, ())).unwrap();
    let found = timers.find(|_, _| timers.next_deadline(NEVER) == Some(100));
    assert_eq!(found.len(), 1);
}

#[test]
fn a_fine_clock_breaks_ties_and_so_does_one_that_turns_coarse() {
    let config = Config { clock_is_fine: true, ..Config::manual() };
    let timers = Timers::new(Log::default(), config);
    // Slots are freed in reverse, so that their addresses do not give the order once they are reused.
    let owners = [(); 30].map(|()| timers.insert(NEVER, 0, Once(0, ())).unwrap());
    for owner in owners.into_iter().rev() {
        drop(owner.timer().cancel());
    }
    for number in 0..200 {
        timers.insert(9_000_000, 1_000 * (number / 50), Once(number, ())).unwrap();
    }
    assert!(fire_until(&timers, 9_000_000).into_iter().eq(0..200));
}

#[test]
fn slots_are_reused_in_the_order_in_which_they_were_freed() {
    let timers = timers();
    let insert = |()| timers.insert(NEVER, 0, Once(0, ())).unwrap();
    let freed = [(); 30].map(insert).map(|owner| {
        drop(owner.timer().cancel());
        owner.timer().address()
    });
    let later = [(); 100].map(insert);
    let addresses = later.iter().map(|owner| owner.timer().address());
    assert_eq!(addresses.filter(|address| freed.contains(address)).collect::<Vec<_>>(), freed);
}

#[test]
fn only_a_poll_puts_the_next_poll_off() {
    let timers = timers();
    drop(timers.insert(100, 0, Once(0, ())).unwrap().timer().cancel());
    assert_eq!((timers.next_deadline(NEVER), timers.next_due()), (None, 100));
    assert!(claim(&timers, 100).is_none());
    assert_eq!(timers.next_due(), u64::MAX);
}
