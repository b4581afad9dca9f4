//! Edits JSON, with or without comments, through its concrete syntax tree.

use jsonc_parser::{
    CollectOptions, ParseOptions,
    cst::{CstInputValue, CstNode, CstObjectProp, CstRootNode},
    errors::ParseError,
    parse_to_ast,
};
use serde_json::Value;

use super::{Installer, document::Refusal, entries::Entry};
use crate::Client;

const WITH_COMMENTS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: false,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

fn tree(text: &str) -> Result<CstRootNode, Refusal> {
    CstRootNode::parse(text, &WITH_COMMENTS).map_err(refusal)
}

fn refusal(error: ParseError) -> Refusal {
    Refusal::Syntax { line: Some(error.line_display()), reason: error.kind().to_string() }
}

/// Reads it as `client` does, so that nothing is installed in a file that is of no use to it.
pub(super) fn parse(text: &str, client: Client) -> Result<Value, Refusal> {
    if client != Client::Gemini {
        // The concrete tree takes comments whatever its options say.
        let strict = ParseOptions { allow_comments: false, ..WITH_COMMENTS };
        parse_to_ast(text, &CollectOptions::default(), &strict).map_err(refusal)?;
    }
    Ok(tree(text)?.to_serde_value().unwrap_or_default())
}

pub(super) fn add(text: &str, entries: &[Entry]) -> Option<String> {
    let tree = tree(text).ok()?;
    let root = tree.object_value_or_set();
    for entry in entries {
        let section = root.object_value_or_set(entry.section);
        if entry.is_hook() {
            section.array_value_or_set(&entry.key).append(input(&entry.value));
        } else {
            section.append(&entry.key, input(&entry.value));
        }
    }
    Some(tree.to_string())
}

pub(super) fn remove(text: &str, entries: &[Entry], installer: &Installer) -> Option<String> {
    let tree = tree(text).ok()?;
    let root = tree.object_value()?;
    for entry in entries {
        // An earlier entry of the same event has taken this one with it.
        let Some(section) = root.get(entry.section) else { continue };
        let Some(property) = section.object_value()?.get(&entry.key) else { continue };
        if entry.is_hook() {
            for group in property.array_value()?.elements() {
                remove_handlers(group, installer);
            }
            remove_if_empty(property);
        } else {
            property.remove();
        }
        remove_if_empty(section);
    }
    Some(tree.to_string())
}

/// Removes the whole group if it holds no handler of the user's.
fn remove_handlers(group: CstNode, installer: &Installer) {
    let Some(list) = group.as_object().and_then(|group| group.array_value("hooks")) else { return };
    let is_ours =
        |it: &CstNode| it.to_serde_value().is_some_and(|it| installer.is_our_handler(&it));
    let (ours, others): (Vec<_>, Vec<_>) = list.elements().into_iter().partition(is_ours);
    if others.is_empty() && !ours.is_empty() {
        group.remove();
    } else {
        ours.into_iter().for_each(CstNode::remove);
    }
}

/// A container with a comment in it is not empty.
fn remove_if_empty(property: CstObjectProp) {
    let is_filler = |node: &CstNode| node.is_token() || node.is_whitespace() || node.is_newline();
    if property.value().is_some_and(|value| value.children().iter().all(is_filler)) {
        property.remove();
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}
