//! OpenCode.

use crate::config::{
    client::{Client, USUAL},
    entry::{Entry, Verdict, unverifiable},
    expand::Syntax::Curly,
    rules::{KEYS, Keys, RULES, Rules, seconds},
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "opencode",
    name: "OpenCode",
    user_files: &[
        "${OPENCODE_CONFIG:-}",
        "${XDG_CONFIG_HOME:-~/.config}/opencode/opencode.jsonc",
        "${XDG_CONFIG_HOME:-~/.config}/opencode/opencode.json",
    ],
    project_files: &["opencode.jsonc", "opencode.json"],
    table: &["mcp"],
    merges: true,
    vet,
    rules: Rules {
        keys: Keys {
            command_is_list: true,
            env: "environment",
            cwd: &["cwd"],
            start_limit: &[("timeout", 0.001)],
            ..KEYS
        },
        syntax: &[Curly],
        unset_is_empty: true,
        start_limit: seconds(30),
        ..RULES
    },
    ..USUAL
};

/// `{"enabled": true}` alone switches on a server that an organisation defines elsewhere.
fn vet(entry: &Entry) -> Verdict {
    if entry.keys().eq(["enabled"]) {
        return unverifiable("It is defined outside the user's and the project's files");
    }
    Ok(())
}
