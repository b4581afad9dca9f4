//! Detects misspelt keys in an entry, such as `arg` for `args`.
//!
//! Clients ignore unknown keys, so the server just starts without the setting.

use super::{entry::Entry, rules::Keys};
use crate::launch::Launch;

const ARGS: &[&str] = &["arg", "args", "argv", "argument", "arguments"];
const ENV: &[&str] = &["env", "envs", "environ", "environment"];
const HEADERS: &[&str] = &["header", "headers", "http_headers"];

/// A key that looks like a misspelling of one that the entry lacks.
#[derive(Clone, Debug)]
pub(crate) struct Typo {
    pub(crate) written: String,
    pub(crate) meant: &'static str,
}

pub(super) fn find(entry: &Entry, keys: &Keys, env: &'static str, launch: &Launch) -> Option<Typo> {
    let wanted: &[_] = match launch {
        Launch::Remote(_) => &[(keys.headers, HEADERS)],
        Launch::Local(_) if keys.command_is_list => &[(env, ENV)],
        Launch::Local(_) => &[("args", ARGS), (env, ENV)],
    };
    wanted.iter().filter(|(meant, _)| !entry.contains_key(*meant)).find_map(|&(meant, alike)| {
        let written = entry.keys().find(|key| alike.contains(&&*key.to_lowercase()))?;
        Some(Typo { written: written.clone(), meant })
    })
}
