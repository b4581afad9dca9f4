//! One discovered server as a check.

use std::{path::PathBuf, sync::Arc, time::Duration};

use chrono::TimeDelta;
use health_core::{BoxError, Category, Check, CheckInfo, Context, Outcome, async_trait};
use tokio::sync::OnceCell;

use crate::{
    ProbeMode, ServerPolicy,
    config::{self, Server, Standing, Unlaunchable},
    history::{History, Snapshot},
    probe::{Evidence, Plan},
    review::Review,
    schedule::Schedule,
    verdict::Subject,
};

/// After this, a project is probed only from its own folder.
const UNUSED_AFTER: TimeDelta = TimeDelta::days(30);

/// A probe that all servers with the same launch share, for one run.
pub(crate) struct Job {
    pub(crate) plan: Plan,
    pub(crate) schedule: Arc<Schedule>,
    pub(crate) evidence: OnceCell<Evidence>,
}

pub(crate) struct ServerCheck {
    pub(crate) server: Server,
    pub(crate) policy: ServerPolicy,
    pub(crate) mode: ProbeMode,
    /// `None` for a server that is never to be started.
    pub(crate) job: Option<Arc<Job>>,
    pub(crate) state_dir: Option<PathBuf>,
    /// Its client also has a project-level server with this name.
    pub(crate) has_namesake: bool,
    /// The check's overall timeout, which allows for waiting behind every other probe.
    pub(crate) backstop: Duration,
}

#[async_trait]
impl Check for ServerCheck {
    fn info(&self) -> CheckInfo {
        let Server { id, name, client, file, project, profile, .. } = &self.server;
        let name = match (client.id, profile) {
            ("file", _) => format!("MCP {name}"),
            (_, Some(profile)) => format!("MCP {name} ({}, {profile})", client.name),
            _ => format!("MCP {name} ({})", client.name),
        };
        let info = CheckInfo::new(id, name, Category::MCP).connectivity().defined_in(file);
        let info = project.iter().fold(info, CheckInfo::project);
        info.timeout(self.backstop).severity(self.policy.severity)
    }

    async fn run(&self, cx: &Context) -> Result<Outcome, BoxError> {
        let entry = config::place(cx.env(), &self.server.file, self.server.line);
        let is_unused = self.server.last_used.is_some_and(|time| cx.now() - time > UNUSED_AFTER);
        let outcome = match &self.job {
            _ if is_unused && self.server.standing == Standing::Enabled => {
                let reason =
                    "Its project has not been used for 30 days, so it is probed only from there";
                Outcome::skipped(reason).detail("kind", "unused")
            }
            Some(_) if self.mode == ProbeMode::Manual && !cx.is_attended() => {
                Outcome::skipped("Its probe is manual: only `agent-health doctor` starts it")
            }
            Some(job) => self.probe(job, entry.clone(), cx).await,
            None => self.unprobed(&entry),
        };
        let Server { client, name, .. } = &self.server;
        Ok(outcome
            .detail("client", client.id)
            .detail("server", name.as_str())
            .detail("entry", entry))
    }
}

impl ServerCheck {
    async fn probe(&self, job: &Job, entry: String, cx: &Context) -> Outcome {
        let server @ Server { client, digest, view, .. } = &self.server;
        let (plan, state_dir) = (&job.plan, self.state_dir.as_deref());
        let evidence = job.evidence.get_or_init(|| job.schedule.run(plan, state_dir)).await;
        let subject = &Subject { plan, policy: &self.policy, view, client: client.name, entry, cx };
        let now = &Snapshot::new(digest, &plan.launch, evidence, cx.redactor());
        let history = state_dir.map(|dir| History::of(server, dir));
        let review = Review { server, subject, now, history, has_namesake: self.has_namesake };
        let outcome = subject.outcome(review.of(subject.judge(evidence)), evidence);
        now.python_sdk
            .iter()
            .fold(outcome, |outcome, sdk| outcome.detail("python_sdk", sdk.as_str()))
    }

    fn unprobed(&self, entry: &str) -> Outcome {
        let Server { standing, launch, client, .. } = &self.server;
        let invalid = |reason| format!("Its entry in {entry} is invalid: {reason}");
        let correct = format!("Correct the entry in {entry}");
        let (outcome, kind) = match (standing, launch) {
            (Standing::Disabled, _) if self.server.is_on_elsewhere => {
                return Outcome::skipped(format!("Disabled in {} for this project", client.name));
            }
            (Standing::Disabled, _) => {
                return Outcome::skipped(format!("Disabled in {}", client.name)).clears_failure();
            }
            _ if self.mode == ProbeMode::Off => {
                return Outcome::skipped("Its probe is off in the settings").clears_failure();
            }
            (Standing::Enabled, Err(Unlaunchable::Unverifiable(reason))) => {
                return Outcome::skipped(reason);
            }
            (Standing::Enabled, Err(Unlaunchable::Broken(reason))) => {
                (self.policy.failure(invalid(reason)).fix(correct), "config")
            }
            (Standing::Enabled, Err(Unlaunchable::Unset(name))) => {
                let failure =
                    self.policy.failure(format!("Its entry needs {name}, which is not set"));
                let fix = format!(
                    "Set {name} for {} and for agent-health; it is used in {entry}",
                    client.name
                );
                (failure.fix(fix), "missing_variable")
            }
            (Standing::Enabled, Err(Unlaunchable::Doubtful(reason))) => {
                (Outcome::warning(invalid(reason)).fix(correct), "config")
            }
            // If the client merges entries, a partial entry is not an error.
            (_, Err(Unlaunchable::Broken(reason))) if !client.merges => {
                (Outcome::warning(invalid(reason)).fix(correct), "config")
            }
            _ => {
                let reason = "Not started: it runs a project's commands, which are not approved. If you trust them, pass --trust-project";
                return Outcome::skipped(reason).detail("kind", "untrusted");
            }
        };
        outcome.detail("kind", kind).detail("stage", "config")
    }
}
