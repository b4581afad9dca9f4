//! `job --traces`: a failure in the command's traces fails the job, whatever its exit code.

use std::time::Duration;

use agent_health::{
    AgentHealth, Category, CheckInfo, Environment, ErrorSeverity, NewError,
    monitor::{
        jobs::{Ending, Job},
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
    pub(super) async fn watch(&self, command: impl Future<Output = Finished>) -> Finished {
        let (mut first_failure, mut alerted) = (None, Vec::new());
        let (problems, mut to_alert) = mpsc::unbounded_channel();
        let first = &mut first_failure;
        let running = self.child.during(command, move |errors| {
            self.log(errors, first);
            let Some(summary) = self.child.receiver.summary() else { return };
            let kind = (summary.stuck, summary.tokens.exceeded_limit());
            if let Some(problem) = summary.problem(self.name).filter(|_| !alerted.contains(&kind)) {
                alerted.push(kind);
                let _ = problems.send(problem);
            }
        });
        let alerting = async {
            let id = format!("{}:traces", Job::check_id(self.name));
            let about = CheckInfo::new(id, format!("Job {}", self.name), Category::JOB);
            while let Some(problem) = to_alert.recv().await {
                note_mishaps(&self.health.raise(&about, problem).await);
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
