//! Checks one field of an expression, and rewrites it in a form that croner cannot misread.

use super::error::{CronError, quote};

/// One of the six fields, with the values that it takes.
#[derive(PartialEq)]
pub(super) struct Field {
    name: &'static str,
    min: u32,
    /// Where `*` ends. The day of the week also takes 7, for Sunday.
    max: u32,
    /// The names of the values from `min` on.
    words: &'static [&'static str],
}

pub(super) const SECOND: Field = Field::new("second field", 0, 59, &[]);
pub(super) const MINUTE: Field = Field::new("minute field", 0, 59, &[]);
pub(super) const HOUR: Field = Field::new("hour field", 0, 23, &[]);
pub(super) const DAY: Field = Field::new("day-of-month field", 1, 31, &[]);
pub(super) const MONTH: Field = Field::new("month field", 1, 12, &MONTHS);
pub(super) const WEEKDAY: Field = Field::new("day-of-week field", 0, 6, &WEEKDAYS);

const MONTHS: [&str; 12] = [
    "JANUARY",
    "FEBRUARY",
    "MARCH",
    "APRIL",
    "MAY",
    "JUNE",
    "JULY",
    "AUGUST",
    "SEPTEMBER",
    "OCTOBER",
    "NOVEMBER",
    "DECEMBER",
];
const WEEKDAYS: [&str; 7] =
    ["SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY"];

impl Field {
    const fn new(name: &'static str, min: u32, max: u32, words: &'static [&'static str]) -> Self {
        Self { name, min, max, words }
    }

    /// Rewrites `text` as a list of numbers and day forms, with no name, `*`, range or step.
    pub(super) fn normalize(&self, text: &str) -> Result<String, CronError> {
        let upper = text.to_ascii_uppercase();
        let list = match upper.as_str() {
            "?" if [DAY, WEEKDAY].contains(self) => "*",
            list => list,
        };
        let items: Result<Vec<_>, _> = list.split(',').map(|item| self.item(item)).collect();
        match items {
            Ok(items) => Ok(items.join(",")),
            Err(cause) => Err(CronError::new(self.name, text, cause)),
        }
    }

    /// Rewrites one item of a list. Here and below, the error is the cause in words.
    fn item(&self, item: &str) -> Result<String, String> {
        if item.is_empty() {
            return Err("the list has an empty item".into());
        }
        // AWS writes six fields with the year last, and always has a `?` among them. Read with
        // seconds first, that `?` is in the hour or the month, so this also catches that mistake.
        if item.contains('?') {
            return Err("`?` must stand alone, as the day of the month or of the week".into());
        }
        if item == "H" || item.starts_with("H/") || item.starts_with("H(") || item.contains('~') {
            return Err("hashed and random values (`H`, `~`) are not supported".into());
        }
        if let Some(form) = self.day_form(item)? {
            return Ok(form);
        }
        let values: Vec<_> = self.values(item)?.map(|value| value.to_string()).collect();
        Ok(values.join(","))
    }

    /// Rewrites `L`, `LW`, `15W`, `5L` or `MON#2`, if the item is one and this field takes it.
    fn day_form(&self, item: &str) -> Result<Option<String>, String> {
        if *self == DAY {
            if item == "L" || item == "LW" {
                return Ok(Some(item.into()));
            }
            if item.starts_with("L-") {
                return Err("an offset from the last day is not supported".into());
            }
            if let Some(day) = item.strip_suffix('W') {
                return Ok(Some(format!("{}W", self.value(day)?)));
            }
        }
        if *self == WEEKDAY {
            if item == "L" {
                return Err("`L` must follow a weekday, as in `5L`".into());
            }
            if let Some((weekday, nth)) = item.split_once('#') {
                let Some(nth @ 1..=5) = number(nth) else {
                    return Err("the number after `#` must be from 1 to 5".into());
                };
                return Ok(Some(format!("{}#{nth}", self.value(weekday)?)));
            }
            if let Some(weekday) = item.strip_suffix('L') {
                return Ok(Some(format!("{}L", self.value(weekday)?)));
            }
        }
        Ok(None)
    }

    /// The values of `*`, `a` or `a-b`, each with or without a step.
    fn values(&self, item: &str) -> Result<impl Iterator<Item = u32>, String> {
        let (range, step) = match item.split_once('/') {
            Some((range, step)) => (range, Some(self.step(step)?)),
            None => (item, None),
        };
        let (first, last) = match range.split_once('-') {
            Some((first, last)) => (self.value(first)?, self.value(last)?),
            None if range == "*" => (self.min, self.max),
            None if step.is_some() => (self.value(range)?, self.max),
            None => (self.value(range)?, self.value(range)?),
        };
        // Sunday is both 0 and 7, so it can begin a range and end one.
        let (first, last) = match (first, last) {
            (7, 0..=6) if *self == WEEKDAY => (0, last),
            (1..=6, 0) if *self == WEEKDAY => (first, 7),
            _ => (first, last),
        };
        if first > last {
            return Err("the range runs backward; write it as two ranges with a comma".into());
        }
        Ok((first..=last).step_by(step.unwrap_or(1)))
    }

    fn step(&self, text: &str) -> Result<usize, String> {
        let size = self.max - self.min + 1;
        match number(text) {
            None => Err(format!("the step {} is not a number", quote(text))),
            Some(0) => Err("the step is zero".into()),
            Some(step) if step > size => {
                Err(format!("the step is larger than the field, which has {size} values"))
            }
            Some(step) => Ok(step as usize),
        }
    }

    /// Reads a number, or a name in full or cut to three letters or more.
    fn value(&self, text: &str) -> Result<u32, String> {
        let min = self.min;
        let max = if *self == WEEKDAY { 7 } else { self.max };
        let named =
            (min..).zip(self.words).find(|(_, word)| text.len() >= 3 && word.starts_with(text));
        if let Some((value, _)) = named {
            return Ok(value);
        }
        match number(text) {
            Some(value) if (min..=max).contains(&value) => Ok(value),
            Some(_) => Err(format!("{} is out of the range {min} to {max}", quote(text))),
            None if text.is_empty() => Err("a value is missing".into()),
            None => {
                let or_name = if self.words.is_empty() { "" } else { " or a name" };
                Err(format!(
                    "expected a number from {min} to {max}{or_name}, found {}",
                    quote(text)
                ))
            }
        }
    }
}

/// Reads digits with no sign. A number that overflows is too large for any field, so it saturates.
pub(super) fn number(text: &str) -> Option<u32> {
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    Some(text.parse().unwrap_or(u32::MAX))
}
