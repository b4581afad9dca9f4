//! Gathers deaths that are close together into one event, and slows the restarts that follow.

use std::sync::Arc;

use indexmap::IndexMap;

use super::Time;
use crate::HealthConfig;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Calm,
    /// Enough members have died. The event waits for others that are about to.
    Gathering { since: Time },
    /// The event was sent. Deaths that follow closely count as part of it.
    Reported,
}

#[derive(Clone, Debug, Default)]
pub(super) struct MassDeaths {
    phase: Phase,
    /// Keyed by id, since one member that dies three times is not a mass death.
    deaths: IndexMap<Arc<str>, Time>,
    last_death: Time,
    held_until: Time,
    next_restart: Time,
}

impl MassDeaths {
    /// Counts a death. Returns the members that are now known to be part of a mass death.
    pub(super) fn count(
        &mut self,
        id: &Arc<str>,
        now: Time,
        config: &HealthConfig,
    ) -> Vec<Arc<str>> {
        if config.mass_death_threshold == 0 {
            return Vec::new();
        }
        let is_close = |at| now.since(at) <= config.mass_death_window;
        if self.phase == Phase::Reported && !is_close(self.last_death) {
            self.phase = Phase::Calm;
        }
        self.last_death = now;
        if self.phase != Phase::Reported {
            self.deaths.insert(Arc::clone(id), now);
        }
        if self.phase != Phase::Calm {
            return vec![Arc::clone(id)];
        }
        self.deaths.retain(|_, at| is_close(*at));
        if self.deaths.len() < config.mass_death_threshold {
            return Vec::new();
        }
        self.phase = Phase::Gathering { since: now };
        self.held_until = now + config.mass_death_hold;
        self.next_restart = self.held_until;
        self.deaths.keys().cloned().collect()
    }

    /// The ids for the event, once nobody else is dying or the window has passed.
    pub(super) fn take_report(
        &mut self,
        others_are_dying: bool,
        now: Time,
        config: &HealthConfig,
    ) -> Option<Vec<Arc<str>>> {
        let Phase::Gathering { since } = self.phase else { return None };
        if others_are_dying && now.since(since) < config.mass_death_window {
            return None;
        }
        self.phase = Phase::Reported;
        Some(std::mem::take(&mut self.deaths).into_keys().collect())
    }

    /// Whether the restart of a silent member has to wait.
    pub(super) fn holds(&self, in_mass_death: bool, now: Time) -> bool {
        now < if in_mass_death { self.next_restart } else { self.held_until }
    }

    pub(super) fn count_restart(&mut self, now: Time, config: &HealthConfig) {
        // Keep one check interval's unused restart slots, since a host may restart only at checks.
        let saved = config.check_interval.saturating_sub(config.mass_restart_interval);
        self.next_restart = self.next_restart.max(now - saved) + config.mass_restart_interval;
    }
}
