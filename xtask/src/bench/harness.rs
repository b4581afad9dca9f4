//! What every suite shares: release builds, timing in turns, and rows of the table.

use std::{
    fmt,
    path::PathBuf,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{
    shell::{cargo, read},
    tools::Tool,
};

pub(super) struct Bench {
    /// The size of the workload, as a multiple of the usual one.
    pub(super) scale: usize,
}

impl Bench {
    /// The release build of `agent-health`.
    pub(super) fn binary(&self) -> Result<PathBuf> {
        build("build --package health-cli --bin agent-health")
    }

    /// The same, for a profiler.
    pub(super) fn binary_with_symbols(&self) -> Result<PathBuf> {
        build("rustc --package health-cli --bin agent-health -- -Cstrip=none")
    }

    /// The release build of a program in a crate's `benches/`.
    pub(super) fn driver(&self, package: &str, name: &str) -> Result<PathBuf> {
        build(&format!("build --package {package} --bench {name}"))
    }

    /// A program of the tool in `tests/tools/<name>.toml`, installed if need be.
    pub(super) fn tool(&self, name: &str, program: &str) -> Result<PathBuf> {
        Ok(Tool::installed(name)?.join("bin").join(program))
    }
}

/// Runs a cargo command for a release, and returns the program that it builds.
fn build(command: &str) -> Result<PathBuf> {
    let build =
        command.replacen(' ', " --quiet --release --message-format=json-render-diagnostics ", 1);
    let executable =
        |line| Some(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?.into());
    let messages = read(&mut cargo(&build))?;
    messages
        .lines()
        .rev()
        .find_map(executable)
        .with_context(|| format!("no program from `cargo {command}`"))
}

/// Measures ours and the peer in turns, after one round to warm up, and returns the two medians.
pub(super) fn in_turns(
    rounds: usize,
    mut ours: impl FnMut() -> Result<f64>,
    mut peer: impl FnMut() -> Result<f64>,
) -> Result<(f64, f64)> {
    let samples = (0..=rounds).map(|_| Ok((ours()?, peer()?))).collect::<Result<Vec<_>>>()?;
    let (ours, peer) = samples.into_iter().skip(1).unzip();
    Ok((median(ours), median(peer)))
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples.get(samples.len() / 2).copied().unwrap_or(f64::NAN)
}

/// The milliseconds that a command takes from start to exit. It must exit with `code`.
pub(super) fn wall_ms(command: &mut Command, code: i32) -> Result<f64> {
    let start = Instant::now();
    let status = command.stdout(Stdio::null()).status()?;
    let elapsed = start.elapsed();
    ensure!(status.code() == Some(code), "{command:?} ended with {status}, not {code}");
    Ok(elapsed.as_secs_f64() * 1e3)
}

/// The number that a driver prints, having measured itself.
pub(super) fn reported(command: &mut Command) -> Result<f64> {
    let printed = read(command)?;
    printed.trim().parse().with_context(|| format!("{command:?} printed {printed:?}"))
}

/// The most memory that a command held, in MiB, by GNU time.
pub(super) fn peak_mib(bench: &Bench, command: &Command) -> Result<f64> {
    let mut timed = Command::new(bench.tool("gnu_time", "time")?);
    timed.args(["-f", "%M"]).arg(command.get_program()).args(command.get_args()).env_clear();
    timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    timed.current_dir(command.get_current_dir().context("not a sandboxed command")?);
    let stderr = String::from_utf8(timed.stdout(Stdio::null()).output()?.stderr)?;
    Ok(stderr.lines().last().context("time printed nothing")?.parse::<f64>()? / 1024.0)
}

/// What a figure must reach.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    /// The peer's cost over ours is at least this.
    TimesLess(f64),
    /// Our rate over the peer's is at least this.
    TimesMore(f64),
    /// Our cost over the peer's is at most this.
    AtMostTimes(f64),
    /// Our figure is under the other one, which is a fixed limit.
    Under,
}

/// One row of the table.
pub(super) struct Figure {
    pub(super) what: String,
    pub(super) unit: &'static str,
    pub(super) peer: &'static str,
    /// Ours, then the peer's.
    pub(super) values: (f64, f64),
    pub(super) goal: Goal,
}

impl Figure {
    pub(super) const HEADER: &str =
        "| Measure | Ours | Peer | Ratio | Goal | Met |\n|---|---|---|---|---|---|";
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { what, unit, peer, values: (ours, theirs), goal } = self;
        let (ratio, goal, met) = match *goal {
            Goal::TimesLess(n) => (theirs / ours, format!("≥ {n}× less"), theirs / ours >= n),
            Goal::TimesMore(n) => (ours / theirs, format!("≥ {n}× more"), ours / theirs >= n),
            Goal::AtMostTimes(n) => (ours / theirs, format!("≤ {n}×"), ours / theirs <= n),
            Goal::Under => (ours / theirs, "under the limit".into(), ours < theirs),
        };
        let (ours, theirs, ratio) = (rounded(*ours), rounded(*theirs), rounded(ratio));
        let met = if met { "yes" } else { "NO" };
        write!(
            f,
            "| {what} | {ours} {unit} | {peer}: {theirs} {unit} | {ratio}× | {goal} | {met} |"
        )
    }
}

/// Three significant digits, or all before the point.
fn rounded(value: f64) -> String {
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{value:.decimals$}")
}
