//! Repairs for how an entry is written: misspelt keys, wrong value types, and paths that only a
//! shell would expand.

use health_edit::Change;
use serde_json::{Map, Value};

use super::draft::{Draft, Guess};
use crate::config::{Keys, Typo, Unlaunchable};

const COMMAND_ALIASES: &[&str] = &["command", "cmd", "exec", "executable"];
const URL_ALIASES: &[&str] = &["url", "uri", "serverurl", "httpurl", "baseurl", "endpoint"];
const SWITCHES: [&str; 3] = ["enabled", "disabled", "required"];
const LISTS: [&str; 4] = ["args", "env_vars", "enabled_tools", "disabled_tools"];
const HOMES: [&str; 3] = ["~", "$HOME", "${HOME}"];

pub(super) fn misspelt_keys(draft: &Draft) -> Vec<Guess> {
    let Some(entry) = draft.entry.as_object() else { return Vec::new() };
    let keys = draft.keys();
    let is_remote = keys.url.iter().any(|(key, _)| entry.contains_key(*key));
    let mut wanted = vec![("args", &[][..]), (draft.env_key(), &[]), (keys.headers, &[])];
    wanted.extend(keys.cwd.first().map(|&cwd| (cwd, &["workingdirectory", "workdir"][..])));
    if !is_remote && !entry.contains_key(keys.command) {
        wanted.push((keys.command, COMMAND_ALIASES));
        wanted.extend(keys.url.first().map(|&(url, _)| (url, URL_ALIASES)));
    }
    let near = wanted.into_iter().filter(|(meant, _)| !entry.contains_key(*meant));
    let near = near.filter_map(|(meant, aliases)| {
        let is_near = |key: &&String| {
            let key = key.to_lowercase();
            aliases.contains(&&*key) || strsim::damerau_levenshtein(&key, meant) <= 1
        };
        Some((entry.keys().filter(|key| *key != keys.command).find(is_near)?, meant))
    });
    let known = draft.server.view.slip.iter().map(|Typo { written, meant }| (written, *meant));
    let rename = |(written, meant): (&String, &str)| {
        let change = Change::Rename(draft.path(&[written]), meant.into());
        Guess::new(format!("rename `{written}` to `{meant}`"), vec![change])
    };
    known.chain(near).filter_map(rename).collect()
}

pub(super) fn wrong_types(draft: &Draft) -> Option<Guess> {
    let Err(Unlaunchable::Broken(_)) = draft.server.launch else { return None };
    let (mut changes, mut named) = (Vec::new(), Vec::new());
    for (key, value) in draft.entry.as_object()? {
        let of_key = retyped(draft, key, value).unwrap_or_default();
        named.extend((!of_key.is_empty()).then(|| format!("`{key}`")));
        changes.extend(of_key);
    }
    Guess::new(format!("give {} the type that the client reads", named.join(" and ")), changes)
}

fn retyped(draft: &Draft, key: &str, value: &Value) -> Option<Vec<Change>> {
    let Keys { command, command_is_list, headers, start_limit, .. } = draft.keys();
    let is_map = key == draft.env_key() || key == *headers;
    let is_limit = key == "tool_timeout_sec" || start_limit.iter().any(|(limit, _)| *limit == key);
    let quoted = |name: &str, it: &Value| {
        (it.is_number() || it.is_boolean()).then(|| draft.set(&[key, name], it.to_string()))
    };
    let whole = match value {
        Value::String(text) if LISTS.contains(&key) => shlex::split(text)?.into(),
        Value::String(text) if SWITCHES.contains(&key) => {
            text.to_lowercase().parse::<bool>().ok()?.into()
        }
        Value::String(text) if is_limit => Value::Number(text.trim().parse().ok()?),
        Value::Array(items) if LISTS.contains(&key) => {
            return Some(
                items
                    .iter()
                    .enumerate()
                    .filter_map(|(at, it)| quoted(&at.to_string(), it))
                    .collect(),
            );
        }
        Value::Object(fields) if is_map => {
            return Some(fields.iter().filter_map(|(name, it)| quoted(name, it)).collect());
        }
        // A list of `NAME=value`, as in Docker Compose.
        Value::Array(items) if is_map => {
            let pair =
                |item: &Value| item.as_str()?.split_once('=').map(|(k, v)| (k.into(), v.into()));
            items.iter().map(pair).collect::<Option<Map<_, _>>>()?.into()
        }
        Value::Array(words) if key == *command && !command_is_list => {
            let (program, rest) = words.split_first()?;
            let arg = |(at, word): (usize, &Value)| {
                Change::Insert(draft.path(&["args"]), at, word.clone())
            };
            let args = rest.iter().enumerate().map(arg);
            return Some(std::iter::once(draft.set(&[key], program.clone())).chain(args).collect());
        }
        _ => return None,
    };
    Some(vec![draft.set(&[key], whole)])
}

pub(super) fn unexpanded_paths(draft: &Draft) -> Option<Guess> {
    // A project's file is shared with people whose home is elsewhere.
    let home = draft.reference("HOME").filter(|_| draft.server.is_projects());
    let home = home.as_deref().or(draft.env.home().to_str())?;
    // A value that reaches the launch unchanged was not expanded by the client.
    let is_left = |written: &str| {
        draft.local().is_none_or(|local| {
            local.words().chain(local.env.values()).any(|it| it == written)
                || local.cwd.ends_with(written)
        })
    };
    let expanded = |written: &str| with_home(written, home).filter(|_| is_left(written));

    let words = draft.words().into_iter().enumerate();
    let mut changes: Vec<_> =
        words.filter_map(|(at, word)| Some(draft.set_word(at, &expanded(word)?))).collect();
    for key in draft.keys().cwd {
        changes
            .extend(draft.entry[key].as_str().and_then(expanded).map(|it| draft.set(&[key], it)));
    }
    for (name, value) in draft.entry[draft.env_key()].as_object().into_iter().flatten() {
        let value = value.as_str().and_then(expanded);
        changes.extend(value.map(|it| draft.set(&[draft.env_key(), name], it)));
    }
    Guess::new("write out the home folder, which the client does not expand", changes)
}

/// `word` with `home` for each `~` or `$HOME` that starts a path in it, as in `--root=~/notes`.
fn with_home(word: &str, home: &str) -> Option<String> {
    let expand = |part: &str| {
        let mut rests = HOMES.iter().filter_map(|spelt| part.strip_prefix(spelt));
        let rest = rests.find(|rest| rest.is_empty() || rest.starts_with(['/', ':']));
        rest.map_or_else(|| part.into(), |rest| format!("{home}{rest}"))
    };
    Some(word.split_inclusive(['=', ':']).map(expand).collect::<String>()).filter(|new| new != word)
}

#[cfg(test)]
#[test]
fn only_a_home_that_starts_a_path_is_written_out() {
    for (word, expanded) in [
        ("~", Some("/h")),
        ("--root=~/a:$HOME/b:${HOME}", Some("--root=/h/a:/h/b:/h")),
        ("~bob/a", None),
        ("$HOMEBREW/a", None),
        ("mcp~=1.2", None),
        ("/a/~/b", None),
    ] {
        assert_eq!(with_home(word, "/h").as_deref(), expanded, "{word}");
    }
}
