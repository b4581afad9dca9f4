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
        let unparsed_words = words_of(table.get_ref());
        let others: Vec<_> =
            table.get_ref().keys().filter(|key| key.get_ref() != "alerts").cloned().collect();
        others.iter().for_each(|key| drop(table.get_mut().remove(key)));
        let alerts = Self::deserialize(toml::Deserializer::from(table)).ok()?;
        Some(Self { path: path.into(), unparsed_words, ..alerts })
    }

    /// Has the secrets in a broken file redacted, as they would be if it loaded.
    pub(crate) fn with_secrets_of(self, path: &Path) -> Self {
        let text = files::read_text(path, MAX_BYTES).unwrap_or_default();
        let (table, _) = DeTable::parse_recoverable(&text);
        Self { path: path.into(), unparsed_words: words_of(table.get_ref()), ..self }
    }
}

/// Each string as a command line would have it: `key=value`, or bare if it is in a list.
fn words_of(table: &DeTable) -> Vec<String> {
    table.iter().flat_map(|(key, value)| words_in(key.get_ref(), value.get_ref())).collect()
}

fn words_in(key: &str, value: &DeValue) -> Vec<String> {
    match value {
        // It names a variable, and the name is no secret.
        DeValue::String(_) if key.ends_with("_env") => Vec::new(),
        DeValue::String(text) if key.is_empty() => vec![text.to_string()],
        DeValue::String(text) => vec![format!("{key}={text}")],
        DeValue::Array(items) => items.iter().flat_map(|it| words_in("", it.get_ref())).collect(),
        DeValue::Table(table) => words_of(table),
        _ => Vec::new(),
    }
}
