//! What the user expects of a server.

use std::time::Duration;

use health_core::{Redactor, Severity};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{probe::Call, secrets};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
pub(crate) const MAX_TIMEOUT: Duration = Duration::from_secs(3_600);

/// How a server is probed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ProbeMode {
    /// A real handshake and the whole tool list.
    #[default]
    Handshake,
    /// Loads a Python script without running its main, and calls its `list_tools`. Any other
    /// server gets the handshake.
    Import,
    /// The handshake, but only when a person asked for the run.
    Manual,
    /// Never started.
    Off,
}

/// A tool call that shows whether a server can do its work, as a handshake does not.
///
/// It is made at every probe, so choose one that changes nothing and costs nothing.
#[derive(Clone, Debug)]
#[must_use]
pub struct TestCall {
    pub(crate) call: Call,
    pub(crate) expect: Option<Regex>,
}

/// The pattern given to [`TestCall::expect`] is not a valid regular expression.
#[derive(Debug, thiserror::Error)]
#[error("`expect` is not a regular expression: {0}")]
pub struct InvalidPattern(String);

impl TestCall {
    /// Calls this tool with no arguments. Any answer other than an error passes.
    pub fn new(tool: impl Into<String>) -> Self {
        Self { call: Call { tool: tool.into(), arguments: Map::new() }, expect: None }
    }

    /// Adds an argument.
    pub fn argument(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.call.arguments.insert(name.into(), value.into());
        self
    }

    /// Requires the answer's text, or its structured content as JSON, to match this pattern.
    pub fn expect(self, pattern: &str) -> Result<Self, InvalidPattern> {
        // Keep only the reason. The lines before it point at the error's position.
        let reason = |error: regex::Error| {
            let whole = error.to_string();
            InvalidPattern(whole.rsplit("error: ").next().unwrap_or_default().into())
        };
        Ok(Self { expect: Some(Regex::new(pattern).map_err(reason)?), ..self })
    }
}

/// What is expected of the servers of one name, in whichever client they are found.
///
/// The policy does not apply to a server that is disabled, or in no config on this host.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ServerPolicy {
    pub(crate) severity: Severity,
    pub(crate) required_tools: Vec<String>,
    pub(crate) aliases: Vec<String>,
    pub(crate) headline: Option<String>,
    pub(crate) probe: Option<ProbeMode>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) call: Option<TestCall>,
}

impl ServerPolicy {
    /// Expects at least one tool, and fails as a warning.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the severity of a failure.
    pub fn severity(mut self, severity: Severity) -> Self {
        self.severity = severity;
        self
    }

    /// Adds tools that must be listed.
    pub fn require_tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.required_tools.extend(names.into_iter().map(Into::into));
        self
    }

    /// Adds other names that the server has in config files.
    pub fn aliases(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.aliases.extend(names.into_iter().map(Into::into));
        self
    }

    /// Sets the line that an alert about its failure opens with.
    pub fn headline(mut self, headline: impl Into<String>) -> Self {
        self.headline = Some(headline.into());
        self
    }

    /// Sets how the server is probed. This overrides the default of `manual` for containers and
    /// login bridges.
    pub fn probe(mut self, mode: ProbeMode) -> Self {
        self.probe = Some(mode);
        self
    }

    /// Sets how long it may take to list its tools.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Makes this call after each handshake. It is not sent to a project's server if a user-level
    /// server has the same name.
    pub fn call(mut self, call: TestCall) -> Self {
        self.call = Some(call);
        self
    }

    /// A failure of this server.
    pub(crate) fn failure(&self, message: impl Into<String>) -> health_core::Outcome {
        let outcome = health_core::Outcome::new(self.severity, message);
        match &self.headline {
            Some(headline) => outcome.headline(headline),
            None => outcome,
        }
    }
}

/// The policies, by the name that the user gave each.
#[derive(Clone, Debug, Default)]
pub(crate) struct Policies(pub(crate) Vec<(String, ServerPolicy)>);

impl Policies {
    /// Registers the secrets in the test calls' arguments, since a tool's error may quote them.
    pub(crate) fn teach(&self, redactor: &Redactor) {
        let calls = self.0.iter().filter_map(|(_, policy)| policy.call.as_ref());
        for (name, value) in calls.flat_map(|test| &test.call.arguments) {
            secrets::learn(name, value.as_str().unwrap_or_default(), redactor);
        }
    }

    pub(crate) fn of(&self, name: &str) -> ServerPolicy {
        self.entry_of(name).map(|(_, policy)| policy.clone()).unwrap_or_default()
    }

    /// The name under which the user wrote the policy for a server.
    pub(crate) fn name_for(&self, server: &str) -> Option<&str> {
        self.entry_of(server).map(|(name, _)| name.as_str())
    }

    /// The policy of this name, or else the one that has it as an alias.
    fn entry_of(&self, name: &str) -> Option<&(String, ServerPolicy)> {
        let named = self.0.iter().rfind(|(own, _)| own == name);
        named.or_else(|| self.0.iter().find(|(_, policy)| policy.aliases.iter().any(|a| a == name)))
    }

    /// Every name and alias of a critical server, with its policy.
    pub(crate) fn critical(&self) -> impl Iterator<Item = (&String, &ServerPolicy)> {
        let critical = self.0.iter().filter(|(_, policy)| policy.severity == Severity::Critical);
        critical.flat_map(|(name, policy)| {
            std::iter::once(name).chain(&policy.aliases).map(move |name| (name, policy))
        })
    }
}
