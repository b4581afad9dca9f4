//! `job -- true` beside `true`, and a daemon's share of a core while it judges many jobs.

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use health_testkit::{Run, Sandbox, wait_until};

use super::harness::{Bench, Figure, Goal, in_turns, wall_ms};

const ROUNDS: usize = 300;
const JOBS: usize = 1_000;
/// It holds one round of all checks, so rounds weigh five times what they do by default.
const WATCHED: Duration = Duration::from_secs(60);
/// The unit of the times in `/proc`.
const TICKS_A_SECOND: f64 = 100.0;

pub(super) fn run(bench: &Bench) -> Result<Vec<Figure>> {
    Ok(vec![wrapper(bench)?, daemon(bench)?])
}

fn wrapper(bench: &Bench) -> Result<Figure> {
    let (sandbox, binary, peer) = (Sandbox::new(), bench.binary()?, which::which("true")?);
    let job = |name: &str| {
        wall_ms(sandbox.command(&binary).args(["job", name, "--every", "1h", "--"]).arg(&peer), 0)
    };
    (1..bench.scale).try_for_each(|n| job(&format!("other-{n}")).map(drop))?;
    let values = in_turns(ROUNDS, || job("bench"), || wall_ms(&mut sandbox.command(&peer), 0))?;
    let status = sandbox.command(&binary).arg("status").run();
    ensure!(
        status.stdout.contains("Job bench: The last run succeeded"),
        "no run was recorded: {status:?}"
    );
    let what = format!(
        "`job -- true`, among {} job{}",
        bench.scale,
        if bench.scale == 1 { "" } else { "s" }
    );
    Ok(Figure { what, unit: "ms", peer: "true", values, goal: Goal::AtMostTimes(5.0) })
}

fn daemon(bench: &Bench) -> Result<Figure> {
    let (sandbox, binary, count) = (Sandbox::new(), bench.binary()?, JOBS * bench.scale);
    let job = |n| match n % 2 {
        0 => format!("[[jobs]]\nname = 'job-{n}'\nevery = '1d'\n"),
        _ => format!("[[jobs]]\nname = 'job-{n}'\ncron = '{} 3 * * *'\ngrace = '1h'\n", n % 60),
    };
    let jobs: String = (0..count).map(job).collect();
    let late = "[[jobs]]\nname = 'late'\nevery = 30\ngrace = 1\n";
    let interval = WATCHED.as_secs();
    sandbox.settings(format!("interval = {interval}\n{jobs}"));
    sandbox.command(&binary).arg("jobs").run().exits(0);
    sandbox.settings(format!("interval = {interval}\n{jobs}{late}"));

    let daemon = sandbox.command(&binary).args(["serve", "--listen", "127.0.0.1:0"]).start();
    wait_until("the daemon listens", || sandbox.path(".agent-health/state/daemon.json").exists());
    sleep(Duration::from_secs(10));
    let (before, start) = (cpu_seconds(daemon.id())?, Instant::now());
    sleep(WATCHED);
    let share = (cpu_seconds(daemon.id())? - before) / start.elapsed().as_secs_f64();
    let alerts = sandbox.read(".agent-health/health/errors.jsonl");
    ensure!(alerts.contains("It is late"), "the daemon did not alert the job that was late");
    Ok(Figure {
        what: format!("The daemon with {count} jobs, of which one turns late"),
        unit: "% of a core",
        peer: "limit",
        values: (share * 100.0, 10.0),
        goal: Goal::Under,
    })
}

/// In user and in system mode, over all its threads.
fn cpu_seconds(pid: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let fields = stat.rsplit_once(')').context("its stat names no program")?.1.split_whitespace();
    let ticks: Result<f64, _> = fields.skip(11).take(2).map(str::parse::<f64>).sum();
    Ok(ticks? / TICKS_A_SECOND)
}
