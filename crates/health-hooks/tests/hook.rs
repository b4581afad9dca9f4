//! Sessions as lists of events, in virtual time.

#![allow(clippy::unwrap_used)]

use std::{net::TcpListener, thread};

use chrono::{DateTime, TimeDelta, Utc};
use health_core::{Clock, ManualClock, ReportFile};
use health_hooks::{Client, Hook, Response};
use health_testkit::{MockServer, Reply, Sandbox, seeded};
use proptest::prelude::*;
use serde_json::{Value, json};

struct Story {
    sandbox: Sandbox,
    clock: ManualClock,
    hook: Hook,
}

impl Story {
    fn new(client: Client) -> Self {
        let (sandbox, clock) = (Sandbox::new(), ManualClock::new(DateTime::<Utc>::UNIX_EPOCH));
        let hook = Hook::new(client, sandbox.home()).clock(clock.clone());
        Self { sandbox, clock, hook }
    }

    fn with_daemon(client: Client, daemon: &MockServer) -> Self {
        let (story, address) = (Self::new(client), daemon.url()[7..].parse().unwrap());
        Self { hook: story.hook.daemon(address, Some("open-sesame")), ..story }
    }

    /// Saves a report with these issues, each of an age in minutes.
    fn report(&self, issues: &[(&str, i64)]) {
        let now = self.clock.now();
        let checks = issues.iter().map(|(message, age)| {
            json!({"check_id": message, "name": "Queue", "category": "storage", "status": "critical",
                   "message": message, "fix_hint": "", "timestamp": now - TimeDelta::minutes(*age)})
        });
        let report = json!({ "checks": checks.collect::<Vec<_>>(), "last_check": now });
        let report = serde_json::from_value(report).unwrap();
        ReportFile::in_dir(self.sandbox.home()).save(&report).unwrap();
    }

    fn report_of(&self, id: &str, status: &str) {
        let now = self.clock.now();
        let check = json!({"check_id": id, "name": id, "category": "storage", "status": status,
                           "message": "", "fix_hint": "", "timestamp": now});
        let report = serde_json::from_value(json!({"checks": [check], "last_check": now})).unwrap();
        ReportFile::in_dir(self.sandbox.home()).save(&report).unwrap();
    }

    fn send(&self, name: &str, mut event: Value) -> Response {
        event["hook_event_name"] = name.into();
        event.as_object_mut().unwrap().entry("session_id").or_insert("s1".into());
        self.hook.handle(event.to_string().as_bytes()).unwrap()
    }

    fn told(&self, name: &str) -> String {
        self.send(name, json!({})).output
    }
}

#[test]
fn the_block_is_given_at_the_start_on_a_change_and_when_the_trouble_is_over() {
    let story = Story::new(Client::ClaudeCode);
    story.report(&[]);
    assert_eq!(story.told("SessionStart") + &story.told("UserPromptSubmit"), "");
    assert!(!story.sandbox.path("hooks.json").exists());

    story.report(&[("It is full", 0)]);
    assert_eq!(story.told("Stop"), "", "an answer here would prolong the turn");
    assert_eq!(story.send("PostToolUse", json!({"agent_id": "helper"})).output, "");
    let first = story.told("UserPromptSubmit");
    assert_eq!(story.told("PostToolUse") + &story.told("UserPromptSubmit"), "");
    assert!(story.send("SessionStart", json!({"source": "compact"})).output.contains("It is full"));
    assert!(story.send("UserPromptSubmit", json!({"session_id": "s2"})).output.contains("full"));

    story.report(&[("It is gone", 0)]);
    let changed = story.told("PostToolUse");
    story.report_of("It is gone", "ok");
    let over = story.told("UserPromptSubmit");
    assert_eq!(story.told("UserPromptSubmit"), "");
    insta::assert_snapshot!(first + &changed + &over);
}

#[test]
fn hermes_is_told_at_the_one_event_whose_answer_it_reads() {
    let story = Story::new(Client::Hermes);
    story.report(&[("It is full", 0)]);
    assert_eq!(story.told("on_session_start") + &story.told("post_tool_call"), "");
    assert!(story.told("pre_llm_call").starts_with(r##"{"context":"# System Health Status"##));
    assert_eq!(story.told("on_session_end") + &story.told("pre_llm_call"), "");
}

#[test]
fn an_old_failure_stands_while_a_refresh_is_asked_for() {
    let story = Story::new(Client::Codex);
    story.report(&[("It is full", 0)]);
    assert!(!story.send("SessionStart", json!({})).refresh);
    story.clock.advance(TimeDelta::hours(1));
    let known = story.send("UserPromptSubmit", json!({}));
    assert_eq!((known.output.as_str(), known.refresh), ("", true));
    let new = story.send("SessionStart", json!({"session_id": "s2"}));
    assert!(new.output.contains("It is full") && !new.refresh);

    // The refresh has saved nothing, so it is tried again.
    story.clock.advance(TimeDelta::minutes(2));
    assert!(story.send("PostToolUse", json!({})).refresh);
}

#[test]
fn an_expired_report_is_a_warning_until_a_new_one_is_saved() {
    let story = Story::new(Client::Gemini);
    story.report_of("queue", "ok");
    story.clock.advance(TimeDelta::days(183));
    let Response { output, refresh, .. } = story.send("SessionStart", json!({}));
    assert!(refresh && output.contains("Checks Fresh") && output.contains("183d ago"), "{output}");
    story.clock.advance(TimeDelta::minutes(5));
    assert_eq!(story.told("BeforeAgent"), "");
    story.report_of("queue", "ok");
    assert!(story.told("BeforeAgent").contains("are resolved"));
}

#[test]
fn each_result_is_judged_by_its_own_age() {
    let story = Story::new(Client::Gemini);
    story.report(&[("from last week", 10_080), ("from next week", -10_080), ("from today", 600)]);
    let output = story.told("SessionStart");
    assert!(output.contains("from today") && output.matches("from").count() == 1);
}

#[test]
fn of_many_hooks_at_once_one_speaks_and_one_refreshes() {
    let story = Story::new(Client::ClaudeCode);
    story.report(&[("new", 0)]);
    story.clock.advance(TimeDelta::hours(1));
    let responses = thread::scope(|scope| {
        let start = |_| scope.spawn(|| story.send("PostToolUse", json!({})));
        [(); 8].map(start).map(|hook| hook.join().unwrap())
    });
    assert_eq!(responses.iter().filter(|it| it.refresh).count(), 1);
    assert_eq!(responses.iter().filter(|it| !it.output.is_empty()).count(), 1);
}

#[test]
fn sessions_are_forgotten_at_their_end_and_are_bounded_in_number() {
    let story = Story::new(Client::ClaudeCode);
    story.report(&[("It is full", 0)]);
    let remembered = || story.sandbox.read("hooks.json").matches("block").count();
    story.told("SessionStart");
    assert_eq!(remembered(), 1);
    story.told("SessionEnd");
    assert_eq!(remembered(), 0);
    for n in 0..300 {
        story.send("SessionStart", json!({"session_id": format!("../{}", "x".repeat(n))}));
    }
    assert_eq!(remembered(), 256);
    assert!(story.sandbox.read("hooks.json").len() < 256 * 100);
}

#[test]
fn without_a_memory_the_block_comes_with_prompts_alone() {
    let story = Story::new(Client::ClaudeCode);
    story.report(&[("new", 0)]);
    story.clock.advance(TimeDelta::hours(1));
    std::fs::create_dir(story.sandbox.path("hooks.json")).unwrap();
    let prompt = story.send("UserPromptSubmit", json!({}));
    assert!(prompt.output.contains("new") && !prompt.refresh);
    assert_eq!(story.told("PostToolUse"), "");
}

#[test]
fn failures_of_tools_and_of_the_api_are_told_apart() {
    use Client::{ClaudeCode, Gemini, Hermes};
    let long = format!("Traceback\n{}", "line\n".repeat(200));
    let refused =
        json!({"status_code": 401, "error": {"type": "AuthenticationError", "message": "bad key"}});
    let events = [
        (ClaudeCode, "PostToolUseFailure", json!({"tool_name": "Bash", "error": "Exit code 2"})),
        (ClaudeCode, "PostToolUseFailure", json!({"tool_name": "Bash", "error": long})),
        (ClaudeCode, "PostToolUseFailure", json!({"error": "Stopped", "is_interrupt": true})),
        (ClaudeCode, "StopFailure", json!({"error": "billing_error", "error_details": "400"})),
        (
            Gemini,
            "AfterTool",
            json!({"tool_name": "read_file", "tool_response": {"error": {"message": "No file"}}}),
        ),
        (Gemini, "AfterTool", json!({"tool_response": {"llmContent": "error", "error": null}})),
        (
            Hermes,
            "post_tool_call",
            json!({"tool_name": "web", "extra": {"status": "error", "error_message": "No route"}}),
        ),
        (
            Hermes,
            "post_tool_call",
            json!({"extra": {"status": "blocked", "error_message": "Denied"}}),
        ),
        (Hermes, "api_request_error", json!({"extra": refused})),
    ];
    let logged =
        events.map(|(client, name, event)| match Story::new(client).send(name, event).failure {
            Some(it) => {
                format!("{} {} (+{}): {}", it.source, it.severity, it.traceback.len(), it.message)
            }
            None => "nothing".into(),
        });
    insta::assert_snapshot!(logged.join("\n"));
}

#[test]
fn events_become_beats() {
    let daemon = MockServer::start(|_| Reply::json(200, json!({"reason": null})));
    let story = Story::with_daemon(Client::ClaudeCode, &daemon);
    story.told("SessionStart");
    story.told("UserPromptSubmit");
    story.send("Notification", json!({"notification_type": "auth_success"}));
    story.send("Notification", json!({"notification_type": "permission_prompt"}));
    story.send("PostToolUseFailure", json!({"is_interrupt": true}));
    story.told("SessionEnd");
    let requests = daemon.requests();
    assert!(requests.iter().all(|it| it.header("authorization") == Some("Bearer open-sesame")));
    let lines = requests.iter().map(|it| format!("{} {} {}\n", it.method, it.path, it.body));
    insta::assert_snapshot!(lines.collect::<String>());

    story.send("Stop", json!({"session_id": "../x y\r\nHost: z"}));
    let path = daemon.requests().pop().unwrap().path;
    assert!(path.split('/').nth(5).unwrap().bytes().all(|byte| byte.is_ascii_hexdigit()), "{path}");
}

#[test]
fn fingerprints_ignore_what_differs_between_repeats() {
    let daemon = MockServer::start(|_| Reply::text(204, ""));
    let story = Story::with_daemon(Client::Gemini, &daemon);
    let step = |command: &str, output: &str, n: u32| {
        let event = json!({"tool_name": "run_shell_command",
            "tool_input": {"command": command, "description": format!("Try {n}")},
            "tool_response": {"llmContent": format!("{output} PGID: {n}"), "returnDisplay": output}});
        story.send("AfterTool", event);
        daemon.requests().pop().unwrap().body
    };
    let first = step("make", "failed", 1);
    assert!(!first.contains("make"));
    assert_eq!(first, step("make", "failed", 2));
    assert_ne!(first, step("make", "passed", 1));
    assert_ne!(first, step("make all", "failed", 1));
}

#[test]
fn a_loop_is_told_once_and_to_hermes_at_its_next_prompt() {
    let daemon = MockServer::start(|_| Reply::json(200, json!({"reason": "looping"})));
    let story = Story::with_daemon(Client::Codex, &daemon);
    assert!(story.told("PostToolUse").contains("a loop"));
    assert_eq!(story.told("PostToolUse"), "");

    let story = Story::with_daemon(Client::Hermes, &daemon);
    assert_eq!(story.told("post_tool_call"), "");
    assert!(story.told("pre_llm_call").contains("a loop"));
}

#[test]
fn a_daemon_that_never_answers_does_not_keep_the_block_back() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut story = Story::new(Client::ClaudeCode);
    story.hook = story.hook.daemon(silent.local_addr().unwrap(), None);
    story.report(&[("It is full", 0)]);
    assert!(story.told("SessionStart").contains("It is full"));
}

#[test]
fn broken_text_in_an_event_does_not_lose_it() {
    let event = b"\xef\xbb\xbf{\"hook_event_name\": \"StopFailure\", \"a\": \"\xff\", \"error\": \"cut \\ud83d\"}";
    let failure = Story::new(Client::ClaudeCode).hook.handle(event).unwrap().failure.unwrap();
    assert!(failure.message.ends_with(r"cut \ud83d"));
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn fields_of_any_kind_give_no_answer_or_a_well_formed_one(
        client in prop::sample::select(Client::ALL),
        name in "SessionStart|PostToolUseFailure|AfterTool|pre_llm_call|post_tool_call|api_request_error",
        fields in prop::collection::hash_map(
            "session_id|tool_input|tool_response|extra|error",
            r#"null|1e999|true|"\PC{0,9}"|\[\[\]\]|\{"error": (1|"a"|\{\})\}"#,
            0..5,
        ),
    ) {
        let story = Story::new(client);
        story.report(&[("It is full", 0)]);
        let fields: String = fields.iter().map(|(key, json)| format!(r#", "{key}": {json}"#)).collect();
        let event = format!(r#"{{"hook_event_name": "{name}"{fields}}}"#);
        let output = story.hook.handle(event.as_bytes()).unwrap_or_default().output;
        // Silence does not count as a case, and too much of it fails the test.
        prop_assume!(!output.is_empty());
        prop_assert!(serde_json::from_str::<Value>(&output).is_ok());
    }
}

#[test]
fn only_a_check_that_passes_again_counts_as_resolved() {
    for (id, then, words) in [
        ("queue", "ok", "are resolved"),
        ("queue", "skipped", "not all were verified"),
        ("other", "ok", "not all were verified"),
    ] {
        let story = Story::new(Client::ClaudeCode);
        story.report_of("queue", "critical");
        assert!(story.told("SessionStart").contains("UNHEALTHY"));
        story.report_of(id, then);
        assert!(story.told("UserPromptSubmit").contains(words), "{id} {then}");
    }
}

#[test]
fn one_session_is_not_told_of_the_loop_of_another() {
    let story = Story::new(Client::ClaudeCode);
    story.report_of("team:codex", "warning");
    assert_eq!(story.told("SessionStart"), "");
    story.report_of("team:crew", "warning");
    assert!(story.told("SessionStart").contains("DEGRADED"));
}
