//! Finds the records in a JSON export, and decodes each by itself.

use std::fmt;

use opentelemetry_proto::tonic::resource::v1::Resource;
use serde::{
    Deserialize, Deserializer,
    de::{Error, SeqAccess, Visitor},
};
use serde_json::{error::Category, value::RawValue};

use super::format::{DecodeError, Item, Record};
use crate::attributes::Attributes;

/// A record that is larger is passed over.
const RECORD_BYTES: usize = 2 << 20;

/// Any of the three enclosing objects, of traces or of logs.
#[derive(Deserialize)]
struct Group<'a> {
    #[serde(borrow)]
    resource: Option<&'a RawValue>,
    #[serde(borrow, rename = "resourceSpans", alias = "scopeSpans", alias = "spans")]
    #[serde(alias = "resourceLogs", alias = "scopeLogs", alias = "logRecords")]
    items: Option<&'a RawValue>,
}

pub(super) fn read<R: Record>(
    body: &[u8],
    mut visit: impl FnMut(Item<'_, R>) -> Result<(), DecodeError>,
) -> Result<(), DecodeError> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
    match body {
        [] => return Ok(()),
        [b'{', ..] => {}
        _ => return Err(DecodeError::Invalid("it is not a JSON object".into())),
    }
    let export: Group<'_> = serde_json::from_slice(body).map_err(invalid)?;
    for_each(export.items, |group| {
        let group: Group<'_> = parse(group)?;
        let resource = group.resource.filter(|it| it.get().len() <= RECORD_BYTES);
        let resource = resource.map(parse::<Resource>).transpose()?.unwrap_or_default();
        visit(Item::Resource(Attributes::Decoded(resource.attributes())))?;
        for_each(group.items, |scope| {
            for_each(parse::<Group<'_>>(scope)?.items, |record| match record.get().len() {
                ..=RECORD_BYTES => {
                    let record: R = parse(record)?;
                    visit(Item::Record(&record, Attributes::Decoded(record.attributes())))
                }
                _ => visit(Item::TooLarge),
            })
        })
    })
}

fn parse<'a, T: Deserialize<'a>>(json: &'a RawValue) -> Result<T, DecodeError> {
    serde_json::from_str(json.get()).map_err(invalid)
}

/// The parser's own message can quote a value.
fn invalid(error: serde_json::Error) -> DecodeError {
    DecodeError::Invalid(match error.classify() {
        Category::Data => "a field is missing or of the wrong type, or an id is not in hex".into(),
        _ => error.to_string(),
    })
}

/// Goes through an array without collecting it.
fn for_each<'a>(
    array: Option<&'a RawValue>,
    mut visit: impl FnMut(&'a RawValue) -> Result<(), DecodeError>,
) -> Result<(), DecodeError> {
    let Some(array) = array else { return Ok(()) };
    let mut outcome = Ok(());
    let read = array.deserialize_seq(Elements(|element| {
        outcome = visit(element);
        outcome.is_ok()
    }));
    outcome.and(read.map_err(invalid))
}

/// Calls its function for each element, until that returns false.
struct Elements<F>(F);

impl<'de, F: FnMut(&'de RawValue) -> bool> Visitor<'de> for Elements<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut array: A) -> Result<(), A::Error> {
        while let Some(element) = array.next_element()? {
            if !(self.0)(element) {
                return Err(A::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}
