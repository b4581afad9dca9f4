//! The store's files, and which version of each this process has seen.

use std::{collections::BTreeSet, fs::File, path::Path};

use super::{entry::Results, history::History};
use crate::{
    Mutes,
    support::{
        files,
        state::{Stamp, StateFile},
    },
};

pub(crate) fn report_file(state_dir: &Path) -> StateFile<Results> {
    StateFile::new(state_dir.join("report.json"), 1)
}

pub(super) fn history_file(state_dir: &Path) -> StateFile<History> {
    StateFile::new(state_dir.join("history.json"), 1)
}

/// Those of the lock files whose processes were killed.
pub(super) fn abandoned(locks: &[String]) -> BTreeSet<String> {
    let is_abandoned = |lock: &&String| {
        let file = files::open(Path::new(lock), File::options().read(true));
        file.and_then(|file| files::is_abandoned(&file)).unwrap_or(false)
    };
    locks.iter().filter(is_abandoned).cloned().collect()
}

pub(super) struct Disk {
    /// Its lock guards the history too.
    pub(super) report: StateFile<Results>,
    pub(super) report_seen: Stamp,
    pub(super) history: StateFile<History>,
    pub(super) mutes: Mutes,
    pub(super) mutes_seen: Stamp,
}

impl Disk {
    pub(super) fn in_dir(state_dir: &Path) -> Self {
        Self {
            report: report_file(state_dir),
            report_seen: Stamp::default(),
            history: history_file(state_dir),
            mutes: Mutes::in_dir(state_dir),
            mutes_seen: Stamp::default(),
        }
    }
}

#[cfg(test)]
#[test]
fn what_a_release_stored_opens_whole() {
    for release in ["v1", "v1-projects"] {
        let dir = health_testkit::stored_sample(&format!("{release}/state"));
        health_testkit::assert_opens_whole(&format!("{release}/state/history.json"), |_| {
            history_file(&dir).load().unwrap()
        });
    }
    health_testkit::assert_opens_whole("v1-projects/state/report.json", |path| {
        report_file(path.parent().unwrap()).load().unwrap()
    });
}
