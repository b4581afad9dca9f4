//! `mcp list`, `mcp probe` and `doctor` on servers that need nothing installed.

use std::{fs, process::Command};

use health_testkit::{MockServer, Reply, Run, Sandbox, Signal, is_alive, wait_until};
use serde_json::json;

/// Answers the three requests of a legacy handshake.
const SERVER: &str = r#"
read _; echo '{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":""}}'
read _; echo '{"jsonrpc":"2.0","id":2,"result":{"protocolVersion":"2025-11-25"}}'
read _; read _
echo '{"jsonrpc":"2.0","id":3,"result":{"tools":[{"name":"a","inputSchema":{"type":"object"}}]}}'"#;
const HANGS: &str = "trap '' TERM; sleep 300 & echo $$ $! > ~/p; mv ~/p ~/pids; wait";

fn health(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_agent-health"));
    command.args(args);
    command
}

fn configure(sandbox: &Sandbox, servers: serde_json::Value) {
    sandbox.write(".cursor/mcp.json", json!({"mcpServers": servers}).to_string());
}

#[test]
fn list_shows_each_entry_and_starts_none() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!("none", health(&sandbox, &["mcp", "list"]).run().exits(0).stdout);
    configure(
        &sandbox,
        json!({
            "notes": {"command": "sh", "args": ["-c", "touch ran"]},
            "github": {"command": "docker", "args": ["run", "-i", "github"]},
            "old\u{1b}[2J": {"url": "http://127.0.0.1:1/sse?user=me", "disabled": true},
            "typo": {"comand": "x"},
        }),
    );
    sandbox.write(".codex/config.toml", "\n[mcp_servers");
    insta::assert_snapshot!("list", health(&sandbox, &["mcp", "list"]).run().exits(1).stdout);
    let listed = health(&sandbox, &["mcp", "list", "--json"]).run().json();
    assert_eq!(listed["servers"][0]["id"], "mcp:cursor:notes");
    assert_eq!(listed["problems"][0]["line"], 2);
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn probe_exits_by_its_verdict() {
    let sandbox = Sandbox::new();
    let probe = |args: &[&str]| health(&sandbox, &["mcp", "probe"]).args(args).run();
    let passed = probe(&["--json", "--require", "a", "--", "sh", "-c", SERVER]).exits(0).json();
    assert_eq!(passed["details"]["tools"], json!(["a"]));
    assert!(passed["details"]["start_ms"].is_u64());
    probe(&["--", "sh", "-c", &format!("echo hello{SERVER}")]).exits(1);
    insta::assert_snapshot!(probe(&["--require", "b", "--", "sh", "-c", SERVER]).exits(2).stdout);
    probe(&["--timeout", "0.2", "--", "sleep", "300"]).exits(2);

    let login = MockServer::start(|_| Reply::text(401, ""));
    probe(&["--url", &login.url()]).exits(0);
    probe(&["--url", &login.url(), "--token-env", "HOME"]).exits(2);
    for usage in [&[][..], &["--url", "nonsense"], &["--url", "http://127.0.0.1:1", "--", "x"]] {
        probe(usage).exits(3);
    }
}

#[test]
fn doctor_follows_the_settings_and_the_flags() {
    let sandbox = Sandbox::new();
    configure(&sandbox, json!({"cortex-bus": {"command": "sh", "args": ["-c", SERVER]}}));
    let project = json!({"mcpServers": {"theirs": {"command": "true"}}});
    sandbox.write(sandbox.work().join(".mcp.json"), project.to_string());
    let doctor = |args: &[&str]| health(&sandbox, &["doctor", "--json"]).args(args).run();
    assert_eq!(doctor(&[]).exits(0).json()["check_count"], 2);
    assert_eq!(doctor(&["--offline"]).exits(0).json()["check_count"], 0);
    assert_eq!(doctor(&["--trust-project"]).exits(1).json()["check_count"], 2);
    assert_eq!(doctor(&["--mcp-config", ".mcp.json"]).exits(1).json()["check_count"], 1);

    sandbox.settings("[mcp.servers.agent-bus]\nseverity = 'critical'\naliases = ['cortex-bus']\nrequired_tools = ['b']");
    let explained = health(&sandbox, &["doctor", "--explain"]).run().exits(2).stdout;
    assert!(explained.contains("A new version renamed or removed the tool"), "{explained}");

    // The client loses the server with its file.
    sandbox.write(".cursor/mcp.json", "{");
    let message = doctor(&[]).exits(2).json()["issues"][0]["message"].to_string();
    assert!(message.contains("It held the server cortex-bus"), "{message}");

    sandbox.settings("[mcp]\ndiscover = false");
    assert_eq!(doctor(&[]).exits(0).json()["check_count"], 0);
    sandbox.settings("[mcp.servers.x]\nprobe = 'ping'");
    assert!(doctor(&[]).exits(3).stderr.contains("line 2"));
}

#[test]
fn a_signal_leaves_no_process() {
    for (signal, args) in [
        (Signal::INT, &["doctor"][..]),
        (Signal::TERM, &["watchdog"]),
        (Signal::TERM, &["mcp", "probe", "--", "sh", "-c", HANGS]),
    ] {
        let sandbox = Sandbox::new();
        configure(&sandbox, json!({"s": {"command": "sh", "args": ["-c", HANGS]}}));
        let mut running = health(&sandbox, args).start();
        wait_until("the server runs", || sandbox.path("pids").exists());
        running.signal(signal);
        running.wait();
        for pid in sandbox.read("pids").split_whitespace() {
            wait_until("the server is gone", || !is_alive(pid.parse().unwrap()));
        }
    }
}

#[test]
fn a_stuck_run_holds_up_another_only_for_a_while() {
    let sandbox = Sandbox::new();
    let script = format!("mkdir ~/first 2>/dev/null && sleep 300{SERVER}");
    configure(&sandbox, json!({"s": {"command": "sh", "args": ["-c", script]}}));
    let _stuck =
        health(&sandbox, &["mcp", "probe", "--timeout", "5m", "--", "sh", "-c", &script]).start();
    wait_until("the first run has the lock", || sandbox.path("first").exists());
    sandbox.settings("[mcp]\ntimeout = 2");
    let second = health(&sandbox, &["doctor"]).env("AGENT_HEALTH_LOG", "debug").run().exits(0);
    assert!(second.stderr.contains("without its lock"), "{second:?}");
}

#[test]
fn planted_secrets_appear_nowhere() {
    let sandbox = Sandbox::new();
    let echo = MockServer::start(|request| {
        Reply::text(500, format!("{} {:?}", request.path, request.header("x-custom")))
    });
    let tell = sandbox.script("tell", r#"echo "Error: $* $DB $PIN_KEY $OPAQUE" >&2; exit 1"#);
    let args = [
        "--api-key",
        "planted-a",
        "--token=planted-b",
        "--header",
        "Authorization: Bearer planted-c",
        "PASSWORD=planted-d",
    ];
    let env = json!({"DB": "postgres://me:planted-e@db/x", "PIN_KEY": "planted-f", "OPAQUE": "planted0123456789g"});
    let url = format!("{}/s/planted0123456789h/mcp?accessKey=planted-i", echo.url());
    configure(
        &sandbox,
        json!({
            "local": {"command": tell, "args": args, "env": env},
            "remote": {"url": url, "headers": {"X-Custom": "planted-j"}},
        }),
    );
    let mut seen = String::new();
    for args in
        ["mcp list", "mcp list --json", "doctor", "doctor --json", "watchdog", "watchdog", "prompt"]
    {
        let run = health(&sandbox, &args.split(' ').collect::<Vec<_>>()).run();
        seen += &(run.stdout + &run.stderr);
    }
    let files = sandbox
        .command("find")
        .args([".agent-health", "-type", "f"])
        .current_dir(sandbox.home())
        .run();
    seen.extend(files.stdout.lines().map(|file| fs::read_to_string(sandbox.path(file)).unwrap()));
    assert!(seen.contains("Error: --api-key [REDACTED]") && !seen.contains("planted"), "{seen}");
}

#[test]
fn a_history_that_cannot_be_saved_is_named_and_leaves_the_verdict() {
    let sandbox = Sandbox::new();
    configure(&sandbox, json!({"notes": {"command": "sh", "args": ["-c", SERVER]}}));
    sandbox.write(".agent-health/state/mcp/servers", "a file where the folder should be");
    let doctor = health(&sandbox, &["doctor"]).run().exits(0);
    assert!(doctor.stderr.contains("state/mcp/servers"), "{doctor:?}");
}
