//! What `setup` shows, changes and takes back.

use std::os::unix::{ffi::OsStrExt, fs::PermissionsExt};

use health_testkit::tool;

use super::*;

#[test]
fn a_machine_is_set_up_once_and_left_as_it_was() {
    let (machine, provider) =
        (Machine::new(), MockServer::start(|_| Reply::json(200, json!({"data": []}))));
    machine.servers(&[
        ("plain", ""),
        ("notes", r#"[ "$TENANT$PASS" = acme-42pear-orchard-88 ] || exit 1"#),
        ("broken", "echo \"ModuleNotFoundError: No module named 'yaml'\" >&2; exit 1"),
    ]);
    machine.sandbox.write(".codex/config.toml", "model = 'o9' # mine\n");
    machine.sandbox.write("fakes/table", "MAILTO=me\n@daily backup\n");
    let before = machine.files();
    let mut transcript = String::new();
    let mut run = |mut command: Command, words: &str, code| {
        command
            .env("ANTHROPIC_API_KEY", "sk-ant-api03-plum")
            .env("ANTHROPIC_BASE_URL", provider.url());
        command.envs([
            ("A_SECRET", "fig-orchard"),
            ("PASS", "pear-orchard-88"),
            ("TENANT", "acme-42"),
        ]);
        let said = command.env("UNRELATED", "1").run().exits(code).stdout;
        let steady = said.lines().filter(|line| !line.is_empty());
        let steady = steady.filter(|line| !line.starts_with("Watching: cron was set up"));
        transcript +=
            &format!("$ agent-health {words}\n{}\n\n", steady.collect::<Vec<_>>().join("\n"));
    };

    run(machine.setup(""), "setup --ntfy URL </dev/null", 1);
    machine.setup("--dry-run --yes").run().exits(0);
    assert!(!machine.sandbox.path(".agent-health").exists());
    machine.has_files(&before);

    run(machine.setup("--yes"), "setup --ntfy URL --yes", 0);
    let (set_up, table) = (machine.files(), machine.sandbox.read("fakes/table"));
    let saved = machine.sandbox.path(".agent-health/env");
    assert_eq!(saved.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!machine.sandbox.read(saved).contains("fig-orchard"));
    assert!(!machine.cli("history").run().stdout.contains("notes"), "a trial left a trace");

    run(machine.setup("--yes"), "setup --ntfy URL --yes", 0);
    machine.has_files(&set_up);
    assert_eq!(machine.sandbox.read("fakes/table"), table);

    machine.cron_round();
    machine.cron_round();
    let [test, alert] = &machine.messages()[..] else { panic!("{:#?}", machine.messages()) };
    assert!(test.contains("[TEST]") && alert.contains("No module named 'yaml'"), "{alert}");
    assert_eq!(alert.matches("[WARNING]").count() + alert.matches("[CRITICAL]").count(), 1);
    says(&machine.cli("doctor").run(), "Watching: the watchdog's last round was");

    machine.cli("setup --undo").run().exits(1);
    machine.has_files(&set_up);
    run(machine.cli("setup --undo --yes"), "setup --undo --yes", 0);
    run(machine.cli("setup --undo --yes"), "setup --undo --yes", 0);
    machine.has_files(&before);
    assert_eq!(machine.sandbox.read("fakes/table"), "MAILTO=me\n@daily backup\n");
    says(&machine.cli("errors").run(), "yaml");
    says(&machine.cli("doctor --offline").run(), "Not watching: nothing runs");

    assert!(!transcript.contains("orchard"), "{transcript}");
    let home = machine.sandbox.home().to_str().unwrap();
    insta::assert_snapshot!(
        transcript.replace(home, "/home/a").replace(BINARY, "/opt/agent-health")
    );
}

#[test]
fn what_the_user_had_or_added_outlasts_the_undo() {
    let machine = Machine::new();
    machine.servers(&[]);
    machine.sandbox.write(".codex/config.toml", "");
    let settings = "[[alerts.channels]]\ntype = 'ntfy' # mine\nurl_env = 'PAGER_URL'\n";
    let (pager, own) = (format!("{}/pager", machine.phone.url()), "OWN=two words\nPATH=/bin\n");
    machine.sandbox.settings(settings);
    machine.sandbox.chmod(machine.sandbox.write(".agent-health/env", own), 0o644);
    machine.cli("install codex").run().exits(0);

    let done = machine.setup("--yes --json").env("PAGER_URL", pager).run().exits(0).json();
    assert_eq!(done["deliveries"].as_array().unwrap().len(), 2, "{done:#}");
    let mode = machine.sandbox.path(".agent-health/env").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    let claude = machine.sandbox.read(".claude.json").replacen('{', r#"{"starts":7,"#, 1);
    machine.sandbox.write(".claude.json", claude);

    says(&machine.cli("setup --undo --yes").run().exits(0), "agent-health uninstall codex");
    assert_eq!(machine.sandbox.read(".agent-health/config.toml"), settings);
    assert_eq!(machine.sandbox.read(".agent-health/env"), own);
    assert!(machine.sandbox.read(".codex/config.toml").contains("agent-health"));
    let claude = machine.sandbox.read(".claude.json");
    assert!(claude.contains("starts") && !claude.contains("agent-health"), "{claude}");
    assert!(!machine.sandbox.path(".claude.json.agent-health.bak").exists());
}

#[test]
fn a_difference_that_no_variable_fixes_is_explained() {
    let machine = Machine::new();
    machine.servers(&[("local", "helper || exit 1"), ("heavy", "")]);
    let cached = machine.sandbox.script(".npm/_npx/1f/node_modules/.bin/helper", "");
    let folders = [cached.parent().unwrap(), &machine.sandbox.path("bin"), Path::new("/usr/bin")];
    let path = std::env::join_paths(folders).unwrap();
    machine.sandbox.settings("[mcp.servers.heavy]\nprobe = 'manual'\n");
    let run =
        machine.setup("--yes").env("A_SECRET", "fig-orchard").env("PATH", path).run().exits(1);
    says(
        &run,
        "MCP local (Claude Code) does not fail in this shell, and the scheduler sees: It exited",
    );
    says(&run, "It depends on this folder");
    says(&run, "MCP heavy (Claude Code) is not watched: Its probe is manual");
    assert!(!machine.sandbox.read(".agent-health/env").contains("A_SECRET"));
}

#[test]
fn a_server_that_is_already_broken_gets_what_it_needs_to_show_its_real_fault() {
    let machine = Machine::new();
    machine.servers(&[
        ("notes", r#": "${TENANT:?}"; echo 'ValueError: the index is corrupt' >&2; exit 1"#),
        ("unsteady", r#"echo "RuntimeError: worker $$ died" >&2; exit 1"#),
    ]);
    let run = machine.setup("--yes").envs([("TENANT", "acme-42"), ("OTHER", "1")]).run().exits(0);
    says(&run, "MCP notes (Claude Code) also needs TENANT from this shell");
    assert!(!run.stdout.contains("OTHER") && !run.stdout.contains("No variable"), "{run:#?}");
    machine.cron_round();
    machine.cron_round();
    assert!(machine.messages().concat().contains("the index is corrupt"));
}

#[test]
fn nothing_is_undone_while_the_service_cannot_be_removed() {
    let machine = Machine::new();
    machine.setup("--yes").run().exits(0);
    machine.sandbox.script("bin/crontab", "echo You are not allowed >&2; exit 1");
    let before = machine.files();
    says(&machine.cli("setup --undo --yes").run().exits(1), "You are not allowed");
    machine.has_files(&before);
}

#[test]
fn a_damaged_record_can_be_deleted_and_the_service_is_still_taken_back() {
    let machine = Machine::new();
    machine.setup("--yes").run().exits(0);
    let record = machine.sandbox.write(".agent-health/setup.json", "{");
    says(&machine.cli("setup --undo --yes").run().exits(3), "Delete it");
    fs::remove_file(record).unwrap();
    machine.setup("--yes").run().exits(0);
    machine.cli("setup --undo --yes").run().exits(0);
    assert!(!machine.sandbox.path("fakes/table").exists());
}

#[test]
fn a_client_or_a_channel_that_fails_stops_nothing_else() {
    let (machine, closed) = (Machine::new(), MockServer::start(|_| Reply::text(403, "")));
    machine.servers(&[]);
    machine.sandbox.write(".gemini/settings.json", "{");
    for _ in 0..2 {
        let run = machine.cli(&format!("setup --yes --ntfy {}/topic", closed.url())).run().exits(1);
        says(&run, "Gemini CLI is left out: cannot parse");
        says(&run, "[FAIL] Test message to ntfy");
    }
    assert!(machine.sandbox.read(".claude.json").contains("agent-health"));
    assert!(machine.sandbox.read("fakes/table").contains("watchdog"));
}

#[test]
fn what_cannot_work_is_refused_before_anything_is_written() {
    let machine = Machine::new();
    says(&machine.cli("setup --yes --ntfy ntfy.sh/a").run().exits(3), "starts with http");
    says(&machine.cli("setup --yes --ntfy http://127.0.0.1/").run().exits(3), "end in a topic");
    says(&machine.setup("--yes --scheduler systemd").run().exits(3), "Failed to connect to bus");
    machine.sandbox.script("bin/crontab", "echo You are not allowed >&2; exit 1");
    says(&machine.setup("--yes --scheduler cron").run().exits(3), "You are not allowed");
    assert!(!machine.sandbox.path(".agent-health").exists());
    says(&machine.setup("--yes").run().exits(1), "Neither systemd, launchd nor cron");
}

#[test]
fn a_home_that_is_not_utf_8_is_named() {
    let machine = Machine::new();
    let home = machine.sandbox.path(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    fs::create_dir(&home).unwrap();
    let run = |words| machine.cli(words).env("HOME", &home).run();
    says(&run("setup --yes").exits(3), r#"caf\xE9" is not UTF-8"#);
    assert_eq!(fs::read_dir(&home).unwrap().count(), 0);
    says(&run("doctor").exits(1), "HOME is not UTF-8");
    run("job a -- true").exits(0);
}

#[test]
fn a_binary_in_a_cache_is_copied_and_a_newer_one_replaces_the_copy() {
    let machine = Machine::new();
    machine.servers(&[]);
    let cached = machine.sandbox.path(".cache/_npx/1f/node_modules/a/bin/agent-health");
    fs::create_dir_all(cached.parent().unwrap()).unwrap();
    machine.shell("cp").arg(BINARY).arg(&cached).run().exits(0);
    let copy = machine.sandbox.path(".agent-health/bin/agent-health");
    let run = |words: &str| machine.shell(&cached).args(words.split(' ')).run().exits(0);

    let by_cargo = machine.cli("setup --dry-run").env("CARGO_MANIFEST_DIR", "/src").run();
    says(&by_cargo, "Copy this program");
    run("install gemini --dry-run");
    assert!(!copy.exists());
    says(&run("setup --yes"), "Copy this program");
    says(&run("setup --yes"), "Nothing was changed");
    run("install gemini");
    for file in [".claude.json", ".claude/settings.json", ".gemini/settings.json", "fakes/table"] {
        let text = machine.sandbox.read(file);
        assert!(text.contains(copy.to_str().unwrap()) && !text.contains("_npx"), "{text}");
    }

    machine.shell("sh").args(["-c", r#"echo newer >>"$0""#]).arg(&cached).run().exits(0);
    says(&run("setup --yes"), "Copy this program");
    assert_eq!(copy.metadata().unwrap().len(), cached.metadata().unwrap().len());
    // Gemini CLI's hooks are not setup's, and still need it.
    run("setup --undo --yes");
    fs::remove_file(&cached).unwrap();
    machine.shell(&copy).args(["uninstall", "gemini"]).run().exits(0);
}

#[test]
fn status_forgets_the_server_and_the_channel_that_undo_removed() {
    let mut machine = Machine::new();
    machine.phone = MockServer::start(|_| Reply::text(500, ""));
    machine.servers(&[("notes", "echo started >> ~/starts")]);
    machine.setup("--yes").run().exits(1);
    machine.cron_round();
    machine.cli("doctor").run().exits(1);
    let ids = |code| {
        let report = machine.cli("status --json").run().exits(code).json();
        let ids = report["checks"].as_array().unwrap().iter().map(|it| it["check_id"].as_str());
        let ids =
            ids.flatten().filter(|id| id.starts_with("mcp") || id.starts_with("alert_channel"));
        ids.map(String::from).collect::<Vec<_>>()
    };
    let (before, starts) = (ids(1), machine.sandbox.read("starts"));
    assert_eq!(before.len(), 3, "{before:?}");

    machine.cli("setup --undo --yes").run().exits(0);
    assert!(matches!(&ids(0)[..], [id] if id.ends_with("notes")), "{:?}", ids(0));
    assert_eq!(machine.sandbox.read("starts"), starts);
    assert!(!machine.cli("history").run().stdout.contains("not over"));
}

#[test]
fn fix_undo_does_not_bring_back_what_setup_undo_removed() {
    let (undo, both) =
        (&["setup --undo --yes"][..], &["uninstall claude-code", "setup --undo --yes"][..]);
    for (steps, is_copied) in [(undo, true), (both, true), (both, false)] {
        let machine = Machine::new();
        machine.servers(&[]);
        let before = machine.files();
        // Cargo's build does not last, so it is copied.
        let cargo = is_copied.then_some(("CARGO_MANIFEST_DIR", "/src"));
        let run = |words| machine.cli(words).envs(cargo).run().exits(0);
        let set_up = run("setup --yes --scheduler none");
        assert_eq!(set_up.stdout.contains("Copy this program"), is_copied);
        steps.iter().for_each(|words| drop(run(words)));
        says(&run("fix --undo"), "Nothing to undo");
        machine.has_files(&before);
    }
}

#[test]
#[ignore = "needs script"]
fn needs_script_it_asks_once_in_a_terminal() {
    let machine = Machine::new();
    for (answer, code) in [("\n", 1), ("y\n", 0)] {
        let mut script = machine.shell(tool("script", "bin/script"));
        let run = script.args(["-qec", &format!("'{BINARY}' setup"), "/dev/null"]);
        let run = run.run_with_input(answer).exits(code);
        assert_eq!(run.stdout.matches("[y/N]").count(), 1, "{run:#?}");
        assert_eq!(machine.sandbox.path(".agent-health").exists(), code == 0);
    }
}
