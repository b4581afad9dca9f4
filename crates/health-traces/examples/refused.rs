//! Reads the trace of an agent whose key was refused, and prints what it shows.

#![allow(clippy::print_stdout, reason = "an example prints what it finds")]

use health_core::{Clock, SystemClock};
use health_traces::{Batch, DecodeError, Encoding, Signal, Tracker, TrackerConfig};

const EXPORT: &str = r#"{"resourceSpans": [{
  "resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "researcher"}}]},
  "scopeSpans": [{"spans": [{
    "traceId": "5b8efff798038103d269b633813fc60c",
    "spanId": "eee19b7ec3c1b174",
    "attributes": [{"key": "gen_ai.operation.name", "value": {"stringValue": "chat"}}],
    "status": {"code": 2, "message": "Error code: 401 - Incorrect API key provided"}
  }]}]
}]}"#;

fn main() -> Result<(), DecodeError> {
    let mut tracker = Tracker::new(TrackerConfig::default());
    let batch = Batch::decode(Signal::Traces, Encoding::Json, EXPORT.as_bytes())?;
    tracker.ingest(batch, SystemClock.now());
    for (member, summary) in tracker.take_summaries() {
        println!("{} is {}", member.id, summary.activity);
    }
    for error in tracker.take_errors() {
        println!("{}", error.message);
    }
    Ok(())
}
