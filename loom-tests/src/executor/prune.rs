//! Pruning the shared queue, against a worker that is looking for its jobs.

use super::*;
use crate::harness::{Latch, let_workers_rest, model};

#[test]
fn a_job_that_a_pruner_holds_is_run_by_a_worker_that_has_gone_to_sleep() {
    model(2, || {
        let (agenda, gate, ran) = (Agenda::started(1), Latch::default(), Latch::default());
        unexplored(|| agenda.spawn(gate.waiter()));
        let_workers_rest();
        unexplored(|| {
            agenda.spawn(ran.opener());
            (0..2).for_each(|_| agenda.spawn(|| ()));
        });
        // The worker is let go while the pruner has the first job in hand.
        let release_worker = |_: &Job| {
            gate.open();
            true
        };
        agenda.executor().prune_jobs(|| 0, release_worker);
        ran.wait();
        agenda.finish();
    });
}
