//! The position of each key and value in a TOML or YAML text, and the edits common to both formats:
//! to a scalar, to a key, and inside `[...]` and `{...}`. All other bytes are kept.

use std::ops::Range;

use serde_json::Value;

use super::{Change, change::nested};

#[derive(Default)]
pub(super) struct Node {
    /// In a list, its index.
    pub(super) name: String,
    pub(super) key: Option<Range<usize>>,
    /// For a block collection (not `is_inline`), only the start is reliable.
    pub(super) span: Range<usize>,
    /// It is a scalar, or stands in brackets.
    pub(super) is_inline: bool,
    pub(super) children: Vec<Node>,
}

/// How a format writes inline keys and values.
pub(super) struct Spelling {
    pub(super) key: fn(&str) -> String,
    /// What stands between a key and its value.
    pub(super) sign: &'static str,
    pub(super) value: fn(&Value) -> Option<String>,
}

impl Node {
    /// This node and those along `path`, as far as they exist.
    pub(super) fn trail(&self, path: &[String]) -> Vec<&Self> {
        let below = path.iter().scan(self, |node, name| {
            *node = node.children.iter().rfind(|child| child.name == *name)?;
            Some(*node)
        });
        std::iter::once(self).chain(below).collect()
    }

    pub(super) fn start(&self) -> usize {
        self.key.as_ref().unwrap_or(&self.span).start
    }
}

/// The value that `change` puts at the end of its path, when nothing is there yet.
pub(super) fn first_value(change: &Change) -> Option<Value> {
    match change {
        Change::Set(_, value) => Some(value.clone()),
        Change::Insert(_, _, item) => Some(Value::Array(vec![item.clone()])),
        Change::Rename(..) | Change::Remove(_) => None,
    }
}

/// Applies a change to an inline value. `trail` has the nodes along the change's path.
pub(super) fn edit(
    text: &str,
    trail: &[&Node],
    change: &Change,
    spelling: &Spelling,
) -> Option<String> {
    let Spelling { key, sign, value } = spelling;
    let (&node, above) = trail.split_last()?;
    let (range, new) = match (change, &change.path()[above.len()..]) {
        (Change::Rename(_, name), []) => (node.key.clone()?, key(name)),
        (Change::Remove(_), []) => (range_with_comma(text, node, above.last()?)?, String::new()),
        _ if !node.is_inline => return None,
        (Change::Set(_, new), []) if node.span.is_empty() => {
            (node.span.clone(), format!(" {}", value(new)?))
        }
        (Change::Set(_, new), []) => (node.span.clone(), value(new)?),
        (Change::Insert(_, index, item), []) if text[node.span.clone()].starts_with('[') => {
            addition(node, *index, value(item)?)
        }
        (_, [name, rest @ ..]) if text[node.span.clone()].starts_with('{') => {
            let new = value(&nested(rest, first_value(change)?))?;
            addition(node, node.children.len(), format!("{}{sign}{new}", key(name)))
        }
        // It is a null.
        (_, missing) => (node.span.clone(), value(&nested(missing, first_value(change)?))?),
    };
    Some(splice(text, range, &new))
}

pub(super) fn splice(text: &str, range: Range<usize>, new: &str) -> String {
    [&text[..range.start], new, &text[range.end..]].concat()
}

fn addition(parent: &Node, index: usize, new: String) -> (Range<usize>, String) {
    let (at, new) = match (parent.children.get(index), parent.children.last()) {
        (Some(next), _) => (next.start(), format!("{new}, ")),
        (None, Some(last)) => (last.span.end, format!(", {new}")),
        (None, None) => (parent.span.start + 1, new),
    };
    (at..at, new)
}

/// The range of a member and its comma. `None` if removing that would also remove a comment.
fn range_with_comma(text: &str, node: &Node, parent: &Node) -> Option<Range<usize>> {
    let at = parent.children.iter().position(|child| std::ptr::eq(child, node))?;
    let room = match (parent.children[..at].last(), parent.children.get(at + 1)) {
        _ if !parent.is_inline => return None,
        (Some(before), _) => before.span.end..node.span.end,
        (None, Some(next)) => node.start()..next.start(),
        (None, None) => parent.span.start + 1..parent.span.end - 1,
    };
    let gaps = [text.get(room.start..node.start())?, text.get(node.span.end..room.end)?];
    gaps.iter().all(|gap| !gap.contains('#')).then_some(room)
}

/// A key as it is, or in quotes if it needs them.
pub(super) fn key(name: &str) -> String {
    let is_bare = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { name.into() } else { Value::from(name).to_string() }
}
