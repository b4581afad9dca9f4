//! What can still be used of a settings file that does not load.

use std::path::Path;

use health_core::support::files;
use serde::Deserialize;
use toml::de::{DeTable, DeValue};

use super::{MAX_BYTES, Settings};

impl Settings {
    /// The `[alerts]` of a file that is broken elsewhere, so that somebody can be told of that.
    pub(crate) fn salvage_alerts(path: &Path) -> Option<Self> {
        let text = files::read_text(path, MAX_BYTES).ok()?;
        let (mut table, _) = DeTable::parse_recoverable(&text);
        let others: Vec<_> =
            table.get_ref().keys().filter(|key| key.get_ref() != "alerts").cloned().collect();
        others.iter().for_each(|key| drop(table.get_mut().remove(key)));
        let alerts = Self::deserialize(toml::Deserializer::from(table)).ok()?;
        Some(alerts.with_secrets_of(path))
    }

    /// Has the secrets in a broken file redacted, as they would be if it loaded.
    pub(crate) fn with_secrets_of(mut self, path: &Path) -> Self {
        let text = files::read_text(path, MAX_BYTES).unwrap_or_default();
        let (table, _) = DeTable::parse_recoverable(&text);
        collect_words("", &DeValue::Table(table.into_inner()), &mut self.unparsed_words);
        Self { path: path.into(), ..self }
    }
}

/// Adds each string as a command line would have it: `key=value`, or bare if it is in a list.
fn collect_words(key: &str, value: &DeValue, words: &mut Vec<String>) {
    match value {
        // It names a variable, and the name is no secret.
        DeValue::String(_) if key.ends_with("_env") => {}
        DeValue::String(text) if key.is_empty() => words.push(text.to_string()),
        DeValue::String(text) => words.push(format!("{key}={text}")),
        DeValue::Array(items) => items.iter().for_each(|it| collect_words("", it.get_ref(), words)),
        DeValue::Table(table) => {
            table.iter().for_each(|(key, it)| collect_words(key.get_ref(), it.get_ref(), words));
        }
        _ => {}
    }
}
