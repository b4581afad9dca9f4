//! The variables that a run with these settings reads.

use std::collections::BTreeSet;

use agent_health::AgentHealth;
use health_core::support::files;

use super::{MAX_BYTES, Settings};

impl Settings {
    /// The names in each `*_env` key, and those that the providers and servers of `health` refer to.
    /// A run that lacks one would report a key as missing, or a server as broken.
    pub(crate) fn variables(&self, health: &AgentHealth) -> BTreeSet<String> {
        let text = files::read_text(&self.path, MAX_BYTES).unwrap_or_default();
        let named = toml::from_str(&text).map(|all| named_in(&all, "")).unwrap_or_default();
        health.variables().into_iter().chain(named).collect()
    }
}

fn named_in(value: &toml::Value, key: &str) -> Vec<String> {
    match value {
        toml::Value::String(name) if key.ends_with("_env") => vec![name.clone()],
        toml::Value::Array(items) => items.iter().flat_map(|it| named_in(it, key)).collect(),
        toml::Value::Table(keys) => keys.iter().flat_map(|(k, it)| named_in(it, k)).collect(),
        _ => Vec::new(),
    }
}
