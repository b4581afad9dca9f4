//! The one tool call that the user's settings may ask for.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::Fault;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    pub(crate) tool: String,
    pub(crate) arguments: serde_json::Map<String, Value>,
}

#[derive(Debug)]
pub(crate) struct Called {
    pub(crate) is_error: bool,
    /// The text parts of the answer, joined by line breaks.
    pub(crate) text: String,
    /// Its structured content, as JSON.
    pub(crate) structured: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    content: Option<Vec<Part>>,
    structured_content: Option<Box<RawValue>>,
    is_error: Option<bool>,
}

#[derive(Deserialize)]
struct Part {
    text: Option<String>,
    resource: Option<Box<Part>>,
}

impl Called {
    pub(super) fn read(result: &RawValue) -> Result<Self, Fault> {
        let reply = serde_json::from_str::<Reply>(result.get()).ok();
        let reply = reply.filter(|it| it.content.is_some() || it.structured_content.is_some());
        let reply =
            reply.ok_or_else(|| Fault::Protocol("gave a result with no `content`".into()))?;
        let parts = reply.content.into_iter().flatten();
        let texts = parts.filter_map(|part| part.text.or_else(|| part.resource?.text));
        Ok(Self {
            is_error: reply.is_error == Some(true),
            text: texts.collect::<Vec<_>>().join("\n"),
            structured: reply.structured_content.map(|json| json.get().into()),
        })
    }
}
