//! The changes that `setup` and its undo are made of.

use std::path::PathBuf;

use health_edit::FileEdit;
use health_hooks::Client;

use crate::Scheduler;

/// What would be done. Nothing is written until a step is applied.
#[derive(Debug, Default)]
#[must_use]
pub struct Plan {
    /// The changes, in order.
    pub steps: Vec<Step>,
    /// What is left as it is, and why.
    pub notes: Vec<String>,
    /// What cannot be done, and why. It keeps no other step from being done.
    pub problems: Vec<String>,
}

/// One change. Its words hold no secret.
#[derive(Debug)]
pub struct Step {
    /// An imperative sentence, such as "Write ~/.agent-health/config.toml".
    pub summary: String,
    /// What it touches.
    pub details: Vec<String>,
    /// What the user has to do afterwards.
    pub follow_up: Option<&'static str>,
    pub(crate) action: Action,
}

#[derive(Debug)]
pub(crate) enum Action {
    CopyProgram,
    RemoveProgram(PathBuf),
    WriteSettings {
        edit: FileEdit,
        is_new: bool,
        channel: Option<String>,
    },
    /// Edits of the env file, and the undo's edit of the settings.
    Edit(Vec<FileEdit>),
    /// `is_first` says that the client had no entry of ours.
    Install {
        client: Client,
        is_first: bool,
    },
    Uninstall(Client),
    StartService(Scheduler),
    RemoveService(Scheduler),
    SetLinger(bool),
}

impl Step {
    pub(crate) fn new(summary: impl Into<String>, action: Action) -> Self {
        Self { summary: summary.into(), details: Vec::new(), follow_up: None, action }
    }

    pub(crate) fn details(self, details: impl IntoIterator<Item = String>) -> Self {
        Self { details: details.into_iter().collect(), ..self }
    }

    /// Whether the steps after it rely on it.
    pub fn is_essential(&self) -> bool {
        !matches!(
            self.action,
            Action::Install { .. } | Action::StartService(_) | Action::SetLinger(_)
        )
    }

    /// Whether it starts or stops a service. That waits until all variables are known, or the first
    /// round could raise false alarms.
    pub fn is_for_service(&self) -> bool {
        matches!(
            self.action,
            Action::StartService(_) | Action::RemoveService(_) | Action::SetLinger(_)
        )
    }
}
