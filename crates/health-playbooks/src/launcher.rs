//! Identifies a program's launcher, such as `uvx` or `npx`, so that a fix can suit it.

use health_core::Evidence;

/// Programs that a fix may be for, each with the name that a playbook knows it by.
const LAUNCHERS: [(&str, &str); 13] = [
    ("uvx", "uvx"),
    ("uv", "uv"),
    ("pipx", "pipx"),
    ("npx", "npx"),
    ("pnpx", "npx"),
    ("bunx", "npx"),
    ("docker", "docker"),
    ("podman", "docker"),
    ("node", "node"),
    ("claude", "claude"),
    ("codex", "codex"),
    ("gemini", "gemini"),
    ("hermes", "hermes"),
];
/// The folders that launchers run a package from, which show in its frames.
const FOLDERS: [(&str, &str); 4] =
    [("/uv/archive-v", "uvx"), ("/uv/tools/", "uvx"), ("/_npx/", "npx"), ("/pipx/", "pipx")];

/// The launcher of the command, or failing that the one that the failure's paths show.
pub(crate) fn of(evidence: &Evidence<'_>, failure: &str) -> Option<&'static str> {
    if python(evidence).is_some() {
        return Some("python");
    }
    // The words of a `sh -c` script count too.
    let args = evidence.args.iter().flat_map(|arg| arg.split_whitespace());
    let words: Vec<_> = evidence.program.into_iter().chain(args).map(file_name).collect();
    let named = words.iter().enumerate().find_map(|(index, word)| match &words[index..] {
        ["uv", "tool", "run", ..] => Some("uvx"),
        ["npm", "exec", ..] | ["pnpm" | "yarn", "dlx", ..] => Some("npx"),
        _ => LAUNCHERS.iter().find(|(program, _)| program == word).map(|(_, launcher)| *launcher),
    });
    named.or_else(|| FOLDERS.iter().find(|(folder, _)| failure.contains(folder)).map(|it| it.1))
}

/// The program, if it is a Python interpreter.
pub(crate) fn python<'a>(evidence: &Evidence<'a>) -> Option<&'a str> {
    let is_version = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || c == '.');
    evidence.program.filter(|it| file_name(it).strip_prefix("python").is_some_and(is_version))
}

fn file_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}
