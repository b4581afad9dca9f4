//! The monitor and the manager, on tokio's virtual clock.

#![allow(clippy::unwrap_used)]

use std::{
    sync::{Arc, Mutex, mpsc},
    time::Duration,
};

use chrono::{DateTime, TimeDelta};
use health_core::{Check, CheckSource, Context, Environment, ManualClock, Status};
use health_monitor::{
    Action, Beat, Event, Events, HealthConfig, HealthMonitor, MemberState, MonitorError, Rule,
    TeamManager, TeamManagerBuilder, TeamsSnapshot, TraceSummary, Trigger,
};
use tokio::{runtime::Handle, time::Instant};

const PATIENCE: Duration = Duration::from_secs(60);

async fn sleep(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

fn still_clock() -> ManualClock {
    ManualClock::new(DateTime::UNIX_EPOCH)
}

fn builder() -> TeamManagerBuilder {
    TeamManager::builder(HealthConfig::default()).clock(still_clock())
}

fn drain<T>(events: &mut Events<T>) -> Vec<T> {
    std::iter::from_fn(|| events.try_recv()).collect()
}

/// A manager whose handler does nothing but keep a log, and a way to take that log.
fn logging(builder: TeamManagerBuilder) -> (TeamManager, impl Fn() -> Vec<String>) {
    let (log, start) = (Arc::new(Mutex::new(Vec::new())), Instant::now());
    let lines = Arc::clone(&log);
    let manager = builder.handler(move |reaction| {
        let (at, who) = (start.elapsed().as_secs(), reaction.member_ids.join("+"));
        log.lock().unwrap().push(format!("{at} {:?} {who}", reaction.action));
        async { Ok(()) }
    });
    (manager.build(), move || std::mem::take(&mut *lines.lock().unwrap()))
}

#[tokio::test(start_paused = true)]
async fn callbacks_fire_once_whatever_the_others_do() {
    let monitor = HealthMonitor::named("t", HealthConfig::default(), still_clock()).unwrap();
    let (release, blocked) = mpsc::channel::<()>();
    monitor.on_stale(move |_, _| _ = blocked.recv());
    let (sender, calls) = mpsc::channel();
    let report = |name: &'static str| {
        let sender = sender.clone();
        move |monitor: &HealthMonitor, change: &health_monitor::StateChange| {
            monitor.get_health(&change.member_id).unwrap();
            sender.send(format!("{name} {}", change.member_id)).unwrap();
            assert_ne!(name, "dead", "this callback panics each time");
        }
    };
    monitor.on_stale(report("stale"));
    monitor.on_unresponsive(report("unresponsive"));
    monitor.on_stuck(report("stuck"));
    monitor.on_dead(report("dead"));
    monitor.on_recovered(report("recovered"));
    monitor.on_mass_death(move |_, ids| sender.send(format!("mass {}", ids.join("+"))).unwrap());

    monitor.start().unwrap();
    for id in ["a", "b", "c"] {
        monitor.register(id).unwrap();
    }
    sleep(1_000).await;
    for _ in 0..9 {
        monitor.beat("a", Beat::new().action("x", "y")).unwrap();
    }

    let mut seen: Vec<_> = (0..12).map(|_| calls.recv_timeout(PATIENCE).unwrap()).collect();
    seen.sort();
    assert_eq!(
        seen.join(", "),
        "dead a, dead b, dead c, mass a+b+c, recovered a, stale a, stale b, stale c, stuck a, \
         unresponsive a, unresponsive b, unresponsive c"
    );
    drop((release, monitor));
    assert_eq!(calls.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn many_threads_share_one_manager() {
    let manager = builder().host_driven().build();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let manager = &manager;
            scope.spawn(move || {
                let id = format!("m{thread}");
                for _ in 0..500 {
                    manager.beat("t", &id, Beat::new()).unwrap();
                    manager.tick();
                    manager.unregister("t", &id).unwrap();
                }
                manager.beat("t", &id, Beat::new()).unwrap();
            });
        }
    });
    assert_eq!(manager.team("t").unwrap().members.len(), 4);
    assert_eq!(HealthMonitor::new(HealthConfig::default()).start(), Err(MonitorError::NoRuntime));
}

#[tokio::test(start_paused = true)]
async fn sleep_is_one_pause_whichever_clock_shows_it() {
    for (monotonic, wall) in [(3_600, 3_600), (15, 3_600), (3_600, 15), (15, -3_600)] {
        let clock = still_clock();
        let manager = builder().clock(clock.clone()).host_driven().build();
        manager.beat("one", "a", Beat::new()).unwrap();
        manager.beat("two", "a", Beat::new()).unwrap();
        let mut events = manager.subscribe();
        clock.advance(TimeDelta::seconds(wall));
        sleep(monotonic).await;
        for _ in 0..4 {
            manager.tick();
            sleep(15).await;
        }
        let events = drain(&mut events);
        assert_eq!(events.len(), 1, "{events:?}");
        assert!(matches!(events[0].event, Event::Paused { seconds, .. } if seconds > 3_500.0));
        assert_eq!(Handle::current().metrics().num_alive_tasks(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_monitor_that_cannot_judge_does_not_show_green() {
    let monitor = HealthMonitor::named("t", HealthConfig::default(), still_clock()).unwrap();
    let cx = Context::new(Environment::new("/home/a"));
    let status = async || monitor.run(&cx).await.unwrap().into_result(&monitor.info(), &cx).status;
    monitor.register("a").unwrap();
    monitor.tick();
    for (gap, expected) in [(300, Status::Skipped), (15, Status::Ok)] {
        for _ in 0..5 {
            sleep(gap).await;
            monitor.tick();
        }
        assert_eq!(status().await, expected);
    }
    monitor.pause();
    assert_eq!(status().await, Status::Skipped);
}

#[tokio::test(start_paused = true)]
async fn a_member_that_stays_dead_is_restarted_thrice_and_escalated_once() {
    let (manager, log) = logging(builder());
    manager.start_team("t", ["a"]).unwrap();
    sleep(3_000).await;
    let expected =
        ["300 Nudge a", "330 Restart a", "390 Restart a", "450 Restart a", "510 Escalate a"];
    assert_eq!(log(), expected);
}

#[tokio::test(start_paused = true)]
async fn recovery_resets_the_tries_and_a_stuck_member_is_restarted_only_on_request() {
    async fn get_stuck(manager: &TeamManager) {
        manager.beat("t", "a", Beat::new().action("new", "")).unwrap();
        for _ in 0..20 {
            for _ in 0..5 {
                manager.beat("t", "a", Beat::new().action("x", "y")).unwrap();
            }
            sleep(15).await;
        }
    }
    let (manager, log) = logging(builder());
    for start in [0, 300] {
        get_stuck(&manager).await;
        let actions = [(0, "Nudge"), (60, "Nudge"), (120, "Nudge"), (180, "Escalate")];
        assert_eq!(log(), actions.map(|(at, action)| format!("{} {action} a", start + at)));
    }

    let (manager, log) = logging(builder().rules([Rule::new(Trigger::Stuck, Action::Restart)]));
    get_stuck(&manager).await;
    assert_eq!(log()[0], "0 Restart a");
}

#[tokio::test(start_paused = true)]
async fn a_rule_escalates_when_its_time_is_up() {
    let rule = Rule::new(Trigger::Dead, Action::Reassign).tries(99);
    let (manager, log) = logging(builder().rules([rule.escalate_after(Duration::from_secs(90))]));
    manager.start_team("t", ["a"]).unwrap().record_exit("a").unwrap();
    sleep(600).await;
    assert_eq!(log(), ["0 Reassign a", "60 Reassign a", "90 Escalate a"]);
}

#[tokio::test(start_paused = true)]
async fn restarts_after_a_mass_death_are_held_and_then_paced() {
    let rules = Rule::defaults().split_off(2);
    let (manager, log) = logging(builder().rules(rules));
    manager.start_team("t", ["a", "b", "c", "d", "e"]).unwrap();
    sleep(421).await;
    let expected = [
        "330 Notify a+b+c+d+e",
        "390 Escalate a+b+c+d+e",
        "390 Restart a",
        "405 Restart b",
        "405 Restart c",
        "405 Restart d",
        "420 Restart e",
    ];
    assert_eq!(log(), expected);
}

#[tokio::test(start_paused = true)]
async fn stop_team_leaves_no_task_behind() {
    let manager = builder().handler(|_| std::future::pending()).build();
    let team = manager.start_team("t", ["a"]).unwrap();
    let mut events = team.subscribe();
    assert_eq!(
        manager.start_team("t", ["b"]).err(),
        Some(MonitorError::AlreadyStarted("t".into()))
    );
    team.record_exit("a").unwrap();
    let tasks = || Handle::current().metrics().num_alive_tasks();
    assert_eq!(tasks(), 2, "the timer and a handler that hangs");

    manager.stop_team("t").await.unwrap();
    assert_eq!(tasks(), 0);
    assert!(matches!(events.recv().await, Some(Event::Changed(_))));
    assert_eq!(events.recv().await, None);
    assert_eq!(manager.stop_team("t").await, Err(MonitorError::UnknownTeam("t".into())));
}

#[tokio::test(start_paused = true)]
async fn teams_come_with_a_beat_and_go_when_empty_within_the_limits() {
    let config = HealthConfig::builder().max_teams(2).max_members(3).build().unwrap();
    let manager = TeamManager::builder(config).clock(still_clock()).build();
    let beat = |team, member| manager.beat(team, member, Beat::new()).map(drop);
    assert_eq!(beat("bad", ""), Err(MonitorError::InvalidId));
    beat("one", "a").and(beat("one", "b")).and(beat("two", "a")).unwrap();
    assert_eq!(beat("three", "a"), Err(MonitorError::TooManyTeams(2)));
    assert_eq!(beat("two", "b"), Err(MonitorError::TooManyMembers(3)));
    assert_eq!(beat("two", "a"), Ok(()));

    manager.unregister("two", "a").unwrap();
    assert_eq!(beat("three", "a"), Ok(()));
    sleep(5_000).await;
    assert!(manager.teams().is_empty());
    beat("four", "a").and(beat("four", "b")).and(beat("five", "a")).unwrap();
}

#[tokio::test(start_paused = true)]
async fn teams_survive_a_restart_of_their_host() {
    let dir = tempfile::tempdir().unwrap();
    let (path, clock) = (dir.path().join("teams.json"), still_clock());
    let manager = builder().clock(clock.clone()).build();
    let team = manager.start_team("t", ["a", "b"]).unwrap();
    team.record_exit("b").and(team.record_restart("b")).unwrap();
    manager.snapshot().save(&path).unwrap();

    clock.advance(TimeDelta::hours(2));
    let (manager, log) = logging(builder().clock(clock));
    assert_eq!(manager.restore(TeamsSnapshot::load(&path).unwrap()), 2);
    sleep(16).await;
    assert_eq!(log(), ["15 Restart b"]);
    assert_eq!(manager.team("t").unwrap().members[0].state, MemberState::Healthy);
    insta::assert_snapshot!(serde_json::to_string_pretty(&manager.teams()).unwrap());
}

#[tokio::test(start_paused = true)]
async fn each_team_is_a_check_with_a_steady_and_bounded_message() {
    let manager = builder().build();
    manager.start_team("empty", [""; 0]).unwrap();
    manager.start_team("silent", (0..1_000).map(|n| format!("{n:03}-{}", "x".repeat(99)))).unwrap();
    sleep(400).await;
    manager.beat("fine", "a", Beat::new()).unwrap();
    for team in ["looping", "mixed"] {
        for _ in 0..5 {
            manager.beat(team, "coder", Beat::new().action("x", "y")).unwrap();
        }
    }
    manager.start_team("mixed", ["tester"]).unwrap().record_exit("tester").unwrap();

    let cx = Context::new(Environment::new("/home/a"));
    let results = async || {
        let mut lines = Vec::new();
        for check in manager.checks(&cx).await {
            let r = check.run(&cx).await.unwrap().into_result(&check.info(), &cx);
            assert_eq!(r.confirmed, r.is_issue());
            lines.push(format!("{} {}: {} | {}", r.check_id, r.status, r.message, r.fix_hint));
        }
        lines.join("\n")
    };
    let first = results().await;
    sleep(60).await;
    assert_eq!(results().await, first);
    insta::assert_snapshot!(first);
}

#[tokio::test(start_paused = true)]
async fn a_traced_member_may_be_silent_until_it_sends_a_heartbeat() {
    let manager = builder().build();
    let state = || manager.team("t").unwrap().members[0].state;
    manager.report_traces("t", "a", &TraceSummary::default()).unwrap();
    sleep(3_600).await;
    assert_eq!(state(), MemberState::Healthy);
    manager.beat("t", "a", Beat::new()).unwrap();
    sleep(120).await;
    assert_eq!(state(), MemberState::Stale);
}
