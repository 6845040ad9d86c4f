//! Timers that somebody waits for. Every contestant's futures are polled by a tokio runtime.

use std::time::Duration;

use tokio::runtime::Runtime;

use super::delays::Delays;
use crate::contestants::{Futures, Pool};
use crate::meter::Cpu;
use crate::params::{Params, Workload};
use crate::results::{Fault, Outcome};

pub fn run<F: Futures>(params: &Params) -> Outcome {
    let (pool, runtime) = (F::leak(params), Runtime::leak(params));
    match params.workload {
        Workload::Join => answers(pool, params, |answers| {
            answers.into_iter().filter_map(|answer| pool.join(answer)).sum()
        }),
        Workload::Await => answers(pool, params, |answers| {
            runtime.block_on(async {
                let mut sum = 0;
                for answer in answers {
                    sum += answer.await.unwrap_or(0);
                }
                sum
            })
        }),
        Workload::Sleep => in_tasks(runtime, params, |delay| pool.sleep(delay)),
        _ => in_tasks(runtime, params, |limit| pool.timeout(limit, tokio::task::yield_now())),
    }
}

/// Schedules timers that yield 1, 2, 3 and so on, and has `add_up` collect the results.
fn answers<F: Futures>(
    pool: &F,
    params: &Params,
    add_up: impl FnOnce(Vec<F::Answer>) -> u64,
) -> Outcome {
    let mut delays = Delays::new(params, 0);
    let values = 1..=params.count as u64;

    let cpu = Cpu::start();
    let sum = add_up(values.clone().map(|value| pool.answer(delays.delay(), value)).collect());
    cpu.after_tail_per(params.count).require(sum == values.sum::<u64>(), Fault::Miscounts)
}

/// Has `params.live` async tasks await one `wait` after another.
fn in_tasks<W: Future<Output = bool> + Send>(
    runtime: &Runtime,
    params: &Params,
    wait: impl Fn(Duration) -> W + Copy + Send + 'static,
) -> Outcome {
    let each = params.count.div_ceil(params.live);

    let cpu = Cpu::start();
    let tasks: Vec<_> = (0..params.live)
        .map(|task| {
            let mut delays = Delays::new(params, task);
            runtime.spawn(async move {
                let mut all_succeeded = true;
                for _ in 0..each {
                    all_succeeded &= wait(delays.delay()).await;
                }
                all_succeeded
            })
        })
        .collect();
    let all_succeeded = tasks.into_iter().all(|task| runtime.block_on(task).unwrap_or(false));
    cpu.after_tail_per(each * params.live).require(all_succeeded, Fault::Miscounts)
}
