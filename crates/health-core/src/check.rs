//! The [`Check`] trait, and sources of checks.

use std::{collections::HashSet, path::Path, sync::Arc};

use async_trait::async_trait;

use crate::{Category, CheckInfo, Context, Outcome, result::path_text};

/// Any error that a check, a sink or a handler may return.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A health check. For one that needs no `await`, see [`sync_check`](crate::sync_check).
#[async_trait]
pub trait Check: Send + Sync {
    /// The check's id, name and options.
    fn info(&self) -> CheckInfo;

    /// Runs the check. An error, a panic or a timeout becomes a failed result. On timeout the
    /// future is dropped, so clean up in `Drop`.
    async fn run(&self, cx: &Context) -> Result<Outcome, BoxError>;
}

#[async_trait]
impl<C: Check + ?Sized> Check for Arc<C> {
    fn info(&self) -> CheckInfo {
        C::info(self)
    }

    async fn run(&self, cx: &Context) -> Result<Outcome, BoxError> {
        C::run(self, cx).await
    }
}

/// A set of checks whose members change, such as the servers in a config file.
#[async_trait]
pub trait CheckSource: Send + Sync {
    /// The category of its checks. A run of another category does not ask this source.
    fn category(&self) -> Category;

    /// The current checks. Asked at each run, offline ones too, so it must be quick and local.
    /// A check that is no longer listed leaves the report.
    async fn checks(&self, cx: &Context) -> Vec<Arc<dyn Check>>;

    /// The checks, and what was read to find them. A source whose checks are
    /// [defined in files](CheckInfo::defined_in) implements this too.
    async fn list(&self, cx: &Context) -> Listing {
        Listing::new(self.checks(cx).await)
    }
}

/// A source's checks, and the files that it read. The store uses the files to distinguish a check
/// that was removed from one that this run could not see.
#[must_use]
pub struct Listing {
    pub(crate) checks: Vec<Arc<dyn Check>>,
    pub(crate) files: Files,
}

#[derive(Debug, Default)]
pub(crate) struct Files {
    pub(crate) read: HashSet<String>,
    pub(crate) unreadable: HashSet<String>,
    pub(crate) projects: HashSet<String>,
    /// The keys of checks that exist but that this process cannot run.
    pub(crate) unseen: HashSet<String>,
    /// The keys of checks that no longer exist for any observer.
    pub(crate) removed: HashSet<String>,
}

impl Listing {
    /// A listing of checks that belong to no file or project.
    pub fn new(checks: Vec<Arc<dyn Check>>) -> Self {
        Self { checks, files: Files::default() }
    }

    /// Adds files that were read completely. If a check was defined in one of them and is no longer
    /// listed, its result is removed for every observer.
    pub fn read(mut self, files: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        self.files.read.extend(files.into_iter().map(path_text));
        self
    }

    /// Adds files that exist but could not be read. The results of their checks are kept.
    pub fn unreadable(mut self, files: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        self.files.unreadable.extend(files.into_iter().map(path_text));
        self
    }

    /// Adds the projects that were searched. The results of other projects are kept.
    pub fn projects(mut self, folders: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        self.files.projects.extend(folders.into_iter().map(path_text));
        self
    }

    /// Adds checks that exist but that this process cannot run. Their results are kept.
    pub fn unseen(mut self, checks: impl IntoIterator<Item = CheckInfo>) -> Self {
        self.files.unseen.extend(checks.into_iter().map(|info| info.key()));
        self
    }

    /// The checks alone.
    pub fn into_checks(self) -> Vec<Arc<dyn Check>> {
        self.checks
    }
}

impl Files {
    pub(crate) fn extend(&mut self, other: Self) {
        self.read.extend(other.read);
        self.unreadable.extend(other.unreadable);
        self.projects.extend(other.projects);
        self.unseen.extend(other.unseen);
        self.removed.extend(other.removed);
    }
}
