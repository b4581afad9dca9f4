//! `watchdog` as cron runs it, with the real binary and a mock of Telegram.

use std::{
    fs,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU16, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use health_testkit::{
    Finished, MockServer, Reply, Run, Sandbox, Signal, wait_until, workspace_root,
};
use serde_json::json;

const BINARY: &str = env!("CARGO_BIN_EXE_agent-health");
const TOKEN: &str = "123:planted-bot-secret";
const STATE: &str = ".agent-health/state/alerts.json";
/// In place of a status: Telegram does not answer.
const HANG: u16 = 0;

struct Host {
    sandbox: Sandbox,
    telegram: MockServer,
    status: Arc<AtomicU16>,
}

impl Host {
    /// One whose queue is broken.
    fn new() -> Self {
        let status = Arc::new(AtomicU16::new(200));
        let answer = Arc::clone(&status);
        let telegram = MockServer::start(move |_| {
            while answer.load(SeqCst) == HANG {
                thread::sleep(Duration::from_millis(10));
            }
            let status = answer.load(SeqCst);
            Reply::json(status, json!({"ok": status == 200, "description": "Bad Gateway"}))
        });
        let sandbox = Sandbox::new();
        sandbox.write("broken", format!("queue stalled, said {TOKEN}"));
        sandbox.script("queue", "cat ~/broken 2>/dev/null && exit 2; echo flowing");
        sandbox.settings(format!(
            "checks = [{{ id = 'queue', command = ['~/queue'], severity = 'critical', fix_hint = 'Restart it', timeout = 60 }}]
            [alerts]
            host = 'worker-1'
            channels = [{{ type = 'telegram', token_env = 'BOT', chat_id = '1', base_url = '{}' }}]",
            telegram.url()
        ));
        Self { sandbox, telegram, status }
    }

    fn command(&self, name: &str) -> Command {
        let mut command = self.sandbox.command(BINARY);
        command.arg(name).env("BOT", TOKEN);
        command
    }

    fn watchdog(&self) -> Finished {
        self.command("watchdog").run().exits(0)
    }

    #[track_caller]
    fn is_silent(&self) {
        let Finished { stdout, stderr, .. } = self.watchdog();
        assert_eq!(stdout + &stderr, "");
    }

    fn mend(&self) {
        fs::remove_file(self.sandbox.path("broken")).unwrap();
    }

    fn texts(&self) -> Vec<String> {
        let requests = self.telegram.requests();
        requests.iter().map(|request| request.json()["text"].as_str().unwrap().into()).collect()
    }
}

#[test]
fn the_second_failure_alerts_once_and_the_recovery_once() {
    let host = Host::new();
    host.is_silent();
    let printed = host.watchdog().stdout;
    insta::assert_snapshot!("alert", health_testkit::without_times(&printed));
    assert_eq!(host.texts(), [printed.trim_end()]);
    host.is_silent();
    host.command("status").run().exits(2);

    host.mend();
    let json = host.command("watchdog").arg("--json").run().exits(0).json();
    assert_eq!(json["alerts"][0]["reason"], "recovered");
    assert_eq!(json["deliveries"], json!([{"channel": "telegram", "error": null}]));
    host.is_silent();
    assert_eq!(host.texts().len(), 2);

    let log = host.sandbox.read(".agent-health/health/errors.jsonl");
    assert_eq!(log.matches("agent-health.alert").count(), 2);
    assert!(!(log + &host.sandbox.read(STATE)).contains("planted"));
}

#[test]
fn a_channel_that_is_added_hears_once_of_what_is_open() {
    let host = Host::new();
    let settings = host.sandbox.read(".agent-health/config.toml");
    host.sandbox.settings(settings.replace("channels =", "# channels ="));
    host.is_silent();
    assert!(host.watchdog().stdout.contains("queue stalled"));

    host.sandbox.settings(settings);
    host.is_silent();
    host.is_silent();
    let texts = host.texts();
    assert!(matches!(&texts[..], [only] if only.contains("queue stalled")), "{texts:?}");
}

#[test]
fn broken_settings_are_an_alert_and_their_repair_a_recovery() {
    let host = Host::new();
    host.mend();
    let good = host.sandbox.read(".agent-health/config.toml");
    host.sandbox.settings(good.replace("timeout = 60", "timeuot = 60"));
    for _ in 0..3 {
        let refused = host.command("watchdog").run();
        assert!(refused.stderr.contains("timeuot"), "{}", refused.stderr);
    }
    let texts = host.texts();
    assert!(matches!(&texts[..], [only] if only.contains("line 1 is invalid")), "{texts:?}");

    host.sandbox.settings(good);
    host.watchdog();
    assert_eq!(host.texts().len(), 2);
}

#[test]
fn with_nothing_set_up_it_is_silent() {
    let finished = Sandbox::new().command(BINARY).arg("watchdog").run().exits(0);
    assert_eq!(finished.stdout + &finished.stderr, "");
}

#[test]
fn an_undelivered_alert_is_a_finding_and_is_tried_again() {
    let host = Host::new();
    host.status.store(502, SeqCst);
    host.is_silent();
    assert!(host.watchdog().stderr.contains("not delivered to telegram: HTTP 502: Bad Gateway"));
    let doctor = host.command("doctor").args(["--section", "alerts", "--explain"]).run().exits(1);
    assert!(doctor.stdout.contains("[WARN] Alert Channel telegram"), "{doctor:?}");
    assert!(doctor.stdout.contains("Symptom: "), "{doctor:?}");

    host.status.store(200, SeqCst);
    host.is_silent();
    host.is_silent();
    let texts = host.texts();
    assert_eq!((texts.len(), &texts[0]), (2, &texts[1]));
    host.command("doctor").args(["--section", "alerts"]).run().exits(0);
}

#[test]
fn an_unset_token_is_a_finding_and_its_alerts_wait_for_a_run_that_has_it() {
    let host = Host::new();
    let without_token = || host.command("watchdog").env_remove("BOT").run().exits(0);
    without_token();
    assert!(without_token().stdout.contains("Alerts cannot be sent: BOT is not set"));
    host.watchdog();
    assert!(host.texts()[0].contains("queue stalled"));
}

#[test]
fn a_run_killed_while_sending_loses_no_alert() {
    let host = Host::new();
    host.is_silent();
    host.status.store(HANG, SeqCst);
    let mut doomed = host.command("watchdog").start();
    wait_until("it sends", || !host.texts().is_empty());
    doomed.signal(Signal::KILL);
    doomed.wait();

    host.status.store(200, SeqCst);
    host.watchdog();
    host.watchdog();
    let texts = host.texts();
    assert_eq!((texts.len(), &texts[0]), (2, &texts[1]));
}

#[test]
fn overlapping_runs_send_an_alert_once() {
    let host = Host::new();
    host.is_silent();
    let mut runs: Vec<_> = (0..4).map(|_| host.command("watchdog").start()).collect();
    let printed: String = runs.iter_mut().map(|run| run.wait().exits(0).stdout).collect();
    assert_eq!((printed.matches("[CRITICAL]").count(), host.texts().len()), (1, 1));
}

#[test]
fn a_watchdog_with_other_checks_closes_nothing_but_removing_the_check_does() {
    let host = Host::new();
    host.is_silent();
    host.watchdog();
    let other = host.sandbox.write("other.toml", "");
    assert_eq!(host.command("watchdog").arg("--config").arg(other).run().exits(0).stdout, "");
    host.sandbox.settings("");
    assert!(host.watchdog().stdout.contains("[CLOSED] queue: No longer checked"));
}

#[test]
fn state_that_is_damaged_or_no_file_is_reported_and_rebuilt() {
    for spoil in ["printf '{\"vers' > $0", "mkfifo $0", "ln -s $0 $0"] {
        let host = Host::new();
        host.is_silent();
        let state = host.sandbox.path(STATE);
        fs::remove_file(&state).unwrap();
        host.sandbox.command("sh").args(["-c", spoil]).arg(state).run().exits(0);
        assert!(host.watchdog().stdout.contains("[WARNING] Alert State"), "{spoil}");
        assert!(host.watchdog().stdout.contains("[CRITICAL] queue"), "{spoil}");
        host.is_silent();
    }
}

#[test]
fn where_nothing_can_be_saved_a_failure_alerts_at_first_sight() {
    let host = Host::new();
    host.sandbox.write(".agent-health/state", "not a folder");
    assert!(host.watchdog().stderr.contains("alerts may repeat"));
    assert!(host.texts()[0].contains("[CRITICAL] queue"));
}

#[test]
fn the_packaged_cron_line_reads_the_env_file_and_alerts() {
    let host = Host::new();
    host.sandbox.script(".cargo/bin/agent-health", &format!("exec '{BINARY}' \"$@\""));
    host.sandbox.write(".agent-health/env", format!("BOT={TOKEN}\n"));
    let crontab = fs::read_to_string(workspace_root().join("packaging/cron/crontab")).unwrap();
    let line = crontab.lines().find_map(|line| line.strip_prefix("*/5 * * * * ")).unwrap();
    for _ in 0..2 {
        host.sandbox.command("sh").args(["-c", line]).run().exits(0);
    }
    assert_eq!(host.texts().len(), 1);
}
