//! VS Code.

use serde_json::Value;

use crate::{
    config::{
        client::{Client, USUAL},
        entry::{Entry, Verdict, unverifiable},
        expand::Syntax::Editor,
        reader::Reader,
        rules::{KEYS, Keys, RULES, Rules, Tilde},
    },
    launch::Launch,
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "vscode",
    name: "VS Code",
    user_files: &[
        "~/Library/Application Support/Code/User/mcp.json",
        "${XDG_CONFIG_HOME:-~/.config}/Code/User/mcp.json",
    ],
    project_files: &[".vscode/mcp.json"],
    table: &["servers"],
    vet,
    adjust,
    rules: Rules {
        keys: Keys { env_file: Some("envFile"), cwd: &["cwd"], ..KEYS },
        syntax: &[Editor],
        unset_is_empty: true,
        tilde: Tilde::Everywhere,
        ..RULES
    },
    ..USUAL
};

fn vet(entry: &Entry) -> Verdict {
    if entry.get("sandboxEnabled") == Some(&Value::Bool(true)) {
        return unverifiable("VS Code runs it in a sandbox, which a probe would not");
    }
    Ok(())
}

/// An entry's `PATH` is added to the editor's.
fn adjust(reader: &mut Reader, launch: &mut Launch) -> Verdict {
    if let (Launch::Local(local), Some(inherited)) = (launch, reader.site.env.var("PATH"))
        && let Some(own) = reader.table("env")?.get("PATH")
    {
        local.env.insert("PATH".into(), format!("{inherited}:{own}"));
    }
    Ok(())
}
