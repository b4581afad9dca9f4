//! OpenTelemetry traces, sent to the real binary.

mod children;
mod daemon;
mod sdks;

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use health_testkit::{MockServer, Reply, Run, Running, Sandbox, wait_until};
use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_agent-health");
const REFUSED: &str = "Error code: 401 - Incorrect API key provided";
const JSON: &str = "Content-Type: application/json\r\n";
const SHORT_THRESHOLD: &str = "[monitor]\nheartbeat_interval = 1\nstuck_threshold = 3\n";

/// A home whose alerts go to a mock.
struct Home {
    sandbox: Sandbox,
    channel: MockServer,
}

impl Home {
    fn new(settings: &str) -> Self {
        let (sandbox, channel) = (Sandbox::new(), MockServer::start(|_| Reply::text(200, "ok")));
        let alerts = format!("[[alerts.channels]]\ntype = 'webhook'\nurl = '{}'", channel.url());
        sandbox.settings(format!("{settings}\n{alerts}"));
        Self { sandbox, channel }
    }

    fn cli(&self, args: &str) -> Command {
        let mut command = self.sandbox.command(BINARY);
        command.args(args.split(' '));
        command
    }

    /// The daemon and its address.
    fn serve(&self, listen: &str) -> (Running, String) {
        let daemon = self.cli(&format!("serve --listen {listen}")).start();
        wait_until("it listens", || daemon.stderr().contains('\n'));
        let log = daemon.stderr();
        let url = log.lines().find_map(|line| line.strip_prefix("Listening on "));
        (daemon, url.unwrap_or_else(|| panic!("{log}")).into())
    }

    /// The only member, or null.
    fn member(&self) -> Value {
        let teams = self.cli("team --json").run().stdout;
        serde_json::from_str::<Value>(&teams).unwrap_or_default()[0]["members"][0].clone()
    }

    /// Waits for a state such as `healthy idle` or `stuck looping`.
    #[track_caller]
    fn member_becomes(&self, wanted: &str) {
        wait_until(wanted, || {
            let member = self.member();
            let detail = member["reason"].as_str().or(member["activity"].as_str());
            member["state"].as_str().zip(detail) == wanted.split_once(' ')
        });
    }

    /// The entries of this severity whose source has `traces`, oldest first.
    fn logged(&self, severity: &str) -> Vec<Value> {
        let all = self.cli("errors --json --limit 100").run().exits(0).json();
        let is_wanted = |entry: &&Value| {
            entry["severity"] == severity && entry["source"].to_string().contains("traces.")
        };
        all.as_array().unwrap().iter().rev().filter(is_wanted).cloned().collect()
    }

    fn alerts_with(&self, words: &str) -> usize {
        self.channel.requests().iter().filter(|alert| alert.body.contains(words)).count()
    }

    #[track_caller]
    fn is_alerted(&self, words: &str) {
        wait_until(words, || self.alerts_with(words) > 0);
    }

    /// Every prompt, argument and result in these tests has this word.
    #[track_caller]
    fn assert_nothing_private_is_kept(&self) {
        let mut grep = self.sandbox.command("grep");
        grep.args(["-r", "PRIVATE"]).arg(self.sandbox.path(".agent-health"));
        assert_eq!((grep.run().stdout, self.alerts_with("PRIVATE")), (String::new(), 0));
    }
}

fn attributes(pairs: &[(&str, &str)]) -> Value {
    pairs.iter().map(|(key, text)| json!({"key": key, "value": {"stringValue": text}})).collect()
}

/// The `n`th child of a trace's root, or with 0 the root itself.
fn span(trace: u8, n: u64, pairs: &[(&str, &str)]) -> Value {
    let id = |n: u64| format!("{:016x}", n + 1);
    json!({
        "traceId": format!("{trace:032x}"),
        "spanId": id(n),
        "parentSpanId": if n == 0 { String::new() } else { id(0) },
        "startTimeUnixNano": n * 1_000,
        "endTimeUnixNano": if n == 0 { 1_000_000 } else { n * 1_000 + 500 },
        "attributes": attributes(pairs),
    })
}

fn root(trace: u8) -> Value {
    span(trace, 0, &[])
}

fn chat(trace: u8, n: u64) -> Value {
    let prompt = ("gen_ai.input.messages", "PRIVATE");
    span(
        trace,
        n,
        &[("gen_ai.operation.name", "chat"), ("gen_ai.usage.input_tokens", "600"), prompt],
    )
}

fn refused(trace: u8, n: u64) -> Value {
    let mut call = span(trace, n, &[("gen_ai.operation.name", "chat")]);
    call["status"] = json!({"code": 2, "message": REFUSED});
    call
}

fn same_calls(trace: u8) -> Vec<Value> {
    let call = [
        ("gen_ai.tool.name", "look_up"),
        ("gen_ai.tool.call.arguments", "PRIVATE"),
        ("gen_ai.tool.call.result", "PRIVATE"),
    ];
    (10..15).map(|n| span(trace, n, &call)).collect()
}

fn export(spans: &[Value]) -> String {
    let resource = json!({"attributes": attributes(&[("service.name", "worker")])});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}).to_string()
}

/// `headers` ends in a line break, and says how long the body is. Returns the whole reply.
fn post_raw(url: &str, headers: &str, body: &[u8]) -> String {
    let (address, path) = url["http://".len()..].split_once('/').unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    let head = format!("POST /{path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n");
    stream.write_all(&[head.as_bytes(), headers.as_bytes(), b"\r\n", body].concat()).unwrap();
    // After a refusal that leaves the body unread, the connection may be reset.
    let mut reply = Vec::new();
    let _ = stream.read_to_end(&mut reply);
    String::from_utf8_lossy(&reply).into()
}

fn post(url: &str, headers: &str, body: &[u8]) -> String {
    post_raw(url, &format!("{headers}Content-Length: {}\r\n", body.len()), body)
}

#[track_caller]
fn send(endpoint: &str, spans: &[Value]) {
    let reply = post(&format!("{endpoint}/v1/traces"), JSON, export(spans).as_bytes());
    assert!(reply.starts_with("HTTP/1.1 200") && reply.ends_with("\r\n{}"), "{reply}");
}
