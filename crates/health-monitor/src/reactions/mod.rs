//! Rules that turn failures into actions, which the host carries out.

mod history;
mod incidents;
#[cfg(feature = "supervisor")]
mod performer;
mod reactor;

use std::{path::Path, sync::Arc, time::Duration};

use glob::Pattern;

#[cfg(feature = "supervisor")]
pub use self::performer::Performer;
pub(crate) use self::{
    history::History,
    incidents::Incidents,
    reactor::{Handler, Reactor},
};
use crate::{Liveness, MonitorError, Phase, Reason};

/// The failure that triggers a rule.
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
    /// Give its work to another member.
    Reassign,
    /// Restart it. For a member, this is requested only within its budget, and is already counted.
    Restart,
    /// End it, and do not start it again.
    Stop,
    /// Run this program with these arguments.
    Command(Vec<String>),
    /// Notify someone.
    Notify,
    /// Something of the host's own, by name.
    Custom(String),
    /// Alert a person, since the other actions have not helped. Requested once per failure.
    Escalate,
}

impl Action {
    /// Its name in alerts and the log. It omits a command's arguments, which may contain secrets.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Nudge => "nudge".into(),
            Self::Reassign => "reassign".into(),
            Self::Restart => "restart".into(),
            Self::Stop => "stop".into(),
            Self::Command(command) => {
                let program = command.first().and_then(|program| Path::new(program).file_name());
                format!("command {}", program.unwrap_or_default().display())
            }
            Self::Notify => "notify".into(),
            Self::Custom(name) => name.clone(),
            Self::Escalate => "escalate".into(),
        }
    }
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
    reason: Option<Reason>,
    team: Option<Pattern>,
    member: Option<Pattern>,
    only_supervised: bool,
}

impl Rule {
    /// A rule that tries three times, a minute apart, and for at most 15 minutes.
    pub fn new(trigger: Trigger, action: Action) -> Self {
        Self {
            trigger,
            action,
            tries: 3,
            retry_after: Duration::from_secs(60),
            escalate_after: Duration::from_secs(900),
            reason: None,
            team: None,
            member: None,
            only_supervised: false,
        }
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

    /// Sets how long to wait for a try to take effect before the next.
    pub fn retry_after(self, retry_after: Duration) -> Self {
        Self { retry_after, ..self }
    }

    /// Sets the time after which it escalates, whatever tries are left.
    pub fn escalate_after(self, escalate_after: Duration) -> Self {
        Self { escalate_after, ..self }
    }

    /// Limits it to members that fail for this reason, such as stuck ones that are looping.
    pub fn reason(self, reason: Reason) -> Self {
        Self { reason: Some(reason), ..self }
    }

    /// Limits it to the teams whose name matches this glob.
    pub fn team(self, glob: &str) -> Result<Self, MonitorError> {
        Ok(Self { team: Some(pattern(glob)?), ..self })
    }

    /// Limits it to the members whose id matches this glob. A mass death must include one of them.
    pub fn member(self, glob: &str) -> Result<Self, MonitorError> {
        Ok(Self { member: Some(pattern(glob)?), ..self })
    }

    /// Limits it to members whose process runs under a supervisor.
    pub fn only_supervised(self) -> Self {
        Self { only_supervised: true, ..self }
    }

    fn covers(&self, team: &str, member: &str, machine: &Liveness) -> bool {
        let fits = |glob: &Option<Pattern>, name| {
            glob.as_ref().is_none_or(|glob| glob.as_str() == name || glob.matches(name))
        };
        let can_act = match machine.supervision(member).map(|run| run.phase) {
            Some(Phase::Running) => true,
            // Its supervisor is about to restart it.
            Some(Phase::Waiting) => false,
            _ => !self.only_supervised,
        };
        can_act
            && fits(&self.team, team)
            && fits(&self.member, member)
            && self.reason.is_none_or(|reason| machine.reason(member) == Some(reason))
    }
}

fn pattern(glob: &str) -> Result<Pattern, MonitorError> {
    Pattern::new(glob).map_err(|_| MonitorError::InvalidGlob(glob.into()))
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

impl Reaction {
    /// Its trigger, as the settings spell it.
    pub(crate) fn on(&self) -> &'static str {
        match (self.trigger, self.reason) {
            (Trigger::Unresponsive, _) => "unresponsive",
            (Trigger::Stuck, Some(Reason::Looping)) => "looping",
            (Trigger::Stuck, _) => "stuck",
            (Trigger::Dead, _) => "dead",
            (Trigger::MassDeath, _) => "mass_death",
        }
    }
}
