//! Claude Desktop.

use crate::config::{
    client::{Client, USUAL},
    document::Format,
    entry::{Entry, Refusal, Verdict},
    rules::{Inherits, RULES, Rules, SDK_VARIABLES, seconds},
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "claude-desktop",
    name: "Claude Desktop",
    user_files: &[
        "~/Library/Application Support/Claude/claude_desktop_config.json",
        "${XDG_CONFIG_HOME:-~/.config}/Claude/claude_desktop_config.json",
    ],
    format: Format::Json,
    vet,
    rules: Rules { inherits: Inherits::Only(SDK_VARIABLES), start_limit: seconds(60), ..RULES },
    ..USUAL
};

fn vet(entry: &Entry) -> Verdict {
    if entry.contains_key("url") && !entry.contains_key("command") {
        let reason = "this file takes only commands; a `url` belongs under Settings, Connectors";
        return Err(Refusal::Doubtful(reason.into()));
    }
    Ok(())
}
