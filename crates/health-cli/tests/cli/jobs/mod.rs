//! `job`, `jobs`, `[[jobs]]`, pings and other schedulers' stores, with the real binary.

mod lateness;
mod pings;
mod schedulers;
mod wrapper;

use std::process::Command;

use health_testkit::{MockServer, Reply, Run, Running, Sandbox, wait_until};
use serde_json::Value;

const BINARY: &str = env!("CARGO_BIN_EXE_agent-health");
/// As `claude -p` prints it, on stdout.
const REFUSED: &str = r#"API Error: 401 {"type":"error","error":{"type":"authentication_error","message":"invalid x-api-key"}}"#;

/// A home whose alerts go to a webhook of ours.
struct Home {
    sandbox: Sandbox,
    hook: MockServer,
}

impl Home {
    fn new(settings: &str) -> Self {
        let home =
            Self { sandbox: Sandbox::new(), hook: MockServer::start(|_| Reply::text(200, "")) };
        home.settings(settings);
        home
    }

    fn settings(&self, settings: &str) {
        let url = self.hook.url();
        self.sandbox.settings(format!(
            "{settings}\n[[alerts.channels]]\ntype = 'webhook'\nurl = '{url}'\n"
        ));
    }

    fn cli(&self, args: &str) -> Command {
        let mut command = self.sandbox.command(BINARY);
        command.args(args.split(' '));
        command
    }

    /// `job ARGS -- sh -c SCRIPT`
    fn job(&self, args: &str, script: &str) -> Command {
        let mut command = self.cli(&format!("job {args} -- sh -c"));
        command.arg(script);
        command
    }

    /// Runs a line of shell, in which `$0` is the binary.
    fn shell(&self, line: &str) -> Command {
        let mut command = self.sandbox.command("sh");
        command.args(["-c", line, BINARY]);
        command
    }

    fn jobs(&self) -> Value {
        self.cli("jobs --json").run().exits(0).json()
    }

    /// One result, as `status` or `doctor` gives it.
    fn result(&self, command: &str, id: &str) -> Value {
        let report = self.cli(&format!("{command} --json")).run().json();
        let mut checks = report["checks"].as_array().unwrap().iter();
        checks.find(|it| it["check_id"] == id).cloned().unwrap_or_default()
    }

    /// Each alert so far, as `reason id: message`.
    fn alerts(&self) -> Vec<String> {
        let bodies: Vec<_> = self.hook.requests().iter().map(|request| request.json()).collect();
        let alerts = bodies.iter().flat_map(|body| body["alerts"].as_array().unwrap());
        let line = |it: &Value| {
            format!("{} {}: {}", text(&it["reason"]), text(&it["check_id"]), text(&it["message"]))
        };
        alerts.map(line).collect()
    }

    /// Waits for the alerts that start so, and fails if there are others.
    #[track_caller]
    fn has_alerts(&self, starts: &[&str]) {
        wait_until("the alerts come", || self.alerts().len() >= starts.len());
        let alerts = self.alerts();
        let fit = alerts.iter().zip(starts).all(|(alert, start)| alert.starts_with(start));
        assert!(fit && alerts.len() == starts.len(), "{alerts:#?}");
    }

    /// The daemon, and its URL.
    fn serve(&self) -> (Running, String) {
        let daemon = self.cli("serve --listen 127.0.0.1:0").start();
        wait_until("it listens", || daemon.stderr().contains('\n'));
        let log = daemon.stderr();
        let url = log.lines().find_map(|line| line.strip_prefix("Listening on "));
        (daemon, url.unwrap_or_else(|| panic!("{log}")).into())
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn refuse() -> String {
    format!("echo 'Fetching the news' >&2; echo '{REFUSED}'; exit 1")
}
