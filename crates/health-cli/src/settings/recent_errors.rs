//! `[recent_errors]`: which logged errors are an issue, and for how long.

use agent_health::{AgentHealthBuilder, tools::RecentErrors};
use serde::Deserialize;

use super::values::Span;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Section {
    window: Option<Span>,
    ignore: Vec<String>,
}

impl Section {
    pub(super) fn apply(&self, builder: AgentHealthBuilder) -> AgentHealthBuilder {
        let Self { window, ignore } = self.clone();
        builder.recent_errors(move |check| {
            let check = window.into_iter().fold(check, |check, Span(span)| check.window(span));
            ignore.into_iter().fold(check, RecentErrors::ignore)
        })
    }
}
