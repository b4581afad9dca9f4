//! A plugin or extension: a folder of someone's code that brings servers with it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    entry::{Unlaunchable, Variables},
    expand::{Reference, Syntax, expand},
};

#[derive(Default)]
pub(super) struct Plugin {
    /// Stays the same from one version to the next, as its folder may not.
    pub(super) id: String,
    /// What the client puts before the name of each of its servers.
    pub(super) prefix: String,
    pub(super) is_disabled: bool,
    /// Extra names that `${...}` can refer to, besides environment variables.
    pub(super) words: Variables,
    /// Variables that are set for its servers, and that `${...}` can refer to.
    pub(super) exported: Variables,
    /// The entries that cannot be probed, by key, with the reason.
    pub(super) blockers: BTreeMap<String, Unlaunchable>,
    /// Merges the plugin's entry into the user's entry of the same name, if the client does that.
    pub(super) merge: Option<fn(&mut Value, Value)>,
    /// The client ignores a plugin's server if an earlier server has the same command or address.
    pub(super) drops_duplicates: bool,
}

/// Fills in each `${word}` that `lookup` knows, in every string of `value`. A list that is a whole
/// item of a list is spliced in.
pub(super) fn fill_words(value: &mut Value, lookup: &mut dyn FnMut(&str) -> Option<Value>) {
    match value {
        Value::String(text) => {
            *text = expand(text, &[Syntax::Word], |found| match found {
                Reference::Variable { name, .. } => lookup(name).as_ref().map(as_text),
                _ => None,
            });
        }
        Value::Array(items) => {
            for mut item in std::mem::take(items) {
                let word = item.as_str().and_then(|it| it.strip_prefix("${")?.strip_suffix('}'));
                match word.filter(|word| !word.contains('}')).and_then(&mut *lookup) {
                    Some(Value::Array(several)) => items.extend(several),
                    _ => {
                        fill_words(&mut item, lookup);
                        items.push(item);
                    }
                }
            }
        }
        Value::Object(fields) => fields.values_mut().for_each(|field| fill_words(field, lookup)),
        _ => {}
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(as_text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}
