//! A list of regular expressions, of which one must match.

use std::{collections::BTreeMap, sync::OnceLock};

use regex::bytes::{Captures, Regex, RegexBuilder};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

/// The size limit of one compiled pattern.
const MAX_COMPILED_BYTES: usize = 4 << 20;
const MAX_VALUE_BYTES: usize = 400;
/// Each search may cost a pass over the text.
const MAX_HITS: usize = 50;
/// How much of a long line is shown before the match.
const LEAD_BYTES: usize = 200;

/// The values that can be filled into a cause or a fix, such as named captures.
pub(crate) type Values = BTreeMap<String, String>;

/// Each is compiled at its first use: most runs meet no error.
#[derive(Clone, Debug, Default)]
pub(crate) struct Patterns {
    /// Where the list starts in its file.
    pub(crate) offset: usize,
    list: Vec<(String, OnceLock<Result<Regex, regex::Error>>)>,
}

/// One match.
pub(crate) struct Hit<'t> {
    /// The whole line that it starts in.
    pub(crate) line: &'t str,
    /// Where in the line.
    pub(crate) at: usize,
    pub(crate) values: Values,
}

impl<'t> Hit<'t> {
    /// The line, or of a long one the part from shortly before the match.
    pub(crate) fn excerpt(&self) -> &'t str {
        let start = if self.at > 2 * LEAD_BYTES { self.at - LEAD_BYTES } else { 0 };
        &self.line[self.line.ceil_char_boundary(start)..]
    }
}

impl Patterns {
    pub(crate) fn new(sources: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let list = sources.into_iter().map(|source| (source.into(), OnceLock::new())).collect();
        Self { offset: 0, list }
    }

    pub(crate) fn is_match(&self, text: &str) -> bool {
        self.compiled().flatten().any(|regex| regex.is_match(text.as_bytes()))
    }

    /// The first match in each line, pattern by pattern.
    pub(crate) fn hits<'t>(&self, text: &'t str) -> impl Iterator<Item = Hit<'t>> {
        self.compiled().flatten().flat_map(move |regex| {
            let mut from = 0;
            std::iter::from_fn(move || {
                let found =
                    (from <= text.len()).then(|| regex.captures_at(text.as_bytes(), from))??;
                let at = text.floor_char_boundary(found.get(0)?.start());
                let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
                let end = text[at..].find('\n').map_or(text.len(), |length| at + length);
                from = end + 1;
                let values = values(regex, &found);
                Some(Hit { line: &text[start..end], at: at - start, values })
            })
            .take(MAX_HITS)
        })
    }

    /// The captures of each pattern's first match. Earlier patterns take precedence.
    pub(crate) fn captures(&self, text: &str) -> Values {
        let each = |regex: &Regex| Some(values(regex, &regex.captures(text.as_bytes())?));
        self.compiled().rev().flatten().filter_map(each).flatten().collect()
    }

    /// The first reason why one of the patterns is invalid, if any.
    pub(crate) fn fault(&self) -> Option<String> {
        self.compiled().find_map(|compiled| match compiled {
            Ok(regex) => regex.is_match(b"").then(|| "a pattern matches an empty line".into()),
            // Keep only the reason. The lines before it point at the error's position.
            Err(error) => error.to_string().lines().last().map(|why| format!("bad pattern, {why}")),
        })
    }

    fn compiled(&self) -> impl DoubleEndedIterator<Item = &Result<Regex, regex::Error>> {
        self.list.iter().map(|(source, compiled)| {
            // ASCII classes compile small, and keep `\b` on the fast engine for any text.
            compiled.get_or_init(|| {
                RegexBuilder::new(source)
                    .unicode(false)
                    .case_insensitive(true)
                    .multi_line(true)
                    .size_limit(MAX_COMPILED_BYTES)
                    .build()
            })
        })
    }
}

fn values(regex: &Regex, found: &Captures<'_>) -> Values {
    let value = |name: &str| {
        let bytes = found.name(name).filter(|it| (1..=MAX_VALUE_BYTES).contains(&it.len()))?;
        Some((name.into(), String::from_utf8_lossy(bytes.as_bytes()).into()))
    };
    regex.capture_names().flatten().filter_map(value).collect()
}

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let list = Spanned::<Vec<String>>::deserialize(deserializer)?;
        Ok(Self { offset: list.span().start, ..Self::new(list.into_inner()) })
    }
}
