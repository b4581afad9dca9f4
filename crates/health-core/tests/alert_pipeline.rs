//! The whole pipeline, from a store's results to the channels, over days of virtual time.

#![allow(clippy::unwrap_used)]

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use chrono::{DateTime, TimeDelta, Utc};
use health_core::{
    alert::{Alert, Alerter, Channel, ChannelError, Message, Policy, Reason, Round, Route},
    support::lock,
    *,
};
use health_testkit::{Sandbox, seeded, stored_sample};
use proptest::prelude::*;

#[derive(Clone, Default)]
struct Inbox {
    messages: Arc<Mutex<Vec<Message>>>,
    refusal: Arc<Mutex<Option<ChannelError>>>,
    tries: Arc<Mutex<usize>>,
    settings: &'static str,
}

#[async_trait]
impl Channel for Inbox {
    fn kind(&self) -> &str {
        "inbox"
    }

    async fn send(&self, message: &Message) -> Result<(), ChannelError> {
        *lock(&self.tries) += 1;
        lock(&self.refusal).clone().map_or(Ok(()), Err)?;
        lock(&self.messages).push(message.clone());
        Ok(())
    }

    fn fingerprint(&self) -> String {
        self.settings.into()
    }
}

impl Inbox {
    fn take(&self) -> Vec<Alert> {
        std::mem::take(&mut *lock(&self.messages))
            .iter()
            .flat_map(|it| it.alerts().to_vec())
            .collect()
    }

    fn reasons(&self) -> Vec<Reason> {
        self.take().iter().map(|alert| alert.reason).collect()
    }
}

struct Host {
    sandbox: Sandbox,
    clock: ManualClock,
    policy: Policy,
    channels: Vec<(&'static str, Inbox, Route)>,
}

impl Host {
    fn new(strikes: u32) -> (Self, Inbox) {
        let (clock, inbox) =
            (ManualClock::new("2026-12-25T21:00:00Z".parse().unwrap()), Inbox::default());
        let channels = vec![("all", inbox.clone(), Route::default())];
        (
            Self {
                sandbox: Sandbox::new(),
                clock,
                policy: Policy::default().strikes(strikes),
                channels,
            },
            inbox,
        )
    }

    fn add(&mut self, name: &'static str, route: Route) -> Inbox {
        self.channels.push((name, Inbox::default(), route));
        self.channels.last().unwrap().1.clone()
    }

    /// A new one each time, so every round follows a restart.
    fn alerter(&self) -> Alerter {
        let builder = Alerter::builder(Environment::new("/"), self.sandbox.home()).host("worker-1");
        let builder = builder.clock(self.clock.clone()).policy(self.policy);
        let channels = self.channels.iter().cloned();
        channels
            .fold(builder, |it, (name, inbox, route)| it.routed_channel(name, inbox, route))
            .build()
    }

    fn engine(&self) -> EngineBuilder {
        Engine::builder(Environment::new("/")).clock(self.clock.clone())
    }

    /// Three minutes later, a round of `observer`, which is a daemon if it is named `serve`.
    async fn round(&self, observer: &str, found: &[(&str, Status)]) {
        self.clock.advance(TimeDelta::minutes(3));
        let check = |&(id, status): &(&str, Status)| -> Arc<dyn Check> {
            Arc::new(Fixed(
                CheckInfo::new(id, id, Category::MCP),
                Outcome::new(status, "Seen").fix("Mend it"),
            ))
        };
        let engine =
            self.engine().results(ResultStore::in_dir(self.sandbox.home())).observer(observer);
        let engine = engine.checks(found.iter().map(check)).build();
        let run = engine.start(Scope::all()).next().await.unwrap();
        let round = Round::of_run(observer, &run, engine.report());
        let round =
            if observer == "serve" { round.of_daemon(Duration::from_secs(1_080)) } else { round };
        self.alerter().observe(round).await;
    }

    async fn see(&self, status: Status, times: usize) {
        for _ in 0..times {
            self.round("cron", &[("a", status)]).await;
        }
    }

    fn mute(&self, pattern: &str, minutes: u64) -> Mute {
        let length = Duration::from_secs(minutes * 60);
        let mute = Mute::new(pattern, length, "", self.engine().build().context()).unwrap();
        self.alerter().mutes().add(&mute).unwrap();
        mute
    }
}

struct Fixed(CheckInfo, Outcome);

#[async_trait]
impl Check for Fixed {
    fn info(&self) -> CheckInfo {
        self.0.clone()
    }

    async fn run(&self, _: &Context) -> Result<Outcome, BoxError> {
        Ok(self.1.clone())
    }
}

#[tokio::test]
async fn ten_cycles_make_five_messages_and_one_more_says_how_it_settled() {
    let mut texts = Vec::new();
    for end in [Status::Ok, Status::Critical] {
        let (host, inbox) = Host::new(1);
        for _ in 0..10 {
            host.see(Status::Critical, 1).await;
            host.see(Status::Ok, 1).await;
        }
        assert_eq!(lock(&inbox.messages).len(), 5);
        host.see(end, 18).await;
        texts.extend(lock(&inbox.messages)[4..].iter().map(Message::text));
    }
    insta::assert_snapshot!(texts.join("\n\n"));
}

#[tokio::test]
async fn a_check_that_got_worse_while_flapping_settles_as_failing() {
    let (host, inbox) = Host::new(1);
    for _ in 0..10 {
        host.see(Status::Warning, 1).await;
        host.see(Status::Ok, 1).await;
    }
    host.see(Status::Warning, 1).await;
    host.see(Status::Critical, 18).await;
    let last = lock(&inbox.messages).last().unwrap().text();
    assert!(last.contains("It has stopped flapping, and keeps failing"), "{last}");
    assert_eq!(inbox.reasons().last(), Some(&Reason::Failing));
}

#[tokio::test]
async fn a_muted_failure_is_sent_when_the_mute_ends_unless_it_is_over() {
    let (host, inbox) = Host::new(2);
    host.mute("a*", 20);
    host.see(Status::Critical, 2).await;
    host.see(Status::Ok, 1).await;
    host.see(Status::Critical, 3).await;
    assert_eq!(inbox.reasons(), []);
    host.see(Status::Critical, 2).await;
    assert_eq!(inbox.reasons(), [Reason::Failing]);

    host.mute("a", 200);
    host.see(Status::Critical, 50).await;
    host.see(Status::Ok, 1).await;
    assert_eq!(inbox.reasons(), [Reason::Recovered]);
}

#[tokio::test]
async fn what_gets_worse_under_a_mute_reaches_no_further_channel_until_that_ends() {
    let (mut host, inbox) = Host::new(1);
    let pager = host.add("pager", Route::default().min_severity(Severity::Critical));
    host.see(Status::Warning, 1).await;
    host.mute("a", 10);
    host.see(Status::Critical, 3).await;
    assert_eq!((inbox.reasons(), pager.reasons()), (vec![Reason::Failing], vec![]));
    host.see(Status::Critical, 2).await;
    assert_eq!((inbox.reasons(), pager.reasons()), (vec![Reason::Reminder], vec![Reason::Failing]));
}

#[tokio::test]
async fn failures_under_a_mute_do_not_count_as_flapping() {
    let (host, inbox) = Host::new(1);
    host.mute("a", 26);
    for _ in 0..4 {
        host.see(Status::Critical, 1).await;
        host.see(Status::Ok, 1).await;
    }
    host.see(Status::Critical, 1).await;
    host.see(Status::Ok, 1).await;
    assert_eq!(inbox.reasons(), [Reason::Failing, Reason::Recovered]);
}

#[tokio::test]
async fn an_acknowledged_failure_has_no_reminders_until_it_gets_worse() {
    let (host, inbox) = Host::new(1);
    assert!(!host.alerter().acknowledge("a").await.unwrap());
    host.see(Status::Warning, 1).await;
    assert!(host.alerter().acknowledge("a").await.unwrap());
    host.see(Status::Warning, 50).await;
    host.see(Status::Critical, 21).await;
    assert!(host.alerter().acknowledge("a").await.unwrap());
    host.see(Status::Critical, 50).await;
    host.see(Status::Ok, 1).await;
    assert_eq!(
        inbox.reasons(),
        [Reason::Failing, Reason::Escalated, Reason::Reminder, Reason::Recovered]
    );
}

#[tokio::test]
async fn a_channel_gets_the_end_of_exactly_the_alerts_that_it_got() {
    let (mut host, _) = Host::new(1);
    let pager = host.add("pager", Route::default().min_severity(Severity::Critical));
    let other = host.add("other", Route::default().check("b*").unwrap());
    host.see(Status::Warning, 1).await;
    host.see(Status::Ok, 1).await;
    assert_eq!(pager.reasons(), []);
    host.see(Status::Warning, 1).await;
    host.see(Status::Critical, 1).await;
    host.see(Status::Warning, 25).await;
    host.see(Status::Ok, 1).await;
    let got: Vec<_> = pager.take().iter().map(|it| (it.reason, it.severity)).collect();
    assert_eq!(
        got,
        [(Reason::Failing, Severity::Critical), (Reason::Recovered, Severity::Critical)]
    );
    assert_eq!(*lock(&other.tries), 0);
}

#[tokio::test]
async fn observers_that_disagree_make_one_alert_until_the_failing_one_passes() {
    for (failing, passing, strikes) in
        [("serve", "cron", 1), ("cron", "serve", 1), ("cron", "timer", 2)]
    {
        let (host, inbox) = Host::new(strikes);
        for _ in 0..8 {
            host.round(failing, &[("a", Status::Critical)]).await;
            host.round(passing, &[("a", Status::Ok)]).await;
        }
        assert_eq!(inbox.reasons(), [Reason::Failing], "{failing}");
        host.round(failing, &[("a", Status::Ok)]).await;
        assert_eq!(inbox.reasons(), [Reason::Recovered], "{failing}");
    }
}

#[tokio::test]
async fn a_final_refusal_stops_a_channel_until_its_settings_change_or_a_test_passes() {
    for is_tested in [true, false] {
        let (mut host, inbox) = Host::new(1);
        *lock(&inbox.refusal) = Some(ChannelError::new("HTTP 404").for_good());
        host.see(Status::Critical, 5).await;
        *lock(&inbox.refusal) = None;
        host.see(Status::Critical, 5).await;
        assert_eq!(*lock(&inbox.tries), 1);
        let findings =
            host.engine().source(host.alerter().checks()).build().run(Scope::all()).await;
        assert!(findings.get("alert_channel:all").unwrap().message.contains("is stopped"));

        if is_tested {
            host.alerter().test().await;
            assert!(inbox.take()[0].is_test());
        } else {
            host.channels[0].1.settings = "another URL";
        }
        host.see(Status::Critical, 1).await;
        assert_eq!(inbox.reasons(), [Reason::Failing]);
    }
}

#[tokio::test]
async fn the_first_releases_open_alerts_and_outbox_go_on() {
    let (mut host, inbox) = Host::new(2);
    host.channels[0].0 = "webhook";
    host.sandbox
        .write("alerts.json", std::fs::read(stored_sample("v1/state/alerts.json")).unwrap());
    let lines =
        || Vec::from_iter(inbox.take().iter().map(|it| format!("{} {:?}", it.check_id, it.reason)));
    host.round("cron", &[("queue", Status::Critical)]).await;
    assert_eq!(lines(), ["queue Failing", "mcp_crash_logs Failing"]);
    host.round("cron", &[("queue", Status::Ok)]).await;
    assert_eq!(lines(), ["queue Recovered"]);
}

/// What one check does for a while.
#[derive(Clone, Copy, Debug)]
enum Spell {
    Steady(Status),
    Flaps,
}

fn spells() -> impl Strategy<Value = Vec<(Spell, usize)>> {
    let spells = [Status::Ok, Status::Ok, Status::Warning, Status::Critical].map(Spell::Steady);
    let spell = prop::sample::select([&spells[..], &[Spell::Flaps]].concat());
    prop::collection::vec((spell, prop_oneof![1..4_usize, 1..200_usize]), 90)
}

const WEEK: usize = 7 * 24 * 20;
const IDS: [&str; 2] = ["llm", "mcp:tasks"];

/// A check's status in each round of the week, after which it passes.
fn timeline(spells: Vec<(Spell, usize)>) -> Vec<Status> {
    let round = |spell, n: usize| match spell {
        Spell::Steady(status) => status,
        Spell::Flaps => [Status::Critical, Status::Critical, Status::Ok][n % 3],
    };
    let rounds =
        spells.into_iter().flat_map(|(spell, length)| (0..length).map(move |n| round(spell, n)));
    rounds.take(WEEK).chain(std::iter::repeat(Status::Ok)).take(WEEK + 30).collect()
}

/// What a person believes of one check, from one channel's messages.
#[derive(Default)]
struct Belief {
    last: Option<Alert>,
    opened: usize,
}

async fn live_a_week(timelines: [Vec<Status>; 2], events: Vec<(usize, usize, u64)>) {
    let (mut host, _) = Host::new(2);
    host.add("pager", Route::default().min_severity(Severity::Critical).check("mcp:*").unwrap());
    let flaky = host.add("flaky", Route::default());
    let mut beliefs = BTreeMap::<(&str, &str), Belief>::new();
    let (mut mutes, mut down_until) = (Vec::<Mute>::new(), DateTime::<Utc>::MIN_UTC);

    for round in 0..WEEK + 30 {
        for &(_, what, minutes) in events.iter().filter(|event| event.0 == round) {
            match IDS.get(what) {
                Some(id) => mutes.push(host.mute(id, minutes)),
                None => down_until = host.clock.now() + TimeDelta::minutes(minutes as i64),
            }
        }
        let is_down = host.clock.now() < down_until;
        *lock(&flaky.refusal) = is_down.then(|| ChannelError::new("Down"));
        host.round(["serve", "cron"][round % 2], &[0, 1].map(|n| (IDS[n], timelines[n][round])))
            .await;
        let is_muted =
            |id: &str| mutes.iter().any(|it| it.matches(id) && host.clock.now() < it.until);

        for (channel, inbox, _) in &host.channels {
            for alert in inbox.take() {
                let id = *IDS.iter().find(|id| **id == alert.check_id).unwrap();
                let belief = beliefs.entry((channel, id)).or_default();
                let place = format!("round {round}, {channel}: {alert:?}");
                if alert.reason.is_closing() {
                    assert!(belief.last.take().is_some(), "an end with no start, {place}");
                    continue;
                }
                assert!(*channel == "flaky" || !is_muted(id), "sent while muted, {place}");
                assert!(
                    *channel != "pager" || (id, alert.severity) == (IDS[1], Severity::Critical)
                );
                let is_settling = alert.message.contains("stopped flapping");
                let is_repeat =
                    alert.reason == Reason::Failing && belief.last.is_some() && !is_settling;
                assert!(!is_repeat, "sent twice, {place}");
                belief.opened += usize::from(belief.last.replace(alert).is_none());
            }
            for (id, timeline) in IDS.iter().zip(&timelines).filter(|_| round > 0) {
                let lasts = timeline[round - 1..=round].iter().all(|it| it.severity().is_some());
                let is_wanted =
                    *channel != "pager" || (*id == IDS[1] && timeline[round] == Status::Critical);
                let is_known = beliefs.get(&(*channel, *id)).is_some_and(|it| it.last.is_some());
                if lasts && is_wanted && !is_muted(id) && !(is_down && *channel == "flaky") {
                    assert!(is_known, "round {round}: {channel} does not know that {id} fails");
                }
            }
        }
    }
    assert!(beliefs.values().all(|belief| belief.last.is_none()), "a failure has no end");
    assert!(beliefs.len() == 5 && beliefs.values().all(|belief| belief.opened > 3));
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(1) })]

    /// Rounds of two observers, each after a restart, with mutes and a channel that goes down.
    #[test]
    fn in_a_week_each_lasting_failure_is_sent_once_and_gets_one_end(
        spells in [spells(), spells()],
        events in prop::collection::vec((0..WEEK - 200, 0..3_usize, 5..400_u64), 40),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(live_a_week(spells.map(timeline), events));
    }
}
