//! Whether a member may be restarted now.

use std::time::Duration;

use super::Liveness;
use crate::{MonitorError, Reason};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Permit {
    Granted,
    /// The backoff delay after its last restart has not elapsed.
    BackingOff,
    /// It waits its turn after a mass death.
    Held,
    /// It has no restarts left.
    Spent,
}

impl Liveness {
    /// Whether a member may be restarted now. It may not during its backoff delay, while a mass
    /// death delays restarts, or once its restarts are used up.
    pub fn can_restart(&mut self, id: &str, now: Duration) -> bool {
        self.advance(now);
        self.permit(id) == Permit::Granted
    }

    /// Counts a restart, and returns the count. The member's next heartbeat starts a new
    /// incarnation.
    pub fn record_restart(&mut self, id: &str, now: Duration) -> Result<u32, MonitorError> {
        self.advance(now);
        self.count_restart(id)
    }

    pub(crate) fn permit(&self, id: &str) -> Permit {
        let now = self.time.own;
        let Some(member) = self.members.get(id) else { return Permit::Spent };
        let is_silent = member.reason() == Some(Reason::Silent);
        if member.budget.count >= self.config.max_restart_attempts {
            Permit::Spent
        } else if now < member.budget.next_at {
            Permit::BackingOff
        } else if is_silent && self.mass.holds(member.in_mass_death, now) {
            Permit::Held
        } else {
            Permit::Granted
        }
    }

    pub(crate) fn count_restart(&mut self, id: &str) -> Result<u32, MonitorError> {
        let now = self.time.own;
        let index = self.find(id)?;
        let member = &mut self.members[index];
        let count = member.budget.count.saturating_add(1);
        member.budget.count = count;
        member.budget.next_at = now + self.config.restart_delay(count);
        // A supervisor reports the new incarnation itself. Until then, heartbeats belong to the old
        // one.
        if !member.supervised {
            (member.restarting, member.since) = (true, now);
        }
        if member.in_mass_death && !member.exited {
            self.mass.count_restart(now, &self.config);
        }
        self.due[index] = member.due(&self.config);
        Ok(count)
    }
}
