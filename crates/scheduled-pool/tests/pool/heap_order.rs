//! A one-worker pool against a binary heap, on seeded random scripts.
//!
//! Both play the same script, through [`Scheduler`]. What a task does is a function of its seed, so
//! tasks schedule, cancel and move one another, and the two logs must come out the same.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fastrand::Rng;
use scheduled_pool::{ManualClock, Missed, Next, Repeat, Run, ScheduledPool, TaskRef};

use crate::support::{Log, block_worker, build_manual, secs};

/// Nanoseconds. Scripts start at `START`, which leaves room for deadlines in the past.
type Time = u64;
const START: Time = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Event {
    Ran { task: usize, now: Time },
    Cancelled { task: usize, answer: bool },
    Moved { task: usize, answer: bool },
}

#[derive(Clone, Copy)]
struct Task {
    seed: u64,
    /// Tasks of the last generation schedule no others, so that a script ends.
    generation: u8,
    series: Option<Series>,
}

#[derive(Clone, Copy)]
struct Series {
    runs: u64,
    period: Time,
    /// `None` is a fixed delay.
    missed: Option<Missed>,
}

/// Tasks are numbered in the order in which they are scheduled.
trait Scheduler {
    fn now(&self) -> Time;
    fn task_count(&self) -> usize;
    fn schedule(&mut self, deadline: Time, task: Task);
    fn cancel(&mut self, task: usize) -> bool;
    fn reschedule(&mut self, task: usize, deadline: Time) -> bool;
    fn jump(&mut self, by: Time);
    fn log(&mut self, event: Event);
}

/// From a nanosecond to seven weeks, every magnitude alike, and often round so that deadlines tie.
fn span(rng: &mut Rng) -> Time {
    let bits = if rng.u8(..8) == 0 { rng.u32(1..=52) } else { rng.u32(1..=31) };
    if rng.bool() { rng.u64(..1 << bits) } else { rng.u64(..3) << (bits - 1) }
}

fn act(on: &mut impl Scheduler, rng: &mut Rng, generation: u8) {
    let (now, count) = (on.now(), on.task_count());
    let deadline = match rng.u8(..6) {
        0 => now - span(rng).min(START),
        1 => now.next_multiple_of(1 << rng.u32(..32)),
        _ => now + span(rng),
    };
    let task = rng.usize(count.saturating_sub(12)..count.max(1));
    match rng.u8(..10) {
        0 if count > 0 => {
            let answer = on.cancel(task);
            on.log(Event::Cancelled { task, answer });
        }
        1..4 if count > 0 => {
            let answer = on.reschedule(task, deadline);
            on.log(Event::Moved { task, answer });
        }
        way if generation < 3 => {
            let policies = [Some(Missed::Burst), Some(Missed::Skip), Some(Missed::Delay), None];
            let (runs, period) = (rng.u64(1..6), span(rng).max(1));
            let series =
                (way > 7).then(|| Series { runs, period, missed: policies[rng.usize(..4)] });
            let deadline = if series.is_some() { deadline.max(now) } else { deadline };
            on.schedule(deadline, Task { seed: rng.u64(..), generation: generation + 1, series });
        }
        _ => {}
    }
}

fn run(on: &mut impl Scheduler, id: usize, task: Task, number: u64) {
    on.log(Event::Ran { task: id, now: on.now() });
    let rng = &mut Rng::with_seed(task.seed ^ number);
    for _ in 0..rng.u8(..3) {
        act(on, rng, task.generation);
    }
    if rng.u8(..8) == 0 {
        on.jump(span(rng) >> 8);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Pending(Time),
    RunningSeries { moved_to: Option<Time> },
    Over,
}

#[derive(Default)]
struct Model {
    now: Time,
    /// May hold entries that `tasks` no longer agrees with.
    heap: BinaryHeap<Reverse<(Time, usize)>>,
    /// With the runs that each has made.
    tasks: Vec<(Task, State, u64)>,
    events: Vec<Event>,
}

impl Model {
    fn arm(&mut self, id: usize, deadline: Time) {
        self.tasks[id].1 = State::Pending(deadline);
        self.heap.push(Reverse((deadline, id)));
    }

    fn advance(&mut self, by: Time) {
        let target = self.now + by;
        while let Some(&Reverse((due, id))) = self.heap.peek() {
            if due > target.max(self.now) {
                break;
            }
            self.heap.pop();
            if self.tasks[id].1 == State::Pending(due) {
                self.now = self.now.max(due);
                self.fire(id, due);
            }
        }
        self.now = self.now.max(target);
    }

    fn fire(&mut self, id: usize, due: Time) {
        let (task, _, number) = self.tasks[id];
        let running = task.series.map_or(State::Over, |_| State::RunningSeries { moved_to: None });
        self.tasks[id] = (task, running, number + 1);
        run(self, id, task, number);
        match (task.series, self.tasks[id].1) {
            (Some(Series { runs, period, missed }), State::RunningSeries { moved_to })
                if number + 1 < runs =>
            {
                let is_behind = self.now >= due + period;
                let planned = match missed {
                    Some(Missed::Skip) => due + ((self.now - due) / period + 1) * period,
                    Some(Missed::Delay) if is_behind => self.now + period,
                    Some(_) => due + period,
                    None => self.now + period,
                };
                self.arm(id, moved_to.unwrap_or(planned));
            }
            _ => self.tasks[id].1 = State::Over,
        }
    }
}

impl Scheduler for Model {
    fn now(&self) -> Time {
        self.now
    }

    fn task_count(&self) -> usize {
        self.tasks.len()
    }

    fn schedule(&mut self, deadline: Time, task: Task) {
        self.tasks.push((task, State::Over, 0));
        self.arm(self.tasks.len() - 1, deadline);
    }

    fn cancel(&mut self, task: usize) -> bool {
        std::mem::replace(&mut self.tasks[task].1, State::Over) != State::Over
    }

    fn reschedule(&mut self, task: usize, deadline: Time) -> bool {
        match &mut self.tasks[task].1 {
            State::Pending(_) => self.arm(task, deadline),
            State::RunningSeries { moved_to } => *moved_to = Some(deadline),
            State::Over => return false,
        }
        true
    }

    fn jump(&mut self, by: Time) {
        self.now += by;
    }

    fn log(&mut self, event: Event) {
        self.events.push(event);
    }
}

#[derive(Clone)]
struct Real {
    pool: ScheduledPool,
    clock: ManualClock,
    zero: Instant,
    tasks: Arc<Mutex<Vec<TaskRef>>>,
    events: Log<Event>,
}

impl Real {
    fn instant(&self, time: Time) -> Instant {
        self.zero + Duration::from_nanos(time)
    }
}

impl Scheduler for Real {
    fn now(&self) -> Time {
        (self.pool.now() - self.zero).as_nanos() as Time
    }

    fn task_count(&self) -> usize {
        self.tasks.lock().unwrap().len()
    }

    fn schedule(&mut self, deadline: Time, task: Task) {
        let (mut on, id) = (self.clone(), self.task_count());
        let scheduled = match task.series {
            None => {
                self.pool.schedule_at(self.instant(deadline), move || run(&mut on, id, task, 0))
            }
            Some(Series { runs, period, missed }) => {
                let period = Duration::from_nanos(period);
                let plan = match missed {
                    Some(policy) => Repeat::fixed_rate(period).missed(policy),
                    None => Repeat::fixed_delay(period),
                };
                let plan = plan.first_after(Duration::from_nanos(deadline - self.now()));
                self.pool.schedule_repeating(plan, move |this: &Run| {
                    run(&mut on, id, task, this.number());
                    if this.number() + 1 < runs { Next::Continue } else { Next::Stop(()) }
                })
            }
        };
        self.tasks.lock().unwrap().push(scheduled.unwrap().task_ref());
    }

    fn cancel(&mut self, task: usize) -> bool {
        self.tasks.lock().unwrap()[task].cancel()
    }

    fn reschedule(&mut self, task: usize, deadline: Time) -> bool {
        self.tasks.lock().unwrap()[task].reschedule_at(self.instant(deadline))
    }

    fn jump(&mut self, by: Time) {
        self.clock.jump(Duration::from_nanos(by));
    }

    fn log(&mut self, event: Event) {
        self.events.push(event);
    }
}

/// Returns how many runs there were.
fn compare(seed: u64, tick: Duration) -> u64 {
    let (pool, clock) = build_manual(ScheduledPool::builder().workers(1).tick(tick));
    let zero = clock.now();
    let mut real = Real { pool, clock, zero, tasks: Arc::default(), events: Log::new() };
    let (mut model, mut rng) = (Model::default(), Rng::with_seed(seed));
    real.jump(START);
    model.jump(START);
    for _ in 0..25 {
        // The worker would race the script for anything that is due at once.
        let blocker = block_worker(&real.pool);
        let actions = 1 << rng.u32(..5);
        let mut twin = rng.clone();
        (0..actions).for_each(|_| act(&mut real, &mut twin, 0));
        (0..actions).for_each(|_| act(&mut model, &mut rng, 0));
        let pause = if rng.u8(..3) == 0 { span(&mut rng) } else { 0 };
        real.jump(pause);
        model.jump(pause);
        blocker.release();
        for by in [0, span(&mut rng)] {
            real.clock.advance(Duration::from_nanos(by));
            model.advance(by);
        }
        assert_eq!(real.now(), model.now, "seed {seed}, tick {tick:?}");
    }
    real.clock.advance(Duration::from_nanos(1 << 59));
    model.advance(1 << 59);

    let events = real.events.entries();
    for (position, pair) in events.iter().zip(&model.events).enumerate() {
        assert_eq!(pair.0, pair.1, "event {position} with seed {seed}, tick {tick:?}");
    }
    assert_eq!(events.len(), model.events.len(), "seed {seed}, tick {tick:?}");
    let stats = real.pool.stats();
    assert_eq!((stats.pending, stats.panics), (0, 0));
    stats.runs
}

#[test]
fn one_worker_runs_what_a_heap_would_at_any_tick() {
    let ticks = [1, 3, 50, 524, 1_000, 30_000].map(Duration::from_micros);
    let ticks = ticks.into_iter().chain([secs(1)]).cycle();
    let runs: u64 = (0..42).zip(ticks).map(|(seed, tick)| compare(seed, tick)).sum();
    assert!(runs > 10_000, "the scripts made only {runs} runs");
}
