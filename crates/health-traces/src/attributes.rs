//! Looks values up in the attributes of a span, an event or a resource.

use std::borrow::Cow;

use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value::Value};
use serde_json::json;

#[derive(Clone, Copy)]
pub(crate) struct Attributes<'a>(pub(crate) &'a [KeyValue]);

impl<'a> Attributes<'a> {
    fn get(self, key: &str) -> Option<&'a Value> {
        self.0.iter().find(|it| it.key == key)?.value.as_ref()?.value.as_ref()
    }

    /// A string that is not empty.
    pub(crate) fn string(self, key: &str) -> Option<&'a str> {
        match self.get(key)? {
            Value::StringValue(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    /// A value of any type. One that is no string is given as JSON.
    pub(crate) fn text(self, key: &str) -> Option<Cow<'a, str>> {
        Some(match self.get(key)? {
            Value::StringValue(text) => text.into(),
            other => to_json(other).to_string().into(),
        })
    }

    /// The first of `keys` that holds a number from 0 up. Some senders write numbers as strings.
    pub(crate) fn number(self, keys: &[&str]) -> Option<u64> {
        keys.iter().find_map(|key| match self.get(key)? {
            Value::IntValue(number) => u64::try_from(*number).ok(),
            Value::DoubleValue(number) => Some(*number as u64),
            Value::StringValue(text) => text.parse().ok(),
            _ => None,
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
