//! What repeats of one error have in common: their words, without ids, counts and times.
//! The numbers that tell one fault from another are kept: HTTP statuses, exit codes and ports.

use std::{cell::LazyCell, net::Ipv4Addr};

use health_core::support::digest::Digest;

use crate::ErrorEntry;

/// Words that belong to a date or a quantity.
const CALENDAR: &str = "mon tue wed thu fri sat sun jan feb mar apr may jun jul aug sep oct nov dec \
    monday tuesday wednesday thursday friday saturday sunday january february march april june \
    july august september october november december am pm";
const UNITS: &str = "ms s sec secs second seconds min mins minute minutes h hour hours day days \
    b kb mb gb kib mib gib byte bytes token tokens time times attempt attempts retry retries item \
    items row rows";
/// Words that show a number from 400 to 599 to be an HTTP status, or not to be one.
const BEFORE_STATUS: &str = "http https status code error exception returned got received \
    responded response answered with";
const AFTER_STATUS: &str = "bad unauthorized payment forbidden not method conflict gone payload \
    unprocessable too internal service gateway overloaded client server error response status from";
const BEFORE_NUMBER: &str = "id pid port line column row count size length job task attempt";
/// Words that stand right before an exit code, and words that show it to be one.
const BEFORE_EXIT_CODE: &str = "code status with exit exited exitcode returncode signal errno";
const ABOUT_EXIT: &str = "exit exited exits exitcode return returncode signal errno";
/// Parts of words that show `name:1234` to be an address, and not a place in a source file.
const ABOUT_NETWORK: [&str; 8] =
    ["conn", "dial", "listen", "bind", "addr", "reach", "refused", "://"];
const SOURCE_FILES: &str = "py js mjs cjs ts tsx jsx rs go java kt rb php c cc cpp h sh ex exs";
/// From here on, the system picks a new port for each connection.
const FIRST_EPHEMERAL_PORT: u16 = 32_768;
const CONTEXT_KEYS: [&str; 5] = ["status", "status_code", "http_status", "exit_code", "port"];

impl ErrorEntry {
    /// Twelve hex digits that repeats of this error share, whatever their ids, counts and times.
    pub fn fingerprint(&self) -> String {
        of(self).short()
    }
}

/// The source, the message, the line of the traceback that names the exception, and the context's codes.
pub(crate) fn of(entry: &ErrorEntry) -> Digest {
    let cause = entry.traceback.trim_end().lines().next_back().unwrap_or_default();
    let mut digest = Digest::EMPTY;
    for text in [&entry.source, &entry.message, cause] {
        digest = lasting_words(text).fold(digest, |all, word| all.with(word).with(" ")).with("\n");
    }
    let codes = CONTEXT_KEYS.iter().filter_map(|&key| entry.context.get(key)?.as_i64());
    codes.fold(digest, |digest, code| digest.with(code.to_string()))
}

struct Word<'a> {
    /// The spaces and punctuation before it.
    gap: &'a str,
    text: &'a str,
}

fn lasting_words(text: &str) -> impl Iterator<Item = &str> {
    let words = words(text);
    let is_about_network = LazyCell::new(move || {
        let text = text.to_ascii_lowercase();
        ABOUT_NETWORK.iter().any(|cue| text.contains(cue))
    });
    (0..words.len()).filter_map(move |index| {
        let (before, word, after) = (&words[..index], &words[index], words.get(index + 1));
        if has_digit(word.text) {
            if is_status(before, word, after) || is_exit_code(before, word) {
                return Some(word.text);
            }
            return port(before, word, || *is_about_network).or_else(|| stem(word.text));
        }
        let follows_number = before.last().is_some_and(|word| has_digit(word.text));
        let is_by_number =
            follows_number || words[index..].iter().take(3).any(|w| has_digit(w.text));
        let varies = (word.text.len() >= 8 && is_hex(word.text))
            || (follows_number && is_in(UNITS, word.text))
            || (is_by_number && is_in(CALENDAR, word.text));
        (!varies).then_some(word.text)
    })
}

/// A word is ASCII letters, digits, `-` and `_`, with `.`, `:` and `,` between digits; or else a
/// run of other characters, since not every script puts spaces around a number.
fn words(text: &str) -> Vec<Word<'_>> {
    let bytes = text.as_bytes();
    let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    let (mut words, mut end) = (Vec::new(), 0);
    while let Some(start) =
        (end..bytes.len()).find(|&at| bytes[at].is_ascii_alphanumeric() || !bytes[at].is_ascii())
    {
        let continues = |at: usize| match bytes[at] {
            byte if !bytes[start].is_ascii() => !byte.is_ascii(),
            b'.' | b':' | b',' => is_digit(at - 1) && is_digit(at + 1),
            byte => byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'),
        };
        let gap = &text[end..start];
        end = (start..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len());
        words.push(Word { gap, text: &text[start..end] });
    }
    words
}

fn is_status(before: &[Word], word: &Word, after: Option<&Word>) -> bool {
    if word.text.len() != 3 || !matches!(word.text.parse(), Ok(400..600)) {
        return false;
    }
    // Passes over the version in `HTTP/1.1 401`.
    let previous = before.iter().rev().take(2).find(|word| !has_digit(word.text));
    let previous = previous.map(|word| word.text.to_ascii_lowercase()).unwrap_or_default();
    let next = after.map_or("", |word| word.text);
    let last_part = previous.rsplit(['_', '-']).next().unwrap_or_default();
    let is_set_off = before.is_empty() || word.gap.contains(['(', '[']) || word.gap.contains(": ");
    let is_announced = BEFORE_STATUS.split(' ').any(|cue| previous.ends_with(cue));
    let is_quantity = after.is_some_and(|word| word.gap == " ") && is_in(UNITS, next);
    (is_set_off || is_announced || is_in(AFTER_STATUS, next))
        && !is_in(BEFORE_NUMBER, last_part)
        && !is_quantity
}

/// The number in `exited with code 137`, `exit_code=2` or `signal 9`.
fn is_exit_code(before: &[Word], word: &Word) -> bool {
    let parts = || before.iter().rev().flat_map(|word| word.text.rsplit(['_', '-']));
    word.text.parse::<u8>().is_ok()
        && parts().next().is_some_and(|part| is_in(BEFORE_EXIT_CODE, part))
        && parts().take(4).any(|part| is_in(ABOUT_EXIT, part))
}

/// The port in `port 5432`, `10.0.0.1:443`, `('::1', 8000)` or `cannot connect to db:5432`.
fn port<'a>(
    before: &[Word],
    word: &Word<'a>,
    is_about_network: impl Fn() -> bool,
) -> Option<&'a str> {
    let (host, digits) = word.text.rsplit_once(':').unwrap_or(("", word.text));
    digits.parse::<u16>().ok().filter(|&port| port < FIRST_EPHEMERAL_PORT)?;
    let previous = before.last().map_or("", |word| word.text);
    let is_host = |name: &str| name == "localhost" || name.parse::<Ipv4Addr>().is_ok();
    let is_network_name = |name: &str| {
        name.starts_with(char::is_alphabetic) && !is_in(SOURCE_FILES, name) && is_about_network()
    };
    let is_port = match (host, word.gap) {
        (_, gap) if gap.ends_with("::") || gap.ends_with("]:") => true,
        ("", ":") => is_host(previous) || is_network_name(previous) || is_in("port", previous),
        ("", "', ") => is_host(previous) || before.last().is_some_and(|it| it.gap.ends_with("::")),
        ("", _) => previous.rsplit('_').next().is_some_and(|part| is_in("port", part)),
        _ => is_host(host) || is_network_name(host),
    };
    is_port.then_some(digits)
}

/// The name in `worker-7`, `gpt-4o` or `req_011CX`.
fn stem(word: &str) -> Option<&str> {
    let first = word.split(['-', '_']).next()?;
    (!has_digit(first) && !is_hex(first)).then_some(first)
}

fn has_digit(word: &str) -> bool {
    word.bytes().any(|byte| byte.is_ascii_digit())
}

fn is_hex(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

fn is_in(list: &str, word: &str) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|w| w.eq_ignore_ascii_case(word.as_bytes()))
}
