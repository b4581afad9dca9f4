//! Hands the wired parts to the daemon.

use health_api::{Daemon, DaemonBuilder, EditFinder, ProposedEdit};
use health_core::{Category, CheckResult, Scope, async_trait};
use health_monitor::TeamManager;

use crate::AgentHealth;

impl AgentHealth {
    /// Starts building a daemon that has all these parts, and keeps its state in the home.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # let sandbox = health_testkit::Sandbox::new();
    /// # let env = agent_health::Environment::new(sandbox.home());
    /// let daemon = agent_health::AgentHealth::builder(env).build().daemon().build();
    /// let router = daemon.router::<()>(); // for `axum::Router::nest`
    /// tokio::spawn(daemon.run());
    /// # }
    /// ```
    pub fn daemon(&self) -> DaemonBuilder {
        let (health, observer) = (self.clone(), self.clone());
        Daemon::builder(self.engine.clone())
            .state_dir(self.home.state_dir())
            .errors(self.errors.clone())
            .playbooks(self.playbooks.clone())
            .teams(self.teams.clone())
            .jobs(self.jobs.clone())
            .alerter(self.alerter.clone())
            .alert_step(move |round| {
                let health = observer.clone();
                async move { health.observe(round).await }
            })
            .edit_finder(ConfigEdits(self.clone()))
            .fixer(move || {
                let health = health.clone();
                async move { health.apply_safe_fixes(&Scope::all()).await }
            })
    }

    /// The teams that the daemon watches, for members in this process.
    pub fn teams(&self) -> &TeamManager {
        &self.teams
    }
}

struct ConfigEdits(AgentHealth);

#[async_trait]
impl EditFinder for ConfigEdits {
    fn may_find(&self, issue: &CheckResult) -> bool {
        issue.category == Category::MCP && self.0.may_repair(issue)
    }

    async fn find(&self, issue: &CheckResult) -> Option<ProposedEdit> {
        let repair = self.0.repair(issue).await?;
        let diff = repair.edit().diff(self.0.engine.context().redactor());
        Some(ProposedEdit { description: repair.fix().description.clone(), diff })
    }
}
