//! Servers, channels and hosts that are not as they should be.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use health_core::Status;
use health_fleet::{FleetError, HostStatus};
use health_testkit::{Nats, Signal};

use crate::host::{Chat, Host, INTERVAL, config, jetstream, reader, until};

const BUCKET: &str = "KV_agent-health-test";

#[tokio::test]
#[ignore = "needs nats"]
async fn a_leader_whose_channel_is_down_hands_the_alert_on() {
    let nats = Nats::start();
    let (broken, working) = (Arc::<Chat>::default(), Arc::<Chat>::default());
    broken.is_down.store(true, SeqCst);
    let mute = Host::start(config(&nats, "mute"), None).await;
    mute.sees("mute", HostStatus::Healthy).await;
    tokio::time::sleep(INTERVAL * 3).await;
    assert_eq!(mute.member.view().leader, None);

    let first = Host::start(config(&nats, "first"), Some(&broken)).await;
    mute.sees_leader("first").await;
    mute.set_sick(true).await;
    first.finds("fleet_alerts", Status::Warning, "the chat is down").await;
    let _second = Host::start(config(&nats, "second"), Some(&working)).await;
    until("the alert arrives", async || working.count("[CRITICAL] Queue on mute") > 0).await;
    mute.set_sick(false).await;
    until("the recovery arrives", async || working.count("[RECOVERED] Queue on mute") > 0).await;
    assert_eq!(working.count("[CRITICAL] Queue"), 1);
    first.finds("fleet_alerts", Status::Ok, "").await;
}

#[tokio::test]
#[ignore = "needs nats"]
async fn a_cut_off_host_alerts_by_itself_and_the_leader_does_not_repeat_it() {
    let (mut nats, chat) = (Nats::start(), Arc::<Chat>::default());
    let host = Host::start(config(&nats, "a"), Some(&chat)).await;
    host.sees_leader("a").await;
    nats.stop(Signal::KILL);
    host.set_sick(true).await;
    host.finds("fleet_connection", Status::Warning, "NATS cannot be reached").await;
    until("the host alerts", async || chat.count("[CRITICAL] Queue: ") > 0).await;
    assert!(!host.member.view().connected);

    nats.restart();
    host.sees("a", HostStatus::Unhealthy).await;
    host.sees_leader("a").await;
    tokio::time::sleep(INTERVAL * 8).await;
    host.set_sick(false).await;
    until("the recovery arrives", async || chat.count("[RECOVERED] Queue") > 0).await;
    assert_eq!(chat.count("[CRITICAL] Queue"), 1);
}

#[tokio::test]
#[ignore = "needs nats"]
async fn a_host_that_does_not_observe_still_has_its_alerts_sent() {
    let (nats, chat) = (Nats::start(), Arc::<Chat>::default());
    let leader = Host::start(config(&nats, "a"), Some(&chat)).await;
    leader.sees_leader("a").await;
    let light = Host::start(config(&nats, "b").observe(false), Some(&chat)).await;
    light.set_sick(true).await;
    until("the alert arrives", async || chat.count("Queue on b") > 0).await;
    tokio::time::sleep(INTERVAL * 9).await;
    assert_eq!((chat.count("[CRITICAL] Queue"), light.member.view().hosts.len()), (1, 0));
}

#[tokio::test]
#[ignore = "needs nats"]
async fn jetstream_switched_off_and_too_many_replicas_are_named_and_heal() {
    let mut nats = Nats::with("");
    let greedy = Host::start(config(&nats, "greedy").replicas(3), None).await;
    greedy.finds("fleet_connection", Status::Warning, "JetStream is not enabled").await;
    nats.configure("jetstream {}");
    nats.restart();
    greedy.finds("fleet_connection", Status::Warning, "cannot keep 3 replicas").await;

    let _modest = Host::start(config(&nats, "modest"), None).await;
    greedy.joins().await;
    greedy.finds("fleet_bucket", Status::Warning, "cannot keep 3 replicas").await;
}

#[tokio::test]
#[ignore = "needs nats"]
async fn a_server_with_low_limits_on_batches_and_duplicates_serves_all_the_same() {
    let nats = Nats::with("jetstream { limits { max_request_batch: 2, duplicate_window: 30s } }");
    let mut hosts = Vec::new();
    for name in ["a", "b", "c"] {
        hosts.push(Host::start(config(&nats, name), None).await);
        hosts[0].sees(name, HostStatus::Healthy).await;
    }
    assert_eq!(reader(&nats).await.view().await.unwrap().hosts.len(), 3);
}

#[tokio::test]
#[ignore = "needs nats"]
async fn an_observer_that_is_refused_its_feed_says_so() {
    let limits = "jetstream {}\nno_auth_user: u\naccounts { A { users: [{user: u, password: p}], \
                  jetstream { max_consumers: LIMIT } } }";
    let mut nats = Nats::with(&limits.replace("LIMIT", "1"));
    let first = Host::start(config(&nats, "a"), None).await;
    first.sees("a", HostStatus::Healthy).await;
    let second = Host::start(config(&nats, "b"), None).await;
    second.finds("fleet_observer", Status::Warning, "maximum consumers").await;

    nats.configure(&limits.replace("LIMIT", "10"));
    nats.restart();
    second.finds("fleet_observer", Status::Ok, "reports arrive").await;
}

#[tokio::test]
#[ignore = "needs nats"]
async fn replicas_that_a_cluster_lacks_are_named() {
    let [nats, _second, _third] = Nats::cluster();
    let host = Host::start(config(&nats, "a").replicas(5), None).await;
    host.finds("fleet_connection", Status::Warning, "cannot keep 5 replicas").await;
}

#[tokio::test]
#[ignore = "needs nats"]
async fn a_deleted_bucket_is_named_and_made_again() {
    let (nats, chat) = (Nats::start(), Arc::<Chat>::default());
    let host = Host::start(config(&nats, "a"), Some(&chat)).await;
    host.sees_leader("a").await;
    host.set_sick(true).await;
    until("the alert arrives", async || chat.count("[CRITICAL] Queue on a") > 0).await;

    jetstream(&nats).await.delete_stream(BUCKET).await.unwrap();
    host.finds("fleet_bucket", Status::Warning, "was deleted").await;
    until("it is told anew", async || chat.count("[CRITICAL] Queue on a") > 1).await;
    host.set_sick(false).await;
    until("the recovery arrives", async || chat.count("[RECOVERED] Queue on a") > 0).await;
    host.finds("fleet_bucket", Status::Ok, "is working").await;
}

#[tokio::test]
#[ignore = "needs nats"]
async fn two_hosts_of_one_name_each_get_a_row_and_a_restart_is_no_clash() {
    let (nats, name) = (Nats::start(), "web 1.eu.*");
    let first = Host::start(config(&nats, name), None).await;
    first.joins().await;
    let twin = Host::start(config(&nats, name), None).await;
    twin.set_sick(true).await;
    let reader = reader(&nats).await;
    let shown = async || {
        let hosts = reader.view().await.unwrap().hosts;
        let has =
            |id| hosts.iter().flat_map(|it| &it.issues).filter(|it| it.check_id == id).count();
        (hosts.len(), has("queue"), has("fleet_name"), hosts.iter().any(|it| it.name_clash))
    };
    until("both show", async || shown().await == (2, 1, 1, true)).await;

    // The one that had moved comes back alone, and takes its second row away.
    let has_moved =
        |host: &&Host| host.message("fleet_name").contains("this one reports as web 1.eu.*~");
    until("one has moved", async || [&first, &twin].iter().any(has_moved)).await;
    let home = Arc::clone(&[&first, &twin].into_iter().find(has_moved).unwrap().sandbox);
    drop((first, twin));
    let again = Host::start_in(home, config(&nats, name), None).await;
    again.joins().await;
    tokio::time::sleep(INTERVAL * 2).await;
    until("one shows", async || shown().await == (1, 0, 0, false)).await;
}

#[tokio::test]
#[ignore = "needs nats"]
async fn an_incident_that_the_first_release_left_open_on_a_host_stays_open() {
    let (nats, chat, sandbox) =
        (Nats::start(), Arc::<Chat>::default(), Arc::new(health_testkit::Sandbox::new()));
    let saved =
        std::fs::read_to_string(health_testkit::stored_sample("v1/state/fleet-alerts.json"));
    let today =
        health_core::Clock::now(&health_core::SystemClock).format("%Y-%m-%dT%H:%M").to_string();
    sandbox.write("state/fleet-alerts.json", saved.unwrap().replace("2026-12-25T20:52", &today));
    let host = Host::start_in(sandbox, config(&nats, "a"), Some(&chat)).await;
    let state = || host.sandbox.read("state/alerts.json");
    until("the alerter has them", async || state().contains("mcp_crash_logs")).await;
    until("they are moved", async || {
        !host.sandbox.read("state/fleet-alerts.json").contains("\"strikes\"")
    })
    .await;
    assert_eq!(chat.count("[CRITICAL]"), 0);
}

#[tokio::test]
#[ignore = "needs nats"]
async fn stopping_is_no_silence_and_only_a_host_that_is_gone_can_be_retired() {
    let (nats, chat) = (Nats::start(), Arc::<Chat>::default());
    let reader = reader(&nats).await;
    assert_eq!(reader.view().await, Err(FleetError::Missing(BUCKET.into())));
    let leaving = Host::start(config(&nats, "a"), Some(&chat)).await;
    leaving.sees_leader("a").await;
    let staying = Host::start(config(&nats, "b"), Some(&chat)).await;
    staying.sees("a", HostStatus::Healthy).await;
    assert_eq!(reader.retire("a").await, Err(FleetError::StillReporting("a".into())));
    assert_eq!(reader.retire("*").await, Err(FleetError::UnknownHost("*".into())));

    leaving.member.leave().await;
    staying.sees("a", HostStatus::Stopped).await;
    staying.sees_leader("b").await;
    tokio::time::sleep(INTERVAL * 7).await;
    assert_eq!(chat.count("Silence"), 0);
    reader.retire("a").await.unwrap();
    until("a is gone", async || staying.member.view().hosts.len() == 1).await;

    let _back = Host::start(config(&nats, "a"), None).await;
    staying.sees("a", HostStatus::Healthy).await;
}

#[tokio::test]
#[ignore = "needs nats"]
async fn the_bucket_is_an_ordinary_one_and_damaged_values_in_it_stop_nothing() {
    let (nats, chat) = (Nats::start(), Arc::<Chat>::default());
    let mute = Host::start(config(&nats, "mute"), None).await;
    mute.joins().await;
    let bucket = jetstream(&nats).await.get_key_value("agent-health-test").await.unwrap();
    assert!(bucket.get("host.mute").await.unwrap().unwrap().starts_with(br#"{"version":1,"#));
    for key in ["host.x", "leader", "alerts"] {
        bucket.put(key, "{oops".into()).await.unwrap();
    }
    let _host = Host::start(config(&nats, "a"), Some(&chat)).await;
    mute.set_sick(true).await;
    until("the alert arrives", async || chat.count("Queue on mute") > 0).await;
    let view = reader(&nats).await.view().await.unwrap();
    assert_eq!((view.passed_over, view.hosts.len()), (1, 2));
    reader(&nats).await.retire("x").await.unwrap();
    assert_eq!(reader(&nats).await.view().await.unwrap().passed_over, 0);
}
