//! Goose. It keeps an entry's secrets in a store of its own, and has its own search path.

use crate::{
    config::{
        client::{Client, DEFAULTS},
        document::Format,
        entry::{Entry, EntryResult, Unlaunchable, Variables, broken, kind, strings, unverifiable},
        expand::{Reference, Syntax, expand},
        files::Files,
        reader::Reader,
        records::Records,
        rules::{DEFAULT_KEYS, DEFAULT_RULES, Keys, Rules, is_among, seconds},
        table::Table,
    },
    launch::{DEFAULT_PATH, Launch, Transport::Http},
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "goose",
    name: "Goose",
    user_files: &["${XDG_CONFIG_HOME:-~/.config}/goose/config.yaml"],
    format: Format::Yaml,
    table: &["extensions"],
    records,
    validate,
    address,
    adjust,
    rules: Rules {
        keys: Keys {
            command: "cmd",
            env: "envs",
            env_alias: Some("env"),
            url: &[("uri", Http)],
            start_limit: &[("timeout", 1.0)],
            ..DEFAULT_KEYS
        },
        start_limit: seconds(300),
        ..DEFAULT_RULES
    },
    ..DEFAULTS
};

fn records(_: &mut Files, users: &[Table]) -> Records {
    let paths = users.iter().flat_map(|it| strings(it.document.get(&["GOOSE_SEARCH_PATHS"])));
    Records { search_paths: paths.map(Into::into).collect(), ..Records::default() }
}

/// Variables that it does not let an entry set.
const BLOCKED: &[&str] = &["NODE_OPTIONS", "LD_", "DYLD_", "PATH", "PYTHONPATH", "PYTHONHOME"];
/// The folders that Goose searches after `GOOSE_SEARCH_PATHS` and before `PATH`.
const USUAL_FOLDERS: &[&str] = if cfg!(target_os = "macos") {
    &["~/.local/bin", "/usr/local/bin", "/opt/homebrew/bin", "/opt/local/bin"]
} else {
    &["~/.local/bin", "/usr/local/bin"]
};

fn validate(entry: &Entry) -> EntryResult {
    match kind(entry) {
        Some("builtin" | "platform" | "frontend" | "inline_python") => Err(Unlaunchable::BuiltIn),
        Some("sse") => broken("Goose no longer takes `type: sse`; use `streamable_http`"),
        _ if entry.get("socket").is_some_and(|socket| !socket.is_null()) => {
            unverifiable("Servers on a Unix socket are not probed")
        }
        _ => Ok(()),
    }
}

fn address(reader: &mut Reader, written: &str) -> Result<String, Unlaunchable> {
    Ok(filled_in(written, &own_variables(reader)?))
}

fn adjust(reader: &mut Reader, launch: &mut Launch) -> EntryResult {
    let own = own_variables(reader)?;
    match launch {
        Launch::Local(local) => {
            reader.restore(local, |name| is_among(name, BLOCKED))?;
            let stated = reader.records.search_paths.iter().map(String::as_str);
            let folders = stated.chain(USUAL_FOLDERS.iter().copied());
            let mut path: Vec<_> = folders.map(|folder| reader.with_home(folder)).collect();
            path.push(local.env.remove("PATH").unwrap_or_else(|| DEFAULT_PATH.into()));
            local.env.insert("PATH".into(), path.join(":"));
            if let Some(cwd) = reader.entry.get("cwd").and_then(|cwd| cwd.as_str()) {
                local.cwd.push(filled_in(cwd, &own));
            }
        }
        Launch::Remote(remote) => {
            remote.headers.values_mut().for_each(|value| *value = filled_in(value, &own));
        }
    }
    Ok(())
}

/// The entry's `envs`, and each of its `env_keys` that is not among them.
fn own_variables(reader: &mut Reader) -> Result<Variables, Unlaunchable> {
    let mut own = reader.table(reader.env_key())?;
    for name in strings(reader.entry.get("env_keys")) {
        match own.remove(name).or_else(|| reader.variable(name)) {
            Some(value) => own.insert(name.into(), value),
            None => return unverifiable(format!("It needs {name} from Goose's secret store")),
        };
    }
    Ok(own)
}

fn filled_in(text: &str, own: &Variables) -> String {
    expand(text, &[Syntax::Bare, Syntax::Braced], |found| match found {
        Reference::Variable { name, .. } => own.get(name).cloned(),
        _ => None,
    })
}
