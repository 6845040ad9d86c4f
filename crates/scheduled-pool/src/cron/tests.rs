use std::error::Error;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{env, fs, iter};

use jiff::Timestamp;
use jiff::tz::TimeZoneDatabase;

use super::{Calendar, CronError, zone};

const NANOSECOND: Duration = Duration::from_nanos(1);

fn at(text: &str) -> SystemTime {
    let since_epoch = text.parse::<Timestamp>().unwrap().as_duration();
    if since_epoch.is_negative() {
        UNIX_EPOCH - since_epoch.unsigned_abs()
    } else {
        UNIX_EPOCH + since_epoch.unsigned_abs()
    }
}

fn points_after(calendar: &Calendar, start: SystemTime) -> impl Iterator<Item = SystemTime> {
    iter::successors(calendar.next_after(start), |&time| calendar.next_after(time))
}

/// `times` holds a start, and then the points that must follow it.
#[track_caller]
fn assert_points(expression: &str, zone: &str, times: &str) {
    let calendar = Calendar::parse(expression, zone).unwrap();
    let times: Vec<_> = times.split_whitespace().map(at).collect();
    for pair in times.windows(2) {
        assert_eq!(calendar.next_after(pair[0]), Some(pair[1]));
        assert_eq!(calendar.last_until(times[0], pair[1]), Some(pair[1]));
        assert_eq!(calendar.last_until(pair[0], pair[1] - NANOSECOND), None);
    }
}

#[track_caller]
fn assert_refused(expression: &str, zone: &str, words: &[&str]) {
    let message = Calendar::parse(expression, zone).expect_err(expression).to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
    assert!(!message.contains(['\n', '\r', '\u{2028}', '\u{1b}']), "{message}");
    assert!(message.len() < 500, "{message}");
}

#[test]
fn types_can_be_shared() {
    fn shared<T: Clone + Send + Sync + UnwindSafe + RefUnwindSafe>() {}
    shared::<Calendar>();
    shared::<CronError>();
    let _: Box<dyn Error + Send + Sync> = Calendar::parse("", "UTC").unwrap_err().into();
}

#[test]
fn spellings_from_other_schedulers() {
    let points = |expression| {
        let calendar = Calendar::parse(expression, "UTC").unwrap();
        Vec::from_iter(points_after(&calendar, at("2027-01-01T00:00Z")).take(40))
    };
    for (typed, plain) in [
        ("0 9 * jan,July mon-Friday", "0 9 * 1,7 1,2,3,4,5"),
        ("0 9 * SEPT Tues,thurs,WED", "0 9 * 9 2,3,4"),
        ("0 0/15 9 ? * *", "0,15,30,45 9 * * *"),
        ("0 0 9 15 * ?", "0 9 15 * *"),
        ("0 0 9 */1 * MON", "0 9 * * 1"),
        ("*/60 */24 * * *", "0 0 * * *"),
        ("0 0 * * SAT-SUN", "0 0 * * 0,6"),
        ("0 0 * * 6-0", "0 0 * * 0,6"),
        ("0 0 * * 7-1", "0 0 * * 0,1"),
        ("0 0 * * 5-7", "0 0 * * 0,5,6"),
        ("0 0 * * SUN-SUN", "0 0 * * 0"),
        ("0 0 * * MON-SUN", "0 0 * * *"),
        ("0 0 * * 0-7", "0 0 * * *"),
        ("0 0 * * MON/2", "0 0 * * 1,3,5"),
        ("0 0 * * fril", "0 0 * * 5L"),
        ("0 0 * * 7#2,7L", "0 0 * * 0#2,0L"),
        ("0 0 1,L 1 *", "0 0 1,31 1 *"),
        (" 05\t09  01\u{a0}01 *\r\n", "5 9 1 1 *"),
        ("@Midnight\n", "0 0 * * *"),
        ("@annually", "0 0 1 1 *"),
    ] {
        assert_eq!(points(typed), points(plain), "{typed}");
    }
}

#[test]
fn mistakes_name_the_field_and_the_cause() {
    for (expression, field, cause) in [
        ("60 * * * * *", "second", "range"),
        ("*/90 * * * *", "minute", "larger"),
        ("*/99999999999 * * * *", "minute", "larger"),
        ("*/0 * * * *", "minute", "zero"),
        ("/5 * * * *", "minute", "missing"),
        ("1,,2 * * * *", "minute", "empty"),
        ("H/5 * * * *", "minute", "hashed"),
        ("L * * * *", "minute", "number"),
        ("\u{1b}é * * * *", "minute", "number"),
        ("0 5-1 * * *", "hour", "backward"),
        ("0 24 * * *", "hour", "range"),
        ("0 0 0 * *", "day-of-month", "range"),
        ("0 0 L-3 * *", "day-of-month", "last day"),
        ("0 0 32W * *", "day-of-month", "range"),
        ("0 0 * NOV-FEB *", "month", "backward"),
        ("0 12 * * ? *", "month", "`?`"),
        ("0 0 * * FRI-MON", "day-of-week", "backward"),
        ("0 0 * * MON#6", "day-of-week", "1 to 5"),
        ("0 0 * * +MON", "day-of-week", "name"),
        ("0 0 * * L", "day-of-week", "5L"),
        ("0 0 * * MON backup", "day-of-week", "backup"),
        ("0 0 * * * root /bin/backup", "fields", "command"),
        ("0 0 0 1-7 * MON", "day-of-week", "MON#1"),
        ("0 0 0 */2 * MON", "day-of-week", "MON#1"),
        ("0 0 0 * * ? *", "year field", "not supported"),
        ("0 0 1 1 * 2030", "year field", "not supported"),
        ("0 0 30 2 *", "day-of-month", "never"),
        ("0 0 31W 2,4 *", "day-of-month", "never"),
        ("CRON_TZ=UTC 0 0 * * *", "prefix", "zone"),
        ("@every 5m", "@every", "fixed rate"),
        ("@reboot", "@reboot", "no time"),
        ("@daily backup", "macro", "command"),
        ("@often", "macro", "unknown"),
        ("*\n*\u{2028}*", "fields", "found 3"),
        ("", "expression", "empty"),
    ] {
        assert_refused(expression, "UTC", &[field, cause]);
    }
}

#[test]
fn longest_expression() {
    assert!(Calendar::parse(&format!("{:1024}", "@daily"), "UTC").is_ok());
    assert_refused(&format!("{:1025}", "@daily"), "UTC", &["1,024 bytes"]);
}

#[test]
fn zones_are_never_guessed() {
    let long = "é".repeat(10_000);
    for zone in [
        "",
        "+02:00",
        "UTC+2",
        "PST",
        "Berlin",
        "Europe",
        "localtime",
        "LocalTime",
        "Etc/Unknown",
        "Factory",
        "posixrules",
        "right/UTC",
        "../x",
        "/etc/localtime",
        "a\nb",
        &long,
    ] {
        assert_refused("@daily", zone, &["unknown zone"]);
    }
    assert_points("@daily", "europe/BERLIN\n", "2027-07-01T00:00Z 2027-07-02T00:00+02");
    assert_points("@daily", "EST", "2027-07-01T00:00Z 2027-07-01T00:00-05");
}

#[test]
fn system_without_zone_files() {
    let zone = zone::find_in(&TimeZoneDatabase::none(), "Europe/Berlin").unwrap();
    assert_eq!(zone.iana_name(), Some("Europe/Berlin"));
}

#[test]
fn day_fields_combine_as_in_crontab() {
    assert_points("0 0 5 * MON", "UTC", "2027-01-01T00:00Z 2027-01-04T00:00Z 2027-01-05T00:00Z");
    assert_points("0 0 */2 * MON", "UTC", "2027-01-01T00:00Z 2027-01-11T00:00Z 2027-01-25T00:00Z");
    assert_points("0 0 30 2 MON", "UTC", "2027-01-01T00:00Z 2027-02-01T00:00Z");
}

#[test]
fn rare_days() {
    assert_points("0 0 29 2 *", "UTC", "2096-03-01T00:00Z 2104-02-29T00:00Z");
    assert_points(
        "0 0 0 ? 2 MON#5",
        "UTC",
        "2027-01-01T00:00Z 2044-02-29T00:00Z 2072-02-29T00:00Z 2112-02-29T00:00Z",
    );
}

#[test]
fn named_times_in_a_gap_share_its_end() {
    assert_points(
        "0,30 2,3 * * *",
        "Europe/Berlin",
        "2027-03-28T01:59:59+01 2027-03-28T03:00+02 2027-03-28T03:30+02",
    );
    assert_points(
        "0 12 * * *",
        "Pacific/Apia",
        "2011-12-29T12:00-10 2011-12-31T00:00+14 2011-12-31T12:00+14",
    );
}

#[test]
fn named_time_in_a_fold_comes_once() {
    assert_points(
        "30 2 * * *",
        "Europe/Berlin",
        "2027-10-31T02:10+02 2027-10-31T02:30+02 2027-11-01T02:30+01",
    );
    assert_points("30 2 * * *", "Europe/Berlin", "2027-10-31T02:10+01 2027-11-01T02:30+01");
}

#[test]
fn wildcard_follows_the_local_time() {
    assert_points(
        "@hourly",
        "Europe/Berlin",
        "2027-10-31T01:30+02 2027-10-31T02:00+02 2027-10-31T02:00+01 2027-10-31T03:00+01",
    );
    assert_points("*/30 2 * * *", "Europe/Berlin", "2027-03-28T00:00+01 2027-03-29T02:00+02");
}

#[test]
fn every_match_in_a_gap() {
    assert_refused("* 2 * 3 SUNL", "Europe/Berlin", &["never comes"]);
}

#[test]
fn billions_of_missed_points() {
    let calendar = Calendar::parse("* * * * * *", "Europe/Berlin").unwrap();
    let last = calendar.last_until(UNIX_EPOCH, at("2127-01-01T00:00:00.5Z"));
    assert_eq!(last, Some(at("2127-01-01T00:00Z")));
}

#[test]
fn fractions_of_a_second_before_1970() {
    assert_points(
        "* * * * * *",
        "UTC",
        "1969-12-31T23:59:58.5Z 1969-12-31T23:59:59Z 1970-01-01T00:00Z",
    );
}

#[test]
fn extreme_times() {
    let furthest = |step: fn(&SystemTime, Duration) -> Option<SystemTime>| {
        let distances = (0..64).rev().map(|bit| Duration::from_secs(1 << bit));
        distances.fold(UNIX_EPOCH, |time, distance| step(&time, distance).unwrap_or(time))
    };
    let (min, max) = (furthest(SystemTime::checked_sub), furthest(SystemTime::checked_add));
    for zone in ["UTC", "America/New_York", "Pacific/Kiritimati"] {
        for expression in ["* * * * * *", "30 2 * * *", "* * 29 2 *"] {
            let calendar = Calendar::parse(expression, zone).unwrap();
            assert!(calendar.next_after(min).unwrap() < UNIX_EPOCH);
            assert_eq!(calendar.next_after(max), None);
            assert_eq!(calendar.last_until(max, min), None);
            let last = calendar.last_until(min, max).unwrap();
            assert!(last > at("4996-01-01T00:00Z"));
            assert_eq!(calendar.next_after(last), None);
        }
    }
}

/// Each line of the file is `zone|expression|starts|points`. The starts are times to search from,
/// in rising order, and the points are all those after the first start, up to the last.
#[test]
#[ignore = "scripts/cron-check runs it"]
fn agrees_with_brute_force() {
    let file = fs::read_to_string(env::var_os("CRON_CHECK_FILE").unwrap()).unwrap();
    assert!(!file.is_empty());
    let times = |list: &str| -> Vec<_> {
        let seconds = list.split_whitespace().map(|text| text.parse().unwrap());
        seconds.map(|second| UNIX_EPOCH + Duration::from_secs(second)).collect()
    };
    for line in file.lines() {
        let [zone, expression, starts, points] = Vec::from_iter(line.split('|'))[..] else {
            panic!("expected four columns");
        };
        let calendar = Calendar::parse(expression, zone).unwrap();
        let (starts, points) = (times(starts), times(points));
        let (first, end) = (starts[0], *starts.last().unwrap());
        let passed = |time| points.partition_point(|&point| point <= time);
        for &time in starts.iter().chain(&points) {
            let next = calendar.next_after(time).filter(|&point| point <= end);
            assert_eq!(
                next,
                points.get(passed(time)).copied(),
                "{expression} in {zone} after {time:?}"
            );
        }
        for &time in &starts {
            let expected = points[..passed(time)].last().copied();
            assert_eq!(
                calendar.last_until(first, time),
                expected,
                "{expression} in {zone} until {time:?}"
            );
        }
    }
}
