//! Calendars in series, jobs and intervals. The points themselves are tested beside the parser.

use std::time::{SystemTime, UNIX_EPOCH};

use scheduled_pool::{Clock, Invocation, Missed, Next, Status};

use super::*;

const H: u64 = 3600;
const DAY: u64 = 24 * H;

/// So many seconds after midnight of 10 January 2030, UTC.
fn wall(seconds: u64) -> SystemTime {
    UNIX_EPOCH + secs(1_894_233_600 + seconds)
}

fn second_of(run: &Run) -> u64 {
    run.system_time().duration_since(wall(0)).unwrap().as_secs()
}

fn hourly() -> Repeat {
    Repeat::cron("@hourly", "UTC").unwrap()
}

/// An office at `wall(now)` with a job on `plan`, and the log of that job's points.
fn office_at(now: u64, plan: Repeat) -> (Office, Job, Log<u64>) {
    let (office, points) = (Office::new(), Log::new());
    office.clock.set_system_time(wall(now));
    let log = points.clone();
    let job = office.job_with(plan, move |run| log.push(second_of(run)));
    (office, job, points)
}

#[test]
fn the_first_run_is_at_the_first_point_after_the_first_delay() {
    for (delay, first) in [(0, H), (H - 1, H), (H, 2 * H)] {
        let (office, _, points) = office_at(0, hourly().first_after(secs(delay)).jitter(1.0));
        assert_eq!(office.play_until(first + H), [first, first + H]);
        assert_eq!(points.entries(), [first, first + H]);
    }
}

#[test]
fn checks_of_the_wall_clock_show_nowhere() {
    let seen = Log::new();
    let log = seen.clone();
    let office = Office::with(ScheduledPool::builder().decorate(move |info| {
        log.push(info.deadline());
        let log = log.clone();
        move |run: Invocation<'_>| {
            log.push(None);
            run.call();
        }
    }));
    office.clock.set_system_time(wall(0));
    let series = office.pool.schedule_repeating(hourly(), |_| ()).unwrap();
    office.play_until(H / 2);
    let stats = office.pool.stats();
    assert_eq!((stats.pending, stats.runs, stats.lateness.count()), (1, 0, 0));
    assert_eq!(seen.entries(), [Some(office.at(H))]);

    let _blocker = block_worker(&office.pool);
    office.clock.jump(secs(H / 4));
    assert_eq!((series.remaining(), office.pool.stats().overdue), (Some(secs(H / 4)), NOW));
    office.clock.jump(secs(H / 2));
    assert_eq!((series.status(), office.pool.stats().overdue), (Status::Pending, secs(H / 4)));
}

#[test]
fn a_step_forward_is_noticed_within_a_minute() {
    let (office, job, _) = office_at(0, hourly());
    office.clock.set_system_time(wall(H - 100));
    office.play_until(60);
    assert_eq!(job.task_ref().remaining(), Some(secs(40)));
    assert_eq!(office.play_until(100 + H), [100, 100 + H]);
}

#[test]
fn a_step_back_at_the_last_moment_makes_no_early_run() {
    let (office, job, _) = office_at(H - 10, hourly());
    office.clock.set_system_time(wall(H - 500));
    assert_eq!(office.play_until(499), []);
    assert_eq!((office.pool.stats().runs, job.stats().next_run), (0, Some(office.at(500))));
    assert_eq!(office.play_until(500), [500]);
}

#[test]
fn no_point_runs_twice_unless_the_clock_goes_back_more_than_a_day() {
    let start = 2 * DAY;
    for (step, next) in [(2 * H, start + 2 * H), (DAY, start + 2 * H), (DAY + 600, DAY + H)] {
        let (office, _, points) = office_at(start, hourly());
        office.play_until(H);
        office.clock.set_system_time(wall(start + H - step));
        office.play_until(2 * H + DAY);
        assert_eq!(points.entries()[..2], [start + H, next]);
    }
}

#[test]
fn points_that_a_stall_or_a_suspend_has_missed_follow_the_policy() {
    let cases: [(_, _, &[u64]); 5] = [
        (hourly(), 600, &[3, 4]),
        (hourly().missed(Missed::Burst), 600, &[1, 2, 3, 4]),
        (hourly().missed(Missed::Skip), 600, &[4]),
        (hourly().missed(Missed::Delay), 600, &[4]),
        (hourly().missed(Missed::Skip), 0, &[3, 4]),
    ];
    for (plan, late, hours) in cases {
        for is_suspend in [false, true] {
            let (office, _, points) = office_at(0, plan.clone());
            if is_suspend {
                office.clock.set_system_time(wall(3 * H + late));
            } else {
                office.clock.jump(secs(3 * H + late));
            }
            office.clock.advance(HOUR);
            assert_eq!(points.entries().iter().map(|point| point / H).collect::<Vec<_>>(), hours);
        }
    }
}

#[test]
fn points_that_pass_during_a_run_follow_the_policy() {
    let long = 3 * H + 10;
    let cases: [(_, &[u64]); 3] = [
        (Missed::Once, &[H, long, 4 * H]),
        (Missed::Burst, &[H, long, long, 4 * H]),
        (Missed::Skip, &[H, 4 * H]),
    ];
    for (policy, starts) in cases {
        let office = Office::new();
        office.clock.set_system_time(wall(0));
        let clock = office.clock.clone();
        office.job_with(hourly().missed(policy), move |run| {
            clock.jump(secs(if run.number() == 0 { long - H } else { 0 }));
        });
        assert_eq!(office.play_until(4 * H), starts);
    }
}

#[test]
fn reschedule_moves_one_run_whatever_the_wall_clock_does() {
    let (office, job, _) = office_at(0, hourly());
    assert!(job.task_ref().reschedule(secs(H + 600)));
    office.clock.set_system_time(wall(300));
    assert_eq!(office.play_until(2 * H), [H + 600, 2 * H - 300]);
}

#[test]
fn after_moves_one_run_and_stop_ends_the_series() {
    let office = Office::new();
    office.clock.set_system_time(wall(0));
    let mut seconds = Vec::new();
    let series = office.pool.schedule_repeating(hourly(), move |run| {
        seconds.push(second_of(run));
        match run.number() {
            0 => Next::After(secs(300)),
            1 => Next::Continue,
            _ => Next::Stop(seconds.clone()),
        }
    });
    office.play_until(2 * H);
    assert_eq!(series.unwrap().join().unwrap(), [H, H + 300, 2 * H]);
    assert_eq!(office.clock.next_deadline(), None);
}

#[test]
fn a_paused_calendar_owes_nothing_and_needs_no_checks() {
    let (office, job, _) = office_at(0, hourly().missed(Missed::Burst));
    assert!(job.run_now() && job.pause());
    office.play_until(3 * H);
    assert_eq!(office.clock.next_deadline(), None);
    job.resume();
    office.clock.set_system_time(wall(3 * H + 600));
    assert_eq!(office.play_until(4 * H), [0, 4 * H - 600]);
}

#[test]
fn a_calendar_without_another_point_never_fires_and_holds_up_nothing() {
    let (office, job, _) = office_at(0, hourly());
    office.pool.set_run_periodic_after_shutdown(true);
    let endless = office.job(hourly().first_after(Duration::MAX));
    office.clock.set_system_time(UNIX_EPOCH + secs(4_000 * 365 * DAY));
    office.play_until(H);
    for job in [job, endless] {
        assert_eq!((job.stats().next_run, job.task_ref().remaining()), (None, Some(Duration::MAX)));
    }
    office.pool.shutdown();
    assert!(office.pool.wait_terminated(PATIENCE));
}

#[test]
fn retry_makes_its_attempts_at_the_points() {
    let office = Office::new();
    office.clock.set_system_time(wall(0));
    let task =
        office.pool.retry(hourly(), 2.try_into().unwrap(), |run| Err::<(), _>(second_of(run)));
    office.play_until(2 * H);
    assert_eq!(task.unwrap().join().unwrap(), Err(2 * H));
}

#[test]
fn an_interval_ticks_at_the_points_across_steps() {
    let manual = ManualClock::new();
    manual.set_system_time(wall(0));
    let mut interval = Clock::from(manual.clone()).interval(hourly()).unwrap();
    let mut tick_from = |now| {
        manual.set_system_time(wall(now));
        let start = manual.now();
        let run = manual.block_on(interval.tick());
        (second_of(&run), (manual.now() - start).as_secs())
    };
    assert_eq!(tick_from(H - 100), (H, 100));
    assert_eq!(tick_from(0), (2 * H, 2 * H));
    assert_eq!(tick_from(5 * H + 600), (5 * H, 0));
}

#[test]
fn by_the_systems_clock_no_run_starts_before_its_point() {
    let pool = ScheduledPool::new(1);
    let plan = Repeat::cron("* * * * * *", "UTC").unwrap();
    let series =
        pool.schedule_repeating(plan, |run| Next::Stop((run.system_time(), SystemTime::now())));
    let (point, started) = series.unwrap().join().unwrap();
    assert!(point <= started);
    assert_eq!(point.duration_since(UNIX_EPOCH).unwrap().subsec_nanos(), 0);
}
