//! A team as a check. Its message changes only when the set of failing members does.

use std::{sync::Arc, time::Duration};

use health_core::{
    BoxError, Category, Check, CheckInfo, CheckSource, Context, Outcome, Severity, async_trait,
    support::{text, time},
};

use crate::{
    HealthMonitor, Liveness, MemberHealth, MemberState, Phase, Reason, TeamManager, Trigger,
    reactions::Incidents, registry::removal_command, traced,
};

const NAMES_IN_MESSAGE: usize = 3;
const NAMES_IN_DETAILS: usize = 20;
const NAME_CHARS: usize = 40;
/// How long an alert waits for the next death.
const GROUP_WAIT: Duration = Duration::from_secs(1);

/// A kind of failure, with its severity, label and fix.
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
        let (counts, why_unverified) = (machine.counts(), why_unverified(machine));
        let (lost_member, tick) =
            (machine.lost_failing_member(), machine.config().check_interval());
        let (mut failing, shown_elsewhere): (Vec<_>, Vec<_>) =
            machine.get_unhealthy(Duration::ZERO).partition(|it| is_ours(it, machine, incidents));
        failing.sort_unstable_by(|a, b| a.member_id.cmp(&b.member_id));
        let mass_death =
            failing.iter().filter(|it| machine.has_fallen(&it.member_id)).nth(1).is_some();
        let failure = failure(self.name(), &failing, mass_death, machine, incidents, cx);
        let last_reaction = state.history.last_news;
        drop(state);

        // Members that go silent together are detected at successive ticks, so the alert waits.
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
            None if let Some(reason) = why_unverified => Outcome::skipped(reason),
            None if !shown_elsewhere.is_empty() => {
                let is_any_stuck = shown_elsewhere.iter().any(|it| it.state == MemberState::Stuck);
                let label = if is_any_stuck { "Not working" } else { "Not running" };
                let (down, all) = (shown_elsewhere.len(), text::count(counts.total(), "member"));
                let message = format!("{label}: {down} of {all}, each with a check of its own");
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

/// Whether the team's check reports this failure. A supervised member that is not running, or whose
/// traces are stuck, has its own check. Reactions to it are still reported here.
fn is_ours(member: &MemberHealth, machine: &Liveness, incidents: &Incidents) -> bool {
    let id = &member.member_id;
    match member.run.as_ref().map(|run| run.phase) {
        Some(Phase::Running)
            if supervisor_has_traces(id, machine) && machine.is_stuck_by_traces(id) =>
        {
            // With the restart budget spent, a rule escalates before any try.
            incidents.answered(Some(id)).is_some() || incidents.tried(Some(id)).1
        }
        None | Some(Phase::Running) => true,
        Some(Phase::Waiting) => incidents.answered(Some(id)).is_some(),
        Some(_) => {
            incidents.answered(Some(id)) == Some(Trigger::Dead)
                || (incidents.answered(None).is_some() && machine.has_fallen(id))
        }
    }
}

fn supervisor_has_traces(id: &str, machine: &Liveness) -> bool {
    machine.supervision(id).is_some_and(|run| run.traces.is_some())
}

/// The members over their token limit that have no check of their own, in the order of their ids.
fn overspenders(machine: &Liveness) -> Vec<(&str, u64)> {
    let traced = machine.traced().filter(|(id, _)| !supervisor_has_traces(id, machine));
    let mut over: Vec<_> =
        traced.filter_map(|(id, it)| Some((&**id, it.tokens.exceeded_limit()?))).collect();
    over.sort_unstable();
    over
}

/// Why the team cannot be verified, even though no member is failing.
fn why_unverified(machine: &Liveness) -> Option<&'static str> {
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
    machine: &Liveness,
    incidents: &Incidents,
    cx: &Context,
) -> Option<Outcome> {
    let mut worst = None;
    let mut parts = Vec::new();
    for kind in &KINDS {
        let of_kind = |m: &&MemberHealth| (m.state, m.reason) == (kind.state, Some(kind.reason));
        let ids = failing.iter().filter(of_kind).map(|member| &*member.member_id);
        let Some(who) = subject(ids, cx) else { continue };
        parts.push(format!("{who} {}", kind.label));
        worst.get_or_insert(kind);
    }
    let overspenders = overspenders(machine);
    if let Some(who) = subject(overspenders.iter().map(|(id, _)| *id), cx) {
        parts.push(format!("{who} over the limit of {} tokens an hour", overspenders[0].1));
    }
    let (reactions, escalated) = reactions(failing, incidents, cx);
    let message = parts.join("; ") + &reactions;
    let outcome = match worst {
        None if parts.is_empty() => return None,
        None => Outcome::warning(message).fix(traced::fix::TOKENS),
        Some(_) if mass_death => {
            Outcome::critical(format!("Several members died together: {message}"))
                .fix("Look for what they share (host, network, provider) before you restart them")
        }
        Some(worst) => {
            let severity = if escalated { Severity::Critical } else { worst.severity };
            Outcome::new(severity, message).fix(fix(worst, team, failing, machine))
        }
    };
    let only_overspending = (overspenders.iter().map(|(id, _)| *id))
        .filter(|id| failing.binary_search_by(|it| (*it.member_id).cmp(id)).is_err());
    let all = || failing.iter().map(|it| &*it.member_id).chain(only_overspending.clone());
    let ids: Vec<_> = all().take(NAMES_IN_DETAILS).collect();
    let severity = |member: &MemberHealth| {
        let kind = KINDS
            .iter()
            .find(|kind| (kind.state, Some(kind.reason)) == (member.state, member.reason));
        (member.member_id.to_string(), kind.map(|kind| kind.severity).unwrap_or_default())
    };
    let warnings = only_overspending.clone().map(|id| (id.to_owned(), Severity::Warning));
    let outcome = outcome.failing_parts(failing.iter().map(severity).chain(warnings));
    Some(outcome.detail("failing", ids).members(all()).confirmed())
}

/// The start of a sentence about these members, such as `coder is`; `None` if there are none.
fn subject<'a>(mut ids: impl Iterator<Item = &'a str>, cx: &Context) -> Option<String> {
    let names: Vec<_> = ids.by_ref().take(NAMES_IN_MESSAGE).map(|id| short_name(id, cx)).collect();
    match (names.join(", "), names.len(), ids.count()) {
        (_, 0, _) => None,
        (names, 1, _) => Some(format!("{names} is")),
        (names, _, 0) => Some(format!("{names} are")),
        (names, _, more) => Some(format!("{names} and {more} more are")),
    }
}

fn short_name(id: &str, cx: &Context) -> String {
    text::truncate(&cx.redactor().redact(id), NAME_CHARS).into_owned()
}

fn fix(worst: &Kind, team: &str, failing: &[MemberHealth], machine: &Liveness) -> String {
    let mut of_worst = failing.iter().filter(|member| member.reason == Some(worst.reason));
    if worst.state == MemberState::Stuck
        && of_worst.all(|it| machine.is_stuck_by_traces(&it.member_id))
    {
        let is_loop = worst.reason == Reason::Looping;
        return if is_loop { traced::fix::LOOPING } else { traced::fix::NO_PROGRESS }.into();
    }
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
        let who = member.map_or("the mass death".into(), |it| short_name(&it.member_id, cx));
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
