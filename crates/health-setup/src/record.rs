//! `<home>/setup.json`: what `setup` has added, so that it takes back only that.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Duration,
};

use chrono::{DateTime, Utc};
use health_core::support::state::StateFile;
use serde::{Deserialize, Serialize};

use crate::Scheduler;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    /// The scheduler that was given a service.
    pub(crate) scheduler: Option<Scheduler>,
    pub(crate) started: Option<Started>,
    /// Whether the user asked for no service.
    pub(crate) chose_none: bool,
    /// Whether systemd was told to keep the user's services running after a logout.
    pub(crate) enabled_linger: bool,
    pub(crate) copied_program: bool,
    /// The clients that had no entry of ours before.
    pub(crate) clients: BTreeSet<String>,
    pub(crate) settings_file: Option<PathBuf>,
    pub(crate) created_settings: bool,
    /// A digest of each channel's URL, which is a secret.
    pub(crate) channels: BTreeSet<String>,
    /// Whether the channels' last test passed.
    pub(crate) tested: bool,
    /// The folders that had to be made for a file.
    pub(crate) folders: BTreeSet<PathBuf>,
}

/// The last start of the service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Started {
    pub(crate) time: DateTime<Utc>,
    /// The time between two rounds.
    pub(crate) period: Duration,
    /// A digest of the binary and the variables that it was started with.
    pub(crate) inputs: String,
}

impl Record {
    /// It is not in the state folder, which the user may delete at any time.
    pub(crate) fn file(home: &Path) -> StateFile<Self> {
        StateFile::new(home.join("setup.json"), 1).synced()
    }
}

#[cfg(test)]
#[test]
fn what_a_release_stored_opens_whole() {
    let home = health_testkit::stored_sample("v1");
    health_testkit::assert_opens_whole("v1/setup.json", |_| Record::file(&home).load().unwrap());
}
