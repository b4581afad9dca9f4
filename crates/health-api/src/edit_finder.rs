//! Edits to clients' configs, which the daemon shows and never applies.

use health_core::{CheckResult, async_trait};
use serde::Serialize;

/// Looks for the edits that `agent-health fix` would offer. It has no way to apply one.
#[async_trait]
pub trait EditFinder: Send + Sync + 'static {
    /// Whether there is an edit to try for this issue. It blocks, and starts nothing.
    fn may_find(&self, issue: &CheckResult) -> bool;

    /// An edit with which the server passes. It may start the server several times.
    async fn find(&self, issue: &CheckResult) -> Option<ProposedEdit>;
}

/// An edit that has worked on a copy. Its text is redacted.
#[derive(Debug, Serialize)]
pub struct ProposedEdit {
    /// What it changes, in a sentence.
    pub description: String,
    /// The lines that it changes.
    pub diff: String,
}
