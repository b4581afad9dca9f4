//! Takes a tool's arguments out of its error, which may quote them escaped, encoded or shortened.

use serde_json::Value;

/// A shorter argument is too likely to be an ordinary word of the error.
const SHORTEST_WHOLE: usize = 6;
/// The same for the start or the end of an argument.
const SHORTEST_PART: usize = 12;
const SHORTEST_PART_AT_ELLIPSIS: usize = 3;
/// Past either limit, the error's text is left out instead of being searched.
const MOST_BYTES: usize = 256 << 10;
const MOST_VALUES: usize = 256;

/// `text` with `…` in place of each value of `arguments`.
pub(crate) fn hide(text: &str, arguments: &str) -> String {
    let Some(values) = values(arguments) else {
        return text.split([':', ' ', '\n']).next().unwrap_or_default().into();
    };
    let plain = Reading { bytes: text.into(), offsets: (0..=text.len()).collect() };
    let unescaped = plain.decode(backslash_escape);
    // The second is for a `repr` of JSON.
    let twice = unescaped.as_ref().and_then(|once| once.decode(backslash_escape));
    let readings = [plain.decode(percent_escape), unescaped, twice, Some(plain)];
    let mut hidden = vec![false; text.len()];
    for reading in readings.iter().flatten() {
        values.iter().for_each(|value| reading.mark(value.as_bytes(), &mut hidden));
    }

    let (mut shown, mut was_hidden) = (String::new(), false);
    for (at, c) in text.char_indices() {
        let is_hidden = hidden[at..at + c.len_utf8()].contains(&true);
        if !(is_hidden && was_hidden) {
            shown.push(if is_hidden { '…' } else { c });
        }
        was_hidden = is_hidden;
    }
    shown
}

/// The strings and numbers to look for. `None` if that is too much.
fn values(arguments: &str) -> Option<Vec<String>> {
    (arguments.len() <= MOST_BYTES).then_some(())?;
    // What is not JSON is a bare string, or Python's `repr` of a dict.
    let quoted = || arguments.split('\'').skip(1).step_by(2).chain([arguments]).collect();
    let parsed = serde_json::from_str(arguments).unwrap_or_else(|_| quoted());
    let (mut pending, mut values) = (vec![parsed], Vec::new());
    while let Some(value) = pending.pop() {
        match value {
            Value::String(value) => values.push(value),
            Value::Number(number) => values.push(number.to_string()),
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => pending.extend(fields.into_values()),
            Value::Null | Value::Bool(_) => {}
        }
    }
    values.retain(|value| value.len() >= SHORTEST_WHOLE);
    values.sort_unstable();
    values.dedup();
    (values.len() <= MOST_VALUES).then_some(values)
}

/// The error's text with some escapes decoded.
struct Reading {
    bytes: Vec<u8>,
    /// Where in the text each byte came from, and then the text's length.
    offsets: Vec<usize>,
}

/// Decodes the escape at the start of a text onto a buffer, and returns how long it was.
type Escape = fn(&[u8], &mut Vec<u8>) -> Option<usize>;

impl Reading {
    /// `None` if there is no such escape.
    fn decode(&self, escape: Escape) -> Option<Self> {
        let (mut bytes, mut offsets, mut at) = (Vec::new(), Vec::new(), 0);
        while let Some(&byte) = self.bytes.get(at) {
            let length = escape(&self.bytes[at..], &mut bytes).unwrap_or_else(|| {
                bytes.push(byte);
                1
            });
            offsets.resize(bytes.len(), self.offsets[at]);
            at += length;
        }
        offsets.extend(self.offsets.last());
        (bytes != self.bytes).then_some(Self { bytes, offsets })
    }

    /// Marks where the text has `value`, its start or its end.
    fn mark(&self, value: &[u8], hidden: &mut [bool]) {
        const ELLIPSES: [&[u8]; 2] = [b"...", "…".as_bytes()];
        let Self { bytes, offsets } = self;
        let is_quote = |length: usize, is_at_ellipsis: &dyn Fn() -> bool| {
            length >= SHORTEST_PART.min(value.len())
                || (length >= SHORTEST_PART_AT_ELLIPSIS && is_at_ellipsis())
        };
        let mut start = 0;
        while start < bytes.len() {
            let end = start + common(bytes[start..].iter(), value.iter());
            if is_quote(end - start, &|| ELLIPSES.iter().any(|it| bytes[end..].starts_with(it))) {
                hidden[offsets[start]..offsets[end]].fill(true);
                start = end;
            } else {
                start += 1;
            }
        }
        let mut end = bytes.len();
        while end > 0 {
            let start = end - common(bytes[..end].iter().rev(), value.iter().rev());
            if is_quote(end - start, &|| ELLIPSES.iter().any(|it| bytes[..start].ends_with(it))) {
                hidden[offsets[start]..offsets[end]].fill(true);
                end = start;
            } else {
                end -= 1;
            }
        }
    }
}

/// How many bytes agree. A URL's query has `+` for a space.
fn common<'a>(text: impl Iterator<Item = &'a u8>, value: impl Iterator<Item = &'a u8>) -> usize {
    text.zip(value).take_while(|&(&a, &b)| a == b || (a, b) == (b'+', b' ')).count()
}

fn percent_escape(text: &[u8], decoded: &mut Vec<u8>) -> Option<usize> {
    decoded.push(hex(text.strip_prefix(b"%")?, 2)?.try_into().ok()?);
    Some(3)
}

/// Those of Python, JavaScript and JSON.
fn backslash_escape(text: &[u8], decoded: &mut Vec<u8>) -> Option<usize> {
    let (letter, digits) = text.strip_prefix(b"\\")?.split_first()?;
    let (code, length) = match letter {
        b'n' => ('\n'.into(), 2),
        b'r' => ('\r'.into(), 2),
        b't' => ('\t'.into(), 2),
        b'\\' | b'\'' | b'"' | b'/' => ((*letter).into(), 2),
        b'x' => (hex(digits, 2)?, 4),
        b'U' => (hex(digits, 8)?, 10),
        b'u' => match hex(digits, 4)? {
            high @ 0xD800..0xDC00 => {
                let low = hex(digits[4..].strip_prefix(b"\\u")?, 4)?;
                (0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF), 12)
            }
            code => (code, 6),
        },
        _ => return None,
    };
    decoded.extend(char::from_u32(code)?.encode_utf8(&mut [0; 4]).bytes());
    Some(length)
}

fn hex(text: &[u8], digits: usize) -> Option<u32> {
    let push = |number: u32, digit: &u8| Some(number * 16 + char::from(*digit).to_digit(16)?);
    text.get(..digits)?.iter().try_fold(0, push)
}
