//! How a playbook knows its errors: its `errors` table.

use std::collections::BTreeMap;

use health_core::{Restart, Severity, Success};
use serde::Deserialize;

use crate::patterns::Patterns;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Signs {
    pub(crate) cause: String,
    /// Enough, wherever the error came from.
    #[serde(default, rename = "match")]
    pub(crate) anywhere: Patterns,
    /// Such as an exception's class, which means this only in a call to a model.
    #[serde(default, rename = "match_from_provider")]
    pub(crate) from_provider: Patterns,
    /// What means this in a provider's reply, when no words say more.
    #[serde(default)]
    pub(crate) statuses: Vec<u16>,
    /// What means this only from an MCP server, which has done nothing yet but start.
    #[serde(default, rename = "match_from_server")]
    pub(crate) from_server: Patterns,
    /// What an MCP server that never answers has said.
    #[serde(default, rename = "match_when_hung")]
    pub(crate) when_hung: Patterns,
    #[serde(default, rename = "match_with_frame")]
    pub(crate) with_frame: Vec<FrameSign>,
    /// Rules the playbook out.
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

/// Words that mean this only where the program was at the time.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FrameSign {
    pub(crate) words: Patterns,
    pub(crate) frame: Patterns,
}

/// A closer cause or fix. It applies if its conditions hold and each `{name}` in it has a value.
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

impl Signs {
    pub(crate) fn patterns(&self) -> impl Iterator<Item = &Patterns> {
        let Self { anywhere, from_provider, from_server, when_hung, unless, capture, .. } = self;
        [anywhere, from_provider, from_server, when_hung, unless, capture]
            .into_iter()
            .chain(self.with_frame.iter().flat_map(|sign| [&sign.words, &sign.frame]))
            .chain(self.cases.iter().filter_map(|case| case.when.as_ref()))
    }
}
