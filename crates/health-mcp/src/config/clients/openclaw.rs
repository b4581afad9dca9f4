//! OpenClaw.

use std::time::Duration;

use serde_json::Value;

use crate::{
    config::{
        client::{Client, USUAL},
        document::Format,
        dotenv::Dialect,
        entry::{Variables, Verdict},
        expand::Syntax::Capitals,
        files::{Files, Owner},
        reader::Reader,
        records::{Records, variables_in},
        rules::{
            Inherits, KEYS, Keys, LOADER_VARIABLES, RULES, Rules, SDK_VARIABLES, is_among, seconds,
        },
        table::Table,
    },
    launch::{Launch, Transport::Sse},
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "openclaw",
    name: "OpenClaw",
    user_files: &["${OPENCLAW_CONFIG_PATH:-}", "${OPENCLAW_STATE_DIR:-~/.openclaw}/openclaw.json"],
    format: Format::Json5,
    table: &["mcp", "servers"],
    records,
    adjust,
    rules: Rules {
        keys: Keys {
            cwd: &["cwd", "workingDirectory"],
            url: &[("url", Sse)],
            start_limit: &[("connectionTimeoutMs", 0.001)],
            ..KEYS
        },
        syntax: &[Capitals],
        inherits: Inherits::Only(SDK_VARIABLES),
        start_limit: seconds(30),
        ..RULES
    },
    ..USUAL
};

/// Its `.env` comes before the `env` of its config.
fn records(files: &mut Files, users: &[Table]) -> Records {
    let site = files.site;
    let mut variables = Variables::new();
    if let Some(env) = users.first().and_then(|table| table.document.get(&["env"])) {
        variables.extend([env, &env["vars"]].into_iter().flat_map(|it| variables_in(site, it)));
    }
    let file = site.locate("${OPENCLAW_STATE_DIR:-~/.openclaw}/.env");
    variables.extend(files.dotenv(file, Dialect::Node, Owner::User).unwrap_or_default());
    Records { variables, ..Records::default() }
}

fn adjust(reader: &mut Reader, launch: &mut Launch) -> Verdict {
    let millis = reader.entry.get("requestTimeoutMs").and_then(Value::as_u64);
    if millis.is_some() || !reader.entry.contains_key("timeout") {
        reader.view.list_limit = Some(Duration::from_millis(millis.unwrap_or(1_500)));
    }
    if let Launch::Local(local) = launch {
        local.env.retain(|name, _| !is_among(name, LOADER_VARIABLES));
    }
    Ok(())
}
