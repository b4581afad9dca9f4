//! What lands on the disk.

use std::{fs, os::unix::fs::PermissionsExt};

use health_core::{ManualClock, Redactor};
use health_store::{ErrorSeverity, ErrorStore, NewError, StoreError};
use health_testkit::{Run, seeded};
use proptest::prelude::*;
use serde_json::json;

use crate::{Log, messages};

#[test]
fn nothing_is_created_before_the_first_write_and_then_it_is_private() {
    let log = Log::new();
    assert!(log.all().entries.is_empty());
    log.store.clear().unwrap();
    assert!(!log.sandbox.path("health").exists());

    log.record(["first"]);
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(log.sandbox.path("health")), mode(log.file(0))), (0o700, 0o600));
}

#[test]
fn an_entry_is_one_ascii_line_without_secrets() {
    let log = Log::new();
    let redactor = Redactor::new();
    redactor.learn("correct-horse");
    let clock = ManualClock::new("2026-03-15T10:30:00Z".parse().unwrap());
    let store =
        ErrorStore::builder(log.file(0)).redactor(redactor).clock(clock).fsync(true).build();
    let error = NewError::new("é\u{2028}🔑 correct-horse")
        .source("llm")
        .severity(ErrorSeverity::Warning)
        .traceback("GET https://me:hunter2@db/\n")
        .context("request", json!({"api_key": "abc"}));
    let id = store.record(error).unwrap();

    assert!(id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let expected = concat!(
        r#"{"id":"ID","timestamp":"2026-03-15T10:30:00.000000+00:00","source":"llm","#,
        r#""severity":"warning","message":"\u00e9\u2028\ud83d\udd11 [REDACTED]","#,
        r#""traceback":"GET https://me:[REDACTED]@db/\n","#,
        r#""context":{"request":{"api_key":"[REDACTED]"}}}"#,
        "\n"
    );
    assert_eq!(log.sandbox.read(log.file(0)).replace(&id, "ID"), expected);
    assert_ne!(store.record(NewError::new("at the same time")).unwrap(), id);
}

#[test]
fn oversized_fields_are_cut_with_a_mark_after_redaction() {
    let log = Log::new();
    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    // The key straddles the cut.
    let message = format!("{} sk-abcdefghijklmnop{}", "é".repeat(8_166), " more".repeat(100));
    let error = NewError::new(message)
        .traceback(format!("{}KeyError: 'end'", "frame\n".repeat(100_000)))
        .context("body", "x".repeat(1 << 20))
        .context("deep", deep)
        .context("job", 7);
    log.store.record(error).unwrap();

    assert!(fs::metadata(log.file(0)).unwrap().len() < 150_000);
    assert!(!log.sandbox.read(log.file(0)).contains("sk-"));
    let entry = &log.all().entries[0];
    assert!(entry.message.starts_with("éé") && entry.message.ends_with(" bytes cut]"));
    assert!(entry.traceback.starts_with("[534519 bytes cut] "));
    assert!(entry.traceback.ends_with("KeyError: 'end'"));
    assert!(entry.context["body"].as_str().unwrap().ends_with(" bytes cut]"));
    assert!(entry.context["deep"].is_string());
    assert_eq!(entry.context["job"], 7);
}

#[test]
fn too_many_context_keys_are_counted() {
    let log = Log::new();
    let error = (0..10_000).fold(NewError::new("wide"), |e, n| e.context(format!("k{n}"), n));
    log.store.record(error).unwrap();
    let context = &log.all().entries[0].context;
    assert_eq!(context["[keys cut]"], 10_000 - (context.len() - 1));
}

#[test]
fn rotation_keeps_six_files_and_clear_removes_them() {
    let log = Log::rotating_at(1);
    log.record(1..=8);
    assert_eq!(messages(&log.all().entries), ["8", "7", "6", "5", "4", "3"]);
    assert!(log.sandbox.read(log.file(5)).contains(r#""message":"3""#));

    log.store.clear().unwrap();
    assert_eq!(fs::read_dir(log.sandbox.path("health")).unwrap().count(), 0);
}

#[test]
fn a_rotation_that_was_killed_halfway_drops_no_second_file() {
    let log = Log::rotating_at(1);
    log.record(1..=6);
    fs::rename(log.file(4), log.file(5)).unwrap();
    fs::rename(log.file(3), log.file(4)).unwrap();
    log.record([7]);
    assert_eq!(messages(&log.all().entries), ["7", "6", "5", "4", "3", "2"]);
}

#[test]
fn a_deleted_folder_is_made_again() {
    let log = Log::new();
    log.record(["before"]);
    fs::remove_dir_all(log.sandbox.path("health")).unwrap();
    log.record(["after"]);
    assert_eq!(messages(&log.all().entries), ["after"]);
}

#[test]
fn a_fifo_or_a_symlink_loop_is_an_error_that_names_the_file() {
    for command in ["mkfifo errors.jsonl", "ln -s errors.jsonl errors.jsonl"] {
        let log = Log::new();
        log.sandbox.command("sh").args(["-c", command]).run().exits(0);
        let store = ErrorStore::builder(log.sandbox.work().join("errors.jsonl")).build();
        let errors =
            [store.record(NewError::new("x")).err(), store.read(&Default::default()).err()];
        for error in errors.map(Option::unwrap) {
            assert!(matches!(error, StoreError::Io { .. }));
            assert!(error.to_string().contains("work/errors.jsonl"), "{error}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_text_comes_back_as_it_was(message in "(?s).{0,40}", traceback in "(?s).{0,40}") {
        let log = Log::new();
        log.store.record(NewError::new(&message).traceback(&traceback)).unwrap();
        let entry = log.all().entries.remove(0);
        prop_assert_eq!((entry.message, entry.traceback), (message, traceback));
    }
}
