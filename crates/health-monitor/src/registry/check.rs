//! A supervised member as a check, which any observer can run.

use std::sync::Arc;

use health_core::{
    Category, Check, CheckInfo, CheckSource, Context, Fix, Outcome, Severity, async_trait,
    support::{
        text::{count, shell_word},
        time,
    },
    sync_check,
};

use super::{Crash, Phase, Record, Registry, Slot};

/// The command that takes a member out of its team.
pub(crate) fn removal_command(team: &str, member: &str) -> String {
    let end_of_flags = if team.starts_with('-') || member.starts_with('-') { "-- " } else { "" };
    format!("agent-health team remove {end_of_flags}{} {}", shell_word(team), shell_word(member))
}

pub(crate) fn info(team: &str, member: &str) -> CheckInfo {
    CheckInfo::new(format!("run:{team}:{member}"), format!("Agent {member}"), Category::TEAM)
}

/// A crash as an issue. `then` is the last step of its fix.
pub(crate) fn failure(crash: &Crash, severity: Severity, then: &str) -> Outcome {
    let message = format!("{}: {}", crash.response, crash.message);
    let outcome = match &crash.diagnosis {
        Some(known) => Outcome::new(severity, format!("{}. {message}", known.cause))
            .fix(known.clone().fix(Fix::manual(then)).fix_hint().trim())
            .diagnosis(known.clone()),
        None => Outcome::new(severity, message)
            .fix(format!("Read its log with `agent-health errors`, and fix the cause. {then}")),
    };
    outcome.confirmed()
}

fn judge(Record { team, member_id, run }: &Record, slot: &Slot) -> Outcome {
    let remove = removal_command(team, member_id);
    let lost = format!(
        "{member_id} no longer runs: its `agent-health run` was killed, or the machine went down"
    );
    let start_again = format!("Start it again. If it has left for good, run: {remove}");
    let until = format!("This ends when it runs again. If it has left for good, run: {remove}");
    let outcome = match (run.phase, &run.last_crash) {
        (Phase::GaveUp | Phase::Stopped, Some(crash)) => failure(crash, Severity::Critical, &until),
        (phase, _) if phase.is_over() => Outcome::critical(&lost).fix(&start_again).confirmed(),
        (_, Some(crash)) if run.long_wait => {
            let crash = Crash { response: "Waiting for that to pass".into(), ..crash.clone() };
            failure(&crash, Severity::Warning, "It is started again by itself.").drifting()
        }
        // While a restart is pending, the member neither passes nor fails.
        (Phase::Waiting, Some(crash)) => {
            Outcome::skipped(format!("Waiting for its restart: {}", crash.message)).clears_failure()
        }
        _ if let Some(problem) = run.traces.as_ref().and_then(|it| it.problem(member_id)) => {
            problem
        }
        _ if run.restart_count == 0 => Outcome::ok("Its process runs"),
        _ => {
            let restarts = count(run.restart_count as usize, "restart");
            Outcome::ok(format!("Its process runs, after {restarts}"))
        }
    };
    let outcome =
        outcome.recorded().detail("team", &**team).detail("restart_count", run.restart_count);
    if run.phase.is_over() {
        return outcome.detail("event", time::iso(&run.started));
    }
    (run.next_start.iter())
        .fold(outcome, |outcome, next| outcome.detail("next_start", time::iso(next)))
        .fails_if_abandoned(&[slot.lock_path()], Severity::Critical, &lost, &start_again)
}

fn unreadable(slot: Option<&Slot>, cause: String) -> (CheckInfo, Outcome) {
    let name = slot.and_then(|slot| slot.path().file_stem()).unwrap_or("members".as_ref());
    let info = CheckInfo::new(format!("run:{}", name.display()), "Agent Record", Category::TEAM);
    let outcome = Outcome::warning(format!("How an agent under `run` stands is unknown: {cause}"));
    (info, outcome.fix("Give it back to this user, or delete it"))
}

impl Registry {
    fn findings(&self) -> Vec<(CheckInfo, Outcome)> {
        let slots = match self.slots() {
            Ok(slots) => slots,
            // If the home is not a folder there are no records, and another check reports that.
            Err(error) if error.kind() == std::io::ErrorKind::NotADirectory => Vec::new(),
            Err(error) => {
                return vec![unreadable(None, format!("{}: {error}", self.dir.display()))];
            }
        };
        let finding = |slot: &Slot| {
            let (info, outcome) = match slot.read().transpose()? {
                Ok(record) => (info(&record.team, &record.member_id), judge(&record, slot)),
                Err(error) => unreadable(Some(slot), error.to_string()),
            };
            Some((info.defined_in(slot.path()), outcome))
        };
        let mut findings: Vec<_> = slots.iter().filter_map(finding).collect();
        findings.sort_by(|a, b| a.0.id.cmp(&b.0.id));
        findings
    }
}

#[async_trait]
impl CheckSource for Registry {
    fn category(&self) -> Category {
        Category::TEAM
    }

    async fn checks(&self, _: &Context) -> Vec<Arc<dyn Check>> {
        let this = self.clone();
        let findings = tokio::task::spawn_blocking(move || this.findings()).await;
        let check = |(info, outcome): (_, Outcome)| -> Arc<dyn Check> {
            Arc::new(sync_check(info, move |_| outcome.clone()))
        };
        findings.unwrap_or_default().into_iter().map(check).collect()
    }
}
