//! One cause is one incident, and several processes share one saved report.

#![cfg(all(feature = "llm", feature = "monitor", feature = "tools"))]
#![allow(clippy::unwrap_used)]

use std::sync::{Arc, Mutex};

use agent_health::{
    AgentHealth, AgentHealthBuilder, Category, CheckInfo, Environment, ManualClock, NewError,
    Outcome, Provider, ProviderKind, Scope,
    alert::{Channel, ChannelError, Message},
    async_trait,
    monitor::{HealthConfig, TeamManager},
    sync_check,
};
use chrono::TimeDelta;
use health_testkit::{MockServer, Reply, Sandbox};
use serde_json::json;

#[derive(Clone, Default)]
struct Inbox(Arc<Mutex<Vec<String>>>);

#[async_trait]
impl Channel for Inbox {
    fn kind(&self) -> &str {
        "inbox"
    }

    async fn send(&self, message: &Message) -> Result<(), ChannelError> {
        self.0.lock().unwrap().push(message.text());
        Ok(())
    }
}

fn builder(sandbox: &Sandbox) -> AgentHealthBuilder {
    AgentHealth::builder(Environment::new(sandbox.home()))
}

fn five_dead_members() -> TeamManager {
    let teams = TeamManager::builder(HealthConfig::default()).host_driven().build();
    let members = ["a", "b", "c", "d", "e"];
    let team = teams.start_team("research", members).unwrap();
    members.iter().for_each(|member| team.record_exit(member).unwrap());
    team.tick();
    teams
}

/// The prompt and the alerts of the first round after each member has logged `error` and died.
async fn incident(provider_status: u16, error: &str) -> (String, Vec<String>) {
    let (sandbox, inbox) = (Sandbox::new(), Inbox::default());
    let server = MockServer::start(move |_| Reply::json(provider_status, json!({"data": []})));
    let provider = Provider::new(ProviderKind::Anthropic).with_api_key("sk-ant-api03-abcdefgh");
    let channel = inbox.clone();
    let health = (builder(&sandbox).source(five_dead_members()))
        .provider(provider.with_base_url(server.url()))
        .alerts(|alerts| alerts.host("box").channel(channel))
        .build();
    for _ in 0..5 {
        health.errors().record(NewError::new(error)).unwrap();
    }
    health.watch("test").await;
    let steady = |text: &String| text.replace(&server.url()["http://".len()..], "HOST");
    let alerts = inbox.0.lock().unwrap().iter().map(steady).collect();
    (steady(&health.engine().report().prompt_block()), alerts)
}

#[tokio::test]
async fn a_failing_provider_leads_and_five_dead_members_follow() {
    let (prompt, alerts) = incident(401, "401 invalid x-api-key").await;
    assert_eq!(alerts.len(), 1);
    insta::assert_snapshot!(format!(
        "{prompt}\n=====\n{}",
        health_testkit::without_times(&alerts[0])
    ));
}

#[tokio::test]
async fn used_up_credit_leads_although_the_probe_passes() {
    let (prompt, alerts) = incident(200, "400 Your credit balance is too low").await;
    assert_eq!(alerts.len(), 1);
    insta::assert_snapshot!(format!(
        "{prompt}\n=====\n{}",
        health_testkit::without_times(&alerts[0])
    ));
}

#[tokio::test]
async fn one_members_refused_key_does_not_explain_anothers_death() {
    for (refused, is_explained) in
        [(&["z"][..], false), (&["a"], false), (&["a", "b", "c", "d", "e"], true)]
    {
        let sandbox = Sandbox::new();
        let health = builder(&sandbox).source(five_dead_members()).build();
        for member in refused {
            let error = NewError::new("401 invalid x-api-key").source(format!("run:{member}"));
            health.errors().record(error).unwrap();
        }
        let report = health.check(Scope::all()).await;
        assert_eq!(report.get("team:research").unwrap().caused_by.is_some(), is_explained);
    }
}

#[tokio::test]
async fn a_refused_key_that_is_no_longer_logged_has_not_recovered() {
    let (sandbox, inbox, clock) = (Sandbox::new(), Inbox::default(), clock());
    let channel = inbox.clone();
    let health = builder(&sandbox).clock(clock.clone()).alerts(|it| it.channel(channel)).build();
    health.errors().record(NewError::new("401 invalid x-api-key")).unwrap();
    for _ in 0..24 {
        health.watch("test").await;
        clock.advance(TimeDelta::minutes(5));
    }
    let [_, end] = inbox.0.lock().unwrap().clone().try_into().unwrap();
    assert!(end.contains("[CLOSED] Recent Errors"), "{end}");
}

#[tokio::test]
async fn a_full_disk_is_not_blamed_on_the_provider() {
    let (prompt, _) = incident(401, "No space left on device").await;
    assert_eq!(prompt.matches("[CRITICAL]").count(), 3, "{prompt}");
    assert_eq!(prompt.matches("Probably caused by").count(), 1, "{prompt}");
}

#[tokio::test]
async fn a_startup_run_ends_the_issue_of_a_log_that_was_cleared() {
    let sandbox = Sandbox::new();
    let (first, later) = (builder(&sandbox).build(), builder(&sandbox).build());
    first.errors().record(NewError::new("No space left on device")).unwrap();
    assert_eq!(first.check(Scope::all()).await.issues().len(), 1);
    first.errors().clear().unwrap();
    later.check(Scope::startup()).await;
    assert!(later.home().report_file().load().unwrap().unwrap().issues().is_empty());
}

fn clock() -> Arc<ManualClock> {
    Arc::new(ManualClock::new("2026-03-15T10:00:00Z".parse().unwrap()))
}

#[tokio::test]
async fn the_end_of_the_errors_is_told_as_a_recovery() {
    let (sandbox, inbox, clock) = (Sandbox::new(), Inbox::default(), clock());
    let channel = inbox.clone();
    let health = builder(&sandbox).clock(clock.clone()).alerts(|it| it.channel(channel)).build();
    health.errors().record(NewError::new("No space left on device")).unwrap();
    for _ in 0..24 {
        health.watch("test").await;
        clock.advance(TimeDelta::minutes(5));
    }
    let [failure, recovery] = inbox.0.lock().unwrap().clone().try_into().unwrap();
    assert!(failure.contains("[CRITICAL] Recent Errors"), "{failure}");
    assert!(recovery.contains("[RECOVERED] Recent Errors"), "{recovery}");
    assert!(health.engine().report().get("recent_errors").is_none());
}

#[tokio::test]
async fn a_tools_run_keeps_what_a_daemon_has_found() {
    let (sandbox, clock) = (Sandbox::new(), clock());
    let with_probe = |outcome: Outcome| {
        let info = CheckInfo::new("db", "Database", Category::CONNECTIVITY).connectivity();
        builder(&sandbox).clock(clock.clone()).check(sync_check(info, move |_| outcome.clone()))
    };
    let agent = with_probe(Outcome::ok("Up")).build();
    agent.check(Scope::all()).await;
    clock.advance(TimeDelta::minutes(1));
    let teams = five_dead_members();
    let daemon =
        with_probe(Outcome::warning("Down")).source(teams.clone()).observer("daemon").build();
    daemon.check(Scope::all()).await;

    let saved = || agent.home().report_file().load().unwrap().unwrap().prompt_block();
    let before = saved();
    let told = agent.tools().call("health_check", &json!({})).await.text;
    assert!(told.contains("Team research") && told.contains("Down"), "{told}");
    assert_eq!(saved(), before);

    // A team leaves when its own process drops it, or when nobody renews it.
    let report = agent.home().report_file().load().unwrap().unwrap();
    teams.stop_team("research").await.unwrap();
    daemon.check(Scope::all()).await;
    assert!(!saved().contains("Team research"));
    agent.home().report_file().save(&report).unwrap();
    clock.advance(TimeDelta::days(3));
    agent.check(Scope::startup()).await;
    assert!(!saved().contains("Team research"));
}
