//! The fallback for a file whose client cannot be identified.

use crate::{
    config::{
        client::{Client, DEFAULTS},
        document::Format,
        expand::Syntax::{Braced, Editor, Fallback},
        rules::{DEFAULT_KEYS, DEFAULT_RULES, Keys, Rules, Tilde},
    },
    launch::Transport::{Http, HttpThenSse},
};

/// Many clients use `mcpServers`, so this accepts whatever any of them would.
pub(in crate::config) static CLIENT: Client = Client {
    format: Format::Json5,
    rules: Rules {
        keys: Keys {
            env_file: Some("envFile"),
            cwd: &["cwd"],
            url: &[("url", HttpThenSse), ("httpUrl", Http), ("serverUrl", HttpThenSse)],
            ..DEFAULT_KEYS
        },
        syntax: &[Braced, Fallback, Editor],
        tilde: Tilde::Everywhere,
        ..DEFAULT_RULES
    },
    ..DEFAULTS
};
