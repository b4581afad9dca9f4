//! `status` and `prompt` beside starting `true`, with many results and a long history.

use std::fs;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, TimeDelta, Utc};
use health_testkit::{Run, Sandbox};
use serde_json::{Value, json};

use super::{
    harness::{Bench, Figure, Goal, in_turns, wall_ms},
    saved,
};

const CHECKS: usize = 20;
const JOBS: usize = 180;
const HISTORY_DAYS: i64 = 8;
const ROUNDS: usize = 200;

pub(super) fn run(bench: &Bench) -> Result<Vec<Figure>> {
    let (sandbox, binary, peer) = (Sandbox::new(), bench.binary()?, which::which("true")?);
    let (checks, jobs) = (CHECKS * bench.scale, JOBS * bench.scale);
    saved::fill(bench, &sandbox, checks, jobs)?;
    lengthen_history(&sandbox)?;
    let history = sandbox.command(&binary).args(["history", "check_2"]).run();
    ensure!(history.stdout.lines().count() > 8, "there is no history: {history:?}");

    let measure = |(command, code, cache): (&str, _, &str), is_cached: bool| {
        let ours = || {
            if !is_cached {
                fs::remove_file(sandbox.path(".agent-health/state").join(cache))?;
            }
            wall_ms(sandbox.command(&binary).arg(command), code)
        };
        let when = if is_cached { "" } else { ", first after a change" };
        Ok(Figure {
            what: format!("`{command}`, {} results and 8 days of history{when}", checks + jobs),
            unit: "ms",
            peer: "true",
            values: in_turns(ROUNDS, ours, || wall_ms(&mut sandbox.command(&peer), 0))?,
            goal: Goal::AtMostTimes(10.0),
        })
    };
    let commands = [("status", 1, "report.cache"), ("prompt", 0, "issues.cache")];
    commands.into_iter().flat_map(|it| [measure(it, true), measure(it, false)]).collect()
}

/// Gives each check an earlier past, in which it failed for one hour of each day.
fn lengthen_history(sandbox: &Sandbox) -> Result<()> {
    let path = ".agent-health/state/history.json";
    let mut history: Value = serde_json::from_str(&sandbox.read(path))?;
    let now: DateTime<Utc> = serde_json::from_value(history["data"]["watched"].clone())?;
    let starts = (1..=HISTORY_DAYS).rev().map(|days| now - TimeDelta::days(days));
    let incident = |start| {
        [json!([start, "critical", "It is down"]), json!([start + TimeDelta::hours(1), "ok"])]
    };
    let past: Vec<_> = starts.flat_map(incident).collect();
    for check in history["data"]["checks"].as_object_mut().context("no checks")?.values_mut() {
        check["changes"].as_array_mut().context("no changes")?.splice(..0, past.clone());
    }
    sandbox.write(path, history.to_string());
    Ok(())
}
