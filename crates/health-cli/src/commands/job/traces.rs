//! `job --traces`: a failure in the command's traces fails the job, whatever its exit code.

use std::time::Duration;

use agent_health::{
    AgentHealth, Category, CheckInfo, Environment, ErrorSeverity, NewError,
    monitor::{
        TraceSummary,
        jobs::{Ending, Job, Started},
        supervisor::once::Finished,
    },
    traces::{MemberName, TrackerConfig},
};
use tokio::sync::mpsc;

use crate::{
    child_traces::{ChildTraces, diagnose},
    commands::watchdog::note_mishaps,
};

pub(super) struct JobTraces<'a> {
    name: &'a str,
    health: &'a AgentHealth,
    child: ChildTraces,
}

impl<'a> JobTraces<'a> {
    pub(super) fn offer(
        name: &'a str,
        config: TrackerConfig,
        env: &Environment,
        health: &'a AgentHealth,
    ) -> Option<Self> {
        // The job's end is the verdict, so a retry counts however late it comes.
        let (member, config) = (MemberName::new("", name), config.retry_wait(Duration::MAX));
        let child = ChildTraces::offer(member, config, env)?;
        Some(Self { name, health, child })
    }

    pub(super) fn variables(&self) -> &[(&'static str, String)] {
        &self.child.variables
    }

    /// Logs the errors in the traces while `command` runs, and adds the first to its ending.
    pub(super) async fn watch(
        &self,
        command: impl Future<Output = Finished>,
        started: Option<&Started>,
    ) -> Finished {
        let (mut first_failure, mut problems) = (None, (None, None));
        let (changed, mut changes) = mpsc::unbounded_channel();
        let first = &mut first_failure;
        let running = self.child.during(command, move |errors| {
            self.log(errors, first);
            let Some(summary) = self.child.receiver.summary() else { return };
            let now = (summary.stuck, summary.tokens.exceeded_limit());
            if std::mem::replace(&mut problems, now) != now {
                let _ = changed.send(summary);
            }
        });
        let alerting = async {
            while let Some(summary) = changes.recv().await {
                self.report(&summary, started).await;
            }
        };
        let (Finished { code, ending }, ()) = tokio::join!(running, alerting);

        self.log(self.child.receiver.end_traces(), &mut first_failure);
        if !ending.is_failure() {
            self.child.note_if_silent();
        }
        let with_failure = |ending: Ending, failure: NewError| {
            let cause = diagnose(&failure, self.health.playbooks());
            ending.logged_failure(failure.message, cause)
        };
        Finished { code, ending: first_failure.into_iter().fold(ending, with_failure) }
    }

    /// Alerts through the job's check, or directly if the run cannot be recorded.
    async fn report(&self, summary: &TraceSummary, started: Option<&Started>) {
        if started.is_some_and(|started| started.report_traces(summary).is_ok()) {
            note_mishaps(&self.health.watch_job(self.name).await);
        } else if let Some(problem) = summary.problem(self.name) {
            let (id, name) = (Job::check_id(self.name), format!("Job {}", self.name));
            note_mishaps(
                &self.health.raise(&CheckInfo::new(id, name, Category::JOB), problem).await,
            );
        }
    }

    fn log(&self, errors: Vec<NewError>, first_failure: &mut Option<NewError>) {
        for mut error in errors {
            if error.severity == ErrorSeverity::Error {
                first_failure.get_or_insert_with(|| error.clone());
            }
            // `recent_errors` leaves a job's errors to the job's own check.
            error.source = format!("job:{}/{}", self.name, error.source);
            self.health.engine().record_error(error);
        }
    }
}
