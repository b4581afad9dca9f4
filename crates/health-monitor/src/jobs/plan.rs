//! What is expected of a job, and when its next run is due.

use std::{path::Path, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use health_core::{
    Severity,
    support::{files, time},
};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};

use super::error::{JobError, quoted};

const DEFAULT_GRACE: Duration = Duration::from_secs(300);
const LONGEST: TimeDelta = TimeDelta::days(100 * 366);
const MAX_CRON_BYTES: usize = 500;
const MAX_ZONE_BYTES: u64 = 1 << 20;
/// A run that starts this early still counts, since a scheduler's clock may be slightly ahead.
const EARLY: TimeDelta = TimeDelta::seconds(2);
/// Schedulers differ on whether and when they run a job this close to a daylight saving change.
const NEAR_A_CHANGE: SignedDuration = SignedDuration::from_hours(1);

/// What is expected of a job. With no schedule it is never late.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[must_use]
pub struct Plan {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) schedule: Option<Schedule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) grace: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) timeout: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) severity: Option<Severity>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Schedule {
    Every(Duration),
    Cron { expression: String, timezone: Option<String> },
}

/// When a run is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Due {
    pub(super) next: DateTime<Utc>,
    /// The first run that every scheduler would start. This is `next`, except near a daylight
    /// saving change.
    pub(super) certain: DateTime<Utc>,
}

impl Plan {
    /// No schedule, no timeout, five minutes of grace, and a failure is a warning.
    pub fn new() -> Self {
        Self::default()
    }

    /// Expects a run this long after the last has ended.
    pub fn every(self, period: Duration) -> Self {
        Self { schedule: Some(Schedule::Every(period)), ..self }
    }

    /// Expects a run at the times of a cron expression, in a zone such as `Europe/Berlin` or else
    /// in the machine's.
    pub fn cron(self, expression: &str, timezone: Option<&str>) -> Result<Self, JobError> {
        let invalid = |why: &str| {
            let expression = quoted(expression);
            JobError::InvalidSchedule(format!(
                "`{expression}` is not a cron expression such as \"0 3 * * *\": {why}"
            ))
        };
        if expression.len() > MAX_CRON_BYTES {
            return Err(invalid(&format!("it is over {MAX_CRON_BYTES} bytes")));
        }
        let cron = parse(expression).map_err(|error| invalid(&quoted(&error.to_string())))?;
        let start = Timestamp::UNIX_EPOCH.to_zoned_datetime(zone(timezone)?);
        cron.find_next_occurrence(&start, false).map_err(|_| invalid("no date matches it"))?;
        let expression = expression.split_whitespace().collect::<Vec<_>>().join(" ");
        let schedule = Schedule::Cron { expression, timezone: timezone.map(Into::into) };
        Ok(Self { schedule: Some(schedule), ..self })
    }

    /// Sets how long after its time a run is late.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace: Some(grace), ..self }
    }

    /// Sets how long a run may take.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sets the severity to report when the job fails, is late or overruns.
    pub fn severity(self, severity: Severity) -> Self {
        Self { severity: Some(severity), ..self }
    }

    /// How long a run may take.
    pub fn time_limit(&self) -> Option<Duration> {
        self.timeout
    }

    /// This plan, with its unset fields taken from `other`.
    pub(super) fn or(&self, other: &Self) -> Self {
        Self {
            schedule: self.schedule.as_ref().or(other.schedule.as_ref()).cloned(),
            grace: self.grace.or(other.grace),
            timeout: self.timeout.or(other.timeout),
            severity: self.severity.or(other.severity),
        }
    }

    pub(super) fn grace_period(&self) -> TimeDelta {
        delta(self.grace.unwrap_or(DEFAULT_GRACE))
    }
}

impl Schedule {
    /// The first run after `last`. `None` if there is none, or its zone is no longer known.
    pub(super) fn after(&self, last: DateTime<Utc>) -> Option<Due> {
        let (cron, zone) = match self {
            Self::Every(period) => {
                let next = last.checked_add_signed(delta(*period))?;
                return Some(Due { next, certain: next });
            }
            Self::Cron { expression, timezone } => {
                (parse(expression).ok()?, zone(timezone.as_deref()).ok()?)
            }
        };
        let slot_after = |time: Timestamp| {
            Some(
                cron.find_next_occurrence(&time.to_zoned_datetime(zone.clone()), false)
                    .ok()?
                    .timestamp(),
            )
        };
        let last = last.checked_add_signed(EARLY)?.timestamp();
        let next = slot_after(Timestamp::from_second(last).ok()?)?;
        let before = next.checked_sub(NEAR_A_CHANGE + SignedDuration::from_secs(1)).ok()?;
        let change = zone.following(before).next().map(|change| change.timestamp());
        let certain = match change.filter(|&change| change.duration_since(next) <= NEAR_A_CHANGE) {
            Some(change) => slot_after(change.checked_add(NEAR_A_CHANGE).ok()?)?,
            None => next,
        };
        let utc = |time: Timestamp| DateTime::from_timestamp(time.as_second(), 0);
        Some(Due { next: utc(next)?, certain: utc(certain)? })
    }

    pub(super) fn describe(&self) -> String {
        match self {
            Self::Every(period) => format!("every {}", time::span(*period)),
            Self::Cron { expression, timezone: None } => expression.clone(),
            Self::Cron { expression, timezone: Some(zone) } => format!("{expression} {zone}"),
        }
    }
}

pub(super) fn delta(duration: Duration) -> TimeDelta {
    TimeDelta::from_std(duration).unwrap_or(LONGEST).min(LONGEST)
}

/// Parses crontab syntax: five fields, or a word such as `@daily`.
fn parse(expression: &str) -> Result<Cron, croner::errors::CronError> {
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
    parser.sloppy_ranges(true).build().parse(expression)
}

/// Loads a zone from the system's database, which its scheduler also uses. Only one file is read,
/// since opening the whole database is too slow for a hook.
fn zone(name: Option<&str>) -> Result<TimeZone, JobError> {
    let read = |path: &Path| TimeZone::tzif("", &files::read(path, MAX_ZONE_BYTES).ok()?).ok();
    match name.map(|name| name.trim_start_matches(':')) {
        None => Ok(read(Path::new("/etc/localtime")).unwrap_or(TimeZone::UTC)),
        Some("UTC") => Ok(TimeZone::UTC),
        Some(name) => ["/usr/share/zoneinfo", "/etc/zoneinfo"]
            .into_iter()
            .find_map(|database| read(&Path::new(database).join(name)))
            .or_else(|| TimeZone::posix(name).ok())
            .ok_or_else(|| {
                JobError::InvalidSchedule(format!(
                    "`{}` is not a time zone in this machine's tzdata, such as Europe/Berlin",
                    quoted(name)
                ))
            }),
    }
}

/// Reads a date and time that have no offset.
pub(super) fn in_local_zone(text: &str) -> Option<DateTime<Utc>> {
    let time = zone(None).ok()?.to_timestamp(text.parse().ok()?).ok()?;
    DateTime::from_timestamp(time.as_second(), 0)
}
