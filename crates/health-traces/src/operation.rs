//! What is kept of one span or event. It holds no prompt, argument or result.

use health_core::support::text::truncate;
use opentelemetry_proto::tonic::{
    logs::v1::LogRecord,
    trace::v1::{Span, SpanFlags, span::SpanKind},
};

use crate::{
    attributes::Attributes,
    dialects::{self, Role, claude_code},
    failure::Failure,
    fingerprint::{self, hash},
};

const NAME_CHARS: usize = 100;

#[derive(Debug)]
pub(crate) struct Operation {
    pub(crate) trace: u128,
    pub(crate) id: u64,
    /// 0 if it has none.
    pub(crate) parent: u64,
    /// Unix nanoseconds, by the sender's clock.
    pub(crate) start: u64,
    pub(crate) end: u64,
    /// It is the root of this member's part of the trace.
    pub(crate) is_root: bool,
    /// It is an event, so that no root is certain to follow.
    pub(crate) is_event: bool,
    /// It is a model call whose token count seems to be among the attributes that its SDK dropped.
    pub(crate) has_lost_tokens: bool,
    pub(crate) kind: Kind,
    pub(crate) failure: Option<Box<Failure>>,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Model {
        tokens: u64,
        is_embedding: bool,
    },
    /// `step` is `None` if too little is recorded to tell one call from another.
    Tool {
        name: Box<str>,
        step: Option<u32>,
    },
    Run,
    /// A span in no agent's dialect, such as that of an HTTP request.
    Other {
        error_status: Option<u16>,
    },
}

impl Operation {
    /// `None` if its ids are not valid.
    pub(crate) fn of_span(span: &Span, attributes: Attributes<'_>) -> Option<Self> {
        let span_id = |bytes: &[u8]| bytes.try_into().ok().map(u64::from_be_bytes);
        let trace = span.trace_id[..].try_into().ok().map(u128::from_be_bytes);
        let (trace, id) = (trace.filter(|id| *id != 0)?, span_id(&span.span_id)?);
        let parent = span_id(&span.parent_span_id).unwrap_or(0);
        let (role, end) = (dialects::role_of(attributes), span.end_time_unix_nano);
        let failure = Failure::of_span(span, attributes, role.as_ref()).map(Box::new);
        let kind = match role {
            Some(role) => Kind::of(role, failure.as_deref(), end),
            None => Kind::Other { error_status: attributes.error_status() },
        };
        let (start, is_root) = (span.start_time_unix_nano, parent == 0 || has_remote_parent(span));
        let has_lost_tokens = span.dropped_attributes_count > 0
            && failure.is_none()
            && matches!(kind, Kind::Model { tokens: 0, .. });
        let is_event = false;
        Some(Self {
            trace,
            id,
            parent,
            start,
            end,
            is_root,
            is_event,
            has_lost_tokens,
            kind,
            failure,
        })
    }

    /// `None` if it is no event that tells of an agent's work.
    pub(crate) fn of_log_record(record: &LogRecord, attributes: Attributes<'_>) -> Option<Self> {
        let event = claude_code::event(record, attributes)?;
        let time = record.time_unix_nano;
        let failure =
            event.error.and_then(|text| Failure::new(text, attributes, Some(&event.role)));
        let names = record.body.as_ref().map(prost::Message::encode_to_vec);
        Some(Self {
            trace: hash(event.turn).into(),
            id: hash((time, event.sequence, names)),
            parent: 0,
            start: time,
            end: time,
            is_root: event.ends_turn,
            is_event: true,
            has_lost_tokens: false,
            // An event's error is a label such as `ShellError`, and says nothing of the output.
            kind: Kind::of(event.role, None, time),
            failure: failure.map(Box::new),
        })
    }
}

/// Another process holds such a span's parent, and may never send it here.
fn has_remote_parent(span: &Span) -> bool {
    let has = |flag: SpanFlags| span.flags & flag as u32 != 0;
    if has(SpanFlags::ContextHasIsRemoteMask) {
        return has(SpanFlags::ContextIsRemoteMask);
    }
    matches!(span.kind(), SpanKind::Server | SpanKind::Consumer)
}

impl Kind {
    fn of(role: Role<'_>, failure: Option<&Failure>, end: u64) -> Self {
        match role {
            Role::Model(call) => {
                Self::Model { tokens: call.tokens, is_embedding: call.is_embedding }
            }
            Role::Run => Self::Run,
            Role::Tool(call) => {
                let name = call.name.unwrap_or("tool");
                let result = call.result.as_deref().or(failure.map(|failure| &*failure.text));
                let step = call.arguments.as_deref().zip(result).map(|(arguments, result)| {
                    fingerprint::step(name, arguments, result, end / 1_000_000_000)
                });
                Self::Tool { name: truncate(name, NAME_CHARS).into(), step }
            }
        }
    }
}
