//! What is stored of one job. No I/O and no clock.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Plan, Run};

const KEPT_RUNS: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    /// Since when it has had its present schedule.
    pub(super) since: DateTime<Utc>,
    /// The plan that its last run was started with.
    #[serde(default)]
    pub(super) given: Plan,
    /// Kept here, so that a process that lacks the settings judges the job as the others do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) declared: Option<Declaration>,
    /// The start time that a remote run has announced with a ping.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) announced: Option<DateTime<Utc>>,
    /// Oldest first.
    #[serde(default)]
    pub(super) runs: Vec<Run>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Declaration {
    pub(super) file: PathBuf,
    pub(super) plan: Plan,
}

impl Record {
    pub(super) fn plan(&self) -> Plan {
        self.declared.as_ref().map_or_else(|| self.given.clone(), |it| self.given.or(&it.plan))
    }

    /// Makes a change. A new schedule counts from `now`, so that it does not start out late.
    pub(super) fn change(&mut self, now: DateTime<Utc>, change: impl FnOnce(&mut Self)) {
        let before = self.plan().schedule;
        change(self);
        // A future time means that the clock was set back. Keeping it would delay a late alert.
        if self.plan().schedule != before || self.since > now {
            self.since = now;
        }
    }

    /// Stores a run's plan. A manual run, which has no schedule, keeps the previous plan.
    pub(super) fn give(&mut self, plan: Plan) {
        self.given = match plan.schedule {
            Some(_) => plan,
            None => Plan { timeout: plan.timeout, ..plan.or(&self.given) },
        };
    }

    pub(super) fn add(&mut self, run: Run) {
        self.runs.push(run);
        self.runs.drain(..self.runs.len().saturating_sub(KEPT_RUNS));
    }

    /// Whether its last run failed.
    pub(super) fn has_failed(&self) -> bool {
        self.runs.last().is_some_and(|run| run.failure.is_some())
    }

    /// Whether the job has never run, and is no longer declared.
    pub(super) fn is_empty(&self) -> bool {
        let has_run = !self.runs.is_empty() || self.announced.is_some();
        !has_run && self.declared.is_none() && self.given == Plan::default()
    }
}

#[cfg(test)]
#[test]
fn the_stored_sample_opens_whole() {
    health_testkit::assert_opens_whole("v1/state/jobs/nightly/job.json", |path| {
        health_core::support::state::StateFile::<Record>::new(path, 1).load().unwrap()
    });
}
