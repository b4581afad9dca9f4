//! The error of one span, cut to what a diagnosis needs.

use health_core::support::text::truncate;
use opentelemetry_proto::tonic::trace::v1::{Span, status::StatusCode};

use crate::{arguments, attributes::Attributes, dialects::Role, fingerprint::hash};

const TEXT_BYTES: usize = 2_000;
const NAME_CHARS: usize = 100;
/// More than is kept, since a tool's error gets shorter as its arguments are taken out.
const SEARCHED_BYTES: usize = 16 << 10;

/// Exceptions by which a caller cancels, or a framework waits for a person or hands over.
const NOT_FAILURES: [&str; 9] = [
    "AbortError",
    "APIUserAbortError",
    "ApprovalRequired",
    "CallDeferred",
    "CancelledError",
    "GeneratorExit",
    "GraphInterrupt",
    "KeyboardInterrupt",
    "ParentCommand",
];

#[derive(Clone, Debug, Default)]
pub(crate) struct Failure {
    pub(crate) text: String,
    /// Equal for the spans that one exception has passed through.
    pub(crate) identity: u64,
    /// The exceptions that led to a model call's, without their frames.
    pub(crate) causes: String,
    pub(crate) http_status: Option<u16>,
    pub(crate) provider: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) tool: Option<String>,
}

impl Failure {
    pub(crate) fn of_span(
        span: &Span,
        attributes: Attributes<'_>,
        role: Option<&Role<'_>>,
    ) -> Option<Self> {
        let status = span.status.as_ref().filter(|it| it.code == StatusCode::Error as i32)?;
        let event = span.events.iter().rfind(|event| event.name == "exception");
        let exception = Attributes::Decoded(event.map_or(&[], |event| &event.attributes));
        let kind = exception.string("exception.type").or_else(|| attributes.string("error.type"));
        let kind = kind.and_then(|kind| kind.rsplit('.').next()).unwrap_or_default();
        let message = exception.string("exception.message").unwrap_or(&status.message);

        let text = match (kind, message) {
            (text, "") | ("", text) => text.into(),
            _ if message.starts_with(kind) => message.into(),
            _ => format!("{kind}: {message}"),
        };
        let mut failure = Self::new(&text, attributes, role)?;
        if let (Some(Role::Model(_)), Some(stack)) =
            (role, exception.string("exception.stacktrace"))
        {
            failure.causes = exception_lines(stack);
        }
        Some(failure)
    }

    /// `None` if the text only says that the work was cancelled.
    pub(crate) fn new(text: &str, facts: Attributes<'_>, role: Option<&Role<'_>>) -> Option<Self> {
        let text = text.trim();
        let is_cancelled = NOT_FAILURES.iter().any(|kind| text.starts_with(kind));
        if is_cancelled || text.starts_with("Request was aborted") {
            return None;
        }
        let name = |name: &str| truncate(name, NAME_CHARS).into_owned();
        let mut failure = Self {
            text: start_of(text).into(),
            identity: hash(text),
            http_status: facts.error_status(),
            ..Self::default()
        };
        match role {
            Some(Role::Model(call)) => {
                (failure.provider, failure.model) = (call.provider.map(name), call.model.map(name));
            }
            Some(Role::Tool(call)) => {
                failure.tool = Some(name(call.name.unwrap_or("tool")));
                let given = call.arguments.as_deref().unwrap_or_default();
                failure.text = start_of(&arguments::hide(cut(text, SEARCHED_BYTES), given)).into();
            }
            Some(Role::Run) | None => {}
        }
        Some(failure)
    }
}

fn start_of(text: &str) -> &str {
    cut(text, TEXT_BYTES)
}

/// It cuts between words, since the log cannot recognise half of a secret.
fn cut(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    let start = &text[..text.floor_char_boundary(bytes)];
    start.trim_end_matches(|c: char| c.is_ascii_graphic()).trim_end()
}

/// A stack trace's frames are indented, and quote source code.
fn exception_lines(stack: &str) -> String {
    let is_exception = |line: &&str| {
        line.starts_with(char::is_alphabetic) && !line.starts_with("Traceback (most recent")
    };
    let mut lines: Vec<_> = stack.lines().filter(is_exception).take(20).map(start_of).collect();
    lines.dedup();
    // A single line only repeats the message.
    if lines.len() < 2 { String::new() } else { start_of(&lines.join("\n")).into() }
}
