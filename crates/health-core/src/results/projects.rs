//! The folders in which a person or an agent has lately worked.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use chrono::{DateTime, TimeDelta, Utc};

use crate::support::state::StateFile;

const MAX_FOLDERS: usize = 200;
const KEPT_FOR: TimeDelta = TimeDelta::days(30);
/// So that a hook seldom has to write.
const RENEWED_AFTER: TimeDelta = TimeDelta::days(1);
const PATIENCE: Duration = Duration::from_millis(200);

/// The working folders that `doctor` or a hook has seen, which unattended runs go on watching.
#[derive(Clone, Debug)]
pub struct Projects(StateFile<BTreeMap<String, DateTime<Utc>>>);

impl Projects {
    /// The list in `state_dir`.
    pub fn in_dir(state_dir: impl AsRef<Path>) -> Self {
        Self(StateFile::new(state_dir.as_ref().join("projects.json"), 1))
    }

    /// Notes that `folder` is in use. Returns whether it is new to the list.
    pub fn note(&self, folder: &Path, now: DateTime<Utc>) -> bool {
        let Some(folder) = folder.to_str() else { return false };
        if self.load().get(folder).is_some_and(|&seen| (now - seen).abs() < RENEWED_AFTER) {
            return false;
        }
        let _others_wait = self.0.lock(PATIENCE);
        let mut folders = self.load();
        let is_new = folders.insert(folder.into(), now).is_none();
        let mut newest: Vec<_> = folders.into_iter().collect();
        newest.sort_by_key(|&(_, seen)| (now - seen).abs());
        newest.truncate(MAX_FOLDERS);
        self.0.save(&newest.into_iter().collect()).is_ok() && is_new
    }

    /// The folders that were in use in the last 30 days.
    pub fn recent(&self, now: DateTime<Utc>) -> Vec<PathBuf> {
        let recent = self.load().into_iter().filter(|&(_, seen)| now - seen <= KEPT_FOR);
        recent.map(|(folder, _)| folder.into()).collect()
    }

    /// A list that cannot be read is made again as folders are used.
    fn load(&self) -> BTreeMap<String, DateTime<Utc>> {
        self.0.load().ok().flatten().unwrap_or_default()
    }
}

#[cfg(test)]
#[test]
fn what_a_release_stored_opens_whole() {
    health_testkit::assert_opens_whole("v1-projects/state/projects.json", |path| {
        Projects::in_dir(path.parent().unwrap()).load()
    });
}
