//! How a playbook knows its errors.

use std::sync::OnceLock;

use health_core::Severity;
use regex::bytes::{RegexSet, RegexSetBuilder};

/// What one list of patterns may take once it is compiled.
const MAX_COMPILED_BYTES: usize = 4 << 20;

/// A playbook's `errors` table.
#[derive(Clone, Debug)]
pub(crate) struct Signs {
    pub(crate) cause: String,
    /// Enough, wherever the error came from.
    pub(crate) anywhere: Patterns,
    /// Such as a bare HTTP status, which means this only in a call to a model.
    pub(crate) from_provider: Patterns,
    pub(crate) severity: Option<Severity>,
    pub(crate) after: usize,
}

/// Regular expressions, compiled at first use: most runs meet no error.
#[derive(Clone, Debug)]
pub(crate) struct Patterns {
    sources: Vec<String>,
    compiled: OnceLock<Result<RegexSet, regex::Error>>,
}

impl Patterns {
    pub(crate) fn deferred(sources: Vec<String>) -> Self {
        Self { sources, compiled: OnceLock::new() }
    }

    pub(crate) fn is_match(&self, text: &str) -> bool {
        self.compiled().as_ref().is_ok_and(|set| set.is_match(text.as_bytes()))
    }

    /// Why these cannot be used, if so.
    pub(crate) fn fault(&self) -> Option<String> {
        match self.compiled() {
            Ok(set) => set.is_match(b"").then(|| "a pattern matches an empty line".into()),
            // The lines before the last draw the pattern.
            Err(error) => error.to_string().lines().last().map(|why| format!("bad pattern, {why}")),
        }
    }

    fn compiled(&self) -> &Result<RegexSet, regex::Error> {
        self.compiled.get_or_init(|| {
            // ASCII classes compile small, and keep `\b` on the fast engine for any text.
            RegexSetBuilder::new(&self.sources)
                .unicode(false)
                .case_insensitive(true)
                .multi_line(true)
                .size_limit(MAX_COMPILED_BYTES)
                .build()
        })
    }
}
