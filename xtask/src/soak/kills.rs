//! `kill -9` at random moments.

use std::{
    collections::HashSet,
    fs,
    io::Write,
    thread::{self, sleep},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use fastrand::Rng;
use health_testkit::{Finished, Run, Running, Signal};
use serde_json::{Value, json};

use super::{
    Soak,
    daemon::{Api, Daemon},
    must_notice,
    receiver::Receiver,
    rig::{LOG, Rig, STATE, scripted_entry, walk},
};

const LOG_FILE_BYTES: u64 = 10 << 20;
/// Fewer than the log keeps, so that no entry is dropped for its age.
const ROTATIONS: usize = 3;

/// Aims kills at the span in which a run does its work, however fast the machine is just now.
pub(super) struct Aim {
    rng: Rng,
    pub(super) span: Duration,
    /// That of a run which the kill has missed.
    pub(super) exit_code: i32,
    pub(super) landed: usize,
}

impl Aim {
    pub(super) fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), span: Duration::from_millis(20), exit_code: 0, landed: 0 }
    }

    /// The first part of a run is the loading of the program.
    fn moment(&mut self) -> Duration {
        self.span.mul_f64(0.3 + 0.9 * self.rng.f64())
    }

    /// Kills a run that would end by itself. A kill has landed only if the run died of it.
    pub(super) fn kill(&mut self, rig: &Rig, running: Running) -> Result<Finished> {
        sleep(self.moment());
        running.signal(Signal::KILL);
        let end = rig.finish(running)?;
        ensure!(end.code.is_none_or(|code| code == self.exit_code), "a run failed: {end:?}");
        self.landed += usize::from(end.code.is_none());
        self.span = self.span.mul_f64(if end.code.is_none() { 1.05 } else { 0.9 });
        Ok(end)
    }
}

pub(super) fn writers(soak: &Soak) -> Result<String> {
    let (rig, kills) = (Rig::new(soak), soak.size(24, 200));
    let traceback = "  File \"agent.py\", line 1, in step\n".repeat(300);
    let record = || rig.command(["errors", "record", "planted", "--traceback", &traceback]).start();
    let mut acknowledged = vec![rig.finish(record())?.stdout.trim().to_owned()];
    let mut aim = Aim::new(soak.seed);
    for part in 1..=ROTATIONS {
        fill_log(&rig)?;
        while aim.landed < kills * part / ROTATIONS {
            // Another writer, which is left alone, is after the same lock.
            let (spared, victim) = (record(), record());
            let (victim, spared) = (aim.kill(&rig, victim)?, rig.finish(spared)?);
            ensure!(spared.code == Some(0), "a writer failed beside a kill: {spared:?}");
            acknowledged.extend(victim.stdout.lines().chain(spared.stdout.lines()).map(Into::into));
        }
    }
    let oldest = rig.sandbox.path(format!("{LOG}.{ROTATIONS}"));
    ensure!(oldest.exists(), "the log was not rotated");
    let unacknowledged = all_are_logged(&rig, &acknowledged)? - acknowledged.len();

    fs::remove_file(oldest)?;
    must_notice("a lost entry", all_are_logged(&rig, &acknowledged))?;
    Ok(format!(
        "{} kills over {ROTATIONS} rotations, {unacknowledged} between write and answer; \
         all {} acknowledged entries are there",
        aim.landed,
        acknowledged.len()
    ))
}

/// Brings the live file to a few entries short of its rotation.
fn fill_log(rig: &Rig) -> Result<()> {
    let mut log = fs::File::options().append(true).open(rig.sandbox.path(LOG))?;
    let line = format!("\n{}\n", json!({ "message": "0".repeat(16_000) }));
    while log.metadata()?.len() < LOG_FILE_BYTES - 50_000 {
        log.write_all(line.as_bytes())?;
    }
    Ok(())
}

/// Returns how many planted entries the product reads.
fn all_are_logged(rig: &Rig, ids: &[String]) -> Result<usize> {
    let listed = rig.run("errors --json --search planted --limit 1000000")?;
    let entries: Vec<Value> = serde_json::from_str(&listed.stdout).context(listed.stderr)?;
    let logged: HashSet<_> = entries.iter().filter_map(|entry| entry["id"].as_str()).collect();
    let lost: Vec<_> = ids.iter().filter(|id| !logged.contains(id.as_str())).collect();
    ensure!(lost.is_empty(), "acknowledged entries are lost: {lost:?}");
    ensure!(logged.len() == entries.len(), "an entry is there twice");
    Ok(entries.len())
}

pub(super) fn state_is_readable(rig: &Rig) -> Result<()> {
    let is_state = |path: &_| std::path::Path::extension(path).is_some_and(|it| it == "json");
    for path in walk(&rig.sandbox.path(STATE)).iter().filter(|path| is_state(path)) {
        let state = serde_json::from_slice::<Value>(&fs::read(path)?).unwrap_or_default();
        ensure!(state["version"].is_u64(), "{} is unreadable", path.display());
    }
    Ok(())
}

/// In each episode a new check fails and the one before recovers, so two alerts are due.
struct Episodes<'a> {
    rig: Rig<'a>,
    receiver: Receiver,
    number: usize,
}

impl<'a> Episodes<'a> {
    fn new(soak: &'a Soak) -> Self {
        Self { rig: Rig::new(soak), receiver: Receiver::start(), number: 0 }
    }

    fn begin(&mut self) {
        self.number += 1;
        let check = |number, path| self.receiver.check(&format!("fault{number}"), path);
        let checks = check(self.number, "/down") + &check(self.number - 1, "/up");
        self.rig.settings(&(self.receiver.channel(1) + &checks));
    }

    fn is_alerted(&self) -> bool {
        let has = |number, reason| self.receiver.received(&format!("fault{number} {reason}")) > 0;
        has(self.number, "failing") && (self.number == 1 || has(self.number - 1, "recovered"))
    }

    fn after_kill(&self) -> Result<()> {
        self.receiver.world().kills += 1;
        state_is_readable(&self.rig)
    }

    fn watchdog_alerts(&self) -> Result<()> {
        let end = self.rig.run("watchdog")?;
        ensure!(self.is_alerted(), "an alert of episode {} is lost: {end:?}", self.number);
        Ok(())
    }

    fn figures(&self) -> Result<String> {
        let alerts = self.receiver.world().alerts.clone();
        let strange: Vec<_> = alerts.iter().filter(|it| !it.starts_with("fault")).collect();
        ensure!(strange.is_empty(), "the kills caused alerts of their own: {strange:?}");
        let due = 2 * self.number - 1;
        Ok(format!("all {due} alerts arrived, with {} repeats", alerts.len().saturating_sub(due)))
    }
}

pub(super) fn watchdog(soak: &Soak) -> Result<String> {
    let (mut episodes, mut aim) = (Episodes::new(soak), Aim::new(soak.seed));
    while aim.landed < soak.size(16, 200) {
        episodes.begin();
        for _ in 0..aim.rng.usize(1..=3) {
            aim.kill(&episodes.rig, episodes.rig.command(["watchdog"]).start())?;
            episodes.after_kill()?;
        }
        let start = Instant::now();
        let was_due = !episodes.is_alerted();
        episodes.watchdog_alerts()?;
        aim.span = if was_due { start.elapsed() } else { aim.span };
    }
    let figures = episodes.figures()?;

    episodes.begin();
    episodes.receiver.world().refuses_alerts = true;
    episodes.rig.run("watchdog")?;
    episodes.receiver.world().refuses_alerts = false;
    let (rig, ledger) = (&episodes.rig, format!("{STATE}/alerts.json"));
    let mut state: Value = serde_json::from_str(&rig.sandbox.read(&ledger))?;
    state["data"]["outboxes"] = json!({});
    rig.sandbox.write(&ledger, state.to_string());
    must_notice("a lost alert", episodes.watchdog_alerts())?;
    rig.sandbox.write(&ledger, &state.to_string()[..20]);
    must_notice("half a state file", state_is_readable(rig))?;
    Ok(format!("{} kills; {figures}", aim.landed))
}

pub(super) fn daemon(soak: &Soak) -> Result<String> {
    let (mut episodes, mut aim) = (Episodes::new(soak), Aim::new(soak.seed));
    let mut acknowledged = Vec::new();
    while aim.landed < soak.size(12, 200) {
        episodes.begin();
        for _ in 0..aim.rng.usize(1..=3) {
            acknowledged.extend(kill_in_use(&episodes.rig, aim.moment())?);
            aim.landed += 1;
            episodes.after_kill()?;
        }
        let (rig, start, was_due) = (&episodes.rig, Instant::now(), !episodes.is_alerted());
        let daemon = Daemon::start(rig)?;
        acknowledged.push(daemon.api.record(&json!({ "message": "planted" }))?);
        rig.wait_for("the alerts that are due arrive", || Ok(episodes.is_alerted()))?;
        aim.span = if was_due { start.elapsed().mul_f64(1.5) } else { aim.span };
        let log = daemon.stop(rig)?.stderr;
        ensure!(!log.contains(STATE), "the daemon complains of its state: {log}");
    }
    all_are_logged(&episodes.rig, &acknowledged)?;
    let (kills, entries, alerts) = (aim.landed, acknowledged.len(), episodes.figures()?);

    episodes.rig.run("errors clear")?;
    must_notice("a lost entry", all_are_logged(&episodes.rig, &acknowledged))?;
    Ok(format!("{kills} kills; all {entries} acknowledged entries are there; {alerts}"))
}

/// Starts a daemon, keeps it busy and kills it. Returns the ids that it acknowledged.
fn kill_in_use(rig: &Rig, after: Duration) -> Result<Vec<String>> {
    let (process, moment) = (rig.command(["serve"]).start(), Instant::now() + after);
    let use_it = || {
        let mut ids = Vec::new();
        while Instant::now() < moment {
            if let Some(api) = Api::of(&process, rig) {
                ids.extend(api.record(&json!({ "message": "planted" })));
                let _ = api.beat(&format!("m{}", ids.len() % 8));
            }
            sleep(Duration::from_millis(1));
        }
        ids
    };
    let ids = thread::scope(|scope| {
        let client = scope.spawn(use_it);
        sleep(after);
        process.signal(Signal::KILL);
        client.join().map_err(|_| anyhow!("the client panicked"))
    })?;
    let end = rig.finish(process)?;
    ensure!(end.code.is_none(), "the daemon ended by itself: {end:?}");
    Ok(ids)
}

/// A server and a check that ignore SIGTERM and the end of their input, and have children.
pub(super) fn orphans(soak: &Soak) -> Result<String> {
    const STUBBORN: &str = "trap '' TERM; sleep 300 & echo $! >>~/pids; echo $$ >>~/pids; wait";
    let parents: [(&[&str], _); 4] = [
        (&["doctor"], 4),
        (&["watchdog"], 4),
        (&["serve"], 4),
        (&["run", "--member", "a", "--", "sh", "-c", STUBBORN], 2),
    ];
    for (parent, children) in parents {
        let rig = Rig::new(soak);
        rig.servers(json!({ "hangs": scripted_entry("hangs") }));
        let command = json!(["sh", "-c", STUBBORN]);
        rig.settings(&format!("[[checks]]\nid = 'hangs'\ntimeout = 60\ncommand = {command}"));
        let process = rig.command(parent).start();
        rig.wait_for("the probes run", || Ok(rig.started().len() >= children))?;
        sleep(Duration::from_millis(300));
        process.signal(Signal::KILL);
        rig.no_process_is_left().with_context(|| format!("after {} was killed", parent[0]))?;
    }

    let mut rig = Rig::new(soak);
    let _stays = rig.sandbox.command("sh").args(["-c", STUBBORN]).start();
    rig.wait_for("it runs", || Ok(rig.started().len() == 2))?;
    rig.patience = Duration::ZERO;
    must_notice("a process that stays", rig.no_process_is_left())?;
    Ok(format!("no process outlives {}", parents.map(|(args, _)| args[0]).join(", ")))
}
