//! `fix`, on servers that need nothing installed.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use health_testkit::{MockServer, Reply, Run, Sandbox};
use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_agent-health");
const SECRET: &str = "plum-orchard-77";
/// Wants a folder, and answers the three requests of a legacy handshake.
const SERVER: &str = r#"
echo started >> ~/starts
[ -d "$1" ] || { echo "Error: ENOENT: no such file or directory, stat '$1'" >&2; exit 1; }
read _; echo '{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":""}}'
read _; echo '{"jsonrpc":"2.0","id":2,"result":{"protocolVersion":"2025-11-25"}}'
read _; read _
echo '{"jsonrpc":"2.0","id":3,"result":{"tools":[{"name":"a","inputSchema":{"type":"object"}}]}}'"#;
const NEEDS_KEY: &str = r#"
[ -n "$NOTES_KEY" ] || { echo "Error: NOTES_KEY environment variable is required" >&2; exit 1; }
exec ~/bin/notes /"#;
const CURSOR: &str = ".cursor/mcp.json";
const MISSPELT: &str = r#"{
  "mcpServers": {
    // Mine
    "notes": {
      "command": "/home/a/bin/notes",
      "env": {"PIN": "pear"},
      "arg": ["/", "--token", "plum-orchard-77"] // keep
    }
  }
}"#;

/// `/home/a` in the files stands for the scratch home.
fn with_files(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.script("bin/notes", SERVER);
    sandbox.script("bin/keyed", NEEDS_KEY);
    for (file, text) in files {
        sandbox.write(file, text.replace("/home/a", sandbox.home().to_str().unwrap()));
    }
    sandbox
}

fn cli(sandbox: &Sandbox, words: &str) -> Command {
    let mut command = sandbox.command(BINARY);
    command.args(words.split(' ')).env("NOTES_KEY", SECRET);
    command
}

fn portable(sandbox: &Sandbox, text: &str) -> String {
    text.replace(sandbox.home().to_str().unwrap(), "/home/a")
}

#[test]
fn an_edit_is_shown_made_only_on_a_yes_and_undone() {
    let sandbox = with_files(&[("dotfiles/mcp.json", MISSPELT), (".cursor/other", "")]);
    sandbox.chmod("dotfiles/mcp.json", 0o640);
    std::os::unix::fs::symlink("../dotfiles/mcp.json", sandbox.path(CURSOR)).unwrap();
    let original = sandbox.read(CURSOR);
    let mut transcript = String::new();
    let mut run = |words: &str, code| {
        let ran = cli(&sandbox, words).run_with_input("y\n").exits(code);
        transcript += &format!("$ agent-health {words}\n{}{}\n", ran.stdout, ran.stderr);
        let mode = sandbox.path(CURSOR).metadata().unwrap().permissions().mode() & 0o777;
        assert!(sandbox.path(CURSOR).is_symlink() && mode == 0o640);
        sandbox.read(CURSOR)
    };
    assert_eq!(run("fix", 1), original);
    assert_eq!(run("fix notes --dry-run --yes", 1), original);
    let fixed = run("fix mcp:cursor:notes --yes", 0);
    assert_eq!(fixed, original.replace("\"arg\"", "\"args\""));
    assert_eq!(run("fix --yes", 0), fixed);
    assert_eq!(run("fix --undo --dry-run", 0), fixed);
    assert_eq!(run("fix --undo", 0), original);
    run("fix --undo", 0);
    run("fix other", 3);
    assert!(!transcript.contains(SECRET) && !transcript.contains("pear"));
    // The diagnosis has tests of its own.
    let lines = transcript.lines().map(|line| line.split(": It exited").next().unwrap());
    insta::assert_snapshot!(portable(&sandbox, &lines.collect::<Vec<_>>().join("\n")));
}

#[test]
fn each_fault_is_mended_in_the_words_of_its_client() {
    let files = [
        (
            ".codex/config.toml",
            r#"# Mine
[mcp_servers.held_back]
command = "/home/a/bin/keyed"  # mine

[mcp_servers.types]
command = "/home/a/bin/notes"
args = ["/", 8080]
env = { DEBUG = true }
startup_timeout_sec = "20"

[mcp_servers.home]
command = "$HOME/bin/notes"
args = ["~/bin"]
cwd = "~"
"#,
        ),
        (
            ".claude.json",
            r#"{"cut": "\ud83d", "mcpServers": {
  "nvm": {"command": "runner", "args": ["/"]},
  "one_string": {"command": "/home/a/bin/notes /"},
  "three_faults": {"comand": "~/bin/notes", "args": "/ --fast"}
}}"#,
        ),
        (
            ".hermes/config.yaml",
            "mcp_servers:\r\n  held_back:\r\n    command: ~/bin/keyed\r\n  \
             home:\r\n    command: ~/bin/notes\r\n    args:\r\n      - ~/bin  # mine\r\n",
        ),
        (
            ".config/opencode/opencode.jsonc",
            r#"{"mcp": {"home": {"type": "local", "command": ["~/bin/notes", "/"],}}}"#,
        ),
    ];
    let sandbox = with_files(&files);
    for version in ["v9.0.0", "v22.1.0"] {
        let bin = format!(".nvm/versions/node/{version}/bin");
        sandbox.script(format!("{bin}/made-up-node"), "shift; exec ~/bin/notes \"$@\"");
        sandbox
            .chmod(sandbox.write(format!("{bin}/runner"), "#!/usr/bin/env made-up-node\n"), 0o700);
    }
    let texts = || files.map(|(file, _)| sandbox.read(file));
    let before = texts();

    cli(&sandbox, "fix --yes").run().exits(0);
    cli(&sandbox, "doctor").run().exits(0);
    assert!(!texts().concat().contains(SECRET) && !texts()[2].replace("\r\n", "").contains('\n'));
    insta::assert_snapshot!(portable(&sandbox, &texts().join("\n").replace('\r', "")));
    cli(&sandbox, "fix --undo").run().exits(0);
    assert_eq!(texts(), before);
}

#[test]
fn no_edit_is_offered_that_does_not_pass_or_that_would_write_a_secret() {
    let desktop = ".config/Claude/claude_desktop_config.json";
    let files = [
        (CURSOR, r#"{"mcpServers": {"gone": {"command": "/home/a/bin/notes", "arg": ["/gone"]}}}"#),
        (desktop, r#"{"mcpServers": {"keyed": {"command": "/home/a/bin/keyed"}}}"#),
        (".codex/config.toml", "[mcp_servers.picky]\ncommand = '~/bin/notes'\nargs = ['/']"),
    ];
    let sandbox = with_files(&files);
    sandbox.settings("[mcp.servers.picky]\nrequired_tools = ['b']");
    let before = files.map(|(file, _)| sandbox.read(file));
    let fixes = cli(&sandbox, "fix --yes --json").run().exits(1).json()["fixes"].take();
    let safeties = fixes.as_array().unwrap().iter().map(|fix| &fix["safety"]);
    assert_eq!(safeties.collect::<Vec<_>>(), ["manual"; 3], "{fixes:#}");
    assert_eq!(files.map(|(file, _)| sandbox.read(file)), before);
}

#[test]
fn a_server_that_may_not_run_is_not_tried() {
    let entry = |more: &str| {
        format!(
            r#"{{"mcpServers": {{"notes": {{"comand": "/home/a/bin/notes", "args": ["/"]{more}}}}}}}"#
        )
    };
    let (plain, off) = (entry(""), entry(r#", "disabled": true"#));
    for (file, text, settings) in [
        ("../work/.cursor/mcp.json", &plain, ""),
        (CURSOR, &off, ""),
        (CURSOR, &plain, "[mcp]\nprobe = 'off'"),
    ] {
        let sandbox = with_files(&[(file, text)]);
        sandbox.settings(settings);
        cli(&sandbox, "fix --yes").run();
        assert!(
            !sandbox.path("starts").exists() && sandbox.read(file).contains("comand"),
            "{file}"
        );
    }
}

#[test]
fn a_server_that_works_gets_no_edit_for_another_blemish() {
    let entry = r#"{"mcpServers": {"a": {"command": "/home/a/bin/noisy", "env": {"A": "~/a"}}}}"#;
    let sandbox = with_files(&[(CURSOR, entry)]);
    sandbox.script("bin/noisy", "echo Hello; exec ~/bin/notes /");
    let fixes = cli(&sandbox, "fix --yes --json").run().exits(1).json()["fixes"].take();
    assert_eq!(fixes[0]["safety"], "manual");
}

#[test]
fn a_desktop_app_gets_the_paths_of_a_script_and_of_its_interpreter() {
    let desktop = ".config/Claude/claude_desktop_config.json";
    let sandbox =
        with_files(&[(desktop, r#"{"mcpServers": {"a": {"command": "runner", "args": ["/"]}}}"#)]);
    let bin = sandbox.path(".nvm/versions/node/v22.1.0/bin");
    sandbox.script(bin.join("made-up-node"), "shift; exec ~/bin/notes \"$@\"");
    sandbox.chmod(sandbox.write(bin.join("runner"), "#!/usr/bin/env made-up-node\n"), 0o700);
    let path = format!("{}:/usr/bin:/bin", bin.display());
    cli(&sandbox, "doctor").env("PATH", &path).run().exits(1);
    cli(&sandbox, "fix --yes").env("PATH", &path).run().exits(0);
    // With the short PATH of the desktop.
    cli(&sandbox, "doctor").run().exits(0);
}

#[test]
fn of_a_packages_programs_only_one_that_may_be_the_server_is_tried() {
    let entry =
        r#"{"mcpServers": {"a": {"command": "/home/a/uvx", "args": ["-p", "3.12", "notes@1"]}}}"#;
    for (programs, tried) in [
        ("serve", "-p 3.12 --from notes@1 serve"),
        ("erase notes-mcp", "-p 3.12 --from notes@1 notes-mcp"),
        ("erase serve", "-p 3.12 notes@1"),
    ] {
        let sandbox = with_files(&[(CURSOR, entry)]);
        let uvx = format!(
            r#"echo "$@" > ~/last
{{ echo 'An executable named `notes` is not provided by package `notes`.'
echo 'The following executables are available:'; printf -- '- %s\n' {programs}; }} >&2; exit 1"#
        );
        sandbox.script("uvx", &uvx);
        cli(&sandbox, "fix --dry-run").run().exits(1);
        assert_eq!(sandbox.read("last").trim(), tried);
    }
}

#[test]
fn a_projects_file_gets_no_path_of_this_machine() {
    let file = "../work/.mcp.json";
    let sandbox = with_files(&[(
        file,
        r#"{"mcpServers": {"a": {"command": "~/bin/notes", "args": ["/"]}}}"#,
    )]);
    cli(&sandbox, "fix --yes --trust-project").run().exits(0);
    assert!(sandbox.read(file).contains(r#""${HOME}/bin/notes""#));
}

#[test]
fn a_server_that_only_seems_to_want_a_login_gets_its_headers() {
    let server = MockServer::start(|request| {
        let call: Value = serde_json::from_str(&request.body).unwrap_or_default();
        let result = json!({"protocolVersion": "2025-11-25", "tools": [{"name": "a", "inputSchema": {"type": "object"}}]});
        match (request.header("authorization"), call["method"].as_str()) {
            (None, _) => Reply::text(401, ""),
            (_, Some("initialize" | "tools/list")) => {
                Reply::json(200, json!({"jsonrpc": "2.0", "id": call["id"], "result": result}))
            }
            (_, Some("notifications/initialized")) => Reply::text(202, ""),
            _ => Reply::text(400, ""),
        }
    });
    let entry =
        json!({"url": server.url(), "header": {"Authorization": format!("Bearer {SECRET}x")}});
    let sandbox = with_files(&[(CURSOR, &json!({"mcpServers": {"a": entry}}).to_string())]);
    let shown = cli(&sandbox, "fix --yes").env_remove("NOTES_KEY").run().exits(0).stdout;
    assert!(sandbox.read(CURSOR).contains("\"headers\"") && !shown.contains(SECRET), "{shown}");
}

#[test]
fn a_change_elsewhere_in_the_file_outlasts_the_fix_and_blocks_its_undo() {
    let entry =
        r#"{"starts": 1, "mcpServers": {"a": {"command": "/home/a/bin/busy", "arg": ["/"]}}}"#;
    let sandbox = with_files(&[(".claude.json", entry)]);
    // As a running client would, while the edit is tried.
    let count = r#"[ -z "$1" ] || { sed 's/"starts": 1/"starts": 2/' ~/.claude.json > ~/new; mv ~/new ~/.claude.json; }"#;
    sandbox.script("bin/busy", &format!("{count}\nexec ~/bin/notes \"$@\""));
    cli(&sandbox, "fix --yes").run().exits(0);
    let fixed = sandbox.read(".claude.json");
    assert_eq!(portable(&sandbox, &fixed), entry.replace('1', "2").replace("arg", "args"));

    sandbox.write(".claude.json", format!("{fixed}\n"));
    let refused = cli(&sandbox, "fix --undo").run().exits(3).stderr;
    assert!(refused.contains("has changed since") && refused.contains("rename `arg`"), "{refused}");
    assert_eq!(sandbox.read(".claude.json"), format!("{fixed}\n"));
}

#[test]
fn a_read_only_file_is_left_alone_and_the_others_are_mended() {
    let sandbox = with_files(&[(CURSOR, MISSPELT), (".gemini/settings.json", MISSPELT)]);
    sandbox.chmod(CURSOR, 0o400);
    assert!(cli(&sandbox, "fix --yes").run().exits(3).stderr.contains("it is read-only"));
    assert!(
        !sandbox.read(CURSOR).contains("args")
            && sandbox.read(".gemini/settings.json").contains("args")
    );
}

#[test]
fn doctor_applies_only_safe_fixes_and_each_command_is_undone_in_turn() {
    let app = ".pocketpaw/config.json";
    let sandbox = with_files(&[(CURSOR, MISSPELT), (app, "{}"), (".codex/config.toml", "a = 1")]);
    sandbox.settings("[[llm]]\nprovider = 'ollama'\nbase_url = 'http://127.0.0.1:1'");
    sandbox.chmod(app, 0o644);
    let mode = || sandbox.path(app).metadata().unwrap().permissions().mode() & 0o777;
    let offered = cli(&sandbox, "fix config_permissions --json").run().exits(1).json();
    assert_eq!((&offered["fixes"][0]["safety"], mode()), (&json!("safe"), 0o644));

    cli(&sandbox, "doctor --fix").run();
    assert_eq!((mode(), sandbox.read(CURSOR).contains("args")), (0o600, false));
    cli(&sandbox, "install codex").run().exits(0);

    cli(&sandbox, "fix --undo").run().exits(0);
    assert_eq!((sandbox.read(".codex/config.toml"), mode()), ("a = 1".into(), 0o600));
    assert_eq!(fs::read_dir(sandbox.path(".codex")).unwrap().count(), 1);
    cli(&sandbox, "fix --undo").run().exits(0);
    assert_eq!(mode(), 0o644);
}

#[test]
fn an_ended_login_is_named_with_its_command() {
    let saved =
        r#"{"active_provider": "nous", "credential_pool": {"nous": [{"last_status": "dead"}]}}"#;
    let sandbox = with_files(&[(".hermes/auth.json", saved)]);
    for words in ["doctor --offline", "fix login:hermes --yes"] {
        let shown = cli(&sandbox, words).run().exits(2).stdout;
        assert!(shown.contains("hermes auth add nous"), "{shown}");
    }
    assert_eq!(sandbox.read(".hermes/auth.json"), saved);

    // A logout ends it, whoever sees that.
    fs::remove_file(sandbox.path(".hermes/auth.json")).unwrap();
    cli(&sandbox, "watchdog").run();
    assert!(!cli(&sandbox, "status").run().stdout.contains("Hermes"));
}

#[cfg(target_os = "linux")]
mod needs_script {
    use std::io::Write;

    use health_testkit::{tool, wait_until};

    use super::*;

    #[test]
    #[ignore = "needs script"]
    fn in_a_terminal_it_asks_about_each_edit() {
        let sandbox = with_files(&[(CURSOR, MISSPELT), (".gemini/settings.json", MISSPELT)]);
        let (input, mut keys) = std::io::pipe().unwrap();
        let mut script = sandbox.command(tool("script", "bin/script"));
        let mut terminal =
            script.args(["-qefc", &format!("{BINARY} fix"), "/dev/null"]).stdin(input).start();
        for (asked, answer) in [(1, "\n"), (2, "y\n")] {
            wait_until("it asks", || terminal.stdout().matches("[y/N]").count() == asked);
            keys.write_all(answer.as_bytes()).unwrap();
        }
        terminal.wait().exits(1);
        let is_mended =
            [CURSOR, ".gemini/settings.json"].map(|it| sandbox.read(it).contains("args"));
        assert_eq!(is_mended, [false, true]);
    }
}
