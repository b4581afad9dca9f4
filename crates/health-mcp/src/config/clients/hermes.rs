//! Hermes Agent.

use std::path::{Path, PathBuf};

use health_core::Environment;

use crate::{
    config::{
        client::{Client, DEFAULTS, Profile},
        document::Format,
        dotenv::Dialect,
        entry::{Entry, EntryResult, validate_strings, validate_tls},
        expand::Syntax::{Braced, Editor},
        files::{FileError, Files, Owner, subfolders},
        reader::Reader,
        records::Records,
        rules::{DEFAULT_KEYS, DEFAULT_RULES, Inherits, Keys, Rules, Tilde, seconds},
        table::Table,
    },
    launch::{DEFAULT_PATH, Launch, Transport::Http},
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "hermes",
    name: "Hermes",
    user_files: &["${HERMES_HOME:-~/.hermes}/config.yaml"],
    format: Format::Yaml,
    table: &["mcp_servers"],
    validate,
    adjust,
    profiles,
    tables,
    records,
    stderr_logs: Some(("${HERMES_HOME:-~/.hermes}/logs", "mcp-stderr*.log")),
    rules: Rules {
        keys: Keys {
            url: &[("url", Http)],
            start_limit: &[("connect_timeout", 1.0)],
            tool_filter: Some(("/tools/include", "/tools/exclude")),
            ..DEFAULT_KEYS
        },
        syntax: &[Braced, Editor],
        tilde: Tilde::InCommand,
        inherits: Inherits::Only(&[
            "PATH", "HOME", "USER", "LANG", "LC_ALL", "TERM", "SHELL", "TMPDIR", "XDG_",
        ]),
        start_limit: seconds(60),
        ..DEFAULT_RULES
    },
    ..DEFAULTS
};

/// A profile is a whole home under `profiles/`. Any of them may have a gateway running.
fn profiles(env: &Environment) -> Vec<Profile> {
    let home = env.resolve(env.var("HERMES_HOME").unwrap_or("~/.hermes"));
    let above = home.parent().filter(|it| it.ends_with("profiles")).and_then(Path::parent);
    let root = above.unwrap_or(&home);
    let named = subfolders(&root.join("profiles")).into_iter();
    let named = named.filter(|(name, _)| !name.starts_with('.')).map(|(name, it)| (Some(name), it));
    let profile = |(name, home): (_, PathBuf)| Profile {
        name,
        env: env.clone().with_var("HERMES_HOME", home.to_string_lossy()),
    };
    std::iter::once((None, root.into())).chain(named).map(profile).collect()
}

/// Hermes does not start at all when the profile that it was told to use is gone.
fn tables(files: &mut Files, read: Vec<Table>) -> Vec<Table> {
    let path = files.site.locate("${HERMES_HOME:-~/.hermes}/active_profile").unwrap_or_default();
    let active = files.cache.text(&path).ok().flatten().unwrap_or_default();
    let active = active.trim();
    let exists =
        ["", "default"].contains(&active) || path.with_file_name("profiles").join(active).is_dir();
    if !exists && !files.only_named {
        let reason =
            format!("names the profile {active}, which does not exist, so Hermes does not start");
        let fix = format!(
            "Write `default`, or the name of another profile, in {}",
            files.site.env.show(&path)
        );
        files.flaws.push((FileError::new(&path, None, reason).fix(fix), Owner::User));
    }
    read
}

/// Its `.env` is the one beside the file that was read, or else beside its usual file.
fn records(files: &mut Files, users: &[Table]) -> Records {
    let usual = CLIENT.user_files.iter().filter_map(|usual| files.site.locate(usual));
    let configs = users.first().map(|table| table.file.clone()).into_iter().chain(usual);
    let places: Vec<_> = configs.map(|config| config.with_file_name(".env")).collect();
    let private = files.dotenv(places, Dialect::Shell, Owner::User).unwrap_or_default();
    Records { private, ..Records::default() }
}

fn validate(entry: &Entry) -> EntryResult {
    let own_trust = entry.get("ssl_verify").is_some_and(|verify| verify != true);
    validate_strings(entry, &["args", "env"])?;
    validate_tls(entry, own_trust || entry.contains_key("client_cert"))
}

/// Hermes finds Node outside `PATH` too, and puts the program's folder first in it.
fn adjust(reader: &mut Reader, launch: &mut Launch) -> EntryResult {
    if !reader.view.included_tools.is_empty() {
        reader.view.excluded_tools.clear();
    }
    let Launch::Local(local) = launch else { return Ok(()) };
    local.program = local.program.trim().into();
    let mut program = local.executable();
    if program.is_none() && ["node", "npm", "npx"].contains(&local.program.as_str()) {
        let folders = ["${HERMES_HOME:-~/.hermes}/node/bin", "~/.local/bin", "/usr/local/bin"];
        let folders = folders.iter().filter_map(|folder| reader.site.locate(folder));
        program = folders.map(|folder| folder.join(&local.program)).find(|path| path.is_file());
    }
    if let Some(folder) = program.as_deref().and_then(Path::parent).and_then(Path::to_str) {
        let path = local.env.entry("PATH".into()).or_insert_with(|| DEFAULT_PATH.into());
        if !path.split(':').any(|known| known == folder) {
            path.insert_str(0, &format!("{folder}:"));
        }
    }
    Ok(())
}
