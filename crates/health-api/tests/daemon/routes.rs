//! What the routes answer, and what they refuse.

use axum::Router;
use chrono::{DateTime, Utc};
use health_api::Daemon;
use health_core::Status;
use proptest::prelude::*;
use serde_json::json;

use crate::{Rig, call, pass, send};

const BEAT: &str = "POST /api/teams/crew/members/coder/heartbeat";

#[tokio::test]
async fn the_summary_is_always_200_and_readyz_follows_it() {
    let rig = Rig::new();
    let daemon = rig.parts().build();
    let empty = json!({"status": "healthy", "check_count": 0, "verified": 0, "issues": [], "last_check": ""});
    assert_eq!(call(&daemon, "GET /api/health", "").await.json(), empty);

    for (status, ready) in [(Status::Warning, 200), (Status::Critical, 503)] {
        rig.probe.set(status, 0);
        let summary = call(&daemon, "POST /api/health/check", "").await.json();
        assert_eq!(summary["issues"][0]["status"], status.as_str());
        for (path, code) in [("/api/health", 200), ("/livez", 200), ("/readyz", ready)] {
            assert_eq!(call(&daemon, &format!("GET {path}"), "").await.status, code, "{path}");
        }
    }
    let prompt = call(&daemon, "GET /api/health/prompt", "").await.text;
    assert!(prompt.contains("- [CRITICAL] Probe: as told"), "{prompt}");
    let history = call(&daemon, "GET /api/health/history?limit=1", "").await.json();
    assert_eq!([&history[0]["from"], &history[0]["to"]], ["warning", "critical"]);
}

#[tokio::test(start_paused = true)]
async fn an_incident_has_its_start_end_and_cause() {
    let rig = Rig::new();
    let daemon = rig.parts().build();
    for status in [Status::Critical, Status::Ok, Status::Warning] {
        rig.probe.set(status, 0);
        daemon.check_all().await;
        pass(60).await;
    }
    let incidents = call(&daemon, "GET /api/health/incidents", "").await.json();
    let [open, over] = &incidents.as_array().unwrap()[..] else { panic!("{incidents}") };
    assert_eq!([&open["severity"], &open["end"]], [&json!("warning"), &json!(null)]);
    assert_eq!([&over["message"], &over["ending"]], ["as told", "passed again"]);
    let time = |key: &str| over[key].as_str().unwrap().parse::<DateTime<Utc>>().unwrap();
    assert_eq!((time("end") - time("start")).num_seconds(), 60);
    assert_eq!(
        call(&daemon, "GET /api/health/incidents?since=90s", "").await.json(),
        json!([open])
    );
}

#[tokio::test]
async fn errors_are_filtered_and_paged_and_each_has_its_cause() {
    let rig = Rig::new();
    let daemon = rig.parts().build();
    for (source, message) in
        [("a", "Job 1 failed"), ("a", "Job 2 failed"), ("b/llm", "Error code: 429")]
    {
        let body = json!({ "message": message, "source": source }).to_string();
        call(&daemon, "POST /api/health/errors", &body).await;
    }
    let get =
        async |rest: &str| call(&daemon, &format!("GET /api/health/errors{rest}"), "").await.json();
    assert_eq!(get("").await[0]["diagnosis"]["kind"], "rate_limit");
    assert_eq!(get("?source=a&offset=1&since=1h&until=").await[0]["message"], "Job 1 failed");
    assert_eq!(get("?search=failed+2+").await[0]["message"], "Job 2 failed");
    let group = get("/groups?offset=1").await[0]["fingerprint"].as_str().unwrap().to_owned();
    assert_eq!(get(&format!("?fingerprint={group}")).await, get("?source=a").await);
    assert_eq!(get("?source=b&severity=ERROR").await[0]["source"], "b/llm");
    let refusal = get("?severity=bogus").await.to_string();
    assert!(refusal.contains("severity: it must be critical, error"), "{refusal}");
    for nothing in ["?until=1h", "?severity=info", "?source=b/l", "/groups?since=2999-01-01"] {
        assert_eq!(get(nothing).await, json!([]), "{nothing}");
    }
}

#[tokio::test]
async fn errors_are_recorded_searched_grouped_and_cleared() {
    let rig = Rig::new();
    let daemon = rig.parts().build();
    let mut id = json!(null);
    for message in ["Job 1 failed", "Job 2 failed", "Refused: sk-ant-api03-abcdefgh"] {
        let body = json!({ "message": message, "source": "llm", "traceback": null }).to_string();
        id = call(&daemon, "POST /api/health/errors", &body).await.json()["id"].clone();
    }
    let newest = call(&daemon, "GET /api/health/errors?limit=1&search=", "").await.json();
    assert_eq!((&newest[0]["id"], &newest[0]["message"]), (&id, &json!("Refused: [REDACTED]")));
    assert_eq!(newest.as_array().unwrap().len(), 1);
    let groups = call(&daemon, "GET /api/health/errors/groups?search=JOB", "").await.json();
    assert_eq!((&groups[0]["count"], groups.get(1)), (&json!(2), None));

    assert_eq!(
        call(&daemon, "DELETE /api/health/errors", "").await.json(),
        json!({"cleared": true})
    );
    assert_eq!(call(&daemon, "GET /api/health/errors", "").await.json(), json!([]));
}

#[tokio::test]
async fn a_member_joins_with_any_kind_of_body_hears_that_it_loops_and_leaves() {
    let rig = Rig::new();
    let daemon = rig.parts().build();
    for body in ["", "\r\n", "null", "{}", "\u{feff}{\"progress\": null, \"novel\": 1}"] {
        let reply = call(&daemon, BEAT, body).await.json();
        assert_eq!(reply, json!({"state": "healthy", "reason": null, "ignored": false}));
    }
    let step = r#"{"action": "test", "result": "1 failed", "incarnation": 2}"#;
    for _ in 0..4 {
        call(&daemon, BEAT, step).await;
    }
    assert_eq!(call(&daemon, BEAT, step).await.json()["reason"], "looping");
    assert_eq!(call(&daemon, BEAT, r#"{"incarnation": 1}"#).await.json()["ignored"], true);

    let body = r#"{"activity": "waiting", "only_while_working": true}"#;
    call(&daemon, "POST /api/teams/crew/members/a%2Fb%20%C3%A9/progress", body).await;
    let member = &call(&daemon, "GET /api/teams/crew", "").await.json()["members"][0];
    assert_eq!([&member["member_id"], &member["activity"]], ["a/b é", "waiting"]);
    assert_eq!(member["only_while_working"], true);

    assert_eq!(call(&daemon, "DELETE /api/teams/crew/members/coder", "").await.status, 200);
    let teams = call(&daemon, "GET /api/teams", "").await.json();
    assert_eq!(teams[0]["members"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn each_limit_has_a_clear_refusal() {
    let rig = Rig::new();
    let daemon = rig.parts().build();
    for id in ["coder", "b", "c"] {
        call(&daemon, &format!("POST /api/teams/crew/members/{id}/heartbeat"), "").await;
    }
    let long = |bytes: usize| "x".repeat(bytes);
    let beat_as = |id: &str| format!("POST /api/teams/crew/members/{id}/heartbeat");
    let deep = format!(r#"{{"message": "a", "context": {{"a": {}}}}}"#, "[".repeat(9_999));
    let cases = [
        (beat_as("d"), String::new(), 429, "max_members"),
        (beat_as(&long(129)), String::new(), 400, "128 bytes"),
        (beat_as("a%0Ab"), String::new(), 400, "one line"),
        (beat_as("%FF"), String::new(), 400, "UTF-8"),
        (BEAT.into(), long(20_000), 413, "16384 bytes"),
        (BEAT.into(), "[true]".into(), 400, "JSON object"),
        (BEAT.into(), r#"{"activity": "napping"}"#.into(), 400, "`idle`"),
        (BEAT.into(), r#"{"busy_for": -1}"#.into(), 400, "busy_for"),
        ("POST /api/health/errors".into(), long(2 << 20), 413, "1048576 bytes"),
        ("POST /api/health/errors".into(), String::new(), 400, "`message`"),
        ("POST /api/health/errors".into(), deep, 400, "recursion limit"),
        ("GET /api/health/errors?limit=1001".into(), String::new(), 400, "0 to 1000"),
        ("GET /api/health/errors?limit=-1".into(), String::new(), 400, "limit"),
        (format!("GET /api/health/errors?search={}", long(9_000)), String::new(), 400, "search"),
        ("GET /api/health/errors?until=yesterday".into(), String::new(), 400, "until: expected"),
        ("GET /api/teams/nobody".into(), String::new(), 404, "no team"),
        ("DELETE /api/teams/crew/members/nobody".into(), String::new(), 404, "no member"),
        ("GET /api/fleet".into(), String::new(), 404, "no fleet"),
        ("GET /api/health/check".into(), String::new(), 405, "method"),
    ];
    for (line, body, status, words) in cases {
        let reply = call(&daemon, &line, &body).await;
        assert_eq!(reply.status, status, "{line}: {}", reply.text);
        assert!(reply.json()["error"].as_str().unwrap().contains(words), "{line}: {}", reply.text);
    }
}

#[tokio::test(start_paused = true)]
async fn forced_runs_have_a_rate() {
    let rig = Rig::new();
    let daemon = rig.parts().build();
    for _ in 0..10 {
        assert_eq!(call(&daemon, "POST /api/health/check", "").await.status, 200);
    }
    let refused = call(&daemon, "POST /api/health/check", "").await;
    assert_eq!((refused.status, rig.probe.runs()), (429, 10));
    pass(refused.headers["retry-after"].to_str().unwrap().parse().unwrap()).await;
    assert_eq!(call(&daemon, "POST /api/health/check", "").await.status, 200);
}

#[tokio::test]
async fn no_metric_label_holds_a_name_that_a_client_chose() {
    let rig = Rig::new();
    let daemon = rig.parts().build();
    call(&daemon, BEAT, "").await;
    daemon.check_all().await;
    let metrics = call(&daemon, "GET /metrics", "").await.text;
    assert!(metrics.contains("agent_health_members{state=\"healthy\"} 1\n"), "{metrics}");
    assert!(metrics.contains("agent_health_check_status{check=\"probe\",category=\"mcp\"} 0\n"));
    assert!(!metrics.contains("crew") && !metrics.contains("coder"), "{metrics}");
}

#[tokio::test]
async fn it_works_under_a_prefix_and_leaves_the_hosts_routes_alone() {
    let rig = Rig::new();
    let daemon = rig.parts().build();
    let app = Router::new().nest("/ops/health", daemon.router()).fallback("the host's");
    let get = async |path: &str| send(app.clone(), &format!("GET {path}"), &[], "").await;

    let page = get("/ops/health").await;
    assert!(page.text.contains(r#"src="./health/ui/page.js""#), "{}", page.text);
    assert!(
        page.headers["content-security-policy"].to_str().unwrap().contains("default-src 'none'")
    );
    assert!(get("/ops/health/ui/page.js").await.text.contains("import"));
    assert_eq!(get("/ops/health/api/health").await.json()["status"], "healthy");
    assert_eq!(get("/elsewhere").await.text, "the host's");
}

#[tokio::test]
async fn the_routes_of_a_missing_part_say_which() {
    let daemon = Daemon::builder(Rig::new().engine().build()).build();
    for (line, part) in [(BEAT, "teams"), ("GET /api/health/errors", "error log")] {
        let reply = call(&daemon, line, "").await;
        assert_eq!((reply.status, reply.text.contains(part)), (404, true));
    }
}

proptest! {
    #![proptest_config(health_testkit::seeded(128))]

    #[test]
    fn no_beat_is_our_failure(
        key in "progress|activity|incarnation|busy_for|action|result|only_while_working",
        value in r#"-?[0-9]{1,25}(e-?[0-9]{1,3})?|"\PC{0,9}"|true|null|\PC{0,9}"#,
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let body = format!(r#"{{"{key}": {value}}}"#);
        let reply = runtime.block_on(async { call(&Rig::new().parts().build(), BEAT, &body).await });
        prop_assert!([200, 400].contains(&reply.status), "{:?}", reply);
    }
}
