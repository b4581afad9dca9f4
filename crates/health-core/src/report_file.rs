//! The last report on disk, for processes that read it without running a check.

use std::path::Path;

use crate::{Report, StateError, support::state::StateFile};

/// `report.json` in a state folder. It is replaced atomically, so a reader needs no lock.
#[derive(Clone, Debug)]
pub struct ReportFile(StateFile<Report>);

impl ReportFile {
    /// The report in `state_dir`. The folder is created at the first save.
    pub fn in_dir(state_dir: impl AsRef<Path>) -> Self {
        Self(StateFile::new(state_dir.as_ref().join("report.json"), 1))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The saved report, or `None` before the first save.
    pub fn load(&self) -> Result<Option<Report>, StateError> {
        self.0.load()
    }

    /// Replaces the saved report.
    pub fn save(&self, report: &Report) -> Result<(), StateError> {
        self.0.save(report)
    }
}

#[cfg(test)]
#[test]
fn what_a_release_stored_opens_whole() {
    let dir = health_testkit::stored_sample("v1/state");
    health_testkit::assert_opens_whole("v1/state/report.json", |_| {
        ReportFile::in_dir(&dir).load().unwrap()
    });
}
