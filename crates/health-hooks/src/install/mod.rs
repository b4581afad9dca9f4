//! Adds our hooks and MCP server to a client's settings, and takes them out again.

mod document;
mod entries;
mod json;
mod plan;
mod toml;
mod yaml;

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
};

use health_core::{Environment, ProviderKind, Redactor, support::text};

pub use self::plan::{Edit, Plan};
use self::{
    document::{Editor, Refusal},
    entries::Entry,
    plan::Backup,
};
use crate::{Client, client::Place};

/// Why a client's settings were not changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InstallError {
    /// A file could not be read.
    #[error("cannot read {path}: {source}")]
    #[non_exhaustive]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// A file is not valid JSON, TOML or YAML.
    #[error("cannot parse {path}{}: {reason}", line.map(|n| format!(", line {n}")).unwrap_or_default())]
    #[non_exhaustive]
    Syntax {
        /// The file.
        path: PathBuf,
        /// Where parsing stopped, counted from 1.
        line: Option<usize>,
        /// What the parser said.
        reason: String,
    },
    /// A file is valid, but there is no safe way to make the change.
    #[error("cannot change {path}: {reason}")]
    #[non_exhaustive]
    Layout {
        /// The file.
        path: PathBuf,
        /// What is in the way.
        reason: String,
    },
    /// A file or its backup could not be written.
    #[error("cannot write {path}: {source}")]
    #[non_exhaustive]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
}

/// Plans the changes to one client's user-level settings.
#[derive(Clone, Debug)]
#[must_use]
pub struct Installer {
    client: Client,
    env: Environment,
    program: String,
    args: Vec<String>,
    home: Option<String>,
    variables: BTreeSet<String>,
}

impl Installer {
    /// For the client's files as `env` places them. `program` is the absolute path of the
    /// `agent-health` binary. The providers' usual variables that `env` has are
    /// [passed on](Self::pass_variable).
    pub fn new(client: Client, env: Environment, program: impl Into<String>) -> Self {
        let usual = ProviderKind::usual_variables().filter(|name| env.var(name).is_some());
        let variables = usual.map(Into::into).collect();
        Self { client, env, program: program.into(), args: Vec::new(), home: None, variables }
    }

    /// Gives a flag such as `--config`, with its value, to the hooks and the server.
    pub fn flag(mut self, name: &str, value: impl Into<String>) -> Self {
        self.args.extend([name.into(), value.into()]);
        self
    }

    /// Has the hooks and the server use this folder in place of `~/.agent-health`.
    pub fn home(self, dir: impl Into<String>) -> Self {
        Self { home: Some(dir.into()), ..self }
    }

    /// Has the client pass one of its variables on to the server, which most would hide from it.
    /// Only the name is written.
    pub fn pass_variable(mut self, name: impl Into<String>) -> Self {
        self.variables.insert(name.into());
        self
    }

    /// The plan that adds our entries, or brings them up to date.
    pub fn install(&self) -> Result<Plan, InstallError> {
        self.plan(|editor, file| {
            let backup = match (file.text, file.original(editor)) {
                (None, _) | (_, Some(Original::Absent)) => Backup::NotNeeded,
                (_, Some(Original::InBackup(_))) => Backup::Keep,
                (_, None) => Backup::Write,
            };
            Ok((Some(editor.installed(file.text.unwrap_or_default())?), backup))
        })
    }

    /// The plan that removes our entries. A file that has not changed since they were added gets
    /// its old bytes back.
    pub fn uninstall(&self) -> Result<Plan, InstallError> {
        self.plan(|editor, file| {
            Ok(match file.original(editor) {
                Some(Original::InBackup(text)) => (Some(text), Backup::Restore),
                Some(Original::Absent) => (None, Backup::NotNeeded),
                None => {
                    (file.text.map(|text| editor.uninstalled(text)).transpose()?, Backup::Write)
                }
            })
        })
    }

    fn plan(
        &self,
        change: impl Fn(&Editor, &File) -> Result<(Option<String>, Backup), Refusal>,
    ) -> Result<Plan, InstallError> {
        let mut edits = Vec::new();
        for (path, wanted) in self.files() {
            let editor = Editor::new(self, &path, wanted);
            let before = plan::read(&path)
                .map_err(|source| InstallError::Read { path: path.clone(), source })?;
            let refused = |refusal| self.refused(&path, refusal);
            let found = |text: &Option<String>| {
                editor.found(text.as_deref().unwrap_or_default()).map_err(refused)
            };
            let file = File { path: &path, text: before.as_deref() };
            let (after, backup) = change(&editor, &file).map_err(refused)?;
            if after != before {
                let (old, new) = (found(&before)?, found(&after)?);
                let (removed, added) = (self.describe(&old, &new), self.describe(&new, &old));
                edits.push(Edit { path, before, after, backup, removed, added });
            }
        }
        Ok(Plan(edits))
    }

    /// Each file, with the entries that belong in it.
    fn files(&self) -> Vec<(PathBuf, Vec<Entry>)> {
        let locate = |place: &Place| {
            self.env.resolve(self.env.var(place.dir_var).unwrap_or(place.dir)).join(place.file)
        };
        let facts = self.client.facts();
        let (hooks, servers) = (locate(&facts.hooks), locate(&facts.servers));
        if hooks == servers {
            return vec![(hooks, [self.hook_entries(), vec![self.server_entry()]].concat())];
        }
        vec![(hooks, self.hook_entries()), (servers, vec![self.server_entry()])]
    }

    /// No text of the file is quoted, as the lines around ours hold the user's keys.
    fn describe(&self, entries: &[Entry], unless_in: &[Entry]) -> Vec<String> {
        let differing = entries.iter().filter(|entry| !unless_in.contains(entry));
        differing.map(|entry| self.safe(&entry.describe())).collect()
    }

    fn refused(&self, path: &Path, refusal: Refusal) -> InstallError {
        let path = path.into();
        match refusal {
            Refusal::Syntax { line, reason } => {
                InstallError::Syntax { path, line, reason: self.safe(&reason) }
            }
            Refusal::Layout(reason) => InstallError::Layout { path, reason },
        }
    }

    fn safe(&self, line: &str) -> String {
        text::safe_line(line, usize::MAX, &Redactor::for_environment(&self.env))
    }
}

struct File<'a> {
    path: &'a Path,
    text: Option<&'a str>,
}

/// What a file was before our entries came.
enum Original {
    InBackup(String),
    Absent,
}

impl File<'_> {
    /// `None` if it has no entry of ours, or if anything else in it has changed since.
    fn original(&self, editor: &Editor) -> Option<Original> {
        let text = self.text.filter(|text| editor.found(text).is_ok_and(|it| !it.is_empty()))?;
        match plan::read(&plan::backup_path(self.path)) {
            Ok(Some(old)) if editor.grew_from(text, &old) => Some(Original::InBackup(old)),
            _ => {
                (editor.grew_from(text, "") && !self.path.is_symlink()).then_some(Original::Absent)
            }
        }
    }
}
