//! Pause, resume, run-now and cancel, against each other and against a running body.

use std::thread;

use scheduled_pool::{Status, current};

use super::*;

#[test]
fn a_paused_fixed_rate_owes_nothing_and_keeps_its_grid() {
    let office = Office::new();
    let job = office.job(every(10));
    office.play_until(15);
    assert_eq!([job.resume(), job.pause(), job.pause()], [false, true, false]);
    office.play_until(50);
    assert_eq!((job.stats().is_paused, job.stats().next_run), (true, None));
    assert_eq!((office.pool.stats().pending, office.pool.stats().overdue), (1, NOW));
    assert_eq!([job.resume(), job.resume()], [true, false]);
    assert_eq!(job.stats().next_run, Some(office.at(60)));
    assert_eq!(office.play_until(70), [0, 10, 60, 70]);
}

#[test]
fn a_resumed_delay_goes_on_at_its_time_or_at_once() {
    let office = Office::new();
    let job = office.job(Repeat::fixed_delay(secs(10)));
    for (pause, resume) in [(2, 5), (12, 33)] {
        office.play_until(pause);
        job.pause();
        office.play_until(resume);
        job.resume();
    }
    assert_eq!(office.play_until(45), [0, 10, 33, 43]);
    assert_eq!(office.pool.stats().lateness.quantile(1.0), NOW);
}

#[test]
fn run_now_moves_no_planned_run_and_advances_no_back_off() {
    let (office, numbers) = (Office::new(), Log::new());
    let log = numbers.clone();
    let job = office.job_with(Repeat::backoff(secs(10), HOUR), move |run| log.push(run.number()));
    office.play_until(3);
    assert!(job.run_now());
    assert_eq!(office.play_until(70), [0, 3, 10, 30, 70]);
    assert_eq!(numbers.entries(), [0, 1, 2, 3, 4]);
}

#[test]
fn calls_before_the_run_share_it_and_pause_does_not_withdraw_it() {
    let office = Office::new();
    let job = office.job(every(10).first_after(secs(10)));
    let blocker = block_worker(&office.pool);
    assert_eq!([job.run_now(), job.run_now(), job.pause(), job.run_now()], [true; 4]);
    blocker.release();
    assert_eq!(office.play_until(50), [0]);
    assert!(job.run_now());
    assert_eq!(office.play_until(100), [0, 50]);
}

#[test]
fn run_now_adds_to_a_planned_run_that_is_waiting() {
    let office = Office::new();
    let blocker = block_worker(&office.pool);
    office.job(every(10)).run_now();
    blocker.release();
    assert_eq!(office.play_until(10), [0, 0, 10]);
}

#[test]
fn run_now_during_a_run_adds_one_after_it() {
    let office = Office::new();
    let (job, gate) = office.running_job(every(10));
    office.clock.jump(secs(3));
    assert!(job.run_now() && job.run_now());
    gate.open();
    assert_eq!(office.play_until(10), [0, 3, 10]);
}

#[test]
fn a_planned_run_waits_for_an_extra_one_that_overlaps_it() {
    let office = Office::new();
    let clock = office.clock.clone();
    let body = move |run: &Run| clock.jump(secs(if run.number() == 1 { 4 } else { 0 }));
    let job = office.job_with(every(10), body);
    office.play_until(8);
    job.run_now();
    assert_eq!(office.play_until(20), [0, 8, 12, 20]);
}

#[test]
fn pause_during_a_run_lets_it_finish() {
    let office = Office::new();
    let (job, gate) = office.running_job(every(10));
    assert!(job.pause());
    gate.open();
    assert_eq!(office.play_until(100), [0]);
    assert_eq!((job.stats().runs, job.task_ref().status()), (1, Status::Pending));
}

#[test]
fn a_pause_that_begins_and_ends_within_a_run_leaves_nothing_owed() {
    let office = Office::new();
    let (job, gate) = office.running_job(every(10));
    job.pause();
    office.clock.jump(secs(35));
    job.resume();
    gate.open();
    assert_eq!(office.play_until(40), [0, 40]);
}

#[test]
fn pause_withdraws_a_planned_run_that_waits_for_a_worker() {
    let office = Office::new();
    let blocker = block_worker(&office.pool);
    let job = office.job(every(10));
    office.clock.jump(secs(5));
    job.pause();
    assert_eq!(office.pool.stats().overdue, NOW);
    blocker.release();
    assert_eq!(office.play_until(100), []);
}

#[test]
fn cancel_during_a_run_beats_run_now() {
    let office = Office::new();
    let (job, gate) = office.running_job(every(10));
    assert_eq!(
        [job.run_now(), job.cancel(), job.cancel(), job.run_now()],
        [true, true, false, false]
    );
    gate.open();
    assert_eq!(office.play_until(100), [0]);
    assert_eq!((job.task_ref().status(), job.stats().runs), (Status::Cancelled, 1));
}

#[test]
fn an_ended_job_refuses_everything() {
    for is_paused in [false, true] {
        let office = Office::new();
        let job = office.job(every(10).first_after(HOUR));
        if is_paused {
            job.pause();
        }
        assert!(job.cancel());
        assert_eq!([job.pause(), job.resume(), job.run_now(), job.cancel()], [false; 4]);
        assert_eq!((job.name(), job.stats().next_run), ("job", None));
    }
}

#[test]
fn a_job_finds_and_pauses_itself_in_its_first_run() {
    let office = Office::new();
    office.job_with(every(10), |_| assert!(current::pool().unwrap().jobs()[0].pause()));
    assert_eq!(office.play_until(100), [0]);
    assert_eq!(office.pool.stats().panics, 0);
}

#[test]
fn reschedule_moves_the_plan_but_does_not_end_a_pause() {
    let office = Office::new();
    let job = office.job(every(10));
    office.play_until(1);
    assert!(job.task_ref().reschedule(secs(2)));
    assert_eq!(job.stats().next_run, Some(office.at(3)));
    office.play_until(14);
    job.pause();
    assert!(job.task_ref().reschedule(secs(1)));
    office.play_until(30);
    job.resume();
    assert_eq!(office.play_until(35), [0, 3, 13, 35]);
    assert_eq!(office.pool.stats().runs, 4);
}

#[test]
fn a_paused_job_can_be_put_off_for_good() {
    let office = Office::new();
    let delay = Repeat::fixed_delay(secs(10)).first_after(secs(10));
    for plan in [every(10).first_after(secs(10)), delay] {
        let job = office.job(plan);
        assert!(job.pause() && job.task_ref().reschedule(Duration::MAX) && job.resume());
        assert_eq!(job.task_ref().remaining(), Some(Duration::MAX));
    }
    assert_eq!(office.play_until(100), [0_u64; 0]);
}

#[test]
fn reschedule_does_not_put_off_a_run_now_that_waits_for_a_worker() {
    let office = Office::new();
    let job = office.job(every(10));
    office.play_until(1);
    let blocker = block_worker(&office.pool);
    assert!(job.run_now());
    assert!([20, 30].into_iter().all(|delay| job.task_ref().reschedule(secs(delay))));
    blocker.release();
    assert_eq!(office.play_until(45), [0, 1, 31, 41]);
}

#[test]
fn reschedule_during_a_run_and_run_now_both_hold() {
    let office = Office::new();
    let (job, gate) = office.running_job(every(10));
    assert!(job.task_ref().reschedule(secs(25)) && job.run_now());
    gate.open();
    assert_eq!(office.play_until(35), [0, 0, 25, 35]);
}

#[test]
fn of_a_reschedule_and_a_resume_during_one_run_the_later_has_the_last_word() {
    for (resumes_last, starts) in [(true, [0, 41]), (false, [0, 36])] {
        let office = Office::new();
        let (job, gate) = office.running_job(every(10));
        assert!(job.task_ref().reschedule(secs(1)) && job.pause());
        office.clock.jump(secs(35));
        assert!(job.resume());
        if !resumes_last {
            assert!(job.task_ref().reschedule(secs(1)));
        }
        gate.open();
        assert_eq!(office.play_until(45), starts);
    }
}

#[test]
fn no_run_now_is_lost_among_threads_that_pause_and_resume() {
    let pool = ScheduledPool::new(2);
    let (sender, runs) = std::sync::mpsc::channel();
    let plan = Repeat::fixed_rate(HOUR).first_after(HOUR);
    let job = pool.add_job("job", plan, move |run| Ok(sender.send(run.number())?)).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| (0..2_000).for_each(|_| assert!(job.pause() && job.resume())));
        for number in 0..500 {
            assert!(job.run_now());
            assert_eq!(runs.recv_timeout(PATIENCE), Ok(number));
        }
    });
    pool.shutdown_and_wait();
    assert_eq!((job.stats().runs, pool.stats().runs), (500, 500));
}
