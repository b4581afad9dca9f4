//! Direct access to the file of saved results.

use std::{path::Path, time::Duration};

use crate::{
    Report, StateError,
    results::{Results, report_file},
    support::state::StateFile,
};

/// `report.json` in a state folder. It is replaced atomically, so a reader needs no lock.
///
/// This neither ages nor merges results. A [`ResultStore`](crate::ResultStore) does both.
#[derive(Clone, Debug)]
pub struct ReportFile(StateFile<Results>);

impl ReportFile {
    /// The report in `state_dir`. The folder is created at the first save.
    pub fn in_dir(state_dir: impl AsRef<Path>) -> Self {
        Self(report_file(state_dir.as_ref()))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The saved report, or `None` before the first save.
    pub fn load(&self) -> Result<Option<Report>, StateError> {
        Ok(self.0.load()?.map(Results::into_report))
    }

    /// Replaces the saved report, and with it every other observer's results.
    pub fn save(&self, report: &Report) -> Result<(), StateError> {
        let _others_wait = self.0.lock(Duration::from_secs(2));
        self.0.save(&Results::of_report(report))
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
