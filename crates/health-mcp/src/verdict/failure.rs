//! Words for a probe that did not get through: what was seen, and what to do.

use std::io::ErrorKind;

use health_core::support::{process::describe_exit, stderr::telling_line, text::shell_word, time};
use reqwest::StatusCode;

use super::{Finding, Subject, Verdict, finding};
use crate::{
    cause::{self, Cause},
    launch::{Launch, Local, file_name},
    probe::{Evidence, Fault, Stage},
    secrets,
};

const NO_RESTART: &str = "A restart cannot help";

/// `python` is the server's interpreter, if that is known.
pub(crate) fn sdk_break_fix(python: Option<&str>) -> String {
    let pin = match python {
        Some(python) => format!("Run: {python} -m pip install 'mcp<2'"),
        None => "Pin 'mcp<2' in the server's environment (for uvx: --with 'mcp<2')".into(),
    };
    format!(
        "{NO_RESTART}: it is written for the mcp SDK 1.x and runs on 2.x. Port it, or go back. {pin}"
    )
}

impl Subject<'_> {
    pub(super) fn explain(&self, fault: &Fault, evidence: &Evidence) -> Verdict {
        let stderr = self.clean(&cause::without_our_noise(&evidence.stderr));
        let during = match evidence.stage {
            Stage::Spawn => "at its start",
            Stage::Connect => "while connecting",
            Stage::Import => "at import",
            Stage::Handshake => "during the handshake",
            Stage::Tools => "during tools/list",
        };
        let report = format!("Update {}, or report this to its authors", self.command());
        let is_bridge = self.plan.launch.local().is_some_and(Local::is_login_bridge);
        Verdict::Failed(match fault {
            Fault::NoProgram | Fault::NoFolder | Fault::CannotStart(_) => self.unstarted(fault),
            Fault::Timeout if cause::awaits_login(&stderr) => return self.behind_login(),
            // Any other server that ends for want of a login ends under its client too.
            Fault::Ended(_) if is_bridge && cause::awaits_login(&stderr) => {
                return self.behind_login();
            }
            Fault::Timeout => self.timed_out(during, &stderr, evidence),
            Fault::Ended(status) => {
                let how = status.map_or_else(|| "closed its stdout".into(), describe_exit);
                let noise = evidence.noise.as_deref().map(|noise| self.clean(noise));
                self.crashed(
                    &format!("It {how} {during}"),
                    telling_line(&stderr).or(noise.as_deref()),
                )
            }
            Fault::Refused(error) => {
                let what = format!("It answered with error {} {during}", error.code);
                self.crashed(&what, Some(&self.clean(&error.message))).or_kind("protocol")
            }
            Fault::Flood(what) => finding("flood", format!("Stopped {during}: it {what}"), report),
            Fault::Protocol(what) => {
                let fix = format!("Check that {} is an MCP server, and up to date", self.command());
                finding("protocol", format!("Failed {during}: it {}", self.quote(what)), fix)
            }
            Fault::Network(why) => {
                let fix = format!("Start the server, or correct the address in {}", self.entry);
                finding("unreachable", format!("Cannot reach {}: {why}", self.command()), fix)
            }
            Fault::Status { status, challenge, said } => {
                return self.turned_away(*status, challenge.as_deref(), said, during);
            }
        })
    }

    fn unstarted(&self, fault: &Fault) -> Finding {
        let Some(Local { program, cwd, env, .. }) = self.plan.launch.local() else {
            return finding("crash", "It could not be started", "");
        };
        let (entry, client) = (&self.entry, self.client);
        if let Some(name) = self.view.unset.iter().find(|name| program.contains(*name)) {
            return self.lacks_variable(format!("Command not found: {program}"), name);
        }
        match fault {
            Fault::NoFolder => {
                let message =
                    format!("Its working folder {} does not exist", self.cx.env().show(cwd));
                finding("missing_file", message, format!("Create it, or correct `cwd` in {entry}"))
            }
            Fault::CannotStart(error) => {
                let fix = match error.kind() {
                    ErrorKind::PermissionDenied => format!("Run: chmod +x {}", shell_word(program)),
                    ErrorKind::NotFound => {
                        "Reinstall the interpreter on its #! line, or, if that line ends in CRLF, save it with LF".into()
                    }
                    _ => format!("Correct the command in {entry}"),
                };
                finding("command_not_found", format!("Cannot start {program}: {error}"), fix)
            }
            _ => {
                let fix = if program.starts_with('~') {
                    format!("Write the full path in {entry}: {client} does not expand ~")
                } else if program.contains(' ') {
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
            }
        }
    }

    fn timed_out(&self, during: &str, stderr: &str, evidence: &Evidence) -> Finding {
        let what =
            format!("Timed out {during}, with no answer in {}", time::span(self.plan.timeout));
        let noise = evidence.noise.as_deref();
        let message = match telling_line(stderr).or(noise) {
            Some(line) => format!("{what}; it last said: {}", self.quote(line)),
            None => what,
        };
        let command = self.command();
        let may_download = self.plan.launch.local().is_some_and(Local::downloads);
        let is_starting = evidence.stage != Stage::Tools;
        if is_starting
            && (cause::is_downloading(stderr) || may_download && stderr.trim().is_empty())
        {
            let fix = format!(
                "It may be downloading for its first run. Let that finish by running {command} once"
            );
            return finding("first_run_download", message, fix);
        }
        let look = if self.plan.launch.local().is_some() { "Run" } else { "Look at the log of" };
        let fix = format!(
            "{look} {command} to see what it waits for. If it is only slow, raise `timeout` under [mcp]"
        );
        finding("timeout", message, fix)
    }

    fn crashed(&self, what: &str, line: Option<&str>) -> Finding {
        let message = match line {
            Some(line) => format!("{what}: {}", self.quote(line)),
            None => format!("{what}, and wrote nothing to stderr"),
        };
        let (entry, command) = (&self.entry, self.command());
        let program = self.plan.launch.local().map(|local| local.program.as_str());
        let python =
            program.filter(|program| file_name(program).starts_with("python")).map(shell_word);
        let args = self.plan.launch.local().map_or(&[][..], |local| &local.args);
        let has_tilde = args.iter().any(|arg| arg.starts_with("~/") && message.contains(arg));
        let (kind, fix) = match (line.map_or(Cause::Unknown, cause::of), self.view.unset.first()) {
            (Cause::SdkBreak, _) => ("sdk_break", sdk_break_fix(python.as_deref())),
            (Cause::PythonModule(module), _) => {
                let top = module.split('.').next().unwrap_or_default();
                let pip = python.map_or("pip".into(), |python| format!("{python} -m pip"));
                let package = cause::package_of(top);
                let fix = format!(
                    "{NO_RESTART}. If `{top}` is the server's own, check HOME and PYTHONPATH; else install its package, often: {pip} install {package}"
                );
                ("missing_module", fix)
            }
            (Cause::NodeModule(_), _) => (
                "missing_module",
                format!("{NO_RESTART}. In the server's folder, run: npm install"),
            ),
            (Cause::Variable(name), _) => return self.lacks_variable(message, &name),
            (_, Some(name)) => {
                return self.lacks_variable(format!("{message} ({name} is not set)"), name);
            }
            (Cause::File, _) if has_tilde => (
                "missing_file",
                format!("Write full paths in `args` in {entry}: {} does not expand ~", self.client),
            ),
            (Cause::Command, _) if line.is_some_and(cause::has_crlf_shebang) => (
                "command_not_found",
                "Save the script with LF line endings: its #! line ends in CRLF".into(),
            ),
            (Cause::File, _) => {
                ("missing_file", format!("Restore the file, or correct its path in {entry}"))
            }
            (Cause::Command, _) => {
                ("command_not_found", format!("Install that program, or set PATH in {entry}"))
            }
            (Cause::Unknown, _) if program.is_none() => {
                ("crash", format!("Look at the log of {command}"))
            }
            (Cause::Unknown, _) => (
                "crash",
                format!(
                    "Run {command} to see it fail, and mend the cause. A restart will fail the same way"
                ),
            ),
        };
        match self.view.ignored.first() {
            Some(name) => finding(
                kind,
                format!("{message} ({} ignores the entry's {name})", self.client),
                fix,
            ),
            None => finding(kind, message, fix),
        }
    }

    fn lacks_variable(&self, message: String, name: &str) -> Finding {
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
        finding("missing_variable", message, fix)
    }

    fn turned_away(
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
    /// Names a failure of no known kind.
    fn or_kind(self, kind: &'static str) -> Self {
        if self.kind == "crash" { Self { kind, ..self } } else { self }
    }
}
