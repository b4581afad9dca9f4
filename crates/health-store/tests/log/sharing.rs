//! Writers and readers at the same time. Each store has its own descriptor, and so its own lock.

use std::{
    collections::HashSet,
    fs::{self, File},
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use fs2::FileExt;
use health_store::{Cursor, ErrorStore, NewError, StoreError};

use crate::{Log, following::drain, messages, python_line};

#[test]
fn writers_with_and_without_the_lock_lose_nothing_across_rotations() {
    let log = Log::holding("");
    let followed = thread::scope(|scope| {
        let write = |writer: usize| {
            let log = &log;
            scope.spawn(move || {
                let store = ErrorStore::builder(log.file(0)).max_bytes(120_000).build();
                for message in (0..500).map(|n| format!("{writer}.{n}")) {
                    match writer {
                        0 => log.append(0, python_line(&message)),
                        _ => drop(store.record(NewError::new(message)).unwrap()),
                    }
                }
            })
        };
        let writers: Vec<_> = (0..8).map(write).collect();
        let (mut cursor, mut followed) = (Cursor::default(), Vec::new());
        while !writers.iter().all(|writer| writer.is_finished()) {
            followed.extend(drain(&log, &mut cursor));
        }
        [followed, drain(&log, &mut cursor)].concat()
    });

    assert!(log.file(3).exists());
    let page = log.all();
    let read: HashSet<_> = messages(&page.entries).into_iter().collect();
    assert_eq!((read.len(), page.entries.len(), page.damaged), (4_000, 4_000, 0));
    assert_eq!(followed.len(), 4_000);
    assert_eq!(followed.iter().map(String::as_str).collect::<HashSet<_>>(), read);
}

#[test]
fn a_reader_that_races_rotations_sees_no_repeat_and_no_hole() {
    let (log, is_done) = (Log::rotating_at(1), AtomicBool::new(false));
    log.record([0]);
    thread::scope(|scope| {
        scope.spawn(|| {
            log.record(1..3_000);
            is_done.store(true, Ordering::Relaxed);
        });
        while !is_done.load(Ordering::Relaxed) {
            let entries = log.all().entries;
            let seen: Vec<u32> = entries.iter().map(|e| e.message.parse().unwrap()).collect();
            assert!(!seen.is_empty() && seen.windows(2).all(|w| w[0] == w[1] + 1), "{seen:?}");
        }
    });
}

#[test]
fn a_rotation_by_python_is_noticed() {
    let log = Log::new();
    log.record(["before"]);
    fs::rename(log.file(0), log.file(1)).unwrap();
    log.record(["after"]);
    assert!(log.sandbox.read(log.file(0)).contains("after"));
}

#[test]
fn a_lock_that_is_never_released_holds_up_rotation_but_not_entries() {
    let log = Log::rotating_at(280);
    log.record([1]);
    let stopped = File::open(log.file(0)).unwrap();
    FileExt::lock_exclusive(&stopped).unwrap();

    log.record(2..=4);
    assert!(!log.file(1).exists());
    let at_twice_the_size = log.store.record(NewError::new("refused"));
    assert!(matches!(at_twice_the_size, Err(StoreError::Locked { .. })));
    assert!(matches!(log.store.clear(), Err(StoreError::Locked { .. })));

    FileExt::unlock(&stopped).unwrap();
    log.record([5]);
    assert!(log.file(1).exists());
    assert_eq!(messages(&log.all().entries), ["5", "4", "3", "2", "1"]);
}
