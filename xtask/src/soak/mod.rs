//! Puts the real binary through faults. `docs/soak.md` says what each scenario asserts.

mod clock;
mod commands;
mod daemon;
mod disks;
mod floods;
mod hostile;
mod kills;
mod load;
mod nats;
mod odd_files;
mod receiver;
mod rig;
mod secrets;
mod writers;

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use health_testkit::Sandbox;
use serde_json::Value;

use crate::{
    shell::{cargo, command, read, run as run_program},
    tools,
};

#[derive(Default, clap::Args)]
pub(crate) struct Options {
    /// Which ones; by default all
    #[arg(value_parser = SCENARIOS.map(|scenario| scenario.name))]
    names: Vec<String>,
    /// Fewer kills and seconds, as in CI
    #[arg(long)]
    short: bool,
    /// Decides the moments of the kills
    #[arg(long, default_value_t)]
    seed: u64,
    /// The program to try, in place of the debug build
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// This process has a mount namespace of its own
    #[arg(long, hide = true)]
    unshared: bool,
}

impl Options {
    pub(crate) fn short() -> Self {
        Self { short: true, ..Self::default() }
    }
}

/// What a scenario needs of the machine, beyond Linux and Python.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Nothing,
    Mounts,
    Tool(&'static str),
}

#[derive(Clone, Copy)]
struct Scenario {
    name: &'static str,
    need: Need,
    /// Returns its figures.
    run: fn(&Soak) -> Result<String>,
}

const SCENARIOS: [Scenario; 17] = [
    Scenario { name: "kill-writers", need: Need::Nothing, run: kills::writers },
    Scenario { name: "kill-daemon", need: Need::Nothing, run: kills::daemon },
    Scenario { name: "kill-watchdog", need: Need::Nothing, run: kills::watchdog },
    Scenario { name: "kill-jobs", need: Need::Nothing, run: writers::kills::commands },
    Scenario { name: "kill-api", need: Need::Nothing, run: writers::kills::daemon },
    Scenario { name: "kill-edits", need: Need::Nothing, run: writers::kills::edits },
    Scenario { name: "orphans", need: Need::Nothing, run: kills::orphans },
    Scenario { name: "full-disk", need: Need::Mounts, run: disks::full },
    Scenario { name: "nearly-full", need: Need::Mounts, run: writers::disk::nearly_full },
    Scenario { name: "read-only", need: Need::Mounts, run: disks::read_only },
    Scenario { name: "deleted-home", need: Need::Nothing, run: disks::deleted_home },
    Scenario { name: "clock", need: Need::Tool("faketime"), run: clock::jumps },
    Scenario { name: "clock-writers", need: Need::Tool("faketime"), run: writers::clock::jumps },
    Scenario { name: "odd-files", need: Need::Tool("nats"), run: odd_files::everywhere },
    Scenario { name: "floods", need: Need::Nothing, run: floods::all },
    Scenario { name: "secrets", need: Need::Tool("nats"), run: secrets::planted },
    Scenario { name: "load", need: Need::Tool("nats"), run: load::steady },
];

/// Past this, every wait of a scenario fails.
const LONGEST_SCENARIO: Duration = Duration::from_secs(15 * 60);
const UNSHARE: [&str; 2] = ["--map-root-user", "--mount"];

/// What a scenario is given.
struct Soak {
    binary: PathBuf,
    short: bool,
    seed: u64,
    deadline: Instant,
}

impl Soak {
    fn size<T>(&self, short: T, full: T) -> T {
        if self.short { short } else { full }
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let scratch = Sandbox::new();
    // A build that replaces the binary meanwhile must not change what is tried.
    let binary = scratch.path("agent-health");
    fs::copy(options.binary.clone().map_or_else(debug_build, Ok)?, &binary)?;

    let is_chosen = |it: &&Scenario| {
        options.names.is_empty() || options.names.iter().any(|name| name == it.name)
    };
    let mut failed = Vec::new();
    for scenario in SCENARIOS.iter().filter(is_chosen) {
        let (name, start) = (scenario.name, Instant::now());
        if let Err(lack) = scenario.need.meet() {
            println!("FAILED  {name}, which cannot run here: {lack:#}");
            failed.push(name);
            continue;
        }
        if scenario.need == Need::Mounts && !options.unshared {
            failed.extend(run_unshared(name, &binary, options).is_err().then_some(name));
            continue;
        }
        let (short, seed, deadline) = (options.short, options.seed, start + LONGEST_SCENARIO);
        let outcome = (scenario.run)(&Soak { binary: binary.clone(), short, seed, deadline });
        let seconds = start.elapsed().as_secs();
        match outcome {
            Ok(figures) => println!("ok      {name} ({seconds}s): {figures}"),
            Err(error) => {
                println!("FAILED  {name} ({seconds}s): {error:#}");
                failed.push(name);
            }
        }
    }
    ensure!(failed.is_empty(), "failed with seed {}: {}", options.seed, failed.join(", "));
    Ok(())
}

impl Need {
    fn meet(self) -> Result<()> {
        ensure!(Path::new("/proc/self/status").exists(), "there is no /proc");
        match self {
            Self::Nothing => Ok(()),
            Self::Tool(name) => tools::setup(&[name.into()]),
            Self::Mounts => {
                let (place, mount) = (Sandbox::new(), ["mount", "-t", "tmpfs", "tmpfs"]);
                run_program(command("unshare").args(UNSHARE).args(mount).arg(place.home()))
            }
        }
    }
}

/// Runs one scenario where its mounts are seen by nobody else, and end with it.
fn run_unshared(name: &str, binary: &Path, options: &Options) -> Result<()> {
    let mut unshare = command("unshare");
    unshare.args(UNSHARE).arg(std::env::current_exe()?);
    unshare.args(["soak", name, "--unshared", "--binary"]).arg(binary);
    run_program(unshare.args(options.short.then_some("--short")))
}

fn debug_build() -> Result<PathBuf> {
    let build = "build --quiet --message-format=json-render-diagnostics --package health-cli";
    let executable =
        |line| Some(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?.into());
    read(&mut cargo(build))?.lines().rev().find_map(executable).context("nothing was built")
}

/// A check that cannot fail proves nothing, so each is also given a fault that it must notice.
fn must_notice<T>(fault: &str, check: Result<T>) -> Result<()> {
    if check.is_ok() {
        bail!("the scenario itself is broken: it did not notice {fault}");
    }
    Ok(())
}

/// Fails with all of the faults, so that one run shows them all.
fn none_of(faults: &[String]) -> Result<()> {
    ensure!(faults.is_empty(), "\n  {}", faults.join("\n  "));
    Ok(())
}
