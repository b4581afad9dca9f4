//! Many teams under one set of limits, rules and readers.

mod builder;
mod supervised;
mod traced;

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
};

use health_core::Clock;

pub use self::builder::TeamManagerBuilder;
use crate::{
    Beat, BeatReply, Events, HealthConfig, HealthMonitor, MonitorError, TeamEvent, TeamHealth,
    TeamsSnapshot, hub::Hub, validate_id,
};

/// Watches many teams. Clones are cheap and share them.
///
/// It is also a [`CheckSource`](health_core::CheckSource), with one check for each team.
#[derive(Clone)]
pub struct TeamManager(Arc<Shared>);

struct Shared {
    config: HealthConfig,
    clock: Arc<dyn Clock>,
    host_driven: bool,
    hub: Arc<Hub>,
    teams: RwLock<Teams>,
}

type Teams = BTreeMap<Arc<str>, Team>;

struct Team {
    monitor: HealthMonitor,
    /// Made by `start_team`, so it stays when it is empty.
    started: bool,
}

impl Team {
    fn is_over(&self) -> bool {
        !self.started && self.monitor.read(|machine, _| machine.is_empty())
    }
}

impl TeamManager {
    /// A manager that runs a timer for each team, and has no reactions.
    pub fn new(config: HealthConfig) -> Self {
        Self::builder(config).build()
    }

    /// A builder, for rules, a handler or another clock.
    pub fn builder(config: HealthConfig) -> TeamManagerBuilder {
        TeamManagerBuilder::new(config)
    }

    /// The settings of its teams.
    pub fn config(&self) -> &HealthConfig {
        &self.0.config
    }

    /// Whether it leaves the calls of [`tick`](Self::tick) to its host.
    #[doc(hidden)]
    pub fn is_host_driven(&self) -> bool {
        self.0.host_driven
    }

    /// Starts to watch a team, which stays until [`stop_team`](Self::stop_team). If beats or a
    /// snapshot have made the team already, it keeps those members.
    pub fn start_team(
        &self,
        name: &str,
        members: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<HealthMonitor, MonitorError> {
        let members: Vec<_> = members.into_iter().collect();
        self.with_team(name, |team| {
            if team.started {
                return Err(MonitorError::AlreadyStarted(name.into()));
            }
            members.iter().try_for_each(|id| team.monitor.register(id.as_ref()))?;
            team.started = true;
            Ok(team.monitor.clone())
        })
    }

    /// Forgets a team, and waits until its timer and running handlers are gone. Its callbacks and
    /// streams end once they have had their last events.
    pub async fn stop_team(&self, name: &str) -> Result<(), MonitorError> {
        let team = self.write().remove(name).ok_or_else(|| MonitorError::unknown_team(name))?;
        let mut handlers = team.monitor.retire();
        team.monitor.stop().await;
        handlers.shutdown().await;
        Ok(())
    }

    /// Counts a beat. Its team and its member are made at first sight, and such a team is
    /// forgotten when it is empty.
    pub fn beat(&self, team: &str, member: &str, beat: Beat) -> Result<BeatReply, MonitorError> {
        // The lock is held through the beat, so that the team is not forgotten under it.
        if let Some(team) = self.read().get(team) {
            return team.monitor.beat(member, beat);
        }
        self.with_team(team, |team| team.monitor.beat(member, beat))
    }

    /// Removes a member that has exited normally.
    pub fn unregister(&self, team: &str, member: &str) -> Result<(), MonitorError> {
        let mut teams = self.write();
        let found = teams.get(team).ok_or_else(|| MonitorError::unknown_team(team))?;
        if !found.monitor.unregister(member) {
            return Err(MonitorError::unknown_member(member));
        }
        if found.is_over() {
            found.monitor.retire();
            teams.remove(team);
        }
        Ok(())
    }

    /// Judges all teams. A [`host_driven`](TeamManagerBuilder::host_driven) manager needs this
    /// every `check_interval`.
    pub fn tick(&self) {
        for monitor in self.monitors() {
            monitor.tick();
        }
        sweep(&mut self.write());
    }

    /// Every event of every team from now on.
    pub fn subscribe(&self) -> Events<TeamEvent> {
        self.0.hub.subscribe()
    }

    /// One team's monitor.
    pub fn monitor(&self, team: &str) -> Option<HealthMonitor> {
        self.read().get(team).filter(|team| !team.is_over()).map(|team| team.monitor.clone())
    }

    /// All monitors, in the order of their names.
    pub fn monitors(&self) -> Vec<HealthMonitor> {
        let teams = self.read();
        teams.values().filter(|team| !team.is_over()).map(|team| team.monitor.clone()).collect()
    }

    /// One team with its members.
    pub fn team(&self, name: &str) -> Option<TeamHealth> {
        self.monitor(name).map(|monitor| monitor.team())
    }

    /// All teams with their members, in the order of their names.
    pub fn teams(&self) -> Vec<TeamHealth> {
        self.monitors().iter().map(HealthMonitor::team).collect()
    }

    /// All members and their restart budgets, for a later [`restore`](Self::restore).
    pub fn snapshot(&self) -> TeamsSnapshot {
        let monitors = self.monitors().into_iter();
        TeamsSnapshot { teams: monitors.map(|m| (m.name().into(), m.snapshot())).collect() }
    }

    /// Restores saved teams with fresh deadlines, and returns the number of members. It skips those
    /// that are known already, or over a limit.
    pub fn restore(&self, snapshot: TeamsSnapshot) -> usize {
        let restore = |(name, saved): (Arc<str>, _)| {
            let restored = self.with_team(&name, |team| Ok(team.monitor.restore(saved)));
            restored.inspect_err(|error| tracing::warn!(%error, "a saved team is left out")).ok()
        };
        snapshot.teams.into_iter().filter_map(restore).sum()
    }

    /// Calls a function on a team. A missing team is created, and kept only if the call succeeds.
    fn with_team<T>(
        &self,
        name: &str,
        act: impl FnOnce(&mut Team) -> Result<T, MonitorError>,
    ) -> Result<T, MonitorError> {
        validate_id(name)?;
        let Shared { config, clock, host_driven, hub, .. } = &*self.0;
        let mut teams = self.write();
        if let Some(team) = teams.get_mut(name) {
            return act(team);
        }
        sweep(&mut teams);
        if teams.len() >= config.max_teams {
            return Err(MonitorError::TooManyTeams(config.max_teams));
        }
        let (clock, hub) = (Arc::clone(clock), Some(Arc::clone(hub)));
        let monitor = HealthMonitor::assemble(name, config.clone(), clock, hub);
        // Tick at once, so that a pause before the next tick is detected.
        monitor.tick();
        if !host_driven {
            monitor.start()?;
        }
        let mut team = Team { monitor, started: false };
        let result = act(&mut team).inspect_err(|_| drop(team.monitor.retire()))?;
        teams.insert(name.into(), team);
        Ok(result)
    }

    fn read(&self) -> RwLockReadGuard<'_, Teams> {
        self.0.teams.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Teams> {
        self.0.teams.write().unwrap_or_else(PoisonError::into_inner)
    }
}

fn sweep(teams: &mut Teams) {
    for (_, team) in teams.extract_if(.., |_, team| team.is_over()) {
        team.monitor.retire();
    }
}

impl fmt::Debug for TeamManager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TeamManager").field("teams", &self.read().keys()).finish_non_exhaustive()
    }
}
