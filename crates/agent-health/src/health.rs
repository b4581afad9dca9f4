//! The wired parts, and the few operations that span them.

use std::{io, sync::Arc};

use health_core::{
    Category, CheckInfo, Engine, Environment, Outcome, Report, Scope, Setup,
    alert::{Alerter, Dispatch, Round},
    support::state,
};
use health_playbooks::Playbooks;
use health_store::ErrorStore;

use crate::{
    AgentHealthBuilder, Home,
    own_findings::{Fault, OwnFindings},
    shared_report::SharedReport,
};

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
    pub(crate) own: OwnFindings,
    pub(crate) shared: SharedReport,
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

    /// Runs the checks in `scope`, saves the whole report and returns this run's results.
    /// If the report cannot be saved, the results say so, as `state_writable`.
    pub async fn check(&self, scope: Scope) -> Arc<Report> {
        let report = self.engine.run(scope.clone()).await;
        self.shared.note_own(&report, self.engine.context().now());
        if !self.save(&scope) {
            return report;
        }
        let id = state::UNSAVED;
        let news = self.engine.run(Scope::all().category(Category::STORAGE).ids([id])).await;
        self.shared.note_own(&news, self.engine.context().now());
        self.save(&scope);
        let others = report.checks().iter().filter(|result| result.check_id != id);
        let results = others.chain(news.checks()).cloned().collect();
        Arc::new(Report::new(results, self.engine.context().now()))
    }

    /// One unattended round: runs every check, saves the report and sends the alerts that are due.
    /// `observer` names the caller, as in [`Round`].
    pub async fn watch(&self, observer: &str) -> Dispatch {
        let report = self.check(Scope::all().unattended()).await;
        self.observe(Round::whole(observer, report)).await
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

    /// The engine's report, with what other processes have saved since.
    pub(crate) fn latest(&self, ran: Option<&Scope>) -> Report {
        let saved = self.home.report_file().load().ok().flatten().unwrap_or_default();
        self.shared.merge(&self.engine.report(), &saved, ran, self.engine.context().now())
    }

    /// Returns whether saving has just begun, or ceased, to fail.
    fn save(&self, ran: &Scope) -> bool {
        let failure = self.home.report_file().save(&self.latest(Some(ran))).err();
        self.own.set(Fault::StateNotSaved, failure.map(|why| format!("The report is lost: {why}")))
    }

    /// Mends the auto-fixable issues in `scope` and checks them again. Returns a sentence for each
    /// change that was made.
    pub async fn fix(&self, scope: Scope) -> io::Result<Vec<String>> {
        let changes = self.mend(&scope).await?;
        if !changes.is_empty() {
            self.check(mendable(&scope)).await;
        }
        Ok(changes)
    }

    pub(crate) async fn mend(&self, scope: &Scope) -> io::Result<Vec<String>> {
        let found = self.engine.run(mendable(scope)).await;
        let can_fix = |issue| self.playbooks.for_result(issue).is_some_and(|it| it.auto_fixable);
        let Some(app) = self.setup.app().filter(|_| found.issues().into_iter().any(can_fix)) else {
            return Ok(Vec::new());
        };
        Ok(app.mend_config_permissions(self.engine.context().env())?.into_iter().collect())
    }

    /// The engine, for the cached report, changes and [`Engine::record_error`].
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The error log.
    pub fn errors(&self) -> &ErrorStore {
        &self.errors
    }

    /// The alerter. In a fleet it only logs, so give alerts to [`observe`](Self::observe) and
    /// [`raise`](Self::raise).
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

fn mendable(scope: &Scope) -> Scope {
    scope.clone().category(Category::CONFIG).ids(["config_permissions"])
}
