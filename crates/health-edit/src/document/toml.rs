//! Edits TOML by splicing at the parser's spans.

use std::ops::Range;

use health_core::support::text::line_of;
use serde_json::Value;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{
    Change, Refusal,
    change::nested,
    outline::{self, Node, Spelling, first_value, key, splice},
};

const SPELLING: Spelling = Spelling { key, sign: " = ", value: literal };

pub(super) fn parse(text: &str) -> Result<Value, Refusal> {
    toml::from_str(text).map_err(|error| Refusal::Syntax {
        line: error.span().map(|span| line_of(text, span.start)),
        reason: error.message().into(),
    })
}

pub(super) fn edit(text: &str, change: &Change) -> Option<String> {
    let table = DeTable::parse(text).ok()?;
    let root = Node { children: members(text, table.get_ref()), ..Node::default() };
    let (path, trail) = (change.path(), root.trail(change.path()));
    let (&node, above) = trail.split_last()?;
    let (found, missing) = path.split_at(above.len());
    match (change, missing) {
        (Change::Remove(_), []) if !above.last()?.is_inline => Some(without_lines(text, node)),
        (Change::Insert(_, _, Value::Object(fields)), _) if !node.is_inline => {
            with_table(text, &format!("[{}]", dotted(path)), fields)
        }
        (_, [_, ..]) if !node.is_inline => match first_value(change)? {
            Value::Object(fields) => with_table(text, &dotted(path), &fields),
            value => with_key(text, node, found, missing, value),
        },
        _ => outline::edit(text, &trail, change, &SPELLING),
    }
}

fn literal(value: &Value) -> Option<String> {
    Some(toml::Value::try_from(value).ok()?.to_string())
}

fn dotted(path: &[String]) -> String {
    path.iter().map(|name| key(name)).collect::<Vec<_>>().join(".")
}

fn members(text: &str, table: &DeTable) -> Vec<Node> {
    let member = |(key, value): (&Spanned<_>, _)| Node {
        name: ToString::to_string(key.get_ref()),
        key: Some(key.span()),
        ..node(text, value)
    };
    let mut members: Vec<_> = table.iter().map(member).collect();
    members.sort_by_key(Node::start);
    members
}

/// The span of a table with a header is that of the header alone.
fn node(text: &str, value: &Spanned<DeValue>) -> Node {
    let span = value.span();
    let (is_inline, children) = match value.get_ref() {
        DeValue::Table(table) => (text[span.start..].starts_with('{'), members(text, table)),
        DeValue::Array(items) => {
            let item = |(at, item): (usize, _)| Node { name: at.to_string(), ..node(text, item) };
            let items: Vec<_> = items.iter().enumerate().map(item).collect();
            (items.iter().all(|item| item.is_inline), items)
        }
        _ => (true, Vec::new()),
    };
    Node { span, is_inline, children, ..Node::default() }
}

/// Appends a new table at the end of the file, where it cannot capture any existing key.
fn with_table(text: &str, header: &str, fields: &serde_json::Map<String, Value>) -> Option<String> {
    let gap = match text {
        "" => "",
        _ if text.ends_with('\n') => "\n",
        _ => "\n\n",
    };
    let table = toml::Table::try_from(fields).ok()?;
    let lines = table.iter().map(|(name, value)| format!("{} = {value}\n", key(name)));
    Some(format!("{text}{gap}[{header}]\n{}", lines.collect::<String>()))
}

/// Adds a key after the last one in its table, with the same indentation and dotted prefix.
fn with_key(
    text: &str,
    table: &Node,
    found: &[String],
    missing: &[String],
    value: Value,
) -> Option<String> {
    let (name, rest) = missing.split_first()?;
    let (start, after) = match table.children.iter().rfind(|child| child.is_inline) {
        Some(last) => (text[..last.start()].rsplit('\n').next()?, last.span.end),
        None if text[table.span.clone()].starts_with('[') => ("", table.span.end),
        None => return with_table(text, &dotted(found), nested(missing, value).as_object()?),
    };
    let end = text[after..].find('\n').map_or(text.len(), |at| after + at);
    let line = format!("\n{start}{} = {}", key(name), literal(&nested(rest, value))?);
    Some(splice(text, end..end, &line))
}

fn without_lines(text: &str, node: &Node) -> String {
    fn collect_spans(node: &Node, spans: &mut Vec<Range<usize>>) {
        spans.extend(node.key.clone().into_iter().chain([node.span.clone()]));
        node.children.iter().for_each(|child| collect_spans(child, spans));
    }
    let mut spans = Vec::new();
    collect_spans(node, &mut spans);

    let (mut kept, mut start) = (Vec::new(), 0);
    for line in text.split_inclusive('\n') {
        let end = start + line.len();
        if !spans.iter().any(|span| span.start < end && start < span.end) {
            kept.push(line);
        } else if line.starts_with('[') {
            kept.pop_if(|gap| gap.trim().is_empty());
        }
        start = end;
    }
    kept.concat()
}
