//! Looks values up in the attributes of a span, an event or a resource.

use std::borrow::Cow;

use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value::Value};
use prost::{Message, decode_length_delimiter};
use serde_json::json;

/// The first byte of an encoded `AnyValue` that holds a string.
const STRING_TAG: u8 = 1 << 3 | 2;
/// A longer list or map counts as absent, since it takes many times its size once decoded.
const NESTED_VALUE_BYTES: usize = 1 << 20;

/// A key, and its `AnyValue` in protobuf.
pub(crate) type EncodedAttribute<'a> = (&'a [u8], &'a [u8]);

#[derive(Clone, Copy)]
pub(crate) enum Attributes<'a> {
    Decoded(&'a [KeyValue]),
    /// A value is decoded only when it is asked for. So prompts, most of an export, never are.
    Encoded(&'a [EncodedAttribute<'a>]),
}

enum Found<'a> {
    String(&'a str),
    Other(Cow<'a, Value>),
}

impl<'a> Found<'a> {
    fn decode(value: &'a [u8]) -> Option<Self> {
        if let Some(mut rest) = value.strip_prefix(&[STRING_TAG]) {
            let length = decode_length_delimiter(&mut rest).ok()?;
            return str::from_utf8(rest.get(..length)?).ok().map(Self::String);
        }
        let value = Some(value).filter(|it| it.len() <= NESTED_VALUE_BYTES)?;
        Some(Self::Other(Cow::Owned(AnyValue::decode(value).ok()?.value?)))
    }
}

impl<'a> Attributes<'a> {
    fn get(self, key: &str) -> Option<Found<'a>> {
        match self {
            Self::Encoded(all) => Found::decode(all.iter().find(|it| it.0 == key.as_bytes())?.1),
            Self::Decoded(all) => {
                Some(match all.iter().find(|it| it.key == key)?.value.as_ref()?.value.as_ref()? {
                    Value::StringValue(text) => Found::String(text),
                    other => Found::Other(Cow::Borrowed(other)),
                })
            }
        }
    }

    /// A string that is not empty.
    pub(crate) fn string(self, key: &str) -> Option<&'a str> {
        match self.get(key)? {
            Found::String(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    /// A value of any type. One that is no string is given as JSON.
    pub(crate) fn text(self, key: &str) -> Option<Cow<'a, str>> {
        Some(match self.get(key)? {
            Found::String(text) => text.into(),
            Found::Other(other) => to_json(&other).to_string().into(),
        })
    }

    /// The first of `keys` that holds a number from 0 up. Some senders write numbers as strings.
    pub(crate) fn number(self, keys: &[&str]) -> Option<u64> {
        keys.iter().find_map(|key| match self.get(key)? {
            Found::String(text) => text.parse().ok(),
            Found::Other(other) => match *other {
                Value::IntValue(number) => u64::try_from(number).ok(),
                Value::DoubleValue(number) => Some(number as u64),
                _ => None,
            },
        })
    }

    /// The sum of several counts, each of which has one or more names.
    pub(crate) fn sum(self, counts: &[&[&str]]) -> u64 {
        counts.iter().filter_map(|keys| self.number(keys)).fold(0, u64::saturating_add)
    }

    /// An HTTP status from 400 up.
    pub(crate) fn error_status(self) -> Option<u16> {
        let keys = ["http.response.status_code", "http.status_code", "status_code"];
        u16::try_from(self.number(&keys)?).ok().filter(|status| (400..600).contains(status))
    }
}

fn to_json(value: &Value) -> serde_json::Value {
    let inner = |any: &AnyValue| any.value.as_ref().map(to_json).unwrap_or_default();
    match value {
        Value::StringValue(text) => json!(text),
        Value::BoolValue(flag) => json!(flag),
        Value::IntValue(number) => json!(number),
        Value::DoubleValue(number) => json!(number),
        Value::BytesValue(bytes) => json!(String::from_utf8_lossy(bytes)),
        Value::StringValueStrindex(index) => json!(index),
        Value::ArrayValue(array) => array.values.iter().map(inner).collect(),
        Value::KvlistValue(list) => (list.values.iter())
            .map(|it| (it.key.clone(), it.value.as_ref().map(inner).unwrap_or_default()))
            .collect(),
    }
}
