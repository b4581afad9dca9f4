//! The kinds of export, and the ways in which one can be unreadable.

use opentelemetry_proto::tonic::{
    common::v1::KeyValue, logs::v1::LogRecord, resource::v1::Resource, trace::v1::Span,
};
use serde::de::DeserializeOwned;

use crate::attributes::Attributes;

/// The most bytes in an export, both as it is sent and once it is unpacked.
pub const MAX_BODY_BYTES: usize = 20 << 20;
/// The most resources and records in an export.
pub(super) const MAX_ITEMS: usize = 50_000;

/// What an export holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signal {
    /// Spans, sent to `/v1/traces`.
    Traces,
    /// Log records, sent to `/v1/logs`.
    Logs,
    /// Metrics, sent to `/v1/metrics`.
    Metrics,
}

/// How an export and its reply are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// Binary protobuf.
    Protobuf,
    /// OTLP's JSON.
    Json,
}

impl Encoding {
    /// The encoding that a `Content-Type` header names.
    pub fn from_content_type(header: &str) -> Option<Self> {
        match header.split(';').next()?.trim().to_ascii_lowercase().as_str() {
            "application/x-protobuf" | "application/protobuf" => Some(Self::Protobuf),
            "application/json" => Some(Self::Json),
            _ => None,
        }
    }

    /// Its `Content-Type`.
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Protobuf => "application/x-protobuf",
            Self::Json => "application/json",
        }
    }
}

/// Why an export cannot be read. No message quotes the export, which may hold prompts.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// It is over [`MAX_BODY_BYTES`].
    #[error("the export is over {} MiB; lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE", MAX_BODY_BYTES >> 20)]
    TooLarge,
    /// It has too many spans or log records.
    #[error("the export has over {MAX_ITEMS} records; lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE")]
    TooManyRecords,
    /// It cannot be unpacked.
    #[error("the body is not valid gzip")]
    NotGzip,
    /// It is not an export in the encoding that it claims.
    #[error("the body is not a valid OTLP export: {0}")]
    Invalid(String),
}

pub(crate) enum Item<'a, R> {
    Resource(Attributes<'a>),
    /// A record with its attributes, which its own field may lack.
    Record(&'a R, Attributes<'a>),
    /// A record that was passed over.
    TooLarge,
}

pub(crate) trait Record: prost::Message + Default + DeserializeOwned {
    /// The protobuf field that holds its attributes.
    const ATTRIBUTES: u64;
    /// Its other fields that hold nested values.
    const NESTED_FIELDS: &[u64];

    fn attributes(&self) -> &[KeyValue];
}

impl Record for Span {
    const ATTRIBUTES: u64 = 9;
    const NESTED_FIELDS: &[u64] = &[11, 13];

    fn attributes(&self) -> &[KeyValue] {
        &self.attributes
    }
}

impl Record for LogRecord {
    const ATTRIBUTES: u64 = 6;
    const NESTED_FIELDS: &[u64] = &[5];

    fn attributes(&self) -> &[KeyValue] {
        &self.attributes
    }
}

impl Record for Resource {
    const ATTRIBUTES: u64 = 1;
    const NESTED_FIELDS: &[u64] = &[3];

    fn attributes(&self) -> &[KeyValue] {
        &self.attributes
    }
}
