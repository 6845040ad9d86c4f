"""Prints the points of many calendars over a year, for scripts/cron-check to compare.

It shares no code or method with the crate: it reads the local clock at every minute of the year,
and learns of gaps and folds only by seeing that clock jump.
"""

import calendar
from collections import defaultdict
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

ZONES = [
    ("UTC", 2028),  # a leap year
    ("Europe/Berlin", 2027),
    ("America/New_York", 2040),  # past the transitions that a zone's file lists
    ("Australia/Lord_Howe", 2027),  # changes by half an hour
    ("America/Havana", 2027),  # skips and repeats the hour after midnight
    ("America/Santiago", 2027),  # repeats the hour before midnight
    ("America/Nuuk", 2027),  # skips the last hour of a Saturday
    ("Antarctica/Troll", 2027),  # changes by two hours
    ("Pacific/Apia", 2011),  # skips 30 December
]

EXPRESSIONS = """
@hourly; @daily; @weekly; @monthly; @yearly
30 2 * * *; 30 1 * * *; 0 2 * * *; 0 3 * * *; 30 0 * * *; 59 23 * * *; 45 1 * * SUN
30 2,14 * * *; 0,15,45 0-3 * * *; 15 23 * * SAT; 30 2 * * MON-FRI; 0 12 30 12 *; 0 0-23 * * 6-7
*/20 0-3,23 * * SAT,SUN; 30 */2 * * *; 15 1-5/2 * * *; 0/15 2 * * *; * 2 * 3,10 0; */30 * 29-31 12 *
0 0 L * *; 0 9 LW * *; 0 9 1W,15W,31W * *; 30 2 * * 0L; 30 2 ? * SUN#2; 0 0 * * MON#5; 0 0 29 2 *
0 0 13 * FRI; 0 0 */2 * MON; 0 0 1-7 * */3; 0 6 1 JAN-DEC/3 *
15,45 30 2 * * ?; */20 0,59 0-2,23 ? * SAT,SUN; 59 59 * * * SUN; * 15 2 ? 3,4,10 0L,0#1
"""

MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
NAMES = {name: n for n, name in enumerate("SUN MON TUE WED THU FRI SAT".split())}
NAMES |= {name: n for n, name in enumerate("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split(), 1)}
MINUTE = timedelta(minutes=1)


def value(text):
    return NAMES[text] if text in NAMES else int(text)


def values(field, low, high):
    found = set()
    for item in field.split(","):
        span, _, step = item.partition("/")
        if span in ("*", "?"):
            first, last = low, high
        elif "-" in span:
            first, last = map(value, span.split("-"))
        else:
            first, last = value(span), high if step else value(span)
        found.update(range(first, last + 1, int(step or 1)))
    return found


def month_of(date):
    length = calendar.monthrange(date.year, date.month)[1]
    return [date.replace(day=day) for day in range(1, length + 1)]


def day_matches(item, date):
    if item == "L":
        return date == month_of(date)[-1]
    if item.endswith("W"):
        month = month_of(date)
        target = len(month) if item == "LW" else int(item[:-1])
        workdays = [day for day in month if day.weekday() < 5]
        return target <= len(month) and date == min(workdays, key=lambda day: abs(day.day - target))
    return date.day in values(item, 1, 31)


def weekday_matches(item, date):
    name, _, nth = item.removesuffix("L").partition("#")
    if date.isoweekday() % 7 not in {day % 7 for day in values(name, 0, 6)}:
        return False
    alike = [day for day in month_of(date) if day.weekday() == date.weekday()]
    if item.endswith("L"):
        return date == alike[-1]
    return not nth or alike.index(date) + 1 == int(nth)


def date_matches(day, month, weekday, date):
    combine = all if day[0] in "*?" or weekday[0] in "*?" else any
    by_day = any(day_matches(item, date) for item in day.split(","))
    by_weekday = any(weekday_matches(item, date) for item in weekday.split(","))
    return date.month in values(month, 1, 12) and combine([by_day, by_weekday])


def watch_clock(zone, start, end):
    """Returns the minutes that the clock showed or skipped, by time of day, and when it jumped."""
    minutes, jumps = defaultdict(list), []
    previous = latest = datetime.fromtimestamp(start - 60, zone).replace(tzinfo=None)
    for now in range(start, end + 60, 60):
        local = datetime.fromtimestamp(now, zone).replace(tzinfo=None)
        if local != previous + MINUTE:
            jumps.append(now)
        while latest + MINUTE < local:
            latest += MINUTE
            minutes[latest.hour, latest.minute].append((latest.date(), now, "skipped"))
        kind = "new" if local > latest else "repeated"
        minutes[local.hour, local.minute].append((local.date(), now, kind))
        previous, latest = local, max(latest, local)
    return minutes, jumps


def points(expression, minutes, dates):
    fields = MACROS.get(expression, expression).split()
    second, minute, hour, *date_fields = fields if len(fields) == 6 else ["0", *fields]
    is_named = not set(minute + hour) & set("*/")
    dates = {date for date in dates if date_matches(*date_fields, date)}
    seconds = values(second, 0, 59)
    for h in values(hour, 0, 23):
        for m in values(minute, 0, 59):
            for date, now, kind in minutes[h, m]:
                if date not in dates:
                    continue
                if kind == "new" or (kind == "repeated" and not is_named):
                    yield from (now + s for s in seconds)
                elif kind == "skipped" and is_named:
                    yield now


def main():
    expressions = [text.strip() for text in EXPRESSIONS.strip().replace("\n", ";").split(";")]
    for name, year in ZONES:
        start, end = (int(datetime(y, 1, 1, tzinfo=timezone.utc).timestamp()) for y in (year, year + 1))
        minutes, jumps = watch_clock(ZoneInfo(name), start, end)
        dates = {date for shown in minutes.values() for date, _, _ in shown}
        # Searches also start around each jump: in both passes of a fold, and at its very edges.
        distances = [-1, 1, *range(-7200, 7201, 900), *range(-3601, 7200, 1800)]
        starts = sorted({start, end, *(jump + d for jump in jumps for d in distances)})
        for expression in expressions:
            found = sorted({p for p in points(expression, minutes, dates) if start < p <= end})
            print(name, expression, " ".join(map(str, starts)), " ".join(map(str, found)), sep="|")


if __name__ == "__main__":
    main()
