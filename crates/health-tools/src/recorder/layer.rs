//! Turns `tracing` events into errors.

use std::{error::Error, fmt, sync::Arc};

use health_core::{ErrorSeverity, NewError, support::text::error_chain};
use serde_json::{Map, Value};
use tracing::{
    Event, Level, Subscriber,
    field::{Field, Visit},
};
use tracing_subscriber::{Layer, layer::Context};

use super::queue::{Queue, Urgency};

/// Events from our own crates are ignored. They describe failures that are already reported.
const OWN_CRATES: [&str; 12] = [
    "agent_health",
    "health_api",
    "health_cli",
    "health_core",
    "health_fleet",
    "health_hooks",
    "health_llm",
    "health_mcp",
    "health_monitor",
    "health_notify",
    "health_store",
    "health_tools",
];

/// A `tracing` layer, from [`Recorder::layer`](super::Recorder::layer). It hides no event from
/// other layers.
///
/// An event's target becomes the source, its field `error` the end of the message, and its other
/// fields the context.
#[derive(Clone, Debug)]
#[must_use]
pub struct ErrorLayer {
    queue: Arc<Queue>,
    warnings: bool,
}

impl ErrorLayer {
    pub(super) fn new(queue: Arc<Queue>) -> Self {
        Self { queue, warnings: false }
    }

    /// Records `warn!` events too.
    pub fn with_warnings(self) -> Self {
        Self { warnings: true, ..self }
    }
}

impl<S: Subscriber> Layer<S> for ErrorLayer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let metadata = event.metadata();
        let severity = match *metadata.level() {
            Level::ERROR => ErrorSeverity::Error,
            Level::WARN if self.warnings => ErrorSeverity::Warning,
            _ => return,
        };
        let krate = metadata.target().split("::").next().unwrap_or_default();
        if OWN_CRATES.contains(&krate) || self.queue.is_writer() {
            return;
        }
        let mut fields = Fields::default();
        event.record(&mut fields);
        let parts = ["message", "error"].into_iter().filter_map(|name| fields.take(name));
        let message = parts.reduce(|message, cause| format!("{message}: {cause}"));
        // Records of the `log` crate arrive with their target as a field.
        let source = fields.take("log.target").unwrap_or_else(|| metadata.target().into());
        let mut error = NewError::new(message.unwrap_or_else(|| metadata.name().into()));
        error.context = fields.0;
        if let Some((file, line)) = metadata.file().zip(metadata.line()) {
            error.traceback = format!("logged at {file}:{line}");
        }
        self.queue.push(error.source(source).severity(severity), Urgency::Usual);
    }
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Fields {
    fn set(&mut self, field: &Field, value: impl Into<Value>) {
        self.0.insert(field.name().into(), value.into());
    }

    fn take(&mut self, name: &str) -> Option<String> {
        match self.0.shift_remove(name)? {
            Value::String(text) => Some(text),
            other => Some(other.to_string()),
        }
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field, format!("{value:?}"));
    }

    fn record_error(&mut self, field: &Field, value: &(dyn Error + 'static)) {
        self.set(field, error_chain(value));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field, value);
    }
}
