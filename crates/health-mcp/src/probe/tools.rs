//! Collects the pages of a tool list, and notes what a model's API would refuse in it.

use std::collections::HashSet;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::Fault;
use crate::launch::digest;

const MAX_PAGES: usize = 1_000;
const MAX_TOOLS: usize = 10_000;
const MAX_FLAWS: usize = 20;
/// The protocol allows 128, but several models' APIs stop here.
const MAX_NAME_CHARS: usize = 64;
/// A longer name is not even kept.
const MAX_KEPT_NAME_BYTES: usize = 1_024;
const MAX_SCHEMA_BYTES: usize = 100 << 10;

#[derive(Debug, Default)]
pub(crate) struct Tools {
    /// Each once, in the server's order.
    pub(crate) names: Vec<String>,
    pub(crate) flaws: Vec<String>,
    known: HashSet<String>,
    cursors: HashSet<String>,
    entries: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    #[serde(borrow)]
    tools: Vec<&'a RawValue>,
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tool<'a> {
    name: String,
    #[serde(borrow)]
    input_schema: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Schema {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(rename = "properties")]
    _properties: Option<std::collections::HashMap<String, IgnoredAny>>,
    #[serde(rename = "required")]
    _required: Option<Vec<String>>,
}

impl Tools {
    /// Takes a `tools/list` result, and gives the cursor of the next page.
    pub(super) fn add_page(&mut self, result: &RawValue) -> Result<Option<String>, Fault> {
        let Page { tools, next_cursor } = serde_json::from_str(result.get()).map_err(|error| {
            let reason = error.to_string();
            let reason = reason.split(" at line ").next().unwrap_or_default();
            Fault::Protocol(format!("gave a malformed tool list: {reason}"))
        })?;
        if self.entries + tools.len() > MAX_TOOLS {
            return Err(Fault::Flood(format!("lists more than {MAX_TOOLS} tools")));
        }
        tools.into_iter().for_each(|tool| self.add(tool));
        match &next_cursor {
            Some(cursor) if !self.cursors.insert(digest(cursor)) => {
                Err(Fault::Flood("gave the same cursor twice, so its pages never end".into()))
            }
            Some(_) if self.cursors.len() >= MAX_PAGES => {
                Err(Fault::Flood(format!("has more than {MAX_PAGES} pages of tools")))
            }
            _ => Ok(next_cursor),
        }
    }

    fn add(&mut self, raw: &RawValue) {
        self.entries += 1;
        let tool =
            serde_json::from_str::<Tool>(raw.get()).ok().filter(|tool| !tool.name.is_empty());
        let Some(Tool { name, input_schema }) = tool else {
            return self.note(format!("tool number {} has no name", self.entries));
        };
        if name.len() > MAX_KEPT_NAME_BYTES {
            return self.note(format!("tool number {} has a name that is too long", self.entries));
        }
        if !self.known.insert(name.clone()) {
            return self.note(format!("`{name}` is a duplicate name"));
        }
        for flaw in name_flaw(&name).into_iter().chain(schema_flaw(input_schema)) {
            self.note(format!("`{name}` {flaw}"));
        }
        self.names.push(name);
    }

    fn note(&mut self, flaw: String) {
        if self.flaws.len() < MAX_FLAWS && !self.flaws.contains(&flaw) {
            self.flaws.push(flaw);
        }
    }
}

fn name_flaw(name: &str) -> Option<String> {
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c)) {
        return Some("has a name with other characters than A-Z a-z 0-9 _ - . /".into());
    }
    (name.len() > MAX_NAME_CHARS)
        .then(|| format!("has a name over {MAX_NAME_CHARS} characters long"))
}

fn schema_flaw(schema: Option<&RawValue>) -> Option<String> {
    let Some(schema) = schema.map(RawValue::get) else { return Some("has no inputSchema".into()) };
    if schema.len() > MAX_SCHEMA_BYTES {
        return Some(format!("has an inputSchema over {} KiB long", MAX_SCHEMA_BYTES >> 10));
    }
    match serde_json::from_str::<Schema>(schema) {
        Ok(Schema { kind: Some(kind), .. }) if kind == "object" => None,
        Ok(_) => Some(r#"has an inputSchema whose type is not "object""#.into()),
        Err(_) => Some("has a malformed inputSchema".into()),
    }
}
