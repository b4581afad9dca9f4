//! The wired parts, and the few operations that span them.

use std::sync::Arc;

use health_core::{
    CheckInfo, Engine, Environment, Outcome, Report, Scope, Setup,
    alert::{Alerter, Dispatch, Round},
};
use health_playbooks::Playbooks;
use health_store::ErrorStore;

use crate::{AgentHealthBuilder, Home};

/// An engine with the built-in checks, an error log, playbooks and a saved report.
/// Clones share them.
#[derive(Clone, Debug)]
pub struct AgentHealth {
    pub(crate) engine: Engine,
    pub(crate) errors: ErrorStore,
    pub(crate) alerter: Alerter,
    pub(crate) playbooks: Playbooks,
    pub(crate) setup: Setup,
    pub(crate) home: Home,
    #[cfg(feature = "mcp")]
    pub(crate) mcp: health_mcp::McpServers,
    #[cfg(feature = "monitor")]
    pub(crate) jobs: health_monitor::jobs::Jobs,
    #[cfg(feature = "api")]
    pub(crate) teams: health_monitor::TeamManager,
    #[cfg(feature = "fleet")]
    pub(crate) fleet: Option<crate::fleet_host::FleetHost>,
}

impl AgentHealth {
    /// Starts from what `env` shows: an app in its usual folder, or keys in its variables.
    pub fn builder(env: Environment) -> AgentHealthBuilder {
        AgentHealthBuilder::new(env)
    }

    /// Runs the checks in `scope`, submits their results to the home's store and returns them.
    /// If they cannot be saved, they say so, as `state_writable`.
    pub async fn check(&self, scope: Scope) -> Arc<Report> {
        self.engine.run(scope).await
    }

    /// What is known now of every check, whichever process ran it. Runs nothing.
    pub fn current(&self) -> Arc<Report> {
        let current = self.engine.results().current(self.engine.context().now());
        current.unwrap_or_else(|_| self.engine.report())
    }

    /// One unattended round: runs every check, and saves and alerts each result as it arrives.
    /// `observer` names the caller, as in [`Round`].
    pub async fn watch(&self, observer: &str) -> Dispatch {
        let dispatch = self.watch_in(Scope::all(), observer).await;
        #[cfg(feature = "monitor")]
        let dispatch = self.report_missed_runs(dispatch).await;
        dispatch
    }

    pub(crate) async fn watch_in(&self, scope: Scope, observer: &str) -> Dispatch {
        let mut running = self.engine.start(scope.unattended().observer(observer));
        let path = self.engine.context().env().var("PATH").unwrap_or_default();
        let mut dispatch = Dispatch::default();
        while let Some(run) = running.next().await {
            let round = Round::of_run(observer, &run, self.engine.report()).environment(path);
            dispatch = dispatch.followed_by(self.observe(round).await);
        }
        dispatch
    }

    /// Gives results from a schedule of the host's own to the alert rule, and sends what is due.
    pub async fn observe(&self, round: Round) -> Dispatch {
        #[cfg(feature = "fleet")]
        if let Some(member) = self.fleet_member() {
            return member.observe(round).await;
        }
        self.alerter.observe(round).await
    }

    /// Sends an alert that has no check behind it.
    pub async fn raise(&self, about: &CheckInfo, outcome: Outcome) -> Dispatch {
        #[cfg(feature = "fleet")]
        if let Some(member) = self.fleet_member() {
            return member.raise(about, outcome).await;
        }
        self.alerter.raise(about, outcome).await
    }

    /// The engine, for the cached report, changes and [`Engine::record_error`].
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The error log.
    pub fn errors(&self) -> &ErrorStore {
        &self.errors
    }

    /// The alerter, for mutes, acknowledgements and test messages.
    pub fn alerter(&self) -> &Alerter {
        &self.alerter
    }

    /// The playbooks.
    pub fn playbooks(&self) -> &Playbooks {
        &self.playbooks
    }

    /// Where state is kept.
    pub fn home(&self) -> &Home {
        &self.home
    }
}
