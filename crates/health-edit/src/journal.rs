//! The undo journal, which records each change to another program's files.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use health_core::{
    StateError,
    support::{digest::Digest, state::StateFile},
};
use serde::{Deserialize, Serialize};

use crate::{
    EditError, FileEdit,
    diff::{self, Patch},
    file::{self, Content, or_empty},
};

const MAX_ENTRIES: usize = 50;
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

/// The changes that were made to other programs' files, oldest first.
#[derive(Clone)]
pub struct Journal(StateFile<Vec<Entry>>);

/// All that one run of a command changed.
#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    /// Larger than that of any entry before it.
    id: u64,
    /// A sentence for each thing that was done.
    what: Vec<String>,
    steps: Vec<Step>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Step {
    path: PathBuf,
    #[serde(flatten)]
    kind: Kind,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Kind {
    /// `before` and `after` are hashes of the text. `None` means that the file does not exist.
    Text {
        before: Option<String>,
        after: Option<String>,
        patches: Vec<Patch>,
    },
    Mode {
        before: u32,
        after: u32,
    },
}

/// Edits that are undone together.
#[derive(Debug)]
pub struct Transaction {
    journal: Journal,
    /// The id of its journal entry, once it has one.
    id: Option<u64>,
}

/// The edits that undo the last change. Nothing is written until it is applied.
#[derive(Debug)]
#[must_use]
pub struct Undo {
    journal: Journal,
    id: u64,
    what: Vec<String>,
    edits: Vec<FileEdit>,
}

impl Journal {
    /// The journal in this state folder. Nothing is touched yet.
    pub fn in_dir(state_dir: impl AsRef<Path>) -> Self {
        Self(StateFile::new(state_dir.as_ref().join("edits.json"), 1).synced())
    }

    /// Starts a change. It gets an entry with its first edit.
    pub fn begin(&self) -> Transaction {
        Transaction { journal: self.clone(), id: None }
    }

    /// What would restore the files of the last change, or `None` if there was no change. It fails
    /// if one of them has changed since.
    pub fn undo(&self) -> Result<Option<Undo>, EditError> {
        let Some(Entry { id, what, steps }) = self.0.load()?.unwrap_or_default().pop() else {
            return Ok(None);
        };
        let mut edits: Vec<FileEdit> = Vec::new();
        for step in steps.iter().rev() {
            let changed =
                || EditError::ChangedSince { path: step.path.clone(), what: what.join("; ") };
            // Two names may be links to one file.
            let identity = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
            let is_same = |edit: &FileEdit| {
                identity(&edit.path) == identity(&step.path)
                    && matches!(edit.what, Content::Mode { .. })
                        == matches!(step.kind, Kind::Mode { .. })
            };
            let mut edit = match edits.iter().position(is_same) {
                Some(at) => edits.remove(at),
                None => step.unchanged().ok_or_else(changed)?,
            };
            step.revert(&mut edit.what).ok_or_else(changed)?;
            edits.push(edit);
        }
        edits.retain(|edit| match &edit.what {
            Content::Text { before, after } => before != after,
            Content::Mode { before, after } => before != after,
        });
        Ok(Some(Undo { journal: self.clone(), id, what, edits }))
    }

    /// Drops the changes that have such a description, so that they can no longer be undone.
    pub fn forget(&self, is_meant: impl Fn(&str) -> bool) -> Result<(), EditError> {
        let _lock = self.0.lock(LOCK_TIMEOUT);
        let (mut entries, is_meant) = (self.entries()?, |what: &String| is_meant(what));
        if entries.extract_if(.., |entry| entry.what.iter().all(is_meant)).count() > 0 {
            self.0.save(&entries)?;
        }
        Ok(())
    }

    /// Loads the entries. A damaged journal counts as empty, so that it cannot block a fix.
    fn entries(&self) -> Result<Vec<Entry>, StateError> {
        match self.0.load() {
            Err(StateError::Damaged { .. }) => Ok(Vec::new()),
            loaded => Ok(loaded?.unwrap_or_default()),
        }
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Journal").field(&self.0.path()).finish()
    }
}

impl Transaction {
    /// Records the edits and then writes them, as [`FileEdit::apply_all`] does. `what` says what
    /// they do, and holds no secret.
    pub fn apply(&mut self, what: &str, edits: &[FileEdit]) -> Result<(), EditError> {
        if edits.is_empty() {
            return Ok(());
        }
        FileEdit::check_all(edits)?;
        let file = &self.journal.0;
        let _lock = file.lock(LOCK_TIMEOUT);
        let old = self.journal.entries()?;
        let mut entries = old.clone();
        let id = entries.last().map_or(1, |last| last.id.saturating_add(1));
        let own = entries.pop_if(|last| Some(last.id) == self.id);
        let mut entry = own.unwrap_or(Entry { id, what: Vec::new(), steps: Vec::new() });
        entry.what.push(what.into());
        entry.steps.extend(edits.iter().map(Step::of));
        let id = entry.id;
        entries.push(entry);
        entries.drain(..entries.len().saturating_sub(MAX_ENTRIES));
        file.save(&entries)?;

        let written = FileEdit::apply_all(edits);
        if written.is_err() && FileEdit::check_all(edits).is_ok() {
            // Nothing was written, so there is nothing to undo.
            file.save(&old)?;
        } else {
            self.id = Some(id);
        }
        written
    }
}

impl Undo {
    /// A sentence for each thing that is undone.
    pub fn what(&self) -> &[String] {
        &self.what
    }

    /// The edits that undo the change. Empty if the files are already restored.
    pub fn edits(&self) -> &[FileEdit] {
        &self.edits
    }

    /// Restores the files, and takes the change out of the journal.
    pub fn apply(&self) -> Result<(), EditError> {
        let _lock = self.journal.0.lock(LOCK_TIMEOUT);
        FileEdit::apply_all(&self.edits)?;
        let mut entries = self.journal.entries()?;
        entries.retain(|entry| entry.id != self.id);
        Ok(self.journal.0.save(&entries)?)
    }
}

impl Step {
    fn of(edit: &FileEdit) -> Self {
        let kind = match &edit.what {
            Content::Text { before, after } => Kind::Text {
                before: fingerprint(before),
                after: fingerprint(after),
                patches: diff::undo_patches(or_empty(before), or_empty(after)),
            },
            &Content::Mode { before, after } => Kind::Mode { before, after },
        };
        Self { path: edit.path.clone(), kind }
    }

    /// An edit that leaves the file as it is now.
    fn unchanged(&self) -> Option<FileEdit> {
        let path = &self.path;
        match self.kind {
            Kind::Text { .. } => file::read(path).map(|now| FileEdit::text(path, now.clone(), now)),
            Kind::Mode { .. } => file::mode_of(path).map(|now| FileEdit::mode(path, now, now)),
        }
        .ok()
    }

    /// Reverts this step in the content that `edit` will write. Returns `None` if the content is
    /// not what the step left. A step that was never written, or was already reverted, is skipped.
    fn revert(&self, edit: &mut Content) -> Option<()> {
        match (&self.kind, edit) {
            (Kind::Text { before, after, patches }, Content::Text { after: text, .. }) => {
                if fingerprint(text) == *after {
                    let old = diff::apply_patches(or_empty(text), patches)?;
                    *text = before.is_some().then(|| old.into());
                }
                (fingerprint(text) == *before).then_some(())
            }
            (Kind::Mode { before, after }, Content::Mode { after: mode, .. }) => {
                [*before, *after].contains(mode).then(|| *mode = *before)
            }
            _ => None,
        }
    }
}

fn fingerprint(text: &Option<Arc<String>>) -> Option<String> {
    text.as_ref().map(|text| format!("{}:{:016x}", text.len(), Digest::EMPTY.with(&**text).0))
}
