//! Install and uninstall, on settings as users and clients really write them.

#![allow(clippy::unwrap_used)]

use std::{fs, os::unix::fs::PermissionsExt};

use health_core::Environment;
use health_hooks::{Client, Installer};
use health_testkit::{Sandbox, seeded};
use proptest::prelude::*;

const GEMINI: (Client, &str) = (Client::Gemini, ".gemini/settings.json");
const CODEX: (Client, &str) = (Client::Codex, ".codex/config.toml");
const HERMES: (Client, &str) = (Client::Hermes, ".hermes/config.yaml");

const JSON: &str = r#"// My settings
{
    "theme": "dark", // at night
    "hooks": {
        /* lint first */
        "AfterTool": [
            {"matcher": "write_file", "hooks": [{"type": "command", "command": "lint"}]} // mine
        ]
    },
    "apiKey": "plum-orchard-77"
}
"#;
const TOML: &str = r#"model = "fast"   # cheap

[mcp_servers.files]
command = 'files'
env.KEY = "plum-orchard-77"

# The end
"#;
const YAML: &str = "model: fast  # cheap
hooks:
    # mine
    pre_llm_call:
    -   command: recall
        timeout: 9
    on_session_end: []  # none yet
prompt: |
  hooks:
  # not a comment
mcp_servers: {}
api_key: plum-orchard-77
";
const SAMPLES: [((Client, &str), &str); 3] = [(GEMINI, JSON), (CODEX, TOML), (HERMES, YAML)];

fn installer(client: Client, sandbox: &Sandbox) -> Installer {
    Installer::new(client, Environment::new(sandbox.home()), "/opt/my tools/agent-health")
}

/// Installs twice, and returns the file.
fn install((client, file): (Client, &str), sandbox: &Sandbox) -> String {
    let installer = installer(client, sandbox).home("/srv/health").pass_variable("PROXY_KEY");
    installer.install().unwrap().apply().unwrap();
    assert!(installer.install().unwrap().edits().is_empty());
    sandbox.read(file)
}

fn uninstall(client: Client, sandbox: &Sandbox) {
    installer(client, sandbox).uninstall().unwrap().apply().unwrap();
    assert!(installer(client, sandbox).uninstall().unwrap().edits().is_empty());
}

fn with_file(file: &str, text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(file, text);
    sandbox
}

#[test]
fn our_entries_go_among_the_users() {
    for (place, text) in SAMPLES {
        insta::assert_snapshot!(place.0.as_str(), install(place, &with_file(place.1, text)));
    }
}

#[test]
fn uninstall_gives_back_the_original_bytes() {
    let more = [
        (GEMINI, "{}"),
        (GEMINI, r#"{"hooks":{"AfterTool":[]},"mcpServers":null,"a":[1]}"#),
        (GEMINI, "// nothing yet"),
        (CODEX, "mcp_servers = {}"),
        (CODEX, "mcp_servers = { a = { command = 'a' } }\n[b]\nc.d = 1\ne = 2\nc.f = 1979-05-27"),
        (CODEX, "mcp_servers.a.command = 'a'\n"),
        (HERMES, "---\n\"hooks\": ~\nbase: &b {a: 1}\nother:\n  <<: *b\n  1: .inf"),
        (HERMES, "# nothing yet"),
        (HERMES, "{}\n"),
        (HERMES, "# Written by a script\nnull\n"),
        (HERMES, "{model: fast, hooks: {pre_llm_call: [{command: recall}]}}"),
        (HERMES, "hooks: {pre_llm_call: [{command: recall}]}\nmcp_servers:\n"),
        (GEMINI, r#"{"cut": "\ud83d", "mcpServers": {"a": {"args": ["\uDE00", "\ud83d\ude00"]}}}"#),
        (
            (Client::ClaudeCode, ".claude.json"),
            r#"{"projects": {"/a\ud83d": ["\ud83d"]}, "\udc00": 1}"#,
        ),
    ];
    let empty = [GEMINI, CODEX, HERMES].map(|place| (place, ""));
    for (place, text) in SAMPLES.into_iter().chain(more).chain(empty) {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for text in [text, &windows, &text.replacen('\n', "\r\n", 1)] {
            let sandbox = with_file(place.1, text);
            let installed = install(place, &sandbox);
            assert_eq!(sandbox.read(format!("{}.agent-health.bak", place.1)), text);
            if text == windows && text.contains('\n') {
                assert!(installed.starts_with('\u{feff}'));
                assert!(!installed.replace("\r\n", "").contains('\n'), "{installed:?}");
            }
            uninstall(place.0, &sandbox);
            assert_eq!(sandbox.read(place.1), text);
        }
    }
}

#[test]
fn later_changes_of_the_users_outlast_uninstall() {
    let yaml_left = YAML.replace(" []  #", "  #").replace("mcp_servers: {}\n", "");
    for ((place, text), left) in SAMPLES.into_iter().zip([JSON, TOML, &yaml_left]) {
        let sandbox = with_file(place.1, text);
        sandbox.write(place.1, install(place, &sandbox).replace("plum", "pear"));
        uninstall(place.0, &sandbox);
        assert_eq!(sandbox.read(place.1), left.replace("plum", "pear"));
    }
}

#[test]
fn entries_are_found_after_the_client_has_rewritten_them() {
    let yaml = "hooks:\n  pre_llm_call:\n  - command: recall\n  - command: /bin/agent-health hook\n      \
                hermes\n    timeout: 3\n  - command: agent-health hook hermes | tee log\n";
    let yaml_left = "hooks:\n  pre_llm_call:\n  - command: recall\n  \
                     - command: agent-health hook hermes | tee log\n";
    let toml = "a = 1\n\n[mcp_servers.agent-health]\ncommand = 'agent-health'\nargs = [\n 'mcp',\n \
                'serve',\n]\n\n# Mine\n[b]\n\n[mcp_servers.agent-health.env]\nA = 'b'\n";
    let json = r#"{"hooks": {"AfterTool": [{"hooks": [{"command": "lint"}, {"command": "agent-health hook gemini"}]}]}}"#;
    let json_left = r#"{"hooks": {"AfterTool": [{"hooks": [{"command": "lint"}]}]}}"#;
    for (place, text, left) in [
        (HERMES, yaml, yaml_left),
        (CODEX, toml, "a = 1\n\n# Mine\n[b]\n"),
        (GEMINI, json, json_left),
    ] {
        let sandbox = with_file(place.1, text);
        uninstall(place.0, &sandbox);
        assert_eq!(sandbox.read(place.1), left);
    }
}

#[test]
fn a_moved_binary_replaces_the_old_entries_and_a_tuned_timeout_stays() {
    let sandbox = with_file(HERMES.1, YAML);
    let tuned = install(HERMES, &sandbox).replace("timeout: 3", "timeout: 30");
    sandbox.write(HERMES.1, &tuned);
    assert_eq!(install(HERMES, &sandbox), tuned);

    let moved = Installer::new(HERMES.0, Environment::new(sandbox.home()), "/new/agent-health");
    moved.install().unwrap().apply().unwrap();
    let text = sandbox.read(HERMES.1);
    assert_eq!((text.matches("/new/").count(), text.matches("/opt/").count()), (7, 0));
    uninstall(HERMES.0, &sandbox);
    assert_eq!(sandbox.read(HERMES.1), YAML);
}

#[test]
fn files_that_we_made_are_removed() {
    for &client in Client::ALL {
        let sandbox = Sandbox::new();
        let plan = installer(client, &sandbox).install().unwrap();
        plan.apply().unwrap();
        assert!(plan.edits().iter().all(|edit| edit.path().exists() && edit.backup().is_none()));
        uninstall(client, &sandbox);
        assert!(plan.edits().iter().all(|edit| !edit.path().exists()));
    }
}

#[test]
fn each_hermes_profile_gets_them_unless_the_variable_names_one() {
    let sandbox = with_file(".hermes/profiles/work/config.yaml", YAML);
    sandbox.write(".hermes/profiles/new_1/.env", "");
    sandbox.write(".hermes/profiles/.Trash/config.yaml", YAML);
    fs::create_dir(sandbox.path(".hermes/profiles/x")).unwrap();
    let link = sandbox.path(".hermes/profiles/x/config.yaml");
    std::os::unix::fs::symlink("../work/config.yaml", link).unwrap();
    let folders = |home: &str| {
        let env = Environment::new(sandbox.home()).with_var("HERMES_HOME", home);
        let plan = Installer::new(HERMES.0, env, "/bin/agent-health").install().unwrap();
        let folders = plan.edits().iter().map(|edit| edit.path().parent().unwrap());
        folders.map(|it| it.file_name().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(folders(""), [".hermes", "new_1", "work"]);
    assert_eq!(folders("~/.hermes/profiles/work"), ["work"]);

    assert!(
        install((HERMES.0, ".hermes/profiles/work/config.yaml"), &sandbox).contains("hook hermes")
    );
    uninstall(HERMES.0, &sandbox);
    assert_eq!(sandbox.read(".hermes/profiles/x/config.yaml"), YAML);
}

#[test]
fn what_cannot_be_edited_safely_is_refused() {
    let deep = "[".repeat(100_000);
    let cases = [
        (GEMINI, "{\n\"a\": 1\n\"b\": 2}"),
        (GEMINI, "[]"),
        (GEMINI, r#"{"a": 1,}"#),
        ((Client::ClaudeCode, ".claude.json"), "// mine\n{}"),
        (GEMINI, &deep),
        (GEMINI, r#"{"hooks": []}"#),
        (GEMINI, r#"{"hooks": {"AfterTool": "lint"}}"#),
        (GEMINI, r#"{"hooks": {}, "hooks": {"a": [1]}}"#),
        (GEMINI, r#"{"mcpServers": {"agent-health": {"command": "other"}}}"#),
        (CODEX, "a = 1\nkey = plum-orchard-77"),
        (HERMES, "a: 1\nb: [\n"),
        (HERMES, "hooks: &mine\n  a: []\ncopy: *mine\n"),
        (HERMES, "a: 1\n---\nb: 2\n"),
    ];
    let refusals = cases.map(|((client, file), text)| {
        let sandbox = with_file(file, text);
        let error = installer(client, &sandbox).install().unwrap_err().to_string();
        error.replace(sandbox.home().to_str().unwrap(), "~")
    });
    insta::assert_snapshot!(refusals.join("\n"));
}

#[test]
fn links_and_modes_are_kept() {
    let sandbox = with_file("dotfiles/codex.toml", TOML);
    sandbox.chmod("dotfiles/codex.toml", 0o640);
    fs::create_dir(sandbox.path(".codex")).unwrap();
    std::os::unix::fs::symlink("../dotfiles/codex.toml", sandbox.path(CODEX.1)).unwrap();
    assert!(install(CODEX, &sandbox).contains("agent-health"));

    let mode = |path| sandbox.path(path).metadata().unwrap().permissions().mode() & 0o777;
    assert!(sandbox.path(CODEX.1).is_symlink());
    assert_eq!((mode(CODEX.1), mode(".codex/config.toml.agent-health.bak")), (0o640, 0o600));
    assert_eq!(fs::read_dir(sandbox.path("dotfiles")).unwrap().count(), 1);
}

#[test]
fn no_file_is_written_if_another_is_read_only_or_has_changed() {
    let sandbox = with_file(CODEX.1, TOML);
    let plan = installer(Client::Codex, &sandbox).install().unwrap();
    sandbox.chmod(CODEX.1, 0o400);
    assert!(plan.apply().unwrap_err().to_string().ends_with("it is read-only"));
    sandbox.chmod(CODEX.1, 0o600);
    sandbox.write(CODEX.1, "a = 1");
    assert!(plan.apply().unwrap_err().to_string().contains("has just changed it"));
    assert_eq!(fs::read_dir(sandbox.path(".codex")).unwrap().count(), 1);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_json_or_toml_is_refused_or_keeps_the_users_part(
        json in r#"\{( |\n|// é\n|/\*\}\*/)?("(hooks|mcpServers|a)": ?(null|1|\[\]|\{\}|\{"AfterTool": ?(\[\]|1|\[\{\}\])\}),\n?){0,2}"mine":7\}"#,
        toml in r"mine = 7\n((\[mcp_servers(\.a)?\]|\[\[b\]\]|mcp_servers = (1|\{\})|mcp_servers\.c\.d = 1|e = 'é'|# note|)\r?\n){0,4}",
    ) {
        let mut taken = 0;
        for ((client, file), text, mine) in [(GEMINI, json, "\"mine\":7"), (CODEX, toml, "mine = 7")] {
            let sandbox = with_file(file, &text);
            let Ok(plan) = installer(client, &sandbox).install() else { continue };
            plan.apply().unwrap();
            prop_assert!(installer(client, &sandbox).install().unwrap().edits().is_empty());
            fs::remove_file(sandbox.path(format!("{file}.agent-health.bak"))).unwrap();
            uninstall(client, &sandbox);
            let left = sandbox.read(file);
            prop_assert!(left.contains(mine) && !left.contains("agent-health"), "{left}");
            taken += 1;
        }
        prop_assume!(taken == 2);
    }

    /// Whatever the lines, an install is refused or can be undone, with or without its backup.
    #[test]
    fn any_yaml_is_refused_or_keeps_its_lines(lines in prop::collection::vec((0..3usize, prop::sample::select(vec![
        "hooks:", "mcp_servers:", "pre_llm_call:", "- command: x", "a: |", "b: 'é:", "c'", "# note", "", "d: 1", "...",
    ])), 0..6)) {
        let text: String = lines.iter().map(|(depth, line)| format!("{}{line}\n", "  ".repeat(*depth))).collect();
        let sandbox = with_file(HERMES.1, &text);
        // A refused text does not count as a case, and too many of them fail the test.
        let plan = installer(HERMES.0, &sandbox).install().map_err(|_| TestCaseError::reject("refused"))?;
        plan.apply().unwrap();
        let installed = sandbox.read(HERMES.1);
        let mut kept = installed.lines();
        prop_assert!(text.lines().all(|line| kept.any(|it| it == line)), "{installed}");

        fs::remove_file(plan.edits()[0].backup().unwrap()).unwrap();
        uninstall(HERMES.0, &sandbox);
        let left = fs::read_to_string(sandbox.path(HERMES.1)).unwrap_or_default();
        prop_assert!(!left.contains("agent-health"));
        prop_assert_eq!(left.matches("# note").count(), text.matches("# note").count());
    }
}
