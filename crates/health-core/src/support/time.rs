//! How times and durations are written.

use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// ISO 8601 with `+00:00`, as Python's `isoformat` writes it.
pub fn iso(time: &DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::AutoSi, false)
}

/// For `#[serde(serialize_with)]`: writes a time as [`iso`] does.
pub fn serialize<S: Serializer>(time: &DateTime<Utc>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&iso(time))
}

/// As [`serialize`], with `null` for no time.
pub fn serialize_optional<S: Serializer>(
    time: &Option<DateTime<Utc>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    time.as_ref().map(iso).serialize(serializer)
}

/// For `#[serde(deserialize_with)]`: reads what chrono's own reader does, and RFC 3339 much sooner.
pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<DateTime<Utc>, D::Error> {
    let text = String::deserialize(from)?;
    let time = DateTime::parse_from_rfc3339(&text).or_else(|_| text.parse());
    time.map(|time| time.to_utc()).map_err(D::Error::custom)
}

/// A duration as the settings spell it: `5s`, `1m 30s`.
pub fn span(duration: Duration) -> String {
    humantime::format_duration(duration).to_string()
}

/// A duration above zero, as the settings spell it or as a number of seconds.
pub fn parse_span(text: &str) -> Result<Duration, String> {
    /// Far below where adding it to a time could overflow.
    const LONGEST: Duration = Duration::from_secs(100 * 366 * 86_400);
    let duration = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    duration.filter(|it| !it.is_zero() && *it <= LONGEST).ok_or_else(|| {
        format!("`{text}` is not a duration between zero and 100 years, such as \"90s\" or 90")
    })
}

/// How long `start` lies before `end`, in whole seconds, and from a minute on in whole minutes.
pub fn lasted(start: DateTime<Utc>, end: DateTime<Utc>) -> String {
    let seconds = (end - start).num_seconds().max(0).unsigned_abs();
    span(Duration::from_secs(if seconds < 60 { seconds } else { seconds / 60 * 60 }))
        .replace("days", "d")
        .replace("day", "d")
}

/// A time for a person, to the minute.
pub fn minute(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%d %H:%M UTC").to_string()
}

/// How long ago `then` was, in its largest unit: `40s ago`, `3h ago`.
pub fn ago(then: DateTime<Utc>, now: DateTime<Utc>) -> String {
    match (now - then).num_seconds() {
        ..-1 => "in the future".into(),
        seconds @ -1..120 => format!("{}s ago", seconds.max(0)),
        seconds @ 120..7_200 => format!("{}m ago", seconds / 60),
        seconds @ 7_200..172_800 => format!("{}h ago", seconds / 3_600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}

/// For `#[serde(with)]`: an optional time, written as `""` when absent.
pub(crate) mod or_empty {
    use chrono::{DateTime, Utc};
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    type Time = Option<DateTime<Utc>>;

    pub(crate) fn serialize<S: Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&time.as_ref().map(super::iso).unwrap_or_default())
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Time, D::Error> {
        let text = String::deserialize(from)?;
        (!text.is_empty()).then(|| text.parse().map_err(D::Error::custom)).transpose()
    }
}
