//! `setup` and the saved variables. Every scheduler that it can find here is the test's own.

#![cfg(target_os = "linux")]

mod from_the_wheel;
mod keys;
mod plan;
mod readme;
mod saved_env;
mod services;

use std::{
    collections::BTreeMap,
    fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use health_testkit::{Finished, MockServer, Reply, Run, Running, Sandbox, wait_until};
use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_agent-health");
const FAKES: [(&str, &str); 4] = [
    ("crontab", include_str!("fakes/crontab")),
    ("launchctl", include_str!("fakes/launchctl")),
    ("loginctl", include_str!("fakes/loginctl")),
    ("systemctl", include_str!("fakes/systemctl")),
];
/// The rest of an MCP server that has one tool.
const SERVE_MCP: &str = concat!("exec '", env!("CARGO_BIN_EXE_agent-health"), "' mcp serve");

struct Machine {
    sandbox: Sandbox,
    phone: MockServer,
    /// Only looks like one. The tests start its rounds.
    _cron_daemon: Running,
}

impl Machine {
    /// One that has cron and no systemd.
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("fakes/service.sh", include_str!("fakes/service.sh"));
        for (name, script) in FAKES {
            sandbox.script(format!("bin/{name}"), script);
        }
        let _cron_daemon = sandbox.command("sleep").arg0("crond").arg("1200").start();
        let phone = MockServer::start(|_| Reply::json(200, json!({"id": "1"})));
        Self { sandbox, phone, _cron_daemon }
    }

    /// A program, in a shell whose `PATH` has more than a scheduler's.
    fn shell(&self, program: impl AsRef<Path>) -> Command {
        let mut command = self.sandbox.command(program.as_ref());
        command.env("PATH", format!("{}:/usr/bin:/bin", self.sandbox.path("bin").display()));
        command
    }

    fn cli(&self, words: &str) -> Command {
        let mut command = self.shell(BINARY);
        command.args(words.split(' '));
        command
    }

    fn setup(&self, words: &str) -> Command {
        self.cli(format!("setup --ntfy {} {words}", self.topic()).trim_end())
    }

    fn topic(&self) -> String {
        format!("{}/plum-orchard", self.phone.url())
    }

    fn messages(&self) -> Vec<String> {
        self.phone.requests().into_iter().map(|request| request.body).collect()
    }

    /// Gives Claude Code servers that are found on `PATH`, and run a line of shell before they serve.
    fn servers(&self, servers: &[(&str, &str)]) {
        let mut entries = json!({});
        for (name, line) in servers {
            self.sandbox.script(format!("bin/{name}"), &format!("{line}\n{SERVE_MCP}"));
            entries[name] = json!({"command": name});
        }
        self.sandbox.write(".claude.json", json!({"mcpServers": entries}).to_string());
    }

    /// Runs the crontab's last line as cron would, from another folder and with another `HOME`.
    fn cron_round(&self) -> Finished {
        let table = self.sandbox.read("fakes/table");
        let line = table.lines().last().unwrap().splitn(6, ' ').last().unwrap();
        let mut sh = self.sandbox.command("/bin/sh");
        sh.env("HOME", self.sandbox.work()).args(["-c", line]).run().exits(0)
    }

    /// Every file and folder in the home, but for agent-health's state and log, and the fakes' own.
    fn files(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let (mut files, mut folders) = (BTreeMap::new(), vec![self.sandbox.home().to_owned()]);
        let left_out = ["fakes", ".agent-health/state", ".agent-health/health", ".cache"];
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                if !left_out.iter().any(|name| path == self.sandbox.path(name)) {
                    folders.extend(path.is_dir().then(|| path.clone()));
                    files.insert(path.clone(), fs::read(path).ok());
                }
            }
        }
        files.remove(&self.sandbox.path(".agent-health"));
        files
    }

    #[track_caller]
    fn has_files(&self, expected: &BTreeMap<PathBuf, Option<Vec<u8>>>) {
        let now = self.files();
        let paths = now.keys().chain(expected.keys());
        let changed: Vec<_> = paths.filter(|path| now.get(*path) != expected.get(*path)).collect();
        assert!(changed.is_empty(), "{changed:#?}");
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.shell("sh").args(["-c", ". ~/fakes/service.sh; stop"]).run();
    }
}

#[track_caller]
fn says(run: &Finished, words: &str) {
    assert!(run.stdout.contains(words) || run.stderr.contains(words), "no {words:?} in {run:#?}");
}
