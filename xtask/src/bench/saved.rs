//! Fills a home with results, for the suites that read them.

use std::{thread::sleep, time::Duration};

use anyhow::{Result, ensure};
use health_testkit::{Run, Sandbox};
use serde_json::Value;

use super::harness::Bench;

/// Declares so many checks in the settings, of which two fail, and runs them and so many jobs.
pub(super) fn fill(bench: &Bench, sandbox: &Sandbox, checks: usize, jobs: usize) -> Result<()> {
    let (binary, program) = (bench.binary()?, which::which("true")?);
    let check =
        |n| format!("[[checks]]\nid = 'check_{n}'\ncommand = ['test', '{n}', '-gt', '1']\n");
    let declared: String = (0..checks).map(check).collect();
    sandbox.settings(format!("[server]\ntoken = 'open-sesame'\n{declared}"));
    sandbox.write(".agent-health/env", "PATH=/usr/bin:/bin\nSERVICE_TOKEN=plum-orchard\n");
    for n in 0..jobs {
        let mut job = sandbox.command(&binary);
        job.args(["job", &format!("job-{n}"), "--every", "1d", "--"]).arg(&program).run().exits(0);
    }
    sandbox.command(&binary).arg("doctor").run();
    let status = sandbox.command(&binary).args(["status", "--json"]).run();
    let saved = serde_json::from_str::<Value>(&status.stdout)?["check_count"].as_u64();
    ensure!(saved >= Some((checks + jobs) as u64), "only {saved:?} results were saved");
    settle();
    Ok(())
}

/// Waits until the results are old enough for their issues to be cached.
pub(super) fn settle() {
    sleep(Duration::from_secs(3));
}
