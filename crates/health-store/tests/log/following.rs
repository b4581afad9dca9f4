//! The cursor, through rotation and clearing.

use std::fs;

use health_store::{Cursor, Query};
use health_testkit::seeded;
use proptest::prelude::*;

use crate::{Log, messages, python_line};

/// Reads to the end in small batches, with the cursor saved and loaded between them.
/// A gap shows as `GAP`.
pub(crate) fn drain(log: &Log, cursor: &mut Cursor) -> Vec<String> {
    let mut seen = Vec::new();
    loop {
        let batch = log.store.read_after(cursor, &Query::new().limit(3)).unwrap();
        assert!(batch.entries.len() <= 3);
        seen.extend(batch.gap.then(|| "GAP".to_owned()));
        seen.extend(batch.entries.into_iter().map(|entry| entry.message));
        *cursor = serde_json::from_str(&serde_json::to_string(&batch.cursor).unwrap()).unwrap();
        if !batch.more {
            return seen;
        }
    }
}

#[test]
fn a_gap_is_reported_once_and_only_when_rotation_outran_the_cursor() {
    let (log, cursor) = (Log::rotating_at(1), &mut Cursor::default());
    log.record(1..=7);
    assert_eq!(drain(&log, cursor), ["2", "3", "4", "5", "6", "7"]);
    log.record(8..=12);
    assert_eq!(drain(&log, cursor), ["8", "9", "10", "11", "12"]);
    log.record(13..=19);
    assert_eq!(drain(&log, cursor), ["GAP", "14", "15", "16", "17", "18", "19"]);
    assert!(drain(&log, cursor).is_empty());
}

#[test]
fn a_new_file_in_the_same_inode_is_read_from_its_start() {
    let (log, cursor) = (Log::holding(python_line("a")), &mut Cursor::default());
    assert_eq!(drain(&log, cursor), ["a"]);
    fs::write(log.file(0), python_line("b") + &python_line("c")).unwrap();
    assert_eq!(drain(&log, cursor), ["b", "c"]);
}

#[test]
fn pythons_clear_of_the_live_file_alone_repeats_nothing() {
    let (log, cursor) = (Log::rotating_at(1), &mut Cursor::default());
    log.record(1..=6);
    drain(&log, cursor);
    fs::remove_file(log.file(0)).unwrap();
    log.record([7]);
    assert_eq!(drain(&log, cursor), ["7"]);
}

#[test]
fn a_late_line_in_a_rotated_file_is_not_missed() {
    let (log, cursor) = (Log::rotating_at(1), &mut Cursor::default());
    log.record(1..=2);
    drain(&log, cursor);
    log.append(1, python_line("late"));
    assert_eq!(drain(&log, cursor), ["late"]);
}

#[test]
fn a_line_that_is_being_written_is_waited_for() {
    let line = python_line("slow");
    let log = Log::holding(python_line("first") + &line[..50]);
    let (page, mut cursor) = log.store.tail(&Query::new()).unwrap();
    assert_eq!((messages(&page.entries), page.damaged), (vec!["first"], 0));
    assert!(drain(&log, &mut cursor).is_empty());
    log.append(0, &line[50..]);
    assert_eq!(drain(&log, &mut cursor), ["slow"]);
}

#[test]
fn a_batch_is_bounded_even_if_nothing_matches() {
    let log = Log::holding(python_line(&"x".repeat(10_000)).repeat(500) + &python_line("needle"));
    let query = Query::new().search("needle");
    let first = log.store.read_after(&Cursor::default(), &query).unwrap();
    assert!(first.more && first.entries.is_empty());
    let second = log.store.read_after(&first.cursor, &query).unwrap();
    assert_eq!((messages(&second.entries), second.more), (vec!["needle"], false));
}

#[test]
fn a_cursor_saved_by_the_first_release_still_holds() {
    let log = Log::holding(python_line("read") + &python_line("unread"));
    let saved = r#"{"files":[{"offset":161,"digest":4546563875297909481}]}"#;
    assert_eq!(drain(&log, &mut serde_json::from_str(saved).unwrap()), ["unread"]);
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn each_entry_comes_once_and_in_order(steps in prop::collection::vec((0..12, 0..5), 1..12)) {
        let (log, cursor) = (Log::rotating_at(500), &mut Cursor::default());
        for (step, (count, clear)) in steps.into_iter().enumerate() {
            if clear == 0 {
                log.store.clear().unwrap();
            }
            let written: Vec<_> = (0..count).map(|n| format!("{step}.{n}")).collect();
            log.record(&written);
            prop_assert_eq!(drain(&log, cursor), written);
        }
    }
}
