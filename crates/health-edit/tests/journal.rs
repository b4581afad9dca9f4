//! Writing, showing and undoing edits.

#![allow(clippy::unwrap_used)]

use std::{fs, os::unix::fs::PermissionsExt};

use health_core::Redactor;
use health_edit::{EditError, FileEdit, Journal, read};
use health_testkit::{Sandbox, seeded, stored_sample};
use proptest::prelude::*;

fn edit(sandbox: &Sandbox, file: &str, text: Option<&str>) -> FileEdit {
    let path = sandbox.path(file);
    FileEdit::text(&path, read(&path).unwrap(), text.map(|text| text.to_owned().into()))
}

fn undo(journal: &Journal) -> Vec<String> {
    let undo = journal.undo().unwrap().unwrap();
    undo.apply().unwrap();
    undo.what().into()
}

#[test]
fn changes_are_undone_from_the_last_each_as_a_whole() {
    let sandbox = Sandbox::new();
    let journal = Journal::in_dir(sandbox.path("state"));
    let file = sandbox.write("dotfiles/a", "key = plum-orchard\nn = 1\n");
    sandbox.chmod(&file, 0o644);
    std::os::unix::fs::symlink(&file, sandbox.path("a")).unwrap();
    let mode = || file.metadata().unwrap().permissions().mode() & 0o777;

    journal.begin().apply("Close", &[FileEdit::mode(&file, 0o644, 0o600)]).unwrap();
    let mut second = journal.begin();
    second.apply("Two", &[edit(&sandbox, "a", Some("key = plum-orchard\nn = 2\n"))]).unwrap();
    let third = edit(&sandbox, "dotfiles/a", Some("key = plum-orchard\nn = 3\n"));
    second.apply("Three", &[third, edit(&sandbox, "new", Some(""))]).unwrap();
    assert!(!sandbox.read("state/edits.json").contains("plum"));

    assert_eq!(undo(&journal), ["Two", "Three"]);
    assert_eq!((sandbox.read("a"), mode()), ("key = plum-orchard\nn = 1\n".into(), 0o600));
    assert!(sandbox.path("a").is_symlink() && !sandbox.path("new").exists());
    assert_eq!((undo(&journal), mode()), (vec!["Close".into()], 0o644));
    assert!(journal.undo().unwrap().is_none());
}

#[test]
fn nothing_is_undone_while_one_file_has_changed_since() {
    let sandbox = Sandbox::new();
    let journal = Journal::in_dir(sandbox.path("state"));
    sandbox.write("a", "1");
    sandbox.write("b", "1");
    journal.begin().apply("Both", &["a", "b"].map(|it| edit(&sandbox, it, Some("2")))).unwrap();
    sandbox.write("a", "3");
    assert!(
        matches!(journal.undo(), Err(EditError::ChangedSince { path, .. }) if path.ends_with("a"))
    );

    // The user has taken that one back by hand.
    sandbox.write("a", "1");
    undo(&journal);
    assert_eq!(sandbox.read("b"), "1");
}

#[test]
fn an_edit_that_cannot_be_recorded_is_not_made() {
    let sandbox = Sandbox::new();
    let journal = Journal::in_dir(sandbox.write("state", "no folder"));
    let refused = journal.begin().apply("New", &[edit(&sandbox, "a", Some("1"))]);
    assert!(matches!(refused, Err(EditError::Journal(_))) && !sandbox.path("a").exists());
}

#[test]
fn a_diff_has_only_the_changed_lines_and_no_secret() {
    let sandbox = Sandbox::new();
    let long = "x".repeat(1_000);
    let text = format!("a: pear\nb: plum-orchard\x1b[2J 1\nc: pear\nd: {long} 1 {long}\n");
    sandbox.write("a", &text);
    let redactor = Redactor::new();
    redactor.learn("plum-orchard");
    insta::assert_snapshot!(edit(&sandbox, "a", Some(&text.replace('1', "2"))).diff(&redactor));
}

#[test]
fn the_first_format_is_undone() {
    let sandbox = Sandbox::new();
    let sample = fs::read_to_string(stored_sample("v1/state/edits.json")).unwrap();
    sandbox.write("edits.json", sample.replace("/home/a", sandbox.home().to_str().unwrap()));
    let config = sandbox.write("config.toml", "[notes]\nargs = []\n");
    assert_eq!(undo(&Journal::in_dir(sandbox.home())).len(), 2);
    assert_eq!(sandbox.read(&config), "[notes]\narg = []\n");
    assert_eq!(config.metadata().unwrap().permissions().mode() & 0o777, 0o644);
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_run_of_edits_is_undone_byte_for_byte(
        texts in prop::collection::vec(prop::option::weighted(0.9, "(a|é|è|\n|\r\n|\r|\u{feff}){0,12}"), 2..5),
    ) {
        let sandbox = Sandbox::new();
        texts[0].iter().for_each(|text| drop(sandbox.write("a", text)));
        let journal = Journal::in_dir(sandbox.path("state"));
        let mut run = journal.begin();
        for pair in texts.windows(2).filter(|pair| pair[0] != pair[1]) {
            run.apply("Edit", &[edit(&sandbox, "a", pair[1].as_deref())]).unwrap();
        }
        journal.undo().unwrap().iter().for_each(|undo| undo.apply().unwrap());
        prop_assert_eq!(&fs::read_to_string(sandbox.path("a")).ok(), &texts[0]);
    }
}
