//! The first release's command lines, settings, playbooks, routes and data still work.

use std::{fs, process::Command};

use health_testkit::{Run, Sandbox, stored_sample, workspace_root};
use serde_json::Value;

fn cli(sandbox: &Sandbox, words: &str) -> Command {
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_agent-health"));
    command.args(words.split(' '));
    command
}

fn sample(name: &str) -> String {
    fs::read_to_string(workspace_root().join("tests/released/v1").join(name)).unwrap()
}

#[test]
fn its_commands_and_flags_are_taken() {
    let sandbox = Sandbox::new();
    // The words before `--help` are parsed, and nothing is run.
    let try_out = |line: &str| cli(&sandbox, line).arg("--help").run();
    try_out("doctor --no-such-flag").exits(3);
    for line in sample("commands.txt").lines() {
        let run = try_out(line);
        assert!(run.code == Some(0) && run.stdout.contains("Usage: "), "{line}: {run:?}");
    }
}

#[test]
fn its_settings_load() {
    let sandbox = Sandbox::new();
    sandbox.settings(sample("config.toml"));
    // It loads all the settings, and calls none of the addresses in them.
    let note = cli(&sandbox, "errors").run().exits(0).stderr;
    assert!(note.starts_with("No errors in") && note.contains(".pocketpaw"), "{note}");
}

#[test]
fn a_playbook_file_written_for_it_is_used() {
    let sandbox = Sandbox::new();
    sandbox.write(".agent-health/playbooks.toml", sample("playbooks.toml"));
    sandbox.settings("[[checks]]\nid = 'vector_db'\ncommand = ['false']");
    let doctor = cli(&sandbox, "doctor --explain").run().exits(1).stdout;
    assert!(doctor.contains("Qdrant was not started after a reboot."), "{doctor}");

    let error = "ConnectionError: localhost:6333 refused the connection";
    let explained = cli(&sandbox, "explain").run_with_input(error).stdout;
    assert!(explained.contains("Qdrant is down"), "{explained}");
}

/// Another test holds the daemon to its OpenAPI document.
#[test]
fn its_routes_are_still_promised() {
    let spec = fs::read(workspace_root().join("crates/health-api/src/http/openapi.json")).unwrap();
    let spec: Value = serde_json::from_slice(&spec).unwrap();
    for route in sample("routes.txt").lines() {
        let (method, path) = route.split_once(' ').unwrap();
        assert!(spec["paths"][path][method.to_lowercase()].is_object(), "{route} is gone");
    }
}

#[test]
fn a_home_that_it_wrote_is_shown_and_used_further() {
    let sandbox = Sandbox::new();
    let home = sandbox.path(".agent-health");
    sandbox.command("cp").arg("-R").args([&stored_sample("v1"), &home]).run().exits(0);
    let shown = |words| cli(&sandbox, words).run().stdout;
    // The sample's results would have expired by now.
    sandbox.settings("results_ttl = '90y'");
    assert!(shown("status").contains("[FAIL] queue: 12 jobs wait"));
    assert!(shown("history").contains("[FAIL] queue"));

    let doctor = cli(&sandbox, "doctor --offline --json").run();
    let report: Value = serde_json::from_str(&doctor.stdout).unwrap();
    let mut issues = report["issues"].as_array().unwrap().iter();
    let is_about_state = issues.any(|it| it["check_id"].as_str().unwrap().contains("state"));
    assert!(!is_about_state && doctor.stderr.is_empty(), "{doctor:?}");
    cli(&sandbox, "errors record boom").run().exits(0);
    let errors = shown("errors");
    assert!(errors.contains("Job 7 failed: résumé") && errors.contains("boom"), "{errors}");
}
