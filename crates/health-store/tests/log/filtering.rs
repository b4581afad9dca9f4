//! Which entries a query picks, and its pages.

use chrono::{DateTime, Utc};
use health_store::{Query, parse_time_or_age};
use serde_json::json;

use crate::{Log, messages};

fn time(text: &str) -> DateTime<Utc> {
    text.parse().unwrap()
}

fn night() -> Log {
    let lines = [
        ("2026-03-14T21:59:59.900000+00:00", "db", "error", "Job 1: connection refused"),
        ("2026-03-14T22:00:00+00:00", "llm", "warning", "Refused the connection"),
        ("2026-03-15T03:00:00+02:00", "db", "ERROR", "Job 2: connection refused"),
        ("2026-03-15T06:00:00.250000+00:00", "db2", "info", "Connected"),
        ("some time", "db", "error", "Job 3: connection refused"),
    ];
    let lines = lines.map(|(timestamp, source, severity, message)| {
        let rest = json!({"source": source, "severity": severity, "message": message}).to_string();
        format!("{{\"id\":\"1\",\"timestamp\":\"{timestamp}\",{}\n", &rest[1..])
    });
    Log::holding(lines.concat())
}

#[test]
fn every_word_must_be_found_and_quotes_keep_words_together() {
    let log = night();
    for (text, count) in [
        ("refused connection", 4),
        ("  refused ", 4),
        ("llm refused", 1),
        (r#""connection refused""#, 3),
        (r#"2 "connection ref"#, 1),
        ("refused missing", 0),
        (" ", 5),
    ] {
        assert_eq!(log.search(text).len(), count, "{text}");
    }
}

#[test]
fn each_filter_narrows_the_entries() {
    let log = night();
    let read = |query: Query| log.store.read(&query).unwrap().entries;
    let from_ten = || Query::new().since(time("2026-03-14T22:00:00Z"));
    let within = read(from_ten().until(time("2026-03-15T06:00:00.25Z")));
    assert_eq!(messages(&within), ["Job 2: connection refused", "Refused the connection"]);
    assert_eq!(read(from_ten().until(time("2026-03-15T06:00:00.26Z"))).len(), 3);
    assert_eq!(read(Query::new().source("db")).len(), 3);
    assert_eq!(read(Query::new().severity("error")).len(), 3);

    for group in log.store.group(&Query::new()).unwrap().groups {
        assert_eq!(read(Query::new().fingerprint(group.fingerprint)).len(), group.count);
    }
}

#[test]
fn pages_add_up_to_the_whole() {
    let log = night();
    let page = |offset| Query::new().limit(2).offset(offset);
    let entries = [0, 2, 4, usize::MAX].map(|at| log.store.read(&page(at)).unwrap().entries);
    assert_eq!(entries.concat(), log.all().entries);
    let groups = [0, 2, 4, usize::MAX].map(|at| log.store.group(&page(at)).unwrap().groups);
    assert_eq!(groups.concat(), log.store.group(&Query::new()).unwrap().groups);
}

#[test]
fn a_bound_is_an_age_a_date_or_a_time() {
    let now = time("2026-03-15T02:00:00Z");
    for text in ["2h", "7200", "2026-03-15", "2026-03-15 00:00", "2026-03-15T01:00+01:00"] {
        assert_eq!(parse_time_or_age(text, now), Ok(time("2026-03-15T00:00:00Z")), "{text}");
    }
    assert_eq!(parse_time_or_age("2026-03-15T02:00Z", now), Ok(now));
    assert!(parse_time_or_age("last night", now).is_err());
}
