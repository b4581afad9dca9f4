//! A fix that agent-health can make by itself.

use std::{io, path::PathBuf, sync::Arc};

use health_core::Fix;
use serde_json::Value;

use crate::{Change, Document, EditError, FileEdit, Format, Transaction};

/// A fix, with the edit that makes it.
#[derive(Clone, Debug)]
pub struct Repair {
    fix: Fix,
    done: String,
    edit: FileEdit,
    of_entry: Option<EntryEdit>,
}

/// Changes to one entry of a settings file. They stay valid as long as that entry is unchanged.
#[derive(Clone)]
pub struct EntryEdit {
    /// The file.
    pub file: PathBuf,
    /// Its syntax.
    pub format: Format,
    /// The keys that lead to the entry.
    pub keys: Vec<String>,
    /// What the entry was.
    pub entry: Value,
    /// What is done to it.
    pub changes: Vec<Change>,
}

impl Repair {
    /// `done` is a sentence that says what was changed, once it is.
    pub fn new(fix: Fix, done: String, edit: FileEdit) -> Self {
        Self { fix, done, edit, of_entry: None }
    }

    /// A repair that survives changes elsewhere in the file, since a running Claude Code rewrites
    /// its config every few seconds. Returns `None` if the entry itself has changed.
    pub fn of_entry(fix: Fix, done: String, entry: EntryEdit) -> Option<Self> {
        Some(Self { fix, done, edit: entry.of_file()?, of_entry: Some(entry) })
    }

    /// What it does, and who may apply it.
    pub fn fix(&self) -> &Fix {
        &self.fix
    }

    /// What was changed, once it is.
    pub fn done(&self) -> &str {
        &self.done
    }

    /// The edit, as of when the repair was made.
    pub fn edit(&self) -> &FileEdit {
        &self.edit
    }

    /// Makes the edit, as a part of `transaction`.
    pub fn apply(&self, transaction: &mut Transaction) -> Result<(), EditError> {
        let edit = self.of_entry.as_ref().map_or(Some(self.edit.clone()), EntryEdit::of_file);
        let edit = edit.ok_or_else(|| EditError::Write {
            path: self.edit.path().into(),
            source: io::Error::other("the entry has just been changed; try again"),
        })?;
        transaction.apply(&self.done, &[edit])
    }
}

impl EntryEdit {
    /// The edit of the file as it is now.
    fn of_file(&self) -> Option<FileEdit> {
        let before = crate::read(&self.file).ok()??;
        let keys: Vec<_> = self.keys.iter().map(String::as_str).collect();
        let document = Document::parse(&before, self.format, &[&keys]).ok()?;
        document.get(&self.keys).filter(|entry| **entry == self.entry)?;
        let after = Arc::new(document.changed(&self.changes).ok()?.to_string());
        Some(FileEdit::text(&self.file, Some(before), Some(after)))
    }
}

impl std::fmt::Debug for EntryEdit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // The entry holds the user's secrets.
        f.debug_struct("EntryEdit").field("keys", &self.keys).finish_non_exhaustive()
    }
}
