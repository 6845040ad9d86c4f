//! Bare queues in simulated time, asked for their due timers every millisecond.

use super::delays::{Delays, MILLI};
use crate::contestants::Queue;
use crate::meter::Cpu;
use crate::params::{Params, Workload};
use crate::results::{Fault, Outcome};

struct Simulation<Q> {
    queue: Q,
    delays: Delays,
    now: u64,
    next_poll: u64,
    expired: usize,
}

impl<Q: Queue> Simulation<Q> {
    #[inline]
    fn advance(&mut self, nanos: u64) {
        self.now += nanos;
        if self.now >= self.next_poll {
            self.expired += self.queue.expire(self.now);
            self.next_poll = self.now + MILLI;
        }
    }

    #[inline]
    fn deadline(&mut self) -> u64 {
        self.now + self.delays.nanos()
    }

    /// Fills the queue, calls `operate` on it `params.count` times, and empties it again. Filling
    /// and emptying count as one operation for each live timer.
    fn with_live_timers(
        mut self,
        params: &Params,
        mut operate: impl FnMut(&mut Self, &mut [Option<Q::Key>]),
    ) -> Outcome {
        // Each live timer has its turn about once a second, long before it is due.
        let step = (1000 * MILLI / params.live as u64).min(20_000);
        let mut live = Vec::with_capacity(params.live);

        let cpu = Cpu::start();
        for _ in 0..params.live {
            let deadline = self.deadline();
            live.push(Some(self.queue.insert(deadline, 0)));
        }
        for _ in 0..params.count {
            operate(&mut self, &mut live);
            self.advance(step);
        }
        for key in live.into_iter().flatten() {
            self.queue.cancel(key);
        }
        // A queue that cancels lazily pays for its dead entries now.
        self.advance((params.to_ms + 1) * MILLI);
        cpu.per(params.count + params.live).require(self.expired == 0, Fault::Miscounts)
    }

    /// Inserts at a pace that keeps about `params.live` timers pending, and lets all expire.
    fn fire(mut self, params: &Params) -> Outcome {
        let step = (params.from_ms + params.to_ms) * MILLI / 2 / params.live as u64;

        let cpu = Cpu::start();
        for _ in 0..params.count {
            let deadline = self.deadline();
            self.queue.insert_detached(deadline, 0);
            self.advance(step);
        }
        for _ in 0..=params.to_ms {
            self.advance(MILLI);
        }
        cpu.per(params.count).require(self.expired == params.count, Fault::Miscounts)
    }
}

pub fn run<Q: Queue>(params: &Params) -> Outcome {
    let delays = Delays::new(params, 0);
    let simulation = Simulation { queue: Q::new(), delays, now: 0, next_poll: 0, expired: 0 };
    let mut oldest = 0;
    match params.workload {
        Workload::WheelChurn => simulation.with_live_timers(params, |sim, live| {
            let key = live[oldest].take().expect("every slot is filled");
            sim.queue.cancel(key).expect("the timer is still pending");
            let deadline = sim.deadline();
            live[oldest] = Some(sim.queue.insert(deadline, 0));
            oldest = if oldest + 1 == live.len() { 0 } else { oldest + 1 };
        }),
        Workload::WheelReset => simulation.with_live_timers(params, |sim, live| {
            let (index, deadline) = (sim.delays.index_below(live.len()), sim.deadline());
            live[index] = live[index].take().map(|key| sim.queue.reschedule(key, deadline));
        }),
        _ => simulation.fire(params),
    }
}
