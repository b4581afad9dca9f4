//! OpenClaw.

mod includes;

use std::{sync::LazyLock, time::Duration};

use serde_json::Value;

use self::includes::Whole;
use crate::{
    config::{
        client::{Client, DEFAULTS},
        document::Format,
        dotenv::Dialect,
        entry::{Entry, EntryResult, Variables, validate_tls},
        expand::Syntax::Capitals,
        files::{Files, Owner},
        reader::Reader,
        records::{Records, variables_in},
        rules::{
            DEFAULT_KEYS, DEFAULT_RULES, Inherits, Keys, Rules, SDK_VARIABLES, is_among, seconds,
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
    has_one_user_file: true,
    place_variables: &["OPENCLAW_INCLUDE_ROOTS"],
    tables,
    records,
    validate,
    adjust,
    rules: Rules {
        keys: Keys {
            cwd: &["cwd", "workingDirectory"],
            url: &[("url", Sse)],
            start_limit: &[("connectionTimeoutMs", 0.001)],
            tool_filter: Some(("/toolFilter/include", "/toolFilter/exclude")),
            ..DEFAULT_KEYS
        },
        syntax: &[Capitals],
        inherits: Inherits::Only(SDK_VARIABLES),
        start_limit: seconds(30),
        ..DEFAULT_RULES
    },
    ..DEFAULTS
};

/// The variables that it does not let an entry set, in any letter case. One that ends in `_` is a
/// prefix.
static BLOCKED: LazyLock<Vec<&str>> =
    LazyLock::new(|| include_str!("blocked.txt").split_whitespace().collect());

fn tables(files: &mut Files, read: Vec<Table>) -> Vec<Table> {
    read.iter().flat_map(|main| Whole::read(files, main).tables(main, CLIENT.table)).collect()
}

fn validate(entry: &Entry) -> EntryResult {
    let skips_checks = entry.get("sslVerify").is_some_and(|verify| verify == false);
    validate_tls(entry, skips_checks || entry.contains_key("clientCert"))
}

/// Its `.env` comes before the `env` of its config.
fn records(files: &mut Files, users: &[Table]) -> Records {
    let site = files.site;
    let mut variables = Variables::new();
    if let Some(main) = users.first() {
        let env = &Whole::read(files, main).root["env"];
        variables.extend([env, &env["vars"]].into_iter().flat_map(|it| variables_in(site, it)));
    }
    let file = site.locate("${OPENCLAW_STATE_DIR:-~/.openclaw}/.env");
    variables.extend(files.dotenv(file, Dialect::Node, Owner::User).unwrap_or_default());
    Records { variables, ..Records::default() }
}

fn adjust(reader: &mut Reader, launch: &mut Launch) -> EntryResult {
    let millis = reader.entry.get("requestTimeoutMs").and_then(Value::as_u64);
    if millis.is_some() || !reader.entry.contains_key("timeout") {
        reader.view.list_limit = Some(Duration::from_millis(millis.unwrap_or(1_500)));
    }
    // OpenClaw's tool filters support only the `*` wildcard.
    let view = &mut reader.view;
    for rule in view.included_tools.iter_mut().chain(&mut view.excluded_tools) {
        *rule = rule.trim().split('*').map(glob::Pattern::escape).collect::<Vec<_>>().join("*");
    }
    if let Launch::Local(local) = launch {
        reader.restore(local, |name| is_among(&name.to_uppercase(), &BLOCKED))?;
        local.env.insert("BROWSER".into(), "true".into());
    }
    Ok(())
}
