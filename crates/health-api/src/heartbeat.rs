//! The HTTP format of a heartbeat.

use std::time::Duration;

use health_monitor::{Activity, Beat};
use serde::{Deserialize, Deserializer, Serialize, de};

/// The body of a heartbeat. An omitted field keeps the value that the member last sent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "a JSON object")]
#[non_exhaustive]
pub struct Heartbeat {
    /// The member has made progress.
    #[serde(deserialize_with = "false_if_null")]
    pub progress: bool,
    /// What the member is doing.
    pub activity: Option<Activity>,
    /// A number that grows at each start of the member.
    #[serde(deserialize_with = "whole_number")]
    pub incarnation: Option<u64>,
    /// How many seconds a long step that starts now may take.
    #[serde(deserialize_with = "seconds")]
    pub busy_for: Option<f64>,
    /// A fingerprint of the action that has just finished.
    pub action: Option<String>,
    /// A fingerprint of its result.
    pub result: Option<String>,
    /// The member sends heartbeats only while working, so silence while idle is not a failure.
    pub only_while_working: Option<bool>,
    /// A person can interrupt the member without notice, so silence while working makes it idle.
    pub interruptible: Option<bool>,
}

impl From<&Heartbeat> for Beat {
    fn from(body: &Heartbeat) -> Self {
        let mut beat = if body.progress { Self::new().progress() } else { Self::new() };
        beat = body.activity.into_iter().fold(beat, Self::activity);
        beat = body.incarnation.into_iter().fold(beat, Self::incarnation);
        beat = body.only_while_working.into_iter().fold(beat, Self::only_while_working);
        beat = body.interruptible.into_iter().fold(beat, Self::interruptible);
        if let Some(seconds) = body.busy_for {
            beat = beat.busy_for(Duration::try_from_secs_f64(seconds).unwrap_or_default());
        }
        if let Some(action) = &body.action {
            beat = beat.action(action, body.result.as_deref().unwrap_or_default());
        }
        beat
    }
}

fn false_if_null<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    match Option::deserialize(from)? {
        Some(seconds) if Duration::try_from_secs_f64(seconds).is_err() => {
            Err(de::Error::custom("busy_for must be a number of seconds, from 0 up"))
        }
        seconds => Ok(seconds),
    }
}

/// A start time in seconds, as Python gives it, has a fraction.
fn whole_number<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    let Some(number) = Option::<serde_json::Number>::deserialize(from)? else { return Ok(None) };
    let whole = number.as_u64().or(number.as_f64().filter(|it| *it >= 0.0).map(|it| it as u64));
    whole.map(Some).ok_or_else(|| de::Error::custom("`incarnation` cannot be negative"))
}

#[cfg(test)]
#[test]
fn an_incarnation_may_have_a_fraction() {
    let read = |json| serde_json::from_str::<Heartbeat>(json).ok().map(|beat| beat.incarnation);
    assert_eq!(read(r#"{"incarnation": 1766696400.5}"#), Some(Some(1_766_696_400)));
    assert_eq!((read("{}"), read(r#"{"incarnation": -1}"#)), (Some(None), None));
}
