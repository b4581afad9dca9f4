//! Turns a trace's failures into entries for the error log.

use health_core::{ErrorSeverity, NewError, support::text::count};

use crate::{MemberName, failure::Failure};

/// The playbooks read `llm` and `tool` in a source as where the error came from.
const MODEL_SOURCE: &str = "traces.llm";
const TOOL_SOURCE: &str = "traces.tool";
const RUN_SOURCE: &str = "traces.run";

/// The entries of one member.
pub(super) struct Log<'a> {
    pub(super) member: &'a MemberName,
    pub(super) entries: &'a mut Vec<NewError>,
}

impl Log<'_> {
    pub(super) fn model_failed(&mut self, trace: u128, failure: Failure) {
        let entry = self.failure("A model call", trace, failure);
        self.entries.push(entry.source(MODEL_SOURCE));
    }

    pub(super) fn run_failed(&mut self, trace: u128, failure: Failure) {
        let entry = match failure.tool.as_ref().map(|tool| format!("The tool {tool} in a run")) {
            Some(what) => self.failure(&what, trace, failure).source(TOOL_SOURCE),
            None => self.failure("A run", trace, failure).source(RUN_SOURCE),
        };
        self.entries.push(entry);
    }

    /// Only a warning, since the agent has gone on.
    pub(super) fn tool_failed(&mut self, trace: u128, failure: Failure) {
        let what = format!("The tool {}", failure.tool.as_deref().unwrap_or_default());
        let entry = self.failure(&what, trace, failure);
        self.entries.push(entry.source(TOOL_SOURCE).severity(ErrorSeverity::Warning));
    }

    pub(super) fn looping(&mut self, trace: u128, tool: &str) {
        let id = &self.member.id;
        let message = format!("{id} keeps calling the tool {tool} and getting the same result");
        let entry = self.entry(message).context("trace_id", format!("{trace:032x}"));
        let entry = entry.context("tool", tool).source(TOOL_SOURCE);
        self.entries.push(entry.severity(ErrorSeverity::Warning));
    }

    pub(super) fn abandoned(&mut self, traces: usize) {
        let message = format!("{} left {} unfinished", self.member.id, count(traces, "trace"));
        let entry = self.entry(message).source(RUN_SOURCE);
        self.entries.push(entry.severity(ErrorSeverity::Warning));
    }

    pub(super) fn lost_tokens(&mut self) {
        let message = format!(
            "Not all tokens of {} are counted, because its SDK drops attributes from long spans. \
             Start it with OTEL_ATTRIBUTE_COUNT_LIMIT=100000",
            self.member.id
        );
        let entry = self.entry(message).source(RUN_SOURCE);
        self.entries.push(entry.severity(ErrorSeverity::Warning));
    }

    fn failure(&self, what: &str, trace: u128, failure: Failure) -> NewError {
        let Failure { text, causes, http_status, provider, model, tool, .. } = failure;
        // Some SDKs leave the status out of their message.
        let status = http_status.filter(|status| !text.contains(&status.to_string()));
        let status = status.map(|status| format!(": HTTP {status}")).unwrap_or_default();
        let colon = if text.is_empty() { "" } else { ": " };
        let message = format!("{what} of {} failed{status}{colon}{text}", self.member.id);

        let entry = self.entry(message).traceback(causes);
        let mut entry = entry.context("trace_id", format!("{trace:032x}"));
        for (key, name) in [("provider", provider), ("model", model), ("tool", tool)] {
            entry.context.extend(name.map(|name| (key.into(), name.into())));
        }
        entry.context.extend(http_status.map(|status| ("status".into(), status.into())));
        entry
    }

    fn entry(&self, message: String) -> NewError {
        let MemberName { team, id } = self.member;
        NewError::new(message).context("member_id", &**id).context("team", &**team)
    }
}
