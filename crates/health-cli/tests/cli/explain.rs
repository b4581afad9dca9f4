//! One text has one cause, whether `explain`, a probe, `run` or the log reads it.

use std::{fs, process::Command};

use health_testkit::{MockServer, Reply, Run, Sandbox, workspace_root};
use serde_json::{Map, Value, json};

const NO_RESTARTS: &str = "[monitor]\nmax_restart_attempts = 0";

fn health(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_agent-health"));
    command.args(args);
    command
}

/// For each kind, its first fixture that needs no other evidence than its text.
fn fixtures() -> Vec<(String, String)> {
    let files = fs::read_dir(workspace_root().join("crates/health-playbooks/tests/fixtures"));
    let first = |file: fs::DirEntry| {
        let all = format!("\n{}", fs::read_to_string(file.path()).unwrap());
        let mut cases = all.split("\n=== ").filter_map(|case| case.split_once('\n'));
        let (_, text) = cases.find(|(name, _)| !name.ends_with(']'))?;
        Some((file.path().file_stem()?.to_str()?.to_owned(), text.to_owned()))
    };
    files.unwrap().flatten().filter_map(first).collect()
}

#[test]
fn every_reader_gives_a_text_the_same_kind() {
    let (sandbox, fixtures) = (Sandbox::new(), fixtures());
    sandbox.settings(NO_RESTARTS);
    let failing = |kind: &str| format!("cat ~/{kind}.txt >&2; exit 1");
    let mut servers = Map::new();
    for (kind, text) in &fixtures {
        sandbox.write(format!("{kind}.txt"), text);
        servers.insert(kind.clone(), json!({"command": "sh", "args": ["-c", failing(kind)]}));
    }
    sandbox.write("mcp.json", json!({ "mcpServers": servers }).to_string());
    let args = ["doctor", "--json", "--section", "mcp", "--mcp-config", "~/mcp.json"];
    let report = health(&sandbox, &args).run().json();

    let mut causes = Vec::new();
    for (kind, _) in &fixtures {
        let file = sandbox.path(format!("{kind}.txt"));
        let wanted = if kind == "none" { Value::Null } else { json!(kind) };
        let explained = health(&sandbox, &["explain", "--json"]).arg(file).run();
        let explained = explained.exits(i32::from(kind == "none")).json();
        assert_eq!(explained["kind"], wanted);

        let mut checks = report["checks"].as_array().unwrap().iter();
        let probed = checks.find(|it| it["details"]["server"] == **kind).unwrap();
        assert_eq!(probed["diagnosis"]["kind"], wanted, "{probed:#}");

        let ran =
            health(&sandbox, &["run", "--member", kind, "--", "sh", "-c", &failing(kind)]).run();
        let cause = explained["cause"].as_str().map_or(String::new(), |it| format!("{it}. "));
        assert!(ran.stderr.contains(&format!("status 1. {cause}Gave up")), "{}", ran.stderr);
        causes.push((kind, explained["cause"].clone()));
    }

    let logged = health(&sandbox, &["errors", "--group", "--limit", "100"]).run().stdout;
    for (kind, cause) in causes {
        let (_, rest) = logged.split_once(&format!(" run:{kind} (")).unwrap();
        let mut entry = rest.lines().skip(1).take_while(|line| line.starts_with(' '));
        let told = entry.find_map(|line| line.strip_prefix("  Likely cause: "));
        assert_eq!(told, cause.as_str(), "{kind}");
    }
}

#[test]
fn it_prints_the_cause_the_line_and_the_fix_and_no_secret() {
    let sandbox = Sandbox::new();
    let explain = |text: &[u8], code| {
        let input = fs::File::open(sandbox.write("output", text)).unwrap();
        let mut command = health(&sandbox, &["explain"]);
        command.env("DB_PASSWORD", "swordfish").stdin(input).run().exits(code).stdout
    };
    let refused = "\x1b[31mError: connect ECONNREFUSED 127.0.0.1:5432 (swordfish)\r\n";
    let known = explain(refused.as_bytes(), 0);
    let utf16: Vec<_> =
        format!("\u{feff}{refused}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(explain(&utf16, 0), known);
    insta::assert_snapshot!(
        [known, explain(b"start\nKeyError: 'a'\xff", 1), explain(b"", 1)].join("\n")
    );

    let missing = health(&sandbox, &["explain", "gone.log"]).run().exits(3);
    assert!(missing.stderr.contains("cannot read gone.log"), "{}", missing.stderr);
}

#[test]
fn an_error_at_the_end_of_a_flood_is_found() {
    let sandbox = Sandbox::new();
    for flood in ["yes 'ERROR 429 rate_limit_error, retrying'", "cat /dev/zero | tr '\\0' x"] {
        let script = format!(
            "({flood} | head -c 30000000; echo; echo MemoryError) | {} explain --json",
            env!("CARGO_BIN_EXE_agent-health")
        );
        let found = sandbox.command("sh").args(["-c", &script]).run().exits(0).json();
        assert_eq!(found["kind"], "out_of_memory");
    }
}

#[test]
fn the_root_of_a_long_traceback_reaches_the_log_and_its_groups() {
    let sandbox = Sandbox::new();
    sandbox.settings(NO_RESTARTS);
    let frames = "  File \"/app/graph.py\", line 1, in step\n    return await step()\n".repeat(300);
    let text = format!(
        "Traceback (most recent call last):\n{frames}socket.gaierror: [Errno -2] unknown\n\n\
         The above exception was the direct cause of the following exception:\n\n\
         Traceback (most recent call last):\n{frames}app.StepFailed: step 7\n"
    );
    sandbox.write("crash", text);
    health(&sandbox, &["run", "--member", "a", "--", "sh", "-c", "cat ~/crash >&2; exit 1"]).run();
    for args in [&["errors"][..], &["errors", "--group"]] {
        let shown = health(&sandbox, args).run().stdout;
        assert!(shown.contains("status 1: socket.gaierror"), "{shown}");
        assert!(shown.contains("Likely cause: A host name cannot be resolved"), "{shown}");
    }
}

#[test]
fn a_hang_is_not_blamed_on_what_was_last_written() {
    let sandbox = Sandbox::new();
    sandbox.settings(NO_RESTARTS);
    let hang = ["--", "sh", "-c", "echo \"No module named 'uvloop'\" >&2; sleep 60"];
    let run = ["run", "--member", "a", "--heartbeat", "--heartbeat-timeout", "1s"];
    health(&sandbox, &run).args(hang).run();
    let logged = health(&sandbox, &["errors"]).run().stdout;
    assert!(logged.contains("a hung (no heartbeat for 1s)\n"), "{logged}");
    assert!(!logged.contains("Likely cause"), "{logged}");

    let probe = ["mcp", "probe", "--json", "--timeout", "1s"];
    let probed = health(&sandbox, &probe).args(hang).run().json();
    assert_eq!(probed["details"]["kind"], "timeout");
    assert!(!probed["message"].as_str().unwrap().contains("uvloop"), "{probed:#}");
}

#[test]
fn doctor_spends_a_token_only_when_asked_and_then_sees_spent_credit() {
    let sandbox = Sandbox::new();
    let server = MockServer::start(|request| match &*request.method {
        "POST" => Reply::json(400, json!({"error": {"message": "Your credit balance is too low"}})),
        _ => Reply::json(200, json!({"data": [{"id": "claude-haiku"}]})),
    });
    let dotenv =
        format!("ANTHROPIC_API_KEY=sk-ant-api03-abcdefgh\nANTHROPIC_BASE_URL={}", server.url());
    sandbox.write(".hermes/.env", dotenv);
    let plain = health(&sandbox, &["doctor"]).run().exits(0).stdout;
    assert!(plain.contains("inference was not tried"), "{plain}");
    assert!(server.requests().iter().all(|request| request.method == "GET"));

    let report = health(&sandbox, &["doctor", "--inference", "--json"]).run().exits(2).json();
    assert_eq!(report["issues"][0]["check_id"], "llm:hermes:anthropic");
    assert_eq!(report["issues"][0]["diagnosis"]["kind"], "no_credit");
}
