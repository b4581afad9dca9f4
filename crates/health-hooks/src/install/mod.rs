//! Adds our hooks and MCP server to a client's settings, and removes them.

mod entries;
mod plan;
mod settings;

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use health_core::{Environment, Redactor, Setup, support::text};
use health_edit::{Document, Journal, Refusal};

pub use self::plan::{Edit, Plan};
use self::{
    entries::Entry,
    plan::{Backup, Steps},
    settings::Settings,
};
use crate::{Client, client::Facts};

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
        /// The underlying I/O error.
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
        /// The parser's error.
        reason: String,
    },
    /// A file is valid, but there is no safe way to make the change.
    #[error("cannot change {path}: {reason}")]
    #[non_exhaustive]
    Layout {
        /// The file.
        path: PathBuf,
        /// What prevents the change.
        reason: String,
    },
    /// A file or its backup could not be written.
    #[error("cannot write {path}: {source}")]
    #[non_exhaustive]
    Write {
        /// The file.
        path: PathBuf,
        /// The underlying I/O error.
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
    journal: Option<Journal>,
}

impl Installer {
    /// An installer for the client's files, which are located through `env`. `program` is the
    /// absolute path of the `agent-health` binary. The providers' standard variables that are set
    /// in `env` are [passed on](Self::pass_variable).
    pub fn new(client: Client, env: Environment, program: impl Into<String>) -> Self {
        let usual = Setup::new().variables(&env).into_iter();
        let variables = usual.filter(|name| env.var(name).is_some()).collect();
        Self {
            client,
            env,
            program: program.into(),
            args: Vec::new(),
            home: None,
            variables,
            journal: None,
        }
    }

    /// Gives a flag such as `--config`, with its value, to the hooks and the server.
    pub fn flag(mut self, name: &str, value: impl Into<String>) -> Self {
        self.args.extend([name.into(), value.into()]);
        self
    }

    /// Makes the hooks and the server use this folder instead of `~/.agent-health`.
    pub fn home(self, dir: impl Into<String>) -> Self {
        Self { home: Some(dir.into()), ..self }
    }

    /// Makes the client pass a variable on to the server, which most clients do not by default.
    /// Only the variable's name is written.
    pub fn pass_variable(mut self, name: impl Into<String>) -> Self {
        self.variables.insert(name.into());
        self
    }

    /// Records the changes in this state folder's journal, so that `agent-health fix --undo` can
    /// revert them.
    pub fn journal(self, state_dir: impl AsRef<Path>) -> Self {
        Self { journal: Some(Journal::in_dir(state_dir)), ..self }
    }

    /// The plan that adds our entries, or brings them up to date.
    pub fn install(&self) -> Result<Plan, InstallError> {
        self.plan("Install", |settings, file| {
            let installed = settings.installed(&file.document)?;
            if installed == file.document {
                return Ok(None);
            }
            let backup = match (file.exists, file.original(settings)) {
                (false, _) | (_, Some(Original::Absent)) => Backup::NotNeeded,
                (_, Some(Original::InBackup(_))) => Backup::Keep,
                (_, None) => Backup::Write,
            };
            let text = Some(installed.to_string().into());
            Ok(Some(Target { text, entries: settings.found(&installed), backup }))
        })
    }

    /// The plan that removes our entries. A file that has not changed since they were added is
    /// restored byte for byte.
    pub fn uninstall(&self) -> Result<Plan, InstallError> {
        self.plan("Uninstall", |settings, file| {
            let (text, backup) = match file.original(settings) {
                Some(Original::InBackup(text)) => (Some(text), Backup::Restore),
                Some(Original::Absent) => (None, Backup::NotNeeded),
                None if settings.found(&file.document).is_empty() => return Ok(None),
                None => {
                    (Some(settings.uninstalled(&file.document)?.to_string().into()), Backup::Write)
                }
            };
            Ok(Some(Target { text, entries: Vec::new(), backup }))
        })
    }

    fn plan(
        &self,
        verb: &str,
        change: impl Fn(&Settings, &File) -> Result<Option<Target>, Refusal>,
    ) -> Result<Plan, InstallError> {
        let mut edits = Vec::new();
        for (path, wanted) in self.files() {
            let settings = Settings::new(self, &path, wanted);
            let before = health_edit::read(&path)
                .map_err(|source| InstallError::Read { path: path.clone(), source })?;
            let refused = |refusal| self.refused(&path, refusal);
            let document =
                settings.parse(before.as_deref().map_or("", |it| it)).map_err(refused)?;
            let file = File { path: &path, exists: before.is_some(), document };
            if let Some(Target { text, entries, backup }) =
                change(&settings, &file).map_err(refused)?
            {
                let old = settings.found(&file.document);
                let (removed, added) =
                    (self.describe(&old, &entries), self.describe(&entries, &old));
                edits.push(Edit { path, before, after: text, backup, removed, added });
            }
        }
        let what = format!("{verb} {}", self.subject());
        Ok(Plan(Steps { edits, what, journal: self.journal.clone() }))
    }

    /// Takes this client's installs and uninstalls out of the journal, so that no undo brings its
    /// hooks back.
    #[doc(hidden)]
    pub fn forget_changes(&self) {
        let subject = self.subject();
        let forgotten = self.journal.as_ref().map(|it| it.forget(|what| what.ends_with(&subject)));
        if let Some(Err(error)) = forgotten {
            tracing::warn!("{error}");
        }
    }

    fn subject(&self) -> String {
        format!("the hooks and tools for {}", self.client)
    }

    /// Each file, with the entries that belong in it.
    fn files(&self) -> Vec<(PathBuf, Vec<Entry>)> {
        let Facts { hooks, servers, .. } = self.client.facts();
        let (hooks_file, servers_file) = (
            hooks.folder(&self.env).join(hooks.file),
            servers.folder(&self.env).join(servers.file),
        );
        if hooks_file != servers_file {
            return vec![
                (hooks_file, self.hook_entries()),
                (servers_file, vec![self.server_entry()]),
            ];
        }
        let profiles = self.client.profiles(&hooks.folder(&self.env));
        let mut files = vec![hooks_file];
        files.extend(profiles.iter().map(|profile| profile.join(hooks.file)));
        // Profiles may share one file through links.
        let mut seen = BTreeSet::new();
        files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
        let entries = [self.hook_entries(), vec![self.server_entry()]].concat();
        files.into_iter().map(|file| (file, entries.clone())).collect()
    }

    /// Describes entries without quoting the file, since nearby lines may contain the user's keys.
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
    exists: bool,
    document: Document<'a>,
}

/// The planned state of a file.
struct Target {
    /// `None` means that the file is removed.
    text: Option<Arc<String>>,
    entries: Vec<Entry>,
    backup: Backup,
}

/// The state of a file before our entries were added.
enum Original {
    InBackup(Arc<String>),
    Absent,
}

impl File<'_> {
    /// `None` if it has no entry of ours, or if anything else in it has changed since.
    fn original(&self, settings: &Settings) -> Option<Original> {
        if settings.found(&self.document).is_empty() {
            return None;
        }
        let grew_from = |old: &str| settings.grew_from(&self.document, old);
        match health_edit::read(&plan::backup_path(self.path)) {
            Ok(Some(old)) if grew_from(&old) => Some(Original::InBackup(old)),
            _ => (grew_from("") && !self.path.is_symlink()).then_some(Original::Absent),
        }
    }
}
