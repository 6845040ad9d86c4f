//! Random calls on a job, against a model that steps through the seconds.

use super::*;

struct Model {
    is_fixed_rate: bool,
    wait: u64,
    planned: u64,
    is_paused: bool,
    is_cancelled: bool,
    starts: Vec<u64>,
}

const CAP: u64 = 24;

impl Model {
    fn run_planned(&mut self, now: u64) {
        if self.planned == now && !self.is_paused && !self.is_cancelled {
            self.starts.push(now);
            self.planned += self.wait;
            if !self.is_fixed_rate {
                self.wait = (2 * self.wait).min(CAP);
            }
        }
    }

    fn set_paused(&mut self, is_paused: bool, now: u64) -> bool {
        if self.is_cancelled || self.is_paused == is_paused {
            return false;
        }
        self.is_paused = is_paused;
        while !is_paused && self.is_fixed_rate && self.planned <= now {
            self.planned += self.wait;
        }
        if !is_paused {
            self.planned = self.planned.max(now);
        }
        true
    }
}

#[test]
fn a_job_does_what_the_model_does() {
    for seed in 0..if cfg!(miri) { 1 } else { 40 } {
        let mut random = fastrand::Rng::with_seed(seed);
        let (is_fixed_rate, wait, planned) = (random.bool(), random.u64(1..8), random.u64(1..8));
        let (is_paused, is_cancelled, starts) = (false, false, Vec::new());
        let mut model = Model { is_fixed_rate, wait, planned, is_paused, is_cancelled, starts };
        let plan = if is_fixed_rate { every(wait) } else { Repeat::backoff(secs(wait), secs(CAP)) };
        let office = Office::new();
        let job = office.job(plan.first_after(secs(planned)));

        for now in 0..150 {
            office.play_until(now);
            model.run_planned(now);
            // The calls of one second come while the only worker is busy.
            let blocker = block_worker(&office.pool);
            let mut has_extra_run = false;
            for _ in 0..random.usize(0..3) {
                let is_live = !model.is_cancelled;
                let (answer, expected) = match random.u32(0..300) {
                    0..80 => (job.pause(), model.set_paused(true, now)),
                    80..200 => (job.resume(), model.set_paused(false, now)),
                    200..270 => {
                        has_extra_run = true;
                        (job.run_now(), is_live)
                    }
                    270..299 if !has_extra_run => {
                        model.planned = now + random.u64(1..10);
                        (job.task_ref().reschedule_at(office.at(model.planned)), is_live)
                    }
                    299 => {
                        model.is_cancelled = true;
                        (job.cancel(), is_live)
                    }
                    _ => continue,
                };
                assert_eq!(answer, expected, "seed {seed}, second {now}");
            }
            blocker.release();
            model.run_planned(now);
            if has_extra_run && !model.is_cancelled {
                model.starts.push(now);
            }
            assert_eq!(office.play_until(now), model.starts, "seed {seed}, second {now}");
            // Asking lets the job notice a `reschedule`, so half of the time it must do without.
            if random.bool() {
                let is_waiting = !model.is_paused && !model.is_cancelled;
                let next_run = is_waiting.then(|| office.at(model.planned));
                assert_eq!(job.stats().next_run, next_run, "seed {seed}, second {now}");
            }
        }
    }
}
