//! What a member says, and what it hears back.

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

/// A sign of life. Whatever it does not mention stays as the member last said.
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
    /// A beat that says no more than "alive".
    pub fn new() -> Self {
        Self::default()
    }

    /// Says that the work has moved on.
    pub fn progress(self) -> Self {
        Self { progress: true, ..self }
    }

    /// Says what the member is doing. One that is idle or waiting is never stuck.
    pub fn activity(self, activity: Activity) -> Self {
        Self { activity: Some(activity), ..self }
    }

    /// Names the member's life with a number that grows at each start, such as the start time.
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

    /// Says whether the member beats only while working, so that silence at rest is no failure.
    pub fn only_while_working(self, only: bool) -> Self {
        Self { only_while_working: Some(only), ..self }
    }

    /// Says whether a person can stop the member without its saying so. Its silence at work then
    /// makes it idle, after `unresponsive_threshold`, and is no failure.
    pub fn interruptible(self, interruptible: bool) -> Self {
        Self { interruptible: Some(interruptible), ..self }
    }
}

/// How a member stands once its beat is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BeatReply {
    /// Its state.
    pub state: MemberState,
    /// Why it is not healthy.
    pub reason: Option<Reason>,
    /// The beat came from a life that is over, and changed nothing.
    pub ignored: bool,
}
