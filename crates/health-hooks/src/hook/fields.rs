//! A JSON object that is read one level at a time, so that a large payload is only skimmed.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

/// A field that is missing, or not of the kind asked for, reads as empty.
#[derive(Default)]
pub(super) struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    pub(super) fn parse(json: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(json).map(Self)
    }

    /// The field's JSON as it was sent.
    pub(super) fn raw(&self, name: &str) -> &'a str {
        self.0.get(name).map(|value| value.get()).filter(|&json| json != "null").unwrap_or("")
    }

    /// A string's content, or else the raw JSON, as for a number or a string with a broken escape.
    pub(super) fn text(&self, name: &str) -> String {
        let json = self.raw(name);
        serde_json::from_str(json).unwrap_or_else(|_| json.trim_matches('"').into())
    }

    pub(super) fn is_true(&self, name: &str) -> bool {
        self.raw(name) == "true"
    }

    pub(super) fn object(&self, name: &str) -> Self {
        Self::parse(self.raw(name)).unwrap_or_default()
    }

    /// Names and JSON, in the order of the names.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.get()))
    }
}
