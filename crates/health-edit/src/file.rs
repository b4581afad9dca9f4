//! A planned change to one file, and the code that writes it.

use std::{
    fmt, fs,
    io::{self, Write},
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::{Path, PathBuf},
    sync::Arc,
};

use health_core::{Redactor, support::files};

use crate::{EditError, diff};

/// Claude Code's file grows with its history.
const MAX_BYTES: u64 = 256 << 20;

/// A change to one file. Nothing is written until it is applied.
#[derive(Clone)]
pub struct FileEdit {
    pub(crate) path: PathBuf,
    pub(crate) what: Content,
}

#[derive(Clone)]
pub(crate) enum Content {
    /// `None` means that the file does not exist.
    Text {
        before: Option<Arc<String>>,
        after: Option<Arc<String>>,
    },
    Mode {
        before: u32,
        after: u32,
    },
}

impl FileEdit {
    /// Replaces the text that was [`read`] with another. `None` means that the file does not exist.
    pub fn text(
        path: impl Into<PathBuf>,
        before: Option<Arc<String>>,
        after: Option<Arc<String>>,
    ) -> Self {
        Self { path: path.into(), what: Content::Text { before, after } }
    }

    /// From one set of permission bits to another.
    pub fn mode(path: impl Into<PathBuf>, before: u32, after: u32) -> Self {
        Self { path: path.into(), what: Content::Mode { before, after } }
    }

    /// The file's path, with symbolic links not resolved.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The lines that change and no others, safe to print.
    pub fn diff(&self, redactor: &Redactor) -> String {
        match &self.what {
            Content::Text { before, after } => {
                diff::show(or_empty(before), or_empty(after), redactor)
            }
            Content::Mode { before, after } => format!("-mode {before:o}\n+mode {after:o}\n"),
        }
    }

    /// Writes each file atomically, with no journal. It writes nothing if any of them is read-only,
    /// or has changed since it was read.
    pub fn apply_all(edits: &[Self]) -> Result<(), EditError> {
        Self::check_all(edits)?;
        edits.iter().try_for_each(|edit| edit.write().map_err(|source| edit.failed(source)))
    }

    /// Fails if one of them could not be applied.
    pub fn check_all(edits: &[Self]) -> Result<(), EditError> {
        edits.iter().try_for_each(|edit| edit.check().map_err(|source| edit.failed(source)))
    }

    fn failed(&self, source: io::Error) -> EditError {
        EditError::Write { path: self.path.clone(), source }
    }

    /// The file behind any symbolic link.
    fn target(&self) -> io::Result<PathBuf> {
        Ok(files::optional(self.path.canonicalize())?.unwrap_or_else(|| self.path.clone()))
    }

    fn check(&self) -> io::Result<()> {
        let is_as_read = match &self.what {
            Content::Text { before, .. } => read(&self.path)? == *before,
            Content::Mode { before, .. } => mode_of(&self.path)? == *before,
        };
        if !is_as_read {
            return Err(io::Error::other("another program has just changed it; try again"));
        }
        if matches!(self.what, Content::Mode { .. }) {
            return Ok(());
        }
        let target = self.target()?;
        if target.metadata().is_ok_and(|file| file.permissions().readonly()) {
            return Err(io::Error::other("it is read-only"));
        }
        files::check_folder_of(&target)
    }

    fn write(&self) -> io::Result<()> {
        let target = self.target()?;
        match &self.what {
            Content::Text { after: None, .. } => fs::remove_file(target),
            Content::Text { before: None, after: Some(text) } => {
                files::replace(&target, text.as_bytes(), true)
            }
            Content::Text { after: Some(text), .. } => rewrite(&target, text),
            Content::Mode { after, .. } => {
                fs::set_permissions(target, PermissionsExt::from_mode(*after))
            }
        }
    }
}

impl fmt::Debug for FileEdit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The texts hold the user's secrets.
        f.debug_struct("FileEdit").field("path", &self.path).finish_non_exhaustive()
    }
}

pub(crate) fn or_empty(text: &Option<Arc<String>>) -> &str {
    text.as_deref().map_or("", String::as_str)
}

pub(crate) fn mode_of(path: &Path) -> io::Result<u32> {
    Ok(path.metadata()?.mode() & 0o777)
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

/// A file's text, with any byte order mark, or `None` if there is no such file.
pub fn read(path: &Path) -> io::Result<Option<Arc<String>>> {
    match files::optional(files::read(path, MAX_BYTES))?.map(String::from_utf8) {
        None if path.is_symlink() => Err(io::Error::other("it is a link to a missing file")),
        None => Ok(None),
        Some(text) => Ok(Some(text.map_err(|_| io::Error::other("it is not UTF-8 text"))?.into())),
    }
}
