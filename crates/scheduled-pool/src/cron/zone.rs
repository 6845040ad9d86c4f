//! Finds a time zone by its IANA name.

use jiff::tz::{self, TimeZone, TimeZoneDatabase};

use super::error::CronError;

/// Names that jiff or a system's zoneinfo directory answers to, but that are no place's zone. The
/// directories `posix` and `right` hold variants of the database; `right` counts leap seconds.
const NOT_ZONES: [&str; 6] =
    ["localtime", "posixrules", "Factory", "Etc/Unknown", "posix", "right"];

/// Looks `name` up in the system's files, and then in the bundled copy.
pub(super) fn find(name: &str) -> Result<TimeZone, CronError> {
    find_in(tz::db(), name)
}

pub(super) fn find_in(system: &TimeZoneDatabase, name: &str) -> Result<TimeZone, CronError> {
    let unknown = || {
        let cause = "unknown zone; use an IANA name such as Europe/Berlin, or UTC";
        CronError::new("time zone", name, cause)
    };
    let name = name.trim();
    let directory = name.split_once('/').map_or(name, |(first, _)| first);
    let is_refused =
        |word: &&str| word.eq_ignore_ascii_case(name) || word.eq_ignore_ascii_case(directory);
    if NOT_ZONES.iter().any(is_refused) {
        return Err(unknown());
    }
    system.get(name).or_else(|_| TimeZoneDatabase::bundled().get(name)).map_err(|_| unknown())
}
