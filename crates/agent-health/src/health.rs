//! [`AgentHealth`], and the operations that involve more than one crate.

use std::{collections::BTreeSet, sync::Arc};

use health_core::{
    ANONYMOUS_OBSERVER, Category, CheckInfo, Engine, Outcome, Provider, Report, Scope, Setup,
    alert::{Alerter, Delivery, Dispatch, Round},
};
use health_playbooks::Playbooks;
use health_store::ErrorStore;

use crate::Home;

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
    /// Runs the checks in `scope`, saves their results and returns them. If saving fails, the
    /// report includes a `state_writable` warning.
    pub async fn check(&self, scope: Scope) -> Arc<Report> {
        self.engine.run(scope).await
    }

    /// Returns the latest result of every check, whichever process ran it. Runs no checks.
    pub fn current(&self) -> Arc<Report> {
        let current = self.engine.results().current(self.engine.context().now());
        current.unwrap_or_else(|_| self.engine.report())
    }

    /// One unattended round: runs every check, and saves and alerts each result as it arrives.
    /// `observer` names the caller, as in [`Round`].
    pub async fn watch(&self, observer: &str) -> Dispatch {
        let dispatch = self.watch_in(Scope::all(), observer).await;
        #[cfg(feature = "monitor")]
        let dispatch = dispatch.followed_by(self.report_missed_runs().await);
        dispatch
    }

    /// As [`watch`](Self::watch), for the checks in `scope`.
    #[doc(hidden)]
    pub async fn watch_in(&self, scope: Scope, observer: &str) -> Dispatch {
        let mut running = self.engine.start(scope.unattended().observer(observer));
        let path = self.engine.context().env().var("PATH").unwrap_or_default();
        let mut dispatch = Dispatch::default();
        while let Some(run) = running.next().await {
            let round = Round::of_run(observer, &run, self.engine.report()).environment(path);
            dispatch = dispatch.followed_by(self.observe(round).await);
        }
        dispatch
    }

    /// Evaluates results that the caller obtained on its own schedule, and sends any alerts due.
    pub async fn observe(&self, round: Round) -> Dispatch {
        #[cfg(feature = "fleet")]
        if let Some(member) = self.fleet_member() {
            return self.dispatched(member.observe(round).await).await;
        }
        self.dispatched(self.alerter.observe(round).await).await
    }

    /// Sends a one-off alert that does not come from a check.
    pub async fn raise(&self, about: &CheckInfo, outcome: Outcome) -> Dispatch {
        #[cfg(feature = "fleet")]
        if let Some(member) = self.fleet_member() {
            return self.dispatched(member.raise(about, outcome).await).await;
        }
        self.dispatched(self.alerter.raise(about, outcome).await).await
    }

    /// Sends a test message to each channel, as [`Alerter::test`] does, and then the alerts that
    /// waited for it. A channel fails if it refuses either. Saves how that went.
    #[doc(hidden)]
    pub async fn test_channels(&self) -> Vec<Delivery> {
        let mut deliveries = self.alerter.test().await;
        if deliveries.iter().any(|test| test.error.is_none()) {
            for later in self.alerter.flush().await.deliveries {
                let passed = |test: &&mut Delivery| test.error.is_none();
                let mut passed = deliveries.iter_mut().filter(passed);
                if let Some(test) = passed.find(|test| test.channel == later.channel) {
                    *test = later;
                }
            }
        }
        self.check_channels_after(&deliveries).await;
        deliveries
    }

    async fn dispatched(&self, dispatch: Dispatch) -> Dispatch {
        self.check_channels_after(&dispatch.deliveries).await;
        dispatch
    }

    /// There may be no daemon or timer that would notice a channel's failure or recovery.
    async fn check_channels_after(&self, deliveries: &[Delivery]) {
        if !deliveries.is_empty() {
            let channels = Scope::all().category(Category::new("alerts"));
            self.check(channels.unattended().observer(ANONYMOUS_OBSERVER)).await;
        }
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

    /// The providers that are checked, the primary first.
    pub fn providers(&self) -> Vec<Provider> {
        self.setup.providers(self.engine.context().env()).into_iter().flatten().collect()
    }

    /// The names of the variables that the providers and the MCP configs refer to, set or not.
    #[doc(hidden)]
    pub fn variables(&self) -> BTreeSet<String> {
        let cx = self.engine.context();
        let names = self.setup.variables(cx.env()).into_iter();
        #[cfg(feature = "mcp")]
        let names = names.chain(self.mcp.variables(cx));
        names.collect()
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
