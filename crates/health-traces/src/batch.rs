//! One export, reduced to the operations of each member.

use std::{cmp::Reverse, sync::Arc};

use health_core::support::text::one_line;
use opentelemetry_proto::tonic::{logs::v1::LogRecord, trace::v1::Span};

use crate::{
    attributes::Attributes,
    dialects::claude_code,
    fingerprint::hash,
    operation::Operation,
    otlp::{self, DecodeError, Encoding, Item, Signal},
};

/// The longest member id or team name.
const NAME_BYTES: usize = 128;

/// A member and its team.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MemberName {
    /// The resource's `service.namespace`, or `default`.
    pub team: Arc<str>,
    /// The resource's `service.name`.
    pub id: Arc<str>,
}

impl MemberName {
    /// A name is flattened to one line, and truncated.
    pub fn new(team: &str, id: &str) -> Self {
        let clean = |name: &str, default: &str| {
            let name = one_line(name);
            let name = name[..name.floor_char_boundary(NAME_BYTES)].trim_end();
            Arc::from(if name.is_empty() { default } else { name })
        };
        Self { team: clean(team, "default"), id: clean(id, "unknown_service") }
    }
}

/// The spans or log records of one export. It holds no prompt, argument or result.
#[derive(Debug, Default)]
pub struct Batch {
    pub(crate) groups: Vec<Group>,
    /// The spans that could not be used.
    pub(crate) unusable: u64,
}

/// What one process has sent, in the order in which it ended.
#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) member: MemberName,
    /// Tells a member's processes apart, if they say who they are.
    pub(crate) instance: u64,
    pub(crate) operations: Vec<Operation>,
}

impl Batch {
    /// Reads the body of an OTLP/HTTP export. Metrics give an empty batch.
    pub fn decode(signal: Signal, encoding: Encoding, body: &[u8]) -> Result<Self, DecodeError> {
        let mut batch = Self::default();
        match signal {
            Signal::Traces => otlp::read(encoding, body, |item: Item<'_, Span>| {
                batch.add(item, |span, attributes, unusable| {
                    let is_read = !claude_code::is_own_span(span);
                    let operation = is_read.then(|| Operation::of_span(span, attributes))?;
                    *unusable += u64::from(operation.is_none());
                    operation
                });
            })?,
            Signal::Logs => otlp::read(encoding, body, |item: Item<'_, LogRecord>| {
                batch.add(item, |record, attributes, _| {
                    Operation::of_log_record(record, attributes)
                });
            })?,
            Signal::Metrics => {}
        }
        batch.groups.retain(|group| !group.operations.is_empty());
        for group in &mut batch.groups {
            // Exporters group spans by library. Of two that end together, the child began later.
            group.operations.sort_by_key(|it| (it.end, Reverse(it.start), it.is_root));
        }
        Ok(batch)
    }

    /// Counts everything in it for this member, whatever its resources say.
    #[must_use]
    pub fn attributed_to(mut self, member: &MemberName) -> Self {
        for group in &mut self.groups {
            (group.member, group.instance) = (member.clone(), 0);
        }
        self
    }

    fn add<R>(
        &mut self,
        item: Item<'_, R>,
        read: impl FnOnce(&R, Attributes<'_>, &mut u64) -> Option<Operation>,
    ) {
        match item {
            Item::Resource(resource) => self.groups.push(Group::of(resource)),
            Item::Record(record, attributes) => {
                if let Some(group) = self.groups.last_mut() {
                    group.operations.extend(read(record, attributes, &mut self.unusable));
                }
            }
            Item::TooLarge => self.unusable += 1,
        }
    }
}

impl Group {
    fn of(resource: Attributes<'_>) -> Self {
        let name = |key| resource.string(key).unwrap_or_default();
        Self {
            member: MemberName::new(name("service.namespace"), name("service.name")),
            instance: hash((name("service.instance.id"), resource.number(&["process.pid"]))),
            operations: Vec::new(),
        }
    }
}
