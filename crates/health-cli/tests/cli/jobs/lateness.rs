//! The run that does not come.

use std::{thread::sleep, time::Duration};

use chrono::TimeDelta;
use health_testkit::tool;
use serde_json::json;

use super::*;

const LATE: &str = "It is late";

#[test]
fn status_prompt_and_history_see_lateness_though_no_check_runs() {
    let home = Home::new("");
    home.job("a --every 1h", "true").run().exits(0);
    home.job("b --every 0.5 --grace 0.5", "true").run().exits(0);
    wait_until("it is late", || text(&home.result("status", "job:b")["message"]).starts_with(LATE));
    assert_eq!(home.result("status", "job:a")["status"], "ok");
    assert!(home.cli("prompt").run().stdout.contains(LATE));
    assert!(home.cli("history job:b").run().stdout.contains(LATE));
    assert!(home.alerts().is_empty());

    home.cli("watchdog").run().exits(0);
    home.job("b --every 1h", "true").run().exits(0);
    home.has_alerts(&["failing job:b: It is late", "recovered job:b"]);
    home.cli("status").run().exits(0);
}

#[test]
fn the_daemon_alerts_a_declared_job_that_never_ran() {
    let home = Home::new("[[jobs]]\nname = 'a'\nevery = 1\ngrace = 1\nseverity = 'critical'");
    let _daemon = home.serve();
    home.has_alerts(&["failing job:a: It is late"]);
    home.cli("status").run().exits(2);
    let fix = "remove its [[jobs]] entry, and then run: agent-health jobs forget a";
    assert!(text(&home.result("status", "job:a")["fix_hint"]).ends_with(fix));
}

#[test]
fn the_history_has_each_cause_of_a_job_that_keeps_failing() {
    let home = Home::new("");
    for script in ["echo disk trouble >&2; exit 1", &refuse(), &refuse()] {
        home.job("a --every 1h", script).run().exits(1);
    }
    home.job("a --every 0.5 --grace 0.5", &refuse()).run().exits(1);
    wait_until("it is late", || text(&home.result("status", "job:a")["message"]).starts_with(LATE));
    for _ in 0..2 {
        let history = home.cli("history job:a").run().stdout;
        let causes: Vec<_> = history.lines().step_by(2).collect();
        let expected = [LATE, "refuses the API key", "disk trouble"];
        let fit = causes.iter().zip(expected).all(|(line, cause)| line.contains(cause));
        assert!(fit && causes.len() == expected.len(), "{history}");
        assert_eq!(history.matches("when it failed in another way").count(), 2);
        home.cli("watchdog").run().exits(0);
    }
}

#[test]
fn runs_missed_in_a_sleep_make_one_message() {
    let home = Home::new("");
    let ago =
        |hours| agent_health::Clock::now(&agent_health::SystemClock) - TimeDelta::hours(hours);
    for (name, period) in [("a", 3_600), ("b", 7_200), ("weekly", 604_800)] {
        let given = json!({"schedule": {"every": {"secs": period, "nanos": 0}}});
        let record = json!({"since": ago(9), "given": given, "runs": [{"time": ago(8)}]});
        let path = format!(".agent-health/state/jobs/{name}/job.json");
        home.sandbox.write(path, json!({"version": 1, "data": record}).to_string());
    }
    // The last look was eight hours ago, and the clock that stops in a sleep has not moved since.
    home.jobs();
    let file = ".agent-health/state/sleeps.json";
    let mut sleeps: Value = serde_json::from_str(&home.sandbox.read(file)).unwrap();
    sleeps["data"]["last_look"][0] = json!(ago(8));
    home.sandbox.write(file, sleeps.to_string());

    for _ in 0..3 {
        home.cli("watchdog").run().exits(0);
    }
    home.has_alerts(&["one_off jobs_missed: The machine was asleep"]);
    assert!(home.alerts()[0].ends_with("2 jobs missed a run: a, b"));
    assert_eq!(home.result("status", "job:a")["status"], "skipped");
}

#[test]
#[ignore = "needs cron and netns, as root"]
fn needs_cron_needs_netns_a_job_fails_and_then_leaves_the_crontab() {
    let home = Home::new("");
    let sandbox = &home.sandbox;
    let (agent, dir) = (sandbox.script("agent", &refuse()), sandbox.home().display());
    // Cron sets HOME to the user's real one.
    let start = format!("cd {dir} && env -i HOME={dir} PATH=/usr/bin:/bin {BINARY}");
    let line = format!(
        "* * * * * {start} job news --cron '* * * * *' --grace 2s -- {} >/dev/null 2>&1\n",
        agent.display()
    );
    let user = sandbox.command("id").arg("-un").run().exits(0).stdout;
    let table = sandbox.write(format!("crontabs/{}", user.trim()), line);
    // With a /run of its own, as it would overwrite the pid file of the machine's cron.
    let mut cron = sandbox.command(tool("netns", "bin/unshare"));
    cron.args(["--mount", "sh", "-c", r#"mount -t tmpfs tmpfs /run && exec "$@""#, "sh"]);
    cron.arg(tool("cron", "bin/busybox"));
    cron.args(["crond", "-f", "-L", "/dev/stderr", "-c"]).arg(sandbox.path("crontabs"));
    let mut cron = cron.start();
    let _daemon = home.serve();

    // Longer than `wait_until` would, as cron counts in minutes.
    let mut wait_for = |count| {
        for _ in 0..1_000 {
            assert!(!cron.has_ended(), "{}", cron.stderr());
            sleep(Duration::from_millis(if home.alerts().len() < count { 100 } else { 0 }));
        }
    };
    wait_for(1);
    std::fs::remove_file(table).unwrap();
    sandbox.write("crontabs/cron.update", user);
    wait_for(2);
    home.has_alerts(&[
        "failing job:news: The last run exited with status 1. ",
        "recurred job:news: It is late",
    ]);
    assert!(home.alerts()[0].contains("refuses the API key"), "{:?}", home.alerts());
}
