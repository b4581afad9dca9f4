//! A hook beside starting `true`, with the daemon down and up.

use std::{fs::File, path::Path, process::Command};

use anyhow::{Result, ensure};
use health_testkit::{Run, Sandbox, wait_until};
use serde_json::json;

use super::{
    harness::{Bench, Figure, Goal, in_turns, wall_ms},
    saved,
};

const CHECKS: usize = 20;
const JOBS: usize = 10;
const TOOL_OUTPUT_BYTES: usize = 4_000;
const ROUNDS: usize = 300;
const CALLS_UNTIL_LOOP: usize = 20;

pub(super) fn run(bench: &Bench) -> Result<Vec<Figure>> {
    let (sandbox, binary, peer) = (Sandbox::new(), bench.binary()?, which::which("true")?);
    let health = || sandbox.command(&binary);
    let (checks, jobs) = (CHECKS * bench.scale, JOBS * bench.scale);
    saved::fill(bench, &sandbox, checks, jobs)?;

    let output = "A line of output\n".repeat(TOOL_OUTPUT_BYTES * bench.scale / 17);
    let events = [
        ("a prompt", json!({"hook_event_name": "UserPromptSubmit", "prompt": "Fix the build"})),
        ("a tool", json!({"hook_event_name": "PostToolUse", "tool_response": {"stdout": output}})),
        ("a failure", json!({"hook_event_name": "PostToolUseFailure", "error": "Exit code 2"})),
    ];
    let events = events.map(|(what, mut event)| {
        event["session_id"] = "bench".into();
        event["tool_name"] = "Bash".into();
        event["tool_input"]["command"] = "make".into();
        (what, sandbox.write(what, event.to_string()))
    });
    let hook = || {
        let mut hook = health();
        hook.args(["hook", "claude-code"]);
        hook
    };
    // A hook exits 0 whatever happens, so its work is checked by what it leaves.
    let first = hook().stdin(File::open(&events[0].1)?).run();
    ensure!(first.stdout.contains("check_0"), "the hook gave no block: {first:?}");

    let time = |mut command: Command, event: &Path| wall_ms(command.stdin(File::open(event)?), 0);
    let measure = |daemon: &str| -> Result<Vec<_>> {
        let figures = events.iter().map(|(what, event)| {
            // The same event again and again becomes a loop, which changes the results once.
            (0..CALLS_UNTIL_LOOP).try_for_each(|_| time(hook(), event).map(drop))?;
            saved::settle();
            let (ours, peer) = (|| time(hook(), event), || time(sandbox.command(&peer), event));
            Ok(Figure {
                what: format!("Hook after {what}, {checks} checks, {jobs} jobs, daemon {daemon}"),
                unit: "ms",
                peer: "true",
                values: in_turns(ROUNDS, ours, peer)?,
                goal: Goal::AtMostTimes(3.0),
            })
        });
        figures.collect()
    };
    let mut figures = measure("down")?;
    let logged = sandbox.read(".agent-health/health/errors.jsonl").lines().count();
    ensure!(logged > ROUNDS, "the hooks logged only {logged} failures");

    let _daemon = health().args(["serve", "--listen", "127.0.0.1:0"]).start();
    wait_until("the daemon listens", || sandbox.path(".agent-health/state/daemon.json").exists());
    figures.extend(measure("up")?);
    let team = health().args(["team", "claude-code"]).run();
    ensure!(team.stdout.contains("looping"), "the daemon got no beats: {team:?}");
    Ok(figures)
}
