//! What single clients do that the table in [`super::clients`] cannot say.

pub(super) mod codex;
pub(super) mod goose;

use std::{path::Path, time::Duration};

use health_core::support::text::shell_word;
use serde_json::Value;

use super::{
    client::is_among,
    clients::SDK_VARIABLES,
    entry::{Entry, Reader, Refusal, broken, unverifiable},
    expand::{Reference, expand},
};
use crate::launch::{DEFAULT_PATH, Launch, Local};

type Verdict = Result<(), Refusal>;

/// Variables that make a program load other code.
const LOADER_VARIABLES: &[&str] = &["NODE_OPTIONS", "LD_", "DYLD_"];
/// Those that Gemini CLI does not let an entry set.
const GEMINI_BLOCKED: &[&str] = &[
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

fn kind(entry: &Entry) -> Option<&str> {
    entry.get("type")?.as_str()
}

pub(super) fn vet_hermes(entry: &Entry) -> Verdict {
    let own_trust = entry.get("ssl_verify").is_some_and(|verify| verify != true);
    let is_https =
        entry.get("url").and_then(Value::as_str).is_some_and(|u| !u.starts_with("http:"));
    if is_https && (own_trust || entry.contains_key("client_cert")) {
        return unverifiable("It has TLS settings of its own, which a probe does not apply");
    }
    Ok(())
}

/// Hermes finds Node outside `PATH` too, and puts the program's folder first in it.
pub(super) fn adjust_hermes(reader: &mut Reader, launch: &mut Launch) -> Verdict {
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

pub(super) fn vet_claude_code(entry: &Entry) -> Verdict {
    if entry.contains_key("url") && !entry.contains_key("command") && kind(entry).is_none() {
        return broken(r#"a `url` needs `"type": "http"` or `"type": "sse"` beside it"#);
    }
    Ok(())
}

pub(super) fn adjust_claude_code(reader: &mut Reader, launch: &mut Launch) -> Verdict {
    if let Some(millis) = reader.variable("MCP_TIMEOUT").and_then(|text| text.parse().ok()) {
        reader.view.stated_start_limit = Some(Duration::from_millis(millis));
        reader.view.start_limit = reader.view.stated_start_limit;
    }
    let Launch::Local(local) = launch else { return Ok(()) };
    if reader.variable("CLAUDE_CODE_MCP_ALLOWLIST_ENV").as_deref() == Some("1") {
        let own = reader.table("env")?;
        let stays = |name: &str| name == "BROWSER" || SDK_VARIABLES.contains(&name);
        let withheld = local.env.extract_if(.., |name, _| !stays(name) && !own.contains_key(name));
        reader.view.withheld.extend(withheld.map(|(name, _)| name));
    }
    local.env.insert("CLAUDE_PROJECT_DIR".into(), local.cwd.to_string_lossy().into());
    Ok(())
}

pub(super) fn vet_claude_desktop(entry: &Entry) -> Verdict {
    if entry.contains_key("url") && !entry.contains_key("command") {
        let reason = "this file takes only commands; a `url` belongs under Settings, Connectors";
        return Err(Refusal::Doubtful(reason.into()));
    }
    Ok(())
}

pub(super) fn vet_vs_code(entry: &Entry) -> Verdict {
    if entry.get("sandboxEnabled") == Some(&Value::Bool(true)) {
        return unverifiable("VS Code runs it in a sandbox, which a probe would not");
    }
    Ok(())
}

/// An entry's `PATH` is added to the editor's.
pub(super) fn adjust_vs_code(reader: &mut Reader, launch: &mut Launch) -> Verdict {
    if let (Launch::Local(local), Some(inherited)) = (launch, reader.site.env.var("PATH"))
        && let Some(own) = reader.table("env")?.get("PATH")
    {
        local.env.insert("PATH".into(), format!("{inherited}:{own}"));
    }
    Ok(())
}

/// A variable that is not set stays as written in a command, and is empty in `env` and `headers`.
pub(super) fn adjust_gemini(reader: &mut Reader, launch: &mut Launch) -> Verdict {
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
        let blanked = expand(value, reader.client.syntax, |found| match found {
            Reference::Variable { name, .. } if reader.view.unset.contains(name) => {
                Some(String::new())
            }
            _ => None,
        });
        values.insert(name.clone(), blanked);
    }
    if let Launch::Local(local) = launch {
        restore(reader, local, GEMINI_BLOCKED)?;
    }
    Ok(())
}

pub(super) fn vet_zed(entry: &Entry) -> Verdict {
    let is_extension = entry.is_empty()
        || ["settings", "source", "enabled"].iter().any(|key| entry.contains_key(*key));
    if is_extension && !entry.contains_key("command") && !entry.contains_key("url") {
        return unverifiable("A Zed extension starts it, by a command that is not in the config");
    }
    Ok(())
}

/// Zed hands the command to a shell, which matters only when it is more than a program's name.
pub(super) fn adjust_zed(_: &mut Reader, launch: &mut Launch) -> Verdict {
    if let Launch::Local(local) = launch
        && local.program.contains([' ', '$'])
        && local.executable().is_none()
    {
        let words =
            std::iter::once(local.program.clone()).chain(local.args.iter().map(|a| shell_word(a)));
        local.args = vec!["-c".into(), words.collect::<Vec<_>>().join(" ")];
        local.program = "/bin/sh".into();
    }
    Ok(())
}

/// `{"enabled": true}` alone switches on a server that an organisation defines elsewhere.
pub(super) fn vet_opencode(entry: &Entry) -> Verdict {
    if entry.keys().eq(["enabled"]) {
        return unverifiable("It is defined outside the user's and the project's files");
    }
    Ok(())
}

pub(super) fn adjust_openclaw(reader: &mut Reader, launch: &mut Launch) -> Verdict {
    let millis = reader.entry.get("requestTimeoutMs").and_then(Value::as_u64);
    if millis.is_some() || !reader.entry.contains_key("timeout") {
        reader.view.list_limit = Some(Duration::from_millis(millis.unwrap_or(1_500)));
    }
    if let Launch::Local(local) = launch {
        local.env.retain(|name, _| !is_among(name, LOADER_VARIABLES));
    }
    Ok(())
}

/// Undoes what the entry did to these variables.
fn restore(reader: &mut Reader, local: &mut Local, names: &[&str]) -> Verdict {
    let own = reader.table(reader.env_key())?;
    reader.view.ignored.extend(own.into_keys().filter(|name| is_among(name, names)));
    local.env.retain(|name, _| !is_among(name, names));
    let inherited = reader.site.env.vars().filter(|(name, _)| is_among(name, names));
    local.env.extend(inherited.map(|(name, value)| (name.into(), value.into())));
    Ok(())
}
