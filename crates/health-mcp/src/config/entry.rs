//! One entry of a config file as it is written, and why it may give no launch.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

pub(super) type Entry = Map<String, Value>;
pub(super) type Variables = BTreeMap<String, String>;

pub(super) type Verdict = Result<(), Refusal>;

/// Why an entry gives no launch.
#[derive(Clone, Debug)]
pub(crate) enum Refusal {
    /// It is part of the client, and no server.
    BuiltIn,
    /// It may well work, but we cannot try it.
    Unverifiable(String),
    /// The client cannot start it either.
    Broken(String),
    /// Broken, by a rule of the client's that is known only at second hand.
    Doubtful(String),
    /// Its address needs this variable.
    Unset(String),
}

pub(super) fn broken<T>(reason: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal::Broken(reason.into()))
}

pub(super) fn unverifiable<T>(reason: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal::Unverifiable(reason.into()))
}

pub(super) fn kind(entry: &Entry) -> Option<&str> {
    entry.get("type")?.as_str()
}

/// Any client's way of switching an entry off. A server that its owner marked so is left alone
/// even where the client does not know the mark.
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

/// Gives `winner` what only `loser` has, at any depth.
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

/// Turns away an entry for HTTPS that trusts other servers than we do, or has a certificate.
pub(super) fn vet_tls(entry: &Entry, has_own_settings: bool) -> Verdict {
    let url = entry.get("url").and_then(Value::as_str);
    if has_own_settings && url.is_some_and(|url| !url.starts_with("http:")) {
        return unverifiable("It has TLS settings of its own, which a probe does not apply");
    }
    Ok(())
}

/// Turns away an entry that has a number or a boolean in one of these lists or tables.
pub(super) fn vet_strings(entry: &Entry, keys: &[&str]) -> Verdict {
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
