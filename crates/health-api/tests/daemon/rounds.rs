//! When checks run, and what is shown and alerted meanwhile.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use chrono::{TimeDelta, Utc};
use health_core::{
    BoxError, Category, Check, CheckInfo, CheckSource, Clock, Context,
    HealthStatus::*,
    ManualClock, Outcome, ReportFile, ResultStore, Scope, Severity, Status, SystemClock,
    alert::{Alert, Alerter, Channel, ChannelError, Dispatch, Message},
    async_trait,
};
use health_monitor::{Beat, TeamManager};
use serde_json::json;

use crate::{Rig, call, pass, started};

#[derive(Clone, Default)]
struct Inbox(Arc<Mutex<Vec<Message>>>);

#[async_trait]
impl Channel for Inbox {
    fn kind(&self) -> &str {
        "inbox"
    }

    async fn send(&self, message: &Message) -> Result<(), ChannelError> {
        self.0.lock().unwrap().push(message.clone());
        Ok(())
    }
}

impl Inbox {
    fn alerter(&self, rig: &Rig) -> Alerter {
        Alerter::builder(rig.env(), rig.sandbox.path("state"))
            .clock(rig.clock.clone())
            .channel(self.clone())
            .build()
    }

    fn take(&self) -> Vec<String> {
        self.lines(|it| format!("{} {:?}", it.check_id, it.reason))
    }

    fn take_with_names(&self) -> Vec<String> {
        self.lines(|it| format!("{} {:?} {}", it.check_id, it.reason, it.newly_failing.join(" ")))
    }

    fn lines(&self, line: impl Fn(&Alert) -> String) -> Vec<String> {
        let messages = std::mem::take(&mut *self.0.lock().unwrap());
        messages.iter().flat_map(Message::alerts).map(line).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn a_round_runs_each_interval_and_reading_runs_none() {
    let rig = Rig::new();
    let daemon = started(rig.parts());
    for _ in 0..10 {
        pass(100).await;
        call(&daemon, "GET /api/health", "").await;
    }
    assert_eq!(rig.probe.runs(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_first_failure_is_confirmed_within_seconds_and_a_blip_is_not_alerted() {
    let (rig, inbox) = (Rig::new(), Inbox::default());
    rig.probe.set(Status::Critical, 0);
    let daemon = started(rig.parts().alerter(inbox.alerter(&rig)));
    pass(1).await;
    assert_eq!(daemon.summary().status, Unhealthy);
    rig.probe.set(Status::Ok, 0);
    pass(5).await;
    assert_eq!((daemon.summary().status, inbox.take()), (Healthy, vec![]));

    rig.probe.set(Status::Critical, 0);
    pass(300).await;
    assert_eq!(inbox.take(), ["probe Failing"]);
    pass(900).await;
    rig.probe.set(Status::Ok, 0);
    pass(300).await;
    assert_eq!(inbox.take(), ["probe Recovered"]);
}

/// Refuses its first message.
#[derive(Default)]
struct Outage(AtomicBool);

#[async_trait]
impl Channel for Outage {
    fn kind(&self) -> &str {
        "outage"
    }

    async fn send(&self, _: &Message) -> Result<(), ChannelError> {
        if self.0.swap(true, SeqCst) { Ok(()) } else { Err(ChannelError::new("HTTP 500")) }
    }
}

/// Stops virtual time while a check waits for its own thread, which would else time out at once.
struct Patient<T>(T);

#[async_trait]
impl<S: CheckSource> CheckSource for Patient<S> {
    fn category(&self) -> Category {
        self.0.category()
    }

    async fn checks(&self, cx: &Context) -> Vec<Arc<dyn Check>> {
        self.0.checks(cx).await.into_iter().map(|check| Arc::new(Patient(check)) as _).collect()
    }
}

#[async_trait]
impl Check for Patient<Arc<dyn Check>> {
    fn info(&self) -> CheckInfo {
        self.0.info()
    }

    async fn run(&self, cx: &Context) -> Result<Outcome, BoxError> {
        let (_until_dropped, ended) = std::sync::mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || ended.recv());
        self.0.run(cx).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_between_rounds_refreshes_the_result_of_its_channel() {
    let rig = Rig::new();
    let alerter = Alerter::builder(rig.env(), rig.sandbox.path("state")).clock(rig.clock.clone());
    let alerter = alerter.channel(Outage::default()).build();
    let daemon = started(
        rig.around(rig.engine().source(Patient(alerter.checks()))).alerter(alerter.clone()),
    );
    pass(5).await;
    alerter.raise(&rig.probe.info(), Outcome::critical("Failed")).await;
    daemon.check(Scope::all().category(Category::new("alerts"))).await;
    let channel = || daemon.report().get("alert_channel:outage").unwrap().message.clone();
    assert_eq!(channel(), "The last message was not delivered: HTTP 500");

    pass(120).await;
    assert_eq!((channel().as_str(), rig.probe.runs()), ("The last message was delivered", 1));
}

#[tokio::test(start_paused = true)]
async fn another_step_can_stand_in_for_the_alerter() {
    let (rig, inbox, rounds) = (Rig::new(), Inbox::default(), Arc::new(Mutex::new(0)));
    rig.probe.set(Status::Critical, 0);
    let seen = Arc::clone(&rounds);
    started(rig.parts().alerter(inbox.alerter(&rig)).alert_step(move |_| {
        *seen.lock().unwrap() += 1;
        async { Dispatch::default() }
    }));
    pass(400).await;
    assert_eq!((*rounds.lock().unwrap(), inbox.take()), (2, vec![]));
}

#[tokio::test(start_paused = true)]
async fn team_events_show_and_alert_while_a_probe_hangs() {
    let (rig, inbox) = (Rig::new(), Inbox::default());
    let daemon = started(rig.parts().alerter(inbox.alerter(&rig)));
    pass(1).await;
    for _ in 0..5 {
        rig.teams.beat("crew", "coder", Beat::new().action("test", "failed")).unwrap();
    }
    rig.probe.set(Status::Ok, 60);
    let slow = tokio::spawn({
        let daemon = daemon.clone();
        async move { daemon.check_all().await }
    });
    pass(3).await;
    assert_eq!(daemon.summary().issues[0].message, "coder is stuck (looping)");
    assert_eq!(inbox.take(), ["team:crew Failing"]);

    rig.teams.unregister("crew", "coder").unwrap();
    pass(3).await;
    assert_eq!((daemon.summary().status, inbox.take()), (Healthy, vec!["team:crew Gone".into()]));
    assert!(!slow.is_finished());
    // That round saw the team fail, and must not bring it back.
    assert_eq!(slow.await.unwrap().status, Healthy);
    pass(5).await;
    assert_eq!(inbox.take(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_silent_member_is_judged_without_any_request() {
    let rig = Rig::new();
    let daemon = started(rig.parts());
    rig.teams.beat("crew", "coder", Beat::new()).unwrap();
    pass(80).await;
    assert_eq!(daemon.summary().status, Healthy);
    pass(40).await;
    assert_eq!(daemon.summary().issues[0].message, "coder is stale (heartbeat is late)");
}

#[tokio::test(start_paused = true)]
async fn a_forced_round_begins_after_it_is_asked_for_and_is_shared() {
    let rig = Rig::new();
    rig.probe.set(Status::Critical, 10);
    let daemon = started(rig.parts());
    pass(1).await;
    rig.probe.set(Status::Ok, 10);
    let (first, second) = tokio::join!(daemon.check_all(), daemon.check_all());
    assert_eq!((first.status, second.status, rig.probe.runs()), (Healthy, Healthy, 2));
}

#[tokio::test(start_paused = true)]
async fn results_from_before_the_start_stand_until_they_are_replaced() {
    for before in [Status::Ok, Status::Critical] {
        let rig = Rig::new();
        rig.probe.set(before, 0);
        let saved = rig.engine().build().run(Scope::all()).await;
        rig.probe.set(Status::Ok, 20);
        let daemon = rig.around(rig.engine().restore((*saved).clone())).build();
        assert_eq!(call(&daemon, "GET /api/health", "").await.json()["last_check"], "");

        tokio::spawn(daemon.clone().run());
        pass(10).await;
        assert_eq!(daemon.report().checks()[0].status, before);
        assert_eq!(call(&daemon, "GET /api/health/history", "").await.json(), json!([]));
        pass(11).await;
        assert_eq!(daemon.report().checks()[0].status, Status::Ok);
    }
}

#[tokio::test(start_paused = true)]
async fn a_first_probe_that_hangs_is_shown_as_not_checked() {
    let rig = Rig::new();
    rig.probe.set(Status::Critical, 20);
    let daemon = started(rig.parts());
    pass(10).await;
    assert_eq!(daemon.report().get("probe").unwrap().status, Status::Skipped);
    assert_eq!(call(&daemon, "GET /api/health/history", "").await.json(), json!([]));
    pass(11).await;
    assert_eq!((daemon.summary().status, daemon.summary().check_count), (Unhealthy, 1));
}

#[tokio::test(start_paused = true)]
async fn the_teams_are_saved_again_when_their_folder_is_deleted() {
    let rig = Rig::new();
    started(rig.parts().state_dir(rig.sandbox.path("state")));
    rig.teams.beat("crew", "coder", Beat::new()).unwrap();
    pass(5).await;
    std::fs::remove_dir_all(rig.sandbox.path("state")).unwrap();
    pass(2).await;
    assert!(rig.sandbox.read("state/teams.json").contains("coder"));
}

#[tokio::test(start_paused = true)]
async fn overdue_results_say_so_even_if_nobody_ticks() {
    let rig = Rig::new();
    let daemon = rig.parts().build();
    let last_check = daemon.check_all().await.last_check;
    pass(890).await;
    assert_eq!(daemon.summary().status, Healthy);
    // A narrow run makes the rest no fresher.
    daemon.check(Scope::startup()).await;
    pass(20).await;
    let summary = daemon.summary();
    assert_eq!(
        (summary.issues[0].check_id.as_str(), summary.last_check),
        ("checks_fresh", last_check)
    );
    assert_eq!(daemon.check_all().await.status, Healthy);
}

#[tokio::test(start_paused = true)]
async fn a_sleep_starts_a_round_at_once_and_leaves_a_gap_in_the_history() {
    let (rig, clock) = (Rig::new(), ManualClock::new(SystemClock.now()));
    let daemon = started(rig.around(rig.engine().clock(clock.clone())));
    pass(1).await;
    let asleep = clock.now();
    clock.advance(TimeDelta::hours(8));
    pass(2).await;
    assert_eq!((rig.probe.runs(), daemon.summary().status), (2, Healthy));

    let history = call(&daemon, "GET /api/health/history?check_id=probe", "").await.json();
    let step = |n: usize| {
        let time: chrono::DateTime<Utc> =
            history[n]["timestamp"].as_str().unwrap().parse().unwrap();
        (time, history[n]["to"].as_str())
    };
    assert_eq!([step(0), step(1)], [(clock.now(), Some("ok")), (asleep, None)]);
}

#[tokio::test(start_paused = true)]
async fn a_reload_during_a_round_finishes_it_with_the_new_parts() {
    let (old, new) = (Rig::new(), Rig::new());
    old.probe.set(Status::Ok, 3_600);
    new.probe.set(Status::Warning, 0);
    let daemon = started(old.parts());
    old.teams.beat("crew", "coder", Beat::new()).unwrap();
    let reload = async {
        pass(5).await;
        daemon.reload(new.parts()).await;
    };
    let (summary, ()) = tokio::join!(daemon.check_all(), reload);
    assert_eq!((summary.status, summary.check_count), (Degraded, 2));
    assert_eq!(new.teams.team("crew").unwrap().members.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_newer_verdict_of_another_process_is_kept_and_checked() {
    let (rig, inbox) = (Rig::new(), Inbox::default());
    let store = ResultStore::in_dir(rig.sandbox.path("state"));
    rig.probe.set(Status::Critical, 0);
    let daemon =
        started(rig.parts().state_dir(rig.sandbox.path("state")).alerter(inbox.alerter(&rig)));
    rig.teams.beat("crew", "coder", Beat::new()).unwrap();
    pass(5).await;
    assert_eq!(inbox.take(), ["probe Failing"]);

    rig.probe.set(Status::Ok, 0);
    let doctor =
        health_core::Engine::builder(rig.env()).clock(rig.clock.clone()).results(store.clone());
    doctor.check(rig.probe.clone()).build().run(Scope::all()).await;
    rig.probe.set(Status::Ok, 20);
    pass(5).await;
    let saved = store.current(rig.clock.now()).unwrap();
    assert_eq!((saved.status(), saved.get("team:crew").is_some()), (Healthy, true));
    assert_eq!((daemon.summary().status, inbox.take()), (Healthy, vec![]));
    pass(20).await;
    assert_eq!(inbox.take(), ["probe Recovered"]);
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_hangs_does_not_delay_the_alert_of_another_check() {
    let (rig, inbox) = (Rig::new(), Inbox::default());
    let other = Rig::new().probe;
    rig.probe.set(Status::Ok, 60);
    other.set(Status::Critical, 0);
    started(rig.around(rig.engine().check(other)).alerter(inbox.alerter(&rig)));
    pass(3).await;
    assert_eq!(inbox.take(), ["probe#2 Failing"]);
}

#[tokio::test(start_paused = true)]
async fn each_death_is_named_and_a_forgotten_member_is_not_a_recovery() {
    let (rig, inbox) = (Rig::new(), Inbox::default());
    started(rig.parts().alerter(inbox.alerter(&rig)));
    for member in ["a", "b", "c"] {
        rig.teams.beat("crew", member, Beat::new()).unwrap();
    }
    pass(1).await;
    for (member, alert) in [("a", "team:crew Failing a"), ("b", "team:crew Recurred b")] {
        rig.teams.monitor("crew").unwrap().record_exit(member).unwrap();
        pass(10).await;
        assert_eq!(inbox.take_with_names(), [alert]);
    }
    for member in ["a", "b"] {
        rig.teams.unregister("crew", member).unwrap();
        pass(5).await;
    }
    assert_eq!(inbox.take(), ["team:crew Gone"]);
}

#[tokio::test(start_paused = true)]
async fn sixty_teams_that_die_together_make_two_messages() {
    let teams = TeamManager::builder(Default::default()).host_driven().build();
    let (rig, inbox) = (Rig { teams, ..Rig::new() }, Inbox::default());
    started(rig.parts().alerter(inbox.alerter(&rig)));
    // Their last beats are spread over one heartbeat interval.
    for team in 0..60 {
        rig.teams.beat(&format!("crew-{team}"), "coder", Beat::new()).unwrap();
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    }
    pass(900).await;
    let severities: Vec<_> =
        inbox.0.lock().unwrap().iter().map(|it| (it.severity(), it.alerts().len())).collect();
    assert_eq!(severities, [(Some(Severity::Warning), 60), (Some(Severity::Critical), 60)]);
}

#[tokio::test(start_paused = true)]
async fn state_that_cannot_be_saved_is_a_finding_until_it_can() {
    let rig = Rig::new();
    let obstacle = rig.sandbox.write("state", "a file where the folder should be");
    let daemon = started(rig.parts().state_dir(&obstacle));
    pass(3).await;
    assert_eq!(daemon.summary().issues[0].check_id, "state_writable");
    std::fs::remove_file(&obstacle).unwrap();
    pass(3).await;
    assert_eq!(ReportFile::in_dir(obstacle).load().unwrap().unwrap().status(), Healthy);
}
