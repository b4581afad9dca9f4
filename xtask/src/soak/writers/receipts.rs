//! Writes jobs, mutes and traces, and remembers those that the product has acknowledged.

use std::fs;

use anyhow::{Context, Result, ensure};
use health_testkit::{Finished, Run, Running};
use serde_json::{Value, json};

use crate::soak::{
    daemon::Api,
    must_notice,
    rig::{LOG, Rig, STATE},
};

pub(super) const JOB_FAILURE: i32 = 7;

/// The names of the writes that were acknowledged. Each write has a name of its own.
#[derive(Default)]
pub(super) struct Receipts {
    prefix: &'static str,
    attempts: usize,
    failed_jobs: Vec<String>,
    mutes: Vec<String>,
    traces: Vec<String>,
}

/// Brings a run to its end, by waiting or by a kill.
pub(super) type End<'a> = &'a mut dyn FnMut(Running) -> Result<Finished>;

impl Receipts {
    /// For a second writer in the same home.
    pub(super) fn named(prefix: &'static str) -> Self {
        Self { prefix, ..Self::default() }
    }

    pub(super) fn new_name(&mut self) -> String {
        self.attempts += 1;
        format!("{}write{}x", self.prefix, self.attempts)
    }

    /// Runs a job that fails. Its command leaves a file with the job's name in HOME.
    pub(super) fn run_job(&mut self, rig: &Rig, name: &str, end: End) -> Result<Finished> {
        let script = format!(": >~/{name}; echo 'Error: {name}' >&2; exit {JOB_FAILURE}");
        let end = end(rig.command(["job", name, "--", "sh", "-c", &script]).start())?;
        ensure!(matches!(end.code, None | Some(JOB_FAILURE)), "a job lost its exit code: {end:?}");
        if end.code.is_some() && !end.stderr.contains("agent-health: ") {
            self.failed_jobs.push(name.into());
        }
        Ok(end)
    }

    pub(super) fn run_mute(&mut self, rig: &Rig, end: End) -> Result<Finished> {
        let name = self.new_name();
        let end = end(rig.command(["mute", &name, "--for", "30d"]).start())?;
        self.mutes.extend(end.stdout.contains("Muted").then_some(name));
        Ok(end)
    }

    /// Sends a ping, a mute and a trace, and returns how many of them were acknowledged.
    pub(super) fn send_each(&mut self, api: &Api) -> usize {
        let (before, name) = (self.count(), self.new_name());
        let ping = api.call(&format!("POST /ping/{name}/fail"), &format!("Error: {name}"));
        self.failed_jobs.extend(ping.ok().map(|_| name));

        let name = self.new_name();
        let mute = json!({ "pattern": name, "for": "30d" });
        self.mutes.extend(api.call("POST /api/mutes", &mute.to_string()).ok().map(|_| name));

        let name = self.new_name();
        let sent = api.send_failed_trace(self.attempts, &format!("Error: {name}"));
        self.traces.extend(sent.ok().map(|_| name));
        self.count() - before
    }

    fn count(&self) -> usize {
        self.failed_jobs.len() + self.mutes.len() + self.traces.len()
    }

    /// Asks the product for each of them, and returns their numbers.
    pub(super) fn all_are_kept(&self, rig: &Rig) -> Result<String> {
        let (jobs, mutes) = (list(rig, "jobs")?, list(rig, "mute --list")?);
        let errors = list(rig, "errors --limit 1000000")?;
        let is_logged = |name: &str| {
            errors.iter().any(|it| it["message"].as_str().is_some_and(|it| it.contains(name)))
        };
        for name in &self.failed_jobs {
            let has_failed = jobs.iter().any(|it| it["name"] == **name && it["state"] == "failed");
            ensure!(has_failed, "the acknowledged run of {name} is lost");
            ensure!(is_logged(name), "the output of the acknowledged run of {name} is lost");
        }
        for name in &self.mutes {
            let is_muted = mutes.iter().any(|it| it["pattern"] == **name);
            ensure!(is_muted, "the acknowledged mute of {name} is lost");
        }
        for name in &self.traces {
            ensure!(is_logged(name), "the failure in the acknowledged trace {name} is lost");
        }
        let [jobs, mutes, traces] = [&self.failed_jobs, &self.mutes, &self.traces].map(Vec::len);
        Ok(format!("all {jobs} runs, {mutes} mutes and {traces} traces acknowledged are there"))
    }

    /// Takes each kind of record away for a moment.
    pub(super) fn notice_each_loss(&self, rig: &Rig) -> Result<()> {
        let aside = rig.sandbox.path("aside");
        for place in [format!("{STATE}/jobs"), format!("{STATE}/mutes.json"), LOG.into()] {
            fs::rename(rig.sandbox.path(&place), &aside).context(place.clone())?;
            must_notice(&format!("the loss of {place}"), self.all_are_kept(rig))?;
            fs::rename(&aside, rig.sandbox.path(&place))?;
        }
        Ok(())
    }
}

/// The array that a command prints with `--json`.
pub(super) fn list(rig: &Rig, command: &str) -> Result<Vec<Value>> {
    let listed = rig.run(&format!("{command} --json"))?;
    serde_json::from_str(&listed.stdout).with_context(|| format!("`{command}`: {listed:?}"))
}

pub(super) fn state_of_job(rig: &Rig, name: &str) -> Result<String> {
    let job = list(rig, "jobs")?.into_iter().find(|job| job["name"] == name).unwrap_or_default();
    Ok(job["state"].as_str().unwrap_or("unknown").into())
}
