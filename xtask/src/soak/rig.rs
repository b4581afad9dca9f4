//! The product in a sandbox: runs that cannot hang, and what they leave behind.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use health_testkit::{Finished, Run, Running, Sandbox, Signal, workspace_root};
use rustix::process::{Pid, kill_process};
use serde_json::{Value, json};

use super::Soak;

/// Far more than anything takes on a busy machine. What takes longer hangs.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
pub(super) const SETTINGS: &str = ".agent-health/config.toml";
pub(super) const LOG: &str = ".agent-health/health/errors.jsonl";
pub(super) const STATE: &str = ".agent-health/state";

pub(super) struct Rig<'a> {
    pub(super) soak: &'a Soak,
    pub(super) sandbox: Sandbox,
    /// Given to every command, beside `HOME` and `PATH`.
    pub(super) vars: Vec<(String, String)>,
    pub(super) patience: Duration,
}

impl<'a> Rig<'a> {
    pub(super) fn new(soak: &'a Soak) -> Self {
        Self { soak, sandbox: Sandbox::new(), vars: Vec::new(), patience: PATIENCE }
    }

    pub(super) fn set_var(&mut self, name: &str, value: impl Into<String>) {
        self.vars.push((name.into(), value.into()));
    }

    /// Writes the settings. Port 0 keeps every command away from a daemon that is not ours.
    pub(super) fn settings(&self, toml: &str) {
        self.sandbox.settings(format!("{toml}\n[server]\nlisten = '127.0.0.1:0'\n"));
    }

    /// Gives Cursor these MCP servers.
    pub(super) fn servers(&self, servers: Value) {
        self.sandbox.write(".cursor/mcp.json", json!({ "mcpServers": servers }).to_string());
    }

    pub(super) fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = self.sandbox.command(&self.soak.binary);
        if !self.sandbox.path(SETTINGS).is_file() {
            // The default address could be that of somebody's real daemon.
            command.env("AGENT_HEALTH_URL", "http://127.0.0.1:0");
        }
        command.args(args).envs(self.vars.iter().cloned());
        command
    }

    /// Runs the product with arguments that hold no spaces.
    pub(super) fn run(&self, args: &str) -> Result<Finished> {
        self.finish(self.command(args.split(' ')).start()).with_context(|| format!("`{args}`"))
    }

    /// Waits for the end of a run, which must come and must be no panic.
    pub(super) fn finish(&self, mut running: Running) -> Result<Finished> {
        self.wait_for("it ends", || Ok(running.has_ended()))?;
        let finished = running.wait();
        ensure!(!finished.stderr.contains("panicked at"), "it panicked: {}", finished.stderr);
        Ok(finished)
    }

    pub(super) fn wait_for(
        &self,
        what: &str,
        mut happened: impl FnMut() -> Result<bool>,
    ) -> Result<()> {
        let start = Instant::now();
        loop {
            ensure!(Instant::now() < self.soak.deadline, "the scenario is out of time");
            if happened()? {
                return Ok(());
            }
            ensure!(start.elapsed() < self.patience, "gave up waiting until {what}");
            sleep(
                (start.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(50)),
            );
        }
    }

    /// The processes that have written their id to `~/pids`.
    pub(super) fn started(&self) -> Vec<u32> {
        let pids = fs::read_to_string(self.sandbox.path("pids")).unwrap_or_default();
        pids.lines().filter_map(|line| line.parse().ok()).collect()
    }

    /// Those of them that still run. An id can be used again, but not in this sandbox.
    fn survivors(&self) -> Vec<u32> {
        let is_ours = |cwd: PathBuf| {
            cwd.starts_with(self.sandbox.home()) || cwd.starts_with(self.sandbox.work())
        };
        let runs = |pid: &u32| fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(is_ours);
        self.started().into_iter().filter(runs).collect()
    }

    /// Whether our copy of the product runs, perhaps with no parent left.
    pub(super) fn is_busy(&self) -> bool {
        let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
        let mut programs = processes.filter_map(|it| fs::read_link(it.path().join("exe")).ok());
        programs.any(|program| program == self.soak.binary)
    }

    pub(super) fn no_process_is_left(&self) -> Result<()> {
        let gone = self.wait_for("no process is left", || Ok(self.survivors().is_empty()));
        self.kill_survivors();
        gone
    }

    fn kill_survivors(&self) {
        for pid in self.survivors().into_iter().filter_map(|pid| Pid::from_raw(pid as i32)) {
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}

impl Drop for Rig<'_> {
    fn drop(&mut self) {
        self.kill_survivors();
    }
}

/// The command line of a stdio server that behaves as `mode` says, and writes to `~/pids`.
pub(super) fn scripted(mode: &str) -> [String; 4] {
    let script = workspace_root().join("crates/health-mcp/tests/servers/scripted.py");
    ["python3".into(), "-S".into(), script.display().to_string(), mode.into()]
}

/// The same, as an entry of an MCP config.
pub(super) fn scripted_entry(mode: &str) -> Value {
    let [command, args @ ..] = scripted(mode);
    json!({ "command": command, "args": args })
}

/// Everything below a folder, at any depth.
pub(super) fn walk(dir: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(dir).min_depth(1).sort_by_file_name();
    entries.into_iter().flatten().map(walkdir::DirEntry::into_path).collect()
}
