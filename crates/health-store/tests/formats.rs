//! What a release stored opens whole.

use health_store::{Cursor, ErrorStore, Query};
use health_testkit::stored_sample;
use serde_json::Value;

#[test]
fn every_entry_is_read_and_a_saved_cursor_keeps_its_place() {
    let path = stored_sample("v1/health/errors.jsonl");
    let text = std::fs::read_to_string(&path).unwrap();
    let stored: Vec<Value> = text.lines().rev().map(|line| line.parse().unwrap()).collect();
    let store = ErrorStore::builder(path).build();
    let page = store.read(&Query::new()).unwrap();
    assert_eq!(serde_json::to_value(page.entries).unwrap(), Value::from(stored));

    let saved = std::fs::read(stored_sample("v1/state/fleet-default-errors.json")).unwrap();
    let saved: Value = serde_json::from_slice(&saved).unwrap();
    let cursor: Cursor = serde_json::from_value(saved["data"].clone()).unwrap();
    let batch = store.read_after(&cursor, &Query::new()).unwrap();
    assert!(batch.entries.is_empty() && !batch.gap, "{batch:?}");
}
