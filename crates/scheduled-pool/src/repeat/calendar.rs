//! A calendar in progress: which point is next, and when the pool's clock will reach it.
//!
//! Points are times of the wall clock, which can be stepped, while deadlines are times of the
//! monotonic clock. So the point is what counts here, and its deadline is an estimate that each
//! reading of the wall clock may correct.

use std::time::{Duration, SystemTime};

use timer_wheel::front::{NEVER, nanos};

use super::{Missed, Run, Schedule};
use crate::clock::{RawClock, WallReading};
use crate::cron::Calendar;

/// A point is missed if its run cannot start within this time.
const GRACE: Duration = Duration::from_secs(60);

/// The two clocks are not read at one instant, so a difference this small is not taken for a step.
const NOISE: Duration = Duration::from_millis(1);

/// After a larger step back, the calendar starts afresh.
const LARGEST_STEP_BACK: Duration = Duration::from_secs(24 * 3600).saturating_add(NOISE);

pub(crate) struct CalendarSchedule {
    calendar: Calendar,
    missed: Missed,
    /// The time that the first point had to come after.
    first: u64,
    /// Every point up to here has been run or passed over.
    done_until: SystemTime,
    /// The point of the next run, if there is one.
    point: Option<SystemTime>,
    deadline: u64,
    /// Whether the next run has been moved, so that `deadline` counts and `point` does not.
    is_moved: bool,
    /// The latest reading of the clocks.
    now: WallReading,
    /// The latest time that the wall clock is thought to have shown.
    high_water: SystemTime,
    /// When the latest run started.
    started: SystemTime,
    runs: u64,
}

impl CalendarSchedule {
    pub(super) fn new(calendar: Calendar, missed: Missed, first: u64, clock: &RawClock) -> Self {
        let now = clock.read_wall();
        let mut schedule = Self {
            calendar,
            missed,
            first,
            done_until: now.at(first),
            point: None,
            deadline: NEVER,
            is_moved: false,
            now,
            high_water: now.system_time,
            started: now.system_time,
            runs: 0,
        };
        schedule.find_point();
        schedule
    }

    /// Reads the clocks, and starts afresh if the wall clock has been set far back.
    fn read(&mut self, clock: &RawClock) {
        let now = clock.read_wall();
        // The first of these is what the wall clock would show if it had not been stepped.
        self.high_water = self.high_water.max(self.now.at(now.time)).max(now.system_time);
        self.now = now;
        if elapsed(now.system_time, self.high_water) > LARGEST_STEP_BACK {
            (self.high_water, self.started) = (now.system_time, now.system_time);
            self.done_until = now.at(self.first.max(now.time));
            self.find_point();
        }
    }

    fn pass_over(&mut self, until: SystemTime) {
        self.done_until = self.done_until.max(until);
    }

    /// Aims at the first point that is not done, unless the next run has been moved.
    fn find_point(&mut self) {
        if !self.is_moved {
            self.point = self.calendar.next_after(self.done_until).filter(|_| self.first < NEVER);
            self.deadline = self.estimate();
        }
    }

    fn estimate(&self) -> u64 {
        self.point.map_or(NEVER, |point| self.now.time_of(point))
    }

    fn correct_deadline(&mut self) {
        let estimate = self.estimate();
        if !self.is_moved && estimate.abs_diff(self.deadline) > nanos(NOISE) {
            self.deadline = estimate;
        }
    }

    fn passed_point(&self) -> Option<SystemTime> {
        self.point.filter(|&point| point <= self.now.system_time)
    }

    /// Applies the policy to the points that have passed without a run.
    fn drop_missed_points(&mut self) {
        let (Some(point), now) = (self.passed_point(), self.now.system_time) else { return };
        match self.missed {
            Missed::Once => self.point = self.calendar.last_until(point, now).or(Some(point)),
            Missed::Skip | Missed::Delay if elapsed(point, now) >= GRACE => {
                self.pass_over(now - GRACE);
                self.find_point();
            }
            _ => {}
        }
    }
}

impl Schedule for CalendarSchedule {
    fn deadline(&self) -> u64 {
        self.deadline
    }

    fn move_to(&mut self, deadline: u64) {
        (self.deadline, self.is_moved) = (deadline, true);
    }

    fn start_run(&mut self, clock: &RawClock) -> Option<Run> {
        self.read(clock);
        let system_time = if self.is_moved {
            self.is_moved = false;
            self.now.at(self.deadline)
        } else {
            self.drop_missed_points();
            self.correct_deadline();
            let Some(point) = self.passed_point() else {
                // Even by less than `NOISE`, or the same deadline would come again at once.
                self.deadline = self.estimate();
                return None;
            };
            point
        };
        self.pass_over(system_time);
        self.started = self.now.system_time;
        let (due, timeline) = (self.deadline.min(self.now.time), *clock.timeline());
        Some(Run { number: self.runs, due, timeline, system_time: system_time.into() })
    }

    fn end_run(&mut self, was_made: bool, clock: &RawClock) {
        self.runs += u64::from(was_made);
        self.read(clock);
        if matches!(self.missed, Missed::Skip | Missed::Delay) {
            let now = self.now.system_time;
            if self.calendar.next_after(self.started).is_some_and(|point| point <= now) {
                self.pass_over(now);
            }
        }
        self.find_point();
        if !self.is_moved {
            self.drop_missed_points();
            self.deadline = self.estimate();
        }
    }

    fn start_extra_run(&mut self, due: u64, clock: &RawClock) -> Run {
        self.read(clock);
        self.started = self.now.system_time;
        Run::new(self.runs, due, clock)
    }

    fn end_extra_run(&mut self, was_made: bool, clock: &RawClock) {
        self.end_run(was_made, clock);
    }

    fn resume(&mut self, time: u64, clock: &RawClock) {
        self.read(clock);
        self.is_moved &= self.deadline > time;
        self.pass_over(self.now.at(time));
        self.find_point();
    }

    fn follows_wall_clock(&self) -> bool {
        true
    }

    fn check_wall_clock(&mut self, clock: &RawClock) {
        self.read(clock);
        self.correct_deadline();
    }
}

/// Zero if `to` is the earlier.
fn elapsed(from: SystemTime, to: SystemTime) -> Duration {
    to.duration_since(from).unwrap_or_default()
}
