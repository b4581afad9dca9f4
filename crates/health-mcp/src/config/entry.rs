//! A server's entry in a config file, and the reasons why it may not be launchable.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

pub(super) type Entry = Map<String, Value>;
pub(super) type Variables = BTreeMap<String, String>;

pub(super) type EntryResult = Result<(), Unlaunchable>;

/// Why a server's entry cannot be launched.
#[derive(Clone, Debug)]
pub(crate) enum Unlaunchable {
    /// The entry is a feature built into the client, not a server.
    BuiltIn,
    /// It may well work, but we cannot try it.
    Unverifiable(String),
    /// The client cannot start it either.
    Broken(String),
    /// Probably broken, according to a rule of the client's that is not confirmed by its source.
    Doubtful(String),
    /// Its address or command needs this variable, which is not set.
    Unset(String),
}

pub(super) fn broken<T>(reason: impl Into<String>) -> Result<T, Unlaunchable> {
    Err(Unlaunchable::Broken(reason.into()))
}

pub(super) fn unverifiable<T>(reason: impl Into<String>) -> Result<T, Unlaunchable> {
    Err(Unlaunchable::Unverifiable(reason.into()))
}

pub(super) fn kind(entry: &Entry) -> Option<&str> {
    entry.get("type")?.as_str()
}

/// Whether the entry is disabled, in any client's spelling. We respect the user's intent even if
/// their client ignores that key.
pub(super) fn is_switched_off(entry: &Entry) -> bool {
    let flag = |key| match scalar(entry.get(key)?)?.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    };
    flag("enabled") == Some(false) || flag("disabled") == Some(true)
}

/// The strings of a list, or a lone string.
pub(super) fn strings(value: Option<&Value>) -> impl Iterator<Item = &str> {
    let items = value.map(|one| one.as_array().map_or(std::slice::from_ref(one), Vec::as_slice));
    items.unwrap_or_default().iter().filter_map(Value::as_str)
}

pub(super) fn string_set(value: Option<&Value>) -> BTreeSet<String> {
    strings(value).map(Into::into).collect()
}

pub(super) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Copies into `winner` the keys that only `loser` has, recursively.
pub(super) fn fill_in(winner: &mut Value, loser: Value) {
    if let (Value::Object(winner), Value::Object(loser)) = (winner, loser) {
        for (key, value) in loser {
            match winner.get_mut(&key) {
                Some(own) => fill_in(own, value),
                None => drop(winner.insert(key, value)),
            }
        }
    }
}

/// Marks an HTTPS entry as unverifiable if it has custom TLS settings or a client certificate.
pub(super) fn validate_tls(entry: &Entry, has_own_settings: bool) -> EntryResult {
    let url = entry.get("url").and_then(Value::as_str);
    if has_own_settings && url.is_some_and(|url| !url.starts_with("http:")) {
        return unverifiable("It has TLS settings of its own, which a probe does not apply");
    }
    Ok(())
}

/// Rejects an entry that has a number or a boolean in one of these lists or tables.
pub(super) fn validate_strings(entry: &Entry, keys: &[&str]) -> EntryResult {
    let is_bare = |value: &Value| value.is_number() || value.is_boolean();
    keys.iter().try_for_each(|key| match entry.get(*key) {
        Some(Value::Array(items)) if items.iter().any(is_bare) => {
            broken(format!("`{key}` must be a list of strings"))
        }
        Some(Value::Object(fields)) => match fields.iter().find(|(_, value)| is_bare(value)) {
            Some((name, _)) => broken(format!("`{key}.{name}` must be a string")),
            None => Ok(()),
        },
        _ => Ok(()),
    })
}
