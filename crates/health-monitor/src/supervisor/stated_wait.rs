//! Parses the wait that an error states, such as `try again in 20s` or `resets 3pm (Europe/Paris)`.

use std::time::Duration;

use chrono::{DateTime, Utc};
use health_core::{Diagnosis, support::time::parse_span};
use jiff::{Timestamp, civil::Date, tz::TimeZone};

/// A time of day up to this far in the past is taken as today, not tomorrow.
const JUST_PAST_SECONDS: i64 = 3_600;
/// A time is given to the minute, and may mean any second of it.
const MINUTE: i64 = 60;

/// `None` if it states no time, one that has passed, or one that is ambiguous.
pub(super) fn stated_wait(
    diagnosis: &Diagnosis,
    now: DateTime<Utc>,
    zone_named: impl Fn(Option<&str>) -> Option<TimeZone>,
) -> Option<Duration> {
    let capture = |name| diagnosis.captures.get(name).map(|it: &String| it.trim());
    let until = |second: i64| u64::try_from(second - now.timestamp()).ok().map(Duration::from_secs);
    let span = |text: &str| parse_span(&text.trim_start_matches('~').to_lowercase()).ok();
    (capture("epoch").and_then(|epoch| until(epoch.parse().ok()?)))
        .or_else(|| span(capture("wait")?))
        .or_else(|| until(clock_time(capture("reset")?, now.timestamp(), zone_named)? + MINUTE))
}

/// The named zone, or the machine's if there is no name. Abbreviations are ambiguous, so they give
/// `None`.
pub(super) fn zone_named(name: Option<&str>) -> Option<TimeZone> {
    match name {
        None => TimeZone::try_system().ok(),
        Some("UTC" | "GMT") => Some(TimeZone::UTC),
        Some(name) => name.contains('/').then(|| TimeZone::get(name).ok())?,
    }
}

/// The Unix time that `[DAY] TIME [ZONE]` next means.
fn clock_time(
    text: &str,
    now: i64,
    zone_named: impl Fn(Option<&str>) -> Option<TimeZone>,
) -> Option<i64> {
    let mut words: Vec<_> = text.split([' ', ',']).filter(|word| !word.is_empty()).collect();
    let is_half = |word: &str| ["am", "pm"].contains(&&*word.to_lowercase());
    let is_zone =
        |word: &mut &str| !word.starts_with(|c: char| c.is_ascii_digit()) && !is_half(word);
    let zone = zone_named(words.pop_if(is_zone).map(|name| name.trim_matches(['(', ')'])))?;
    let half = words.pop_if(|word| is_half(word)).unwrap_or_default();
    let time = [words.pop()?, half].concat();
    let formats = ["%I:%M%p", "%I%p", "%H:%M"];
    let time = formats.iter().find_map(|it| jiff::civil::Time::strptime(it, &time).ok())?;

    let today = zone.to_datetime(Timestamp::from_second(now).ok()?).date();
    let days = today.yesterday().ok()?.series(jiff::Span::new().days(1)).take(40);
    let fitting = days.filter(|day| words.iter().all(|word| is_named(*day, word)));
    let seconds = fitting.filter_map(|day| zone.to_timestamp(day.to_datetime(time)).ok());
    seconds.map(Timestamp::as_second).find(|second| *second > now - JUST_PAST_SECONDS)
}

/// Whether the word is the day's weekday, month, number or year.
fn is_named(day: Date, word: &str) -> bool {
    let word = word.to_lowercase();
    match word.trim_end_matches(char::is_alphabetic).parse::<i16>() {
        Ok(number) => number == day.year() || number == i16::from(day.day()),
        Err(_) => {
            let names = day.strftime("at %A %B").to_string().to_lowercase();
            names.split(' ').any(|name| name.starts_with(&word))
        }
    }
}

#[cfg(test)]
#[test]
fn the_times_that_clients_state_are_understood() {
    // A Sunday. The machine's zone is two hours ahead.
    let now = "2027-01-03T12:00:00Z".parse().unwrap();
    let zone = |name: Option<&str>| match name {
        None => Some(TimeZone::fixed(jiff::tz::offset(2))),
        Some("Europe/Paris") => Some(TimeZone::fixed(jiff::tz::offset(1))),
        Some(_) => None,
    };
    for (name, text, wanted) in [
        ("wait", "2h10m5s", "2h 10m 5s"),
        ("wait", "~3 hours", "3h"),
        ("wait", "1.5s", "1s 500ms"),
        ("epoch", "1798977660", "1m"),
        ("epoch", "1000000000", ""),
        ("reset", "4:10 PM", "2h 11m"),
        ("reset", "16:10", "2h 11m"),
        ("reset", "9am", "19h 1m"),
        ("reset", "1:50pm", ""),
        ("reset", "Mon 12:00am", "10h 1m"),
        ("reset", "Jan 5th, 2027 3:45 PM", "2days 1h 46m"),
        ("reset", "Jan 5, 3pm (Europe/Paris)", "2days 2h 1m"),
        ("reset", "Jan 5 at 3pm (Europe/Paris)", "2days 2h 1m"),
        ("reset", "3:45 PM IST", ""),
    ] {
        let wait = stated_wait(&Diagnosis::new("", "").capture(name, text), now, zone);
        let wait = wait.map(health_core::support::time::span).unwrap_or_default();
        assert_eq!(wait, wanted, "{text}");
    }
}
