//! A file whose client cannot be told.

use crate::{
    config::{
        client::{Client, USUAL},
        document::Format,
        expand::Syntax::{Braced, Editor, Fallback},
        rules::{KEYS, Keys, RULES, Rules, Tilde},
    },
    launch::Transport::{Http, HttpThenSse},
};

/// Many clients share `mcpServers`, so this takes what any of them would.
pub(in crate::config) static CLIENT: Client = Client {
    format: Format::Json5,
    rules: Rules {
        keys: Keys {
            env_file: Some("envFile"),
            cwd: &["cwd"],
            url: &[("url", HttpThenSse), ("httpUrl", Http), ("serverUrl", HttpThenSse)],
            ..KEYS
        },
        syntax: &[Braced, Fallback, Editor],
        tilde: Tilde::Everywhere,
        ..RULES
    },
    ..USUAL
};
