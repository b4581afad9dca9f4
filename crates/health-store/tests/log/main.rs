//! The error log, through its public interface and on real files.

#![allow(clippy::unwrap_used)]

mod filtering;
mod following;
mod grouping;
mod reading;
mod sharing;
mod writing;

use std::{fs, io::Write, path::PathBuf};

use health_store::{ErrorEntry, ErrorStore, NewError, Page, Query};
use health_testkit::Sandbox;

/// A store in a scratch folder.
struct Log {
    sandbox: Sandbox,
    store: ErrorStore,
}

impl Log {
    fn new() -> Self {
        Self::rotating_at(10 << 20)
    }

    /// With 1, every entry gets a file of its own.
    fn rotating_at(max_bytes: u64) -> Self {
        let sandbox = Sandbox::new();
        let path = sandbox.path("health/errors.jsonl");
        Self { store: ErrorStore::builder(path).max_bytes(max_bytes).build(), sandbox }
    }

    fn holding(bytes: impl AsRef<[u8]>) -> Self {
        let log = Self::new();
        log.sandbox.write(log.store.path(), bytes);
        log
    }

    fn file(&self, number: usize) -> PathBuf {
        let live = self.store.path();
        if number == 0 { live.into() } else { live.with_added_extension(number.to_string()) }
    }

    fn record(&self, messages: impl IntoIterator<Item = impl ToString>) {
        for message in messages {
            self.store.record(NewError::new(message.to_string())).unwrap();
        }
    }

    /// Appends as a Python app does: without the lock, and without a look at the file's end.
    fn append(&self, number: usize, bytes: impl AsRef<[u8]>) {
        let file = fs::File::options().append(true).create(true).open(self.file(number));
        file.unwrap().write_all(bytes.as_ref()).unwrap();
    }

    fn all(&self) -> Page {
        self.store.read(&Query::new().limit(usize::MAX)).unwrap()
    }

    fn search(&self, text: &str) -> Vec<ErrorEntry> {
        self.store.read(&Query::new().search(text)).unwrap().entries
    }
}

fn messages(entries: &[ErrorEntry]) -> Vec<&str> {
    entries.iter().map(|entry| entry.message.as_str()).collect()
}

/// A line as `json.dumps` spaces it. The message goes between the quotes as it is.
fn python_line(message: &str) -> String {
    format!(
        "{{\"id\": \"0123456789ab\", \"timestamp\": \"2026-03-15T10:30:00.123000+00:00\", \
         \"source\": \"app\", \"severity\": \"error\", \"message\": \"{message}\", \
         \"traceback\": \"\", \"context\": {{}}}}\n"
    )
}
