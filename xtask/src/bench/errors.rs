//! The error log: appends and the tail beside pocketpaw's store, and search beside ripgrep.

use std::{fs, io::Write, path::Path, process::Command};

use anyhow::Result;
use health_testkit::{Sandbox, workspace_root};
use serde_json::json;

use super::harness::{Bench, Figure, Goal, in_turns, peak_mib, reported, wall_ms};

const APPENDS: usize = 20_000;
const LOG_MB: usize = 60;
/// Neither is in the log. The second starts like a quarter of its messages.
const SEARCHES: [&str; 2] = ["quota exhausted", "connection reset"];

const TRACEBACK: &str = r#"Traceback (most recent call last):
  File "/srv/agent/loop.py", line 212, in run_turn
    reply = await self.backend.complete(messages)
  File "/srv/agent/backend.py", line 88, in complete
    raise StatusError(response)
"#;

/// Source, message and traceback. They give the redactor work: a key, a URL, the word "token".
fn samples() -> String {
    json!([
        ["llm", "Error code: 401 - invalid x-api-key sk-ant-api03-0123456789abcdef", TRACEBACK],
        ["mcp", "Connection refused by http://127.0.0.1:8931/mcp", ""],
        ["agent.loop", "The prompt is too long: 201344 tokens > 200000 maximum", TRACEBACK],
        ["tools.files", "No such file or directory: 'notes/résumé.md'", ""],
    ])
    .to_string()
}

pub(super) fn run(bench: &Bench) -> Result<Vec<Figure>> {
    let sandbox = Sandbox::new();
    let driver = bench.driver("health-store", "errors")?;
    let (python, ripgrep) = (bench.tool("pocketpaw", "python")?, bench.tool("ripgrep", "rg")?);
    let measure = |mut side: Command, job: &str, log: &Path, count: usize| {
        reported(side.arg(job).arg(log).arg(count.to_string()).arg(samples()))
    };
    let ours = || sandbox.command(&driver);
    let peer = || {
        let mut python = sandbox.command(&python);
        python.arg(workspace_root().join("xtask/src/bench/errors.py"));
        python
    };

    let appends = APPENDS * bench.scale;
    let append = |side| {
        let scratch = Sandbox::new();
        measure(side, "append", &scratch.path("errors.jsonl"), appends)
    };
    let mut figures = vec![Figure {
        what: format!("Append {appends} errors"),
        unit: "a second",
        peer: "pocketpaw",
        values: in_turns(5, || append(ours()), || append(peer()))?,
        goal: Goal::TimesMore(5.0),
    }];

    // One file that pocketpaw wrote, since it reads no rotated ones.
    let megabytes = LOG_MB * bench.scale;
    let log = sandbox.write(".agent-health/health/errors.jsonl", "");
    measure(peer(), "append", &log, APPENDS)?;
    repeat_to_size(&log, megabytes * 1_000_000)?;
    for (which, reads) in [("first read of a process", 1), ("mean of 10 reads", 10)] {
        let tail = |side| measure(side, "tail", &log, reads);
        figures.push(Figure {
            what: format!("Newest 20 of {megabytes} MB, {which}"),
            unit: "ms",
            peer: "pocketpaw",
            values: in_turns(3, || tail(ours()), || tail(peer()))?,
            goal: Goal::TimesLess(200.0),
        });
    }

    let binary = bench.binary()?;
    let search = |text: &str| {
        let mut command = sandbox.command(&binary);
        command.args(["errors", "--json", "--search", text]);
        command
    };
    for text in SEARCHES {
        let grep = || wall_ms(sandbox.command(&ripgrep).args(["-iF", text]).arg(&log), 1);
        figures.push(Figure {
            what: format!("Search {megabytes} MB for \"{text}\", in vain"),
            unit: "ms",
            peer: "rg -iF",
            values: in_turns(15, || wall_ms(&mut search(text), 0), grep)?,
            goal: Goal::AtMostTimes(2.0),
        });
    }
    figures.push(Figure {
        what: format!("Memory of a search in {megabytes} MB"),
        unit: "MiB",
        peer: "limit",
        values: (peak_mib(bench, &search(SEARCHES[0]))?, 20.0),
        goal: Goal::Under,
    });
    Ok(figures)
}

fn repeat_to_size(log: &Path, size: usize) -> Result<()> {
    let content = fs::read_to_string(log)?;
    let mut file = std::io::BufWriter::new(fs::File::create(log)?);
    let (mut lines, mut written) = (content.split_inclusive('\n').cycle(), 0);
    while let Some(line) = lines.next().filter(|_| written < size) {
        file.write_all(line.as_bytes())?;
        written += line.len();
    }
    Ok(file.flush()?)
}
