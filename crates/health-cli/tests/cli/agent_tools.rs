//! `mcp serve` and the diagnosis of errors, with the real binary and the official clients.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use health_testkit::{MockServer, Reply, Run, Sandbox, free_port, is_alive, tool, wait_until};
use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_agent-health");
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
const KEY: &str = "sk-ant-api03-planted0123456789";

fn command(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command(BINARY);
    command.args(args);
    command
}

/// A machine whose provider refuses its key, and whose log has a job that failed of it.
fn refused_key() -> (Sandbox, MockServer) {
    let error = json!({"error": {"type": "authentication_error", "message": "invalid x-api-key"}});
    let provider = MockServer::start(move |_| Reply::json(401, error.clone()));
    let sandbox = Sandbox::new();
    let url = provider.url();
    sandbox.settings(format!("[[llm]]\nprovider='anthropic'\nbase_url='{url}'\napi_key='{KEY}'"));
    let traceback = format!("anthropic.AuthenticationError: 401 invalid x-api-key {KEY}");
    command(&sandbox, &["errors", "record", "Job failed", "--traceback", &traceback])
        .run()
        .exits(0);
    (sandbox, provider)
}

/// Lets a client program call the tools, and returns the protocol version that it reports.
fn diagnose_through(client: impl FnOnce(&Sandbox) -> Command) -> Value {
    let (sandbox, _provider) = refused_key();
    let output = client(&sandbox).args([BINARY, "mcp", "serve"]).run().exits(0);
    assert!(!output.stdout.contains(KEY));
    assert_eq!(output.stderr, "");
    let seen = output.json();
    let tools = seen["tools"].as_array().unwrap();
    assert_eq!(tools.len(), 3);
    assert!(tools.iter().all(|tool| tool["annotations"]["readOnlyHint"] == true));
    for (name, phrases) in [
        ("health_check", ["UNHEALTHY", "[CRITICAL] LLM Reachable", "Probably caused by: LLM"]),
        ("error_log", ["> Job failed", "| anthropic.AuthenticationError", "Likely cause:"]),
        ("config_doctor", ["[CRITICAL] LLM Reachable", "Symptom: ", "expired or was revoked"]),
    ] {
        let answer = &seen["answers"][name];
        let text = answer["content"][0]["text"].as_str().unwrap();
        assert_ne!(answer["isError"], true, "{text}");
        for phrase in phrases.into_iter().chain(["refuses the API key", "Create a new API key"]) {
            assert!(text.contains(phrase), "{name} lacks {phrase:?}:\n{text}");
        }
    }
    let prompt = command(&sandbox, &["prompt"]).run().exits(0).stdout;
    assert!(prompt.contains("Known issues:\n- [CRITICAL] LLM Reachable"), "{prompt}");
    seen["version"].clone()
}

fn python(sandbox: &Sandbox, name: &str, script: &str) -> Command {
    let mut python = sandbox.command(tool(name, "bin/python"));
    python.arg(format!("{FIXTURES}/{script}"));
    python
}

mod needs_mcp_python1 {
    use super::*;

    #[test]
    #[ignore = "needs mcp_python1"]
    fn the_legacy_python_client_is_told_the_cause_and_the_fix() {
        assert_eq!(diagnose_through(|it| python(it, "mcp_python1", "call_tools.py")), "2025-11-25");
    }
}

mod needs_mcp_python2 {
    use super::*;

    #[test]
    #[ignore = "needs mcp_python2"]
    fn the_modern_python_client_is_told_the_cause_and_the_fix() {
        assert_eq!(diagnose_through(|it| python(it, "mcp_python2", "call_tools.py")), "2026-07-28");
    }
}

mod needs_mcp_node {
    use super::*;

    #[test]
    #[ignore = "needs mcp_node"]
    fn the_typescript_client_is_told_the_cause_and_the_fix() {
        diagnose_through(|sandbox| {
            let mut node = sandbox.command(tool("mcp_node", "bin/node"));
            node.env("NODE_PATH", tool("mcp_node", "node_modules"));
            node.arg(format!("{FIXTURES}/call_tools.cjs"));
            node
        });
    }
}

mod needs_pocketpaw {
    use super::*;

    /// A reply's status, type and message, and a word of the cause that it should be given.
    const FAULTS: [(u16, &str, &str, &str); 7] = [
        (401, "authentication_error", "Who are you?", "API key"),
        (402, "billing_error", "Pay up", "credit"),
        (400, "invalid_request_error", "Your credit balance is too low", "credit"),
        (429, "rate_limit_error", "Slow down", "rate"),
        (529, "overloaded_error", "Overloaded", "overloaded"),
        (400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum", "too long"),
        (404, "not_found_error", "The model `m` does not exist", "know the model"),
    ];

    #[test]
    #[ignore = "needs pocketpaw"]
    fn what_the_providers_sdks_raise_is_diagnosed() {
        let provider = MockServer::start(|request| {
            let index: usize = request.path[1..2].parse().unwrap();
            let (status, kind, message, _) = FAULTS[index];
            Reply::json(status, json!({"error": {"type": kind, "message": message}}))
        });
        let sandbox = Sandbox::new();
        let urls = (0..FAULTS.len()).map(|index| format!("{}/{index}", provider.url()));
        let mut sdks = python(&sandbox, "pocketpaw", "provoke_errors.py");
        sdks.args(urls).arg(format!("http://127.0.0.1:{}", free_port()));
        sandbox.write(".agent-health/health/errors.jsonl", sdks.run().exits(0).stdout);

        let shown = command(&sandbox, &["errors"]).run().exits(0).stdout;
        let causes = shown.lines().rev().filter(|line| line.starts_with("  Likely cause"));
        let words = FAULTS.iter().map(|fault| fault.3).chain(["refuses connections"]);
        assert_eq!(causes.clone().count(), 16, "{shown}");
        for (cause, word) in causes.zip(words.flat_map(|word| [word, word])) {
            assert!(cause.contains(word), "{cause:?} lacks {word:?}:\n{shown}");
        }
    }
}

/// `mcp serve` after a legacy handshake. It ends when this is dropped, as its stdin closes.
struct Session {
    server: Child,
    replies: BufReader<ChildStdout>,
}

impl Session {
    fn start(sandbox: &Sandbox) -> Self {
        let mut serve = command(sandbox, &["mcp", "serve"]);
        serve.env("AGENT_HEALTH_LOG", "trace").stderr(Stdio::null());
        let mut server = serve.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let mut session = Self { server, replies };
        let client = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": client});
        assert_eq!(session.ask("initialize", hello)["result"]["protocolVersion"], "2024-11-05");
        session.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        session
    }

    fn send(&mut self, line: impl std::fmt::Display) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    fn request(&mut self, id: &str, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    }

    /// Every line on the way to the reply must be protocol.
    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.request("asked", method, params);
        let lines = self.replies.by_ref().lines();
        let mut messages = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        messages.find(|message| message["id"] == "asked").unwrap()
    }

    fn call(&mut self, name: &str, arguments: Value) -> (String, bool) {
        let reply = self.ask("tools/call", json!({"name": name, "arguments": arguments}));
        let text = reply["result"]["content"][0]["text"].as_str().unwrap();
        (text.into(), reply["result"]["isError"] == true)
    }

    fn end(mut self) -> Option<i32> {
        self.server.wait().unwrap().code()
    }
}

#[test]
fn nothing_is_probed_or_written_until_asked() {
    command(&Sandbox::new(), &["mcp", "serve"]).run().exits(0);

    let (sandbox, provider) = refused_key();
    let mut session = Session::start(&sandbox);
    session.send("not JSON");
    assert_eq!(session.ask("tools/list", json!({}))["result"]["tools"][0]["name"], "health_check");
    assert_eq!(session.ask("tools/call", json!({"name": "reboot"}))["error"]["code"], -32602);
    assert!(!sandbox.path(".agent-health/state").exists());

    let (text, _) = session.call("health_check", json!({}));
    assert!(text.contains("[CRITICAL] Recent Errors"), "{text}");
    assert!(provider.requests().is_empty());
    assert_eq!(session.end(), Some(0));
}

#[test]
fn broken_settings_are_told_and_mended_ones_are_seen() {
    let sandbox = Sandbox::new();
    sandbox.settings("[recent_errors]\nwindw = 1");
    let mut session = Session::start(&sandbox);
    let (text, is_error) = session.call("error_log", json!({}));
    assert!(is_error && text.contains("line 2") && text.contains("window"), "{text}");
    sandbox.settings("");
    assert_eq!(
        session.call("error_log", json!({})),
        ("The error log has no entries.".into(), false)
    );
    assert_eq!(session.end(), Some(0));
}

#[test]
fn closing_stdin_ends_the_server_and_its_probes() {
    let sandbox = Sandbox::new();
    let hung = sandbox.script("hung", "echo $$ > ~/draft; mv ~/draft ~/pid; exec sleep 600");
    sandbox.write("mcp.json", json!({"mcpServers": {"hung": {"command": hung}}}).to_string());
    sandbox.settings("[mcp]\nconfigs = ['~/mcp.json']\ntimeout = '10m'");
    let mut session = Session::start(&sandbox);
    session.request("slow", "tools/call", json!({"name": "config_doctor"}));
    wait_until("the probe starts", || sandbox.path("pid").exists());
    assert!(!session.call("error_log", json!({})).1);

    assert_eq!(session.end(), Some(0));
    wait_until("the probe ends", || !is_alive(sandbox.read("pid").trim().parse().unwrap()));
}

#[test]
fn our_own_server_is_discovered_and_probed_once() {
    let sandbox = Sandbox::new();
    let counted = sandbox.script("counted", &format!("echo >> ~/starts; exec '{BINARY}' \"$@\""));
    let ours = json!({"agent-health": {"command": counted, "args": ["mcp", "serve"]}});
    sandbox.write(".cursor/mcp.json", json!({"mcpServers": ours}).to_string());

    let report = command(&sandbox, &["doctor", "--json"]).run().exits(0).json();
    assert_eq!(report["checks"][0]["check_id"], "mcp:cursor:agent-health");
    assert_eq!(report["checks"][0]["details"]["tools"].as_array().unwrap().len(), 3);
    assert_eq!(sandbox.read("starts"), "\n");

    let mut session = Session::start(&sandbox);
    let (text, _) = session.call("config_doctor", json!({"section": "mcp"}));
    assert!(text.starts_with("Section mcp: HEALTHY (0 issues, 1 ok"), "{text}");
    assert_eq!(session.end(), Some(0));
    assert_eq!(sandbox.read("starts"), "\n\n");
}

#[test]
fn recent_errors_follows_its_settings() {
    let sandbox = Sandbox::new();
    let doctor = || command(&sandbox, &["doctor", "--json"]).run().json();
    command(&sandbox, &["errors", "record", "Error code: 429 - Slow down"]).run().exits(0);
    assert_eq!(doctor()["checks"], json!([]));

    command(&sandbox, &["errors", "record", "Your credit balance is too low"]).run().exits(0);
    assert_eq!(
        doctor()["issues"][0]["details"]["counts"],
        json!([{"kind": "no_credit", "count": 1}])
    );
    let explained = command(&sandbox, &["doctor", "--explain"]).run().exits(2).stdout;
    assert!(explained.contains("The prepaid credit is used up."), "{explained}");

    sandbox.settings("[recent_errors]\nwindow = '1ns'");
    assert_eq!(doctor()["checks"][0]["status"], "ok");
    sandbox.settings("[recent_errors]\nignore = ['no_credit']");
    assert_eq!(doctor()["checks"], json!([]));
}

#[test]
fn of_what_hooks_log_only_the_models_failures_are_an_issue() {
    let sandbox = Sandbox::new();
    let counts = |event: &str, error: &str| {
        let input = json!({"session_id": "s", "hook_event_name": event, "tool_name": "Bash", "error": error});
        command(&sandbox, &["hook", "claude-code"]).run_with_input(input.to_string()).exits(0);
        command(&sandbox, &["doctor", "--json"]).run().json()["issues"][0]["details"]["counts"]
            .clone()
    };
    assert_eq!(counts("PostToolUseFailure", "401 invalid x-api-key"), Value::Null);
    assert_eq!(counts("StopFailure", "rate_limit"), Value::Null);
    assert_eq!(
        counts("StopFailure", "authentication_failed"),
        json!([{"kind": "bad_key", "count": 1}])
    );
    assert_eq!(counts("StopFailure", "billing_error")[1]["kind"], "no_credit");
}
