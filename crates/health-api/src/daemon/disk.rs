//! Keeps the state folder in step with the daemon, and notices what other processes write.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use health_core::{
    CheckResult, Report, ReportFile, StateError, Status,
    support::{lock, state::StateFile},
};
use health_monitor::TeamsSnapshot;

use super::{Daemon, History, Topic, view::Cause};
use crate::address::Address;

const TEAMS: &str = "teams.json";

#[derive(Default)]
pub(crate) struct Disk {
    dir: Option<PathBuf>,
    report_changed: AtomicBool,
    teams_changed: AtomicBool,
    address: Mutex<Option<Address>>,
    failure: Mutex<Option<String>>,
    /// Held through each save, so that an older one cannot land on a newer.
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    report: Stamp,
    errors: Stamp,
}

/// Differs once a file has been written, replaced or removed.
type Stamp = Option<(u64, u64, i64, i64)>;

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|meta| (meta.ino(), meta.len(), meta.mtime(), meta.mtime_nsec()))
}

fn history_file(dir: &Path) -> StateFile<History> {
    StateFile::new(dir.join("history.json"), 1)
}

impl Disk {
    pub(super) fn new(dir: Option<PathBuf>) -> Self {
        Self { dir, ..Self::default() }
    }

    pub(crate) fn dir(&self) -> Option<&Path> {
        self.dir.as_deref()
    }

    pub(super) fn load_teams(&self) -> TeamsSnapshot {
        self.load(|dir| TeamsSnapshot::load(dir.join(TEAMS)))
    }

    pub(super) fn load_history(&self) -> History {
        self.load(|dir| Ok(history_file(dir).load()?.unwrap_or_default().reopened()))
    }

    fn load<T: Default>(&self, load: impl FnOnce(&Path) -> Result<T, StateError>) -> T {
        let loaded = self.dir().map(load).transpose();
        loaded.inspect_err(|error| tracing::warn!("{error}")).ok().flatten().unwrap_or_default()
    }

    pub(crate) fn announce(&self, address: Address) {
        if let Some(Err(error)) = self.dir().map(|dir| Address::file(dir).save(&address)) {
            tracing::warn!("{error}");
        }
        *lock(&self.address) = Some(address);
    }

    pub(super) fn report_changed(&self) {
        self.report_changed.store(true, Relaxed);
    }

    pub(super) fn teams_changed(&self) {
        self.teams_changed.store(true, Relaxed);
    }

    /// Why the last save failed.
    pub(super) fn failure(&self) -> Option<String> {
        lock(&self.failure).clone()
    }
}

impl Daemon {
    /// Writes what has changed or gone missing. It blocks.
    pub(super) fn save(&self) {
        let (disk, parts) = (&self.0.disk, self.parts());
        let mut seen = lock(&disk.seen);
        let errors = parts.errors.as_ref().and_then(|errors| stamp(errors.path()));
        if std::mem::replace(&mut seen.errors, errors) != errors {
            self.announce(Topic::Errors);
        }

        let Some(dir) = disk.dir() else { return };
        let failure = self.save_in(dir, &mut seen).err().map(|error| error.to_string());
        if failure.is_some() {
            disk.report_changed();
            disk.teams_changed();
        }
        if std::mem::replace(&mut *lock(&disk.failure), failure.clone()) != failure {
            self.publish(Cause::Other);
        }
    }

    /// The last save, after which no client should look for this daemon.
    pub(super) fn save_last(&self) {
        let disk = &self.0.disk;
        let was_served = lock(&disk.address).take().is_some();
        disk.report_changed();
        disk.teams_changed();
        self.save();
        if let Some(dir) = disk.dir().filter(|_| was_served) {
            let _ = std::fs::remove_file(Address::file(dir).path());
        }
    }

    /// Tries every file, and returns the first failure.
    fn save_in(&self, dir: &Path, seen: &mut Seen) -> Result<(), StateError> {
        let disk = &self.0.disk;
        let mut outcome = Ok(());
        let file = ReportFile::in_dir(dir);
        let is_foreign = seen.report.is_some() && stamp(file.path()) != seen.report;
        if disk.report_changed.swap(false, Relaxed) || is_foreign {
            let shown = self.shown();
            if let Some(last_check) = shown.last_check {
                let mut results = shown.report.checks().to_vec();
                let theirs = is_foreign.then(|| file.load().ok().flatten()).flatten();
                if theirs.is_some_and(|theirs| take_newer(&mut results, &theirs)) {
                    lock(&self.0.schedule).hasten_round();
                }
                outcome = file.save(&Report::new(results, last_check));
                seen.report = stamp(file.path());
            }
            let history = lock(&self.0.history).clone();
            outcome = outcome.and(history_file(dir).save(&history));
        }
        let teams_changed = disk.teams_changed.swap(false, Relaxed);
        if let Some(teams) = &self.parts().teams
            && (teams_changed || (is_foreign && !dir.join(TEAMS).exists()))
        {
            outcome = outcome.and(teams.snapshot().save(dir.join(TEAMS)));
        }
        let (address, file) = (lock(&disk.address).clone(), Address::file(dir));
        match address {
            Some(address) if !file.path().exists() => outcome.and(file.save(&address)),
            _ => outcome,
        }
    }
}

/// Takes the verdicts in which another process, such as `doctor`, has since come to differ, so that
/// a mended fault does not come back. Returns whether there were any.
fn take_newer(ours: &mut [CheckResult], theirs: &Report) -> bool {
    let mut differs = false;
    for result in ours.iter_mut().filter(|result| result.status != Status::Skipped) {
        if let Some(other) = theirs.get(&result.check_id)
            && other.timestamp > result.timestamp
            && ![result.status, Status::Skipped].contains(&other.status)
        {
            result.clone_from(other);
            differs = true;
        }
    }
    differs
}

#[cfg(test)]
#[test]
fn what_a_release_stored_opens_whole() {
    let dir = health_testkit::stored_sample("v1/state");
    health_testkit::assert_opens_whole("v1/state/history.json", |_| {
        history_file(&dir).load().unwrap()
    });
}
