//! Work without a delay.

use std::sync::mpsc;

use super::in_parallel;
use super::timers::task;
use crate::contestants::Spawner;
use crate::meter::{self, Cpu};
use crate::params::{Params, Workload};
use crate::results::Outcome;

pub fn run<S: Spawner>(params: &Params) -> Outcome {
    match params.workload {
        Workload::Build => build::<S>(params),
        Workload::SpawnNested | Workload::ExecuteNested => from_jobs::<S>(params),
        _ => from_outside::<S>(params),
    }
}

fn from_outside<S: Spawner>(params: &Params) -> Outcome {
    let pool = S::leak(params);
    let each = params.count.div_ceil(params.threads);

    let cpu = Cpu::start();
    in_parallel(0..params.threads, |_| (0..each).for_each(|_| pool.spawn(task::<1>(0))));
    cpu.after_runs(each * params.threads)
}

fn from_jobs<S: Spawner>(params: &Params) -> Outcome {
    let pool = S::leak(params);
    let cpu = Cpu::start();
    spawn_tree(pool, params.count);
    cpu.after_runs(params.count)
}

/// Runs a binary tree of `jobs` jobs, each submitted by its parent.
fn spawn_tree<S: Spawner>(pool: &'static S, jobs: usize) {
    if let Some(below) = jobs.checked_sub(1) {
        pool.spawn(move || {
            spawn_tree(pool, below / 2);
            spawn_tree(pool, below.div_ceil(2));
            meter::count_run();
        });
    }
}

fn build<S: Spawner>(params: &Params) -> Outcome {
    let cpu = Cpu::start();
    for _ in 0..params.count {
        let pool = S::start(params);
        let (done, wait) = mpsc::channel();
        pool.spawn(move || done.send(()).unwrap());
        wait.recv().expect("the job runs");
    }
    cpu.after_tail_per(params.count)
}
