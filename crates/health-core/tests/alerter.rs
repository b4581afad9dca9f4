//! The alerter: its outboxes, its state file and its own checks.

#![allow(clippy::unwrap_used, clippy::panic)]

use std::{
    fs,
    sync::{Arc, Mutex},
    time::Duration,
};

use chrono::TimeDelta;
use health_core::{
    BoxError, Category, CheckInfo, CheckResult, Clock, Context, Engine, Environment, ErrorSink,
    ManualClock, NewError, Outcome, Redactor, Report, Scope, Status,
    alert::{Alerter, Channel, ChannelError, Dispatch, LOG_SOURCE, Message, Reason, Round},
    async_trait,
};
use health_testkit::Sandbox;
use tokio::sync::Notify;

#[derive(Clone, Default)]
enum Mood {
    #[default]
    Works,
    Fails(ChannelError),
    Hangs,
    Panics,
}

#[derive(Default)]
struct Pager {
    mood: Mutex<Mood>,
    called: Notify,
    received: Mutex<Vec<Message>>,
    resend: Option<Duration>,
}

impl Pager {
    fn set(&self, mood: Mood) {
        *self.mood.lock().unwrap() = mood;
    }

    fn reasons(&self) -> Vec<Vec<Reason>> {
        let reasons = |message: &Message| message.alerts().iter().map(|a| a.reason).collect();
        self.received.lock().unwrap().iter().map(reasons).collect()
    }
}

#[async_trait]
impl Channel for Pager {
    fn kind(&self) -> &str {
        "pager"
    }

    async fn send(&self, message: &Message) -> Result<(), ChannelError> {
        let mood = self.mood.lock().unwrap().clone();
        self.called.notify_one();
        match mood {
            Mood::Works => self.received.lock().unwrap().push(message.clone()),
            Mood::Fails(error) => return Err(error),
            Mood::Hangs => std::future::pending().await,
            Mood::Panics => panic!("out of paper"),
        }
        Ok(())
    }

    fn resend(&self) -> Option<Duration> {
        self.resend
    }

    fn teach(&self, redactor: &Redactor) {
        redactor.learn("pager-pin-1234");
    }
}

#[derive(Default)]
struct Log(Mutex<Vec<NewError>>);

impl ErrorSink for Log {
    fn record(&self, error: NewError) -> Result<String, BoxError> {
        self.0.lock().unwrap().push(error);
        Ok(String::new())
    }
}

struct Home {
    sandbox: Sandbox,
    clock: ManualClock,
    pagers: [Arc<Pager>; 2],
    log: Arc<Log>,
}

impl Home {
    fn new() -> Self {
        let clock = ManualClock::new("2026-03-15T10:00:00Z".parse().unwrap());
        Self { sandbox: Sandbox::new(), clock, pagers: Default::default(), log: Arc::default() }
    }

    fn env(&self) -> Environment {
        Environment::new(self.sandbox.home())
    }

    /// As a new process would make it.
    fn alerter(&self) -> Alerter {
        Alerter::builder(self.env(), self.sandbox.path("state"))
            .clock(self.clock.clone())
            .error_sink(self.log.clone())
            .channel(self.pagers[0].clone())
            .channel(self.pagers[1].clone())
            .build()
    }

    fn round_of(&self, outcomes: impl IntoIterator<Item = Outcome>) -> Round {
        self.clock.advance(TimeDelta::seconds(10));
        let result = |(n, outcome): (usize, Outcome)| {
            let info = CheckInfo::new(format!("check{n}"), "Check", Category::MCP);
            let mut result = outcome.into_result(&info, &Context::new(self.env()));
            result.timestamp = self.clock.now();
            result
        };
        let results = outcomes.into_iter().enumerate().map(result).collect();
        Round::whole("cron", Report::new(results, self.clock.now()))
    }

    async fn run(&self, outcome: Outcome) -> Dispatch {
        self.alerter().observe(self.round_of([outcome])).await
    }

    async fn finding(&self, id: &str) -> CheckResult {
        let engine = Engine::builder(self.env()).clock(self.clock.clone());
        let report = engine.source(self.alerter().checks()).build().run(Scope::all()).await;
        report.get(id).unwrap().clone()
    }
}

fn down() -> Outcome {
    Outcome::critical("down")
}

fn refusal() -> Mood {
    Mood::Fails(ChannelError::new("pager-pin-1234 was refused"))
}

#[tokio::test]
async fn an_open_alert_is_still_closed_after_its_state_was_deleted() {
    let home = Home::new();
    let alerter = home.alerter();
    for _ in 0..2 {
        alerter.observe(home.round_of([down()])).await;
    }
    fs::remove_dir_all(home.sandbox.path("state")).unwrap();
    alerter.flush().await;
    home.run(Outcome::ok("up")).await;
    assert_eq!(home.pagers[0].reasons(), [[Reason::Failing], [Reason::Recovered]]);
}

#[tokio::test]
async fn strikes_outlive_the_process_and_each_alert_is_logged() {
    let home = Home::new();
    assert_eq!(home.run(down()).await.suspects, ["check0"]);
    assert!(home.run(down()).await.message.is_some());
    assert!(home.run(down()).await.deliveries.is_empty());
    home.run(Outcome::ok("up")).await;
    assert_eq!(home.pagers[1].reasons(), [[Reason::Failing], [Reason::Recovered]]);
    let log = home.log.0.lock().unwrap();
    let entries: Vec<_> = log.iter().map(|e| (e.source.as_str(), e.message.as_str())).collect();
    assert_eq!(
        entries,
        [(LOG_SOURCE, "[CRITICAL] Check: down"), (LOG_SOURCE, "[RECOVERED] Check: up")]
    );
}

#[tokio::test]
async fn a_failing_channel_is_a_finding_and_catches_up_in_one_message() {
    let home = Home::new();
    assert_eq!(home.finding("alert_channel:pager").await.status, Status::Skipped);
    home.pagers[0].set(refusal());
    for _ in 0..3 {
        home.run(down().confirmed()).await;
        home.clock.advance(TimeDelta::hours(1));
    }
    home.run(Outcome::ok("up")).await;
    let finding = home.finding("alert_channel:pager").await;
    assert_eq!(finding.message, "The last message was not delivered: [REDACTED] was refused");
    assert!(!home.sandbox.read("state/alerts.json").contains("pager-pin"));
    assert_eq!(home.finding("alert_channel:pager-2").await.status, Status::Ok);

    home.pagers[0].set(Mood::Works);
    home.run(Outcome::ok("up")).await;
    assert_eq!(home.pagers[0].reasons(), [[Reason::Failing, Reason::Recovered]]);
    assert_eq!(home.pagers[1].reasons().len(), 4);
    assert_eq!(home.finding("alert_channel:pager").await.status, Status::Ok);
}

#[tokio::test]
async fn retry_after_holds_until_it_ends_or_the_clock_is_set_back() {
    for minutes in [10, -600] {
        let home = Home::new();
        let busy = ChannelError::new("busy").retry_after(Duration::from_secs(600));
        home.pagers[0].set(Mood::Fails(busy));
        home.run(down().confirmed()).await;
        home.pagers[0].set(Mood::Works);
        assert!(home.run(down()).await.deliveries.is_empty());
        home.clock.advance(TimeDelta::minutes(minutes));
        home.alerter().flush().await;
        assert_eq!(home.pagers[0].reasons(), [[Reason::Failing]]);
    }
}

#[tokio::test]
async fn an_alert_in_flight_is_left_to_its_sender_unless_that_is_stuck() {
    let home = Home::new();
    home.pagers[0].set(Mood::Hangs);
    let (daemon, round) = (home.alerter(), home.round_of([down().confirmed()]));
    let _stuck = tokio::spawn(async move { daemon.observe(round).await });
    home.pagers[0].called.notified().await;
    home.pagers[0].set(Mood::Works);

    home.run(down()).await;
    assert!(home.pagers[0].reasons().is_empty());
    home.clock.advance(TimeDelta::minutes(1));
    home.run(down()).await;
    assert_eq!(home.pagers[0].reasons(), [[Reason::Failing]]);
}

#[tokio::test(start_paused = true)]
async fn a_channel_that_hangs_or_panics_harms_no_other() {
    for (mood, cause) in [(Mood::Hangs, "no answer in 40s"), (Mood::Panics, "the channel panicked")]
    {
        let home = Home::new();
        home.pagers[0].set(mood);
        let deliveries = home.run(down().confirmed()).await.deliveries;
        assert_eq!(deliveries[0].error.as_ref().unwrap().cause, cause);
        assert_eq!(deliveries[1].error, None);
    }
}

#[tokio::test]
async fn a_lock_that_is_never_released_silences_nothing() {
    let home = Home::new();
    let lock = fs::File::open(home.sandbox.write("state/alerts.lock", "")).unwrap();
    lock.lock().unwrap();
    home.run(down().confirmed()).await;
    assert_eq!(home.pagers[0].reasons(), [[Reason::Failing]]);
}

#[tokio::test]
async fn damaged_state_is_reported_and_rebuilt() {
    let home = Home::new();
    home.sandbox.write("state/alerts.json", "{\"version\": 1, \"da");
    assert!(home.finding("alert_state").await.message.contains("alerts.json is damaged"));
    home.run(down()).await;
    assert!(home.run(down()).await.message.is_some());
    assert_eq!(home.finding("alert_state").await.status, Status::Warning);
    home.clock.advance(TimeDelta::minutes(15));
    assert_eq!(home.finding("alert_state").await.status, Status::Ok);
}

#[tokio::test]
async fn without_a_place_to_save_failures_alert_at_first_sight_and_a_daemon_remembers() {
    let home = Home::new();
    home.sandbox.write("state", "a file where the folder should be");
    let daemon = home.alerter();
    assert!(daemon.observe(home.round_of([down()])).await.unsaved.is_some());
    daemon.observe(home.round_of([down()])).await;
    assert_eq!(home.pagers[0].reasons(), [[Reason::Failing]]);
    assert!(home.finding("alert_state").await.message.contains("is not saved"));
    daemon.raise(&CheckInfo::new("once", "Once", Category::TEAM), down()).await;
    assert_eq!(home.log.0.lock().unwrap().len(), 2);

    fs::remove_file(home.sandbox.path("state")).unwrap();
    assert_eq!(daemon.flush().await.unsaved, None);
    home.run(Outcome::ok("up")).await;
    assert_eq!(home.pagers[0].reasons()[1..], [[Reason::OneOff], [Reason::Recovered]]);
}

#[tokio::test]
async fn a_step_that_did_nothing_keeps_what_the_one_before_said_of_the_state() {
    let home = Home::new();
    home.sandbox.write("state", "a file where the folder should be");
    let alerter = home.alerter();
    let unsaved = alerter.observe(home.round_of([down()])).await.followed_by(Dispatch::default());
    assert!(unsaved.unsaved.is_some());
    assert_eq!(unsaved.deliveries.len(), home.pagers.len());

    fs::remove_file(home.sandbox.path("state")).unwrap();
    assert_eq!(unsaved.followed_by(alerter.flush().await).unsaved, None);

    let home = Home::new();
    let first_failure = home.run(down()).await.followed_by(Dispatch::default());
    assert_eq!(first_failure.suspects.len(), 1);
    let second_failure = first_failure.followed_by(home.run(down()).await);
    assert_eq!(second_failure.suspects.len(), 0);
}

#[tokio::test]
async fn a_full_outbox_keeps_the_worst_and_counts_the_rest() {
    let home = Home::new();
    let flood = (0..600).map(|_| Outcome::warning("slow").confirmed());
    home.alerter().observe(home.round_of([down().confirmed()].into_iter().chain(flood))).await;
    let message = home.pagers[0].received.lock().unwrap().remove(0);
    assert_eq!((message.alerts().len(), message.alerts()[0].message.as_str()), (500, "down"));
    assert!(message.text().ends_with("… and 101 more. Run: agent-health errors"));
    assert_eq!(home.log.0.lock().unwrap().len(), 601);
}

#[tokio::test]
async fn a_receiver_that_forgets_hears_again_each_round_and_between_rounds() {
    let mut home = Home::new();
    home.pagers[0] = Arc::new(Pager { resend: Some(Duration::from_secs(60)), ..Pager::default() });
    home.run(down().confirmed()).await;
    home.run(down()).await;
    assert!(home.alerter().flush().await.deliveries.is_empty());
    home.clock.advance(TimeDelta::minutes(1));
    home.alerter().flush().await;
    home.run(Outcome::ok("up")).await;
    home.run(Outcome::ok("up")).await;
    let received = home.pagers[0].received.lock().unwrap();
    let sizes: Vec<_> = received.iter().map(|m| (m.alerts().len(), m.firing().len())).collect();
    assert_eq!(sizes, [(1, 1), (0, 1), (0, 1), (1, 0)]);
    assert_eq!(home.pagers[1].reasons().len(), 2);
}

#[tokio::test]
async fn a_one_off_is_redacted_and_retried_and_a_fleets_member_only_logs_and_forwards() {
    let home = Home::new();
    let about = CheckInfo::new("run:worker", "Agent worker", Category::TEAM);
    home.pagers[0].set(refusal());
    home.alerter().raise(&about, Outcome::critical("Gave up: pager-pin-1234")).await;
    home.pagers[0].set(Mood::Works);

    let follower = home.alerter();
    follower.set_in_fleet(true);
    follower.observe(home.round_of([down().confirmed()])).await;
    assert_eq!(home.pagers[0].reasons(), [[Reason::OneOff]]);
    assert!(home.pagers[0].received.lock().unwrap()[0].text().ends_with("Gave up: [REDACTED]"));
    assert_eq!(home.log.0.lock().unwrap().len(), 2);
    assert_eq!(follower.forwarded().unwrap().alerts[0].reason, Reason::Failing);
}
