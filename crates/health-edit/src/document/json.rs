//! Edits JSON, with or without comments, through its concrete syntax tree.

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstNode, CstObjectProp, CstRootNode},
    errors::ParseError,
};
use serde_json::Value;

use super::{Change, Format, Refusal};

/// The parser options for this JSON dialect.
pub fn options(format: Format) -> ParseOptions {
    let json5 = format == Format::Json5;
    ParseOptions {
        allow_comments: format != Format::Json,
        allow_trailing_commas: json5 || format == Format::Jsonc,
        allow_missing_commas: false,
        allow_loose_object_property_names: json5,
        allow_single_quoted_strings: json5,
        allow_hexadecimal_numbers: json5,
        allow_unary_plus_numbers: json5,
        allow_bare_decimal_point_numbers: json5,
        allow_non_finite_numbers: json5,
        allow_extended_string_escapes: json5,
    }
}

pub(super) fn refusal(error: ParseError) -> Refusal {
    Refusal::Syntax { line: Some(error.line_display()), reason: error.kind().to_string() }
}

pub(super) fn parse(text: &str, format: Format) -> Result<Value, Refusal> {
    let tree = CstRootNode::parse(text, &options(format)).map_err(refusal)?;
    Ok(tree.to_serde_value().unwrap_or_default())
}

pub(super) fn edit(text: &str, format: Format, change: &Change) -> Option<String> {
    let tree = CstRootNode::parse(text, &options(format)).ok()?;
    let (key, above) = change.path().split_last()?;
    let parent = reach(tree.object_value_or_set().into(), above)?;
    let item = || parent.as_array()?.elements().get(key.parse::<usize>().ok()?).cloned();
    match (change, parent.as_object()) {
        (Change::Set(_, value), Some(map)) => match map.get(key) {
            Some(property) => property.set_value(input(value)),
            None => drop(map.append(key, input(value))),
        },
        (Change::Set(_, value), None) => drop(replace(&item()?, input(value))?),
        (Change::Insert(_, index, value), map) => {
            map?.array_value_or_set(key).insert(*index, input(value));
        }
        (Change::Rename(_, name), map) => {
            let (old, new) = (map?.get(key)?.name()?, Value::from(name.as_str()).to_string());
            match old.as_string_lit() {
                Some(quoted) => quoted.set_raw_value(new),
                None => old.as_word_lit()?.set_raw_value(new),
            }
        }
        (Change::Remove(_), map) => {
            match map {
                Some(map) => map.get(key)?.remove(),
                None => item()?.remove(),
            }
            let owners: Vec<_> = parent.ancestors().filter_map(|it| it.as_object_prop()).collect();
            owners.into_iter().take_while(is_empty).for_each(CstObjectProp::remove);
        }
    }
    Some(tree.to_string())
}

/// The map or list at `path`. A map that is missing on the way is made.
fn reach(root: CstNode, path: &[String]) -> Option<CstNode> {
    path.iter().try_fold(root, |node, key| match node.as_object() {
        Some(map) if map.array_value(key).is_some() => map.get(key)?.value(),
        Some(map) => Some(map.object_value_or_set(key).into()),
        None => node.as_array()?.elements().get(key.parse::<usize>().ok()?).cloned(),
    })
}

/// Replaces a string, a number or a boolean.
fn replace(old: &CstNode, new: CstInputValue) -> Option<CstNode> {
    match (old.as_string_lit(), old.as_number_lit()) {
        (Some(text), _) => text.replace_with(new),
        (_, Some(number)) => number.replace_with(new),
        _ => old.as_boolean_lit()?.replace_with(new),
    }
}

/// A container with a comment in it is not empty.
fn is_empty(property: &CstObjectProp) -> bool {
    let is_filler = |node: &CstNode| node.is_token() || node.is_whitespace() || node.is_newline();
    property.value().is_some_and(|value| value.children().iter().all(is_filler))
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
