//! A job's state at one time, and its conversion to a check result.

use std::{fmt, path::PathBuf};

use chrono::{DateTime, Utc};
use health_core::{Category, CheckInfo, Context, Outcome, Severity, support::time};
use serde::Serialize;

use super::{Ending, Run, run::KILLED, sleep::Sleep};

/// The state of a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum JobState {
    /// It has not run yet, and is not late.
    #[default]
    New,
    /// Its last run succeeded, and the next is not late.
    Ok,
    /// A run is under way.
    Running,
    /// Its last run failed.
    Failed,
    /// A run that was due has not started.
    Late,
    /// A run is taking too long.
    Overrunning,
    /// Its own scheduler has it paused or finished.
    Paused,
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A job's state at one time. Its text is redacted.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Job {
    /// Its name. That of another scheduler's job starts with `hermes:` or `openclaw:`.
    pub name: String,
    /// Its state.
    pub state: JobState,
    /// Its state as a sentence, with the cause of a failure.
    pub message: String,
    /// A description of its schedule.
    pub schedule: Option<String>,
    /// When the run in progress started.
    #[serde(serialize_with = "time::serialize_optional")]
    pub running_since: Option<DateTime<Utc>>,
    /// When the next run is due, or the missing one was.
    #[serde(serialize_with = "time::serialize_optional")]
    pub next_due: Option<DateTime<Utc>>,
    /// The last run that is over.
    pub last_run: Option<Run>,
    #[serde(skip)]
    pub(super) severity: Severity,
    #[serde(skip)]
    pub(super) is_declared: bool,
    /// A specific fix, which replaces the default one for the state.
    #[serde(skip)]
    pub(super) fix: Option<String>,
    /// When it becomes late or overrunning if nothing happens, with the message for then.
    #[serde(skip)]
    pub(super) deadline: Option<(DateTime<Utc>, JobState, String)>,
    /// The locked files of its runs in progress. One that is left behind shows a kill.
    #[serde(skip)]
    pub(super) markers: Vec<PathBuf>,
    /// Why a missed run is not the job's fault.
    #[serde(skip)]
    pub(super) excuse: Option<Excuse>,
    /// What is wrong by the traces of the run in progress, and its fix.
    #[serde(skip)]
    pub(super) trace_problem: Option<(String, &'static str)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Excuse {
    Slept(Sleep),
    SchedulerStopped,
}

impl Job {
    /// The id of the check of the job with this name.
    pub fn check_id(name: &str) -> String {
        format!("job:{name}")
    }

    pub(super) fn info(&self) -> CheckInfo {
        let name = format!("Job {}", self.name);
        CheckInfo::new(Self::check_id(&self.name), name, Category::JOB).section("jobs")
    }

    pub(super) fn outcome(&self) -> Outcome {
        let failed = self.last_run.as_ref().filter(|run| run.failure.is_some());
        let issue = || Outcome::new(self.severity, &self.message).confirmed();
        let failure = || match failed.and_then(|run| run.diagnosis.clone()) {
            Some(known) if self.fix.is_none() => issue().diagnosis(known),
            Some(known) => issue().diagnosis(known).fix(self.fix_for(JobState::Failed)),
            None if failed.is_some_and(Run::was_killed) => issue().fix(self.fix_for_kill()),
            None => issue().fix(self.fix_for(JobState::Failed)),
        };
        let interruption = failed.and_then(Run::interruption);
        let failure = || interruption.into_iter().fold(failure(), |it, how| it.detail("kind", how));
        let outcome = match self.state {
            JobState::Late if self.excuse.is_some() => {
                Outcome::skipped(&self.message).clears_failure()
            }
            // A changed `event` triggers a new alert. So a new cause is alerted, but a repeated one
            // is not.
            JobState::Late | JobState::Overrunning => issue()
                .fix(self.fix_for(self.state))
                .detail("kind", self.state.to_string())
                .detail("event", self.state.to_string()),
            JobState::Failed => {
                let kind = failed.and_then(|run| Some(&*run.diagnosis.as_ref()?.kind));
                failure().detail("event", kind.or(interruption).unwrap_or("failed"))
            }
            JobState::Running if let Some((problem, fix)) = &self.trace_problem => {
                issue().fix(*fix).detail("kind", "traces").detail("event", &**problem)
            }
            // Only a success ends a failure.
            JobState::Running if failed.is_some() => failure(),
            JobState::Ok | JobState::Running => Outcome::ok(&self.message),
            JobState::New | JobState::Paused => Outcome::skipped(&self.message).clears_failure(),
        };
        let outcome = match &self.markers[..] {
            [] => outcome,
            markers => {
                let (killed, fix) = (format!("The last run {KILLED}"), self.fix_for_kill());
                outcome.fails_if_abandoned(markers, self.severity, &killed, &fix)
            }
        };
        self.deadline.iter().fold(outcome, |outcome, (time, state, message)| {
            outcome.fails_at(*time, self.severity, message, &self.fix_for(*state))
        })
    }

    fn fix_for(&self, state: JobState) -> String {
        let name = &self.name;
        self.fix.clone().unwrap_or_else(|| match state {
            JobState::Late => {
                format!("See whether its scheduler runs and still has it. {}", self.how_to_retire())
            }
            JobState::Overrunning => {
                "See what it waits for, and end it if it hangs. If it is only slow, set a longer timeout"
                    .into()
            }
            _ => format!("Read its output. Run: agent-health errors --search job:{name}"),
        })
    }

    /// A run that was killed outright has left no output to read.
    fn fix_for_kill(&self) -> String {
        format!(
            "See whether the machine restarted or ran out of memory, and run it again. {}",
            self.how_to_retire()
        )
    }

    fn how_to_retire(&self) -> String {
        let first = if self.is_declared { "remove its [[jobs]] entry, and then " } else { "" };
        format!("If it is retired, {first}run: agent-health jobs forget {}", self.name)
    }

    /// Sets the state and the message that follow from its runs alone.
    pub(super) fn follow_runs(&mut self) {
        let failure = self.last_run.as_ref().and_then(Run::describe_failure);
        (self.state, self.message) = match (self.running_since, failure, &self.last_run) {
            (None, Some(how), _) => (JobState::Failed, format!("The last run {how}")),
            (Some(_), Some(how), _) => (JobState::Running, format!("The last run {how}")),
            (Some(start), None, _) => {
                (JobState::Running, format!("Running since {}", time::minute(start)))
            }
            (None, None, Some(run)) => {
                (JobState::Ok, format!("The last run succeeded at {}", time::minute(run.time)))
            }
            (None, None, None) => (JobState::New, "It has not run yet".into()),
        };
    }

    /// The message for when the run that was `due` is late.
    pub(super) fn late_message(&self, due: DateTime<Utc>) -> String {
        let before = match &self.last_run {
            None => ". It has never run",
            Some(run) if run.failure.is_some() => ". The run before it failed",
            Some(_) => "",
        };
        format!("It is late: the run that was due at {} has not come{before}", time::minute(due))
    }
}

impl Ending {
    /// What to [raise](health_core::alert::Alerter::raise) for a run that could not be recorded.
    pub fn to_alert(&self, name: &str, cx: &Context) -> (CheckInfo, Outcome) {
        let last_run = Some(self.explain(cx.now(), cx).0);
        let mut job = Job { name: name.into(), last_run, ..Job::default() };
        job.follow_runs();
        (job.info(), job.outcome())
    }
}

pub(super) fn overrun_message(started: DateTime<Utc>) -> String {
    format!("It is overrunning: the run that began at {} has not ended", time::minute(started))
}
