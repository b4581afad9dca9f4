//! Why something failed: evidence goes into a [`Diagnoser`], and a cause and its fixes come out.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Redactor, support::text};

const MAX_KIND_CHARS: usize = 100;
const MAX_LINE_CHARS: usize = 1_000;
const MAX_ITEMS: usize = 10;

/// Names the cause of a failure. `health-playbooks` has one that works from data.
pub trait Diagnoser: fmt::Debug + Send + Sync {
    /// The cause, or `None` if the evidence shows none for sure.
    fn diagnose(&self, evidence: &Evidence<'_>) -> Option<Diagnosis>;
}

impl<D: Diagnoser + ?Sized> Diagnoser for Arc<D> {
    fn diagnose(&self, evidence: &Evidence<'_>) -> Option<Diagnosis> {
        D::diagnose(self, evidence)
    }
}

/// What was seen of one failure. Redact the text first, as a diagnosis quotes it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Evidence<'a> {
    /// Output, a logged error, or the body of a reply.
    pub text: &'a str,
    /// Who wrote the text.
    pub origin: Origin,
    /// How the process ended, if that was seen.
    pub exit: Option<Exit>,
    /// The status of the reply, if the text is one.
    pub http_status: Option<u16>,
    /// The program that was started, so that a fix can be right for it.
    pub program: Option<&'a str>,
    /// Its arguments.
    pub args: &'a [String],
    /// What else the caller knows, by name, such as where a server's `entry` is.
    pub facts: &'a [(&'a str, String)],
}

impl<'a> Evidence<'a> {
    /// An agent's output.
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            origin: Origin::Agent,
            exit: None,
            http_status: None,
            program: None,
            args: &[],
            facts: &[],
        }
    }

    /// Says who wrote the text.
    pub fn origin(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    /// Adds how the process ended.
    pub fn exit(self, exit: Exit) -> Self {
        Self { exit: Some(exit), ..self }
    }

    /// Adds the status of the reply.
    pub fn http_status(self, status: u16) -> Self {
        Self { http_status: Some(status), ..self }
    }

    /// Adds the command that was started.
    pub fn launch(self, program: &'a str, args: &'a [String]) -> Self {
        Self { program: Some(program), args, ..self }
    }

    /// Adds what else is known, which a cause or a fix may name.
    pub fn facts(self, facts: &'a [(&'a str, String)]) -> Self {
        Self { facts, ..self }
    }
}

/// Who wrote a text. This matters because a bare `401` means a bad API key only from a provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// An agent, which may or may not have been calling its model.
    Agent,
    /// An LLM provider, or the code that called one.
    Provider,
    /// Something that an agent ran or fetched.
    Tool,
    /// An MCP server.
    Server,
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exit {
    /// It exited with this code.
    Code(i32),
    /// It was killed by this signal.
    Signal(i32),
    /// It stopped responding, and was killed.
    Hung,
}

impl Exit {
    /// Interprets a shell's exit code, in which 128 + N means that signal N killed the process.
    pub fn from_shell(code: i32) -> Self {
        if (129..160).contains(&code) { Self::Signal(code - 128) } else { Self::Code(code) }
    }
}

/// The cause of a failure, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The stable name of the cause, such as `bad_key`.
    pub kind: String,
    /// The cause, in one line.
    pub cause: String,
    /// The line that shows it; empty if no text does.
    #[serde(default)]
    pub evidence: String,
    /// What to do, in order.
    #[serde(default)]
    pub fixes: Vec<Fix>,
    /// What the evidence names, such as the `module`, the `port` or the time of a `reset`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub captures: BTreeMap<String, String>,
    /// Whether starting the program again helps, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart: Option<Restart>,
}

/// Whether restarting the program can fix a cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Restart {
    /// A restart cannot help until a person acts, as with a rejected key or a missing module.
    Never,
    /// A restart helps after a wait, as with an overload or a rate limit.
    Later,
}

impl Diagnosis {
    /// A cause, with no evidence or fix yet.
    pub fn new(kind: impl Into<String>, cause: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            cause: cause.into(),
            evidence: String::new(),
            fixes: Vec::new(),
            captures: BTreeMap::new(),
            restart: None,
        }
    }

    /// Sets the line that shows the cause.
    #[must_use]
    pub fn evidence(self, line: impl Into<String>) -> Self {
        Self { evidence: line.into(), ..self }
    }

    /// Adds a fix, after those that it has.
    #[must_use]
    pub fn fix(mut self, fix: Fix) -> Self {
        self.fixes.push(fix);
        self
    }

    /// Adds something that the evidence names.
    #[must_use]
    pub fn capture(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.captures.insert(name.into(), value.into());
        self
    }

    /// All the fixes, in one line. A command that is followed by more text is set in backticks.
    pub fn fix_hint(&self) -> String {
        let Some((last, earlier)) = self.fixes.split_last() else { return String::new() };
        let quoted = |fix: &Fix| {
            let command = fix.command.as_ref().map(|command| format!("`{command}`."));
            format!("{} ", Fix { command, ..fix.clone() })
        };
        earlier.iter().map(quoted).chain([last.to_string()]).collect()
    }

    /// Hides the secrets that `redactor` has learnt since this was [cleaned](Self::cleaned).
    pub(crate) fn hide_known(&mut self, redactor: &Redactor) {
        let fixes = self.fixes.iter_mut();
        let fixes = fixes.flat_map(|fix| fix.command.iter_mut().chain([&mut fix.description]));
        let texts = [&mut self.cause, &mut self.evidence].into_iter().chain(fixes);
        texts.chain(self.captures.values_mut()).for_each(|text| redactor.hide_known(text));
    }

    /// Redacts and truncates every text field, and puts each on one line.
    #[doc(hidden)]
    #[must_use]
    pub fn cleaned(mut self, redactor: &Redactor) -> Self {
        let clean = |line: &mut String| *line = text::safe_line(line, MAX_LINE_CHARS, redactor);
        let name = |name: &str| text::safe_line(name, MAX_KIND_CHARS, redactor);
        self.kind = name(&self.kind);
        clean(&mut self.cause);
        clean(&mut self.evidence);
        self.fixes.truncate(MAX_ITEMS);
        for fix in &mut self.fixes {
            clean(&mut fix.description);
            fix.command.iter_mut().for_each(clean);
        }
        let captures = self.captures.into_iter().take(MAX_ITEMS);
        self.captures = captures.map(|(key, value)| (name(&key), value)).collect();
        self.captures.values_mut().for_each(clean);
        self
    }
}

/// One thing to do about a failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fix {
    /// Whether agent-health may do it.
    pub safety: Safety,
    /// What to do, in a sentence or two.
    pub description: String,
    /// A shell command for a person to paste. It is shown and never run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

impl Fix {
    /// A fix of any safety.
    pub fn new(safety: Safety, description: impl Into<String>) -> Self {
        Self { safety, description: description.into(), command: None }
    }

    /// A step for a person to take.
    pub fn manual(description: impl Into<String>) -> Self {
        Self::new(Safety::Manual, description)
    }

    /// Adds the command that does it.
    #[must_use]
    pub fn command(self, command: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..self }
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.command {
            Some(command) if self.description.is_empty() => write!(f, "Run: {command}"),
            Some(command) => write!(f, "{} Run: {command}", self.description),
            None => f.write_str(&self.description),
        }
    }
}

/// Who may apply a fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Safety {
    /// It cannot do harm, so `doctor --fix` applies it.
    Safe,
    /// It edits a user's file, so it is shown first and applied only after confirmation.
    Confirm,
    /// A person must apply it. Unknown values from later releases are read as this.
    #[serde(other)]
    Manual,
}
