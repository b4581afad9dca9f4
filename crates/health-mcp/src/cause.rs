//! Diagnoses a server's stderr with the playbooks.

use health_core::{Context, Diagnoser, Diagnosis, Evidence, Origin};
use health_playbooks::Playbooks;

/// Removes the long error that the Python SDK 1.x logs in response to our `server/discover`.
pub(crate) fn without_discover_error(stderr: &str) -> String {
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

/// Diagnoses a server's redacted output, with no other context.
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
