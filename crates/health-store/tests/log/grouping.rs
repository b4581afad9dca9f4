//! Which errors count as repeats.

use chrono::{DateTime, TimeDelta};
use health_store::{ErrorEntry, Grouper, NewError, Query};
use health_testkit::seeded;
use proptest::prelude::*;

use crate::Log;

fn entry(second: i64, error: NewError) -> ErrorEntry {
    ErrorEntry::new("", DateTime::UNIX_EPOCH + TimeDelta::seconds(second), error)
}

fn fingerprint(message: &str) -> String {
    entry(0, NewError::new(message)).fingerprint()
}

#[test]
fn ids_numbers_and_times_do_not_count() {
    for (one, other) in [
        ("Job 401 failed", "Job 429 failed"),
        ("Order 404 is late", "Order 12 is late"),
        ("Timed out: 500 ms", "Timed out: 1.5s"),
        ("Retry in 1 second", "Retry in 20 seconds"),
        ("Bad input at line 401", "Bad input at line 7"),
        ("Lost req_011CXa9 (pid: 503)", "Lost req_8fQz (pid: 77)"),
        ("Run abcdefab-aaaa-4bbb-8ccc-0123456789ab", "Run 550e8400-e29b-41d4-a716-446655440000"),
        ("Commit deadbeefcafe", "Commit 0a1b2c3d4e5f"),
        ("Error: 2026-03-15T10:30:00.401Z", "Error: 2026-04-01T23:01:09.429Z"),
        ("Expired Sun, 15 Mar 2026 10:30:00 GMT", "Expired Mon, 06 Apr 2026 01:00:00 GMT"),
        ("10.0.0.1:443 refused", "192.168.1.20:443 refused"),
        ("read tcp 10.0.0.1:54321: reset", "read tcp 10.0.0.1:40112: reset"),
        ("Lost the connection at db.py:120", "Lost the connection at db.py:88"),
        ("Cannot connect at 10:30:15", "Cannot connect at 11:02:59"),
        ("Import failed with 3 errors", "Import failed with 12 errors"),
        ("任务12失败", "任务345失败"),
    ] {
        assert_eq!(fingerprint(one), fingerprint(other), "{one}");
    }
}

#[test]
fn statuses_and_words_do() {
    for layout in [
        "HTTP {}",
        "HTTP/1.1 {}",
        "Error code: {} - {'type': 'error'}",
        "status_code={}",
        "APIStatusError {}",
        "{} Client Error",
        "Request failed ({})",
        "The provider returned {}.",
        "anthropic: {}",
    ] {
        let with = |status| fingerprint(&layout.replace("{}", status));
        assert_ne!(with("401"), with("429"), "{layout}");
    }
    assert_ne!(fingerprint("No model gpt-4o"), fingerprint("No model claude-3"));
    assert_ne!(fingerprint("任务12失败"), fingerprint("连接12超时"));
}

#[test]
fn so_do_exit_codes_and_ports() {
    let exits = [
        "Worker exited with code {}",
        "It exited with status {}: no such file",
        "Command 'x' returned non-zero exit status {}.",
        "exit_code={}",
        "Killed by signal {}",
        "[Errno {}]",
    ];
    let ports = [
        "connect ECONNREFUSED 127.0.0.1:{}",
        "connect ECONNREFUSED ::1:{}",
        "dial tcp [::1]:{}: refused",
        "listen EADDRINUSE :::{}",
        "localhost:{} is down",
        "Cannot connect to db:{}",
        "Cannot connect to db1:{}",
        "GET http://api.example.com:{}/v1 failed",
        "HTTPConnectionPool(host='db', port={})",
        "Port {} is in use",
        "Connect call failed ('10.0.0.1', {})",
    ];
    for (layouts, one, other) in [(&exits[..], "1", "137"), (&ports[..], "5432", "6379")] {
        for layout in layouts {
            let with = |number| fingerprint(&layout.replace("{}", number));
            assert_ne!(with(one), with(other), "{layout}");
        }
    }
}

#[test]
fn so_do_the_source_the_exception_and_a_status_in_the_context() {
    let failed = || NewError::new("Job failed");
    let mut grouper = Grouper::new();
    let errors = [
        failed().traceback("File a.py\nKeyError: 1\n"),
        failed().traceback("File b.py\nKeyError: 2"),
        failed().traceback("File a.py\nTimeoutError"),
        failed().source("cron"),
        failed().context("status_code", 401),
        failed().context("status_code", 429),
        failed().context("exit_code", 137),
    ];
    grouper.extend(errors.map(|error| entry(0, error)));
    let counts: Vec<_> = grouper.finish(10).groups.iter().map(|group| group.count).collect();
    assert_eq!(counts, [2, 1, 1, 1, 1, 1]);
}

#[test]
fn a_group_has_its_first_and_last_time_whatever_the_order() {
    let mut grouper = Grouper::new();
    grouper.add(entry(25, NewError::new("Other")));
    grouper.extend([20, 30, 10].map(|at| entry(at, NewError::new(format!("Job {at} failed")))));
    let found = grouper.finish(1);

    let group = &found.groups[0];
    let seconds = [group.first_seen, group.last_seen].map(|time| time.unwrap().timestamp());
    assert_eq!((group.count, seconds, found.left_out), (3, [10, 30], 1));
    assert_eq!(group.latest.message, "Job 30 failed");
}

#[test]
fn kinds_past_the_limit_are_only_counted() {
    let log = Log::new();
    let letters = |n: usize| format!("{n:b}").replace('0', "x").replace('1', "y");
    log.record((0..1_200).chain([1_199]).map(letters));
    let found = log.store.group(&Query::new().limit(usize::MAX)).unwrap();
    assert_eq!((found.groups.len(), found.left_out, found.groups[0].count), (1_000, 200, 2));
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_number_in_any_text_does_not_count(text in "(?s).{0,30}", a in 600u64.., b in 600u64..) {
        let with = |number| fingerprint(&format!("{text} {number} {text}"));
        prop_assert_eq!(with(a), with(b));
    }
}
