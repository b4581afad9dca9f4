//! The ten startup checks, a process each time, beside pocketpaw's.

use anyhow::Result;
use health_testkit::{Run, Sandbox, workspace_root};

use super::harness::{Bench, Figure, Goal, in_turns, wall_ms};

const SESSION_FILES: usize = 100;
const SAVE_SETTINGS: &str =
    "import pocketpaw.config as c; c.Settings(anthropic_api_key='sk-ant-api03-0123456789').save()";

pub(super) fn run(bench: &Bench) -> Result<Vec<Figure>> {
    let (binary, python) = (bench.binary()?, bench.tool("pocketpaw", "python")?);
    let sandbox = Sandbox::new();
    sandbox.command(&python).args(["-c", SAVE_SETTINGS]).run().exits(0);
    sandbox.settings(format!("[app]\npython = {python:?}"));
    let files = SESSION_FILES * bench.scale;
    for number in 0..files {
        sandbox.write(format!(".pocketpaw/memory/sessions/{number}.json"), "[]");
    }

    let script = workspace_root().join("xtask/src/bench/doctor.py");
    let ours = || wall_ms(sandbox.command(&binary).args(["doctor", "--offline"]), 0);
    let peer = || wall_ms(sandbox.command(&python).arg(&script), 0);
    Ok(vec![Figure {
        what: format!("Ten startup checks on a folder of {files} files, one process"),
        unit: "ms",
        peer: "pocketpaw",
        values: in_turns(11, ours, peer)?,
        goal: Goal::TimesLess(25.0),
    }])
}
