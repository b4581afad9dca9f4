//! A home that is full, read-only or deleted.

use std::{fs, io::Write, path::Path};

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    Soak,
    commands::{self, said},
    daemon::Daemon,
    must_notice, none_of,
    receiver::Receiver,
    rig::{LOG, Rig, STATE},
};
use crate::shell::{command, run};

pub(super) const NO_SPACE: &str = "No space left on device";

/// The commands that cannot do their job without writing, and so must name the cause.
const WRITERS: [&str; 7] = [
    "errors record boom",
    "job nightly -- true",
    "mute nothing --for 1h",
    "doctor",
    "watchdog",
    "serve",
    "install codex",
];

struct Fault {
    /// What the system says of it.
    cause: &'static str,
    begin: fn(&Path) -> Result<()>,
    end: fn(&Path) -> Result<()>,
}

pub(super) fn full(soak: &Soak) -> Result<String> {
    let end = |home: &Path| Ok(fs::remove_file(home.join("ballast"))?);
    survive(soak, &Fault { cause: NO_SPACE, begin: fill, end })
}

pub(super) fn fill(home: &Path) -> Result<()> {
    // The log's last page has room that the ballast cannot take.
    if let Ok(log) = fs::File::options().append(true).open(home.join(LOG)) {
        let room = log.metadata()?.len().next_multiple_of(64 << 10) - log.metadata()?.len();
        let _ = (&log).write_all(&vec![b'\n'; room as usize]);
    }
    let mut ballast = fs::File::options().create(true).append(true).open(home.join("ballast"))?;
    while ballast.write_all(&[0; 4096]).is_ok() {}
    Ok(())
}

pub(super) fn read_only(soak: &Soak) -> Result<String> {
    // A second mount on top, since one with a file open for writing cannot be made read-only.
    let begin = |home: &Path| run(command("mount").args(["--bind", "-o", "ro"]).args([home, home]));
    survive(soak, &Fault { cause: "Read-only file system", begin, end: unmount })
}

fn unmount(dir: &Path) -> Result<()> {
    run(command("umount").arg("--lazy").arg(dir))
}

/// A rig whose HOME is a small file system of its own.
pub(super) struct SmallDisk<'a>(pub(super) Rig<'a>);

impl<'a> SmallDisk<'a> {
    pub(super) fn new(soak: &'a Soak) -> Result<Self> {
        let rig = Rig::new(soak);
        run(command("mount")
            .args(["-t", "tmpfs", "-o", "size=2m", "tmpfs"])
            .arg(rig.sandbox.home()))?;
        Ok(Self(rig))
    }
}

impl Drop for SmallDisk<'_> {
    fn drop(&mut self) {
        let _ = unmount(self.0.sandbox.home());
    }
}

fn survive(soak: &Soak, fault: &Fault) -> Result<String> {
    every_command(soak, fault)?;
    under_the_daemon(soak, fault)?;
    Ok(format!("{} commands end clearly; alerts go out; the daemon recovers", commands::ALL.len()))
}

fn every_command(soak: &Soak, fault: &Fault) -> Result<()> {
    let (SmallDisk(rig), receiver) = (&SmallDisk::new(soak)?, Receiver::start());
    commands::furnish(rig, &receiver, "");
    let names_cause = |command: &str| {
        let said = said(&commands::run(rig, command)?);
        let is_named = said.contains(fault.cause) || !WRITERS.contains(&command);
        ensure!(is_named, "`{command}` does not name the cause: {said}");
        Ok(())
    };
    must_notice("a missing cause", names_cause("errors record boom"))?;
    rig.run("doctor")?;

    (fault.begin)(rig.sandbox.home())?;
    let faults = commands::ALL.iter().filter_map(|command| names_cause(command).err());
    let faults: Vec<_> = faults.map(|error| format!("{error:#}")).collect();
    (fault.end)(rig.sandbox.home())?;
    none_of(&faults)?;
    ensure!(receiver.received("service failing") > 0, "no alert went out while nothing was saved");
    let after = said(&rig.run("doctor")?);
    ensure!(!after.contains(fault.cause), "the finding outlasts the fault: {after}");
    Ok(())
}

fn under_the_daemon(soak: &Soak, fault: &Fault) -> Result<()> {
    let (SmallDisk(rig), receiver) = (&SmallDisk::new(soak)?, Receiver::start());
    rig.settings(&receiver.watched_service(1));
    let daemon = Daemon::start(rig)?;
    let shows_cause = || Ok(daemon.api.get("/api/health")?.contains(fault.cause));

    // A save that is under way can free some room, so the disk is filled until it shows.
    (fault.begin)(rig.sandbox.home())?;
    rig.wait_for("the daemon names the cause", || {
        let _ = fill(rig.sandbox.home());
        shows_cause()
    })?;
    receiver.world().is_down = true;
    rig.wait_for("the alert arrives", || Ok(receiver.received("service failing") > 0))?;

    (fault.end)(rig.sandbox.home())?;
    rig.wait_for("the finding goes", || Ok(!shows_cause()?))?;
    recovers(rig, &daemon, &receiver)?;
    daemon.stop(rig).map(drop)
}

/// The daemon writes again, and has not forgotten the alert that is open.
fn recovers(rig: &Rig, daemon: &Daemon, receiver: &Receiver) -> Result<()> {
    let id = daemon.api.record(&json!({ "message": "afterwards" }))?;
    ensure!(fs::read_to_string(rig.sandbox.path(LOG))?.contains(&id), "an entry is lost");
    let before = receiver.received("service recovered");
    receiver.world().is_down = false;
    rig.wait_for("the recovery is sent", || Ok(receiver.received("service recovered") > before))
}

pub(super) fn deleted_home(soak: &Soak) -> Result<String> {
    let (rig, receiver) = (Rig::new(soak), Receiver::start());
    rig.settings(&receiver.watched_service(1));
    let daemon = Daemon::start(&rig)?;
    daemon.api.beat("a")?;
    let state_is_whole = || {
        // Teams that do not change are saved only twice a minute.
        let files = ["report.json", "history.json", "daemon.json", "alerts.json"].into_iter();
        let mut files = files.chain(soak.size(None, Some("teams.json")));
        Ok(files.all(|name| rig.sandbox.path(STATE).join(name).exists()))
    };
    for dir in &[rig.sandbox.path(".agent-health"), rig.sandbox.home().into()] {
        let before = receiver.received("service failing");
        daemon.api.record(&json!({ "message": "before" }))?;
        receiver.world().is_down = true;
        rig.wait_for("the alert arrives", || Ok(receiver.received("service failing") > before))?;
        rig.wait_for("the state is saved", state_is_whole)?;
        // The daemon may write into it while it is being removed.
        rig.wait_for("the home is gone", || Ok(fs::remove_dir_all(dir).is_ok()))?;
        recovers(&rig, &daemon, &receiver)?;
        rig.wait_for("the state is back", state_is_whole)?;
    }
    daemon.stop(&rig)?;

    fs::remove_dir_all(rig.sandbox.home())?;
    ensure!(!state_is_whole()?, "the scenario itself is broken: it did not notice lost state");
    Ok("the state comes back and open alerts are closed, after 2 deletions".into())
}
