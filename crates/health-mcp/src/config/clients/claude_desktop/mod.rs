//! Claude Desktop.

mod extensions;

use crate::{
    config::{
        client::{Client, DEFAULTS},
        document::Format,
        entry::{Entry, EntryResult, Unlaunchable},
        files::Files,
        log_format::{Event, Logged, Logs},
        reader::Reader,
        rules::{DEFAULT_RULES, Inherits, Rules, SDK_VARIABLES, seconds},
        table::Table,
    },
    launch::Launch,
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "claude-desktop",
    name: "Claude Desktop",
    user_files: &[
        "~/Library/Application Support/Claude/claude_desktop_config.json",
        "${XDG_CONFIG_HOME:-~/.config}/Claude/claude_desktop_config.json",
    ],
    format: Format::Json,
    tables,
    validate,
    adjust,
    logs: Some(Logs {
        folders: &["~/Library/Logs/Claude", "${XDG_CONFIG_HOME:-~/.config}/Claude/logs"],
        patterns: |name, _| {
            vec![format!("mcp-server-{}.log", glob::Pattern::escape(name)), "mcp.log".into()]
        },
        read: read_log,
    }),
    rules: Rules {
        inherits: Inherits::Only(SDK_VARIABLES),
        start_limit: seconds(60),
        ..DEFAULT_RULES
    },
    ..DEFAULTS
};

/// The folders that the app searches, whatever the user's shell adds.
const DESKTOP_PATH: &str =
    "/usr/local/bin:/opt/homebrew/bin:/opt/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:/snap/bin";

fn tables(files: &mut Files, mut read: Vec<Table>) -> Vec<Table> {
    let (site, only_named) = (files.site, files.only_named);
    let configs = CLIENT.user_files.iter().filter_map(|file| site.locate(file));
    for config in configs.filter(|_| !only_named) {
        read.extend(extensions::tables(files, &config.with_file_name("")));
    }
    read
}

fn validate(entry: &Entry) -> EntryResult {
    if entry.contains_key("url") && !entry.contains_key("command") {
        let reason = "this file takes only commands; a `url` belongs under Settings, Connectors";
        return Err(Unlaunchable::Doubtful(reason.into()));
    }
    Ok(())
}

/// Claude Desktop guarantees no working folder, and uses `/` on macOS.
fn adjust(reader: &mut Reader, launch: &mut Launch) -> EntryResult {
    let Launch::Local(local) = launch else { return Ok(()) };
    local.cwd = "/".into();
    let is_bare = !local.program.contains('/') && !reader.table("env")?.contains_key("PATH");
    if is_bare
        && reader.plugin.is_none()
        && which::which_in(&local.program, Some(DESKTOP_PATH), "/").is_err()
    {
        reader.view.beyond_desktop_path = local.executable();
    }
    Ok(())
}

/// `<time> [name] [level] text`, with the brackets in either order. Stderr is logged as it comes.
fn read_log(line: &str, name: &str) -> Option<Logged> {
    let (stamp, rest) = line.split_once(' ').unwrap_or_default();
    let Some(time) = stamp.parse().ok().filter(|_| rest.starts_with('[')) else {
        return Some(Event::Stderr(line.into()).into());
    };
    let mut parts = rest.splitn(3, "] ");
    let (first, second, text) = (parts.next()?, parts.next()?, parts.next()?);
    if ![first, second].iter().any(|it| it.strip_prefix('[') == Some(name)) {
        return None;
    }
    let failures = ["spawn ", "Failed to spawn process", "Server transport closed unexpectedly"];
    // It logs "Server started and connected successfully" even when the program is not there.
    let event = match text {
        _ if text.starts_with("Message from server") => Event::Connected,
        _ if text.starts_with("Initializing server") => Event::Started,
        _ if failures.iter().any(|start| text.starts_with(start)) => {
            Event::Failed(text.split([',', '{']).next().unwrap_or(text).trim().into())
        }
        _ => return None,
    };
    Some(Logged { event, time: Some(time), folder: None })
}
