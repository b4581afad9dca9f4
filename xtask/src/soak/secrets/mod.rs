//! Planted secrets must appear nowhere, while a marker that travels beside them appears everywhere.

mod plant;

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Result, ensure};
use health_testkit::{MockServer, Reply, Run};
use serde_json::{Value, json};

use super::{
    Soak,
    commands::{self, said},
    daemon::Daemon,
    nats::Nats,
    none_of,
    rig::{Rig, SETTINGS, walk},
};

/// Part of every secret, and unchanged by escaping.
const SECRET: &str = "Zq7x";
/// No secret, and so proof that the scan sees what it should.
const MARKER: &str = "Mk3r";

const COMMANDS: [&str; 12] = [
    "doctor --explain",
    "doctor --json",
    "watchdog",
    "alerts test",
    "alerts test --json",
    "status",
    "mcp list",
    "mcp list --json",
    "errors --full --limit 500",
    "errors --json --limit 500",
    "errors --group --limit 500",
    "install gemini --dry-run",
];
const ROUTES: [&str; 9] = [
    "/api/health",
    "/api/health/checks",
    "/api/health/history",
    "/api/health/errors?limit=500",
    "/api/health/errors/groups",
    "/api/teams",
    "/api/jobs",
    "/api/daemon",
    "/api/fleet",
];

/// All text that has left the product, by the way that it took.
#[derive(Default)]
struct Seen(BTreeMap<&'static str, Vec<(String, String)>>);

impl Seen {
    fn add(&mut self, way: &'static str, place: &str, text: String) {
        self.0.entry(way).or_default().push((place.into(), text));
    }

    fn add_files(&mut self, way: &'static str, dir: &Path) {
        for path in walk(dir) {
            let text = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into_owned();
            self.add(way, &path.file_name().unwrap_or_default().to_string_lossy(), text);
        }
    }

    /// Each word that holds `needle`, and where it was seen.
    fn find(&self, needle: &str) -> BTreeMap<String, Vec<(&'static str, &str)>> {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for (way, texts) in &self.0 {
            for (place, text) in texts {
                for (at, _) in text.match_indices(needle) {
                    let word = text[at..].chars().take_while(char::is_ascii_alphanumeric);
                    found.entry(word.collect()).or_default().push((*way, place.as_str()));
                }
            }
        }
        found.values_mut().for_each(Vec::dedup);
        found
    }
}

pub(super) fn planted(soak: &Soak) -> Result<String> {
    let (mut rig, mut seen) = (Rig::new(soak), Seen::default());
    let (tattler, webhook) = (plant::tattler(), MockServer::start(|_| Reply::text(200, "")));
    let channel = format!("[[alerts.channels]]\ntype = 'webhook'\nurl = '{}'\n", webhook.url());
    let nats = Nats::start(&rig, &format!("{SECRET}nats"))?;
    let settings = format!("{}[alerts]\nstrikes = 1\n{channel}", nats.settings);
    let marked = plant::everywhere(&mut rig, &tattler.url(), &settings);
    rig.set_var("AGENT_HEALTH_LOG", "trace");

    log_errors(&rig, &mut seen)?;
    for command in COMMANDS {
        seen.add("output", command, said(&rig.run(command)?));
    }
    for (file, _) in plant::BROKEN_SETTINGS {
        seen.add("output", file, said(&rig.run(&format!("doctor --config ~/{file}"))?));
    }
    let report: Value = serde_json::from_str(&rig.run("status --json")?.stdout)?;
    for id in &marked {
        let mut results = report["checks"].as_array().into_iter().flatten();
        let result = results.find(|it| it["check_id"] == **id).unwrap_or(&Value::Null);
        ensure!(result["message"].to_string().contains(MARKER), "{id} lacks the marker: {result}");
    }
    seen.add("prompt", "prompt", rig.run("prompt")?.stdout);
    seen.add("tool text", "mcp serve", said(&commands::call_tools(&rig)?));
    let start = json!({ "hook_event_name": "SessionStart", "session_id": "new" });
    seen.add("hook output", "hook", said(&commands::hook(&rig, &start)?));
    ask_the_daemon(&rig, &mut seen)?;
    for command in ["fleet", "fleet --json", "errors --fleet --json --limit 500"] {
        seen.add("output", command, said(&rig.run(command)?));
    }
    seen.add_files("fleet message", nats.store());
    for request in webhook.requests().into_iter().chain(tattler.requests()) {
        seen.add("alert", "a request's body", request.body);
    }
    // The settings are where some were planted.
    fs::remove_file(rig.sandbox.path(SETTINGS))?;
    seen.add_files("file", &rig.sandbox.path(".agent-health"));

    let leaks = seen.find(SECRET).into_iter().chain(seen.find(&plant::basic_credentials()));
    let leak =
        |(word, places): (_, Vec<_>)| format!("{word} is in {:?}", &places[..places.len().min(4)]);
    none_of(&leaks.map(leak).collect::<Vec<_>>())?;
    let markers = seen.find(MARKER);
    for way in seen.0.keys() {
        let is_seen = markers.values().flatten().any(|(by, _)| by == way);
        ensure!(is_seen, "the scenario itself is broken: the marker is in no {way}");
    }
    let bytes: usize = seen.0.values().flatten().map(|(_, text)| text.len()).sum();
    let ways: Vec<_> = seen.0.keys().copied().collect();
    Ok(format!("no secret in {} KiB; the marker in each of: {}", bytes >> 10, ways.join(", ")))
}

/// Errors that hold secrets, by each way into the log but the daemon's.
fn log_errors(rig: &Rig, seen: &mut Seen) -> Result<()> {
    let text = plant::shaped_lines().join("\n");
    let context = json!({ "lines": plant::shaped_lines(), "api_key": SECRET }).to_string();
    let record = ["errors", "record", &text, "--traceback", &text, "--context", &context];
    let recorded = rig.finish(rig.command(record).start())?;
    ensure!(recorded.code == Some(0), "nothing was recorded: {recorded:?}");

    seen.add("hook output", "hook", said(&commands::hook(rig, &commands::tool_failure(&text))?));

    let agent = ["run", "--member", "a", "--", "sh", "-c", "cat ~/shapes >&2; echo >&2; exit 1"];
    let log = rig.finish(rig.command(agent).start())?.stderr;
    // What the agent itself prints is passed on as it is.
    let ours = log.lines().filter(|line| !text.contains(line));
    seen.add("output", "run", ours.collect());
    Ok(())
}

fn ask_the_daemon(rig: &Rig, seen: &mut Seen) -> Result<()> {
    let daemon = Daemon::start(rig)?;
    let api = &daemon.api;
    for (id, line) in (1..).zip(plant::shaped_lines()) {
        seen.add("route", "a trace", api.send_failed_trace(id, &line)?);
        api.call("POST /ping/nightly/fail", &line)?;
        let context = json!({ &line: [&line] });
        api.record(
            &json!({ "message": line, "source": line, "traceback": "inbound", "context": context }),
        )?;
        let beat = json!({ "action": line, "result": line }).to_string();
        seen.add("route", "a beat", api.send("POST /api/teams/crew/members/a/heartbeat", &beat)?.1);
        let wrong = json!({ "message": "m", "severity": line }).to_string();
        seen.add("route", "a refusal", api.send("POST /api/health/errors", &wrong)?.1);
    }
    seen.add("route", "a forced run", api.call("POST /api/health/check", "")?);
    let is_shipped = || Ok(rig.run("errors --fleet --search inbound")?.stdout.contains(MARKER));
    rig.wait_for("the errors reach the fleet", is_shipped)?;
    rig.wait_for("the fleet has the report", || {
        Ok(api.send("GET /api/fleet", "")?.1.contains(MARKER))
    })?;
    for route in ROUTES {
        seen.add("route", route, api.send(&format!("GET {route}"), "")?.1);
    }
    seen.add("prompt", "/api/health/prompt", api.get("/api/health/prompt")?);
    seen.add("metric", "/metrics", api.get("/metrics")?);
    let mut socket = api.socket()?;
    socket.send(r#"{"action": "get_health_errors", "limit": 100}"#.into())?;
    rig.wait_for("the WebSocket answers", || {
        let message = socket.read()?.to_string();
        let is_answer = message.contains("\"health_errors\"");
        seen.add("WebSocket", "/ws", message);
        Ok(is_answer)
    })?;
    seen.add("output", "serve", said(&daemon.stop(rig)?));
    Ok(())
}
