//! Places an expression's matches on the time line.
//!
//! When a zone's offset changes, local time either skips a *gap* or passes twice through a *fold*.
//! Points are whole seconds, and so is every time that the private functions here take.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::error::CronError;
use super::expression::Expression;
use super::zone;

/// The Unix times of 0001-01-03 and 5000-01-03. In any zone, croner can search from the first, and
/// finds nothing after the second.
const EARLIEST: i64 = -62_135_424_000;
const LATEST: i64 = 95_617_756_800;

const ONE_SECOND: SignedDuration = SignedDuration::from_secs(1);

/// The Gregorian calendar repeats after 400 years, and with it a zone's yearly rule. If all of an
/// expression's matches fall into gaps for that long, they always will.
const GREGORIAN_CYCLE: SignedDuration = SignedDuration::from_hours(146_097 * 24);

/// The points that a cron expression names in a time zone. Clones share their memory.
#[derive(Clone, Debug)]
pub(crate) struct Calendar {
    expression: Arc<Expression>,
    zone: TimeZone,
}

impl Calendar {
    /// Checks both texts, and that the calendar has a point still to come.
    pub(crate) fn parse(expression: &str, zone: &str) -> Result<Self, CronError> {
        let calendar =
            Self { expression: Arc::new(Expression::parse(expression)?), zone: zone::find(zone)? };
        if calendar.next_after(SystemTime::now()).is_none() {
            let cause = "it never comes, because the zone's clocks skip its hour on all its days";
            return Err(CronError::new("cron expression", expression, cause));
        }
        Ok(calendar)
    }

    /// The first point strictly after `time`. There is none after the year 4999.
    pub(crate) fn next_after(&self, time: SystemTime) -> Option<SystemTime> {
        system_time(self.next_second(unix_second(time))?)
    }

    /// The last point that is strictly after `after` and no later than `until`.
    pub(crate) fn last_until(&self, after: SystemTime, until: SystemTime) -> Option<SystemTime> {
        let mut end = unix_second(until);
        let mut last = self.next_second(unix_second(after)).filter(|&point| point <= end)?;
        // Bisect: `last` is always a point, and there is none between `end` and `until`. That
        // takes under 40 searches, and cannot disagree with `next_after` about gaps and folds.
        while last < end {
            let middle = last + (end - last) / 2;
            match self.next_second(middle) {
                Some(point) if point <= end => last = point,
                _ => end = middle,
            }
        }
        system_time(last)
    }

    fn next_second(&self, after: i64) -> Option<i64> {
        let after = Timestamp::from_second(after).ok()?;
        let point = if self.expression.names_its_times {
            self.next_named_time(after)
        } else {
            self.next_local_match(after)
        };
        point.map(Timestamp::as_second)
    }

    /// A named time comes once: in the first pass of a fold, and at the end of a gap.
    fn next_named_time(&self, after: Timestamp) -> Option<Timestamp> {
        let local = self.zone.to_datetime(after);
        let start = match self.offsets(local) {
            // `after` is in the second pass, so all the times in this fold have had their turn.
            AmbiguousOffset::Fold { before, .. } if before != self.zone.to_offset(after) => {
                let first_pass = before.to_timestamp(local).ok()?;
                before.to_datetime(self.next_transition(first_pass)?)
            }
            // The second is added in civil time, so that a gap which begins then is searched too.
            _ => local.checked_add(ONE_SECOND).ok()?,
        };
        let found = self.expression.first_from(start)?;
        match self.offsets(found) {
            AmbiguousOffset::Unambiguous { offset } => offset.to_timestamp(found).ok(),
            AmbiguousOffset::Fold { before, .. } => before.to_timestamp(found).ok(),
            // Read with the new offset, a skipped time is an instant shortly before the change.
            AmbiguousOffset::Gap { after, .. } => {
                self.next_transition(after.to_timestamp(found).ok()?)
            }
        }
    }

    /// Any other expression comes whenever the local time matches.
    ///
    /// Between two transitions the offset is constant, so the first match in civil time is the
    /// first on the time line. If a transition comes before that match, the search starts again
    /// from there with the new offset, which leaves out a gap and repeats a fold.
    fn next_local_match(&self, after: Timestamp) -> Option<Timestamp> {
        let mut start = after.checked_add(ONE_SECOND).ok()?;
        while start.duration_since(after) <= GREGORIAN_CYCLE {
            let offset = self.zone.to_offset(start);
            let found = self.expression.first_from(offset.to_datetime(start))?;
            let point = offset.to_timestamp(found).ok()?;
            match self.next_transition(start) {
                Some(transition) if transition <= point => start = transition,
                _ => return Some(point),
            }
        }
        None
    }

    fn offsets(&self, local: DateTime) -> AmbiguousOffset {
        self.zone.to_ambiguous_timestamp(local).offset()
    }

    fn next_transition(&self, after: Timestamp) -> Option<Timestamp> {
        Some(self.zone.following(after).next()?.timestamp())
    }
}

/// Rounds down to a whole second, and clamps to the years that can be searched.
fn unix_second(time: SystemTime) -> i64 {
    let second = match time.duration_since(UNIX_EPOCH) {
        Ok(since) => i128::from(since.as_secs()),
        Err(error) => {
            let before = error.duration();
            -i128::from(before.as_secs()) - i128::from(before.subsec_nanos() > 0)
        }
    };
    second.clamp(EARLIEST.into(), LATEST.into()) as i64
}

fn system_time(unix_second: i64) -> Option<SystemTime> {
    let distance = Duration::from_secs(unix_second.unsigned_abs());
    if unix_second < 0 {
        UNIX_EPOCH.checked_sub(distance)
    } else {
        UNIX_EPOCH.checked_add(distance)
    }
}
