//! `install` and `uninstall`, with the real binary.

use std::{fs, os::unix::fs::symlink, process::Command};

use health_testkit::{Run, Sandbox};
use serde_json::Value;

const BINARY: &str = env!("CARGO_BIN_EXE_agent-health");

/// The binary as a package manager links it, in a folder whose name needs quoting.
fn linked(sandbox: &Sandbox) -> Command {
    let link = sandbox.path("it's bin/agent-health");
    if !link.exists() {
        fs::create_dir(link.parent().unwrap()).unwrap();
        symlink(BINARY, &link).unwrap();
    }
    let mut command = sandbox.command(&link);
    command.env("PATH", link.parent().unwrap());
    command
}

#[test]
fn the_change_is_shown_made_once_and_undone() {
    let sandbox = Sandbox::new();
    let original = "api_key = 'plum-orchard-77'";
    sandbox.write(".codex/config.toml", original);
    let mut transcript = String::new();
    let mut run = |words: &str| {
        let ran =
            linked(&sandbox).env("OPENAI_API_KEY", "pear-orchard-88").args(words.split(' ')).run();
        transcript += &format!("$ agent-health {words}\n{}\n", ran.exits(0).stdout);
        (sandbox.read(".codex/config.toml"), fs::read_dir(sandbox.path(".codex")).unwrap().count())
    };
    assert_eq!(run("install codex --dry-run"), (original.into(), 1));
    let installed = run("install codex");
    assert!(
        installed.0.contains("env_vars = [\"OPENAI_API_KEY\"]") && !installed.0.contains("pear")
    );
    assert_eq!(run("install codex --json"), installed);
    assert_eq!(run("uninstall codex"), (original.into(), 1));
    run("uninstall codex");
    insta::assert_snapshot!(transcript.replace(sandbox.home().to_str().unwrap(), "/home/a"));
}

#[test]
fn one_bad_file_leaves_all_of_them_alone() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude.json", "{\n\"key\": plum-orchard-77\n}");
    let refused = sandbox.command(BINARY).args(["install", "claude-code"]).run().exits(3);
    assert!(refused.stderr.contains(".claude.json, line 2"), "{refused:?}");
    assert!(!refused.stderr.contains("plum"));
    assert_eq!(fs::read_dir(sandbox.home()).unwrap().count(), 1);
}

#[test]
fn each_clients_variable_moves_its_files() {
    for (client, variable, files) in [
        ("claude-code", "CLAUDE_CONFIG_DIR", &["settings.json", ".claude.json"][..]),
        ("codex", "CODEX_HOME", &["hooks.json", "config.toml"]),
        ("gemini", "GEMINI_CLI_HOME", &[".gemini/settings.json"]),
        ("hermes", "HERMES_HOME", &["config.yaml"]),
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .command(BINARY)
            .env(variable, sandbox.work())
            .args(["install", client])
            .run()
            .exits(0);
        assert!(files.iter().all(|file| sandbox.work().join(file).exists()), "{client}");
        let in_home = fs::read_dir(sandbox.home()).unwrap().map(|it| it.unwrap().file_name());
        assert_eq!(in_home.collect::<Vec<_>>(), [".agent-health"]);
    }
}

#[test]
fn the_installed_command_finds_our_files_from_anywhere() {
    let sandbox = Sandbox::new();
    let settings =
        "[[checks]]\nid = 'queue'\ncommand = ['/bin/false']\n[server]\ntoken_env = 'MINE'";
    sandbox.write(sandbox.work().join("my settings.toml"), settings);
    let health = |words: &[&str]| {
        let mut health = linked(&sandbox);
        health.envs([("AGENT_HEALTH_HOME", "state $here"), ("MINE", "open-sesame")]);
        health.args(["--config", "my settings.toml", "--app-dir", "app"]).args(words).run()
    };
    health(&["doctor"]);
    health(&["install", "gemini"]).exits(0);

    let written: Value = serde_json::from_str(&sandbox.read(".gemini/settings.json")).unwrap();
    let server = &written["mcpServers"]["agent-health"];
    assert_eq!(
        server["env"]["AGENT_HEALTH_HOME"].as_str(),
        sandbox.work().join("state $here").to_str()
    );
    assert_eq!(server["env"]["MINE"], "${MINE}");
    assert_eq!(server["args"][3].as_str(), sandbox.work().join("my settings.toml").to_str());

    let command = written["hooks"]["AfterTool"][0]["hooks"][0]["command"].as_str().unwrap();
    let event = r#"{"hook_event_name": "AfterTool", "tool_response": {"error": "No route"}}"#;
    let hook = sandbox.command("sh").args(["-c", command]).current_dir("/").run_with_input(event);
    assert!(hook.stdout.contains("queue"), "{hook:?}");
    assert!(sandbox.read(sandbox.work().join("app/health/errors.jsonl")).contains("No route"));
}

#[test]
fn the_tools_get_the_variables_that_other_servers_need() {
    let sandbox = Sandbox::new();
    let entry = r#"{"command": "notes", "env": {"A": "${env:NOTES_KEY}", "B": "${env:UNSET}"}}"#;
    sandbox.write(".cursor/mcp.json", format!(r#"{{"mcpServers": {{"notes": {entry}}}}}"#));
    let variables = [("NOTES_KEY", "plum"), ("HERMES_HOME", "~/h"), ("OTHER", "pear")];
    sandbox.command(BINARY).envs(variables).args(["install", "codex"]).run().exits(0);
    let written = sandbox.read(".codex/config.toml");
    assert!(written.contains(r#"env_vars = ["HERMES_HOME", "NOTES_KEY"]"#), "{written}");
}
