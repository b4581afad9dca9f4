//! Adds and removes a server's table in TOML, by splicing at the parser's spans. No other byte is
//! written anew.

use std::ops::Range;

use health_core::support::text::line_of;
use serde_json::Value;
use toml::de::{DeTable, DeValue};

use super::{document::Refusal, entries::Entry};

pub(super) fn parse(text: &str) -> Result<Value, Refusal> {
    toml::from_str(text).map_err(|error| Refusal::Syntax {
        line: error.span().map(|span| line_of(text, span.start)),
        reason: error.message().into(),
    })
}

pub(super) fn add(text: &str, entry: &Entry) -> Option<String> {
    let Entry { section, key, value } = entry;
    let value = toml::Value::try_from(value).ok()?;
    let root = DeTable::parse(text).ok()?;
    let start = root.get_ref().get(*section).map(|servers| servers.span().start);
    if let Some(start) = start.filter(|&start| text[start..].starts_with('{')) {
        let (before, after) = text.split_at(start + 1);
        return Some(format!("{before} {key} = {value},{after}"));
    }
    let gap = match text {
        "" => "",
        _ if text.ends_with('\n') => "\n",
        _ => "\n\n",
    };
    let fields = value.as_table()?.iter().map(|(name, value)| format!("{name} = {value}\n"));
    Some(format!("{text}{gap}[{section}.{key}]\n{}", fields.collect::<String>()))
}

pub(super) fn remove(text: &str, entry: &Entry) -> Option<String> {
    let root = DeTable::parse(text).ok()?;
    let servers = root.get_ref().get(entry.section)?;
    let (key, server) = servers.get_ref().as_table()?.get_key_value(entry.key.as_str())?;
    if text[servers.span().start..].starts_with('{') {
        let (before, after) = (&text[..key.span().start], &text[server.span().end..]);
        let before = before.strip_suffix(' ').unwrap_or(before);
        return Some(format!("{before}{}", after.trim_start().strip_prefix(',').unwrap_or(after)));
    }
    let mut spans = vec![key.span(), server.span()];
    collect_spans(server.get_ref(), &mut spans);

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
    Some(kept.concat())
}

/// The span of a table with a header is that of the header alone.
fn collect_spans(value: &DeValue, spans: &mut Vec<Range<usize>>) {
    for (key, value) in value.as_table().into_iter().flatten() {
        spans.extend([key.span(), value.span()]);
        collect_spans(value.get_ref(), spans);
    }
}
