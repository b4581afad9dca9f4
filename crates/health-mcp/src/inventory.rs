//! The discovered servers and config errors, redacted and safe to display.

use std::fmt;

use health_core::{Context, support::text::safe_line};
use serde::Serialize;

use crate::{
    ProbeMode,
    config::{Problem, Server, Standing, Unlaunchable},
    launch::Launch,
};

/// The servers in the clients' configs, and the files that could not be used.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Inventory {
    /// Sorted by client, and then by precedence.
    pub servers: Vec<ListedServer>,
    /// Files that are broken or misplaced.
    pub problems: Vec<ConfigProblem>,
}

/// One entry of a config file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ListedServer {
    /// The id of its check.
    pub id: String,
    /// Its key in the file.
    pub name: String,
    /// Such as `claude-code`, or `file` when unknown.
    pub client: String,
    /// `user`, `project`, or `local` for the user's own entry for one project.
    pub scope: String,
    /// The top folder of the project that it is for, with `~` for the home.
    pub project: Option<String>,
    /// The file, with `~` for the home.
    pub file: String,
    /// The line that the entry starts on.
    pub line: Option<usize>,
    /// `stdio`, `http` or `sse`, if the entry could be read.
    pub transport: Option<String>,
    /// Its command line, or its address without the query.
    pub target: Option<String>,
    /// Whether it would be started.
    pub state: ServerState,
    /// Why the entry is `broken` or `unverifiable`.
    pub reason: Option<String>,
    /// How it would be probed.
    pub probe: ProbeMode,
}

/// Whether a server is probed, and if not why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ServerState {
    /// Its client would start it.
    Enabled,
    /// Switched off in its client.
    Disabled,
    /// It is defined by a project, and the user has not approved it.
    Untrusted,
    /// Another entry with the same name takes precedence.
    Shadowed,
    /// It needs something that only its client has.
    Unverifiable,
    /// Its entry is invalid.
    Broken,
}

/// A config file from which some or all servers could not be read.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ConfigProblem {
    /// The id of the client that the file belongs to.
    pub client: String,
    /// The top folder of the project whose file it is, with `~` for the home.
    pub project: Option<String>,
    /// The file, with `~` for the home.
    pub file: String,
    /// The line of the error.
    pub line: Option<usize>,
    /// A sentence that names the file, the line and the cause.
    pub message: String,
}

impl fmt::Display for ServerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

fn clean(raw: &str, cx: &Context) -> String {
    safe_line(raw, 1_000, cx.redactor())
}

impl ListedServer {
    pub(crate) fn new(server: &Server, probe: ProbeMode, cx: &Context) -> Self {
        let (state, reason) = match (server.standing, &server.launch) {
            (Standing::Disabled, _) => (ServerState::Disabled, None),
            (Standing::Untrusted, Err(Unlaunchable::Broken(why))) if !server.client.merges => {
                (ServerState::Broken, Some(why.clone()))
            }
            (Standing::Untrusted, _) => (ServerState::Untrusted, None),
            (Standing::Shadowed, _) => (ServerState::Shadowed, None),
            (_, Ok(_) | Err(Unlaunchable::BuiltIn)) => (ServerState::Enabled, None),
            (_, Err(Unlaunchable::Unverifiable(why))) => {
                (ServerState::Unverifiable, Some(why.clone()))
            }
            (_, Err(Unlaunchable::Broken(why) | Unlaunchable::Doubtful(why))) => {
                (ServerState::Broken, Some(why.clone()))
            }
            (_, Err(Unlaunchable::Unset(name))) => {
                (ServerState::Broken, Some(format!("{name} is not set")))
            }
        };
        let launch = server.launch.as_ref().ok();
        Self {
            id: clean(&server.id, cx),
            name: clean(&server.name, cx),
            client: server.client.id.into(),
            scope: server.scope.as_str().into(),
            project: server.project.as_ref().map(|top| clean(&cx.env().show(top), cx)),
            file: clean(&cx.env().show(&server.file), cx),
            line: server.line,
            transport: launch.map(Launch::transport_name).map(Into::into),
            target: launch.map(|launch| clean(&launch.shown(cx.redactor()), cx)),
            state,
            reason: reason.map(|reason| clean(&reason, cx)),
            probe,
        }
    }
}

impl ConfigProblem {
    pub(crate) fn new(problem: &Problem, cx: &Context) -> Self {
        let Problem { client, file, line, reason, .. } = problem;
        let file = cx.env().show(file);
        let at = line.map(|line| format!(" (line {line})")).unwrap_or_default();
        let message = clean(&format!("{file} {reason}{at}"), cx);
        let project = problem.project.as_ref().map(|top| clean(&cx.env().show(top), cx));
        Self { client: client.id.into(), project, file: clean(&file, cx), line: *line, message }
    }
}
