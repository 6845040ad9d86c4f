//! Timers that somebody waits for. Every contestant's futures are polled by a tokio runtime.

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
        _ => answers(pool, params, |answers| {
            runtime.block_on(async {
                let mut sum = 0;
                for answer in answers {
                    sum += answer.await.unwrap_or(0);
                }
                sum
            })
        }),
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
