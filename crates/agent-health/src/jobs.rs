//! The operations of [`AgentHealth`] on scheduled jobs.

use health_core::{Category, Scope, alert::Dispatch};
use health_monitor::jobs::{Job, Jobs, OBSERVER};

use crate::AgentHealth;

impl AgentHealth {
    /// The scheduled jobs of this home, each of which is a check.
    pub fn jobs(&self) -> &Jobs {
        &self.jobs
    }

    /// Checks one job, and sends the alert that is due. Call it when a run has ended.
    pub async fn watch_job(&self, name: &str) -> Dispatch {
        let scope = Scope::all().category(Category::JOB).ids([Job::check_id(name)]);
        self.watch_in(scope, OBSERVER).await
    }

    /// Sends one alert that lists the runs missed while the machine last slept, unless already
    /// sent.
    pub(crate) async fn report_missed_runs(&self) -> Dispatch {
        match self.jobs.missed_while_asleep(self.engine.context()) {
            Some((about, outcome)) => self.raise(&about, outcome).await,
            None => Dispatch::default(),
        }
    }
}
