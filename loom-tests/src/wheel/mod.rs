//! Models of `timer_wheel::front`. Under loom a page has two slots, a segment has two pages,
//! and there are two shards.

mod cancel;
mod claim;
mod ending;
mod inbox;
mod memory;
mod order;
mod pages;
mod shards;
mod table;

use std::iter;
use std::sync::Mutex;

use loom::sync::atomic::Ordering::{Relaxed, SeqCst};
use loom::sync::atomic::{AtomicBool, AtomicU64, fence};
use timer_wheel::front::{self, Config, Host, NEVER, Payload, Poll, Running};

use crate::harness::{Plain, Token};

type Timers = front::Timers<Observer>;
type Owner = front::Owner<Observer, Token>;

/// A host that takes notes. Its locks are not loom's, so they order nothing.
struct Observer {
    sleeping_for: AtomicU64,
    is_polled: AtomicBool,
    was_asked_if_polled: Mutex<bool>,
    was_woken: Mutex<bool>,
    fired: Mutex<String>,
    token: Token,
}

impl Host for Observer {
    fn wake_by(&self, time: u64) {
        if time < self.sleeping_for.load(Relaxed) {
            *self.was_woken.lock().unwrap() = true;
        }
    }

    fn is_polled(&self) -> bool {
        self.token.touch();
        *self.was_asked_if_polled.lock().unwrap() = true;
        self.is_polled.load(Relaxed)
    }
}

/// A timer with a name, which fires once.
struct Once(char, Token);

impl Payload<Observer> for Once {
    type Output = Token;

    fn fire(run: Running<Observer, Self>) {
        let (Self(name, token), ending) = run.take();
        drop(token);
        ending.timer().host().fired.lock().unwrap().push(name);
        ending.complete(Token::new());
    }
}

/// A timer named `s` that counts its runs, and re-arms itself `PERIOD` later.
struct Series(Plain, Token);

const PERIOD: u64 = 10;

impl Payload<Observer> for Series {
    type Output = Token;

    const REPEATS: bool = true;

    fn fire(mut run: Running<Observer, Self>) {
        let next = run.due() + PERIOD;
        let (timer, Self(runs, token)) = run.parts();
        token.touch();
        runs.raise();
        timer.host().fired.lock().unwrap().push('s');
        drop(run.rearm(next));
    }
}

fn timers() -> Timers {
    let observer = Observer {
        sleeping_for: AtomicU64::new(0),
        is_polled: AtomicBool::new(true),
        was_asked_if_polled: Mutex::default(),
        was_woken: Mutex::default(),
        fired: Mutex::default(),
        token: Token::new(),
    };
    Timers::new(observer, Config::manual())
}

fn insert(timers: &Timers, name: char, deadline: u64) -> Owner {
    timers.insert(deadline, 0, Once(name, Token::new())).unwrap()
}

fn insert_series(timers: &Timers, first: u64) -> Owner {
    timers.insert(first, 0, Series(Plain::default(), Token::new())).unwrap()
}

/// Polls until the driver has an answer.
fn poll(timers: &Timers, now: u64) -> Poll<Observer> {
    iter::repeat_with(|| timers.poll(|| now)).find(|poll| !matches!(poll, Poll::Again)).unwrap()
}

fn claim(timers: &Timers, now: u64) -> Option<front::Claim<Observer>> {
    if let Poll::Due(claim) = poll(timers, now) { Some(claim) } else { None }
}

/// Polls, and says whether that fired a timer.
fn fire(timers: &Timers, now: u64) -> bool {
    claim(timers, now).map(front::Claim::fire).is_some()
}

/// Fires what is due, and returns the names of all that have ever fired.
fn fire_all(timers: &Timers, now: u64) -> String {
    iter::from_fn(|| claim(timers, now)).for_each(front::Claim::fire);
    timers.host().fired.lock().unwrap().clone()
}

/// Moves the pages with the earliest timers from the inbox to the wheel.
fn drain(timers: &Timers) {
    timers.next_deadline(NEVER);
}

fn cancel(owner: &Owner) -> bool {
    owner.timer().cancel_waiting().is_some()
}

fn free(owners: impl IntoIterator<Item = Owner>) {
    owners.into_iter().for_each(|owner| assert!(cancel(&owner)));
}

/// A timer whose slot is freed when it is dropped.
fn ended_timer(timers: &Timers) -> Owner {
    let owner = insert(timers, '_', NEVER);
    assert!(cancel(&owner));
    owner
}

/// Drops `old`, inserts a timer, and says whether that has `old`'s slot. The local list must be
/// empty. `spare` is dropped too, because freed slots are only reused once there are two.
fn replace(timers: &Timers, old: Owner, spare: Owner, name: char, deadline: u64) -> (Owner, bool) {
    let address = old.timer().address();
    drop([old, spare]);
    let new = insert(timers, name, deadline);
    let is_reused = new.timer().address() == address;
    (new, is_reused)
}

/// The sleeper's half of [`Host::wake_by`], at time zero. Returns the time that it sleeps for.
fn go_to_sleep(timers: &Timers) -> u64 {
    let Poll::Idle { next_due, .. } = poll(timers, 0) else { panic!("nothing is due yet") };
    timers.host().sleeping_for.store(next_due, Relaxed);
    fence(SeqCst);
    next_due.min(timers.next_due())
}

fn was_woken(timers: &Timers) -> bool {
    *timers.host().was_woken.lock().unwrap()
}
