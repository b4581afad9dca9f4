//! Which entries to read, and the sieve that lines pass on their way to the caller.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use health_core::Redactor;

use crate::{
    ErrorEntry, StoreError, decode,
    entry::{parse_time, spell_time},
    limits::Limits,
    search::Search,
};

/// Which entries to read. By default, twenty of any kind.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Query {
    pub(crate) limit: usize,
    pub(crate) offset: usize,
    search: String,
    since: Option<DateTime<Utc>>,
    until: Option<DateTime<Utc>>,
    source: Option<String>,
    severity: Option<String>,
    fingerprint: Option<String>,
}

impl Default for Query {
    fn default() -> Self {
        Self {
            limit: 20,
            offset: 0,
            search: String::new(),
            since: None,
            until: None,
            source: None,
            severity: None,
            fingerprint: None,
        }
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

    /// Skips this many of the newest entries or groups, to read the next page. Following the log
    /// with [`read_after`](crate::ErrorStore::read_after) skips none.
    pub fn offset(mut self, offset: usize) -> Self {
        self.offset = offset;
        self
    }

    /// Only entries that hold every word of this text, in any case and order, in their message,
    /// source or traceback. Words in double quotes must be found as they stand.
    pub fn search(mut self, text: impl Into<String>) -> Self {
        self.search = text.into();
        self
    }

    /// Only entries of this time or later.
    pub fn since(mut self, time: DateTime<Utc>) -> Self {
        self.since = Some(time);
        self
    }

    /// Only entries from before this time.
    pub fn until(mut self, time: DateTime<Utc>) -> Self {
        self.until = Some(time);
        self
    }

    /// Only entries of this source or of a part of it: `job:a` also finds `job:a/traces.llm`.
    pub fn source(mut self, source: impl Into<String>) -> Self {
        self.source = Some(source.into());
        self
    }

    /// Only entries of this severity, in any case.
    pub fn severity(mut self, severity: impl Into<String>) -> Self {
        self.severity = Some(severity.into());
        self
    }

    /// Only the entries of the group that has this [fingerprint](ErrorEntry::fingerprint).
    pub fn fingerprint(mut self, fingerprint: impl Into<String>) -> Self {
        self.fingerprint = Some(fingerprint.into());
        self
    }

    /// What [`limit`](Self::limit) has set.
    #[doc(hidden)]
    pub fn most(&self) -> usize {
        self.limit
    }

    /// The filters as a test, for entries that came from elsewhere than a store.
    #[doc(hidden)]
    pub fn matcher(
        &self,
    ) -> Result<impl Fn(&ErrorEntry) -> bool + Send + Sync + use<>, StoreError> {
        let sieve = Sieve::new(self, &Redactor::new())?;
        Ok(move |entry: &ErrorEntry| sieve.passes_filters(entry) && sieve.is_in_group(entry))
    }
}

/// A bound of a query as a person writes it: an age (`2h`, or seconds), a date, or a time.
pub fn parse_time_or_age(text: &str, now: DateTime<Utc>) -> Result<DateTime<Utc>, String> {
    let text = text.trim();
    let age = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    if let Ok(age) = age {
        let time = TimeDelta::from_std(age).ok().and_then(|age| now.checked_sub_signed(age));
        return Ok(time.unwrap_or(DateTime::<Utc>::MIN_UTC));
    }
    parse_time(text).or_else(|| parse_time(&format!("{text} 00:00"))).ok_or_else(|| {
        "expected an age such as 2h, or a time such as 2026-03-15 or 2026-03-15T22:00Z".into()
    })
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
    query: Query,
    /// The whole seconds that the query's times lie in, as text.
    first_second: Option<String>,
    last_second: Option<String>,
    redactor: Redactor,
    pub(crate) damaged: usize,
}

impl Sieve {
    pub(crate) fn new(query: &Query, redactor: &Redactor) -> Result<Self, StoreError> {
        let second = |time| spell_time(time).chars().take(decode::SECOND_CHARS).collect();
        Ok(Self {
            search: Search::new(&query.search)?,
            query: query.clone(),
            first_second: query.since.map(second),
            last_second: query.until.map(second),
            redactor: redactor.clone(),
            damaged: 0,
        })
    }

    /// The lines of a block that are worth parsing, in order.
    pub(crate) fn candidates<'a>(&self, block: &'a [u8]) -> Vec<&'a [u8]> {
        let mut lines: Vec<_> = match &self.search {
            Some(search) => search.candidates(block).collect(),
            None => crate::lines::split(block).collect(),
        };
        let (first, last) = (self.first_second.as_deref(), self.last_second.as_deref());
        if first.or(last).is_some() {
            let is_outside = |second: &str| {
                first.is_some_and(|first| second < first) || last.is_some_and(|last| second > last)
            };
            lines.retain(|line| !decode::second_of(line).is_some_and(is_outside));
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
            let is_wanted = self.passes_filters(entry);
            Limits::ENTRY.apply(entry);
            // Groups are made of entries as they are cut.
            is_wanted && self.is_in_group(entry)
        });
        entries
    }

    fn passes_filters(&self, entry: &ErrorEntry) -> bool {
        let Query { since, until, source, severity, .. } = &self.query;
        since.is_none_or(|since| entry.time().is_some_and(|time| time >= since))
            && until.is_none_or(|until| entry.time().is_some_and(|time| time < until))
            && source.as_ref().is_none_or(|source| is_within(&entry.source, source))
            && severity.as_ref().is_none_or(|word| entry.severity.eq_ignore_ascii_case(word))
            && self.search.as_ref().is_none_or(|search| search.matches(entry))
    }

    fn is_in_group(&self, entry: &ErrorEntry) -> bool {
        self.query.fingerprint.as_ref().is_none_or(|wanted| entry.fingerprint() == *wanted)
    }
}

fn is_within(source: &str, whole: &str) -> bool {
    source.strip_prefix(whole).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Checks a user's word for [`Query::severity`], where a misspelt one would just find nothing.
pub fn parse_severity(word: &str) -> Result<String, &'static str> {
    // Other programs that write to the log use `critical`.
    let is_known = ["critical", "error", "warning", "info"].contains(&&*word.to_lowercase());
    is_known.then(|| word.into()).ok_or("it must be critical, error, warning or info")
}
