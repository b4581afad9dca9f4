//! Where agent-health keeps its own files.

use std::path::{Path, PathBuf};

use health_core::{Environment, ReportFile, ResultStore};

/// agent-health's own folder. Nothing is created until something is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home(PathBuf);

impl Home {
    /// `$AGENT_HEALTH_HOME`, else `~/.agent-health`.
    pub fn locate(env: &Environment) -> Self {
        Self(env.resolve(env.var("AGENT_HEALTH_HOME").unwrap_or("~/.agent-health")))
    }

    /// Uses `dir` as the home folder.
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self(dir.into())
    }

    /// The folder itself.
    pub fn dir(&self) -> &Path {
        &self.0
    }

    /// The folder of the last report and all other state.
    pub fn state_dir(&self) -> PathBuf {
        self.0.join("state")
    }

    /// The results of every observer that uses this home.
    pub fn results(&self) -> ResultStore {
        ResultStore::in_dir(self.state_dir())
    }

    /// The file that holds the saved report.
    pub fn report_file(&self) -> ReportFile {
        ReportFile::in_dir(self.state_dir())
    }
}
