//! The value types that Codex requires in an entry.

use serde_json::Value;

use crate::config::entry::Entry;

/// A set of keys, a description of their type, and a test for that type.
type Shape = (&'static [&'static str], &'static str, fn(&Value) -> bool);

const SHAPES: [Shape; 6] = [
    (&["command", "cwd", "url", "bearer_token_env_var"], "a string", Value::is_string),
    (&["enabled", "required"], "true or false", Value::is_boolean),
    (
        &["startup_timeout_sec", "startup_timeout_ms", "tool_timeout_sec"],
        "a number",
        Value::is_number,
    ),
    (&["env_vars"], "a list", Value::is_array),
    (&["args", "enabled_tools", "disabled_tools"], "a list of strings", |value| {
        value.as_array().is_some_and(|items| items.iter().all(Value::is_string))
    }),
    (&["env", "http_headers", "env_http_headers"], "a table of strings", |value| {
        value.as_object().is_some_and(|fields| fields.values().all(Value::is_string))
    }),
];
const LOCAL_KEYS: &[&str] = &["command", "args", "env", "env_vars", "cwd"];
const REMOTE_KEYS: &[&str] =
    &["url", "bearer_token_env_var", "http_headers", "env_http_headers", "oauth_resource"];

pub(super) fn flaw(entry: &Entry) -> Option<String> {
    for (keys, shape, fits) in SHAPES {
        if let Some(key) = keys.iter().find(|key| entry.get(**key).is_some_and(|it| !fits(it))) {
            return Some(format!("`{key}` must be {shape}"));
        }
    }
    let first_of = |keys: &[&'static str]| keys.iter().copied().find(|k| entry.contains_key(*k));
    if entry.contains_key("bearer_token") {
        Some("`bearer_token` is refused; name a variable in `bearer_token_env_var`".into())
    } else if let Some((local, remote)) = first_of(LOCAL_KEYS).zip(first_of(REMOTE_KEYS)) {
        Some(format!("`{local}` and `{remote}` cannot be mixed"))
    } else {
        first_of(&["command", "url"]).is_none().then(|| "it has neither `command` nor `url`".into())
    }
}
