//! Which entries to read, and the sieve that lines pass on their way to the caller.

use chrono::{DateTime, Utc};
use health_core::Redactor;

use crate::{ErrorEntry, StoreError, decode, entry::spell_time, limits::Limits, search::Search};

/// Which entries to read. By default, twenty of any kind.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Query {
    pub(crate) limit: usize,
    search: String,
    since: Option<DateTime<Utc>>,
}

impl Default for Query {
    fn default() -> Self {
        Self { limit: 20, search: String::new(), since: None }
    }
}

impl Query {
    /// Twenty entries of any kind.
    pub fn new() -> Self {
        Self::default()
    }

    /// At most this many entries, or groups.
    pub fn limit(mut self, limit: usize) -> Self {
        self.limit = limit;
        self
    }

    /// Only entries whose message, source or traceback holds this text, in any case.
    pub fn search(mut self, text: impl Into<String>) -> Self {
        self.search = text.into();
        self
    }

    /// Only entries of this time or later.
    pub fn since(mut self, time: DateTime<Utc>) -> Self {
        self.since = Some(time);
        self
    }

    /// What [`limit`](Self::limit) has set.
    #[doc(hidden)]
    pub fn most(&self) -> usize {
        self.limit
    }

    /// The search and the time as a test, for entries that came from elsewhere than a store.
    #[doc(hidden)]
    pub fn matcher(
        &self,
    ) -> Result<impl Fn(&ErrorEntry) -> bool + Send + Sync + use<>, StoreError> {
        let sieve = Sieve::new(self, &Redactor::new())?;
        Ok(move |entry: &ErrorEntry| sieve.is_recent(entry) && sieve.is_sought(entry))
    }
}

/// What a read found.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Page {
    /// Newest first.
    pub entries: Vec<ErrorEntry>,
    /// The damaged lines met on the way. Lines that the query rules out are not examined.
    pub damaged: usize,
}

/// A query at work.
pub(crate) struct Sieve {
    search: Option<Search>,
    /// The time, and its whole second as text.
    since: Option<(DateTime<Utc>, String)>,
    redactor: Redactor,
    pub(crate) damaged: usize,
}

impl Sieve {
    pub(crate) fn new(query: &Query, redactor: &Redactor) -> Result<Self, StoreError> {
        let search = (!query.search.is_empty()).then(|| Search::new(&query.search)).transpose()?;
        let since = query.since.map(|time| (time, spell_time(time).chars().take(19).collect()));
        Ok(Self { search, since, redactor: redactor.clone(), damaged: 0 })
    }

    /// The lines of a block that are worth parsing, in order.
    pub(crate) fn candidates<'a>(&self, block: &'a [u8]) -> Vec<&'a [u8]> {
        let mut lines: Vec<_> = match &self.search {
            Some(search) => search.candidates(block).collect(),
            None => crate::lines::split(block).collect(),
        };
        if let Some((_, second)) = &self.since {
            lines.retain(|line| !decode::is_before(line, second));
        }
        lines
    }

    /// The wanted entries of a line, oldest first, fit to be shown.
    pub(crate) fn entries(&mut self, line: &[u8]) -> Vec<ErrorEntry> {
        let decode::Decoded { mut entries, damaged } = decode::line(line);
        self.damaged += usize::from(damaged);
        entries.retain_mut(|entry| {
            // Other writers do not redact. It precedes the search, or that would confirm a guess.
            entry.redact(&self.redactor);
            let is_wanted = self.is_recent(entry) && self.is_sought(entry);
            Limits::ENTRY.apply(entry);
            is_wanted
        });
        entries
    }

    fn is_recent(&self, entry: &ErrorEntry) -> bool {
        self.since.as_ref().is_none_or(|(since, _)| entry.time().is_some_and(|t| t >= *since))
    }

    fn is_sought(&self, entry: &ErrorEntry) -> bool {
        self.search.as_ref().is_none_or(|search| search.matches(entry))
    }
}
