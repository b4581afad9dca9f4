//! `hook`, with the real binary and the real daemon.

use std::{io::Write, net::TcpListener, process::Stdio, thread, time::Duration};

use health_testkit::{Run, Running, Sandbox, wait_until};
use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_agent-health");
const REPORT: &str = ".agent-health/state/report.json";
const JAMMED: &str = "[[checks]]\nid = 'queue'\ncommand = ['sh', '-c', 'echo Jammed; exit 2']\n";

fn event(name: &str, mut fields: Value) -> String {
    fields["hook_event_name"] = name.into();
    fields.as_object_mut().unwrap().entry("session_id").or_insert("s1".into());
    fields.to_string()
}

/// What Claude Code's agent is told.
fn send(sandbox: &Sandbox, name: &str, fields: Value) -> String {
    let mut hook = sandbox.command(BINARY);
    let ran = hook.args(["hook", "claude-code"]).run_with_input(event(name, fields)).exits(0);
    assert_eq!(ran.stderr, "");
    if ran.stdout.is_empty() {
        return String::new();
    }
    ran.json()["hookSpecificOutput"]["additionalContext"].as_str().unwrap().into()
}

fn checked(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.settings(settings);
    sandbox.command(BINARY).arg("doctor").run();
    sandbox
}

fn serve(sandbox: &Sandbox) -> Running {
    let daemon = sandbox.command(BINARY).args(["serve", "--listen", "127.0.0.1:0"]).start();
    wait_until("the daemon listens", || sandbox.path(".agent-health/state/daemon.json").exists());
    daemon
}

fn members(sandbox: &Sandbox) -> String {
    sandbox.command(BINARY).args(["team", "--json"]).run().exits(0).json().to_string()
}

#[test]
fn the_agent_gets_the_block_that_prompt_prints_even_with_bad_settings() {
    let sandbox = checked(JAMMED);
    let block = sandbox.command(BINARY).arg("prompt").run().stdout;
    assert!(block.contains("Jammed"));
    assert_eq!(send(&sandbox, "SessionStart", json!({})), block);
    assert_eq!(send(&sandbox, "UserPromptSubmit", json!({})), "");
    sandbox.settings("intervall = [");
    assert_eq!(send(&sandbox, "SessionStart", json!({})), block);

    let mut by_clap = sandbox.command(BINARY);
    by_clap.args(["--json", "--config=missing.toml", "hook", "codex"]);
    assert!(by_clap.run_with_input(event("SessionStart", json!({}))).stdout.contains("Jammed"));
}

#[test]
fn settings_that_stop_the_refresh_are_told_until_they_are_mended() {
    let sandbox = Sandbox::new();
    sandbox.settings("intervall = 5");
    let unchecked = sandbox.command(BINARY).arg("prompt").run().exits(0);
    assert!(unchecked.stdout.contains("config.toml line 1 is invalid"));
    wait_until("the agent is told", || {
        send(&sandbox, "UserPromptSubmit", json!({})).contains("config.toml line 1 is invalid")
    });
    sandbox.settings("");
    sandbox.command(BINARY).arg("doctor").run().exits(0);
    assert!(send(&sandbox, "UserPromptSubmit", json!({})).contains("are resolved"));
}

#[test]
fn bad_arguments_exit_0_for_a_hook_alone() {
    let sandbox = Sandbox::new();
    let run = |words: &str| sandbox.command(BINARY).args(words.split(' ')).run();
    for words in [
        "hook",
        "hook cursor",
        "hook codex extra",
        "hook codex --home",
        "--nonsense hook codex",
        "--nonsense x hook codex",
        "--config hook codex",
    ] {
        let ran = run(words).exits(0);
        assert!(ran.stdout.is_empty() && ran.stderr.starts_with("error"), "{words}: {ran:?}");
    }
    run("install hook").exits(3);
    run("doctor --nonsense hook").exits(3);
}

#[test]
fn bad_input_is_passed_over_in_silence() {
    let sandbox = checked(JAMMED);
    let huge = event("SessionStart", json!({"pad": "PAD"})).replace("PAD", &"x".repeat(64 << 20));
    let deep = format!("{{\"a\": {}", "[".repeat(1 << 20));
    let unknown = event("Unheard", json!({}));
    for input in [&b""[..], b"\xff\0", b"[]", deep.as_bytes(), unknown.as_bytes(), huge.as_bytes()]
    {
        let ran = sandbox.command(BINARY).args(["hook", "gemini"]).run_with_input(input).exits(0);
        assert_eq!(ran.stdout + &ran.stderr, "");
    }
    let mut waiting =
        sandbox.command(BINARY).args(["hook", "gemini"]).stdin(Stdio::piped()).start();
    assert_eq!(waiting.wait().exits(0).stdout, "");
}

#[test]
fn an_event_is_handled_even_if_stdin_is_never_closed() {
    let (sandbox, (reader, mut writer)) = (checked(JAMMED), std::io::pipe().unwrap());
    writer.write_all(event("SessionStart", json!({})).as_bytes()).unwrap();
    let ran = sandbox.command(BINARY).args(["hook", "gemini"]).stdin(reader).run().exits(0);
    assert!(ran.stdout.contains("Jammed"));
}

#[test]
fn a_daemon_that_never_answers_and_a_home_that_is_a_file_are_no_failure() {
    let (sandbox, silent) = (checked(JAMMED), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut hook = sandbox.command(BINARY);
    hook.env("AGENT_HEALTH_URL", format!("http://{}", silent.local_addr().unwrap()));
    hook.args(["hook", "claude-code"]);
    assert!(
        hook.run_with_input(event("SessionStart", json!({}))).exits(0).stdout.contains("Jammed")
    );
    silent.set_nonblocking(true).unwrap();
    assert!(silent.accept().is_ok());

    hook.arg("--home").arg(sandbox.write("file", ""));
    let ran = hook.run_with_input(event("PostToolUseFailure", json!({"error": "No"}))).exits(0);
    assert_eq!(ran.stdout + &ran.stderr, "");
}

#[test]
fn failures_are_logged_without_their_secrets() {
    let sandbox = checked("[server]\ntoken = 'plum-orchard'");
    sandbox.settings(
        "[server]\ntoken = 'plum-orchard'\n\
         [[llm]]\nprovider = 'openai-compatible'\nbase_url = 'http://127.0.0.1:1'\napi_key = 'pear-orchard'\n\
         [[alerts.channels]]\ntype = 'ntfy'\nurl = 'http://127.0.0.1:1/a'\ntoken = 'lime-orchard'",
    );
    let error = "plum-orchard pear-orchard lime-orchard sk-ant-api03-orchard";
    send(&sandbox, "PostToolUseFailure", json!({"tool_name": "Bash", "error": error}));
    send(&sandbox, "StopFailure", json!({"error": "billing_error", "error_details": error}));

    let log = sandbox.read(".agent-health/health/errors.jsonl");
    assert!(!log.contains("orchard"), "{log}");
    let source = |line| serde_json::from_str::<Value>(line).unwrap()["source"].clone();
    assert_eq!(
        log.lines().map(source).collect::<Vec<_>>(),
        ["claude-code.tool", "claude-code.api"]
    );
}

#[test]
fn an_old_report_starts_one_refresh_that_no_hook_waits_for() {
    let sandbox = checked(JAMMED);
    let report: Value = serde_json::from_str(&sandbox.read(REPORT)).unwrap();
    let year = &report["data"]["last_check"].as_str().unwrap()[..5];
    sandbox.write(REPORT, report.to_string().replace(year, "2001-"));
    // It cannot end until every hook has, pipes and all.
    let slow = "echo $PPID $(ps -o pgid= -p $PPID) $PWD >> ~/runs\n\
                until [ -e ~/go ]; do sleep 0.05; done; echo Flooded; exit 2";
    let slow = sandbox.script("slow", slow);
    sandbox.settings(format!("[[checks]]\nid = 'queue'\ncommand = [{slow:?}]\ntimeout = '60s'"));

    thread::scope(|scope| {
        for session in 0..6 {
            let sandbox = &sandbox;
            scope.spawn(move || {
                let told = send(sandbox, "SessionStart", json!({"session_id": session}));
                assert!(told.contains("Checks Fresh") && !told.contains("Jammed"), "{told}");
            });
        }
    });
    sandbox.write("go", "");
    wait_until("the report is new", || sandbox.read(REPORT).contains("Flooded"));
    assert!(send(&sandbox, "UserPromptSubmit", json!({"session_id": 0})).contains("Flooded"));
    let runs = sandbox.read("runs");
    let words: Vec<_> = runs.split_whitespace().collect();
    assert!(matches!(words[..], [pid, group, _] if pid == group), "{runs}");
}

#[test]
fn a_looping_session_is_noticed_and_told_and_leaves_at_its_end() {
    let sandbox = checked("[server]\ntoken = 'open-sesame'");
    let _daemon = serve(&sandbox);
    let make = json!({"tool_name": "Bash", "tool_input": {"command": "make"}, "error": "No rule"});
    let mut steps = 0;
    wait_until("the agent is told", || {
        steps += 1;
        send(&sandbox, "PostToolUseFailure", make.clone()).contains("a loop")
    });
    assert!(steps >= 5 && members(&sandbox).contains("looping"));

    send(&sandbox, "UserPromptSubmit", json!({}));
    wait_until("the prompt ends the loop", || members(&sandbox).contains(r#""state":"healthy""#));
    send(&sandbox, "SessionEnd", json!({}));
    wait_until("the session has left", || !members(&sandbox).contains("s1"));
}

#[test]
fn a_session_that_waits_or_was_interrupted_never_fails() {
    let sandbox = checked(
        "[monitor]\nheartbeat_interval = 0.2\nstale_threshold = 1\nunresponsive_threshold = 1.5\n\
         stuck_threshold = 2\ncheck_interval = 0.2",
    );
    let _daemon = serve(&sandbox);
    send(&sandbox, "UserPromptSubmit", json!({"session_id": "interrupted"}));
    send(&sandbox, "Notification", json!({"notification_type": "permission_prompt"}));
    sandbox.command(BINARY).args(["beat", "--member", "plain"]).run().exits(0);
    wait_until("a plain member would be dead", || {
        thread::sleep(Duration::from_millis(200));
        members(&sandbox).contains("dead")
    });

    let team = sandbox.command(BINARY).args(["team", "claude-code", "--json"]).run().json();
    let seen = |member: &Value| format!("{} {}", member["state"], member["activity"]);
    let seen: Vec<_> = team["members"].as_array().unwrap().iter().map(seen).collect();
    assert_eq!(seen, [r#""healthy" "idle""#, r#""healthy" "waiting""#]);
}
