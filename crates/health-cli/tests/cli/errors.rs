//! `agent-health errors`, with the real binary.

use std::{
    collections::HashSet,
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use health_testkit::{MockServer, Reply, Run, Sandbox, Signal, wait_until};
use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_agent-health");
const LOG: &str = ".agent-health/health/errors.jsonl";

fn errors(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command(BINARY);
    command.arg("errors").args(args);
    command
}

fn record(sandbox: &Sandbox, message: &str) -> String {
    errors(sandbox, &["record", message]).run().exits(0).stdout.trim().into()
}

/// Control characters take six bytes each, so some thirty of these fill a file.
fn record_large(sandbox: &Sandbox) -> Command {
    errors(sandbox, &["record", "large", "--traceback", &"\x01".repeat(60_000)])
}

/// One field of each entry that `errors --json` prints.
fn listed(sandbox: &Sandbox, args: &[&str], field: &str) -> Vec<String> {
    let entries = errors(sandbox, args).arg("--json").run().exits(0).json();
    entries.as_array().unwrap().iter().map(|entry| entry[field].as_str().unwrap().into()).collect()
}

fn with_old_entries() -> Sandbox {
    let entry = |minute: u32, severity: &str, message: &str, traceback: &str| {
        let line = json!({
            "id": format!("{minute:012x}"), "timestamp": format!("2020-03-15T10:{minute}:00+00:00"),
            "source": "llm", "severity": severity, "message": message, "traceback": traceback,
            "context": {"job": minute},
        });
        format!("{line}\n")
    };
    let traceback =
        "Traceback:\n  File \"a.py\", line 1\n  File \"b.py\", line 2\nAuthError: 401\n";
    let lines = [
        entry(10, "warning", "Job 1: HTTP 429", ""),
        entry(20, "error", "Job 2: HTTP 401", traceback),
        "{\"id\": \"torn\n".into(),
        entry(30, "error", "\x1b[2Jforged\r2020-01-01 00:00:00Z [ERROR] root", ""),
        entry(40, "warning", "Job 3: HTTP 429", ""),
    ];
    let sandbox = Sandbox::new();
    sandbox.write(LOG, lines.concat());
    sandbox
}

#[test]
fn an_empty_log_says_so_and_creates_nothing() {
    let sandbox = Sandbox::new();
    let run = errors(&sandbox, &[]).run().exits(0);
    assert!(run.stdout.is_empty() && run.stderr.starts_with("No errors in "), "{run:?}");
    assert_eq!(errors(&sandbox, &["--json"]).run().exits(0).json(), json!([]));
    errors(&sandbox, &["clear"]).run().exits(0);
    assert_eq!(fs::read_dir(sandbox.home()).unwrap().count(), 0);
}

#[test]
fn an_entry_is_recorded_without_secrets_and_cleared() {
    let sandbox = Sandbox::new();
    let mut command = errors(&sandbox, &["record", "Refused swordfish", "--json"]);
    command.args(["--source", "llm", "--severity", "warning", "--traceback", "--> here"]);
    command.args(["--context", r#"{"job": 7, "password": "x"}"#]).env("PROXY_KEY", "swordfish");
    let id = command.run().exits(0).json()["id"].take();

    let written: Value = serde_json::from_str(&sandbox.read(LOG)).unwrap();
    let expected = json!({
        "id": id, "timestamp": written["timestamp"], "source": "llm", "severity": "warning",
        "message": "Refused [REDACTED]", "traceback": "--> here",
        "context": {"job": 7, "password": "[REDACTED]"},
    });
    assert_eq!(written, expected);
    assert_eq!(errors(&sandbox, &["--json"]).run().exits(0).json(), json!([expected]));

    let cleared = errors(&sandbox, &["clear", "--json"]).run().exits(0).json();
    assert_eq!(cleared, json!({"cleared": true}));
    assert!(listed(&sandbox, &[], "id").is_empty());
}

#[test]
fn a_key_from_the_apps_config_is_hidden_in_both_directions() {
    let sandbox = Sandbox::new();
    sandbox.write("app/config.json", r#"{"openai_compatible_api_key": "swordfish"}"#);
    let log = sandbox.write("app/health/errors.jsonl", "{\"message\": \"theirs swordfish\"}\n");
    errors(&sandbox, &["record", "ours swordfish", "--app-dir", "~/app"]).run().exits(0);

    assert!(sandbox.read(log).contains("ours [REDACTED]"));
    let messages = listed(&sandbox, &["--app-dir", "~/app"], "message");
    assert_eq!(messages, ["ours [REDACTED]", "theirs [REDACTED]"]);
}

#[test]
fn entries_and_groups_as_text() {
    let sandbox = with_old_entries();
    let text = |args: &[&str]| {
        let run = errors(&sandbox, args).run().exits(0);
        let output = (run.stdout + &run.stderr).replace(sandbox.home().to_str().unwrap(), "~");
        format!("$ {}\n{output}\n", [&["errors"], args].concat().join(" "))
    };
    let views = [&[][..], &["--full", "--search", "autherror"], &["--group", "--limit", "2"]];
    insta::assert_snapshot!(views.map(text).concat());
}

#[test]
fn flags_choose_the_entries() {
    let sandbox = with_old_entries();
    record(&sandbox, "Job 4: HTTP 429");
    let messages = |args: &[&str]| listed(&sandbox, args, "message");
    assert_eq!(
        messages(&["--search", "http 429", "-n", "2"]),
        ["Job 4: HTTP 429", "Job 3: HTTP 429"]
    );
    assert_eq!(messages(&["--since", "1h"]), ["Job 4: HTTP 429"]);
    assert_eq!(messages(&["--since", "3600"]), ["Job 4: HTTP 429"]);
    assert_eq!(messages(&["--since", "999999999y"]).len(), 5);
    assert_eq!(messages(&["--search", "401 job "]), ["Job 2: HTTP 401"]);
    let window = ["--since", "2020-03-15 10:15", "--until", "2020-03-15T10:30Z"];
    assert_eq!(messages(&window), ["Job 2: HTTP 401"]);
    assert_eq!(messages(&["--source", "cli"]), ["Job 4: HTTP 429"]);
    assert_eq!(messages(&["--severity", "warning", "--offset", "1"]), ["Job 1: HTTP 429"]);
    let group = &listed(&sandbox, &["--group", "--until", "1h"], "fingerprint")[0];
    assert_eq!(messages(&["--fingerprint", group]), ["Job 3: HTTP 429", "Job 1: HTTP 429"]);

    let groups = errors(&sandbox, &["--group", "--json", "--search", "llm"]).run().exits(0).json();
    let seen = ["count", "first_seen", "last_seen"].map(|key| &groups[0][key]);
    let times = ["2020-03-15T10:10:00.000000+00:00", "2020-03-15T10:40:00.000000+00:00"];
    assert_eq!(json!(seen), json!([2, times[0], times[1]]));
}

#[test]
fn bad_usage_exits_3_and_changes_nothing() {
    let sandbox = with_old_entries();
    let before = sandbox.read(LOG);
    for (args, cause) in [
        (&["record", "x", "--context", "[1]"][..], "--context is not a JSON object"),
        (&["record", "x", "--severity", "fatal"], "error, warning"),
        (&["--severity", "bogus"], "critical, error, warning or info"),
        (&["--since", "yesterday"], "--since"),
        (&["--group", "--follow"], "cannot be used with"),
        (&["--search", "old", "clear"], "none of the flags"),
    ] {
        let stderr = errors(&sandbox, args).run().exits(3).stderr;
        assert!(stderr.contains(cause), "{stderr}");
    }
    assert_eq!(sandbox.read(LOG), before);
}

#[test]
fn follow_goes_on_through_rotation_and_clearing() {
    let sandbox = Sandbox::new();
    let mut ids = ["too old", "one", "two"].map(|message| record(&sandbox, message))[1..].to_vec();
    let follower = errors(&sandbox, &["--follow", "--json", "--limit", "2"]).start();
    let catch_up = |ids: &[String]| {
        wait_until("it is printed", || follower.stdout().matches('\n').count() >= ids.len());
        let id = |line| serde_json::from_str::<Value>(line).unwrap()["id"].take();
        assert_eq!(follower.stdout().lines().map(id).collect::<Vec<_>>(), ids);
    };
    catch_up(&ids);

    ids.push(record(&sandbox, "before the rotation"));
    fs::rename(sandbox.path(LOG), sandbox.path(format!("{LOG}.1"))).unwrap();
    ids.push(record(&sandbox, "after it"));
    catch_up(&ids);

    errors(&sandbox, &["clear"]).run().exits(0);
    ids.push(record(&sandbox, "after the clear"));
    catch_up(&ids);
    assert_eq!(follower.stderr(), "");
}

#[test]
fn follow_ends_when_its_reader_has_gone() {
    let sandbox = Sandbox::new();
    record(&sandbox, "first");
    let mut follower = errors(&sandbox, &["--follow"]).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(follower.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    wait_until("it ends", || {
        record(&sandbox, "more");
        follower.try_wait().unwrap().is_some()
    });
    assert!(follower.wait().unwrap().success());
}

/// A limit on the size of files stands in for the disk: a write stops halfway, the next fails.
#[test]
fn a_write_that_runs_out_of_room_fails_and_costs_only_itself() {
    let sandbox = Sandbox::new();
    let first = record(&sandbox, "fits");
    let script = r#"trap '' XFSZ; ulimit -f 1; exec "$@""#;
    let mut cramped = sandbox.command("sh");
    cramped.args(["-c", script, "sh", BINARY, "errors", "record", &"x".repeat(5_000)]);
    let run = cramped.run().exits(3);
    assert!(run.stdout.is_empty() && run.stderr.contains("cannot write the error log"), "{run:?}");

    let last = record(&sandbox, "there is room again");
    assert_eq!(listed(&sandbox, &[], "id"), [last, first]);
    assert!(errors(&sandbox, &[]).run().stderr.contains("1 damaged line"));
}

#[test]
fn eight_writers_through_rotations_and_kills_lose_no_acknowledged_entry() {
    let sandbox = Sandbox::new();
    let write = |writer: u32| {
        let (mut acknowledged, mut killed, mut lifetime) = (Vec::new(), 0, Duration::ZERO);
        for round in (0..).take_while(|_| !sandbox.path(format!("{LOG}.3")).exists()) {
            let started = Instant::now();
            let mut process = record_large(&sandbox).start();
            // Every other one is killed, each at another part of the last one's lifetime.
            if round % 2 == 1 {
                thread::sleep(lifetime * ((writer * 7 + round * 3) % 20) / 20);
                process.signal(Signal::KILL);
            }
            let end = process.wait();
            lifetime = started.elapsed();
            assert!(matches!(end.code, None | Some(0)), "{end:?}");
            killed += usize::from(end.code.is_none());
            acknowledged.extend(end.stdout.lines().map(String::from));
        }
        (acknowledged, killed)
    };
    let (acknowledged, killed): (Vec<_>, Vec<_>) = thread::scope(|scope| {
        let writers: Vec<_> = (0..8).map(|writer| scope.spawn(move || write(writer))).collect();
        writers.into_iter().map(|writer| writer.join().unwrap()).unzip()
    });

    let (acknowledged, found) = (acknowledged.concat(), listed(&sandbox, &["-n", "999"], "id"));
    let distinct: HashSet<_> = found.iter().collect();
    assert!(acknowledged.len() > 40 && killed.iter().sum::<usize>() > 0, "{killed:?}");
    assert_eq!(distinct.len(), found.len());
    assert_eq!(acknowledged.iter().find(|id| !distinct.contains(id)), None);
}

mod needs_pocketpaw {
    use super::*;

    /// Runs Python with `store`, pocketpaw's own, in its usual place.
    fn python(sandbox: &Sandbox, code: &str) -> Command {
        let start =
            "import json\nfrom pocketpaw.health.store import ErrorStore\nstore = ErrorStore()";
        let mut python = sandbox.command(health_testkit::tool("pocketpaw", "bin/python"));
        python.args(["-c", &format!("{start}\n{code}")]);
        python
    }

    fn sharing_the_apps_log() -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.settings("[app]\ndir = \"~/.pocketpaw\"");
        sandbox
    }

    #[test]
    #[ignore = "needs pocketpaw"]
    fn we_read_what_it_wrote() {
        let sandbox = sharing_the_apps_log();
        let code = r#"
store.record("Key sk-ant-api03-abcdefgh in \udcff", context={"loss": float("nan")})
store.rotate_if_needed(0)
store.record("\xc9chec \U0001f511", "loop", "critical", 'File "a.py"\nKeyError', {"at": store.path})
store.record("Slow", severity="warning")
print(json.dumps(store.get_recent()))"#;
        let theirs = python(&sandbox, code).run().exits(0).json();

        let run = errors(&sandbox, &["--json"]).run().exits(0);
        let mut ours = run.json();
        let rotated = ours.as_array_mut().unwrap().pop().unwrap();
        assert_eq!((ours, run.stderr.as_str()), (theirs, ""));
        assert_eq!(rotated["message"], "Key [REDACTED] in \u{fffd}");
        assert_eq!(listed(&sandbox, &["--search", "éCHEC 🔑"], "source"), ["loop"]);
    }

    #[test]
    #[ignore = "needs pocketpaw"]
    fn it_reads_what_we_wrote() {
        let sandbox = sharing_the_apps_log();
        record(&sandbox, "Échec\u{2028}\u{85}🔑");
        record(&sandbox, "Plain");
        let theirs =
            python(&sandbox, "print(json.dumps(store.get_recent()))").run().exits(0).json();
        assert_eq!(theirs[1]["message"], "Échec\u{2028}\u{85}🔑");
        assert_eq!(errors(&sandbox, &["--json"]).run().exits(0).json(), theirs);
    }

    #[test]
    #[ignore = "needs pocketpaw"]
    fn it_appends_without_a_lock_while_we_rotate() {
        let sandbox = sharing_the_apps_log();
        let code = r#"
import time
while not store.path.with_suffix(".jsonl.2").exists():
    print(store.record("theirs", traceback="y" * 9000), flush=True)
    time.sleep(0.005)"#;
        let mut app = python(&sandbox, code).start();
        wait_until("the app writes", || !app.stdout().is_empty());
        let mut ids = String::new();
        while !sandbox.path(".pocketpaw/health/errors.jsonl.2").exists() {
            ids += &record_large(&sandbox).run().exits(0).stdout;
        }
        ids += &app.wait().exits(0).stdout;

        let mut written: Vec<_> = ids.lines().collect();
        let mut found = listed(&sandbox, &["-n", "99999"], "id");
        written.sort_unstable();
        found.sort_unstable();
        assert_eq!(found, written);
    }
}

#[test]
fn clearing_ends_the_issue_that_was_seen_in_the_log() {
    let sandbox = Sandbox::new();
    record(&sandbox, "OSError: [Errno 28] No space left on device");
    let text_of = |command: &str| sandbox.command(BINARY).arg(command).run().stdout;
    text_of("watchdog");
    assert!(text_of("status").contains("Seen in the log"));
    errors(&sandbox, &["clear"]).run().exits(0);
    assert!(!text_of("status").contains("Seen in the log"), "{}", text_of("status"));
}

#[test]
fn the_daemon_alerts_each_cause_in_the_log_before_its_next_round() {
    let (sandbox, hook) = (Sandbox::new(), MockServer::start(|_| Reply::text(200, "")));
    sandbox.settings(format!("[[alerts.channels]]\ntype = 'webhook'\nurl = '{}'", hook.url()));
    let _daemon = sandbox.command(BINARY).args(["serve", "--listen", "127.0.0.1:0"]).start();
    wait_until("its first round has ended", || {
        let saved = std::fs::read(sandbox.path(".agent-health/state/report.json"));
        let saved: Value = serde_json::from_slice(&saved.unwrap_or_default()).unwrap_or_default();
        saved["data"]["runs"][1].is_object()
    });
    let errors = [
        (
            "anthropic.AuthenticationError: Error code: 401 - invalid x-api-key",
            "refuses the API key",
        ),
        ("OSError: [Errno 28] No space left on device", "The disk is full"),
    ];
    for (error, cause) in errors {
        record(&sandbox, error);
        wait_until(cause, || hook.requests().iter().any(|alert| alert.body.contains(cause)));
        assert!(sandbox.command(BINARY).arg("history").run().stdout.contains(cause));
    }
    assert_eq!(hook.requests().len(), 2);
}
