//! What systemd, launchd and cron are given.

use health_testkit::{tool, workspace_root};

use super::*;

const UNIT: &str = ".config/systemd/user/agent-health.service";

fn with_systemd() -> Machine {
    let machine = Machine::new();
    machine.sandbox.write("fakes/has-systemd", "");
    machine.sandbox.settings("interval = 1\n[server]\nlisten = '127.0.0.1:0'\n");
    machine
}

fn the_daemon_is_started_restarted_and_removed(scheduler: &str) {
    let machine = with_systemd();
    machine.servers(&[("notes", r#": "${NOTES_KEY:?}""#)]);
    let before = machine.files();
    let setup = |key: &str| {
        let mut setup = machine.setup(&format!("--yes --scheduler {scheduler}"));
        let run = setup.env("NOTES_KEY", key).run().exits(0);
        says(&run, "Watching: the daemon runs at http://127.0.0.1:");
        machine.sandbox.read("fakes/pid")
    };
    let first = setup("plum-orchard-77");
    assert_eq!(setup("plum-orchard-77"), first);
    assert_ne!(setup("pear-orchard-88"), first);
    assert!(machine.messages().iter().all(|message| message.contains("[TEST]")));

    machine.sandbox.script("bin/notes", "echo 'KeyError: DATABASE' >&2; exit 1");
    wait_until("an alert comes", || machine.messages().concat().contains("KeyError: DATABASE"));
    machine.sandbox.write("bin/notes", before[&machine.sandbox.path("bin/notes")].clone().unwrap());

    machine.shell("sh").args(["-c", ". ~/fakes/service.sh; stop"]).run().exits(0);
    let stopped = format!("Not watching: the {scheduler} service is not running");
    says(&machine.cli("doctor --offline").run(), &stopped);
    says(&machine.cli("setup --dry-run").run(), &format!("Restart the {scheduler} service"));

    machine.cli("setup --undo --yes").run().exits(0);
    machine.has_files(&before);
    assert!(!machine.sandbox.path("fakes/linger").exists());
}

#[test]
fn under_systemd() {
    the_daemon_is_started_restarted_and_removed("systemd");
}

#[test]
fn under_launchd() {
    the_daemon_is_started_restarted_and_removed("launchd");
}

#[test]
fn another_scheduler_replaces_the_last() {
    let machine = with_systemd();
    machine.setup("--yes").run().exits(0);
    assert!(machine.sandbox.path(UNIT).exists() && machine.sandbox.path("fakes/linger").exists());
    machine.setup("--yes --scheduler cron").run().exits(0);
    assert!(!machine.sandbox.path(UNIT).exists() && !machine.sandbox.path("fakes/pid").exists());
    says(&machine.setup("--yes").run().exits(0), "Nothing was changed");
    machine.setup("--yes --scheduler none").run().exits(0);
    assert!(!machine.sandbox.path("fakes/table").exists());
}

#[test]
fn a_service_that_does_not_start_is_a_failure() {
    let machine = with_systemd();
    let taken = machine.phone.url().replace("http://", "");
    machine.sandbox.settings(format!("[server]\nlisten = '{taken}'\n"));
    let run = machine.setup("--yes").run().exits(1);
    says(&run, "journalctl --user -u agent-health.service");
    says(&run, "Not watching");
    machine.cli("setup --undo --yes").run().exits(0);
    assert!(!machine.sandbox.path(UNIT).exists());
}

#[test]
fn a_service_of_the_users_own_is_left_alone() {
    let machine = with_systemd();
    let packaged =
        |file| fs::read_to_string(workspace_root().join("packaging").join(file)).unwrap();
    let files = [(UNIT, "systemd/agent-health.service"), ("fakes/table", "cron/crontab")];
    for (scheduler, (path, file)) in ["systemd", "cron"].into_iter().zip(files) {
        machine.sandbox.write(path, packaged(file));
        says(&machine.setup(&format!("--yes --scheduler {scheduler}")).run(), "that you made");
        machine.cli("setup --undo --yes").run().exits(0);
        assert_eq!(machine.sandbox.read(path), packaged(file));
    }
    fs::remove_file(machine.sandbox.path(UNIT)).unwrap();
    says(&machine.setup("--yes").run(), "cron has an entry for agent-health that you made");
    assert!(!machine.sandbox.path(UNIT).exists());
}

#[test]
fn a_long_crontab_in_any_encoding_is_kept_and_each_home_has_its_line() {
    let machine = Machine::new();
    let table = b"# caf\xe9\n".repeat(20_000);
    machine.sandbox.write("fakes/table", &table);
    let other = |words| machine.cli(words).env("AGENT_HEALTH_HOME", "~/other").run().exits(0);
    machine.cli("setup --yes").run().exits(0);
    other("setup --yes");
    machine.cli("setup --undo --yes").run().exits(0);
    let now = fs::read(machine.sandbox.path("fakes/table")).unwrap();
    let added = String::from_utf8_lossy(now.strip_prefix(&table[..]).unwrap());
    assert!(added.lines().count() == 1 && added.contains("/other "), "{added}");
    other("setup --undo --yes");
    assert_eq!(fs::read(machine.sandbox.path("fakes/table")).unwrap(), table);
}

const ODD_NAME: &str = r#"it's 100% "$odd" & <so>.toml"#;

#[test]
fn cron_and_launchd_are_given_an_odd_path_whole() {
    let machine = with_systemd();
    let settings = "[server]\nlisten = '127.0.0.1:0'\n[[checks]]\nid = 'odd'\ncommand = ['true']\n";
    let file = machine.sandbox.write(ODD_NAME, settings);
    let setup = |words| machine.cli(words).arg("--config").arg(&file).run().exits(0);
    setup("setup --yes --scheduler launchd");
    setup("setup --yes --scheduler cron");
    let table = machine.sandbox.read("fakes/table");
    assert_eq!(table.matches('%').count(), table.matches(r"\%").count(), "{table}");
    fs::remove_dir_all(machine.sandbox.path(".agent-health/state")).unwrap();
    machine.cron_round();
    says(&machine.cli("status").run(), "[OK]   odd");
}

#[test]
#[ignore = "needs systemd"]
fn needs_systemd_its_verifier_accepts_every_unit() {
    let machine = with_systemd();
    machine.sandbox.script("bin/systemctl", "");
    machine.sandbox.script(".cargo/bin/agent-health", "");
    machine.cli("setup --yes --config").arg(machine.sandbox.path(ODD_NAME)).run();
    let verify = |unit: &Path| {
        let mut verify = machine.sandbox.command(tool("systemd", "bin/systemd-analyze"));
        verify.env("XDG_RUNTIME_DIR", machine.sandbox.work()).env("SYSTEMD_LOG_LEVEL", "warning");
        verify.args(["--user", "--man=no", "verify"]).arg(unit).run()
    };
    let unit = machine.sandbox.read(UNIT);
    assert!(unit.contains(r#"/it's 100%% \"$$odd\" & <so>.toml""#), "{unit}");
    let packaged = fs::read_dir(workspace_root().join("packaging/systemd")).unwrap();
    for unit in packaged.map(|entry| entry.unwrap().path()).chain([machine.sandbox.path(UNIT)]) {
        let said = verify(&unit).exits(0).stderr;
        assert!(!said.contains("agent-health"), "{said}");
    }
    let misspelt =
        machine.sandbox.write("agent-health.service", unit.replace("Restart=", "Restrat="));
    says(&verify(&misspelt), "agent-health.service");
}

#[test]
fn the_packaged_plist_is_one() {
    let script =
        "import plistlib, sys; print(plistlib.load(open(sys.argv[1], 'rb'))['ProgramArguments'])";
    let plist = workspace_root().join("packaging/launchd/agent-health.plist");
    let run = Sandbox::new().command("python3").args(["-c", script]).arg(plist).run().exits(0);
    says(&run, "agent-health serve");
}
