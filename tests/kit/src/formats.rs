//! The samples in `tests/formats`: what a release stored, which every later one must open.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

/// A file or folder under `tests/formats`.
pub fn stored_sample(name: &str) -> PathBuf {
    crate::workspace_root().join("tests/formats").join(name)
}

/// Fails unless all that the sample holds is in the value that `open` reads from it.
#[track_caller]
pub fn assert_opens_whole<T: Serialize>(name: &str, open: impl FnOnce(&Path) -> T) {
    let path = stored_sample(name);
    let stored = std::fs::read(&path).expect("read the sample");
    let stored: Value = serde_json::from_slice(&stored).expect("the sample is JSON");
    let opened = serde_json::to_value(open(&path)).expect("what was opened is JSON");
    assert_eq!(first_loss(&stored["data"], &opened), None, "in {name}");
}

/// The path to the first thing that is stored and was not read. New fields are no loss.
fn first_loss(stored: &Value, opened: &Value) -> Option<String> {
    match stored {
        Value::Object(fields) => (fields.iter())
            .find_map(|(key, value)| Some(format!("/{key}{}", first_loss(value, &opened[key])?))),
        Value::Array(items) => (items.iter().enumerate())
            .find_map(|(at, item)| Some(format!("/{at}{}", first_loss(item, &opened[at])?))),
        _ => (stored != opened).then(|| format!(": {stored} became {opened}")),
    }
}

#[test]
fn a_lost_field_is_noticed_and_a_new_one_is_not() {
    use serde_json::json;
    let stored = json!({"a": [{"b": 1}]});
    assert_eq!(first_loss(&stored, &json!({"a": [{"b": 1, "c": 2}]})), None);
    assert_eq!(first_loss(&stored, &json!({"a": [{}]})), Some("/a/0/b: 1 became null".into()));
}
