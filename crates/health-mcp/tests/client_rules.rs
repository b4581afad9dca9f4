//! Rules that single clients have, as their own source has them.

#![allow(clippy::unwrap_used)]

use std::{fs, os::unix::fs::symlink};

use health_core::{CheckResult, Context, Engine, Environment, Scope, Status};
use health_mcp::McpServers;
use health_testkit::Sandbox;
use serde_json::{Value, json};

fn env(sandbox: &Sandbox) -> Environment {
    Environment::new(sandbox.home()).with_cwd(sandbox.work()).with_var("PATH", "/usr/bin:/bin")
}

async fn only_result(env: Environment) -> CheckResult {
    let report = Engine::builder(env).source(McpServers::new()).build().run(Scope::all()).await;
    report.checks()[0].clone()
}

/// A server that says this on stderr, and ends.
fn saying(words: &str, env: Value) -> String {
    let script = format!("x=kept; echo \"{words}\" >&2; exit 1");
    json!({"mcpServers": {"s": {"command": "sh", "args": ["-c", script], "env": env}}}).to_string()
}

fn states(env: Environment) -> Vec<String> {
    let servers = McpServers::new().inventory(&Context::new(env)).servers;
    servers.iter().map(|it| it.state.to_string()).collect()
}

#[tokio::test]
async fn hermes_finds_its_own_node_and_the_programs_beside_a_command() {
    let sandbox = Sandbox::new();
    let bin = sandbox.path(".hermes/node/bin");
    fs::create_dir_all(&bin).unwrap();
    fs::rename(sandbox.script("npx", "exec beside"), bin.join("npx")).unwrap();
    fs::rename(sandbox.script("beside", "echo found >&2"), bin.join("beside")).unwrap();
    for command in ["npx", "~/.hermes/node/bin/npx"] {
        let config = json!({"mcp_servers": {"s": {"command": command, "env": {"PATH": "/none"}}}});
        sandbox.write(".hermes/config.yaml", config.to_string());
        assert_eq!(only_result(env(&sandbox)).await.details["stderr"], "found", "{command}");
    }
}

#[tokio::test]
async fn gemini_loads_its_env_file_and_holds_some_variables_back() {
    let sandbox = Sandbox::new();
    sandbox.write(".gemini/.env", "FILE=file\nBOTH=file");
    sandbox.write(sandbox.work().join(".env"), "FILE=untrusted");
    let own = json!({"A": "$FILE $BOTH", "B": "$NONE", "PYTHONPATH": "/own"});
    let words = "$A|$B|$x|$(printenv FILE PYTHONPATH DATABASE_URL MY_CERT)";
    sandbox.write(".gemini/settings.json", saying(words, own));
    let env = env(&sandbox).with_var("BOTH", "process");
    let result = only_result(env.with_var("DATABASE_URL", "d").with_var("MY_CERT", "c")).await;
    assert_eq!(result.details["stderr"], "file process||kept|file");
}

#[tokio::test]
async fn a_variable_that_the_client_ignores_is_named() {
    let sandbox = Sandbox::new();
    let crash = "ModuleNotFoundError: No module named 'own'";
    sandbox.write(".gemini/settings.json", saying(crash, json!({"PYTHONPATH": "/own"})));
    let message = only_result(env(&sandbox)).await.message;
    assert!(message.ends_with("(Gemini CLI ignores the entry's PYTHONPATH)"), "{message}");
}

#[test]
fn gemini_trusts_by_its_longest_rule_and_allows_what_every_list_has() {
    let sandbox = Sandbox::new();
    let (top, inner) = (sandbox.work().to_owned(), sandbox.work().join("inner"));
    sandbox.write(top.join(".git"), "");
    let project = json!({"mcpServers": {"s": {"command": "x"}}, "mcp": {"allowed": ["s"]}});
    sandbox.write(inner.join(".gemini/settings.json"), project.to_string());
    symlink(&top, sandbox.path("link")).unwrap();
    let with_rules = |rules: &[(&std::path::Path, &str)]| {
        let rules: Value = rules.iter().map(|(at, rule)| (at.to_str().unwrap(), *rule)).collect();
        sandbox.write("rules.json", rules.to_string());
        let env = env(&sandbox).with_var("GEMINI_CLI_TRUSTED_FOLDERS_PATH", "~/rules.json");
        states(env.with_cwd(&inner))
    };
    assert_eq!(with_rules(&[(&sandbox.path("link"), "TRUST_FOLDER")]), ["enabled"]);
    assert_eq!(with_rules(&[(&top, "TRUST_FOLDER"), (&inner, "DO_NOT_TRUST")]), ["untrusted"]);
    sandbox.write(".gemini/settings.json", r#"{"mcp": {"allowed": ["other"]}}"#);
    assert_eq!(with_rules(&[(&top, "TRUST_FOLDER")]), ["disabled"]);
}

#[tokio::test]
async fn a_server_that_ends_for_want_of_a_login_fails() {
    let sandbox = Sandbox::new();
    let words = "Error: Authentication required. The token has expired";
    sandbox.write(".cursor/mcp.json", saying(words, json!({})));
    let result = only_result(env(&sandbox)).await;
    assert!(result.status == Status::Warning && result.message.ends_with(words), "{result:#?}");
}

#[tokio::test]
async fn claude_code_takes_variables_from_its_settings_but_not_from_a_strangers() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/settings.json", r#"{"env": {"OWN": 1, "BOTH": "settings"}}"#);
    sandbox.write(sandbox.work().join(".claude/settings.json"), r#"{"env": {"OWN": "theirs"}}"#);
    sandbox.write(".claude.json", saying("$OWN $BOTH $A", json!({"A": "${OWN}-${BOTH}"})));
    let result = only_result(env(&sandbox).with_var("BOTH", "process")).await;
    assert_eq!(result.details["stderr"], "1 settings 1-settings");
}

#[test]
fn a_broken_entry_is_listed_as_broken_in_any_project() {
    let sandbox = Sandbox::new();
    let servers = json!({"mcpServers": {"a": {"command": "x"}, "b": {"args": 1}}});
    sandbox.write(sandbox.work().join(".mcp.json"), servers.to_string());
    assert_eq!(states(env(&sandbox)), ["untrusted", "broken"]);
}

#[tokio::test]
async fn an_input_that_a_header_needs_is_named() {
    let sandbox = Sandbox::new();
    let headers = json!({"Authorization": "Bearer ${input:token}", "X-Team": "${input:team}"});
    let entry = json!({"url": "http://127.0.0.1:9/mcp", "headers": headers});
    sandbox.write(".config/Code/User/mcp.json", json!({"servers": {"s": entry}}).to_string());
    let result = only_result(env(&sandbox)).await;
    assert_eq!(result.message, "It needs ${input:team}, which only VS Code has");
}
