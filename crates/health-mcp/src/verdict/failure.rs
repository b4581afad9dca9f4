//! Builds the message and the fix for a failed probe.

use std::io::ErrorKind;

use health_core::{
    Diagnosis, Exit, Fix,
    support::{http::HttpFailure, process::describe_exit, text::shell_word},
};
use reqwest::StatusCode;

use super::{
    Finding, Subject, Verdict,
    ending::{exit_of, is_unexpanded},
    finding,
};
use crate::{
    cause,
    launch::{Launch, Local},
    probe::{Evidence, Fault, Stage},
    secrets,
};

impl Subject<'_> {
    pub(super) fn explain(&self, fault: &Fault, evidence: &Evidence) -> Verdict {
        let stderr = self.clean(&cause::without_discover_error(&evidence.stderr));
        let during = match evidence.stage {
            Stage::Spawn => "at its start",
            Stage::Connect => "while connecting",
            Stage::Import => "at import",
            Stage::Handshake => "during the handshake",
            Stage::Tools => "during tools/list",
        };
        let report = format!("Update {}, or report this to its authors", self.command());
        let is_bridge = self.plan.launch.local().is_some_and(Local::is_login_bridge);
        let awaits_login = || {
            self.diagnose(&stderr, Some(Exit::Hung)).is_some_and(|it| it.kind == "awaiting_login")
        };
        let found = match fault {
            Fault::NoProgram | Fault::NoFolder | Fault::CannotStart(_) => self.start_failure(fault),
            Fault::Timeout if awaits_login() => return self.behind_login(),
            // Only a login bridge is excused. Any other server would exit under its client too.
            Fault::Ended(_) if is_bridge && awaits_login() => {
                return self.behind_login();
            }
            Fault::Timeout => self.timed_out(during, &stderr, evidence),
            Fault::Ended(status) => {
                let how = status.map_or_else(|| "closed its stdout".into(), describe_exit);
                let noise = evidence.noise.as_deref().filter(|_| stderr.trim().is_empty());
                let words = noise.map_or(stderr.clone(), |noise| self.clean(noise));
                self.crashed(&format!("It {how} {during}"), &words, status.and_then(exit_of))
            }
            Fault::Refused(error) => {
                let what = format!("It answered with error {} {during}", error.code);
                self.crashed(&what, &self.clean(&error.message), None).or_kind("protocol")
            }
            Fault::Flood(what) => finding("flood", format!("Stopped {during}: it {what}"), report),
            Fault::Protocol(what) => {
                let fix = format!("Check that {} is an MCP server, and up to date", self.command());
                finding("protocol", format!("Failed {during}: it {}", self.quote(what)), fix)
            }
            Fault::Network(why) => self.unreachable(why),
            Fault::Status { status, challenge, said } => {
                match self.http_error(*status, challenge.as_deref(), said, during) {
                    Verdict::Failed(found) => found,
                    other => return other,
                }
            }
        };
        Verdict::Failed(match evidence.working_transport {
            Some(right) => self.wrong_transport(found, right),
            None => found,
        })
    }

    fn unreachable(&self, why: &HttpFailure) -> Finding {
        let message = format!("Cannot reach {}: {why}", self.command());
        let fix = format!("Start the server, or correct the address in {}", self.entry);
        match cause::of(&self.clean(&why.to_string()), self.cx) {
            Some(known) if known.kind != "refused" => {
                Finding::diagnosed("unreachable", message, known)
            }
            diagnosis => Finding { diagnosis, ..finding("unreachable", message, fix) },
        }
    }

    fn wrong_transport(&self, found: Finding, right: &str) -> Finding {
        let wrong = self.plan.launch.transport_name();
        let cause = format!("The server speaks {right}, and its entry says {wrong}");
        let known = Diagnosis::new("wrong_transport", &cause)
            .evidence(&found.message)
            .capture("transport", right)
            .fix(Fix::manual(format!("Change the transport to {right} in {}", self.entry)));
        Finding::diagnosed(found.kind, format!("{cause}. {}", found.message), known)
    }

    fn start_failure(&self, fault: &Fault) -> Finding {
        let Some(Local { program, cwd, env, .. }) = self.plan.launch.local() else {
            return finding("crash", "It could not be started", "");
        };
        let entry = &self.entry;
        if let Some(name) = self.view.unset.iter().find(|name| program.contains(*name)) {
            return self.lacks_variable(format!("Command not found: {program}"), name);
        }
        match fault {
            Fault::NoFolder => {
                let message =
                    format!("Its working folder {} does not exist", self.cx.env().show(cwd));
                let cwd = cwd.to_string_lossy();
                let mut parts = cwd.match_indices('/').map(|(at, _)| &cwd[at + 1..]);
                match parts.find(|rest| is_unexpanded(rest)) {
                    Some(path) => {
                        Finding::diagnosed("missing_file", message, self.unexpanded(path))
                    }
                    None => finding(
                        "missing_file",
                        message,
                        format!("Create it, or correct `cwd` in {entry}"),
                    ),
                }
            }
            Fault::CannotStart(error) if error.kind() == ErrorKind::PermissionDenied => {
                let message = format!("Cannot start {program}: {error}");
                let known =
                    Diagnosis::new("permission_denied", format!("{program} may not be run"))
                        .evidence(&message)
                        .capture("path", program)
                        .fix(Fix::manual("").command(format!("chmod +x {}", shell_word(program))));
                Finding::diagnosed("command_not_found", message, known)
            }
            Fault::CannotStart(error) => {
                let fix = match error.kind() {
                    ErrorKind::NotFound => {
                        "Reinstall the interpreter on its #! line, or, if that line ends in CRLF, save it with LF".into()
                    }
                    _ => format!("Correct the command in {entry}"),
                };
                finding("command_not_found", format!("Cannot start {program}: {error}"), fix)
            }
            _ if is_unexpanded(program) => {
                let message = format!("Command not found: {program}");
                let known = self.unexpanded(program).evidence(&message);
                Finding::diagnosed("command_not_found", message, known)
            }
            _ => {
                let fix = if program.contains(' ') {
                    format!(
                        "Put the program alone in the command, and the rest in `args`, in {entry}"
                    )
                } else if program.contains('/') {
                    format!("Install it, or correct the path in {entry}")
                } else {
                    let path = env.get("PATH").map_or("not set", String::as_str);
                    format!("Install {program}, or give its full path in {entry}. PATH is {path}")
                };
                finding("command_not_found", format!("Command not found: {program}"), fix)
                    .naming("command", program)
            }
        }
    }

    pub(super) fn lacks_variable(&self, message: String, name: &str) -> Finding {
        let (entry, client) = (&self.entry, self.client);
        let fix = if self.view.withheld.contains(name) {
            format!(
                "{name} is set here, but {client} does not pass it on. Add it to the server's variables in {entry}"
            )
        } else if self.view.unset.contains(name) {
            format!("Set {name} for {client} and for agent-health; it is used in {entry}")
        } else {
            format!("Set {name} among the server's variables in {entry}")
        };
        finding("missing_variable", message, fix).naming("variable", name)
    }

    fn http_error(
        &self,
        status: StatusCode,
        challenge: Option<&str>,
        said: &str,
        during: &str,
    ) -> Verdict {
        let mut message = format!("It answered HTTP {status} {during}");
        let scope = challenge.filter(|challenge| challenge.contains("insufficient_scope"));
        if let Some(said) = scope.or(Some(said.trim())).filter(|said| !said.is_empty()) {
            message = format!("{message}: {}", self.quote(said));
        }
        let entry = &self.entry;
        let has_credential =
            matches!(&self.plan.launch, Launch::Remote(it) if secrets::has_credential(it));
        let fix = match (status.as_u16(), self.view.unset.first()) {
            (401 | 403, Some(name)) => {
                return Verdict::Failed(
                    self.lacks_variable(format!("{message} ({name} is not set)"), name),
                );
            }
            (401 | 403, None) if has_credential => {
                let message = format!("The configured credential is refused. {message}");
                return Verdict::Failed(finding(
                    "auth",
                    message,
                    format!("Put a valid one in {entry}"),
                ));
            }
            (401, _) => return self.behind_login(),
            (403, _) if challenge.is_some() => return self.behind_login(),
            (429, _) => return Verdict::Unverified(finding("rate_limited", message, "")),
            (300..400, _) => format!("It redirects elsewhere. Put the final address in {entry}"),
            (400 | 404 | 405, _) => {
                format!("Check the path (often /mcp or /sse) and the transport in {entry}")
            }
            _ => format!("Look at the log of {}", self.command()),
        };
        Verdict::Failed(finding("http", message, fix))
    }

    fn behind_login(&self) -> Verdict {
        Verdict::Unverified(finding(
            "login",
            "It asks for a login, and a probe holds no credential for it",
            "",
        ))
    }
}

impl Finding {
    /// Replaces the generic kind `crash`.
    fn or_kind(self, kind: &'static str) -> Self {
        if self.kind == "crash" { Self { kind, ..self } } else { self }
    }
}
