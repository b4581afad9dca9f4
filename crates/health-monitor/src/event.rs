//! What a monitor reports.

use std::sync::Arc;

use serde::Serialize;

use crate::{MemberState, Reason};

/// Something that happened in a team. Each is reported once.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A member was registered.
    #[non_exhaustive]
    Joined {
        /// The member.
        member_id: Arc<str>,
    },
    /// A member's state changed. A change to healthy is a recovery.
    Changed(StateChange),
    /// A member was unregistered, or forgotten.
    #[non_exhaustive]
    Left {
        /// The member.
        member_id: Arc<str>,
    },
    /// A member is dead and has no restarts left, so a person is needed.
    #[non_exhaustive]
    GaveUp {
        /// The member.
        member_id: Arc<str>,
    },
    /// Several members died close together, probably of one cause.
    #[non_exhaustive]
    MassDeath {
        /// The members, in the order of their deaths.
        member_ids: Vec<Arc<str>>,
    },
    /// A member's traces show something new, though its state is the same: it has crossed its
    /// token limit, or is stuck for another reason.
    #[non_exhaustive]
    TracesChanged {
        /// The member.
        member_id: Arc<str>,
    },
    /// Rules have asked for reactions. Only a manager's stream has this.
    #[non_exhaustive]
    Reacted {},
    /// The monitor itself was paused, and members now get a grace period to send a heartbeat.
    #[non_exhaustive]
    Paused {
        /// For how long, or by how much the clock jumped.
        seconds: f64,
    },
}

/// A member's move from one state to another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StateChange {
    /// The member.
    pub member_id: Arc<str>,
    /// Its state before.
    pub from: MemberState,
    /// Its state now.
    pub to: MemberState,
    /// Why it is not healthy.
    pub reason: Option<Reason>,
}

/// An event of one of a manager's teams.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TeamEvent {
    /// The team. A pause of all teams is reported once, by the first that notices.
    pub team: Arc<str>,
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
}
