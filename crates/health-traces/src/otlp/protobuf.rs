//! Finds the records in a protobuf export, and decodes each by itself.

use opentelemetry_proto::tonic::resource::v1::Resource;
use prost::encoding::decode_varint;

use super::format::{DecodeError, Item, Record};

/// The field numbers of the three enclosing messages, which traces and logs share.
const RESOURCE_GROUPS: u64 = 1;
const RESOURCE: u64 = 1;
const SCOPE_GROUPS: u64 = 2;
const RECORDS: u64 = 2;

/// A record that is larger keeps only this much of its attributes and events.
const RECORD_BYTES: usize = 1 << 20;
/// And it keeps none that is larger than this. Those are prompts and images.
const NESTED_FIELD_BYTES: usize = 64 << 10;

pub(super) fn read<R: Record>(
    body: &[u8],
    mut visit: impl FnMut(Item<R>) -> Result<(), DecodeError>,
) -> Result<(), DecodeError> {
    for group in messages(body, RESOURCE_GROUPS) {
        let group = group?;
        let resource = messages(group, RESOURCE).next().transpose()?.unwrap_or_default();
        visit(Item::Resource(decode::<Resource>(resource)?))?;
        for scope in messages(group, SCOPE_GROUPS) {
            for record in messages(scope?, RECORDS) {
                visit(Item::Record(decode(record?)?))?;
            }
        }
    }
    Ok(())
}

fn decode<R: Record>(mut bytes: &[u8]) -> Result<R, DecodeError> {
    let invalid = |error: prost::DecodeError| DecodeError::Invalid(error.to_string());
    if bytes.len() <= RECORD_BYTES {
        return R::decode(bytes).map_err(invalid);
    }
    let (mut record, mut room) = (R::default(), RECORD_BYTES);
    while !bytes.is_empty() {
        let field = Field::take(&mut bytes)?;
        if R::NESTED_FIELDS.contains(&field.number) {
            if field.whole.len() > room.min(NESTED_FIELD_BYTES) {
                continue;
            }
            room -= field.whole.len();
        }
        record.merge(field.whole).map_err(invalid)?;
    }
    Ok(record)
}

/// The nested messages under one field number.
fn messages(mut bytes: &[u8], number: u64) -> impl Iterator<Item = Result<&[u8], DecodeError>> {
    std::iter::from_fn(move || {
        while !bytes.is_empty() {
            match Field::take(&mut bytes) {
                Ok(field) if field.number != number => {}
                field => return Some(field.and_then(|it| it.message.ok_or_else(malformed))),
            }
        }
        None
    })
}

struct Field<'a> {
    number: u64,
    /// With its key and its length.
    whole: &'a [u8],
    /// Its content, if it is of the type that has a length.
    message: Option<&'a [u8]>,
}

impl<'a> Field<'a> {
    fn take(bytes: &mut &'a [u8]) -> Result<Self, DecodeError> {
        let all = *bytes;
        let mut varint = || decode_varint(bytes).map_err(|_| malformed());
        let key = varint()?;
        let (number, wire_type) = (key >> 3, key & 7);
        let length = match wire_type {
            _ if number == 0 => return Err(malformed()),
            0 => varint().map(|_| 0)?,
            1 => 8,
            2 => varint()?,
            5 => 4,
            _ => return Err(malformed()),
        };
        let length = usize::try_from(length).map_err(|_| malformed())?;
        let content = bytes.split_off(..length).ok_or_else(malformed)?;
        let whole = &all[..all.len() - bytes.len()];
        Ok(Self { number, whole, message: (wire_type == 2).then_some(content) })
    }
}

fn malformed() -> DecodeError {
    DecodeError::Invalid("it is cut short, or is not protobuf".into())
}
