//! Edits a settings file's text, and verifies each edit by parsing the text before and after.

mod change;
mod fold;
mod json;
mod outline;
mod toml;
mod yaml;

use std::fmt;

use serde_json::{Map, Value};

pub use self::{change::Change, json::options as json_options, yaml::options as yaml_options};

const BOM: &str = "\u{feff}";
/// TOML and YAML are parsed into a whole tree.
const MAX_TREE_BYTES: usize = 32 << 20;

/// The syntax of a file, as its own program reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// Plain JSON.
    Json,
    /// JSON with comments.
    Commented,
    /// JSON with comments and trailing commas.
    Jsonc,
    /// JSON5.
    Json5,
    /// YAML, as PyYAML reads it.
    Yaml,
    /// TOML.
    Toml,
}

/// Why a text was not edited. It quotes no line of the text, which may hold a secret.
#[derive(Debug)]
pub enum Refusal {
    /// It is not valid in its format.
    Syntax {
        /// Where parsing stopped, counted from 1.
        line: Option<usize>,
        /// What the parser said.
        reason: String,
    },
    /// It is valid, but there is no safe way to make the change.
    Layout(String),
}

/// A map of settings, and its text, which `to_string` gives.
#[derive(Clone)]
pub struct Document<'a> {
    format: Format,
    has_bom: bool,
    has_crlf: bool,
    /// Without the byte order mark and the CRLFs, and with a placeholder for each of `folded`.
    text: String,
    folded: Vec<&'a str>,
    value: Value,
}

impl<'a> Document<'a> {
    /// Parses a text, of which only the values at and under the paths in `focus` will be read or
    /// changed. In JSON the rest is checked but not built, so it costs next to no memory.
    pub fn parse(text: &'a str, format: Format, focus: &[&[&str]]) -> Result<Self, Refusal> {
        let (has_bom, text) = text.strip_prefix(BOM).map_or((false, text), |rest| (true, rest));
        let (mut text, folded) = match format {
            Format::Toml | Format::Yaml if text.len() > MAX_TREE_BYTES => {
                let reason = format!("it is over the limit of {} MiB", MAX_TREE_BYTES >> 20);
                return Err(Refusal::Layout(reason));
            }
            Format::Toml | Format::Yaml => (text.to_owned(), Vec::new()),
            _ => fold::fold(text, &json::options(format), focus)?,
        };
        let crlfs = text.matches("\r\n").count();
        let has_crlf = crlfs > 0 && crlfs == text.matches('\n').count();
        if has_crlf {
            text = text.replace("\r\n", "\n");
        }
        Ok(Self { format, has_bom, has_crlf, value: read(&text, format)?, text, folded })
    }

    /// The parsed content. A value outside the focus may be a placeholder.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The value that these keys lead to.
    pub fn get(&self, keys: &[String]) -> Option<&Value> {
        keys.iter().try_fold(&self.value, |value, key| value.get(key))
    }

    /// Applies `changes` in order. Fails unless the new text, when parsed again, differs from the
    /// old by exactly these changes.
    pub fn changed(&self, changes: &[Change]) -> Result<Self, Refusal> {
        self.try_changes(changes).ok_or_else(|| {
            let hint = match self.format {
                Format::Yaml => "write that section once, and without anchors",
                _ => "remove any duplicate key",
            };
            Refusal::Layout(format!("it cannot be edited without changing other settings; {hint}"))
        })
    }

    fn try_changes(&self, changes: &[Change]) -> Option<Self> {
        let (mut text, mut expected) = (self.text.clone(), self.value.clone());
        for change in changes {
            change.apply(&mut expected)?;
            text = match self.format {
                Format::Toml => toml::edit(&text, change),
                Format::Yaml => yaml::edit(&text, change),
                _ => json::edit(&text, self.format, change),
            }?;
        }
        let value = read(&text, self.format).ok()?;
        let mut found = value.clone();
        for removal in changes.iter().filter(|change| matches!(change, Change::Remove(_))) {
            change::prune(&mut found, removal.path());
            change::prune(&mut expected, removal.path());
        }
        (found == expected).then(|| Self { text, value, folded: self.folded.clone(), ..*self })
    }
}

fn read(text: &str, format: Format) -> Result<Value, Refusal> {
    let value = match format {
        Format::Toml => toml::parse(text),
        Format::Yaml => yaml::parse(text),
        _ => json::parse(text, format),
    };
    match value? {
        Value::Null => Ok(Map::new().into()),
        value @ Value::Object(_) => Ok(value),
        _ => Err(Refusal::Layout("it is not a map of settings".into())),
    }
}

/// Whether the texts are the same.
impl PartialEq for Document<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.has_bom, self.has_crlf, &self.text, &self.folded)
            == (other.has_bom, other.has_crlf, &other.text, &other.folded)
    }
}

impl fmt::Display for Document<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.has_bom { BOM } else { "" })?;
        let text = if self.has_crlf { &self.text.replace('\n', "\r\n") } else { &self.text };
        fold::unfold(text, &self.folded).try_for_each(|part| f.write_str(part))
    }
}

impl fmt::Debug for Document<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The text holds the user's secrets.
        f.debug_struct("Document").field("format", &self.format).finish_non_exhaustive()
    }
}
