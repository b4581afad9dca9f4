//! From the local log to a search of all hosts.

use std::{fs, sync::Arc, time::Duration};

use health_core::{NewError, Status};
use health_fleet::Reader;
use health_store::Query;
use health_testkit::{Nats, Signal};

use crate::host::{Host, config, jetstream, reader, until};

const STREAM: &str = "agent-health-test-errors";

async fn messages(reader: &Reader, search: &str, limit: usize) -> Vec<String> {
    let found = reader.errors(&Query::new().search(search).limit(limit)).await;
    found.map(|it| it.entries).unwrap_or_default().into_iter().map(|it| it.message).collect()
}

#[tokio::test]
#[ignore = "needs nats"]
async fn shipping_follows_rotation_and_clearing_and_resumes_from_its_cursor() {
    let nats = Nats::start();
    let (host, reader) = (Host::start(config(&nats, "a"), None).await, reader(&nats).await);
    let record = |host: &Host, n| host.errors.record(NewError::new(format!("job {n}"))).unwrap();
    (0..1_500).for_each(|n| drop(record(&host, n)));
    assert!(host.sandbox.path("errors.jsonl.2").exists());
    until("all arrive", async || messages(&reader, "job 1499", 1).await.len() == 1).await;
    host.errors.clear().unwrap();
    record(&host, 1_500);
    until("the next arrives", async || messages(&reader, "job 1500", 1).await.len() == 1).await;

    let sandbox = Arc::clone(&host.sandbox);
    host.member.leave().await;
    record(&host, 1_501);
    let mut later = reader.errors(&Query::new().limit(0)).await.unwrap().later;
    let _again = Host::start_in(sandbox, config(&nats, "a"), None).await;
    let next = later.next().await.unwrap();
    assert_eq!((next.message.as_str(), &next.extra["host"]), ("job 1501", &"a".into()));

    let all: Vec<_> = (0..1_502).rev().map(|n| format!("job {n}")).collect();
    assert_eq!(messages(&reader, "", 5_000).await, all);
    assert_eq!(messages(&reader, "", 300).await, all[..300]);
    assert_eq!(reader.error_groups(&Query::new()).await.unwrap().groups[0].count, 1_502);
}

#[tokio::test]
#[ignore = "needs nats"]
async fn a_repeat_after_the_servers_window_is_shown_once_and_damage_is_counted() {
    let nats = Nats::start();
    let (host, reader) = (Host::start(config(&nats, "a"), None).await, reader(&nats).await);
    host.errors.record(NewError::new("once")).unwrap();
    until("it arrives", async || messages(&reader, "", 9).await.len() == 1).await;

    let jetstream = jetstream(&nats).await;
    let stored = jetstream.get_stream(STREAM).await.unwrap().get_raw_message(1).await.unwrap();
    let leak = r#"{"version":1,"data":{"id":"1","message":"key sk-ant-api03-abcdefghijkl"}}"#;
    for payload in [stored.payload, "{".into(), r#"{"version":9,"data":{}}"#.into(), leak.into()] {
        jetstream.publish(stored.subject.clone(), payload).await.unwrap().await.unwrap();
    }
    assert_eq!(messages(&reader, "", 9).await, ["key [REDACTED]", "once"]);
    assert_eq!(reader.errors(&Query::new()).await.unwrap().damaged, 2);
}

#[tokio::test]
#[ignore = "needs nats"]
async fn rotation_that_outruns_an_outage_is_reported_as_a_gap() {
    let mut nats = Nats::start();
    let host = Host::start(config(&nats, "a"), None).await;
    host.errors.record(NewError::new("before")).unwrap();
    let cursor = host.sandbox.path("state/fleet-test-errors.json");
    let has_moved = async || fs::read_to_string(&cursor).is_ok_and(|it| it.contains("offset"));
    until("the cursor is saved", has_moved).await;
    nats.stop(Signal::INT);
    (0..100).for_each(|_| drop(host.errors.record(NewError::new("x ".repeat(5_000))).unwrap()));
    nats.restart();

    host.finds("fleet_errors_gap", Status::Warning, "rotated faster").await;
    let reader = reader(&nats).await;
    until("it is marked", async || !messages(&reader, "rotated faster", 1).await.is_empty()).await;
}

#[tokio::test]
#[ignore = "needs nats"]
async fn a_small_max_payload_cuts_an_entry_and_a_deleted_stream_is_made_again() {
    let nats = Nats::with("jetstream {}\nmax_payload: 4096");
    let limited = config(&nats, "a").max_age(Duration::from_secs(600)).max_bytes(5 << 20);
    let (host, reader) = (Host::start(limited, None).await, reader(&nats).await);
    let traceback = "frame\n".repeat(3_000) + "ValueError";
    host.errors.record(NewError::new("big").traceback(traceback)).unwrap();
    until("it arrives", async || messages(&reader, "ValueError", 9).await == ["big"]).await;

    let jetstream = jetstream(&nats).await;
    let kept = jetstream.get_stream(STREAM).await.unwrap().cached_info().config.clone();
    assert_eq!((kept.max_age.as_secs(), kept.max_bytes), (600, 5 << 20));
    jetstream.delete_stream(STREAM).await.unwrap();
    host.errors.record(NewError::new("after")).unwrap();
    host.finds("fleet_errors", Status::Warning, "was deleted").await;
    until("it arrives", async || messages(&reader, "after", 9).await == ["after"]).await;
}
