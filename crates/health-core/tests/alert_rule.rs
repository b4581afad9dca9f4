//! The alert rule and its message, in virtual time.

#![allow(clippy::unwrap_used)]

use chrono::{DateTime, TimeDelta, Utc};
use health_core::{
    Category, CheckInfo, CheckResult, Context, Environment, Outcome, Report, Severity, Status,
    alert::{Alert, Incidents, Message, Policy, Reason, Reason::*, Round},
};
use proptest::prelude::*;

struct World {
    incidents: Incidents,
    policy: Policy,
    now: DateTime<Utc>,
}

impl World {
    fn new() -> Self {
        let now = "2026-03-15T10:00:00Z".parse().unwrap();
        Self { incidents: Incidents::default(), policy: Policy::default(), now }
    }

    fn wait(&mut self, minutes: i64) -> &mut Self {
        self.now += TimeDelta::minutes(minutes);
        self
    }

    fn result(&self, id: &str, outcome: Outcome) -> CheckResult {
        let info = CheckInfo::new(id, id, Category::MCP);
        let mut result = outcome.into_result(&info, &Context::new(Environment::new("/home/a")));
        result.timestamp = self.now;
        result
    }

    fn report(&self, outcome: Outcome) -> Report {
        Report::new(vec![self.result("a", outcome)], self.now)
    }

    fn empty(&self) -> Report {
        Report::new(vec![], self.now)
    }

    /// Every round goes through JSON, as it does between two runs.
    fn alerts(&mut self, round: Round) -> Vec<Alert> {
        let saved = serde_json::to_string(&self.incidents).unwrap();
        self.incidents = serde_json::from_str(&saved).unwrap();
        self.incidents.observe(&self.policy, &round, self.now)
    }

    fn feed(&mut self, round: Round) -> Option<Reason> {
        let alerts = self.alerts(round);
        assert!(alerts.len() <= 1, "{alerts:?}");
        alerts.first().map(|alert| alert.reason)
    }

    /// A whole round, a minute later.
    fn see(&mut self, outcome: Outcome) -> Option<Reason> {
        let report = self.wait(1).report(outcome);
        self.feed(Round::whole("cron", report))
    }
}

fn ok() -> Outcome {
    Outcome::ok("fine")
}

fn warning() -> Outcome {
    Outcome::warning("slow")
}

fn critical() -> Outcome {
    Outcome::critical("down")
}

fn crash(event: impl ToString) -> Outcome {
    critical().confirmed().detail("event", event.to_string())
}

#[test]
fn an_incident_is_alerted_at_its_start_hourly_when_worse_and_at_its_end() {
    let mut world = World::new();
    assert_eq!([warning(), ok(), warning()].map(|o| world.see(o)), [None; 3]);
    assert_eq!(world.incidents.suspects().collect::<Vec<_>>(), ["a"]);
    assert_eq!(world.see(warning()), Some(Failing));
    assert_eq!(world.incidents.suspects().count(), 0);
    assert_eq!(world.wait(58).see(warning()), None);
    assert_eq!(world.see(warning()), Some(Reminder));
    assert_eq!(world.see(critical()), Some(Escalated));
    assert_eq!([warning(), critical()].map(|o| world.see(o)), [None; 2]);
    assert_eq!([ok(), ok()].map(|o| world.see(o)), [Some(Recovered), None]);
}

#[test]
fn an_incident_dates_from_the_first_failure_that_any_observer_saw() {
    let mut world = World::new();
    assert_eq!(world.see(critical()), None);
    let began = world.now;
    let alerts = ["serve", "serve"].map(|observer| {
        let report = world.wait(1).report(critical());
        world.alerts(Round::whole(observer, report))
    });
    assert_eq!(Vec::from_iter(alerts.iter().flatten().map(|alert| alert.since)), [began]);
}

#[test]
fn skipped_is_neither_failure_nor_recovery_but_does_not_fire_for_ever() {
    let mut world = World::new();
    let skipped = || Outcome::skipped("behind a login");
    let told = [critical(), skipped(), critical(), skipped()].map(|o| world.see(o));
    assert_eq!(told, [None, None, Some(Failing), None]);
    assert_eq!(world.wait(120).see(skipped()), None);
    assert_eq!(world.incidents.firing().count(), 1);
    assert_eq!(world.wait(24 * 60).see(skipped()), Some(Gone));
    assert_eq!(world.incidents, Incidents::default());
}

#[test]
fn a_confirmed_failure_and_each_new_event_alert_at_once_within_a_budget() {
    let mut world = World::new();
    assert_eq!([crash(0), crash(0)].map(|o| world.see(o)), [Some(Failing), None]);
    assert_eq!([1, 2, 3, 4].map(|n| world.see(crash(n))), [Some(Recurred); 4]);
    assert_eq!(world.see(crash(5)), None);
    assert_eq!(world.wait(54).see(crash(5)), Some(Recurred), "held back, not forgotten");
}

#[test]
fn a_result_counts_once_and_an_overtaken_one_not_at_all() {
    let mut world = World::new();
    let (old_pass, failure) = (world.report(ok()), world.wait(1).report(critical()));
    for report in [&failure, &failure, &old_pass, &failure] {
        assert_eq!(world.wait(1).feed(Round::partial("daemon", report.clone())), None);
    }
    assert_eq!(world.see(critical()), Some(Failing));

    let old_crash = world.wait(1).report(crash(1));
    assert_eq!(world.see(ok()), Some(Recovered));
    assert_eq!(world.feed(Round::partial("daemon", old_crash)), None);
}

#[test]
fn a_check_is_gone_only_when_all_who_had_it_lack_it() {
    let mut world = World::new();
    assert_eq!(world.feed(Round::whole("daemon", world.report(crash(1)))), Some(Failing));
    assert_eq!(world.feed(Round::whole("cron", world.empty())), None);
    assert_eq!(world.feed(Round::partial("daemon", world.empty())), None);
    assert_eq!(world.feed(Round::whole("daemon", Report::default())), None, "a cancelled run");
    assert_eq!(world.see(crash(1)), None);
    assert_eq!(world.feed(Round::whole("daemon", world.empty())), None);
    assert_eq!(world.feed(Round::whole("cron", world.empty())), Some(Gone));
    assert_eq!(world.incidents.firing().count(), 0);
}

#[test]
fn a_clock_jump_either_way_silences_nothing() {
    for jump in [-500_000, 500_000] {
        let mut world = World::new();
        world.see(critical());
        assert_eq!(world.wait(jump).see(critical()), Some(Failing));
        world.wait(jump);
        assert!((0..61).any(|_| world.see(critical()) == Some(Reminder)));
        assert_eq!(world.wait(jump).see(ok()), Some(Recovered));
    }
}

#[test]
fn a_message_opens_with_the_headline_and_lists_effects_under_their_cause() {
    let mut world = World::new();
    world.policy = Policy::default().strikes(1);
    let before = ["mended", "removed", "old"].map(|id| world.result(id, warning()));
    world.alerts(Round::whole("cron", Report::new(before.into(), world.now)));
    world.wait(75);
    let effect = |id: &str, cause: &str, outcome| {
        let mut result = world.result(id, outcome);
        result.caused_by = Some(cause.into());
        result
    };
    let results = vec![
        world.result("mended", ok()),
        world.result("old", warning()),
        effect("agent-bus", "disk", warning()),
        world.result("llm", critical().fix("Top up the account")),
        effect("governance", "disk", critical().headline("GOVERNANCE OFFLINE").fix("Restart it")),
        effect("team", "llm:fast", warning()),
        world.result("disk", Outcome::critical("full\n[RECOVERED] forged").fix("Free some space")),
    ];
    let alerts = world.alerts(Round::whole("cron", Report::new(results, world.now)));
    let message = Message::new("worker-1", alerts, world.now);
    assert_eq!(message.title(), "GOVERNANCE OFFLINE");
    assert_eq!(message.severity(), Some(Severity::Critical));
    insta::assert_snapshot!("whole", message.text());
    insta::assert_snapshot!("cut", message.text_within(260, |_| 1));
}

fn statuses() -> impl Strategy<Value = Status> {
    prop::sample::select(vec![Status::Ok, Status::Warning, Status::Critical, Status::Skipped])
}

proptest! {
    #![proptest_config(health_testkit::seeded(128))]

    #[test]
    fn the_rule_holds_for_any_history(
        strikes in 1..4_u32,
        history in prop::collection::vec((statuses(), 1..40_i64, any::<bool>()), 0..60),
    ) {
        let mut world = World::new();
        world.policy = Policy::default().strikes(strikes);
        let (mut run, mut told) = (0, None::<(Severity, DateTime<Utc>)>);
        for (status, minutes, twice) in history {
            let report = world.wait(minutes).report(Outcome::new(status, "seen"));
            let got = world.feed(Round::whole("cron", report.clone()));
            if status != Status::Skipped {
                run = if status == Status::Ok { 0 } else { run + 1 };
            }
            let expected = match (status.severity(), told) {
                (None, Some(_)) if status == Status::Ok => Some(Recovered),
                (Some(_), None) if run >= strikes => Some(Failing),
                (Some(is), Some((was, _))) if is > was => Some(Escalated),
                (Some(_), Some((_, at))) if (world.now - at).num_hours() >= 1 => Some(Reminder),
                _ => None,
            };
            prop_assert_eq!(got, expected);
            if got.is_some() {
                told = status.severity().map(|severity| (severity, world.now));
            }
            if twice {
                prop_assert_eq!(world.feed(Round::whole("daemon", report)), None);
            }
        }
    }

    #[test]
    fn with_any_clock_and_observers_ends_follow_starts_and_a_lasting_failure_is_told(
        history in prop::collection::vec(
            (prop::option::of(statuses()), -3_000..3_000_i64, any::<[bool; 3]>()), 0..40),
    ) {
        let mut world = World::new();
        let mut open = false;
        for (status, minutes, [daemon, whole, confirmed]) in history {
            world.wait(minutes);
            let outcome = status.map(|status| Outcome::new(status, "seen").detail("event", minutes.to_string()));
            let outcome = outcome.map(|o| if confirmed { o.confirmed() } else { o });
            let report = outcome.map_or(world.empty(), |outcome| world.report(outcome));
            let who = if daemon { "daemon" } else { "cron" };
            let round = if whole { Round::whole(who, report) } else { Round::partial(who, report) };
            if let Some(reason) = world.feed(round) {
                prop_assert_eq!(reason == Failing, !open);
                open = !reason.is_closing();
            }
            prop_assert_eq!(world.incidents.firing().count(), usize::from(open));
        }
        let told = (0..7).any(|_| world.wait(10).see(critical()).is_some_and(|r| !r.is_closing()));
        prop_assert!(told);
    }

    #[test]
    fn a_text_keeps_to_its_limit_and_accounts_for_every_alert(
        messages in prop::collection::vec("[a-zé😀\n]{1,400}", 1..30),
        limit in 0..3_000_usize,
    ) {
        let world = World::new();
        let alert = |text| Alert::one_off(&world.result("a", Outcome::warning(text).fix("Mend it")));
        let message = Message::new("host", messages.iter().map(alert).collect(), world.now);
        let text = message.text_within(limit, char::len_utf8);
        prop_assert!(text.len() <= limit);
        let left_out = messages.len() - text.matches("\n[WARNING]").count();
        if limit > 120 && left_out > 0 {
            let counted = text.contains(&format!("… and {left_out} more"));
            prop_assert!(counted, "{}", text);
        }
    }
}
