//! Reads a server's stderr: the kind of failure that it shows.

use std::sync::LazyLock;

use health_core::support::stderr::telling_line;
use regex::Regex;

/// What a server written for the Python SDK 1.x says on 2.x.
const SDK_BREAKS: [&str; 5] = [
    "'Server' object has no attribute 'list_",
    "'Server' object has no attribute 'call_tool'",
    "'Server' object has no attribute 'get_prompt'",
    "'Server' object has no attribute 'read_resource'",
    "No module named 'mcp.server.fastmcp",
];
const LOGIN_CUES: [&str; 3] =
    ["please authorize", "waiting for authorization", "authentication required. "];
const DOWNLOAD_CUES: [&str; 7] = [
    "will be installed",
    "downloading",
    "unable to find image",
    "pulling ",
    "resolving dependencies",
    "need to install",
    "npm http fetch",
];

/// Common Python modules whose package has another name.
const PACKAGES: [(&str, &str); 11] = [
    ("PIL", "pillow"),
    ("bs4", "beautifulsoup4"),
    ("cv2", "opencv-python"),
    ("dateutil", "python-dateutil"),
    ("docx", "python-docx"),
    ("dotenv", "python-dotenv"),
    ("fitz", "pymupdf"),
    ("git", "gitpython"),
    ("jwt", "pyjwt"),
    ("sklearn", "scikit-learn"),
    ("yaml", "pyyaml"),
];

/// A kind of failure that stderr gives away.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    SdkBreak,
    PythonModule(String),
    NodeModule(String),
    Variable(String),
    File,
    Command,
    Unknown,
}

/// Compiled at first use, since a healthy run needs none. A pattern under test cannot fail.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new($source).ok());
        PATTERN.as_ref()
    }};
}

fn capture(pattern: Option<&Regex>, text: &str) -> Option<String> {
    Some(pattern?.captures(text)?.iter().skip(1).flatten().next()?.as_str().into())
}

/// Stderr without the Python SDK 1.x's long complaint about our own `server/discover`.
pub(crate) fn without_our_noise(stderr: &str) -> String {
    let lines: Vec<_> = stderr.lines().collect();
    let start = lines.iter().position(|line| line.contains("Failed to validate request"));
    let is_ours =
        |line: &&str| line.contains("server/discover") || line.contains("errors.pydantic.dev");
    let Some(start) = start.filter(|_| stderr.contains("server/discover")) else {
        return stderr.into();
    };
    let rest = &lines[start..];
    let before_crash = rest.iter().take_while(|line| !line.contains("Traceback")).count();
    let length = rest[..before_crash].iter().rposition(is_ours).unwrap_or(0) + 1;
    [&lines[..start], &rest[length..]].concat().join("\n")
}

pub(crate) fn of(line: &str) -> Cause {
    let lost_from_sdk = line.contains("ImportError: cannot import name")
        && (line.contains("from 'mcp'") || line.contains("from 'mcp."));
    // What only 2.x has is missing on 1.x, which is the opposite trouble.
    if lost_from_sdk && !line.contains("MCPServer")
        || SDK_BREAKS.iter().any(|sign| line.contains(sign))
    {
        return Cause::SdkBreak;
    }
    if let Some(module) = capture(pattern!(r"No module named '?([A-Za-z0-9_.]+)"), line) {
        return Cause::PythonModule(module);
    }
    if let Some(module) = capture(pattern!(r"Cannot find (?:module|package) '([^']+)'"), line) {
        return if module.starts_with(['/', '.']) {
            Cause::File
        } else {
            Cause::NodeModule(module)
        };
    }
    let lowered = line.to_lowercase();
    let says = |cues: &[&str]| cues.iter().any(|cue| lowered.contains(cue));
    let is_lack = says(&[
        "keyerror",
        "not set",
        "unset",
        "missing",
        "required",
        "must be set",
        "please set",
        "not defined",
        "unbound",
        "environment variable",
        "env var",
    ]);
    let variable =
        pattern!(r"(?-u)\b([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b|KeyError: '([A-Z][A-Z0-9]{2,})'");
    match capture(variable, line).filter(|name| is_lack && !name.starts_with("ERR_")) {
        Some(name) => Cause::Variable(name),
        None if says(&["command not found", ": not found"])
            || lowered.contains("env: ") && says(&["no such file"]) =>
        {
            Cause::Command
        }
        None if says(&["can't open file", "no such file"]) => Cause::File,
        None => Cause::Unknown,
    }
}

/// The likely package of a Python module. It is a guess, and may be a stranger's.
pub(crate) fn package_of(module: &str) -> &str {
    PACKAGES.iter().find(|(known, _)| *known == module).map_or(module, |(_, package)| package)
}

/// `env` shows the carriage return that it took for a part of the interpreter's name.
pub(crate) fn has_crlf_shebang(line: &str) -> bool {
    line.contains("env: ") && line.contains("\\r")
}

/// Whether the server died before it could have read anything from us.
pub(crate) fn is_import_crash(stderr: &str) -> bool {
    let cause = telling_line(stderr).map(of);
    matches!(cause, Some(Cause::SdkBreak | Cause::PythonModule(_) | Cause::NodeModule(_)))
}

pub(crate) fn awaits_login(stderr: &str) -> bool {
    let stderr = stderr.to_lowercase();
    LOGIN_CUES.iter().any(|cue| stderr.contains(cue))
}

pub(crate) fn is_downloading(stderr: &str) -> bool {
    let stderr = stderr.to_lowercase();
    DOWNLOAD_CUES.iter().any(|cue| stderr.contains(cue))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_lines_give_their_kind() {
        for (line, cause) in [
            ("AttributeError: 'Server' object has no attribute 'list_tools'", Cause::SdkBreak),
            ("ModuleNotFoundError: No module named 'mcp.server.fastmcp'", Cause::SdkBreak),
            ("/usr/bin/python3: No module named notes", Cause::PythonModule("notes".into())),
            ("KeyError: 'NOTES_DIR'", Cause::Variable("NOTES_DIR".into())),
            (
                "Error: BRAVE_API_KEY environment variable is required",
                Cause::Variable("BRAVE_API_KEY".into()),
            ),
            ("Error [ERR_X]: Cannot find package 'zod' in /a", Cause::NodeModule("zod".into())),
            ("KeyError: 'name'", Cause::Unknown),
            ("Error: Cannot find module '/srv/index.js'", Cause::File),
            ("/usr/bin/env: 'node': No such file or directory", Cause::Command),
            ("sh: 1: uvx: not found", Cause::Command),
        ] {
            assert_eq!(of(line), cause, "{line}");
        }
    }
}
