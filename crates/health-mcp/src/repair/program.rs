//! Repairs for an entry's command: the program's path, `uvx` arguments, and variables.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use health_core::{Environment, support::files};
use health_edit::Change;

use super::draft::{Draft, Guess};
use crate::launch::{DEFAULT_PATH, Local, file_name};

/// Where installers put programs, which only an interactive shell has on its `PATH`.
const USUAL_FOLDERS: [&str; 14] = [
    "~/.local/bin",
    "~/.cargo/bin",
    "~/.volta/bin",
    "~/.bun/bin",
    "~/.deno/bin",
    "~/go/bin",
    "~/.nvm/versions/node/*/bin",
    "~/.local/share/fnm/node-versions/*/installation/bin",
    "~/.local/share/mise/shims",
    "~/.asdf/shims",
    "~/.pyenv/shims",
    "/opt/homebrew/bin",
    "/home/linuxbrew/.linuxbrew/bin",
    "/usr/local/bin",
];
const MAX_PLACES: usize = 3;
/// The options of `uvx` that take no value. Most of its others do.
const UVX_SWITCHES: [&str; 12] = [
    "-q",
    "--quiet",
    "-v",
    "--verbose",
    "-U",
    "--upgrade",
    "-n",
    "--isolated",
    "--offline",
    "--refresh",
    "--native-tls",
    "--managed-python",
];

/// `"command": "npx -y notes"`
pub(super) fn arguments_in_command(draft: &Draft) -> Option<Guess> {
    draft.local().filter(|local| local.executable().is_none())?;
    let words = shlex::split(draft.words().first()?)?;
    let (program, args) = words.split_first().filter(|(_, args)| !args.is_empty())?;
    let changes = [vec![draft.set_word(0, program)], draft.insert_words(1, args)].concat();
    Guess::new("move the arguments out of the command", changes)
}

pub(super) fn absolute_paths(draft: &Draft) -> Vec<Guess> {
    let Some(local) = draft.local() else { return Vec::new() };
    if let Some(program) = local.executable() {
        return beyond_clients_path(draft, local, &program).into_iter().collect();
    }
    let name = file_name(&local.program);
    let mut places = places_of(name, draft.env);
    if name == "python" {
        places.extend(places_of("python3", draft.env));
    }
    let guess = |path: &PathBuf| {
        let change = draft.set_word(0, path.to_str()?);
        Guess::new(format!("start it by its full path, {}", draft.env.show(path)), vec![change])
    };
    places.iter().filter_map(guess).collect()
}

/// Uses the full path for a program that we can find but a client started from the desktop cannot.
/// Also adds the folder of a script's interpreter, as `npx` needs.
fn beyond_clients_path(draft: &Draft, local: &Local, program: &Path) -> Option<Guess> {
    let is_lost = draft.has_cause("short_path")
        || draft.capture("command_not_found", "command") == Some(&local.program);
    if !is_lost || local.program.contains('/') {
        return None;
    }
    let mut changes = vec![draft.set_word(0, program.to_str()?)];
    let mut what = format!("start it by its full path, {}", draft.env.show(program));
    let interpreter = interpreter_of(program)
        .and_then(|name| Local { program: name, ..local.clone() }.executable());
    if let Some(folder) = interpreter.as_deref().and_then(Path::parent)
        && draft.entry[draft.env_key()]["PATH"].is_null()
    {
        changes.push(
            draft.set(&[draft.env_key(), "PATH"], format!("{}:{DEFAULT_PATH}", folder.to_str()?)),
        );
        what += &format!(", with {} on its PATH", draft.env.show(folder));
    }
    Guess::new(what, changes)
}

/// The interpreter that a script's `#!/usr/bin/env` line names.
fn interpreter_of(script: &Path) -> Option<String> {
    let mut line = String::new();
    let file = files::open(script, File::options().read(true)).ok()?;
    BufReader::new(file.take(256)).read_line(&mut line).ok()?;
    let words = line.strip_prefix("#!")?.trim_start().strip_prefix("/usr/bin/env ")?;
    words.split_whitespace().find(|word| !word.starts_with('-')).map(Into::into)
}

/// A script such as `npx` looks for its interpreter on the `PATH`.
pub(super) fn interpreter_path(draft: &Draft) -> Option<Guess> {
    let local = draft.local()?;
    let program = local.executable()?;
    let interpreter = match draft.capture("runtime_too_old", "node") {
        Some(newer) => draft.env.resolve(newer),
        None => {
            let name = file_name(draft.capture("command_not_found", "command")?);
            let beside = Some(program.with_file_name(name)).filter(|path| path.is_file());
            beside.or_else(|| places_of(name, draft.env).into_iter().next())?
        }
    };
    let (folder, key) = (interpreter.parent()?, draft.env_key());
    let inherited = || local.env.get("PATH").map_or(DEFAULT_PATH, String::as_str).into();
    let rest =
        draft.entry[key]["PATH"].as_str().map(Into::into).or_else(|| draft.reference("PATH"));
    let path = format!("{}:{}", folder.to_str()?, rest.unwrap_or_else(inherited));
    let what = format!("put {} first on its PATH", draft.env.show(folder));
    Guess::new(what, vec![draft.set(&[key, "PATH"], path)])
        .filter(|_| !inherited().starts_with(&*folder.to_string_lossy()))
}

/// The programs of this name on our own `PATH` and in the usual folders, the newest version first.
fn places_of(name: &str, env: &Environment) -> Vec<PathBuf> {
    let versions = |pattern: &str| {
        let Some((above, below)) = pattern.split_once("/*/") else {
            return vec![env.resolve(pattern)];
        };
        let entries = std::fs::read_dir(env.resolve(above)).into_iter().flatten().flatten();
        let mut found: Vec<_> = entries.map(|entry| entry.path()).collect();
        found.sort_by_cached_key(|folder| numbers_in(folder));
        found.into_iter().rev().map(|folder| folder.join(below)).collect()
    };
    // Skip relative folders, which would run code from whichever project we are in.
    let own = std::env::split_paths(env.var("PATH").unwrap_or(DEFAULT_PATH))
        .filter(|it| it.is_absolute());
    let mut places = Vec::new();
    for folder in own.chain(USUAL_FOLDERS.into_iter().flat_map(versions)) {
        let is_same = |known: &PathBuf| {
            known.parent().and_then(|it| it.canonicalize().ok()) == folder.canonicalize().ok()
        };
        if !places.iter().any(is_same) {
            places.extend(env.which(folder.join(name)));
        }
    }
    places.truncate(MAX_PLACES);
    places
}

fn numbers_in(folder: &Path) -> Vec<u32> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect()
}

/// Only the variable's name is written, never its value.
pub(super) fn withheld_variable(draft: &Draft) -> Option<Guess> {
    let name = draft.diagnosis?.captures.get("variable")?.as_str();
    draft.local().filter(|_| draft.server.view.withheld.contains(name))?;
    let change = match draft.server.client.id {
        "codex" => {
            let end = draft.entry["env_vars"].as_array().map_or(0, Vec::len);
            Change::Insert(draft.path(&["env_vars"]), end, name.into())
        }
        _ => draft.set(&[draft.env_key(), name], draft.reference(name)?),
    };
    Guess::new(format!("have {} pass {name} on to it", draft.server.client.name), vec![change])
}

pub(super) fn executable_name(draft: &Draft) -> Option<Guess> {
    let executable = draft.capture("wrong_executable", "executable")?;
    let words = draft.words();
    let start = uv_options(&words)?;
    let mut at = start;
    while let Some(option) = words.get(at).filter(|word| word.starts_with('-')) {
        let stands_alone =
            option.contains('=') || option.starts_with("--no-") || UVX_SWITCHES.contains(option);
        at += if stands_alone { 1 } else { 2 };
    }
    let mut changes = vec![draft.set_word(at, executable)];
    if !words.get(start..at)?.iter().any(|word| word.split('=').next() == Some("--from")) {
        changes.extend(draft.insert_words(at, &["--from", words.get(at)?]));
    }
    Guess::new(format!("start {executable}, which is the program that its package has"), changes)
}

/// uv keeps the pin to this one launch, where `pip install` would change every server that shares
/// the environment.
pub(super) fn sdk_pin(draft: &Draft) -> Option<Guess> {
    const PIN: &str = "mcp<2";
    let words = draft.words();
    let at =
        uv_options(&words).filter(|_| draft.has_cause("sdk_break") && !words.contains(&PIN))?;
    Guess::new(format!("pin the SDK to {PIN}"), draft.insert_words(at, &["--with", PIN]))
}

/// The index of the first word after `uvx`, `uv tool run` or `uv run`.
fn uv_options(words: &[&str]) -> Option<usize> {
    match file_name(words.first()?) {
        "uvx" => Some(1),
        "uv" => Some(words.iter().position(|word| *word == "run")? + 1),
        _ => None,
    }
}
