//! The real agent clients, set up by `install` and pointed at a mock model, each in a network
//! namespace that has only loopback.

#![cfg(target_os = "linux")]

use std::{
    io::Write,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
};

use health_testkit::{MockServer, Reply, Request, Run, Sandbox, offline, tool, wait_until};
use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_agent-health");
const SETTINGS: &str = r#"
[[checks]]
id = "job_queue"
command = ["sh", "-c", "echo The queue is jammed; exit 2"]

[mcp]
discover = false

[monitor]
loop_repeats = 3

[server]
listen = "127.0.0.1:0"
token = "open-sesame-42"
"#;
const COMMAND: &str = "uname && false";
/// How often the model asks for the command: a loop, with room for one beat to be late.
const REPEATS: usize = 4;
const KEY: &str = "made-up-key-1234";

/// The events of one streamed reply: a call of the client's shell tool, or a last word.
type Dialect = fn(call: Option<String>) -> Vec<Value>;

struct Trial {
    sandbox: Sandbox,
    model: MockServer,
}

impl Trial {
    /// A model that loops, and then ends its turn or, with `refuses`, refuses the key.
    fn new(dialect: Dialect, refuses: bool) -> Self {
        let turns = AtomicUsize::new(0);
        let model = MockServer::start(move |request| {
            if !is_turn(request) {
                return Reply::text(404, "");
            }
            let turn = turns.fetch_add(1, Ordering::Relaxed);
            if turn >= REPEATS && refuses {
                let error = json!({"type": "authentication_error", "message": "invalid x-api-key"});
                return Reply::json(401, json!({"type": "error", "error": error}));
            }
            let frame = |event: Value| match event["type"].as_str() {
                Some(name) => format!("event: {name}\ndata: {event}\n\n"),
                None => format!("data: {event}\n\n"),
            };
            let events = dialect((turn < REPEATS).then(|| format!("call_{turn}")));
            let stream: String = events.into_iter().map(frame).collect();
            Reply::text(200, stream).header("Content-Type", "text/event-stream")
        });
        let sandbox = Sandbox::new();
        sandbox.settings(SETTINGS);
        Self { sandbox, model }
    }

    fn client(&self, name: &str, program: &str) -> Command {
        let mut client = self.sandbox.command(tool(name, &format!("bin/{program}")));
        client.env("PATH", format!("{}:/usr/bin:/bin", tool(name, "bin").display()));
        client
    }

    /// Installs, runs one session, and returns the model's last request.
    fn session(&self, name: &str, client: &mut Command) -> String {
        let health = || self.sandbox.command(BINARY);
        health().args(["install", name]).run().exits(0);
        let _daemon = health().arg("serve").start();
        wait_until("the daemon has a report", || health().arg("status").run().code == Some(2));

        let mut running = client.start();
        // Each wait is a minute, which a client on a busy machine can need for either half.
        let turns = || self.model.requests().into_iter().filter(is_turn).collect::<Vec<_>>();
        wait_until("the client calls the model", || running.has_ended() || !turns().is_empty());
        let ended = running.wait();
        let turns = turns();
        assert!(turns.len() > REPEATS, "{} requests: {ended:#?}", turns.len());

        for turn in [&turns[0], &turns[REPEATS]] {
            assert!(turn.body.contains("The queue is jammed"), "{}", turn.body);
        }
        assert_eq!(turns[0].body.matches("# System Health Status").count(), 1);
        wait_until("the session has left its team", || {
            let teams = health().args(["team", "--json"]).run().exits(0);
            !teams.stdout.contains("member_id")
        });
        turns[REPEATS].body.clone()
    }

    fn logged(&self, source: &str) -> String {
        let errors = self.sandbox.command(BINARY).args(["errors", "--json"]).run().exits(0).json();
        let found = errors.as_array().unwrap().iter().find(|entry| entry["source"] == source);
        found.map(|entry| entry["message"].to_string()).unwrap_or_default()
    }
}

/// Clients also ask a model for titles and the like, with no tools.
fn is_turn(request: &Request) -> bool {
    let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
    body["tools"].as_array().is_some_and(|tools| !tools.is_empty())
}

fn anthropic_messages(call: Option<String>) -> Vec<Value> {
    let input = json!({ "command": COMMAND }).to_string();
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let id = call.unwrap();
    vec![
        json!({"type": "message_start", "message": {"id": id, "type": "message",
               "role": "assistant", "model": "mock", "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0,
               "content_block": {"type": "tool_use", "id": id, "name": "Bash", "input": {}}}),
        json!({"type": "content_block_delta", "index": 0,
               "delta": {"type": "input_json_delta", "partial_json": input}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn openai_responses(call: Option<String>) -> Vec<Value> {
    let item = match call {
        Some(id) => json!({"type": "function_call", "call_id": id, "name": "exec_command",
                           "arguments": json!({ "cmd": COMMAND }).to_string()}),
        None => json!({"type": "message", "role": "assistant", "id": "last",
                       "content": [{"type": "output_text", "text": "Done"}]}),
    };
    vec![
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "response"}}),
    ]
}

fn gemini_content(call: Option<String>) -> Vec<Value> {
    let part = match call {
        // As a real model does, it describes the command anew each time.
        Some(id) => json!({"functionCall": {"name": "run_shell_command",
                                            "args": {"command": COMMAND, "description": id}}}),
        None => json!({"text": "Done"}),
    };
    let content = json!({"role": "model", "parts": [part]});
    vec![json!({"candidates": [{"content": content, "finishReason": "STOP"}]})]
}

fn openai_chat(call: Option<String>) -> Vec<Value> {
    let function =
        json!({"name": "terminal", "arguments": json!({"command": COMMAND}).to_string()});
    let call = json!({"index": 0, "id": call, "type": "function", "function": function});
    let delta = json!({"role": "assistant", "tool_calls": [call]});
    vec![json!({"id": "chunk", "object": "chat.completion.chunk", "model": "mock",
                "choices": [{"index": 0, "delta": delta, "finish_reason": "tool_calls"}]})]
}

mod needs_netns {
    use super::*;

    const LOOP: &str = "agent-health has noticed a loop";
    /// One of our server's tools, which the block does not name.
    const TOOL: &str = "config_doctor";

    #[test]
    #[ignore = "needs claude_code"]
    fn needs_claude_code() {
        offline(|| {
            let trial = Trial::new(anthropic_messages, true);
            let mut claude = trial.client("claude_code", "claude");
            // It does not wait for its StopFailure hook, so an open stdin keeps it up meanwhile.
            let (stdin, mut typed) = std::io::pipe().unwrap();
            let prompt = json!({"type": "user", "message": {"role": "user", "content": "Hello"}});
            writeln!(typed, "{prompt}").unwrap();
            let log = trial.sandbox.path(".agent-health/health/errors.jsonl");
            std::thread::spawn(move || {
                let is_logged = |text: String| text.contains("claude-code.api");
                wait_until("the 401 is logged", || {
                    std::fs::read_to_string(&log).is_ok_and(is_logged)
                });
                drop(typed);
            });
            claude.stdin(stdin).args(["--input-format=stream-json", "--output-format=stream-json"]);
            claude.args(["-p", "--verbose", "--allowedTools", "Bash"]).envs([
                ("ANTHROPIC_BASE_URL", &*trial.model.url()),
                ("ANTHROPIC_API_KEY", KEY),
                ("CLAUDE_CODE_MAX_RETRIES", "0"),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ]);
            let last = trial.session("claude-code", &mut claude);
            assert_eq!((last.matches(LOOP).count(), last.contains(TOOL)), (1, true));
            assert!(trial.logged("claude-code.tool").contains("Exit code 1"));
            assert!(trial.logged("claude-code.api").contains("authentication_failed"));
        });
    }

    #[test]
    #[ignore = "needs codex"]
    fn needs_codex() {
        offline(|| {
            let trial = Trial::new(openai_responses, false);
            let config = format!(
                "model = 'mock'\nmodel_provider = 'mock'\n\
                 [model_providers.mock]\nname = 'mock'\nbase_url = '{}/v1'\n",
                trial.model.url()
            );
            trial.sandbox.write(".codex/config.toml", config);
            let mut codex = trial.client("codex", "codex");
            // The flags stand in for the consent that Codex asks for in a terminal.
            codex.args(["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"]);
            codex.args(["--sandbox", "danger-full-access", "Hello"]);
            let last = trial.session("codex", &mut codex);
            assert_eq!((last.matches(LOOP).count(), last.contains(TOOL)), (1, true));
        });
    }

    #[test]
    #[ignore = "needs gemini_cli"]
    fn needs_gemini_cli() {
        offline(|| {
            let trial = Trial::new(gemini_content, false);
            let settings = r#"{
                // Sign in with a key
                "security": {"auth": {"selectedType": "gemini-api-key"}}
            }"#;
            trial.sandbox.write(".gemini/settings.json", settings);
            let mut gemini = trial.client("gemini_cli", "gemini");
            gemini.args(["--model", "gemini-2.5-flash", "--yolo", "-p", "Hello"]).envs([
                ("GOOGLE_GEMINI_BASE_URL", &*trial.model.url()),
                ("GEMINI_API_KEY", KEY),
                ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
            ]);
            let last = trial.session("gemini", &mut gemini);
            assert_eq!((last.matches(LOOP).count(), last.contains(TOOL)), (1, true));
        });
    }

    #[test]
    #[ignore = "needs hermes"]
    fn needs_hermes() {
        offline(|| {
            let trial = Trial::new(openai_chat, true);
            let config = format!(
                "model:\n  provider: custom\n  default: mock\n  base_url: {}/v1\n  api_key: {KEY}\n\
                 hooks: {{}}\n",
                trial.model.url()
            );
            trial.sandbox.write(".hermes/config.yaml", config);
            let mut hermes = trial.client("hermes", "hermes");
            hermes.args(["chat", "--quiet", "--query", "Hello"]).env("HERMES_ACCEPT_HOOKS", "1");
            assert!(trial.session("hermes", &mut hermes).contains(TOOL));
            assert!(trial.logged("hermes.api").contains("HTTP 401"));
        });
    }
}
