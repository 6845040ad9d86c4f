//! What each public call costs. `benches/compare` sets the pool against other libraries instead.
//!
//! ```sh
//! cargo bench -p benches                # all of them
//! cargo bench -p benches -- timers/     # one group
//! cargo bench -p benches -- --test      # only check that they run
//! ```

mod fixtures;
mod futures;
mod hooks;
mod lower;
mod manage;
mod repeat;
mod running;
mod timers;

use std::time::Duration;

use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .sample_size(20)
        .configure_from_args();
    for group in [
        timers::bench,
        running::bench,
        repeat::bench,
        futures::bench,
        hooks::bench,
        manage::bench,
        lower::wheel,
        lower::driver,
        lower::executor,
    ] {
        group(&mut criterion);
    }
    criterion.final_summary();
}
