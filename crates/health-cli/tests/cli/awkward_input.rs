//! Secrets in odd places, odd messages and damaged state, through the real binary.

use std::process::Command;

use health_testkit::{MockServer, Reply, Run, Sandbox};

fn cli(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_agent-health"));
    command.args(args);
    command
}

#[test]
fn a_check_shows_no_secret_of_its_arguments_or_its_url() {
    let (sandbox, mock) = (Sandbox::new(), MockServer::start(|_| Reply::text(500, "")));
    sandbox.settings(
        r#"checks = [
            { id = "a", command = ["sh", "-c", "echo refused $1; exit 1", "--token", "swordfish"] },
            { id = "b", url_env = "PING" },
        ]"#,
    );
    let url = format!("{}/ping/swordtail?create=1", mock.url());
    let said = cli(&sandbox, &["doctor"]).env("PING", url).run().exits(1).stdout;
    assert!(said.contains("refused [REDACTED]") && said.contains("answers 500"), "{said}");
    assert!(!said.contains("sword"), "{said}");
}

#[test]
fn a_coloured_message_that_starts_with_a_hyphen_is_logged_without_its_secret() {
    let sandbox = Sandbox::new();
    let message = "-bash: \x1b[36mapi_key\x1b[0m=\x1b[35mswordfish\x1b[0m";
    cli(&sandbox, &["errors", "record", message, "--source", "shell"]).run().exits(0);
    let log = sandbox.read(".agent-health/health/errors.jsonl");
    assert!(log.contains("-bash: api_key=[REDACTED]") && log.contains("shell"), "{log}");
}

#[test]
fn a_damaged_report_comes_with_its_fix() {
    let sandbox = Sandbox::new();
    sandbox.write(".agent-health/state/report.json", "{");
    for command in ["status", "prompt"] {
        let said = cli(&sandbox, &[command]).run().exits(3).stderr;
        assert!(said.contains("is damaged") && said.contains("run: agent-health doctor"), "{said}");
    }
    cli(&sandbox, &["doctor"]).run().exits(0);
    let said = cli(&sandbox, &["status"]).run().exits(0).stdout;
    assert!(said.starts_with("There was nothing to check."), "{said}");
}
