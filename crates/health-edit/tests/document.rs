//! Each kind of change, in each way that people write a file.

#![allow(clippy::unwrap_used, clippy::panic)]

use health_edit::{Change, Document, Format, Format::*};
use health_testkit::seeded;
use proptest::prelude::*;
use serde_json::json;

const ENTRIES: [(Format, &str); 9] = [
    (Json, r#"{"é": [1], "t": {"a": {"cmd": "x", "arg": ["one", 2], "n": 1}}, "z": "\ud83d"}"#),
    (
        Jsonc,
        "{\n\t\"t\": {\n\t\t\"a\": {\n\t\t\t\"cmd\": \"x\", // mine\n\t\t\t\"arg\": [\n\t\t\t\t\"one\",\n\
         \t\t\t\t2, // two\n\t\t\t],\n\t\t\t\"n\": 1,\n\t\t},\n\t},\n}\n",
    ),
    (Json5, "{t: {a: {cmd: 'x', arg: ['one', 2], n: 1}}, /* mine */ z: 0xff}"),
    (
        Toml,
        "[t.a]  # mine\n  cmd = 'x'  # é\n  arg = [\n    'one',\n    2,  # two\n  ]\n  n = 1\n\n[z]\n",
    ),
    (Toml, "[t]\na.cmd = 'x'\na.arg = ['one', 2]\na.n = 1"),
    (Toml, "t = { a = { cmd = 'x', arg = ['one', 2], n = 1 } }\n"),
    (
        Yaml,
        "t:\n  a:  # mine\n    cmd: x  # é\n    arg:\n    - one\n    - 2  # two\n    n: 1\nz: 1\n",
    ),
    (Yaml, "t:\n    a:\n        arg: [one, 2]\n        n: 1\n        cmd: 'x'"),
    (Yaml, "t: {a: {cmd: x, arg: [one, 2], n: 1}}  # mine\n"),
];

fn path(keys: &str) -> Vec<String> {
    keys.split('.').map(Into::into).collect()
}

fn changes() -> Vec<Change> {
    vec![
        Change::Set(path("t.a.cmd"), json!("/my bin/\"x\"")),
        Change::Rename(path("t.a.arg"), "args".into()),
        Change::Set(path("t.a.args.1"), json!("2")),
        Change::Insert(path("t.a.args"), 0, json!("--first")),
        Change::Insert(path("t.a.args"), 3, json!("--last")),
        Change::Insert(path("t.a.names"), 0, json!("KEY")),
        Change::Set(path("t.a.env.PATH"), json!("/bin")),
        Change::Remove(path("t.a.n")),
    ]
}

fn changed(text: &str, format: Format) -> String {
    let document = Document::parse(text, format, &[&["t", "a"]]).unwrap();
    assert_eq!(document.to_string(), text);
    let changed = document.changed(&changes());
    changed.unwrap_or_else(|refusal| panic!("{refusal:?}: {text}")).to_string()
}

#[test]
fn only_what_is_asked_for_changes() {
    insta::assert_snapshot!(ENTRIES.map(|(format, text)| changed(text, format)).join("\n----\n"));
}

#[test]
fn a_byte_order_mark_and_crlf_are_kept() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for (format, text) in ENTRIES.into_iter().filter(|(_, text)| text.contains('\n')) {
        assert_eq!(changed(&windows(text), format), windows(&changed(text, format)));
    }
}

#[test]
fn a_change_that_would_reach_further_is_refused() {
    for (format, text) in [
        (Yaml, "t:\n  a: &shared\n    cmd: x\n  b: *shared\n"),
        (Yaml, "base: &base {cmd: x}\nt:\n  a: *base\n"),
        (Json, r#"{"t": {"a": {"cmd": "x"}, "a": {"cmd": "y"}}}"#),
    ] {
        let document = Document::parse(text, format, &[&["t"]]).unwrap();
        let set = [Change::Set(path("t.a.cmd"), json!("z")), Change::Set(path("t.a.n"), json!(1))];
        assert!(
            document.changed(&set[..1]).is_err() || document.changed(&set[1..]).is_err(),
            "{text}"
        );
    }
}

#[test]
fn json_outside_the_focus_is_checked_but_not_built() {
    let text =
        format!(r#"{{"history": [{}0], "t": {{"b": [1], "a": 1}}}}"#, "[1, 2],".repeat(10_000));
    let document = Document::parse(&text, Json, &[&["t", "a"]]).unwrap();
    assert!(document.value().to_string().len() < 100);
    assert_eq!(document.value()["t"]["a"], 1);
    assert!(Document::parse(&text.replace("0]", "0,]"), Json, &[&["t", "a"]]).is_err());
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_damaged_text_is_refused_or_edited_and_never_panics(
        (format, text) in prop::sample::select(ENTRIES.to_vec()),
        at in any::<prop::sample::Index>(),
        cut in 0..4usize,
        noise in r#"([\[\]{}:,"'=#&*?|>/\\ \n\r.é~-]|a|\\ud83d){0,3}"#,
    ) {
        let mut chars: Vec<_> = text.chars().collect();
        let at = at.index(chars.len());
        chars.splice(at..(at + cut).min(chars.len()), noise.chars());
        let text = String::from_iter(chars);
        // A refused text does not count as a case, and too many of them fail the test.
        let document = Document::parse(&text, format, &[&["t", "a"]]).map_err(|_| TestCaseError::reject("refused"))?;
        prop_assert_eq!(document.to_string(), &*text);
        let edited: Vec<_> = changes().into_iter().flat_map(|it| document.changed(&[it])).collect();
        prop_assume!(!edited.is_empty());
        for changed in edited {
            prop_assert!(Document::parse(&changed.to_string(), format, &[]).is_ok());
        }
    }
}
