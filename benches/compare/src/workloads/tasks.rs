//! Timers inside async tasks. Every contestant's futures are polled by a tokio runtime.

use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::task::yield_now;

use super::delays::Delays;
use crate::contestants::{AsyncTimer, Intervals, Pool};
use crate::meter::{self, Cpu};
use crate::params::{Params, Workload};
use crate::results::{Fault, Outcome};

/// `sleeps` takes the lateness of one sleep in this many, since that reads the clock twice.
const SAMPLE_EVERY: usize = 8;

pub fn run<T: AsyncTimer>(params: &Params) -> Outcome {
    let (timer, tasks) = (&*Box::leak(Box::<T>::default()), Tasks::new(params));
    match params.workload {
        Workload::Sleeps => sleeps(timer, &tasks),
        _ => timeouts(timer, &tasks),
    }
}

/// `params.live` tasks, which share `params.count` turns of a loop.
struct Tasks<'a> {
    runtime: &'static Runtime,
    params: &'a Params,
    turns_each: usize,
}

impl<'a> Tasks<'a> {
    fn new(params: &'a Params) -> Self {
        Self {
            runtime: Runtime::leak(params),
            params,
            turns_each: params.count.div_ceil(params.live),
        }
    }

    fn turns(&self) -> usize {
        self.turns_each * self.params.live
    }

    /// Spawns the tasks, each made from its index and its number of turns, and joins them.
    fn run<F: Future<Output: Send> + Send + 'static>(
        &self,
        task: impl Fn(usize, usize) -> F,
    ) -> Vec<F::Output> {
        let spawn = |index| self.runtime.spawn(task(index, self.turns_each));
        let handles: Vec<_> = (0..self.params.live).map(spawn).collect();
        self.runtime.block_on(async {
            let mut outputs = Vec::with_capacity(handles.len());
            for handle in handles {
                outputs.push(handle.await.expect("the task does not panic"));
            }
            outputs
        })
    }
}

fn timeouts<T: AsyncTimer>(timer: &'static T, tasks: &Tasks<'_>) -> Outcome {
    let limit = Duration::from_millis(tasks.params.to_ms);

    let baseline = Cpu::start();
    tasks.run(|_, turns| async move {
        for _ in 0..turns {
            yield_now().await;
        }
    });

    let cpu = Cpu::start_less(baseline.elapsed());
    let in_time = tasks.run(|_, turns| async move {
        let mut in_time = true;
        for _ in 0..turns {
            in_time &= timer.timeout(limit, yield_now()).await;
        }
        in_time
    });
    cpu.after_tail_per(tasks.turns()).require(!in_time.contains(&false), Fault::Early)
}

fn sleeps<T: AsyncTimer>(timer: &'static T, tasks: &Tasks<'_>) -> Outcome {
    let cpu = Cpu::start();
    let lateness = tasks.run(|index, turns| {
        let mut delays = Delays::new(tasks.params, index);
        async move {
            let mut lateness = Vec::with_capacity(turns.div_ceil(SAMPLE_EVERY));
            for turn in index..index + turns {
                let delay = delays.nanos();
                let deadline =
                    if turn % SAMPLE_EVERY == 0 { Some(meter::now() + delay) } else { None };
                timer.sleep(Duration::from_nanos(delay)).await;
                if let Some(deadline) = deadline {
                    lateness.push(meter::now() as i64 - deadline as i64);
                }
            }
            lateness
        }
    });
    cpu.after_tail_per(tasks.turns()).and_lateness(lateness.concat())
}

pub fn intervals<T: Intervals>(params: &Params) -> Outcome {
    let (timer, tasks) = (&*Box::leak(Box::<T>::default()), Tasks::new(params));
    let period = Duration::from_millis(params.to_ms);

    let cpu = Cpu::start();
    tasks.run(|index, ticks| {
        let phase = period.mul_f64(index as f64 / params.live as f64);
        timer.tick(phase, period, ticks)
    });
    cpu.after_tail_per(tasks.turns())
}
