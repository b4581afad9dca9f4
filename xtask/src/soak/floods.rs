//! Servers that say too much, too slowly, or will not stop.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use health_testkit::{Finished, Run, Running};
use serde_json::{Map, Value, json};

use super::{
    Soak,
    hostile::{self, DRIPS, FLOODS},
    must_notice,
    rig::{Rig, scripted_entry},
};
use crate::memory;

const STDIO: [&str; 7] = [
    "floods-stdout",
    "floods-stderr",
    "endless-line",
    "endless-pages",
    "drips",
    "hangs",
    "orphans",
];
/// For a run with all servers of one kind at once.
const MAX_MIB: f64 = 160.0;
const MAX_REPORT_BYTES: usize = 256 << 10;

#[derive(Default)]
struct Worst {
    mib: f64,
    time: Duration,
    servers: usize,
}

pub(super) fn all(soak: &Soak) -> Result<String> {
    let (url, timeout) = (hostile::start()?, soak.size(1, 5));
    let modes = || FLOODS.into_iter().chain(DRIPS);
    let mcp = format!("[mcp]\ntimeout = {timeout}");
    let mut worst = Worst::default();

    let servers: Map<_, _> = STDIO.iter().map(|it| (it.to_string(), scripted_entry(it))).collect();
    worst.doctor(soak, &mcp, servers, STDIO.len()).context("MCP on stdio")?;
    let remote = |mode: &str| (mode.to_owned(), json!({ "url": format!("{url}/{mode}") }));
    let servers = modes().map(remote).collect();
    worst.doctor(soak, &mcp, servers, modes().count()).context("MCP on HTTP")?;

    let provider =
        |mode| format!("[[llm]]\nname = '{mode}'\nbase_url = '{url}/{mode}'\nmodel = 'm'\n");
    let providers: String = modes().map(provider).collect();
    let settings = format!("llm_timeout = {timeout}\n{providers}");
    // A provider that answers with a list is alive, even if the list has no end.
    worst.doctor(soak, &settings, Map::new(), modes().count() - 1).context("providers")?;

    let scripts = ["yes", "yes >&2", "cat /dev/zero", "trap '' TERM; sleep 300"];
    let check = |(id, script)| {
        let command = json!(["sh", "-c", format!("{script} & echo $! >>~/pids; wait")]);
        format!("[[checks]]\nid = 'c{id}'\ntimeout = {timeout}\ncommand = {command}\n")
    };
    let checks: String = scripts.into_iter().enumerate().map(check).collect();
    worst.doctor(soak, &checks, Map::new(), scripts.len()).context("commands")?;

    // A channel's timeout is fixed, and too long for the short form.
    let slow = DRIPS.into_iter().filter(|_| !soak.short);
    let channel = |mode| format!("[[alerts.channels]]\ntype = 'webhook'\nurl = '{url}/{mode}'\n");
    let channels: Vec<_> = FLOODS.into_iter().chain(slow).map(channel).collect();
    let rig = Rig::new(soak);
    rig.settings(&channels.concat());
    worst.measure(&rig, rig.command(["alerts", "test"]).start()).context("channels")?;
    let Worst { mib, time, servers } = worst;

    let hog = "import time; held = b'x' * (200 << 20); time.sleep(20)";
    let hog = rig.sandbox.command("python3").args(["-c", hog]).start();
    must_notice("200 MiB", Worst::default().measure(&rig, hog))?;
    let servers = servers + channels.len();
    Ok(format!("{servers} servers; at worst {mib:.0} MiB and {time:.1?}; no process left"))
}

impl Worst {
    /// At least `failures` results must be other than ok.
    fn doctor(
        &mut self,
        soak: &Soak,
        settings: &str,
        servers: Map<String, Value>,
        failures: usize,
    ) -> Result<()> {
        let rig = Rig::new(soak);
        rig.settings(settings);
        rig.servers(servers.into());
        let end = self.measure(&rig, rig.command(["doctor", "--json"]).start())?;
        rig.no_process_is_left()?;
        ensure!(end.stdout.len() < MAX_REPORT_BYTES, "the report has {} bytes", end.stdout.len());
        let report: Value = serde_json::from_str(&end.stdout).context(end.stderr)?;
        let issues = report["issues"].as_array().map_or(0, Vec::len);
        ensure!(issues >= failures, "only {issues} of {failures} have failed: {report:#}");
        self.servers += failures;
        Ok(())
    }

    fn measure(&mut self, rig: &Rig, mut running: Running) -> Result<Finished> {
        let start = Instant::now();
        rig.wait_for("it ends", || {
            self.mib = self.mib.max(memory::mib(running.id(), "VmHWM").unwrap_or(0.0));
            ensure!(self.mib < MAX_MIB, "it holds {:.0} MiB", self.mib);
            Ok(running.has_ended())
        })?;
        self.time = self.time.max(start.elapsed());
        rig.finish(running)
    }
}
