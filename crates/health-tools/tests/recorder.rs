//! The `tracing` layer and the panic hook.

#![allow(clippy::unwrap_used)]

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use health_core::{BoxError, ErrorSink, NewError};
use health_store::{ErrorStore, Query};
use health_testkit::{Run, Sandbox};
use health_tools::Recorder;
use serde_json::json;
use tracing::subscriber::with_default;
use tracing_subscriber::{fmt, layer::SubscriberExt};

struct Sink<F>(F);

impl<F: Fn(NewError) + Send + Sync> ErrorSink for Sink<F> {
    fn record(&self, error: NewError) -> Result<String, BoxError> {
        self.0(error);
        Ok(String::new())
    }
}

#[test]
fn events_become_redacted_entries_by_the_time_it_is_dropped() {
    let sandbox = Sandbox::new();
    let errors = ErrorStore::builder(sandbox.path("log")).build();
    let recorder = Recorder::start(errors.clone()).unwrap();
    with_default(fmt().with_test_writer().finish().with(recorder.layer()), || {
        let error = std::io::Error::other("sk-ant-api03-abcdefghijkl was refused");
        tracing::error!(target: "app::llm", job = 7, %error, "No reply");
        tracing::warn!("Only a warning");
        tracing::error!(target: "health_core::alert", "One of our own");
    });
    with_default(fmt().with_test_writer().finish().with(recorder.layer().with_warnings()), || {
        tracing::warn!("A wanted warning");
    });
    drop(recorder);

    let [warning, error] = errors.read(&Query::new()).unwrap().entries.try_into().unwrap();
    assert_eq!((&*warning.severity, &*warning.message), ("warning", "A wanted warning"));
    assert_eq!((&*error.source, &*error.message), ("app::llm", "No reply: [REDACTED] was refused"));
    assert_eq!(json!(error.context), json!({"job": 7}));
}

#[test]
fn a_stuck_disk_blocks_nobody_and_the_drops_are_told() {
    let (disk, messages) = (Arc::new(Mutex::new(())), Arc::new(Mutex::new(Vec::new())));
    let stuck = disk.lock().unwrap();
    let (gate, kept) = (disk.clone(), messages.clone());
    let recorder = Recorder::start(Sink(move |error: NewError| {
        drop(gate.lock());
        kept.lock().unwrap().push(error.message);
    }))
    .unwrap();
    (0..2_000).for_each(|n| recorder.record(NewError::new(n.to_string())));
    assert_eq!(recorder.dropped(), 976);
    assert!(!recorder.flush(Duration::from_millis(1)));

    drop(stuck);
    drop(recorder);
    let messages = messages.lock().unwrap();
    assert_eq!(messages[1_023..], ["1023", "Dropped 976 errors: the queue was full"]);
}

#[test]
fn a_sink_that_logs_and_panics_does_not_feed_itself() {
    let layer = Arc::new(Mutex::new(None::<health_tools::ErrorLayer>));
    let shared = layer.clone();
    let recorder = Recorder::start(Sink(move |_| {
        let layer = shared.lock().unwrap().clone();
        with_default(fmt().with_test_writer().finish().with(layer), || tracing::error!("Again"));
        std::panic::resume_unwind(Box::new(()));
    }))
    .unwrap();
    *layer.lock().unwrap() = Some(recorder.layer());
    for round in 1..=3 {
        recorder.record(NewError::new("Once"));
        assert!(recorder.flush(Duration::from_secs(60)));
        assert_eq!(recorder.dropped(), round);
    }
}

/// Runs itself as a child, which panics with a full queue and ends with nothing dropped.
#[test]
fn a_panic_that_ends_the_process_is_recorded() {
    if health_core::Environment::from_process().var("CHILD").is_some() {
        let errors = ErrorStore::builder("log").build();
        let recorder = Recorder::start(Sink(move |error: NewError| match &*error.source {
            "panic" => drop(errors.record(error)),
            _ if error.message == "0" => std::thread::sleep(Duration::from_millis(100)),
            _ => {}
        }))
        .unwrap();
        std::panic::set_hook(Box::new(|_| std::process::exit(70)));
        recorder.record_panics();
        (0..2_000).for_each(|n| recorder.record(NewError::new(n.to_string())));
        panic!("Out of {}", "cheese");
    }
    let sandbox = Sandbox::new();
    let mut child = sandbox.command(std::env::current_exe().unwrap());
    child.arg("a_panic_that_ends").env("CHILD", "1").run().exits(70);

    let errors = ErrorStore::builder(sandbox.work().join("log")).build();
    let [entry] = errors.read(&Query::new()).unwrap().entries.try_into().unwrap();
    assert_eq!(entry.message, "Out of cheese");
    assert!(entry.traceback.starts_with("panicked at ") && entry.traceback.contains("recorder.rs"));
}
