//! Hermes's and OpenClaw's own stores.

use agent_health::{Clock, SystemClock};
use chrono::{DateTime, TimeDelta, Utc};
use health_testkit::{offline, tool, without_times};
use serde_json::json;

use super::*;

fn in_minutes(minutes: i64) -> DateTime<Utc> {
    SystemClock.now() + TimeDelta::minutes(minutes)
}

/// The jobs' and the schedulers' results, one to a line.
fn results(home: &Home) -> String {
    let report = home.cli("doctor --section jobs --json").run().json();
    let line = |it: &Value| {
        format!("{} {}: {}\n", text(&it["status"]), text(&it["check_id"]), text(&it["message"]))
    };
    without_times(&report["checks"].as_array().unwrap().iter().map(line).collect::<String>())
}

/// The usual fields, with `own` in their place.
fn with(mut usual: Value, own: &Value) -> Value {
    usual.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
    usual
}

fn hermes_jobs(next_run: i64, jobs: &[Value]) -> String {
    let usual = json!({
        "id": "a1", "prompt": "Private words", "enabled": true, "state": "scheduled", "last_status": "ok",
        "last_run_at": in_minutes(-60), "next_run_at": in_minutes(next_run),
    });
    json!({"jobs": jobs.iter().map(|own| with(usual.clone(), own)).collect::<Vec<_>>()}).to_string()
}

#[test]
fn hermes_jobs_are_found_in_each_profile() {
    let home = Home::new("");
    let jobs = [
        json!({"name": "good"}),
        json!({"name": "Private words", "id": "unnamed"}),
        json!({"name": "bad", "last_status": "error", "last_error": REFUSED}),
        json!({"name": "unsent", "last_delivery_error": "Telegram:\tchat not found"}),
        json!({"name": "twin", "enabled": false, "state": "paused", "last_status": "error"}),
        json!({"name": "twin", "id": "b2", "enabled": false, "state": "completed"}),
        json!({"name": "stuck", "state": "error", "next_run_at": null}),
    ];
    home.sandbox.write(
        ".hermes/cron/jobs.json",
        format!("\u{feff}{}", hermes_jobs(60, &jobs).replace("\\t", "\t")),
    );
    home.sandbox.write(".hermes/profiles/work/cron/jobs.json", hermes_jobs(60, &jobs[..1]));
    home.sandbox.write(".hermes/profiles/broken/cron/jobs.json", "{");
    insta::assert_snapshot!(results(&home));
}

#[test]
fn a_scheduler_that_was_never_seen_to_run_is_not_ok() {
    let home = Home::new("");
    let job = json!({"name": "a", "last_run_at": null, "last_status": null});
    home.sandbox.write(".hermes/cron/jobs.json", hermes_jobs(60, &[job]));
    assert_eq!(home.result("doctor", "scheduler:hermes")["status"], "skipped");
    home.sandbox.write(".hermes/cron/ticker_heartbeat", in_minutes(0).timestamp().to_string());
    assert_eq!(home.result("doctor", "scheduler:hermes")["status"], "ok");
}

#[test]
fn a_time_without_an_offset_as_old_hermes_wrote_is_read() {
    let home = Home::new("");
    // So long ago that the machine's zone does not matter.
    let job = json!({"name": "a", "next_run_at": in_minutes(-3 * 24 * 60).naive_utc()});
    home.sandbox.write(".hermes/cron/jobs.json", hermes_jobs(0, &[job]));
    assert!(results(&home).contains("a run that was due at TIME has not come"));
}

#[test]
fn a_scheduler_that_has_stopped_is_one_incident() {
    let home = Home::new("");
    let jobs = [json!({"name": "a"}), json!({"name": "b"})];
    let tick = |file: &str, minutes| {
        home.sandbox.write(
            format!(".hermes/cron/{file}"),
            format!("{}.25", in_minutes(minutes).timestamp()),
        )
    };
    home.sandbox.write(".hermes/cron/jobs.json", hermes_jobs(-30, &jobs));
    assert!(results(&home).contains("a run that was due at TIME has not come"));
    tick("ticker_heartbeat", -40);
    for _ in 0..3 {
        home.cli("watchdog").run().exits(0);
    }
    home.has_alerts(&[
        "failing scheduler:hermes: It has stopped, so its 2 jobs will not run: its last tick",
    ]);

    home.sandbox.write(".hermes/cron/jobs.json", hermes_jobs(30, &jobs));
    tick("ticker_heartbeat", 0);
    tick("ticker_last_success", -40);
    assert!(results(&home).contains("each tick has failed"));
    tick("ticker_last_success", 0);
    home.cli("watchdog").run().exits(0);
    home.has_alerts(&["failing scheduler:hermes", "recovered scheduler:hermes"]);
}

#[test]
fn openclaw_jobs_are_read_while_its_writer_is_in_a_transaction() {
    let home = Home::new("");
    let file = home.sandbox.write(".openclaw/state/openclaw.sqlite", "");
    let python = |sql: &str, then: &str| {
        let program = format!(
            "import sqlite3, sys, time\n\
             database = sqlite3.connect(sys.argv[1])\ndatabase.executescript(sys.argv[2])\n{then}"
        );
        let mut python = home.sandbox.command("python3");
        python.args(["-c", &program]).arg(&file).arg(sql);
        python
    };
    let execute = |sql: &str| drop(python(sql, "").run().exits(0));
    execute(
        "PRAGMA journal_mode = WAL; CREATE TABLE cron_jobs \
         (job_id TEXT, name TEXT, enabled INTEGER, job_json TEXT, state_json TEXT)",
    );
    let millis = |minutes| in_minutes(minutes).timestamp_millis();
    let usual = json!({"nextRunAtMs": millis(60), "lastRunAtMs": millis(-60), "lastDurationMs": 1500, "lastRunStatus": "ok"});
    let failed = json!({"lastRunStatus": "error", "lastError": REFUSED});
    let disabled =
        json!({"autoDisabled": {"reason": "consecutive-failures", "consecutiveErrors": 10}});
    let unsent =
        json!({"lastDeliveryStatus": "not-delivered", "lastDeliveryError": "Chat not found"});
    let jobs = [
        ("good", true, json!({})),
        ("bad", true, failed.clone()),
        ("paused", false, failed.clone()),
        ("disabled", false, with(failed, &disabled)),
        ("unsent", true, unsent.clone()),
        ("silent", true, with(unsent, &json!({"deliverySuppressionReason": "silent"}))),
        ("hung", true, json!({"runningAtMs": millis(-150)})),
    ];
    let job = json!({"schedule": {"kind": "every", "everyMs": 7_200_000}}).to_string();
    for (name, enabled, state) in jobs {
        let state = with(usual.clone(), &state);
        execute(&format!(
            "INSERT INTO cron_jobs VALUES ('{name}', '{name}', {enabled}, '{job}', '{state}')"
        ));
    }
    let writer =
        python("BEGIN EXCLUSIVE; DELETE FROM cron_jobs", "print(1, flush=True); time.sleep(300)")
            .start();
    wait_until("the writer has its lock", || !writer.stdout().is_empty());
    insta::assert_snapshot!(results(&home));
    drop(writer);

    let due = millis(-30);
    execute(&format!(
        "UPDATE cron_jobs SET state_json = json_set(state_json, '$.nextRunAtMs', {due})"
    ));
    let found = results(&home);
    assert!(found.contains("warning scheduler:openclaw: It has stopped"), "{found}");
    home.sandbox.write(".openclaw/openclaw.json", "{cron: {enabled: false}, // off\n}");
    assert!(!results(&home).contains("warning"));
}

#[test]
fn openclaws_older_files_are_read_too() {
    let home = Home::new("");
    home.sandbox.write(
        ".openclaw/cron/jobs.json",
        r#"{"jobs": [{"id": "1", "name": "old", "state": {}}]}"#,
    );
    let state = json!({"lastRunAtMs": 1, "lastStatus": "error", "lastError": REFUSED});
    home.sandbox.write(
        ".openclaw/cron/jobs-state.json",
        json!({"jobs": {"1": {"state": state}}}).to_string(),
    );
    assert_eq!(home.result("doctor", "job:openclaw:old")["diagnosis"]["kind"], "bad_key");
}

#[test]
#[ignore = "needs hermes and netns"]
fn needs_hermes_needs_netns_a_run_that_failed_shows_in_doctor_with_its_cause() {
    offline(|| {
        let home = Home::new("");
        let error = json!({"message": "Incorrect API key provided", "type": "invalid_request_error", "code": "invalid_api_key"});
        let model = MockServer::start(move |_| Reply::json(401, json!({"error": error})));
        let config = format!(
            "model:\n  provider: custom\n  default: mock\n  base_url: {}/v1\n  api_key: not-a-real-key\n",
            model.url()
        );
        home.sandbox.write(".hermes/config.yaml", config);
        let hermes = |args: &[&str]| {
            home.sandbox.command(tool("hermes", "bin/hermes")).arg("cron").args(args).run()
        };
        hermes(&["create", "--name", "digest", "every 1h", "Sum up the news"]).exits(0);
        assert_eq!(home.jobs()[0]["state"], "new");
        hermes(&["run", "digest"]);
        hermes(&["tick"]);

        let result = home.result("doctor", "job:hermes:digest");
        assert!(!model.requests().is_empty());
        assert_eq!(result["diagnosis"]["kind"], "bad_key", "{result:#}");
        hermes(&["pause", "digest"]).exits(0);
        assert_eq!(home.result("doctor", "job:hermes:digest")["status"], "skipped");
    });
}
