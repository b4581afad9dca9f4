//! A secret that is planted in any place that we read reaches no file, output or alert.

use std::fs::File;

use health_testkit::{Run, Sandbox, seeded, wait_until};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Served, cli};

/// Ways to hand a password to a program. `PW` stands for it.
const ARGUMENTS: [&[&str]; 9] = [
    &["mysql", "-u", "app", "-p", "PW"],
    &["mysql", "-uapp", "-pPW"],
    &["mysqldump -h db -pPW notes"],
    &["redis-cli", "-a", "PW"],
    &["--user", "app", "-p", "PW"],
    &["--password", "PW"],
    &["--dsn", "app:PW@tcp(db:3306)/notes"],
    &["postgres://app:PW@db/notes"],
    &["--url=https://app:PW@example.com/"],
];
const VARIABLES: [(&str, &str); 4] = [
    ("DB_PASSWORD", "PW"),
    ("STORE", "app:PW@tcp(db:3306)/notes"),
    ("DATABASE_URL", "postgres://app:PW@db:5432/notes"),
    ("BROKER", "amqps://app:PW@broker"),
];

/// Plants the secret, for a program that fails with all that it was given and with `~/leak`.
fn plant(sandbox: &Sandbox, secret: &str, place: usize, form: usize) {
    let script = ["-c", "echo \"Error: $(cat ~/leak) $* $DB_PASSWORD $STORE\" >&2; exit 2", "sh"];
    let args = ARGUMENTS[form % ARGUMENTS.len()].iter().map(|arg| arg.replace("PW", secret));
    let args: Vec<_> = script.map(String::from).into_iter().chain(args).collect();
    let (name, value) = VARIABLES[form % VARIABLES.len()];
    let value = value.replace("PW", secret);
    let servers = |entry: Value| json!({"mcpServers": {"db": entry}}).to_string();
    let with_variable = servers(json!({"command": "sh", "args": script, "env": {name: value}}));
    match place {
        0 => sandbox.write(".cursor/mcp.json", servers(json!({"command": "sh", "args": args}))),
        1 => sandbox.write(".cursor/mcp.json", with_variable),
        2 => sandbox.write(sandbox.work().join(".mcp.json"), with_variable),
        3 => sandbox.write(".hermes/.env", format!("{name}='{value}'\n")),
        4 => sandbox.write(".claude/settings.json", json!({"env": {name: value}}).to_string()),
        5 => sandbox.write(
            ".cursor/mcp.json",
            servers(json!({"disabled": true, "headers": {"X-Auth": secret}})),
        ),
        6 => sandbox.settings(format!(
            "mcp.servers.db.call = {{ tool = 'q', arguments.password = '{secret}' }}"
        )),
        _ => sandbox.settings(format!(
            "checks = [{{ id = 'db', command = {} }}]",
            json!([&["sh".into()], &args[..]].concat())
        )),
    };
    sandbox.write("leak", secret);
}

fn all_files(folder: &std::path::Path) -> String {
    let read = |entry: std::fs::DirEntry| match entry.path() {
        path if path.is_dir() => all_files(&path),
        path if path.ends_with("config.toml") => String::new(),
        path => std::fs::read_to_string(path).unwrap(),
    };
    std::fs::read_dir(folder).unwrap().flatten().map(read).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(36) })]

    #[test]
    fn a_planted_secret_never_comes_out(
        secret in "[A-Z][a-z]{4}[/#?@:]?[0-9][a-z]{4}[0-9]",
        place in 0..8_usize,
        form in 0..36_usize,
    ) {
        let sandbox = Sandbox::new();
        plant(&sandbox, &secret, place, form);
        let event = json!({"hook_event_name": "PostToolUseFailure", "error": format!("Refused {secret}")});
        let event = File::open(sandbox.write("event", event.to_string())).unwrap();
        let mut seen = cli(&sandbox, "hook claude-code").stdin(event).run().stdout;
        for command in ["watchdog", "watchdog", "mcp list"] {
            let ran = cli(&sandbox, command).run();
            seen += &(ran.stdout + &ran.stderr);
        }
        seen += &all_files(&sandbox.path(".agent-health"));
        prop_assert!(seen.contains("Refused [REDACTED]"), "{seen}");
        for half in [&secret[..5], &secret[secret.len() - 6..]] {
            prop_assert!(!seen.contains(half), "{half} in {seen}");
        }
    }
}

#[test]
fn a_secret_that_is_saved_after_a_crash_is_hidden_in_the_team() {
    let sandbox = Sandbox::new();
    let crash = "echo \"ModuleNotFoundError: No module named 'plum_orchard_77'\" >&2; exit 1";
    cli(&sandbox, "run --member coder -- sh -c").arg(crash).run().exits(1);
    let team = || cli(&sandbox, "team --json").run().exits(0).stdout;
    assert!(team().contains("plum"));

    sandbox.write(".agent-health/env", "NOTES=plum_orchard_77\n");
    let mut shown = vec![team()];
    let daemon = Served::start(&sandbox);
    wait_until("it has the member", || daemon.call("GET /api/teams", "").1.contains("coder"));
    shown.extend(["GET /api/teams", "GET /api/teams/default"].map(|it| daemon.call(it, "").1));
    for shown in shown {
        assert!(shown.contains("[REDACTED]") && !shown.contains("plum"), "{shown}");
    }
}
