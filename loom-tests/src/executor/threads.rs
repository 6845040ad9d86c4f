//! Joining the threads that the executor has spawned, against their own exits.

use super::*;
use crate::harness::{model, race};

#[test]
fn each_of_two_joiners_returns_only_after_both_threads_have_ended() {
    model(1, || {
        let agenda = Agenda::with_factory(Config::new(2), Box::new(ThreadStart::spawn));
        unexplored(|| while agenda.executor().start_worker(&agenda).unwrap() {});
        agenda.executor().close(&agenda);
        let join = || {
            agenda.executor().join_threads();
            // Each thread holds a clone of the source until it ends.
            assert_eq!((Arc::strong_count(&agenda.0), agenda.0.terminations.get()), (1, 1));
        };
        race(join, join);
    });
}
