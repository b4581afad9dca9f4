//! Rules that turn failures into actions, which the host carries out.

mod incidents;
mod reactor;

use std::{sync::Arc, time::Duration};

pub(crate) use self::{
    incidents::Incidents,
    reactor::{Handler, Reactor},
};
use crate::Reason;

/// The failure that a rule answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Trigger {
    /// A member is unresponsive.
    Unresponsive,
    /// A member is stuck, or looping.
    Stuck,
    /// A member is dead.
    Dead,
    /// Several members died together.
    MassDeath,
}

/// What the host is asked to do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// Send the agent a message.
    Nudge,
    /// Give its work to another.
    Reassign,
    /// Start it anew. For a member, this is asked only within its budget, and is counted already.
    Restart,
    /// Tell someone.
    Notify,
    /// Something of the host's own, by name.
    Custom(String),
    /// Fetch a person, as the other actions have not helped. Asked once for each failure.
    Escalate,
}

/// On this trigger, try this action.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Rule {
    trigger: Trigger,
    action: Action,
    tries: u32,
    retry_after: Duration,
    escalate_after: Duration,
}

impl Rule {
    /// A rule that tries three times, a minute apart, and for at most 15 minutes.
    pub fn new(trigger: Trigger, action: Action) -> Self {
        let (retry_after, escalate_after) = (Duration::from_secs(60), Duration::from_secs(900));
        Self { trigger, action, tries: 3, retry_after, escalate_after }
    }

    /// Nudges the unresponsive and the stuck, restarts the dead, and notifies of a mass death.
    pub fn defaults() -> Vec<Self> {
        vec![
            Self::new(Trigger::Unresponsive, Action::Nudge),
            Self::new(Trigger::Stuck, Action::Nudge),
            // The restart budget is the limit.
            Self::new(Trigger::Dead, Action::Restart).tries(u32::MAX),
            Self::new(Trigger::MassDeath, Action::Notify).tries(1),
        ]
    }

    /// Sets the number of tries after which it escalates.
    pub fn tries(self, tries: u32) -> Self {
        Self { tries, ..self }
    }

    /// Sets how long each try has to help.
    pub fn retry_after(self, retry_after: Duration) -> Self {
        Self { retry_after, ..self }
    }

    /// Sets the time after which it escalates, whatever tries are left.
    pub fn escalate_after(self, escalate_after: Duration) -> Self {
        Self { escalate_after, ..self }
    }
}

/// One thing for the host to do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reaction {
    /// The team.
    pub team: Arc<str>,
    /// The member; for a mass death, all that are still down.
    pub member_ids: Vec<Arc<str>>,
    /// What happened.
    pub trigger: Trigger,
    /// Why the member is not healthy.
    pub reason: Option<Reason>,
    /// What to do.
    pub action: Action,
    /// Which try this is, from 1. For an escalation, the tries that were made.
    pub attempt: u32,
}
