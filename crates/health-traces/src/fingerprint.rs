//! Hashes a tool call so that two calls are equal if only ids, times and counters differ.
//!
//! Arguments are read more strictly than results. An id or a date in the arguments usually names
//! what the call is about, and five calls about five things are no loop.

use std::hash::{DefaultHasher, Hash, Hasher};

/// Names of values that differ from call to call, in lower case and without `_` or `-`.
const PER_CALL_NAMES: [&str; 15] = [
    "callid",
    "correlationid",
    "counter",
    "currenttime",
    "idempotencykey",
    "nonce",
    "now",
    "reqid",
    "requestid",
    "spanid",
    "timestamp",
    "toolcallid",
    "traceid",
    "try",
    "ts",
];
/// The same for the starts of names, as in `retry_count`.
const PER_CALL_PREFIXES: [&str; 5] = ["attempt", "iteration", "retries", "retry", "tries"];
/// More starts of such names, in a result.
const RESULT_PREFIXES: [&str; 12] = [
    "call",
    "duration",
    "elapsed",
    "latency",
    "poll",
    "req",
    "responsetime",
    "seq",
    "time",
    "took",
    "uptime",
    "walltime",
];
const TIME_UNITS: [&str; 9] =
    ["ns", "us", "ms", "s", "sec", "secs", "second", "seconds", "milliseconds"];
const DAY_SECONDS: u64 = 86_400;

/// It may differ between releases, so it is never stored.
pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The hash of a call that ended at `unix_seconds`.
pub(crate) fn step(tool: &str, arguments: &str, result: &str, unix_seconds: u64) -> u32 {
    let arguments = hash_without(arguments, |word| is_per_call_name(word.before));
    let result = hash_without(result, |word| varies_in_result(word, unix_seconds));
    hash((tool, arguments, result)) as u32
}

/// A word that has a digit, with its neighbours.
struct Word<'a> {
    before: &'a str,
    text: &'a str,
    /// All the text that follows it.
    rest: &'a str,
}

fn hash_without(text: &str, varies: impl Fn(&Word<'_>) -> bool) -> u64 {
    let (bytes, mut hasher) = (text.as_bytes(), DefaultHasher::new());
    let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    let (mut at, mut hashed_to, mut before) = (0, 0, "");
    while let Some(byte) = bytes.get(at) {
        if !byte.is_ascii_alphanumeric() {
            // The `n` of an escaped line break does not begin a word.
            at += if *byte == b'\\' { 2 } else { 1 };
            continue;
        }
        let (start, mut has_digit) = (at, false);
        while let Some(byte) = bytes.get(at) {
            match byte {
                b'0'..=b'9' => has_digit = true,
                b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'-' => {}
                b'.' | b':' if is_digit(at - 1) && is_digit(at + 1) => {}
                _ => break,
            }
            at += 1;
        }
        let word = Word { before, text: &text[start..at], rest: &text[at..] };
        if has_digit && varies(&word) {
            hasher.write(&bytes[hashed_to..start]);
            hashed_to = at;
        }
        before = word.text;
    }
    hasher.write(&bytes[hashed_to..]);
    hasher.finish()
}

fn letters(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase())
}

fn starts_with_any(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| letters(name).take(prefix.len()).eq(prefix.bytes()))
}

fn is_per_call_name(name: &str) -> bool {
    PER_CALL_NAMES.iter().any(|known| letters(name).eq(known.bytes()))
        || starts_with_any(name, &PER_CALL_PREFIXES)
}

fn varies_in_result(word: &Word<'_>, unix_seconds: u64) -> bool {
    let Word { before, text, .. } = *word;
    let names_an_id = ["id", "pid"].iter().any(|name| before.eq_ignore_ascii_case(name))
        || ["_id", "-id", "Id", "ID"].iter().any(|end| before.ends_with(end));
    names_an_id
        || is_id(text)
        || is_time_of_day(text)
        || is_unix_time(text, unix_seconds)
        || is_time_taken(word)
        || is_per_call_name(before)
        // `requests_done` and `calls` count work, and not the calls of this tool.
        || (starts_with_any(before, &RESULT_PREFIXES) && !starts_with_any(before, &["calls", "requests"]))
}

/// A UUID, a hash, an address, or a prefixed id such as `req_8fQz`.
fn is_id(word: &str) -> bool {
    let has_letter = |text: &str| text.bytes().any(|byte| byte.is_ascii_alphabetic());
    let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let (prefix, tail) = word.split_once(['_', '-']).unwrap_or(("", word));
    let last = word.rsplit(['_', '-']).next().unwrap_or(word);
    let is_mixed = has_letter(last) && last.bytes().filter(u8::is_ascii_digit).count() >= 2;
    ["req", "request", "call", "trace", "attempt"].contains(&prefix)
        || (is_mixed && last.len() >= 12)
        || [word, tail].into_iter().any(|it| it.len() >= 8 && is_hex(it) && has_letter(it))
}

/// `10:30:00`, alone or within an ISO 8601 time.
fn is_time_of_day(word: &str) -> bool {
    let has_seconds = word.as_bytes().windows(4).any(|it| it[0] == b':' && it[3] == b':');
    has_seconds || (word.contains('T') && word.contains(':'))
}

/// Within a day of `now`, in seconds or any smaller unit.
fn is_unix_time(word: &str, now: u64) -> bool {
    let whole = word.split('.').next().unwrap_or(word);
    let seconds = whole.get(..10).filter(|_| [10, 13, 16, 19].contains(&whole.len()));
    seconds.and_then(|it| it.parse::<u64>().ok()).is_some_and(|it| it.abs_diff(now) < DAY_SECONDS)
}

/// As in `1 failed in 0.32s` or `gave up after 5003 ms`.
fn is_time_taken(word: &Word<'_>) -> bool {
    if !["in", "after", "for"].contains(&word.before) {
        return false;
    }
    let unit = match word.text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "" => word.rest.trim_start().split(|c: char| !c.is_ascii_alphabetic()).next(),
        unit => Some(unit),
    };
    unit.is_some_and(|unit| TIME_UNITS.contains(&unit))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const NOW: u64 = 1_798_379_228;

    /// Puts each of two values in place of `{}`, and says whether the calls are equal.
    fn are_equal(arguments: &str, result: &str, values: [&str; 2]) -> bool {
        let [a, b] = values
            .map(|it| step("t", &arguments.replace("{}", it), &result.replace("{}", it), NOW));
        a == b
    }

    #[test]
    fn ids_times_and_counters_do_not_tell_calls_apart() {
        let uuids =
            ["6bf1b6a9-8821-4b2a-990a-92f392ee4f8b", "d12258aa-f9f2-4a24-af72-fa8b6fc32d1e"];
        let times = ["2026-12-27T13:47:08.100Z", "2026-12-27T13:48:11.930Z"];
        for (result, values) in [
            ("no match ({})", uuids),
            ("no match at {}", times),
            ("[2026-12-27 {}] no match", ["13:47:08", "13:47:09"]),
            (r#"{"status": "pending", "checked": {}}"#, ["1798379228123", "1798379229456"]),
            (r#""{\"status\":\"down\",\"retryCount\":{}}""#, ["9", "10"]),
            (r"failed\nattempt {} of 20", ["1", "2"]),
            ("no match (call #{})", ["1", "2"]),
            ("no match, {}", ["req_8fQz", "req_011CXa9"]),
            ("ticket {} is open", ["msg_01XFDUDYJgAACzvnptvV", "msg_013Zva2CMHLNnXjNJJKq"]),
            (r#"{"job_id": {}, "state": "queued"}"#, ["17", "18"]),
            ("1 failed in {}", ["0.32s", "0.41s"]),
            ("gave up after {} ms", ["5003", "5011"]),
            ("<Page object at {}>", ["0x7f3a2c1d9e50", "0x7f3a2c1da010"]),
        ] {
            assert!(are_equal("", result, values), "{result}");
        }
        assert!(are_equal(r#"{"q": "x", "request_id": "{}"}"#, "none", uuids));
        assert!(are_equal(r#"{"q": "x", "timestamp": "{}"}"#, "none", times));
        assert!(are_equal(r#"{"q": "x", "attempt": {}}"#, "none", ["1", "2"]));
    }

    #[test]
    fn real_changes_do() {
        for (result, values) in [
            ("{}% done", ["40", "50"]),
            (r#"{"id": 7, "processed": {}, "total": 900}"#, ["100", "200"]),
            (r#"{"requests_done": {}}"#, ["100", "200"]),
            ("{} bytes so far", ["1200000000", "1300000000"]),
            ("{} seconds remaining", ["30", "20"]),
            ("found in {} files", ["3", "4"]),
            ("{} failed in 0.32s", ["3", "2"]),
            ("wrote {}", ["chapter_11_introduction", "chapter_12_introduction"]),
            ("at 13:47:08: {}", ["queued", "running"]),
        ] {
            assert!(!are_equal("", result, values), "{result}");
        }
        for (arguments, values) in [
            (r#"{"page": {}}"#, ["1", "2"]),
            (r#"{"id": "{}"}"#, ["6bf1b6a9-8821-4b2a", "d12258aa-f9f2-4a24"]),
            (r#"{"since": "{}"}"#, ["2026-12-26T00:00:00Z", "2026-12-27T00:00:00Z"]),
        ] {
            assert!(!are_equal(arguments, "ok", values), "{arguments}");
        }
    }

    proptest! {
        #![proptest_config(health_testkit::seeded(256))]

        #[test]
        fn any_text_is_hashed_and_its_plain_words_count(text in r"[\\é😀a1:._ T-]{0,40}") {
            let with = |word| step("t", &text, &format!("{text}  {word}"), NOW);
            prop_assert_ne!(with("up"), with("down"));
        }
    }
}
