//! Reads arguments as models send them: numbers in quotes, nulls, and names in another case.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::definition::{DEFAULT_LIMIT, MAX_LIMIT, SECTIONS};

/// A tool call's arguments. Each error is a sentence that tells the model how to fix its call.
pub(super) struct Arguments<'a>(Cow<'a, Map<String, Value>>);

impl<'a> Arguments<'a> {
    pub(super) fn new(value: &'a Value) -> Result<Self, String> {
        let fields = match value {
            Value::Object(fields) => Some(Cow::Borrowed(fields)),
            Value::Null => Some(Cow::default()),
            Value::Array(items) if items.is_empty() => Some(Cow::default()),
            Value::String(text) if matches!(text.trim(), "" | "null") => Some(Cow::default()),
            // OpenAI's APIs deliver the object as text.
            Value::String(text) => serde_json::from_str(text).ok().map(Cow::Owned),
            _ => None,
        };
        fields.map(Self).ok_or_else(|| "The arguments must be a JSON object.".into())
    }

    pub(super) fn include_connectivity(&self) -> Result<bool, String> {
        match normalize(&self.text("include_connectivity")?).as_str() {
            "true" | "yes" | "1" => Ok(true),
            "false" | "no" | "0" | "" | "null" | "none" => Ok(false),
            _ => Err("include_connectivity must be true or false.".into()),
        }
    }

    pub(super) fn limit(&self) -> Result<usize, String> {
        let text = self.text("limit")?;
        match (text.parse::<f64>(), normalize(&text).as_str()) {
            (Ok(number), _) if number >= 1.0 => Ok((number as usize).min(MAX_LIMIT)),
            (Ok(_), _) | (_, "" | "null" | "none") => Ok(DEFAULT_LIMIT),
            (_, "all") => Ok(MAX_LIMIT),
            _ => Err(format!("limit must be a number from 1 to {MAX_LIMIT}.")),
        }
    }

    pub(super) fn search(&self) -> Result<String, String> {
        self.text("search")
    }

    pub(super) fn section(&self) -> Result<&'static str, String> {
        let given = normalize(&self.text("section")?);
        let wanted = match given.as_str() {
            "" | "null" | "none" => "all",
            "apikey" | "key" | "keys" => "apikeys",
            "llm" | "provider" => "backend",
            other => other,
        };
        let section = SECTIONS.into_iter().find(|section| normalize(section) == wanted);
        section.ok_or_else(|| format!("section must be one of {}.", SECTIONS.join(", ")))
    }

    /// A value as text, which is empty if there is none.
    fn text(&self, name: &str) -> Result<String, String> {
        let found = self.0.iter().find(|(key, _)| normalize(key) == normalize(name));
        match found.map(|(_, value)| value) {
            None | Some(Value::Null) => Ok(String::new()),
            Some(Value::String(text)) => Ok(text.trim().into()),
            Some(Value::Array(_) | Value::Object(_)) => {
                Err(format!("{name} takes a single value."))
            }
            Some(other) => Ok(other.to_string()),
        }
    }
}

/// Normalises a name, so that `api_keys`, `API keys` and `apiKeys` are equal.
fn normalize(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
