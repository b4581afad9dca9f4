//! Every command that touches a file, each run to its end.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use health_testkit::{Finished, Run, Signal};
use serde_json::{Value, json};

use super::{daemon::Daemon, receiver::Receiver, rig::Rig};

/// In an order in which the later ones have something to read, and something to remove.
pub(super) const ALL: &[&str] = &[
    "init",
    "errors record boom",
    "status",
    "doctor",
    "doctor --fix --offline",
    "prompt",
    "watchdog",
    "history",
    "mute nothing --for 1h",
    "mute --list",
    "unmute nothing",
    "ack nothing",
    "job nightly -- true",
    "jobs",
    "fix --dry-run",
    "alerts test",
    "errors",
    "errors --group",
    "errors --follow",
    "mcp list",
    "mcp probe -- false",
    "mcp serve",
    "hook claude-code",
    "serve",
    "beat --member a",
    "team",
    "fleet",
    "errors --fleet",
    "run --member a -- false",
    "install claude-code",
    "install codex",
    "install gemini",
    "install hermes",
    "uninstall claude-code",
    "errors clear",
];

/// A setup that gives each command work: an app, a server, a log, a failing check and a channel.
pub(super) fn furnish(rig: &Rig, receiver: &Receiver, more_settings: &str) {
    rig.sandbox.write(".pocketpaw/config.json", r#"{"agent_backend": "codex_cli"}"#);
    rig.sandbox.write(".hermes/config.yaml", "mcp_servers:\n  a:\n    command: 'false'\n");
    rig.sandbox.write("server.log", "started\n");
    rig.servers(json!({ "crashes": { "command": "false" } }));
    let (channel, check) = (receiver.channel(2), receiver.check("service", "/down"));
    let provider = format!("[[llm]]\nbase_url = '{}/v1'\n", receiver.url());
    let rest = "[mcp]\nlogs = ['~/server.log']\n[monitor]\nmax_restart_attempts = 0";
    rig.settings(&format!("{channel}{check}{provider}{more_settings}{rest}"));
}

/// Runs one of [`ALL`], which must end with a verdict or say why not. Returns all that it said.
pub(super) fn run(rig: &Rig, command: &str) -> Result<Finished> {
    let end = match command {
        "errors --follow" => follow(rig),
        "mcp serve" => call_tools(rig),
        "hook claude-code" => hook(rig, &tool_failure("boom")),
        "serve" => serve(rig),
        _ => rig.run(command),
    };
    let end = end.with_context(|| format!("`{command}`"))?;
    let is_clear = match end.code {
        Some(3) => end.stderr.contains("agent-health: "),
        code => matches!(code, Some(0..=2)),
    };
    ensure!(is_clear, "`{command}` gave neither a verdict nor a reason: {end:?}");
    ensure!(!command.starts_with("hook") || end.code == Some(0), "the hook failed: {end:?}");
    Ok(end)
}

pub(super) fn said(end: &Finished) -> String {
    format!("{}{}", end.stdout, end.stderr)
}

fn follow(rig: &Rig) -> Result<Finished> {
    let mut running = rig.command(["errors", "--follow"]).start();
    rig.wait_for("it prints", || Ok(running.has_ended() || !running.stdout().is_empty()))?;
    if running.has_ended() {
        return rig.finish(running);
    }
    running.signal(Signal::TERM);
    Ok(Finished { code: Some(0), ..rig.finish(running)? })
}

pub(super) fn tool_failure(error: &str) -> Value {
    json!({
        "hook_event_name": "PostToolUseFailure", "session_id": "s", "tool_name": "Bash",
        "tool_input": { "command": error }, "error": error,
    })
}

pub(super) fn hook(rig: &Rig, event: &Value) -> Result<Finished> {
    let (stdin, mut input) = io::pipe()?;
    write!(input, "{event}")?;
    drop(input);
    let end = rig.finish(rig.command(["hook", "claude-code"]).stdin(stdin).start())?;
    rig.wait_for("the run that the hook has started ends", || Ok(!rig.is_busy()))?;
    Ok(end)
}

/// Calls each of the agent's tools through `mcp serve`.
pub(super) fn call_tools(rig: &Rig) -> Result<Finished> {
    let client = json!({ "name": "soak", "version": "1" });
    let hello =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    let calls = [
        json!({ "name": "health_check", "arguments": { "include_connectivity": true } }),
        json!({ "name": "error_log", "arguments": { "limit": 50 } }),
        json!({ "name": "config_doctor", "arguments": {} }),
    ];
    let (stdin, mut input) = io::pipe()?;
    let mut send = |message: Value| writeln!(input, "{message}");
    send(json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello }))?;
    send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))?;
    for (id, call) in (1..).zip(&calls) {
        send(json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": call }))?;
    }
    let mut running = rig.command(["mcp", "serve"]).stdin(stdin).start();
    let is_done = || Ok(running.has_ended() || running.stdout().lines().count() > calls.len());
    rig.wait_for("the tools answer", is_done)?;
    drop(input);
    rig.finish(running)
}

/// The daemon's answers count as its output.
fn serve(rig: &Rig) -> Result<Finished> {
    let daemon = match Daemon::try_start(rig)? {
        Ok(daemon) => daemon,
        Err(end) => return Ok(end),
    };
    daemon.api.beat("a")?;
    let mut answers = daemon.api.call("POST /api/health/check", "")?;
    answers += &daemon.api.send("POST /api/health/errors", r#"{"message": "boom"}"#)?.1;
    answers += &daemon.api.send("GET /api/health/errors", "")?.1;
    answers += &daemon.api.get("/api/health")?;
    let end = daemon.stop(rig)?;
    Ok(Finished { stdout: answers + &end.stdout, ..end })
}
