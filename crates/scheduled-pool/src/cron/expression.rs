//! A whole expression: which fields it has, how they combine, and its matches in civil time.

use croner::Cron;
use croner::parser::CronParser;
use jiff::civil::{self, DateTime};

use super::error::CronError;
use super::field::{DAY, HOUR, MINUTE, MONTH, SECOND, WEEKDAY, number};

const MAX_BYTES: usize = 1024;

/// The first year without matches: croner gives up there.
const END_YEAR: i16 = croner::YEAR_UPPER_LIMIT as i16;

#[derive(Debug)]
pub(super) struct Expression {
    cron: Cron,
    /// Whether the hour and the minute are free of `*` and steps. That decides what happens when
    /// the clocks change.
    pub(super) names_its_times: bool,
}

impl Expression {
    pub(super) fn parse(text: &str) -> Result<Self, CronError> {
        let invalid = |cause: &str| CronError::new("cron expression", text, cause);
        let fields = split(text).map_err(|cause| invalid(&cause))?;
        let has_seconds = fields.len() == 6;
        let (second, rest) =
            if has_seconds { (fields[0], &fields[1..]) } else { ("0", &fields[..]) };
        let (minute, hour, day, month, weekday) = (rest[0], rest[1], rest[2], rest[3], rest[4]);

        // The last field goes first. If it is really a command after five fields, the others are
        // all one place off, and an error in one of them would only mislead.
        let weekdays = WEEKDAY.normalize(weekday)?;
        let numbers = [
            SECOND.normalize(second)?,
            MINUTE.normalize(minute)?,
            HOUR.normalize(hour)?,
            DAY.normalize(day)?,
            MONTH.normalize(month)?,
            weekdays,
        ];

        let restricts = |field| !matches!(field, "*" | "?" | "*/1");
        if has_seconds && restricts(day) && restricts(weekday) {
            return Err(invalid(
                "the day-of-month and day-of-week fields are both restricted, which in six fields \
                 means \"or\" to crontab's users and \"and\" to Spring's; put `?` in one of them, \
                 and write the first Monday of a month as `MON#1`",
            ));
        }
        // crontab's rule: a day must match both day fields if one of them begins with `*`, even
        // as `*/2`, and otherwise either will do.
        let must_match_both = day.starts_with(['*', '?']) || weekday.starts_with(['*', '?']);
        let cron = CronParser::builder()
            .dom_and_dow(must_match_both)
            .build()
            .parse(&numbers.join(" "))
            .map_err(|error| invalid(&error.to_string()))?;
        let expression = Self {
            cron,
            names_its_times: !minute.contains(['*', '/']) && !hour.contains(['*', '/']),
        };

        // Within a century, dates and weekdays repeat every 28 years. A search of the last 28
        // therefore finds a match if there is any, and otherwise ends soon.
        let last_cycle = civil::date(END_YEAR - 28, 1, 1).at(0, 0, 0, 0);
        if expression.first_from(last_cycle).is_none() {
            return Err(invalid(
                "it never comes, because no month in the month field has a day that matches the \
                 day-of-month field",
            ));
        }
        Ok(expression)
    }

    /// The first match at or after `start`, which is a whole second.
    pub(super) fn first_from(&self, start: DateTime) -> Option<DateTime> {
        if start.year() >= END_YEAR {
            return None;
        }
        let found = self.cron.find_next_occurrence(&start, true).ok();
        found.filter(|time| time.year() < END_YEAR)
    }
}

/// Splits `text` into five or six fields, or says why it cannot.
fn split(text: &str) -> Result<Vec<&str>, String> {
    if text.len() > MAX_BYTES {
        return Err("it is longer than 1,024 bytes".into());
    }
    let fields: Vec<_> = text.split_whitespace().collect();
    match fields[..] {
        [] => Err("it is empty; expected five fields, six with seconds first, or a macro".into()),
        [first, ..] if first.contains("TZ=") => {
            Err("a `CRON_TZ=` or `TZ=` prefix is not supported; pass the zone on its own".into())
        }
        [name, ref rest @ ..] if name.starts_with('@') => {
            let expansion = expand(name)?;
            if !rest.is_empty() {
                return Err("nothing may follow a macro, not even a command".into());
            }
            split(expansion)
        }
        [_, _, _, _, _, last] if is_year(last) => Err(NO_YEARS.into()),
        [_, _, _, _, _, _, last] if is_year(last) || last.starts_with(['*', '?']) => {
            Err(NO_YEARS.into())
        }
        _ if matches!(fields.len(), 5 | 6) => Ok(fields),
        _ => Err(format!(
            "expected five fields, or six with seconds first, and no command; found {}",
            fields.len()
        )),
    }
}

const NO_YEARS: &str = "a year field is not supported; use five fields, or six with seconds first";

fn is_year(field: &str) -> bool {
    matches!(field.get(..4).and_then(number), Some(1000..))
}

/// The five fields that a macro stands for.
fn expand(name: &str) -> Result<&'static str, &'static str> {
    match name.to_ascii_lowercase().as_str() {
        "@yearly" | "@annually" => Ok("0 0 1 1 *"),
        "@monthly" => Ok("0 0 1 * *"),
        "@weekly" => Ok("0 0 * * 0"),
        "@daily" | "@midnight" => Ok("0 0 * * *"),
        "@hourly" => Ok("0 * * * *"),
        "@reboot" => Err("@reboot names no time; run the task once when the program starts"),
        "@every" => Err("@every is no calendar; repeat the task at a fixed rate"),
        _ => Err(
            "unknown macro; use @yearly, @annually, @monthly, @weekly, @daily, @midnight or @hourly",
        ),
    }
}
