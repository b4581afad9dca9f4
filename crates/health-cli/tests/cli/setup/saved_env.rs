//! `<home>/env`, as every command reads it.

use health_testkit::stored_sample;

use super::*;

/// A check whose message is the value of a variable, in hex so that it is not redacted.
fn seen(machine: &Machine, name: &str, real: &[(&str, &str)]) -> String {
    let script = format!(r#"printf %s "${name}" | /usr/bin/od -An -v -tx1 -w999"#);
    machine
        .sandbox
        .settings(format!("[[checks]]\nid = 'a'\ncommand = ['/bin/sh', '-c', '''{script}''']"));
    let report = machine.cli("doctor --json").envs(real.iter().copied()).run().exits(0).json();
    let hex = report["checks"][0]["message"].as_str().unwrap().split_whitespace();
    hex.map(|byte| char::from(u8::from_str_radix(byte, 16).unwrap())).collect()
}

#[test]
fn the_real_environment_wins_but_a_schedulers_stock_path_does_not() {
    let machine = Machine::new();
    machine.sandbox.write(".agent-health/env", "A=saved\nexport PATH=\"/opt/bin:$PATH\"\n");
    assert_eq!(seen(&machine, "A", &[]), "saved");
    assert_eq!(seen(&machine, "A", &[("A", "real")]), "real");
    assert_eq!(seen(&machine, "A", &[("A", "${A}")]), "saved");
    assert_eq!(seen(&machine, "PATH", &[("PATH", "/usr/bin:/bin")]), "/opt/bin:/usr/bin:/bin");
    assert_eq!(seen(&machine, "PATH", &[("PATH", "/venv/bin:/bin")]), "/venv/bin:/bin");
}

#[test]
fn a_file_is_read_the_same_however_it_was_saved() {
    let machine = Machine::new();
    let text = fs::read_to_string(stored_sample("v1/env")).unwrap();
    let utf_16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let only_cr = text.replace('\n', "\r");
    let mixed = format!("{only_cr}\nADDED=later\n");
    for bytes in [text, windows, only_cr, mixed].map(String::into_bytes).into_iter().chain([utf_16])
    {
        machine.sandbox.write(".agent-health/env", bytes);
        assert_eq!(seen(&machine, "TELEGRAM_BOT_TOKEN", &[]), "123456:ABC-def");
        assert_eq!(seen(&machine, "HOOK_URL", &[]), "http://127.0.0.1/a?b=1&c=2");
        assert_eq!(seen(&machine, "NOTES_PASS", &[]), r"it's a $5 \ word");
    }
}

#[test]
fn a_bad_line_is_a_warning_that_does_not_quote_it() {
    let machine = Machine::new();
    machine.sandbox.write(".agent-health/env", "A=1\nplum-orchard-77\n");
    for (words, code) in [("doctor", 1), ("setup --yes", 3)] {
        let run = machine.cli(words).run().exits(code);
        says(&run, "line 2 is not NAME=value");
        assert!(!format!("{run:?}").contains("plum"));
    }
    machine.sandbox.write(".agent-health/env", "A=1\n");
    machine.cli("doctor").run().exits(0);
}

#[test]
fn doctor_names_a_key_that_differs_and_setup_saves_it() {
    let machine = Machine::new();
    machine.sandbox.write(".agent-health/env", "NOTES_KEY=plum-orchard-77\nSAME=1\nPATH=/bin\n");
    let run = |words| machine.cli(words).env("NOTES_KEY", "pear-orchard-88").env("SAME", "1").run();
    says(&run("doctor"), "This shell has another NOTES_KEY than ~/.agent-health/env");
    assert_eq!(run("doctor --json").json()["differing_variables"], json!(["NOTES_KEY"]));
    says(&run("setup --yes --scheduler none").exits(0), "Replace NOTES_KEY and save PATH in");
    assert!(!run("doctor").stdout.contains("NOTES_KEY"));
    // The choice of no scheduler stands.
    says(&run("setup --yes").exits(0), "Nothing was changed");
    says(&run("doctor"), "run: agent-health setup --scheduler NAME");
}

#[test]
fn saved_values_are_redacted_whatever_their_name_and_even_when_overridden() {
    let machine = Machine::new();
    machine.sandbox.write(".agent-health/env", "NOTES=plum-orchard-77\nDATA=/srv/notes\n");
    let record = machine.cli("errors record plum-orchard-77,/srv/notes").env("NOTES", "new").run();
    record.exits(0);
    let event = json!({"hook_event_name": "StopFailure", "error": "hook:plum-orchard-77"});
    machine.cli("hook claude-code").run_with_input(event.to_string()).exits(0);
    let log = machine.sandbox.read(".agent-health/health/errors.jsonl");
    assert!(log.contains("[REDACTED],/srv/notes") && log.contains("hook:[REDACTED]"), "{log}");
}

#[test]
fn a_wrapped_command_gets_none_of_them() {
    let machine = Machine::new();
    let saved = "NOTES=plum\nPATH=/opt/bin:/usr/bin\nHTTPS_PROXY=http://127.0.0.1:1\n";
    machine.sandbox.write(".agent-health/env", saved);
    for words in ["job a -- env", "run --member a -- env", "preflight -- env"] {
        let said = machine.cli(words).env("PATH", "/usr/bin:/bin").run().exits(0).stdout;
        assert!(said.contains("PATH=/usr/bin:/bin\n"), "{words}: {said}");
        assert!(!said.contains("NOTES") && !said.contains("PROXY"), "{words}: {said}");
    }
}

#[test]
fn a_saved_proxy_is_used() {
    let machine = Machine::new();
    machine.sandbox.write(".agent-health/env", format!("HTTP_PROXY={}\n", machine.phone.url()));
    // A name that the product takes for a remote one, and that can only mean this machine.
    machine
        .sandbox
        .settings("[[alerts.channels]]\ntype = 'ntfy'\nurl = 'http://a.localhost:1/topic'");
    machine.cli("alerts test").run().exits(0);
    assert!(machine.phone.requests()[0].path.starts_with("http://a.localhost:1/"));
}

#[test]
fn the_daemon_takes_in_a_change() {
    let machine = Machine::new();
    let check = "[[checks]]\nid = 'a'\ncommand = ['sh', '-c', 'exit ${CODE:-0}']";
    machine.sandbox.settings(format!("interval = '1h'\n[server]\nlisten = '127.0.0.1:0'\n{check}"));
    let _daemon = machine.cli("serve").start();
    let status = || machine.cli("status").run();
    wait_until("the check has passed", || status().stdout.contains("[OK]"));
    machine.sandbox.write(".agent-health/env", "CODE=1\n");
    wait_until("it has the variable", || status().code == Some(1));
}

#[test]
fn doctor_names_a_key_that_a_newer_server_needs() {
    let machine = Machine::new();
    let run = |words| machine.cli(words).env("NOTES_KEY", "plum-orchard-77").run().exits(0);
    let add_server = || {
        let entry = json!({"command": BINARY, "env": {"KEY": "${NOTES_KEY}"}});
        machine.sandbox.write(".claude.json", json!({"mcpServers": {"notes": entry}}).to_string());
    };
    run("setup --yes");
    add_server();
    says(&run("doctor --offline"), "Scheduled checks lack NOTES_KEY");
    assert_eq!(run("doctor --offline --json").json()["unsaved_variables"], json!(["NOTES_KEY"]));
    run("setup --yes");
    assert!(!run("doctor --offline").stdout.contains("lack"));
    run("setup --undo --yes");
    assert!(!run("doctor --offline").stdout.contains("lack"));
}
