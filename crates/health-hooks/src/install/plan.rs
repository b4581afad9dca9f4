//! Changes to a client's files that are worked out, and how they are written.

use std::{
    fmt, fs,
    io::{self, Write},
    os::unix::fs::{MetadataExt, fchown},
    path::{Path, PathBuf},
};

use health_core::support::files;

use super::InstallError;

const MAX_BYTES: u64 = 32 << 20;

/// The edits that install or uninstall our entries. Nothing is written until it is applied.
#[derive(Debug)]
#[must_use]
pub struct Plan(pub(super) Vec<Edit>);

/// The change to one file.
pub struct Edit {
    pub(super) path: PathBuf,
    /// `None` is no file.
    pub(super) before: Option<String>,
    pub(super) after: Option<String>,
    pub(super) backup: Backup,
    pub(super) removed: Vec<String>,
    pub(super) added: Vec<String>,
}

/// What becomes of a file's backup.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Backup {
    /// The file is ours alone.
    NotNeeded,
    Write,
    /// It holds all that the user has in the file.
    Keep,
    /// It becomes the file again.
    Restore,
}

impl Plan {
    /// One for each file that changes. None when there is nothing to do.
    pub fn edits(&self) -> &[Edit] {
        &self.0
    }

    /// Writes the backups and then the files, each atomically. It writes nothing if any of the
    /// files is read-only, or has changed since the plan was made.
    pub fn apply(&self) -> Result<(), InstallError> {
        let each = |step: fn(&Edit) -> io::Result<()>| {
            self.0.iter().try_for_each(|edit| {
                step(edit).map_err(|source| InstallError::Write { path: edit.path.clone(), source })
            })
        };
        each(Edit::check)?;
        each(Edit::back_up)?;
        each(Edit::write)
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

    /// A line for each entry that goes.
    pub fn removed(&self) -> &[String] {
        &self.removed
    }

    /// A line for each entry that comes.
    pub fn added(&self) -> &[String] {
        &self.added
    }

    /// The file behind any symbolic link.
    fn target(&self) -> io::Result<PathBuf> {
        if self.before.is_some() { self.path.canonicalize() } else { Ok(self.path.clone()) }
    }

    fn check(&self) -> io::Result<()> {
        if read(&self.path)? != self.before {
            return Err(io::Error::other("another program has just changed it; try again"));
        }
        let target = self.target()?;
        if target.metadata().is_ok_and(|file| file.permissions().readonly()) {
            return Err(io::Error::other("it is read-only"));
        }
        files::check_folder_of(&target)
    }

    fn back_up(&self) -> io::Result<()> {
        match (&self.before, self.backup) {
            (Some(text), Backup::Write) => {
                files::replace(&backup_path(&self.path), text.as_bytes(), true)
            }
            _ => Ok(()),
        }
    }

    fn write(&self) -> io::Result<()> {
        let target = self.target()?;
        match (&self.before, &self.after) {
            (_, None) => fs::remove_file(target)?,
            (None, Some(text)) => files::replace(&target, text.as_bytes(), true)?,
            (Some(_), Some(text)) => rewrite(&target, text)?,
        }
        if self.backup == Backup::Restore {
            fs::remove_file(backup_path(&self.path))?;
        }
        Ok(())
    }
}

impl fmt::Debug for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The texts hold the user's secrets.
        f.debug_struct("Edit").field("path", &self.path).finish_non_exhaustive()
    }
}

/// Replaces a file with one of the same owner and mode.
fn rewrite(path: &Path, text: &str) -> io::Result<()> {
    let old = path.metadata()?;
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    new.as_file_mut().write_all(text.as_bytes())?;
    let made = new.as_file().metadata()?;
    if (made.uid(), made.gid()) != (old.uid(), old.gid()) {
        fchown(new.as_file(), Some(old.uid()), Some(old.gid()))?;
    }
    new.as_file().set_permissions(old.permissions())?;
    new.as_file().sync_data()?;
    new.persist(path).map(drop).map_err(|failure| failure.error)
}

pub(super) fn backup_path(path: &Path) -> PathBuf {
    path.with_added_extension("agent-health.bak")
}

/// A file's text, with any byte order mark.
pub(super) fn read(path: &Path) -> io::Result<Option<String>> {
    match files::optional(files::read(path, MAX_BYTES))?.map(String::from_utf8) {
        None if path.is_symlink() => Err(io::Error::other("it is a link to a missing file")),
        text => text.transpose().map_err(|_| io::Error::other("it is not UTF-8 text")),
    }
}
