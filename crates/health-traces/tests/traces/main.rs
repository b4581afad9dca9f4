//! Exports in, verdicts out, on a virtual clock.

#![allow(clippy::unwrap_used, clippy::panic)]

mod dialects;
mod exporter;
mod failures;
mod limits;
mod liveness;
mod wire;

use chrono::{DateTime, TimeDelta, Utc};
use health_core::NewError;
use health_monitor::{Activity, Reason, TraceSummary};
use health_traces::{Batch, Encoding, Receipt, Signal, Tracker, TrackerConfig};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{AnyValue, KeyValue, any_value::Value},
    resource::v1::Resource,
    trace::v1::{ResourceSpans, ScopeSpans, Span, Status, span::Event},
};
use prost::Message;

const SECOND: u64 = 1_000_000_000;
const ROOT: u64 = 1_000_000;
const REFUSED: &str = "Error code: 401 - Incorrect API key provided";

const IDLE: (Activity, Option<Reason>) = (Activity::Idle, None);
const WORKING: (Activity, Option<Reason>) = (Activity::Working, None);
const LOOPING: (Activity, Option<Reason>) = (Activity::Working, Some(Reason::Looping));
const HUNG: (Activity, Option<Reason>) = (Activity::Working, Some(Reason::NoProgress));

fn attributes(pairs: &[(&str, &str)]) -> Vec<KeyValue> {
    let attribute = |(key, text): &(&str, &str)| {
        let value =
            text.parse().map_or_else(|_| Value::StringValue((*text).into()), Value::IntValue);
        KeyValue {
            key: (*key).into(),
            value: Some(AnyValue { value: Some(value) }),
            key_strindex: 0,
        }
    };
    pairs.iter().map(attribute).collect()
}

/// A child of the trace's root. It takes the `n`th second, and has `n` as its id.
fn span(trace: u128, n: u64, pairs: &[(&str, &str)]) -> Span {
    Span {
        trace_id: trace.to_be_bytes().into(),
        span_id: n.to_be_bytes().into(),
        parent_span_id: ROOT.to_be_bytes().into(),
        start_time_unix_nano: n * SECOND,
        end_time_unix_nano: (n + 1) * SECOND,
        attributes: attributes(pairs),
        ..Span::default()
    }
}

fn chat(trace: u128, n: u64) -> Span {
    let tokens = [("gen_ai.usage.input_tokens", "100"), ("gen_ai.usage.output_tokens", "10")];
    span(trace, n, &[("gen_ai.operation.name", "chat"), tokens[0], tokens[1]])
}

fn tool(trace: u128, n: u64, arguments: &str, result: &str) -> Span {
    let pairs = [
        ("gen_ai.operation.name", "execute_tool"),
        ("gen_ai.tool.name", "look_up"),
        ("gen_ai.tool.call.arguments", arguments),
        ("gen_ai.tool.call.result", result),
    ];
    span(trace, n, &pairs)
}

fn root(trace: u128) -> Span {
    let root = span(trace, ROOT, &[("gen_ai.operation.name", "invoke_agent")]);
    Span { parent_span_id: Vec::new(), start_time_unix_nano: 0, ..root }
}

trait SpanExt {
    fn failed(self, message: &str) -> Span;
    fn raised(self, kind: &str, message: &str) -> Span;
    fn under(self, parent: u64) -> Span;
    fn seconds(self, start: u64, end: u64) -> Span;
}

impl SpanExt for Span {
    fn failed(self, message: &str) -> Span {
        Span { status: Some(Status { code: 2, message: message.into() }), ..self }
    }

    fn raised(self, kind: &str, message: &str) -> Span {
        let attributes = attributes(&[("exception.type", kind), ("exception.message", message)]);
        let event = Event { name: "exception".into(), attributes, ..Event::default() };
        Span { events: vec![event], ..self.failed("") }
    }

    fn under(self, parent: u64) -> Span {
        Span { parent_span_id: parent.to_be_bytes().into(), ..self }
    }

    fn seconds(self, start: u64, end: u64) -> Span {
        Span { start_time_unix_nano: start * SECOND, end_time_unix_nano: end * SECOND, ..self }
    }
}

fn export(
    resource: &[(&str, &str)],
    spans: impl IntoIterator<Item = Span>,
) -> ExportTraceServiceRequest {
    let resource = Some(Resource { attributes: attributes(resource), ..Resource::default() });
    let scope_spans = vec![ScopeSpans { spans: spans.into_iter().collect(), ..Default::default() }];
    ExportTraceServiceRequest {
        resource_spans: vec![ResourceSpans { resource, scope_spans, ..Default::default() }],
    }
}

/// A tracker, its clock, and the last summary that it gave.
struct Watch {
    tracker: Tracker,
    now: DateTime<Utc>,
    summary: TraceSummary,
}

impl Watch {
    fn new() -> Self {
        Self::with(TrackerConfig::default())
    }

    fn with(config: TrackerConfig) -> Self {
        let now = DateTime::UNIX_EPOCH + TimeDelta::days(20_000);
        Self { tracker: Tracker::new(config), now, summary: TraceSummary::default() }
    }

    fn send(&mut self, spans: impl IntoIterator<Item = Span>) -> Receipt {
        self.send_as(&[("service.name", "worker")], spans)
    }

    fn send_as(
        &mut self,
        resource: &[(&str, &str)],
        spans: impl IntoIterator<Item = Span>,
    ) -> Receipt {
        self.send_body(Signal::Traces, Encoding::Protobuf, &export(resource, spans).encode_to_vec())
    }

    fn send_body(&mut self, signal: Signal, encoding: Encoding, body: &[u8]) -> Receipt {
        self.tracker.ingest(Batch::decode(signal, encoding, body).unwrap(), self.now)
    }

    fn wait(&mut self, seconds: i64) {
        for _ in 0..seconds {
            self.now += TimeDelta::seconds(1);
            self.tracker.tick(self.now);
        }
    }

    fn summary(&mut self) -> &TraceSummary {
        if let Some((_, summary)) = self.tracker.take_summaries().pop() {
            self.summary = summary;
        }
        &self.summary
    }

    fn state(&mut self) -> (Activity, Option<Reason>) {
        let summary = self.summary();
        (summary.activity, summary.stuck)
    }

    fn errors(&mut self) -> Vec<NewError> {
        self.tracker.take_errors()
    }

    /// Each new entry as one line.
    fn log(&mut self) -> Vec<String> {
        let line = |it: NewError| format!("{} {}: {}", it.severity, it.source, it.message);
        self.errors().into_iter().map(line).collect()
    }
}
