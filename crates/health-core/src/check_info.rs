//! A check's id, name and options.

use std::{path::Path, time::Duration};

use crate::{
    Category, CheckResult, Severity,
    result::{key, path_text},
};

/// What a check is called and how it is run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckInfo {
    /// Stable and unique; scripts, playbooks and alerts know the check by it.
    pub id: String,
    /// The display name.
    pub name: String,
    /// The check's category.
    pub category: Category,
    /// A second name that [`Scope::section`](crate::Scope::section) finds it by.
    pub section: Option<String>,
    /// Whether it is fast and uses no network, so that it can run at startup.
    pub startup: bool,
    /// How long it may take.
    pub timeout: Duration,
    /// The severity to report if the check returns an error, panics or times out.
    pub severity: Severity,
    pub(crate) project: Option<String>,
    pub(crate) file: Option<String>,
}

impl CheckInfo {
    /// A startup check that may take 5 s and fails as a warning.
    pub fn new(id: impl Into<String>, name: impl Into<String>, category: Category) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            category,
            section: None,
            startup: true,
            timeout: Duration::from_secs(5),
            severity: Severity::Warning,
            project: None,
            file: None,
        }
    }

    /// Reconstructs the fields that a result also has.
    pub(crate) fn of(result: &CheckResult) -> Self {
        let info = Self::new(&result.check_id, &result.name, result.category.clone());
        Self { project: result.project.clone(), ..info }
    }

    /// The [key](CheckResult::key) of its results.
    pub fn key(&self) -> String {
        key(&self.id, self.project.as_deref())
    }

    /// Makes it a check of the project in this folder. Its id need be unique only there.
    #[must_use]
    pub fn project(mut self, folder: impl AsRef<Path>) -> Self {
        self.project = Some(path_text(folder));
        self
    }

    /// Names the file that defines it. See [`Listing::read`](crate::Listing::read).
    #[must_use]
    pub fn defined_in(mut self, file: impl AsRef<Path>) -> Self {
        self.file = Some(path_text(file));
        self
    }

    /// Marks a check that is slow or uses the network, which keeps it out of startup runs.
    #[must_use]
    pub fn connectivity(mut self) -> Self {
        self.startup = false;
        self
    }

    /// Sets how long the check may take.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sets the severity to report if the check returns an error, panics or times out.
    #[must_use]
    pub fn severity(mut self, severity: Severity) -> Self {
        self.severity = severity;
        self
    }

    /// Puts the check in a section, beside its category.
    #[must_use]
    pub fn section(mut self, section: impl Into<String>) -> Self {
        self.section = Some(section.into());
        self
    }
}
