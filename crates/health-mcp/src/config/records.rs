//! What a client stores outside its entries: which servers are disabled, and which project servers
//! the user has approved.
//!
//! Only user-level files can approve a server. A project cannot approve its own.

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use serde_json::Value;

use super::{
    entry::{Variables, scalar},
    site::Site,
    table::Table,
};
use crate::secrets;

#[derive(Debug, Default)]
pub(super) struct Records {
    pub(super) disabled: BTreeSet<String>,
    /// Project servers that the user rejected. A user-level server of the same name stays enabled.
    pub(super) rejected: BTreeSet<String>,
    /// An allow list. If it is set, all other servers are disabled.
    pub(super) allowed: Option<BTreeSet<String>>,
    pub(super) approved: BTreeSet<String>,
    pub(super) approves_all: bool,
    /// Folders that the client puts before `PATH`.
    pub(super) search_paths: Vec<String>,
    /// Variables that the client loads itself. The process's environment takes precedence.
    pub(super) variables: Variables,
    /// Variables from the client's settings, which take precedence over the process's environment.
    pub(super) overrides: Variables,
    /// Variables that take precedence in `${...}` references, but that servers do not inherit.
    pub(super) private: Variables,
    /// How long it waits for a server whose entry does not say.
    pub(super) start_limit: Option<Duration>,
}

impl Records {
    pub(super) fn disables(&self, name: &str, in_project_file: bool) -> bool {
        let has =
            |names: &BTreeSet<String>| names.contains(name) || names.contains(&name.to_lowercase());
        has(&self.disabled)
            || in_project_file && has(&self.rejected)
            || self.allowed.as_ref().is_some_and(|allowed| !has(allowed))
    }

    pub(super) fn approves(&self, name: &str) -> bool {
        self.approves_all || self.approved.contains(name)
    }
}

/// The variables that a table of settings holds.
pub(super) fn variables_in(site: &Site, table: &Value) -> Variables {
    let fields = table.as_object().into_iter().flatten();
    let variables = fields.filter_map(|(name, value)| Some((name.clone(), scalar(value)?)));
    variables.inspect(|(name, value)| secrets::learn(name, value, site.redactor)).collect()
}

/// What the user's files say under `projects.<folder>` of these folders.
pub(super) fn project_notes<'a>(folders: &[PathBuf], users: &'a [Table]) -> Vec<&'a Value> {
    let notes = users.iter().flat_map(|table| {
        folders.iter().filter_map(|folder| table.document.get(&["projects", folder.to_str()?]))
    });
    notes.collect()
}
