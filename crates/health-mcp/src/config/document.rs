//! Reads JSON, JSONC, JSON5, YAML and TOML into one tree that knows the line of each key.

use std::{collections::HashMap, fmt};

use health_core::support::text::syntax_reason;
pub(crate) use health_edit::Format;
use health_edit::{json_options, yaml_options};
use jsonc_parser::{CollectOptions, ast};
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value, value::RawValue};
use serde_saphyr::Spanned;
use toml::de::{DeTable, DeValue};

/// The deepest entry is `projects.<folder>.mcpServers.<name>`.
const ENTRY_DEPTH: usize = 4;

#[derive(Debug)]
pub(super) struct SyntaxError {
    pub(super) line: Option<usize>,
    /// Quotes no line of the file, which may hold a secret.
    pub(super) reason: String,
}

/// Says whether the value at a path of keys is worth building.
pub(super) type Wanted<'a> = &'a dyn Fn(&[String]) -> bool;

type KeyLines = HashMap<Vec<String>, usize>;

#[derive(Debug, Default)]
pub(super) struct Document {
    pub(super) root: Value,
    pub(super) is_blank: bool,
    lines: KeyLines,
}

impl Document {
    /// Parses a config. In plain JSON only the `wanted` keys are built, since a client may keep
    /// years of history in the same file.
    pub(super) fn parse(text: &str, format: Format, wanted: Wanted) -> Result<Self, SyntaxError> {
        if text.trim().is_empty() {
            return Ok(Self { is_blank: true, ..Self::default() });
        }
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        let mut walk = Walk { text, breaks, path: Vec::new(), lines: KeyLines::new() };
        let root = match format {
            Format::Json => walk.json(text, wanted)?,
            Format::Commented | Format::Jsonc | Format::Json5 => walk.jsonc(format)?,
            Format::Yaml => walk.yaml()?,
            Format::Toml => walk.toml()?,
        };
        if !root.is_object() && !root.is_null() {
            return Err(SyntaxError { line: Some(1), reason: "expected keys and values".into() });
        }
        Ok(Self { root, is_blank: false, lines: walk.lines })
    }

    pub(super) fn get(&self, path: &[&str]) -> Option<&Value> {
        path.iter().try_fold(&self.root, |value, key| value.get(key))
    }

    /// The line of this key, or of the nearest one around it that has a line of its own.
    pub(super) fn line(&self, path: &[&str]) -> Option<usize> {
        let path: Vec<String> = path.iter().map(|key| (*key).into()).collect();
        (1..=path.len()).rev().find_map(|depth| self.lines.get(&path[..depth]).copied())
    }
}

struct Walk<'a> {
    text: &'a str,
    breaks: Vec<usize>,
    path: Vec<String>,
    lines: KeyLines,
}

impl<'a> Walk<'a> {
    fn line_at(&self, offset: usize) -> usize {
        self.breaks.partition_point(|&at| at < offset) + 1
    }

    fn line_of(&self, part: &str) -> usize {
        self.line_at(part.as_ptr().addr().saturating_sub(self.text.as_ptr().addr()))
    }

    fn under<T>(&mut self, key: &str, line: usize, visit: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(key.into());
        if self.path.len() <= ENTRY_DEPTH {
            self.lines.insert(self.path.clone(), line);
        }
        let visited = visit(self);
        self.path.pop();
        visited
    }

    fn json(&mut self, part: &'a str, wanted: Wanted) -> Result<Value, SyntaxError> {
        let first_line = self.line_of(part);
        let refuse = |error: serde_json::Error| {
            let reason = syntax_reason(&error);
            SyntaxError { line: Some(first_line + error.line().saturating_sub(1)), reason }
        };
        if self.path.len() >= ENTRY_DEPTH || !part.trim_start().starts_with('{') {
            return serde_json::from_str(part).map_err(refuse);
        }
        let fields: HashMap<String, &RawValue> = serde_json::from_str(part).map_err(refuse)?;
        let mut fields: Vec<_> = fields.into_iter().map(|(key, raw)| (key, raw.get())).collect();
        fields.sort_by_key(|(_, raw)| raw.as_ptr());
        let mut object = Map::new();
        for (key, raw) in fields {
            let read = |walk: &mut Self| wanted(&walk.path).then(|| walk.json(raw, wanted));
            if let Some(value) = self.under(&key, self.line_of(raw), read) {
                object.insert(key, value?);
            }
        }
        Ok(object.into())
    }

    fn jsonc(&mut self, format: Format) -> Result<Value, SyntaxError> {
        let options = json_options(format);
        let parsed = jsonc_parser::parse_to_ast(self.text, &CollectOptions::default(), &options);
        let parsed = parsed.map_err(|error| SyntaxError {
            line: Some(self.line_at(error.range().start)),
            reason: error.kind().to_string(),
        })?;
        parsed.value.iter().for_each(|value| self.jsonc_lines(value));
        Ok(parsed.value.map(Into::into).unwrap_or_default())
    }

    fn jsonc_lines(&mut self, value: &ast::Value) {
        for field in value.as_object().iter().flat_map(|object| &object.properties) {
            let line = self.line_at(field.range.start);
            self.under(field.name.as_str(), line, |walk| walk.jsonc_lines(&field.value));
        }
    }

    fn yaml(&mut self) -> Result<Value, SyntaxError> {
        let root =
            serde_saphyr::from_str_with_options(self.text, yaml_options()).map_err(|error| {
                SyntaxError {
                    line: error.location().map(|location| location.line() as usize),
                    reason: syntax_reason(&error),
                }
            })?;
        if let Ok(keys) = serde_saphyr::from_str_with_options(self.text, yaml_options()) {
            self.yaml_lines(&keys);
        }
        Ok(root)
    }

    fn yaml_lines(&mut self, keys: &YamlKeys) {
        for (key, inner) in &keys.0 {
            self.under(&key.value, key.referenced.line() as usize, |walk| walk.yaml_lines(inner));
        }
    }

    fn toml(&mut self) -> Result<Value, SyntaxError> {
        let refuse = |error: toml::de::Error| SyntaxError {
            line: error.span().map(|span| self.line_at(span.start)),
            reason: error.message().into(),
        };
        let root = toml::from_str(self.text).map_err(refuse)?;
        let table = DeTable::parse(self.text).map_err(refuse)?;
        self.toml_lines(table.get_ref());
        Ok(root)
    }

    fn toml_lines(&mut self, table: &DeTable) {
        for (key, value) in table {
            self.under(key.get_ref(), self.line_at(key.span().start), |walk| {
                if let DeValue::Table(inner) = value.get_ref() {
                    walk.toml_lines(inner);
                }
            });
        }
    }
}

/// The keys of a YAML value with their positions, without the values.
#[derive(Default)]
struct YamlKeys(Vec<(Spanned<String>, YamlKeys)>);

impl<'de> Deserialize<'de> for YamlKeys {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self::default())
    }
}

macro_rules! has_no_keys {
    ($($visit:ident($($scalar:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for YamlKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    has_no_keys!(visit_unit(), visit_none(), visit_bool(bool), visit_str(&str));
    has_no_keys!(visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some(field) = fields.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Format::*, *};

    proptest! {
        #![proptest_config(health_testkit::seeded(256))]

        #[test]
        fn no_text_panics_a_reader(text in r#"([\[\]{}:,"'=#&*/\\ \n\r.é-]|a|1|true|<<){0,60}"#) {
            for format in [Json, Jsonc, Json5, Yaml, Toml] {
                let _ = Document::parse(&text, format, &|_| true);
            }
        }

        #[test]
        fn a_key_is_found_on_its_line(blank in 0..20usize, end in "\r?\n", name in "s[a-z-]{0,8}") {
            let gap = end.repeat(blank + 1);
            let json = format!(r#"{{"t": {{{gap}"{name}": {{"command": "é"}}}}}}"#);
            let yaml = format!("t:{gap}  {name}:{end}    command: é");
            let toml = format!("x = 1{gap}[t.{name}]{end}command = 'é'");
            for (text, format) in [(&json, Json), (&json, Jsonc), (&yaml, Yaml), (&toml, Toml)] {
                let document = Document::parse(text, format, &|_| true).unwrap();
                prop_assert_eq!(document.line(&["t", &name]), Some(blank + 2));
                prop_assert_eq!(document.get(&["t", &name, "command"]), Some(&"é".into()));
            }
        }
    }

    #[test]
    fn deep_nesting_is_refused() {
        let deep = "[".repeat(50_000) + &"]".repeat(50_000);
        let (json, yaml) = (format!(r#"{{"a": {deep}}}"#), format!("a: {deep}"));
        let toml = format!("a = {deep}");
        for (text, format) in [(&json, Json), (&json, Json5), (&yaml, Yaml), (&toml, Toml)] {
            assert!(Document::parse(text, format, &|_| true).is_err(), "{format:?}");
        }
    }
}
