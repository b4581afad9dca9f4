//! Gemini CLI.

mod extensions;

use std::{collections::BTreeSet, path::Path};

use serde_json::Value;

use crate::{
    config::{
        client::{Client, DEFAULTS},
        document::Format,
        dotenv::Dialect,
        entry::{EntryResult, strings, validate_strings},
        expand::{
            Reference,
            Syntax::{Bare, Braced, Fallback},
            expand,
        },
        files::{Files, Owner},
        reader::Reader,
        records::Records,
        rules::{DEFAULT_KEYS, DEFAULT_RULES, Inherits, Keys, Rules, is_among, seconds},
        table::Table,
    },
    launch::{
        Launch,
        Transport::{Http, HttpThenSse},
    },
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "gemini",
    name: "Gemini CLI",
    user_files: &["${GEMINI_CLI_HOME:-~}/.gemini/settings.json"],
    project_files: &[".gemini/settings.json"],
    format: Format::Commented,
    marks: &[&["mcp", "excluded"], &["mcp", "allowed"]],
    unread_project_files: &[".gemini/mcp.json", ".gemini/.mcp.json"],
    tables,
    records,
    validate: |entry| validate_strings(entry, &["env"]),
    adjust,
    rules: Rules {
        keys: Keys {
            cwd: &["cwd"],
            url: &[("httpUrl", Http), ("url", HttpThenSse)],
            start_limit: &[("timeout", 0.001)],
            tool_filter: Some(("/includeTools", "/excludeTools")),
            ..DEFAULT_KEYS
        },
        syntax: &[Bare, Braced, Fallback],
        inherits: Inherits::AllBut {
            words: &[
                "TOKEN",
                "SECRET",
                "PASSWORD",
                "PASSWD",
                "KEY",
                "AUTH",
                "CREDENTIAL",
                "CREDS",
                "PRIVATE",
                "CERT",
            ],
            names: &[
                "CLIENT_ID",
                "DB_URI",
                "DATABASE_URL",
                "CONNECTION_STRING",
                "AWS_DEFAULT_REGION",
                "AZURE_CLIENT_ID",
                "AZURE_TENANT_ID",
                "SLACK_WEBHOOK_URL",
                "TWILIO_ACCOUNT_SID",
                "GOOGLE_CLOUD_PROJECT",
                "GOOGLE_CLOUD_ACCOUNT",
                "FIREBASE_PROJECT_ID",
            ],
        },
        start_limit: seconds(600),
        ..DEFAULT_RULES
    },
    ..DEFAULTS
};

/// Variables that it does not let an entry set.
const BLOCKED: &[&str] = &[
    "NODE_OPTIONS",
    "NODE_PATH",
    "ELECTRON_RUN_AS_NODE",
    "PYTHONPATH",
    "PYTHONSTARTUP",
    "RUBYOPT",
    "RUBYLIB",
    "PERL5OPT",
    "PERL5LIB",
    "LD_",
    "DYLD_",
    "BASH_ENV",
    "ENV",
    "JAVA_TOOL_OPTIONS",
    "_JAVA_OPTIONS",
    "CLASSPATH",
];

fn tables(files: &mut Files, read: Vec<Table>) -> Vec<Table> {
    if files.only_named { read } else { [read, extensions::tables(files)].concat() }
}

fn records(files: &mut Files, users: &[Table]) -> Records {
    let site = files.site;
    let own_path = |name| site.locate(&format!("${{GEMINI_CLI_HOME:-~}}/{name}"));
    let mut records = Records::default();

    let moved = site.locate("${GEMINI_CLI_TRUSTED_FOLDERS_PATH:-}");
    let rules = files.json(moved.or_else(|| own_path(".gemini/trustedFolders.json")), Owner::User);
    records.approves_all = site.folders.iter().all(|folder| trusts(&rules.root, folder));
    let trusted = || site.folders.iter().filter(|_| records.approves_all || site.trust_project);

    // Only the nearest file is loaded.
    let names = [".gemini/.env", ".env"];
    let paths = trusted().flat_map(|folder| names.map(|name| folder.join(name)));
    let nearest = files.dotenv(paths, Dialect::Node, Owner::Project);
    let own = || files.dotenv(names.into_iter().filter_map(own_path), Dialect::Node, Owner::User);
    records.variables = nearest.or_else(own).unwrap_or_default();

    let projects: Vec<_> = trusted()
        .map(|at| files.json(Some(at.join(".gemini/settings.json")), Owner::Project))
        .collect();
    for settings in users.iter().map(|table| &table.document).chain(&projects) {
        let names = |at| strings(settings.root.pointer(at)).map(str::to_lowercase);
        records.disabled.extend(names("/mcp/excluded"));
        let allowed: BTreeSet<_> = names("/mcp/allowed").collect();
        if !allowed.is_empty() {
            // A server must be on every list.
            records.allowed = Some(records.allowed.map_or(allowed.clone(), |it| &it & &allowed));
        }
    }
    let switches = files.json(own_path(".gemini/mcp-server-enablement.json"), Owner::User);
    let off =
        switches.root.as_object().into_iter().flatten().filter(|(_, it)| it["enabled"] == false);
    records.disabled.extend(off.map(|(name, _)| name.clone()));
    records
}

/// The longest rule that covers the folder decides.
fn trusts(rules: &Value, folder: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = real(folder);
    let covering = rules.as_object().into_iter().flatten().filter_map(|(written, rule)| {
        let path = Path::new(written);
        let path = if rule == "TRUST_PARENT" { path.parent()? } else { path };
        let trusts = rule == "TRUST_FOLDER" || rule == "TRUST_PARENT";
        (path.is_absolute() && folder.starts_with(real(path))).then_some((written.len(), !trusts))
    });
    covering.max().is_some_and(|(_, refuses)| !refuses)
}

/// A variable that is not set stays as written in a command, and is empty in `env` and `headers`.
fn adjust(reader: &mut Reader, launch: &mut Launch) -> EntryResult {
    // `includeTools` may have `search(args)`.
    for tool in &mut reader.view.included_tools {
        tool.truncate(tool.find('(').unwrap_or(tool.len()));
    }
    let (key, values) = match launch {
        Launch::Local(local) => ("env", &mut local.env),
        Launch::Remote(remote) => ("headers", &mut remote.headers),
    };
    let own = reader.table(key)?;
    for (name, value) in &own {
        let blanked = expand(value, reader.rules.syntax, |found| match found {
            Reference::Variable { name, .. } if reader.view.unset.contains(name) => {
                Some(String::new())
            }
            _ => None,
        });
        values.insert(name.clone(), blanked);
    }
    if let Launch::Local(local) = launch {
        reader.restore(local, |name| is_among(name, BLOCKED))?;
    }
    Ok(())
}
