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
    server(json!({"command": "sh", "args": ["-c", script], "env": env}))
}

fn server(entry: Value) -> String {
    json!({"mcpServers": {"s": entry}}).to_string()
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

fn codex(sandbox: &Sandbox, entry: &str) {
    sandbox.write(".codex/config.toml", format!("[mcp_servers.s]\n{entry}"));
}

#[tokio::test]
async fn codex_refuses_its_whole_config_for_one_wrong_type() {
    let sandbox = Sandbox::new();
    for (line, flaw) in [
        ("env = {PORT = 3000}", "`env` must be a table of strings"),
        ("args = ['-p', 80]", "`args` must be a list of strings"),
        ("startup_timeout_sec = '20'", "`startup_timeout_sec` must be a number"),
        ("oauth_resource = 'r'", "`command` and `oauth_resource` cannot be mixed"),
    ] {
        for (switch, id) in [("", "mcp:codex:s"), ("enabled = false", "mcp_config:")] {
            codex(&sandbox, &format!("command = 'true'\n{line}\n{switch}"));
            let result = only_result(env(&sandbox)).await;
            assert!(result.is_issue() && result.check_id.starts_with(id), "{result:#?}");
            assert!(result.message.contains(&format!("{flaw}. Codex loads none")), "{result:#?}");
        }
    }
}

#[test]
fn codex_is_not_harmed_by_half_an_entry_that_switches_a_server_off() {
    let sandbox = Sandbox::new();
    codex(&sandbox, "command = 'true'");
    sandbox.write(sandbox.work().join(".codex/config.toml"), "mcp_servers.s.enabled = false");
    for trust in [false, true] {
        let servers = McpServers::new().trust_project(trust);
        assert!(servers.inventory(&Context::new(env(&sandbox))).problems.is_empty());
    }
}

#[tokio::test]
async fn codex_passes_on_its_env_file_and_the_roots_of_trust() {
    let sandbox = Sandbox::new();
    sandbox.write(".codex/.env", "BOTH=file\nUNNAMED=file");
    let script = "echo $BOTH $UNNAMED $SSL_CERT_FILE >&2";
    codex(&sandbox, &format!("command = 'sh'\nargs = ['-c', '{script}']\nenv_vars = ['BOTH']"));
    let env = env(&sandbox).with_var("BOTH", "process").with_var("SSL_CERT_FILE", "ca.pem");
    assert_eq!(only_result(env).await.details["stderr"], "file ca.pem");
}

#[test]
fn what_codex_cannot_start_or_starts_elsewhere_is_not_probed() {
    let sandbox = Sandbox::new();
    for (entry, state) in [
        ("command = 'true'\ncwd = '~/x'", "broken"),
        ("command = 'true'\ncwd = 'x'", "untrusted"),
        ("command = 'true'\nenvironment_id = 'cloud'", "unverifiable"),
        ("url = 'http://127.0.0.1:9'\nhttp_headers_helper = 'x'", "unverifiable"),
    ] {
        codex(&sandbox, entry);
        assert_eq!(states(env(&sandbox)), [state], "{entry}");
    }
    sandbox.write(".codex/config.toml", "mcp_servers.'a b'.command = 'true'");
    assert_eq!(states(env(&sandbox)), ["broken"]);
}

#[tokio::test]
async fn goose_searches_the_users_own_programs_and_fills_in_its_address() {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.path(".local/bin")).unwrap();
    fs::rename(sandbox.script("own", "echo found >&2"), sandbox.path(".local/bin/own")).unwrap();
    let goose = |entry: Value| {
        sandbox.write(".config/goose/config.yaml", json!({"extensions": {"s": entry}}).to_string())
    };
    goose(json!({"cmd": "own"}));
    assert_eq!(only_result(env(&sandbox)).await.details["stderr"], "found");

    goose(
        json!({"uri": "${BASE}/mcp", "envs": {"BASE": "http://127.0.0.1:9"}, "env_keys": ["BASE"]}),
    );
    let cx = Context::new(env(&sandbox).with_var("BASE", "http://127.0.0.1:7"));
    let listed = McpServers::new().inventory(&cx).servers;
    assert_eq!(listed[0].target.as_deref(), Some("http://127.0.0.1:9/mcp"));
}

#[tokio::test]
async fn goose_takes_env_for_envs_and_a_working_folder() {
    let sandbox = Sandbox::new();
    let (args, own) = (["-c", "echo $A $(pwd) >&2"], json!({"A": "usr", "PYTHONPATH": "/own"}));
    let entry = json!({"cmd": "sh", "args": args, "env": own, "cwd": "/$A"});
    sandbox.write(".config/goose/config.yaml", json!({"extensions": {"s": entry}}).to_string());
    let result = only_result(env(&sandbox)).await;
    assert_eq!(result.details["stderr"], "usr /usr");
    assert!(result.message.ends_with("(Goose ignores the entry's PYTHONPATH)"), "{result:?}");
}

#[tokio::test]
async fn openclaw_takes_variables_from_its_env_file_and_then_its_config() {
    let sandbox = Sandbox::new();
    sandbox.write("claw/.env", "A=file\nB=file");
    let entry = json!({"command": "sh", "args": ["-c", "echo ${A} ${B} ${C} ${D} >&2"]});
    let own = json!({"B": "config", "C": "config", "vars": {"D": "vars"}});
    sandbox.write(
        "claw/openclaw.json",
        json!({"env": own, "mcp": {"servers": {"s": entry}}}).to_string(),
    );
    let env = env(&sandbox).with_var("OPENCLAW_STATE_DIR", "~/claw").with_var("A", "process");
    assert_eq!(only_result(env).await.details["stderr"], "process file config vars");
}

#[test]
fn copilot_switches_servers_off_in_its_settings() {
    let sandbox = Sandbox::new();
    sandbox.write(".copilot/mcp-config.json", saying("", json!({})));
    sandbox.write(".copilot/settings.json", r#"{"disabledMcpServers": ["s"]}"#);
    assert_eq!(states(env(&sandbox)), ["disabled"]);
}

#[tokio::test]
async fn hermes_keeps_leading_zeros_and_reads_an_env_file_that_is_not_utf8() {
    let sandbox = Sandbox::new();
    sandbox.write(".hermes/.env", b"# caf\xe9\nHOST=h\nBASE=${HOST}/v1\n");
    let entry = "{command: sh, args: [-c, 'echo $0 ${BASE} >&2', 007]}";
    sandbox.write(".hermes/config.yaml", format!("mcp_servers:\n  s: {entry}\n"));
    assert_eq!(only_result(env(&sandbox)).await.details["stderr"], "007 h/v1");
}

async fn messages(sandbox: &Sandbox) -> String {
    let engine = Engine::builder(env(sandbox)).source(McpServers::new()).build();
    let report = engine.run(Scope::all()).await;
    report.checks().iter().map(|check| format!("{}\n", check.message)).collect()
}

#[tokio::test]
async fn a_broken_file_of_approvals_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.work().join(".mcp.json"), saying("", json!({})));
    sandbox.write(".claude/settings.json", "{\n\"enableAllProjectMcpServers\": true\n");
    let said = messages(&sandbox).await;
    assert_eq!(said.matches("~/.claude/settings.json cannot be parsed").count(), 1, "{said}");
}

#[tokio::test]
async fn gemini_takes_comments_but_no_trailing_comma() {
    let sandbox = Sandbox::new();
    sandbox.write(".gemini/settings.json", "// c\n".to_owned() + &saying("", json!({})));
    assert_eq!(states(env(&sandbox)).len(), 1);
    sandbox.write(".gemini/settings.json", r#"{"mcpServers": {},}"#);
    let said = messages(&sandbox).await;
    assert!(said.contains("Trailing commas are not allowed"), "{said}");
}

#[test]
fn half_a_character_in_claude_codes_notes_loses_no_server() {
    let sandbox = Sandbox::new();
    let project = json!({"lastPrompt": "HALF", "mcpServers": {"s": {"command": "true"}}});
    let config = json!({"projects": {sandbox.work().to_str().unwrap(): project}}).to_string();
    sandbox.write(".claude.json", config.replace("HALF", r"\ud83d"));
    assert_eq!(states(env(&sandbox)).len(), 1);
}

#[tokio::test]
async fn a_newcomers_slips_get_their_own_fix() {
    let sandbox = Sandbox::new();
    let crlf = sandbox.script("crlf", "");
    fs::write(&crlf, "#!/usr/bin/env sh\r\n").unwrap();
    sandbox.write("notes", "");
    for (config, fix) in [
        (server(json!({"command": crlf})), "LF line endings"),
        (server(json!({"command": "cat", "args": ["~/notes"]})), "does not expand ~"),
        (saying("ModuleNotFoundError: No module named 'yaml'", json!({})), "install pyyaml"),
        (saying("", json!({})).replace("mcpServers", "mcpservers"), "under `mcpServers`"),
    ] {
        sandbox.write(".claude.json", config);
        let result = only_result(env(&sandbox)).await;
        assert!(result.fix_hint.contains(fix), "{result:?}");
    }
}

#[tokio::test]
async fn a_key_that_looks_like_a_missing_one_is_named_when_the_server_fails() {
    let codex = "[mcp_servers.s]\nurl = 'http://127.0.0.1:1/mcp'\nheaders = { A = 'b' }";
    let opencode = json!({"mcp": {"s": {"type": "local", "command": ["false"], "env": {}}}});
    for (file, config, rename) in [
        (
            ".claude.json",
            server(json!({"command": "false", "arg": ["a"]})),
            Some("`arg` to `args`"),
        ),
        (".claude.json", server(json!({"command": "false", "ENV": {}})), Some("`ENV` to `env`")),
        (".codex/config.toml", codex.into(), Some("`headers` to `http_headers`")),
        (".config/opencode/opencode.json", opencode.to_string(), Some("`env` to `environment`")),
        (".claude.json", server(json!({"command": "false", "args": [], "arg": []})), None),
        (".claude.json", server(json!({"command": "false", "header": {}})), None),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(file, config);
        let CheckResult { status, fix_hint, .. } = only_result(env(&sandbox)).await;
        let advised = fix_hint.strip_prefix("Rename ").and_then(|rest| rest.split(" in ").next());
        assert_eq!((status, advised), (Status::Warning, rename), "{fix_hint}");
    }
}
