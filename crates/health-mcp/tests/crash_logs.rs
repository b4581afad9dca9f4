//! Crash logs, on a virtual clock.

#![allow(clippy::unwrap_used)]

use std::{fs, io::Write};

use chrono::{DateTime, TimeDelta};
use health_core::{CheckResult, Engine, Environment, ManualClock, Scope, Severity, Status};
use health_mcp::{McpServers, ProbeMode, ServerPolicy};
use health_testkit::Sandbox;

const LOG: &str = ".hermes/logs/mcp-stderr.log";
const CRASH: &str = "AttributeError: 'Server' object has no attribute 'list_tools'\n";

struct Host {
    sandbox: Sandbox,
    clock: ManualClock,
    engine: Engine,
}

impl Host {
    /// One whose log has an old crash, and has been seen once.
    async fn new() -> Self {
        let (sandbox, clock) = (Sandbox::new(), ManualClock::new(DateTime::UNIX_EPOCH));
        sandbox.write(LOG, CRASH);
        sandbox.write(".hermes/config.yaml", "mcp_servers: {tasks: {command: x, args: [/srv/t.py], env: {ID: planted0123456789abc}}}");
        let tasks = ServerPolicy::new().severity(Severity::Critical).headline("NO TASKS");
        let servers = McpServers::new().state_dir(sandbox.path("state")).probe(ProbeMode::Off);
        let servers = servers.server("tasks", tasks).crash_signatures(["FATAL"]);
        let engine = Engine::builder(Environment::new(sandbox.home())).clock(clock.clone());
        let host = Self { engine: engine.source(servers).build(), sandbox, clock };
        assert_eq!(host.watch().await.status, Status::Ok);
        host
    }

    fn append(&self, text: &str) {
        let mut log = fs::File::options().append(true).open(self.sandbox.path(LOG)).unwrap();
        log.write_all(text.as_bytes()).unwrap();
    }

    async fn look(&self, scope: Scope) -> CheckResult {
        self.engine.run(scope).await.get("mcp_crash_logs").unwrap().clone()
    }

    async fn watch(&self) -> CheckResult {
        self.look(Scope::all().unattended()).await
    }
}

#[tokio::test]
async fn a_fresh_hit_waits_for_its_line_to_end_and_then_stays_a_while() {
    let host = Host::new().await;
    host.append("WARNING no speed-ups: No module named 'uvloop'\n");
    host.append(CRASH.trim_end());
    assert_eq!(host.watch().await.status, Status::Ok);
    host.append("\n");
    let first = host.watch().await;
    assert!(first.confirmed && first.message.ends_with(CRASH.trim_end()), "{first:#?}");
    assert_eq!(host.watch().await.details["event"], first.details["event"]);

    host.append(CRASH);
    assert_ne!(host.watch().await.details["event"], first.details["event"]);
    host.clock.advance(TimeDelta::minutes(31));
    assert_eq!(host.watch().await.status, Status::Ok);
}

#[tokio::test]
async fn doctor_does_not_use_up_a_hit() {
    let host = Host::new().await;
    host.append("FATAL: refused planted0123456789abc\n");
    assert!(host.look(Scope::all()).await.is_issue());
    assert!(!host.sandbox.read("state/mcp/crash_logs.json").contains("planted"));
    host.clock.advance(TimeDelta::hours(3));
    assert!(!host.look(Scope::all()).await.is_issue());
    assert!(host.watch().await.is_issue());
}

#[tokio::test]
async fn a_hit_has_the_severity_of_its_server_until_that_starts_again() {
    let host = Host::new().await;
    let start = |name| format!("===== [12:00] starting MCP server '{name}' =====\n");
    let traceback = "Traceback (most recent call last):\n  File \"/srv/t.py\", line 1\n";
    for before in [start("tasks"), start("other") + traceback] {
        host.append(&format!("{before}{CRASH}{}FATAL\n", start("other")));
        let hit = host.watch().await;
        assert_eq!((hit.status, hit.headline.as_deref()), (Status::Critical, Some("NO TASKS")));
        host.append(&start("tasks"));
        assert_eq!(host.watch().await.status, Status::Ok);
    }
}

#[tokio::test]
async fn a_rotated_shrunk_or_rewritten_log_starts_afresh_in_silence() {
    let host = Host::new().await;
    fs::rename(host.sandbox.path(LOG), host.sandbox.path(".hermes/logs/mcp-stderr.1.log")).unwrap();
    for content in [CRASH.repeat(3), CRASH.into(), format!("new\n{}", CRASH.repeat(9))] {
        host.sandbox.write(LOG, content);
        assert_eq!(host.watch().await.status, Status::Ok);
    }
    host.append(CRASH);
    assert!(host.watch().await.is_issue());
}

#[tokio::test]
async fn damaged_state_and_a_fifo_are_findings() {
    let host = Host::new().await;
    host.sandbox.write("state/mcp/crash_logs.json", "{");
    assert!(host.watch().await.message.contains("is damaged"));
    assert_eq!(host.watch().await.status, Status::Ok);

    let fifo = host.sandbox.path(".hermes/logs/mcp-stderr-2.log");
    assert!(host.sandbox.command("mkfifo").arg(fifo).status().unwrap().success());
    assert!(host.watch().await.message.ends_with("not a regular file"));
}

#[tokio::test]
async fn only_a_level_before_the_signature_excuses_a_line() {
    for (line, is_crash) in [
        ("ImportError: cannot import name 'DEBUG' from 'settings'", true),
        ("/opt/info/bin/python: No module named notes", true),
        ("[warn] optional: Error: Cannot find module 'sharp'", false),
        (r#"{"level":"info","event":"No module named 'uvloop'"}"#, false),
        ("a.py:3: UserWarning: No module named 'uvloop'", false),
    ] {
        let host = Host::new().await;
        host.append(&format!("{line}\n"));
        assert_eq!(host.watch().await.is_issue(), is_crash, "{line}");
    }
}

#[tokio::test]
async fn the_log_of_each_hermes_profile_is_watched() {
    let (host, log) = (Host::new().await, ".hermes/profiles/work/logs/mcp-stderr.log");
    host.sandbox.write(log, "");
    assert_eq!(host.watch().await.message, "No new crash in 2 logs");
    host.sandbox.write(log, CRASH);
    assert_eq!(host.watch().await.details["file"], format!("~/{log}"));
}
