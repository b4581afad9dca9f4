//! A team as a check. Its message changes only when the set of failing members does.

use std::{sync::Arc, time::Duration};

use health_core::{
    BoxError, Category, Check, CheckInfo, CheckSource, Context, Outcome, Severity, async_trait,
    support::text,
};

use crate::{HealthMonitor, Liveness, MemberHealth, MemberState, Reason, TeamManager};

const NAMES_IN_MESSAGE: usize = 3;
const NAMES_IN_DETAILS: usize = 20;
const NAME_CHARS: usize = 40;
/// How long an alert waits for the next death.
const GROUP_WAIT: Duration = Duration::from_secs(1);

/// A kind of failure, and how it is told.
struct Kind {
    state: MemberState,
    reason: Reason,
    severity: Severity,
    label: &'static str,
    fix: &'static str,
}

/// Worst first.
const KINDS: [Kind; 6] = [
    Kind {
        state: MemberState::Dead,
        reason: Reason::Exited,
        severity: Severity::Critical,
        label: "dead (exited)",
        fix: "Find the crash with `agent-health errors`, then restart the member",
    },
    Kind {
        state: MemberState::Dead,
        reason: Reason::Silent,
        severity: Severity::Critical,
        label: "dead (no heartbeat)",
        fix: "Restart the member, or unregister it if it has left for good",
    },
    Kind {
        state: MemberState::Unresponsive,
        reason: Reason::Silent,
        severity: Severity::Critical,
        label: "unresponsive (no heartbeat)",
        fix: "Check that the member's process runs and can reach the monitor",
    },
    Kind {
        state: MemberState::Stuck,
        reason: Reason::Looping,
        severity: Severity::Warning,
        label: "stuck (looping)",
        fix: "The member repeats the same actions with the same results: \
              tell it to try another way, or reassign its task",
    },
    Kind {
        state: MemberState::Stuck,
        reason: Reason::NoProgress,
        severity: Severity::Warning,
        label: "stuck (no progress)",
        fix: "Nudge or restart the member; if it has nothing to do, \
              have it send the activity `idle` with its beats",
    },
    Kind {
        state: MemberState::Stale,
        reason: Reason::Silent,
        severity: Severity::Warning,
        label: "stale (heartbeat is late)",
        fix: "Check that the member's process runs; before a long step, have it send `busy_for`",
    },
];

#[async_trait]
impl Check for HealthMonitor {
    fn info(&self) -> CheckInfo {
        let name = self.name();
        CheckInfo::new(format!("team:{name}"), format!("Team {name}"), Category::TEAM)
    }

    async fn run(&self, cx: &Context) -> Result<Outcome, BoxError> {
        let (counts, mut failing, mass_death, blindness) = self.read(|machine, now| {
            let failing: Vec<_> = machine.get_unhealthy(now).collect();
            (machine.counts(), failing, machine.fallen().nth(1).is_some(), blindness(machine))
        });
        let (lost_member, tick) = self
            .read(|machine, _| (machine.lost_failing_member(), machine.config().check_interval()));
        // Members that fall silent together are found at successive ticks.
        let is_silence = failing.iter().any(|member| member.reason == Some(Reason::Silent));
        let group_wait = if is_silence { tick + GROUP_WAIT } else { GROUP_WAIT };
        failing.sort_unstable_by(|a, b| a.member_id.cmp(&b.member_id));
        let outcome = match failure(&failing, mass_death, cx) {
            Some(outcome) => outcome,
            None if counts.total() == 0 => {
                Outcome::skipped("The team has no members").clears_failure()
            }
            None if let Some(reason) = blindness => Outcome::skipped(reason),
            None if lost_member => {
                let others = text::count(counts.total(), "member");
                Outcome::ok(format!("{others}, none failing; one that failed has left"))
                    .clears_failure()
            }
            None => Outcome::ok(format!("{}, none failing", text::count(counts.total(), "member"))),
        };
        Ok(outcome
            .group_wait(group_wait)
            .detail("healthy", counts.healthy)
            .detail("stale", counts.stale)
            .detail("unresponsive", counts.unresponsive)
            .detail("stuck", counts.stuck)
            .detail("dead", counts.dead))
    }
}

/// Why the lack of failures proves nothing.
fn blindness(machine: &Liveness) -> Option<&'static str> {
    if machine.is_paused() {
        return Some("Heartbeats cannot arrive just now");
    }
    machine
        .is_starved()
        .then_some("The monitor keeps missing its check_interval, and judges nobody")
}

fn failure(failing: &[MemberHealth], mass_death: bool, cx: &Context) -> Option<Outcome> {
    let mut worst = None;
    let mut parts = Vec::new();
    for kind in &KINDS {
        let of_kind = |m: &&MemberHealth| (m.state, m.reason) == (kind.state, Some(kind.reason));
        let mut members = failing.iter().filter(of_kind);
        let names: Vec<_> = (members.by_ref().take(NAMES_IN_MESSAGE))
            .map(|m| text::truncate(&cx.redactor().redact(&m.member_id), NAME_CHARS).into_owned())
            .collect();
        let who = match (names.join(", "), names.len(), members.count()) {
            (_, 0, _) => continue,
            (names, 1, _) => format!("{names} is"),
            (names, _, 0) => format!("{names} are"),
            (names, _, more) => format!("{names} and {more} more are"),
        };
        parts.push(format!("{who} {}", kind.label));
        worst.get_or_insert(kind);
    }
    let (worst, message) = (worst?, parts.join("; "));
    let outcome = if mass_death {
        Outcome::critical(format!("Several members died together: {message}"))
            .fix("Look for what they share (host, network, provider) before you restart them")
    } else {
        Outcome::new(worst.severity, message).fix(worst.fix)
    };
    let ids: Vec<_> = failing.iter().take(NAMES_IN_DETAILS).map(|m| &*m.member_id).collect();
    let severity = |member: &MemberHealth| {
        let kind = KINDS
            .iter()
            .find(|kind| (kind.state, Some(kind.reason)) == (member.state, member.reason));
        (member.member_id.to_string(), kind.map(|kind| kind.severity).unwrap_or_default())
    };
    let outcome = outcome.failing_parts(failing.iter().map(severity));
    Some(outcome.detail("failing", ids).members(failing.iter().map(|m| &*m.member_id)).confirmed())
}

#[async_trait]
impl CheckSource for TeamManager {
    fn category(&self) -> Category {
        Category::TEAM
    }

    async fn checks(&self, _: &Context) -> Vec<Arc<dyn Check>> {
        self.monitors().into_iter().map(|monitor| Arc::new(monitor) as _).collect()
    }
}
