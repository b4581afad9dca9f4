//! Finds out why a scheduler's round sees something else than `doctor` in a shell.
//!
//! The usual cause is a variable that a server inherits and no config names. It is found by trial:
//! the check is run again with some of the shell's variables, until those that matter are left.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use health_core::{CheckResult, Environment, Report, Scope, Status};
use serde::Serialize;

use crate::variables;

/// No further trial is started after this.
const PATIENCE: Duration = Duration::from_secs(180);

/// How the scheduler's round compares with the shell's.
#[derive(Debug)]
pub struct Comparison {
    /// The issues of the shell's round, and those of checks that only the scheduler has, such as
    /// another project's.
    pub issues: Vec<CheckResult>,
    /// The checks on which the two disagreed.
    pub differences: Vec<Difference>,
}

/// One check on which they disagreed.
#[derive(Debug, Serialize)]
pub struct Difference {
    /// Its result in the shell.
    pub shell: CheckResult,
    /// Its result for the scheduler, if that has the check at all.
    pub service: Option<CheckResult>,
    /// Why they differ.
    #[serde(flatten)]
    pub cause: Cause,
}

/// Why a check differs.
#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "cause", content = "variables", rename_all = "snake_case")]
pub enum Cause {
    /// With these of the shell's variables, the scheduler sees the same.
    Variables(Vec<String>),
    /// It depends on the working folder, or on a part of `PATH` that is not saved.
    Folder,
    /// An unattended run skips it on purpose.
    Unattended,
    /// It gave different results under the same conditions, or time ran out.
    Unknown,
}

impl Comparison {
    /// The variables that have to be saved too.
    pub fn needed(&self) -> BTreeSet<String> {
        let names = self.differences.iter().filter_map(|difference| match &difference.cause {
            Cause::Variables(names) => Some(names),
            _ => None,
        });
        names.flatten().cloned().collect()
    }
}

impl Difference {
    /// Whether the service will alert for something that works in the shell.
    pub fn is_false_alarm(&self) -> bool {
        !matches!(self.cause, Cause::Variables(_))
            && !self.shell.is_issue()
            && self.service.as_ref().is_some_and(CheckResult::is_issue)
    }
}

/// Runs one round in `service`, and explains each result that differs from `in_shell`. `run` runs
/// checks in an environment, and saves nothing.
pub async fn compare(
    (shell, in_shell): (&Environment, &Report),
    service: &Environment,
    run: impl AsyncFn(Environment, Scope) -> Report,
) -> Comparison {
    let round = run(service.clone(), Scope::all().unattended()).await;
    let mut trials = Trials { shell, service, run, start: Instant::now(), found: Vec::new() };
    let mut differences = Vec::new();
    for result in in_shell.checks() {
        let seen = same_check(&round, result);
        // Two failures may be worded differently for no lasting reason, such as a process id.
        let fails_in_both = result.is_issue() && seen.is_some_and(CheckResult::is_issue);
        if !is_alike(seen, result)
            && let Some(cause) = trials.explain(result, seen).await
            && (!fails_in_both || matches!(cause, Cause::Variables(_)))
        {
            differences.push(Difference { shell: result.clone(), service: seen.cloned(), cause });
        }
    }
    let others = round.issues().into_iter().filter(|issue| same_check(in_shell, issue).is_none());
    let issues = in_shell.issues().into_iter().chain(others).cloned().collect();
    Comparison { issues, differences }
}

fn same_check<'a>(report: &'a Report, result: &CheckResult) -> Option<&'a CheckResult> {
    report.checks().iter().find(|it| it.check_id == result.check_id && it.project == result.project)
}

fn status(result: Option<&CheckResult>) -> Status {
    result.map_or(Status::Skipped, |result| result.status)
}

/// A failure must also be the same one, or the alert would name the wrong cause.
fn is_alike(seen: Option<&CheckResult>, wanted: &CheckResult) -> bool {
    status(seen) == wanted.status
        && (!wanted.is_issue() || seen.is_some_and(|seen| seen.message == wanted.message))
}

struct Trials<'a, R> {
    shell: &'a Environment,
    service: &'a Environment,
    run: R,
    start: Instant,
    /// What earlier checks needed. One server is often in several clients.
    found: Vec<&'a str>,
}

impl<'a, R: AsyncFn(Environment, Scope) -> Report> Trials<'a, R> {
    /// `None` if the difference does not show a second time.
    async fn explain(&mut self, wanted: &CheckResult, seen: Option<&CheckResult>) -> Option<Cause> {
        // Without this, a server that failed once by chance would get some variable blamed and saved.
        if self.agrees(wanted, &[]).await == Some(true) {
            return None;
        }
        Some(self.cause(wanted, seen).await.unwrap_or(Cause::Unknown))
    }

    /// `None` if time ran out.
    async fn cause(&mut self, wanted: &CheckResult, seen: Option<&CheckResult>) -> Option<Cause> {
        let is_missing = |name: &&str| {
            *name != "PATH" && variables::can_be_saved(name) && self.service.var(name).is_none()
        };
        let set = self.shell.vars().filter(|(_, value)| !value.is_empty());
        let all: Vec<_> = set.map(|(name, _)| name).filter(is_missing).collect();
        let is_likely = |name: &&str| {
            self.found.contains(name) || seen.is_some_and(|seen| seen.message.contains(name))
        };
        let likely = all.iter().copied().filter(is_likely).collect();
        for candidates in [likely, all] {
            if !Vec::is_empty(&candidates) && self.agrees(wanted, &candidates).await? {
                let needed = self.narrow(wanted, &candidates).await?;
                self.found.extend(&needed);
                return Some(Cause::Variables(needed.into_iter().map(Into::into).collect()));
            }
        }
        Some(if self.agrees_in(self.shell.clone(), wanted).await? {
            Cause::Folder
        } else if status(seen) == Status::Skipped {
            Cause::Unattended
        } else {
            Cause::Unknown
        })
    }

    /// The candidates that matter, given that all of them together are enough. Each pass bisects for
    /// the shortest start of the list that is enough, whose last name is then a needed one.
    async fn narrow(&self, wanted: &CheckResult, candidates: &[&'a str]) -> Option<Vec<&'a str>> {
        let (mut needed, mut rest) = (Vec::new(), candidates);
        while !rest.is_empty() {
            let (mut too_few, mut enough) = (0, rest.len());
            while enough - too_few > 1 {
                let middle = usize::midpoint(too_few, enough);
                match self.agrees(wanted, &[&needed, &rest[..middle]].concat()).await? {
                    true => enough = middle,
                    false => too_few = middle,
                }
            }
            needed.insert(0, rest[too_few]);
            rest = &rest[..too_few];
            if self.agrees(wanted, &needed).await? {
                return Some(needed);
            }
        }
        None
    }

    /// Whether the scheduler sees what the shell saw, once it has these of the shell's variables.
    async fn agrees(&self, wanted: &CheckResult, names: &[&str]) -> Option<bool> {
        let values = names.iter().filter_map(|name| Some((*name, self.shell.var(name)?)));
        let env = values.fold(self.service.clone(), |env, (name, value)| env.with_var(name, value));
        self.agrees_in(env, wanted).await
    }

    async fn agrees_in(&self, env: Environment, wanted: &CheckResult) -> Option<bool> {
        (self.start.elapsed() < PATIENCE).then_some(())?;
        let report = (self.run)(env, Scope::all().unattended().ids([&wanted.check_id])).await;
        Some(is_alike(same_check(&report, wanted), wanted))
    }
}
