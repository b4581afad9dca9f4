//! Turns the OpenTelemetry traces of AI agents into liveness, errors and token counts.
//!
//! A [`Batch`] is one OTLP export, reduced to what matters here: prompts are dropped, and the
//! arguments and results of tools are hashed. A [`Tracker`] follows the traces from batch to batch.
//! Neither reads a clock or does I/O.
//!
//! ```
//! use health_monitor::Activity;
//! use health_traces::{Batch, Encoding, Signal, Tracker, TrackerConfig};
//!
//! # fn main() -> Result<(), health_traces::DecodeError> {
//! # let now = chrono::DateTime::UNIX_EPOCH;
//! let child_span = br#"{"resourceSpans": [{"scopeSpans": [{"spans": [{
//!     "traceId": "5b8efff798038103d269b633813fc60c",
//!     "spanId": "eee19b7ec3c1b174",
//!     "parentSpanId": "eee19b7ec3c1b173"
//! }]}]}]}"#;
//! let mut tracker = Tracker::new(TrackerConfig::default());
//! tracker.ingest(Batch::decode(Signal::Traces, Encoding::Json, child_span)?, now);
//!
//! let (_member, summary) = &tracker.take_summaries()[0];
//! assert_eq!(summary.activity, Activity::Working);
//! # Ok(()) }
//! ```

mod arguments;
mod attributes;
mod batch;
mod dialects;
mod exporter;
mod failure;
mod fingerprint;
mod operation;
mod otlp;
mod program;
mod tracker;

pub use batch::{Batch, MemberName};
pub use exporter::{ExporterConflict, exporter_variables};
pub use otlp::{DecodeError, Encoding, MAX_BODY_BYTES, Receipt, Signal, gunzip};
pub use tracker::{Tracker, TrackerConfig};
