//! Finds the records in a protobuf export, and decodes each by itself.

use opentelemetry_proto::tonic::resource::v1::Resource;
use prost::encoding::decode_varint;

use super::format::{DecodeError, Item, Record};
use crate::attributes::{Attributes, EncodedAttribute};

/// The field numbers of the three enclosing messages, which traces and logs share.
const RESOURCE_GROUPS: u64 = 1;
const RESOURCE: u64 = 1;
const SCOPE_GROUPS: u64 = 2;
const RECORDS: u64 = 2;
/// The field numbers of an attribute.
const KEY: u64 = 1;
const VALUE: u64 = 2;

/// The most that is kept of a record's events, links or body.
const NESTED_BYTES: usize = 1 << 20;
const MAX_ATTRIBUTES: usize = 100_000;

pub(super) fn read<R: Record>(
    body: &[u8],
    mut visit: impl FnMut(Item<'_, R>) -> Result<(), DecodeError>,
) -> Result<(), DecodeError> {
    // They are reused, so that a usual span needs no allocation.
    let (mut record, mut attributes) = (R::default(), Vec::new());
    for group in messages(body, RESOURCE_GROUPS) {
        let group = group?;
        decode(first(group, RESOURCE)?, &mut Resource::default(), &mut attributes)?;
        visit(Item::Resource(Attributes::Encoded(&attributes)))?;
        for scope in messages(group, SCOPE_GROUPS) {
            for bytes in messages(scope?, RECORDS) {
                decode(bytes?, &mut record, &mut attributes)?;
                visit(Item::Record(&record, Attributes::Encoded(&attributes)))?;
            }
        }
    }
    Ok(())
}

/// Decodes all of a record but its attributes, which are only listed.
fn decode<'a, R: Record>(
    mut bytes: &'a [u8],
    record: &mut R,
    attributes: &mut Vec<EncodedAttribute<'a>>,
) -> Result<(), DecodeError> {
    record.clear();
    attributes.clear();
    let mut room = NESTED_BYTES;
    while !bytes.is_empty() {
        let field = Field::take(&mut bytes).ok_or_else(malformed)?;
        if field.number == R::ATTRIBUTES {
            if attributes.len() < MAX_ATTRIBUTES {
                attributes.push(field.message.and_then(attribute).ok_or_else(malformed)?);
            }
            continue;
        }
        if R::NESTED_FIELDS.contains(&field.number) {
            let Some(left) = room.checked_sub(field.whole.len()) else { continue };
            room = left;
        }
        record.merge(field.whole).map_err(|error| DecodeError::Invalid(error.to_string()))?;
    }
    Ok(())
}

/// `None` if it is malformed.
fn attribute(mut bytes: &[u8]) -> Option<EncodedAttribute<'_>> {
    let (mut key, mut value): EncodedAttribute<'_> = (&[], &[]);
    while !bytes.is_empty() {
        let field = Field::take(&mut bytes)?;
        match field.number {
            KEY => key = field.message?,
            VALUE => value = field.message?,
            _ => {}
        }
    }
    Some((key, value))
}

/// Empty if there is none, as protobuf leaves out what is empty.
fn first(bytes: &[u8], number: u64) -> Result<&[u8], DecodeError> {
    messages(bytes, number).next().unwrap_or(Ok(&[]))
}

/// The nested messages under one field number.
fn messages(mut bytes: &[u8], number: u64) -> impl Iterator<Item = Result<&[u8], DecodeError>> {
    std::iter::from_fn(move || {
        while !bytes.is_empty() {
            match Field::take(&mut bytes) {
                Some(field) if field.number != number => {}
                field => return Some(field.and_then(|it| it.message).ok_or_else(malformed)),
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
    /// `None` if it is malformed.
    #[inline(always)]
    fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let all = *bytes;
        let mut varint = || decode_varint(bytes).ok();
        let key = varint()?;
        let (number, wire_type) = (key >> 3, key & 7);
        let length = match wire_type {
            _ if number == 0 => return None,
            0 => varint().map(|_| 0)?,
            1 => 8,
            2 => varint()?,
            5 => 4,
            _ => return None,
        };
        let content = bytes.split_off(..usize::try_from(length).ok()?)?;
        let whole = &all[..all.len() - bytes.len()];
        Some(Self { number, whole, message: (wire_type == 2).then_some(content) })
    }
}

fn malformed() -> DecodeError {
    DecodeError::Invalid("it is cut short, or is not protobuf".into())
}
