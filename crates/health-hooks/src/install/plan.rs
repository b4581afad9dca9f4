//! Planned changes to a client's files, and their backups.

use std::{
    fmt, fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use health_core::support::files;
use health_edit::{EditError, FileEdit, Journal};

use super::InstallError;

/// The edits that install or uninstall our entries. Nothing is written until it is applied.
#[derive(Debug)]
#[must_use]
pub struct Plan(pub(super) Steps);

#[derive(Debug)]
pub(super) struct Steps {
    pub(super) edits: Vec<Edit>,
    /// The description to record in the journal.
    pub(super) what: String,
    pub(super) journal: Option<Journal>,
}

/// The change to one file.
pub struct Edit {
    pub(super) path: PathBuf,
    /// `None` means that the file does not exist.
    pub(super) before: Option<Arc<String>>,
    pub(super) after: Option<Arc<String>>,
    pub(super) backup: Backup,
    pub(super) removed: Vec<String>,
    pub(super) added: Vec<String>,
}

/// What to do with a file's backup.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Backup {
    /// The file contains only our entries.
    NotNeeded,
    Write,
    /// The existing backup already has all of the user's settings.
    Keep,
    /// The backup replaces the file.
    Restore,
}

impl Plan {
    /// One for each file that changes. None when there is nothing to do.
    pub fn edits(&self) -> &[Edit] {
        &self.0.edits
    }

    /// Writes the backups and then the files, each atomically. It writes nothing if any of the
    /// files is read-only, or has changed since the plan was made.
    pub fn apply(&self) -> Result<(), InstallError> {
        let Steps { edits, what, journal } = &self.0;
        let files: Vec<_> = edits.iter().map(Edit::of_file).collect();
        FileEdit::check_all(&files).map_err(unwritten)?;
        // Remove old backups outside the journal, which would otherwise store all of the user's
        // keys.
        let remove_backups = |of: Backup| {
            edits.iter().filter(|edit| edit.backup == of).try_for_each(|edit| {
                let path = backup_path(&edit.path);
                let removed = files::optional(fs::remove_file(&path));
                removed.map(drop).map_err(|source| InstallError::Write { path, source })
            })
        };
        remove_backups(Backup::Write)?;
        let backed_up = edits.iter().filter(|edit| edit.backup == Backup::Write);
        let backups = backed_up
            .map(|edit| FileEdit::text(backup_path(&edit.path), None, edit.before.clone()));
        let all: Vec<_> = backups.chain(files).collect();
        let written = match journal.as_ref().map(|journal| journal.begin().apply(what, &all)) {
            // Install anyway, since `uninstall` works without the journal.
            Some(Err(error @ EditError::Journal(_))) => {
                tracing::warn!("{error}");
                FileEdit::apply_all(&all)
            }
            Some(written) => written,
            None => FileEdit::apply_all(&all),
        };
        written.map_err(unwritten)?;
        remove_backups(Backup::Restore)
    }
}

impl Edit {
    /// The file, as its client names it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where a copy of the user's settings is kept, if one is.
    pub fn backup(&self) -> Option<PathBuf> {
        matches!(self.backup, Backup::Write | Backup::Keep).then(|| backup_path(&self.path))
    }

    /// A line for each entry that is removed.
    pub fn removed(&self) -> &[String] {
        &self.removed
    }

    /// A line for each entry that is added.
    pub fn added(&self) -> &[String] {
        &self.added
    }

    fn of_file(&self) -> FileEdit {
        FileEdit::text(&self.path, self.before.clone(), self.after.clone())
    }
}

impl fmt::Debug for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The contents are omitted, since they contain the user's secrets.
        f.debug_struct("Edit").field("path", &self.path).finish_non_exhaustive()
    }
}

fn unwritten(error: EditError) -> InstallError {
    match error {
        EditError::Write { path, source } => InstallError::Write { path, source },
        other => InstallError::Write { path: PathBuf::new(), source: io::Error::other(other) },
    }
}

pub(super) fn backup_path(path: &Path) -> PathBuf {
    path.with_added_extension("agent-health.bak")
}
