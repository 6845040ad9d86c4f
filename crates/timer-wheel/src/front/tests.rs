//! The driver's slices: that no step is long, that upkeep is done before it is needed, and that the
//! order survives whatever happens between two slices. Work is counted, never timed.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;

use super::*;
use crate::arena::work;
use crate::wheel::SLICE;

const MS: u64 = 1_000_000;
const SECOND: u64 = 1_000 * MS;
const HOUR: u64 = 3_600 * SECOND;

/// The most that one step may do, and that a due timer may wait for. A slot is looked up about
/// twice for each visit, and a step can overshoot its budget by a page or a slice.
const LONGEST_STEP: usize = 16 * SLICE;
/// Many times that, so that no step can deal with a crowd whole.
const CROWD: u64 = 200_000;
/// The time that the tests charge for each look-up: several times the real cost.
const NANOS_PER_LOOK_UP: u64 = 25;

#[derive(Default)]
struct Log(Mutex<Vec<usize>>);

impl Host for Log {
    fn wake_by(&self, _time: u64) {}

    fn is_polled(&self) -> bool {
        true
    }
}

/// Logs its number. `BYTES` sets the size of its slot.
struct Once<const BYTES: usize>(usize, [u8; BYTES]);

impl<const BYTES: usize> Payload<Log> for Once<BYTES> {
    type Output = ();

    fn fire(run: Running<Log, Self>) {
        let (Self(number, _), ending) = run.take();
        ending.timer().host().0.lock().unwrap().push(number);
        ending.complete(());
    }
}

struct Every(u64);

impl Payload<Log> for Every {
    type Output = ();

    const REPEATS: bool = true;

    fn fire(mut run: Running<Log, Self>) {
        let next = run.due() + run.parts().1.0;
        drop(run.rearm(next));
    }
}

/// One poller that sleeps as it is told to, on a clock that its work moves on.
struct Poller {
    timers: Timers<Log>,
    now: u64,
    wake_ups: usize,
}

impl Poller {
    fn new() -> Self {
        let config = Config { clock_is_fine: false, ..Config::system(Duration::from_nanos(1)) };
        Self { timers: Timers::new(Log::default(), config), now: Timeline::ORIGIN, wake_ups: 0 }
    }

    fn insert(&self, deadline: u64, number: usize) -> Owner<Log, ()> {
        self.timers.insert(deadline, 0, Once(number, [])).unwrap()
    }

    /// Timers that are due at random in `window` from `start`.
    fn crowd(&self, start: u64, window: u64) -> Vec<Owner<Log, ()>> {
        let mut rng = Rng::with_seed(1);
        (0..CROWD).map(|_| self.insert(start + rng.u64(..=window), 0)).collect()
    }

    /// One step, which must be short.
    fn step(&mut self) -> Poll<Log> {
        work::take();
        let poll = self.timers.poll(|| self.now);
        let work = work::take();
        assert!(work <= LONGEST_STEP, "one step looked at {work} slots");
        self.now += work as u64 * NANOS_PER_LOOK_UP;
        poll
    }

    /// Returns the worst lateness, in look-ups, of the first timer and of those that `is_watched`.
    fn run_until(
        &mut self,
        end: u64,
        mut is_watched: impl FnMut(&Timers<Log>) -> Option<u64>,
    ) -> u64 {
        let mut worst = 0;
        loop {
            match self.step() {
                Poll::Due(claim) => {
                    claim.fire();
                    let lateness =
                        is_watched(&self.timers).map_or(0, |deadline| self.now - deadline);
                    worst = worst.max(lateness / NANOS_PER_LOOK_UP);
                }
                Poll::Idle { wake_at, .. } if wake_at > end => break,
                Poll::Idle { wake_at, .. } => {
                    self.now = self.now.max(wake_at);
                    self.wake_ups += 1;
                }
                Poll::Again | Poll::Busy => {}
            }
        }
        self.now = self.now.max(end);
        worst
    }

    fn run_for(&mut self, time: u64) {
        self.run_until(self.now + time, |_| None);
    }

    /// Runs beside one near timer each millisecond, none of which may wait for long.
    fn keep_time_for(&mut self, time: u64) {
        let start = self.now;
        for number in 1..=time / MS {
            self.insert(start + number * MS, number as usize);
        }
        let near = |timers: &Timers<Log>| {
            let number = timers.host().0.lock().unwrap().pop().filter(|&number| number > 0)?;
            Some(start + number as u64 * MS)
        };
        let worst = self.run_until(start + time, near);
        assert!(worst <= LONGEST_STEP as u64, "a due timer waited for {worst} look-ups");
    }
}

#[test]
fn a_crowd_that_was_pushed_back_delays_no_timer() {
    for window in [0, 100 * MS] {
        let mut poller = Poller::new();
        let crowd = poller.crowd(poller.now + HOUR, window);
        poller.run_for(HOUR - 2 * SECOND);
        assert!(crowd.iter().all(|owner| owner.timer().move_to(poller.now + HOUR)));
        poller.keep_time_for(3 * SECOND);
    }
}

#[test]
fn a_crowd_that_is_mostly_cancelled_delays_no_timer() {
    let mut poller = Poller::new();
    let mut crowd = poller.crowd(poller.now + HOUR, HOUR);
    poller.run_for(SECOND);
    Rng::with_seed(2).shuffle(&mut crowd);
    crowd.drain(CROWD as usize / 3..).for_each(|owner| drop(owner.timer().cancel()));
    poller.keep_time_for(2 * SECOND);
    poller.run_for(2 * HOUR);
    assert!(crowd.iter().all(|owner| owner.timer().outcome() == Some(Outcome::Completed)));
}

#[test]
fn a_crowd_that_cascades_delays_no_timer_up_to_its_own_first() {
    for window in [0, 10 * MS, 10 * SECOND] {
        let mut poller = Poller::new();
        let _crowd = poller.crowd(poller.now + 400 * SECOND + 1, window);
        poller.run_for(360 * SECOND);
        poller.keep_time_for(40 * SECOND);
    }
}

#[test]
fn a_crowd_that_was_only_just_inserted_delays_no_timer() {
    let mut poller = Poller::new();
    let _crowd = poller.crowd(poller.now + 200 * MS + 1, 0);
    poller.keep_time_for(200 * MS);
}

#[test]
fn a_passing_burst_of_large_timers_delays_no_timer() {
    let mut poller = Poller::new();
    let _crowd = poller.crowd(poller.now + HOUR, HOUR);
    poller.run_for(SECOND);
    for _ in 0..20_000 {
        poller.timers.insert(poller.now, 0, Once(0, [0; 500])).unwrap();
    }
    poller.run_for(MS);
    poller.keep_time_for(2 * SECOND);
}

#[test]
fn series_that_have_been_rearmed_delay_no_timer() {
    let mut poller = Poller::new();
    let start = poller.now;
    for _ in 0..CROWD {
        poller.timers.insert(start + 1, 0, Every(10 * SECOND)).unwrap();
    }
    poller.run_until(start + SECOND, |_| None);
    poller.keep_time_for(9 * SECOND);
}

#[test]
fn missed_upkeep_is_made_up_in_short_steps() {
    let mut poller = Poller::new();
    let _crowd = poller.crowd(poller.now + HOUR, 0);
    poller.now += 10 * 365 * 24 * HOUR;
    poller.run_for(MS);
    assert_eq!(poller.timers.host().0.lock().unwrap().len() as u64, CROWD);
}

#[test]
fn upkeep_stops_when_it_is_done() {
    let mut poller = Poller::new();
    let mut crowd = poller.crowd(poller.now + HOUR, 0);
    crowd.drain(CROWD as usize / 4..).for_each(|owner| drop(owner.timer().cancel()));
    poller.run_for(3 * SECOND);
    poller.wake_ups = 0;
    poller.run_for(HOUR - 60 * SECOND);
    assert_eq!(poller.wake_ups, 0);
}

#[test]
fn a_sweep_leaves_the_role_free_between_groups() {
    let poller = Poller::new();
    let _crowd = poller.crowd(poller.now + HOUR, HOUR);
    work::take();
    let found = poller.timers.find(|_, _| {
        assert!(work::take() <= SLICE);
        assert!(poller.timers.shared().arena.try_lock().is_some());
        true
    });
    assert_eq!(found.len() as u64, CROWD);
}

/// Crowds make the driver stop in the middle of every kind of work. Between any two steps, timers
/// are inserted, moved and cancelled, and the clock jumps.
#[test]
fn slices_that_are_cut_short_give_what_a_heap_gives() {
    let mut interruptions = 0;
    for seed in 0..12 {
        let (mut rng, mut poller) = (Rng::with_seed(seed), Poller::new());
        let (mut owners, mut deadlines, mut heap) = (Vec::new(), Vec::new(), BTreeSet::new());
        for round in 0..400 {
            let span = |rng: &mut Rng| rng.u64(..) >> [63, 46, 40, 35, 31, 24][rng.usize(..6)];
            let (start, window) = (poller.now - MS + span(&mut rng), span(&mut rng));
            let count = if round % 50 < 3 { 3 * SLICE } else { rng.usize(..4) };
            let first = rng.usize(..=owners.len());
            let chosen = first..owners.len().min(first + count * rng.usize(1..4));
            match if round % 50 == 0 { 0 } else { rng.u8(..4) } {
                0 => {
                    for number in owners.len()..owners.len() + count {
                        deadlines.push(start + rng.u64(..=window));
                        owners.push(Some(poller.insert(deadlines[number], number)));
                        heap.insert((deadlines[number], number));
                    }
                }
                1 => {
                    for (number, owner) in chosen.flat_map(|n| Some((n, owners[n].as_ref()?))) {
                        let was_pending = heap.remove(&(deadlines[number], number));
                        deadlines[number] = start + rng.u64(..=window);
                        assert_eq!(owner.timer().move_to(deadlines[number]), was_pending);
                        heap.extend(was_pending.then_some((deadlines[number], number)));
                    }
                }
                2 => {
                    for (number, owner) in chosen.flat_map(|n| Some((n, owners[n].take()?))) {
                        let was_pending = heap.remove(&(deadlines[number], number));
                        assert_eq!(owner.timer().cancel_waiting().is_some(), was_pending);
                    }
                }
                _ => poller.now += span(&mut rng),
            }
            if rng.u8(..40) == 0 {
                assert_eq!(poller.timers.next_deadline(NEVER), heap.first().map(|first| first.0));
            }
            let steps = if round == 399 { usize::MAX } else { rng.usize(..4) };
            poller.now += if round == 399 { 1 << 42 } else { 0 };
            for _ in 0..steps {
                let (now, least) = (poller.now, heap.first().map_or(u64::MAX, |first| first.0));
                assert!(poller.timers.next_due() <= least, "seed {seed}");
                match poller.step() {
                    Poll::Due(claim) => {
                        claim.fire();
                        let fired = poller.timers.host().0.lock().unwrap().pop();
                        assert_eq!(fired, heap.pop_first().map(|first| first.1), "seed {seed}");
                        assert!(least <= now);
                    }
                    Poll::Idle { next_due, .. } => {
                        assert!(now < next_due && next_due <= least, "seed {seed}");
                        break;
                    }
                    Poll::Again | Poll::Busy => interruptions += 1,
                }
            }
        }
        assert!(heap.is_empty(), "seed {seed}");
    }
    assert!(interruptions > 200, "only {interruptions} steps were cut short");
}

/// Polls at one time until the driver has nothing left to do.
fn settle(timers: &Timers<Log>, now: u64) {
    let is_idle = (0..1_000).any(|_| matches!(timers.poll(|| now), Poll::Idle { .. }));
    assert!(is_idle, "upkeep never ends");
}

#[test]
fn upkeep_ends_when_the_later_of_two_sorted_crowds_is_cancelled() {
    let (timers, now) = (Timers::new(Log::default(), Config::manual()), Timeline::ORIGIN);
    let insert = |deadline| timers.insert(deadline, 0, Once(0, [])).unwrap();
    let _first: Vec<_> = (0..10_000).map(|_| insert(now + MS)).collect();
    let later: Vec<_> = (0..50_000).map(|_| insert(now + 2 * MS)).collect();
    settle(&timers, now);
    later.into_iter().for_each(|owner| drop(owner.timer().cancel()));
    settle(&timers, now);
    assert_eq!(timers.next_deadline(NEVER), Some(now + MS));
}

#[test]
fn upkeep_ends_when_a_crowded_bucket_has_shrunk_and_grown_again() {
    let (timers, now) = (Timers::new(Log::default(), Config::manual()), Timeline::ORIGIN);
    let insert = |_| timers.insert(now + 10 * SECOND, 0, Once(0, [])).unwrap();
    let crowd: Vec<_> = (0..100_000).map(insert).collect();
    settle(&timers, now);
    crowd[4_000..].iter().for_each(|owner| drop(owner.timer().cancel()));
    settle(&timers, now);
    let _more: Vec<_> = (0..20_000).map(insert).collect();
    settle(&timers, now);
    settle(&timers, timers.next_due());
}

#[test]
fn timers_that_are_advanced_out_of_a_backlog_do_not_wait_for_it() {
    let mut poller = Poller::new();
    let crowd = poller.crowd(poller.now + HOUR, HOUR);
    poller.run_for(MS);
    let deadline = poller.now + 20 * MS;
    assert!(crowd.iter().step_by(1_000).all(|owner| owner.timer().move_to(deadline)));
    assert!(poller.timers.next_due() < deadline - 5 * MS);
}

#[test]
fn a_poll_that_crowds_a_bucket_does_not_leave_its_upkeep_to_a_sleeper() {
    let timers = Timers::new(Log::default(), Config::manual());
    let (now, crowded_at) = (Timeline::ORIGIN, Timeline::ORIGIN + 11 * MS / 10);
    let insert = |deadline| timers.insert(deadline, 0, Once(0, [])).unwrap();
    // The wheel starts at the driver's first reading of the clock.
    assert!(matches!(timers.poll(|| now), Poll::Idle { .. }));
    let _one_short: Vec<_> = (1..2 * SLICE).map(|_| insert(crowded_at)).collect();
    let straggler = insert(now + 6 * MS / 10);
    // This brings them all into the wheel, and sorts only the straggler.
    assert_eq!(timers.next_deadline(NEVER), Some(now + 6 * MS / 10));
    assert!(straggler.timer().move_to(crowded_at));
    let next_due = loop {
        if let Poll::Idle { next_due, .. } = timers.poll(|| now) {
            break next_due;
        }
    };
    assert_eq!(next_due, crowded_at);
}
