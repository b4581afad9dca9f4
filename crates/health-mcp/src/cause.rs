//! Asks the playbooks what a server's stderr shows.

use health_core::{Context, Diagnoser, Diagnosis, Evidence, Origin};
use health_playbooks::Playbooks;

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

/// The cause that a server's redacted words show, when nothing else is known.
pub(crate) fn of(words: &str, cx: &Context) -> Option<Diagnosis> {
    health_playbooks::diagnoser(cx).diagnose(&Evidence::new(words).origin(Origin::Server))
}

/// Whether the server died before it could have read anything from us.
pub(crate) fn is_import_crash(stderr: &str) -> bool {
    let known = Playbooks::builtin().diagnose(&Evidence::new(stderr).origin(Origin::Server));
    known.is_some_and(|it| {
        matches!(&*it.kind, "sdk_break" | "missing_module" | "native_abi" | "runtime_too_old")
    })
}
