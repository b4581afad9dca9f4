//! Adds and removes lines in block-style YAML. This goes by indentation alone, which YAML can
//! fool, so the caller parses the result and compares.

use std::ops::Range;

use health_core::support::text::syntax_reason;
use serde_json::Value;
use serde_saphyr::options::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

use super::{document::Refusal, entries::Entry};

pub(super) fn parse(text: &str) -> Result<Value, Refusal> {
    // As PyYAML reads it.
    let options = serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        strict_indentation: false,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| Refusal::Syntax {
        line: error.location().map(|location| location.line() as usize),
        reason: syntax_reason(&error),
    })
}

pub(super) fn add(text: &str, entries: &[Entry]) -> Option<String> {
    let mut lines = Lines::of(text);
    // Each goes to the top of its block, where no scalar of the user's can take it in.
    for entry in entries.iter().rev() {
        let section = lines.open(None, entry.section)?;
        let at = lines.open(Some(section), &entry.key)?;
        let pad = " ".repeat(lines.inner_indent(at));
        // JSON is YAML.
        let fields = entry.value.as_object()?.iter().enumerate().map(|(index, (name, value))| {
            let mark = [["", ""], ["- ", "  "]][usize::from(entry.is_hook())][index.min(1)];
            format!("{pad}{mark}{name}: {value}\n")
        });
        lines.0.splice(at + 1..at + 1, fields);
    }
    Some(lines.0.concat())
}

pub(super) fn remove(text: &str, entries: &[Entry], document: &Value) -> Option<String> {
    let mut lines = Lines::of(text);
    let mut document = document.clone();
    for entry in entries {
        let section = lines.find(None, entry.section)?;
        let at = lines.find(Some(section), &entry.key)?;
        if entry.is_hook() {
            let hooks = document[entry.section][&entry.key].as_array_mut()?;
            let index = hooks.iter().position(|hook| *hook == entry.value)?;
            hooks.remove(index);
            let item = lines.children(Some(at)).nth(index)?;
            lines.0.drain(item..lines.body(item).end);
            lines.remove_if_empty(at);
        } else {
            lines.0.drain(at..lines.body(at).end);
        }
        lines.remove_if_empty(section);
    }
    Some(lines.0.concat())
}

/// Each has its line break.
struct Lines(Vec<String>);

impl Lines {
    fn of(text: &str) -> Self {
        let ended = |line: &str| format!("{}\n", line.strip_suffix('\n').unwrap_or(line));
        Self(text.split_inclusive('\n').map(ended).collect())
    }

    fn indent(&self, at: usize) -> usize {
        self.0[at].bytes().take_while(|&byte| byte == b' ').count()
    }

    /// The lines that are neither blank nor a comment.
    fn content(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        range.filter(|&at| self.0[at].trim_start().starts_with(|c| c != '#'))
    }

    fn is_item(&self, at: usize) -> bool {
        self.0[at].split_whitespace().next() == Some("-")
    }

    /// The lines that belong to the key or item at `at`, less any comments at their end.
    fn body(&self, at: usize) -> Range<usize> {
        let is_inside = |&line: &usize| {
            // A list may stand at the depth of its key.
            let is_listed = self.is_item(line) && !self.is_item(at);
            self.indent(line) + usize::from(is_listed) > self.indent(at)
        };
        at + 1..self.content(at + 1..self.0.len()).take_while(is_inside).last().unwrap_or(at) + 1
    }

    /// The keys or items directly under `parent`, or at the top.
    fn children(&self, parent: Option<usize>) -> impl Iterator<Item = usize> {
        let range = parent.map_or(0..self.0.len(), |parent| self.body(parent));
        let depth = self.content(range.clone()).next().map(|first| self.indent(first));
        self.content(range).filter(move |&at| Some(self.indent(at)) == depth)
    }

    fn inner_indent(&self, parent: usize) -> usize {
        let first = self.children(Some(parent)).next();
        first.map_or(self.indent(parent) + 2, |first| self.indent(first))
    }

    fn find(&self, parent: Option<usize>, key: &str) -> Option<usize> {
        let is_key = |(name, _): (&str, &str)| name.trim().trim_matches(['"', '\'']) == key;
        self.children(parent).filter(|&at| self.0[at].split_once(':').is_some_and(is_key)).last()
    }

    /// Finds or adds a key under which lines can be put. `None` if it has a value on its own line.
    fn open(&mut self, parent: Option<usize>, key: &str) -> Option<usize> {
        let Some(at) = self.find(parent, key) else {
            let (at, indent) = parent.map_or((self.0.len(), 0), |p| (p + 1, self.inner_indent(p)));
            self.0.insert(at, format!("{:indent$}{key}:\n", ""));
            return Some(at);
        };
        let (name, rest) = self.0[at].split_once(':')?;
        let value = rest.split(" #").next()?.split("\t#").next()?.trim();
        if !["", "{}", "[]", "null", "~"].contains(&value) {
            return None;
        }
        if !value.is_empty() {
            self.0[at] = format!("{name}:{}", rest.split_once(value)?.1);
        }
        Some(at)
    }

    /// A key with a comment beside or under it stays.
    fn remove_if_empty(&mut self, at: usize) {
        let has_under = at + 1 < self.0.len() && self.indent(at + 1) > self.indent(at);
        if self.body(at).is_empty() && !has_under && !self.0[at].contains('#') {
            self.0.remove(at);
        }
    }
}
