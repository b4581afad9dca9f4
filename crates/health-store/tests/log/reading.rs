//! Lines that others wrote, damage, and search.

use health_store::{Cursor, Query, StoreError};
use health_testkit::seeded;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{Log, messages, python_line};

#[test]
fn unknown_fields_are_kept_and_secrets_are_not() {
    let mut line: Value = serde_json::from_str(&python_line("key sk-ant-api03-abcdef")).unwrap();
    line["severity"] = json!("critical");
    line["session"] = json!({"user": 7, "token": "abc"});
    let log = Log::holding(line.to_string());

    line["message"] = json!("key [REDACTED]");
    line["session"]["token"] = json!("[REDACTED]");
    assert_eq!(json!(log.all().entries), json!([line]));
    assert!(log.search("api03-abc").is_empty(), "a search must not confirm a guess");
}

#[test]
fn what_python_writes_and_json_forbids_is_read() {
    let line = python_line(r"NaN \udc80 \ud83d\udd11 \\ud800")
        .replace("{}", r#"{"loss": NaN, "range": [-Infinity, Infinity, -1]}"#);
    let page = Log::holding(line + r#"{"message": 404, "traceback": null, "context": [1]}"#).all();

    assert_eq!(page.damaged, 0);
    assert_eq!(messages(&page.entries), ["404", "NaN \u{fffd} 🔑 \\ud800"]);
    assert_eq!(json!(page.entries[0].context), json!({"value": [1]}));
    assert_eq!((page.entries[0].id.len(), &*page.entries[0].source), (12, "unknown"));
    assert_eq!(page.entries[1].context["range"], json!(["-Infinity", "Infinity", -1]));
}

#[test]
fn a_file_as_an_editor_saves_it_reads_the_same() {
    let clean = python_line("one") + &python_line("two");
    let saved = format!("\u{feff}{}", clean.replace('\n', " \r\n\r\n").trim_end());
    assert_eq!(Log::holding(saved).all(), Log::holding(clean).all());
}

#[test]
fn other_spellings_of_a_time_give_the_same_entry() {
    let at = |time: &str| Log::holding(format!(r#"{{"id":"a","timestamp":{time},"message":""}}"#));
    let time = "2026-03-15T10:30:00Z".parse().unwrap();
    for spelling in [
        r#""2026-03-15T10:30:00Z""#,
        r#""2026-03-15T05:30:00-05:00""#,
        r#""2026-03-15T11:30:00+0100""#,
        r#""2026-03-15 10:30:00,000""#,
        r#""2026/03/15 10:30:00 UTC""#,
        r#""2026-03-15T10:30""#,
        r#""20260315T103000Z""#,
        r#""Sun, 15 Mar 2026 10:30:00 GMT""#,
        "1773570600.0",
        "1773570600000",
    ] {
        let found = at(spelling).store.read(&Query::new().since(time)).unwrap().entries;
        let times: Vec<_> = found.iter().map(|entry| &entry.timestamp).collect();
        assert_eq!(times, ["2026-03-15T10:30:00.000000+00:00"], "{spelling}");
    }
    assert_eq!(at(r#""teatime""#).all().entries[0].timestamp, "teatime");
}

#[test]
fn since_looks_past_a_clock_that_jumped_back_and_behind_a_torn_line() {
    let old = python_line("old").replace("2026", "2020");
    let log = Log::holding(python_line("a") + &old + &old[..90] + &python_line("b") + &old);
    let since = |time: &str| log.store.read(&Query::new().since(time.parse().unwrap())).unwrap();
    assert_eq!(messages(&since("2026-03-15T10:30:00.123Z").entries), ["b", "a"]);
    assert!(since("2026-03-15T10:30:00.124Z").entries.is_empty());
}

#[test]
fn a_line_torn_anywhere_costs_only_itself() {
    let torn = python_line("torn").replace("{}", r#"{"job": {"id": "j", "message": "inner"}}"#);
    for length in 1..torn.len() - 1 {
        let log = Log::holding(python_line("first") + &torn[..length]);
        log.record(["ours"]);
        log.append(0, &torn[..length]);
        log.append(0, python_line(r"python's \udc80"));

        let page = log.all();
        assert_eq!(messages(&page.entries), ["python's \u{fffd}", "ours", "first"], "{length}");
        assert_eq!(page.damaged, 2);
        assert!(log.sandbox.read(log.file(0)).contains("\n{\"id\":\""), "ours starts a line");
    }
}

#[test]
fn a_lost_line_feed_costs_nothing() {
    let page = Log::holding(python_line("one").trim_end().to_owned() + &python_line("two")).all();
    assert_eq!((messages(&page.entries), page.damaged), (vec!["two", "one"], 0));
}

#[test]
fn a_long_line_is_cut_and_a_huge_one_is_passed_over() {
    let (long, huge) = (python_line(&"x".repeat(300_000)), "y".repeat(9 << 20));
    let log = Log::holding([&huge, "\n", &python_line("a"), &huge, "\n", &long, &huge].concat());
    log.record(["z"]);

    let mut page = log.all();
    let lengths: Vec<_> = page.entries.iter().map(|entry| entry.message.len()).collect();
    assert_eq!((lengths, page.damaged), (vec![1, 16_363, 1], 3));
    let forwards = log.store.read_after(&Cursor::default(), &Query::new()).unwrap();
    page.entries.reverse();
    assert_eq!((forwards.entries, forwards.damaged), (page.entries, 3));
}

#[test]
fn search_is_over_the_decoded_text_in_any_case() {
    let line = python_line(r#"\u00c9chec: \"C:\\tmp\" \u003cΟΔΟΣ\u003E a\/b\nnext"#)
        .replace(r#""traceback": """#, r#""traceback": "KeyError (x+)""#)
        .replace("{}", r#"{"job": "hidden"}"#);
    let log = Log::holding(line + &python_line("other").replace("app", "cron"));
    for text in ["échec", r#""c:\TMP""#, "<οδος>", "A/B\nN", "keyerror (X+)", "APP"] {
        assert_eq!(log.search(text).len(), 1, "{text}");
    }
    for text in ["u00c9", "hidden", "severity", r"\n", "echec", "a.b"] {
        assert_eq!(log.search(text).len(), 0, "{text}");
    }
}

#[test]
fn the_search_text_has_a_limit() {
    let log = Log::holding(python_line(&"θ".repeat(1_000)));
    assert_eq!(log.search(&"Θ".repeat(1_000)).len(), 1);
    let refused = log.store.read(&Query::new().search("θ".repeat(1_001)));
    assert!(matches!(refused, Err(StoreError::SearchTooLong)));
}

fn damage() -> impl Strategy<Value = Vec<u8>> {
    let scraps = r#"(\{"id":|"timestamp":|"|\\|\\ud83d|\\u|NaN|-|é|\{|\}|\[|,| |\x00){1,30}"#;
    let scraps = proptest::string::string_regex(scraps).unwrap().prop_map(String::into_bytes);
    prop_oneof![any::<Vec<u8>>(), scraps]
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_damage_leaves_its_neighbours_whole(damage in damage()) {
        let log = Log::holding(python_line("before"));
        log.append(0, damage);
        log.append(0, python_line("after"));
        let page = log.all();
        prop_assert_eq!(messages(&page.entries), ["after", "before"]);
    }

    #[test]
    fn each_spelling_of_a_time_is_read_as_that_time(
        seconds in 1_000_000_000..4_000_000_000i64,
        quarters in -48..56,
        layout in prop::sample::select(vec![
            "%+", "%a, %d %b %Y %T %z", "%s", "%s000", "%Y/%m/%d %T,000 %z", "%Y%m%dT%H%M%S%z",
        ]),
    ) {
        let time = chrono::DateTime::from_timestamp(seconds, 0).unwrap();
        let zoned = time.with_timezone(&chrono::FixedOffset::east_opt(quarters * 900).unwrap());
        let line = json!({"message": "m", "timestamp": zoned.format(layout).to_string()});
        prop_assert_eq!(Log::holding(format!("{line}\n")).all().entries[0].time(), Some(time));
    }

    #[test]
    fn any_part_of_a_message_finds_it(parts in ["(?s).{0,5}", "(?s).{1,8}", "(?s).{0,5}"]) {
        let log = Log::holding(format!("{}\n", json!({"message": parts.concat()})));
        log.record([parts.concat()]);
        prop_assert_eq!(log.search(&parts[1].to_ascii_uppercase()).len(), 2);
    }

    #[test]
    fn lines_of_any_length_come_newest_first(
        lengths in prop::collection::vec(0..16_000usize, 0..30),
        limit in 0..40usize,
    ) {
        let written: Vec<_> = lengths.iter().map(|length| "x".repeat(*length)).collect();
        let log = Log::holding(written.iter().map(|text| python_line(text)).collect::<String>());
        let found = log.store.read(&Query::new().limit(limit)).unwrap().entries;
        prop_assert!(found.iter().map(|e| &e.message).eq(written.iter().rev().take(limit)));
    }
}
