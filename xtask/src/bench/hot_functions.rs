//! Lists the functions that a hook, a job and an idle daemon run, for health-cli's `build.rs`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    path::Path,
    process::Command,
    thread::sleep,
    time::Duration,
};

use anyhow::{Result, ensure};
use health_testkit::{Run, Sandbox, Signal, wait_until, workspace_root};
use serde_json::json;

use super::harness::Bench;

const LIST: &str = "crates/health-cli/hot-functions.txt";
const HEADER: &str = "# Written by `cargo xtask hot-functions`, and read by build.rs.\n";

type Workload = fn(&Sandbox, &dyn Fn() -> Command) -> Result<()>;

const WORKLOADS: [Workload; 3] = [hooks, jobs, idle_daemon];

pub(crate) fn write() -> Result<()> {
    let bench = Bench { scale: 1 };
    // Valgrind cannot name the functions that the old list would move out of `.text`.
    fs::write(workspace_root().join(LIST), HEADER)?;
    let binary = bench.binary_with_symbols()?;
    // Debian's is a script, which looks for the program beside its own name.
    let valgrind = bench.tool("valgrind", "valgrind")?.canonicalize()?;
    let mut users = BTreeMap::<_, [bool; WORKLOADS.len()]>::new();
    for (index, workload) in WORKLOADS.iter().enumerate() {
        let (sandbox, profiles) = (Sandbox::new(), Sandbox::new());
        workload(&sandbox, &|| {
            let mut command = sandbox.command(&valgrind);
            command.args(["--tool=callgrind", "--demangle=no", "--compress-strings=no", "--quiet"]);
            command.arg(format!("--callgrind-out-file={}/%p", profiles.home().display()));
            command.arg(&binary);
            command
        })?;
        let mut names = BTreeSet::new();
        for profile in fs::read_dir(profiles.home())? {
            names.extend(functions_of(&binary, &fs::read_to_string(profile?.path())?));
        }
        ensure!(!names.is_empty(), "workload {index} ran no function of {}", binary.display());
        names.into_iter().for_each(|name| users.entry(name).or_default()[index] = true);
    }
    // Those that the same workloads use stay together.
    let sorted: BTreeSet<_> = users.into_iter().map(|(name, users)| (users, name)).collect();
    let lines: String = sorted.iter().map(|(_, name)| format!("{name}\n")).collect();
    fs::write(workspace_root().join(LIST), format!("{HEADER}{lines}"))?;
    println!("{LIST} has {} functions", sorted.len());
    Ok(())
}

fn hooks(sandbox: &Sandbox, cli: &dyn Fn() -> Command) -> Result<()> {
    sandbox.settings("[server]\ntoken = 'open-sesame'\n[[checks]]\nid = 'a'\ncommand = ['false']");
    sandbox.write(".agent-health/env", "PATH=/usr/bin:/bin\n");
    // Not under the profiler, which is the program of `cli`.
    sandbox.command(cli().get_args().last().unwrap_or_default()).arg("doctor").run();
    super::saved::settle();
    for name in ["UserPromptSubmit", "PostToolUse", "PostToolUseFailure"] {
        let event = json!({
            "hook_event_name": name, "session_id": "a", "tool_name": "Bash", "error": "Exit code 2",
            "tool_input": { "command": "make" }, "tool_response": { "stdout": "Done" },
        });
        let event = File::open(sandbox.write(name, event.to_string()))?;
        cli().args(["hook", "claude-code"]).stdin(event).run().exits(0);
    }
    Ok(())
}

fn jobs(_: &Sandbox, cli: &dyn Fn() -> Command) -> Result<()> {
    // The second run reads what the first has saved.
    for program in ["true", "echo"] {
        cli().args(["job", "a", "--every", "1h", "--", program]).run().exits(0);
    }
    Ok(())
}

fn idle_daemon(sandbox: &Sandbox, cli: &dyn Fn() -> Command) -> Result<()> {
    sandbox.write(".pocketpaw/config.json", "{}");
    sandbox.settings("");
    let mut daemon = cli().args(["serve", "--listen", "127.0.0.1:0"]).start();
    wait_until("the first round ends", || sandbox.path(".agent-health/state/report.json").exists());
    sleep(Duration::from_secs(10));
    daemon.signal(Signal::TERM);
    daemon.wait();
    Ok(())
}

/// The functions of `binary` in a callgrind profile, as patterns that leave out Rust's hashes.
fn functions_of(binary: &Path, profile: &str) -> Vec<String> {
    let (mut is_ours, mut names) = (false, Vec::new());
    for (key, value) in profile.lines().filter_map(|line| line.split_once('=')) {
        // A quote marks the depth of a recursion.
        let name = value.split('\'').next().unwrap_or_default();
        match key {
            "ob" => is_ours = Path::new(value) == binary,
            "fn" if is_ours && name.starts_with('_') => names.push(without_hash(name)),
            _ => {}
        }
    }
    names
}

fn without_hash(symbol: &str) -> String {
    let is_hash = |rest: &str| rest.as_bytes().get(16) == Some(&b'E');
    match symbol.rsplit_once("17h") {
        Some((path, rest)) if is_hash(rest) => format!("{path}17h*"),
        // The optimiser numbers the copies of a function.
        _ => symbol.split_once('.').map_or(symbol.into(), |(name, _)| format!("{name}*")),
    }
}
