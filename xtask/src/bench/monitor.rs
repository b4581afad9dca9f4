//! Team liveness: one check beside agent-teams, the memory of a member, and the rate of beats.

use std::process::Command;

use anyhow::Result;
use health_testkit::{Sandbox, workspace_root};

use super::harness::{Bench, Figure, Goal, in_turns, peak_mib, reported};

const MEMBERS: usize = 100_000;

pub(super) fn run(bench: &Bench) -> Result<Vec<Figure>> {
    let sandbox = Sandbox::new();
    let driver = bench.driver("health-monitor", "monitor")?;
    let python = bench.tool("agent_teams", "python")?;
    let ours = |job: &str, members: usize| {
        let mut command = sandbox.command(&driver);
        command.arg(job).arg(members.to_string());
        command
    };
    let peer = |job: &str, members: usize| -> Command {
        let mut command = sandbox.command(&python);
        command.arg(workspace_root().join("xtask/src/bench/monitor.py"));
        command.arg(job).arg(members.to_string());
        command
    };

    let members = MEMBERS * bench.scale;
    let mut figures = Vec::new();
    for (job, which, times) in
        [("check", "all healthy", 10.0), ("check-all-stale", "all turning stale", 10.0)]
    {
        let measure = |side: &dyn Fn(&str, usize) -> Command| reported(&mut side(job, members));
        figures.push(Figure {
            what: format!("One check of {members} members, {which}"),
            unit: "ms",
            peer: "agent-teams",
            values: in_turns(3, || measure(&ours), || measure(&peer))?,
            goal: Goal::TimesLess(times),
        });
    }

    let nanos_each = |members| Ok(reported(&mut ours("check", members))? * 1e6 / members as f64);
    figures.push(Figure {
        what: format!("A check of {} members, for each", members * 10),
        unit: "ns",
        peer: "at a tenth of the size",
        values: in_turns(3, || nanos_each(members * 10), || nanos_each(members))?,
        goal: Goal::AtMostTimes(3.0),
    });

    let mib = peak_mib(bench, &ours("hold", members))? - peak_mib(bench, &ours("hold", 0))?;
    figures.push(Figure {
        what: format!("Peak memory of {members} members, for each"),
        unit: "bytes",
        peer: "limit",
        values: (mib * f64::from(1 << 20) / members as f64, 400.0),
        goal: Goal::Under,
    });
    figures.push(Figure {
        what: format!("Beats of {members} members, on one thread"),
        unit: "a second",
        peer: "the daemon's goal",
        values: (reported(&mut ours("beat", members))?, 45_000.0),
        goal: Goal::TimesMore(10.0),
    });
    Ok(figures)
}
