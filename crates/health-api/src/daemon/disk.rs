//! Keeps the state folder in step with the daemon, and notices what other processes write.

use std::{
    path::{Path, PathBuf},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use health_core::{
    StateError,
    alert::Alerter,
    support::{lock, state::Stamp},
};
use health_monitor::{Registry, TeamsSnapshot};

use super::{Daemon, Topic};
use crate::address::Address;

const TEAMS: &str = "teams.json";

#[derive(Default)]
pub(crate) struct Disk {
    dir: Option<PathBuf>,
    teams_changed: AtomicBool,
    address: Mutex<Option<Address>>,
    failure: Mutex<Option<String>>,
    /// The error log as it was last seen. Held through each save, so that an older one cannot land
    /// on a newer.
    errors_seen: Mutex<Option<Stamp>>,
    has_new_errors: AtomicBool,
    alerts_seen: Mutex<[Stamp; 2]>,
}

impl Disk {
    pub(super) fn new(dir: Option<PathBuf>) -> Self {
        Self { dir, ..Self::default() }
    }

    pub(crate) fn dir(&self) -> Option<&Path> {
        self.dir.as_deref()
    }

    /// The records of the members that run under a supervisor.
    pub(crate) fn registry(&self) -> Option<Registry> {
        self.dir().map(Registry::in_dir)
    }

    pub(super) fn load_teams(&self) -> TeamsSnapshot {
        let loaded = self.dir().map(|dir| TeamsSnapshot::load(dir.join(TEAMS))).transpose();
        loaded.inspect_err(|error| tracing::warn!("{error}")).ok().flatten().unwrap_or_default()
    }

    pub(crate) fn announce(&self, address: Address) {
        if let Some(Err(error)) = self.dir().map(|dir| Address::file(dir).save(&address)) {
            tracing::warn!("{error}");
        }
        *lock(&self.address) = Some(address);
    }

    pub(super) fn teams_changed(&self) {
        self.teams_changed.store(true, Relaxed);
    }

    /// Whether any process has changed the error log since the last call.
    pub(super) fn take_new_errors(&self) -> bool {
        self.has_new_errors.swap(false, Relaxed)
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
        let mut errors_seen = lock(&disk.errors_seen);
        let errors =
            parts.errors.as_ref().map(|errors| Stamp::of(errors.path())).unwrap_or_default();
        if errors_seen.replace(errors).is_some_and(|seen| seen != errors) {
            disk.has_new_errors.store(true, Relaxed);
            self.announce(Topic::Errors);
        }
        let alerts = parts.alerter.as_ref().map(Alerter::stamps).unwrap_or_default();
        if std::mem::replace(&mut *lock(&disk.alerts_seen), alerts) != alerts {
            self.announce(Topic::Checks);
        }
        parts.engine.results().sync();

        let Some(dir) = disk.dir() else { return };
        let failure = self.save_in(dir).err().map(|error| error.to_string());
        if failure.is_some() {
            disk.teams_changed();
        }
        *lock(&disk.failure) = failure;
    }

    /// The last save, after which no client should look for this daemon.
    pub(super) fn save_last(&self) {
        let disk = &self.0.disk;
        let was_served = lock(&disk.address).take().is_some();
        disk.teams_changed();
        self.save();
        if let Some(dir) = disk.dir().filter(|_| was_served) {
            let _ = std::fs::remove_file(Address::file(dir).path());
        }
    }

    /// Tries every file, and returns the first failure.
    fn save_in(&self, dir: &Path) -> Result<(), StateError> {
        let disk = &self.0.disk;
        let mut outcome = Ok(());
        let teams_changed = disk.teams_changed.swap(false, Relaxed);
        if let Some(teams) = &self.parts().teams
            && (teams_changed || (!dir.join(TEAMS).exists() && !teams.monitors().is_empty()))
        {
            outcome = teams.snapshot().save(dir.join(TEAMS));
        }
        let (address, file) = (lock(&disk.address).clone(), Address::file(dir));
        match address {
            Some(address) if !file.path().exists() => outcome.and(file.save(&address)),
            _ => outcome,
        }
    }
}
