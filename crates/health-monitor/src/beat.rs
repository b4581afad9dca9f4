//! A heartbeat, and the reply to it.

use std::{
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
    str::FromStr,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{MemberState, MonitorError, Reason};

/// What a member says it is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Activity {
    /// It has a task, so progress is expected.
    #[default]
    Working,
    /// It has nothing to do.
    Idle,
    /// It waits for a person.
    Waiting,
}

impl Activity {
    /// The name used in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::Idle => "idle",
            Self::Waiting => "waiting",
        }
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Activity {
    type Err = MonitorError;

    fn from_str(word: &str) -> Result<Self, MonitorError> {
        let mut all = [Self::Working, Self::Idle, Self::Waiting].into_iter();
        all.find(|activity| activity.as_str() == word).ok_or(MonitorError::UnknownActivity)
    }
}

/// A heartbeat. Any field that is not set keeps the value that the member last sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Beat {
    pub(crate) progress: bool,
    pub(crate) activity: Option<Activity>,
    pub(crate) incarnation: Option<u64>,
    pub(crate) busy_for: Option<Duration>,
    pub(crate) step: Option<u32>,
    pub(crate) only_while_working: Option<bool>,
    pub(crate) interruptible: Option<bool>,
}

impl Beat {
    /// A heartbeat that only shows that the member is alive.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reports that the member has made progress.
    pub fn progress(self) -> Self {
        Self { progress: true, ..self }
    }

    /// Says what the member is doing. One that is idle or waiting is never stuck.
    pub fn activity(self, activity: Activity) -> Self {
        Self { activity: Some(activity), ..self }
    }

    /// Identifies this run of the member by a number that grows at each start, such as the start
    /// time.
    pub fn incarnation(self, incarnation: u64) -> Self {
        Self { incarnation: Some(incarnation), ..self }
    }

    /// Announces a long step, during which neither beats nor progress are expected.
    pub fn busy_for(self, duration: Duration) -> Self {
        Self { busy_for: Some(duration), ..self }
    }

    /// Reports a finished action and its result, once. Only a hash of the two is kept.
    pub fn action(self, action: &str, result: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        (action, result).hash(&mut hasher);
        Self { step: Some(hasher.finish() as u32), ..self }
    }

    /// Sets whether the member sends heartbeats only while working. If so, silence while idle is
    /// not a failure.
    pub fn only_while_working(self, only: bool) -> Self {
        Self { only_while_working: Some(only), ..self }
    }

    /// Sets whether a person can interrupt the member without notice. If so, silence while working
    /// makes it idle after `unresponsive_threshold`, and is not a failure.
    pub fn interruptible(self, interruptible: bool) -> Self {
        Self { interruptible: Some(interruptible), ..self }
    }
}

/// A member's state after its heartbeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BeatReply {
    /// Its state.
    pub state: MemberState,
    /// Why it is not healthy.
    pub reason: Option<Reason>,
    /// The heartbeat came from an earlier incarnation, and was ignored.
    pub ignored: bool,
}
