//! Edits a settings file's text, and proves each edit by parsing before and after.

use std::path::Path;

use serde_json::{Map, Value};

use super::{
    Installer,
    entries::{Entry, NAME},
    json, toml, yaml,
};

const BOM: &str = "\u{feff}";

/// Why a text was left alone.
#[derive(Debug)]
pub(super) enum Refusal {
    Syntax { line: Option<usize>, reason: String },
    Layout(String),
}

#[derive(Clone, Copy, Debug)]
enum Format {
    Json,
    Toml,
    Yaml,
}

/// Edits the texts that one file may have.
pub(super) struct Editor<'a> {
    installer: &'a Installer,
    format: Format,
    /// What belongs in this file.
    wanted: Vec<Entry>,
}

impl<'a> Editor<'a> {
    pub(super) fn new(installer: &'a Installer, path: &Path, wanted: Vec<Entry>) -> Self {
        let format = match path.extension().and_then(|extension| extension.to_str()) {
            Some("toml") => Format::Toml,
            Some("yaml") => Format::Yaml,
            _ => Format::Json,
        };
        Self { installer, format, wanted }
    }

    /// Our entries in `text`.
    pub(super) fn found(&self, text: &str) -> Result<Vec<Entry>, Refusal> {
        Ok(self.installer.part(self.parse(text)?).0)
    }

    /// `text` with what belongs in it, in place of any other entries of ours.
    pub(super) fn installed(&self, text: &str) -> Result<String, Refusal> {
        let (found, rest) = self.installer.part(self.parse(text)?);
        if self.is_complete(&found) {
            return Ok(text.into());
        }
        self.wanted.iter().try_for_each(|entry| check_room(&rest, entry))?;
        let edited = in_plain_form(&self.uninstalled(text)?, |text| match self.format {
            Format::Json => json::add(text, &self.wanted),
            Format::Toml => {
                self.wanted.iter().try_fold(text.into(), |t: String, e| toml::add(&t, e))
            }
            Format::Yaml => yaml::add(text, &self.wanted),
        });
        self.verified(edited, &rest, |found| self.is_complete(found))
    }

    /// `text` with no entry of ours.
    pub(super) fn uninstalled(&self, text: &str) -> Result<String, Refusal> {
        let document = self.parse(text)?;
        let (found, rest) = self.installer.part(document.clone());
        if found.is_empty() {
            return Ok(text.into());
        }
        let edited = in_plain_form(text, |text| match self.format {
            Format::Json => json::remove(text, &found, self.installer),
            Format::Toml => found.iter().try_fold(text.into(), |t: String, e| toml::remove(&t, e)),
            Format::Yaml => yaml::remove(text, &found, &document),
        });
        self.verified(edited, &rest, <[Entry]>::is_empty)
    }

    /// Whether `text` is `original` with nothing but our entries added.
    pub(super) fn grew_from(&self, text: &str, original: &str) -> bool {
        let trace = || self.uninstalled(&self.installed(original)?);
        self.found(original).is_ok_and(|found| found.is_empty())
            && matches!((trace(), self.uninstalled(text)), (Ok(a), Ok(b)) if a == b)
    }

    fn is_complete(&self, found: &[Entry]) -> bool {
        found.len() == self.wanted.len()
            && self.wanted.iter().all(|wanted| found.iter().any(|it| wanted.is_met_by(it)))
    }

    fn parse(&self, text: &str) -> Result<Value, Refusal> {
        let text = text.strip_prefix(BOM).unwrap_or(text);
        let document = match self.format {
            Format::Json => json::parse(text, self.installer.client),
            Format::Toml => toml::parse(text),
            Format::Yaml => yaml::parse(text),
        };
        match document? {
            Value::Null => Ok(Map::new().into()),
            document @ Value::Object(_) => Ok(document),
            _ => Err(Refusal::Layout("it is not a map of settings".into())),
        }
    }

    fn verified(
        &self,
        edited: Option<String>,
        rest: &Value,
        is_done: impl Fn(&[Entry]) -> bool,
    ) -> Result<String, Refusal> {
        let is_sound = |text: &String| {
            let parts = self.parse(text).map(|document| self.installer.part(document));
            parts.is_ok_and(|(found, after)| is_done(&found) && after == *rest)
        };
        edited.filter(is_sound).ok_or_else(|| {
            let hint = match self.format {
                Format::Yaml => "write our sections in block style, once, and without anchors",
                Format::Json | Format::Toml => "see that no key is there twice",
            };
            Refusal::Layout(format!("it cannot be edited without changing other settings; {hint}"))
        })
    }
}

fn check_room(rest: &Value, entry: &Entry) -> Result<(), Refusal> {
    let Entry { section, key, .. } = entry;
    let reason = match (&rest[section], &rest[section][key]) {
        (Value::Null, _) | (Value::Object(_), Value::Null) => return Ok(()),
        (Value::Object(_), Value::Array(_)) if entry.is_hook() => return Ok(()),
        (Value::Object(_), _) if entry.is_hook() => format!("`{section}.{key}` is not a list"),
        (Value::Object(_), _) => format!("it has another server named {NAME}; rename or remove it"),
        _ => format!("`{section}` is not a map"),
    };
    Err(Refusal::Layout(reason))
}

/// Runs `edit` on the text without its byte order mark and its CRLFs, and puts them back.
fn in_plain_form(text: &str, edit: impl FnOnce(&str) -> Option<String>) -> Option<String> {
    let (bom, text) = text.strip_prefix(BOM).map_or(("", text), |rest| (BOM, rest));
    let crlfs = text.matches("\r\n").count();
    if crlfs == 0 || crlfs != text.matches('\n').count() {
        return Some(format!("{bom}{}", edit(text)?));
    }
    Some(format!("{bom}{}", edit(&text.replace("\r\n", "\n"))?.replace('\n', "\r\n")))
}
