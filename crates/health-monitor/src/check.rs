//! A team as a check. Its message changes only when the set of failing members does.

use std::{sync::Arc, time::Duration};

use health_core::{
    BoxError, Category, Check, CheckInfo, CheckSource, Context, Outcome, Severity, async_trait,
    support::{text, time},
};

use crate::{
    HealthMonitor, Liveness, MemberHealth, MemberState, Phase, Reason, TeamManager, Trigger,
    reactions::Incidents, registry::removal_command,
};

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
const KINDS: [Kind; 7] = [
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
        fix: "Restart the member",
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
    Kind {
        state: MemberState::Stale,
        reason: Reason::Exited,
        severity: Severity::Warning,
        label: "being restarted",
        fix: "See why with `agent-health errors`",
    },
];

#[async_trait]
impl Check for HealthMonitor {
    fn info(&self) -> CheckInfo {
        let name = self.name();
        CheckInfo::new(format!("team:{name}"), format!("Team {name}"), Category::TEAM)
    }

    async fn run(&self, cx: &Context) -> Result<Outcome, BoxError> {
        let state = self.state();
        let (machine, incidents) = (&state.machine, &state.incidents);
        let (counts, blindness) = (machine.counts(), blindness(machine));
        let (lost_member, tick) =
            (machine.lost_failing_member(), machine.config().check_interval());
        let (mut failing, not_running): (Vec<_>, Vec<_>) =
            machine.get_unhealthy(Duration::ZERO).partition(|it| is_ours(it, machine, incidents));
        failing.sort_unstable_by(|a, b| a.member_id.cmp(&b.member_id));
        let mass_death =
            failing.iter().filter(|it| machine.has_fallen(&it.member_id)).nth(1).is_some();
        let failure = failure(self.name(), &failing, mass_death, incidents, cx);
        let last_reaction = state.history.last_news;
        drop(state);

        // Members that fall silent together are found at successive ticks.
        let is_silence = failing.iter().any(|member| member.reason == Some(Reason::Silent));
        let group_wait = if is_silence { tick + GROUP_WAIT } else { GROUP_WAIT };
        let outcome = match failure {
            // A new kind of reaction is worth a new alert.
            Some(outcome) => {
                last_reaction.iter().fold(outcome, |it, at| it.detail("event", time::iso(at)))
            }
            None if counts.total() == 0 => {
                Outcome::skipped("The team has no members").clears_failure()
            }
            None if let Some(reason) = blindness => Outcome::skipped(reason),
            None if !not_running.is_empty() => {
                let (down, all) = (not_running.len(), text::count(counts.total(), "member"));
                let message = format!("Not running: {down} of {all}, each with a check of its own");
                Outcome::skipped(message).clears_failure()
            }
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

/// Whether the team's check is the one to tell of this failure. A supervised member that does not
/// run has a check of its own, but what rules do about it is told here.
fn is_ours(member: &MemberHealth, machine: &Liveness, incidents: &Incidents) -> bool {
    let id = &member.member_id;
    match member.run.as_ref().map(|run| run.phase) {
        None | Some(Phase::Running) => true,
        Some(Phase::Waiting) => incidents.answered(Some(id)).is_some(),
        Some(_) => {
            incidents.answered(Some(id)) == Some(Trigger::Dead)
                || (incidents.answered(None).is_some() && machine.has_fallen(id))
        }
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

fn failure(
    team: &str,
    failing: &[MemberHealth],
    mass_death: bool,
    incidents: &Incidents,
    cx: &Context,
) -> Option<Outcome> {
    let mut worst = None;
    let mut parts = Vec::new();
    for kind in &KINDS {
        let of_kind = |m: &&MemberHealth| (m.state, m.reason) == (kind.state, Some(kind.reason));
        let mut members = failing.iter().filter(of_kind);
        let names: Vec<_> = (members.by_ref().take(NAMES_IN_MESSAGE))
            .map(|member| short_name(member, cx))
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
    let (reactions, escalated) = reactions(failing, incidents, cx);
    let (worst, message) = (worst?, parts.join("; ") + &reactions);
    let outcome = if mass_death {
        Outcome::critical(format!("Several members died together: {message}"))
            .fix("Look for what they share (host, network, provider) before you restart them")
    } else {
        let severity = if escalated { Severity::Critical } else { worst.severity };
        Outcome::new(severity, message).fix(fix(worst, team, failing))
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

fn short_name(member: &MemberHealth, cx: &Context) -> String {
    text::truncate(&cx.redactor().redact(&member.member_id), NAME_CHARS).into_owned()
}

fn fix(worst: &Kind, team: &str, failing: &[MemberHealth]) -> String {
    if worst.severity != Severity::Critical {
        return worst.fix.into();
    }
    let mut down = failing.iter().filter(|member| member.state == worst.state);
    let member = down.next().filter(|_| down.next().is_none());
    let remove = removal_command(team, member.map_or("MEMBER", |it| &it.member_id));
    format!("{}. If it has left for good, run: {remove}", worst.fix)
}

/// Sentences on what rules have done about these failures, and whether any has run out of tries.
fn reactions(failing: &[MemberHealth], incidents: &Incidents, cx: &Context) -> (String, bool) {
    let subjects = [None].into_iter().chain(failing.iter().map(Some));
    let efforts = subjects.map(|member| (member, incidents.tried(member.map(|it| &it.member_id))));
    let efforts: Vec<_> = efforts.filter(|(_, (tried, over))| *over || !tried.is_empty()).collect();
    let mut text = String::new();
    for (member, (tried, escalated)) in efforts.iter().take(NAMES_IN_MESSAGE) {
        let who = member.map_or("the mass death".into(), |member| short_name(member, cx));
        let end = escalated.then_some("no tries are left, so a person is needed");
        let steps: Vec<_> = tried.iter().map(String::as_str).chain(end).collect();
        text += &format!(". Reaction to {who}: {}", steps.join("; "));
    }
    if efforts.len() > NAMES_IN_MESSAGE {
        text += &format!(". And reactions to {} more", efforts.len() - NAMES_IN_MESSAGE);
    }
    (text, efforts.iter().any(|(_, (_, escalated))| *escalated))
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
