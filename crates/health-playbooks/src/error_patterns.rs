//! A playbook's `errors` table: the patterns that identify its cause.

use std::collections::BTreeMap;

use health_core::{Restart, Severity, Success};
use serde::Deserialize;

use crate::patterns::Patterns;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ErrorPatterns {
    pub(crate) cause: String,
    /// Patterns that match an error of any origin.
    #[serde(default, rename = "match")]
    pub(crate) anywhere: Patterns,
    /// Patterns that match only errors from a model call, such as an exception class.
    #[serde(default, rename = "match_from_provider")]
    pub(crate) from_provider: Patterns,
    /// HTTP statuses from a provider that imply this cause, when no pattern matches.
    #[serde(default)]
    pub(crate) statuses: Vec<u16>,
    /// Patterns that match only the startup output of an MCP server.
    #[serde(default, rename = "match_from_server")]
    pub(crate) from_server: Patterns,
    /// Patterns that match the output of an MCP server that never answered.
    #[serde(default, rename = "match_when_hung")]
    pub(crate) when_hung: Patterns,
    #[serde(default, rename = "match_with_frame")]
    pub(crate) with_frame: Vec<FramePattern>,
    /// Patterns that rule this playbook out.
    #[serde(default)]
    pub(crate) unless: Patterns,
    /// Finds more values to fill in, anywhere in the failure.
    #[serde(default)]
    pub(crate) capture: Patterns,
    /// For a capture's name, the values that are replaced by others.
    #[serde(default)]
    pub(crate) rename: BTreeMap<String, BTreeMap<String, String>>,
    #[serde(default)]
    pub(crate) cases: Vec<Case>,
    pub(crate) severity: Option<Severity>,
    pub(crate) after: Option<usize>,
    pub(crate) until_success: Option<Success>,
    pub(crate) restart: Option<Restart>,
}

/// Patterns that count only together with a matching stack frame.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FramePattern {
    pub(crate) words: Patterns,
    pub(crate) frame: Patterns,
}

/// A more specific cause or fix. It applies if its conditions hold and each `{name}` has a value.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Case {
    /// Tried on the whole failure, frames too.
    pub(crate) when: Option<Patterns>,
    /// What starts the program, such as `uvx`. Empty for any.
    #[serde(default)]
    pub(crate) launchers: Vec<String>,
    pub(crate) cause: Option<String>,
    pub(crate) fix: Option<String>,
    pub(crate) command: Option<String>,
}

impl ErrorPatterns {
    pub(crate) fn patterns(&self) -> impl Iterator<Item = &Patterns> {
        let Self { anywhere, from_provider, from_server, when_hung, unless, capture, .. } = self;
        [anywhere, from_provider, from_server, when_hung, unless, capture]
            .into_iter()
            .chain(self.with_frame.iter().flat_map(|sign| [&sign.words, &sign.frame]))
            .chain(self.cases.iter().filter_map(|case| case.when.as_ref()))
    }
}
