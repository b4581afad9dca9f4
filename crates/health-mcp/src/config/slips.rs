//! Keys that people write in place of the one that their client reads.
//!
//! Clients pass over a key that they do not know, so the server just starts without it.

use super::{entry::Entry, rules::Keys};
use crate::launch::Launch;

const ARGS: &[&str] = &["arg", "args", "argv", "argument", "arguments"];
const ENV: &[&str] = &["env", "envs", "environ", "environment"];
const HEADERS: &[&str] = &["header", "headers", "http_headers"];

/// A key of an entry that looks like one which the entry lacks.
#[derive(Clone, Debug)]
pub(crate) struct Slip {
    pub(crate) written: String,
    pub(crate) meant: &'static str,
}

pub(super) fn find(entry: &Entry, keys: &Keys, env: &'static str, launch: &Launch) -> Option<Slip> {
    let wanted: &[_] = match launch {
        Launch::Remote(_) => &[(keys.headers, HEADERS)],
        Launch::Local(_) if keys.command_is_list => &[(env, ENV)],
        Launch::Local(_) => &[("args", ARGS), (env, ENV)],
    };
    wanted.iter().filter(|(meant, _)| !entry.contains_key(*meant)).find_map(|&(meant, alike)| {
        let written = entry.keys().find(|key| alike.contains(&&*key.to_lowercase()))?;
        Some(Slip { written: written.clone(), meant })
    })
}
