//! Renames a key in a file with comments, shows the diff, and undoes it.

#![allow(clippy::print_stdout)]

use health_core::{BoxError, Redactor};
use health_edit::{Change, Document, FileEdit, Format, Journal, read};

fn main() -> Result<(), BoxError> {
    let dir = tempfile::tempdir()?;
    let path = dir.path().join("config.toml");
    std::fs::write(&path, "[notes]\narg = ['--fast']  # mine\n")?;

    let before = read(&path)?.unwrap_or_default();
    let rename = Change::Rename(vec!["notes".into(), "arg".into()], "args".into());
    let after = Document::parse(&before, Format::Toml, &[&["notes"]])
        .and_then(|document| Ok(document.changed(&[rename])?.to_string()))
        .map_err(|refusal| format!("{refusal:?}"))?;
    let edit = FileEdit::text(&path, Some(before), Some(after.into()));
    print!("{}", edit.diff(&Redactor::new()));

    let journal = Journal::in_dir(dir.path());
    journal.begin().apply("Rename `arg` to `args`", &[edit])?;
    journal.undo()?.ok_or("the journal is empty")?.apply()?;
    print!("{}", std::fs::read_to_string(&path)?);
    Ok(())
}
