//! Edits YAML. In block style it adds and removes whole lines based on indentation. That can go
//! wrong in unusual YAML, so the caller parses the result and compares.

use std::ops::Range;

use health_core::support::text::{line_of, syntax_reason};
use serde_json::Value;
use serde_saphyr::{
    granit_parser::{Event, Parser, StructureStyle},
    options::{DuplicateKeyPolicy, NonFiniteFloatPolicy},
};

use super::{
    Change, Refusal,
    outline::{self, Node, Spelling, key, splice},
};

/// Inline values are written as JSON, which is valid YAML.
const SPELLING: Spelling = Spelling { key, sign: ": ", value: |value| Some(value.to_string()) };
const NOTHING: [&str; 5] = ["", "{}", "[]", "null", "~"];

/// As PyYAML reads it, but `y` and `on` stay words, since they may be arguments.
pub fn options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        strict_indentation: false,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    }
}

pub(super) fn parse(text: &str) -> Result<Value, Refusal> {
    serde_saphyr::from_str_with_options(text, options()).map_err(|error| Refusal::Syntax {
        line: error.location().map(|location| location.line() as usize),
        reason: syntax_reason(&error),
    })
}

pub(super) fn edit(text: &str, change: &Change) -> Option<String> {
    let root = outline_of(text)?;
    let trail = root.trail(change.path());
    let (&node, above) = trail.split_last()?;
    let missing = &change.path()[above.len()..];
    let is_in_block = above.last().is_none_or(|parent| !parent.is_inline);
    let is_empty = node.children.is_empty() && NOTHING.contains(&text.get(node.span.clone())?);
    let takes_lines = !node.is_inline || is_in_block && is_empty;

    let line = |node: &Node| line_of(text, node.start()) - 1;
    let opened = || match (is_empty && !node.span.is_empty(), above) {
        (false, _) => Lines::of(text),
        (true, []) if text.trim() == &text[node.span.clone()] => Lines::of(""),
        (true, _) => {
            let start = text[..node.span.start].trim_end_matches(' ').len();
            Lines::of(&splice(text, start..node.span.end, ""))
        }
    };
    let lines = match (change, missing) {
        (Change::Remove(_), []) if is_in_block => {
            let mut lines = Lines::of(text);
            let at = if node.key.is_some() { line(node) } else { lines.item_of(line(node))? };
            lines.0.drain(at..lines.body(at).end);
            for owner in above.iter().rev().take_while(|owner| owner.key.is_some()) {
                if !lines.remove_if_empty(line(owner)) {
                    break;
                }
            }
            lines
        }
        (Change::Set(..), [_, ..]) | (Change::Insert(..), _) if takes_lines => {
            let mut lines = opened();
            let mut parent = if above.is_empty() { None } else { Some(line(node)) };
            for name in missing {
                parent = Some(lines.add_key(parent, name));
            }
            lines.fill(parent?, change)?;
            lines
        }
        _ => return outline::edit(text, &trail, change, &SPELLING),
    };
    Some(lines.0.concat())
}

fn outline_of(text: &str) -> Option<Node> {
    // The collections that are open, each with whether it is a map. A map gathers keys and values
    // in turn.
    let mut open: Vec<(Node, bool)> = Vec::new();
    for next in Parser::new_from_str(text) {
        let (event, span) = next.ok()?;
        let span = span.start.byte_offset()?..span.end.byte_offset()?;
        let scalar = Node { span: span.clone(), is_inline: true, ..Node::default() };
        let node = match event {
            Event::MappingStart { style, .. } | Event::SequenceStart { style, .. } => {
                let is_map = matches!(event, Event::MappingStart { .. });
                open.push((Node { is_inline: style == StructureStyle::Flow, ..scalar }, is_map));
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                let (mut node, is_map) = open.pop()?;
                node.span.end = span.start + usize::from(node.is_inline);
                text.get(node.span.clone())?;
                Node { children: named(node.children, is_map), ..node }
            }
            Event::Scalar { value, .. } => {
                // The parser reports an omitted value at the position of the colon before it.
                let is_left_out = value == "~" && text.get(span.start..)?.starts_with(':');
                let span = if is_left_out { span.start + 1..span.start + 1 } else { span };
                Node { name: value.into(), span, ..scalar }
            }
            Event::Alias { .. } => scalar,
            _ => continue,
        };
        match open.last_mut() {
            Some((parent, _)) => parent.children.push(node),
            None => return Some(node),
        }
    }
    Some(Node::default())
}

fn named(children: Vec<Node>, is_map: bool) -> Vec<Node> {
    let mut children = children.into_iter().enumerate();
    std::iter::from_fn(|| match children.next()? {
        (_, key) if is_map => {
            Some(Node { name: key.name, key: Some(key.span), ..children.next()?.1 })
        }
        (index, item) => Some(Node { name: index.to_string(), ..item }),
    })
    .collect()
}

/// The lines of a text, each ending in a line break.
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
        self.0.get(at).is_some_and(|line| line.split_whitespace().next() == Some("-"))
    }

    /// The line with the dash of the item that starts at `at`.
    fn item_of(&self, at: usize) -> Option<usize> {
        (0..=at).rfind(|&line| self.is_item(line))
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

    fn inner_indent(&self, parent: usize) -> usize {
        let first = self.content(self.body(parent)).next();
        first.map_or(self.indent(parent) + 2, |first| self.indent(first))
    }

    /// Adds a key and returns its line. It goes at the top of its block, where it cannot become
    /// part of a multi-line scalar. A top-level key goes at the end of the file.
    fn add_key(&mut self, parent: Option<usize>, name: &str) -> usize {
        let (at, indent) = parent.map_or((self.0.len(), 0), |p| (p + 1, self.inner_indent(p)));
        self.0.insert(at, format!("{:indent$}{}:\n", "", key(name)));
        at
    }

    /// Puts what `change` adds beside or under the key at `at`.
    fn fill(&mut self, at: usize, change: &Change) -> Option<()> {
        let indent = self.inner_indent(at);
        let (place, new) = match change {
            Change::Insert(_, 0, item) => (at + 1, block(item, indent, ["- ", "  "])),
            Change::Insert(_, index, item) => {
                let mut items = self.content(self.body(at)).filter(|&it| self.indent(it) == indent);
                (self.body(items.nth(index - 1)?).end, block(item, indent, ["- ", "  "]))
            }
            Change::Set(_, map @ Value::Object(_)) => (at + 1, block(map, indent, ["", ""])),
            Change::Set(_, value) => {
                self.0[at] = format!("{} {value}\n", self.0[at].trim_end());
                return Some(());
            }
            Change::Rename(..) | Change::Remove(_) => return None,
        };
        self.0.splice(place..place, new);
        Some(())
    }

    /// A key with a comment beside or under it stays.
    fn remove_if_empty(&mut self, at: usize) -> bool {
        let has_under = at + 1 < self.0.len() && self.indent(at + 1) > self.indent(at);
        let is_empty = self.body(at).is_empty() && !has_under && !self.0[at].contains('#');
        if is_empty {
            self.0.remove(at);
        }
        is_empty
    }
}

/// A value's lines: one for each field of a map. `marks` start the first line and the others.
fn block(value: &Value, indent: usize, marks: [&str; 2]) -> Vec<String> {
    let parts = match value.as_object().filter(|fields| !fields.is_empty()) {
        Some(fields) => fields.iter().map(|(name, it)| format!("{}: {it}", key(name))).collect(),
        None => vec![value.to_string()],
    };
    let line = |(at, part): (usize, _)| format!("{:indent$}{}{part}\n", "", marks[at.min(1)]);
    parts.into_iter().enumerate().map(line).collect()
}
