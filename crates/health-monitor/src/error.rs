//! The monitor's errors, and the validation of names.

use health_core::support::text;

/// The longest member id or team name.
const MAX_ID_BYTES: usize = 128;

/// Why a call was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MonitorError {
    /// A member id or team name is too long.
    #[error("a member id or team name may have {MAX_ID_BYTES} bytes, and this one has {0}")]
    IdTooLong(usize),
    /// A member id or team name is not one line of visible text.
    #[error("a member id or team name must be one line of visible text, with no space at its ends")]
    InvalidId,
    /// There is no room for another member.
    #[error("the limit of {0} members is reached (max_members)")]
    TooManyMembers(usize),
    /// There is no room for another team.
    #[error("the limit of {0} teams is reached (max_teams)")]
    TooManyTeams(usize),
    /// No member has this id.
    #[error("no member is called {0:?}")]
    UnknownMember(String),
    /// No team has this name.
    #[error("no team is called {0:?}")]
    UnknownTeam(String),
    /// The team was started before.
    #[error("team {0:?} is already started")]
    AlreadyStarted(String),
    /// The word is not an activity.
    #[error("the activity must be working, idle or waiting")]
    UnknownActivity,
    /// A rule's pattern is not a valid glob.
    #[error("{0:?} is not a valid glob; it may use `*`, `?` and `[a-z]`")]
    InvalidGlob(String),
    /// A timer was asked for outside a tokio runtime.
    #[error("a monitor can only be started inside a tokio runtime")]
    NoRuntime,
}

impl MonitorError {
    pub(crate) fn unknown_member(id: &str) -> Self {
        validate_id(id).err().unwrap_or_else(|| Self::UnknownMember(id.into()))
    }

    pub(crate) fn unknown_team(name: &str) -> Self {
        validate_id(name).err().unwrap_or_else(|| Self::UnknownTeam(name.into()))
    }
}

/// Checks that `id` is a valid member id or team name.
pub fn validate_id(id: &str) -> Result<(), MonitorError> {
    if id.len() > MAX_ID_BYTES {
        return Err(MonitorError::IdTooLong(id.len()));
    }
    if id.is_empty() || text::one_line(id) != id {
        return Err(MonitorError::InvalidId);
    }
    Ok(())
}
