//! Members under `run`, with and without a daemon, and the reactions to them.

use std::{process::Command, time::Duration};

use health_testkit::{Finished, MockServer, Reply, Run, Sandbox, Signal, wait_until};
use serde_json::{Value, json};

use super::{Served, cli};

const BAD_KEY: &str = "echo 'anthropic.AuthenticationError: invalid x-api-key' >&2; exit 1";
const LOOP: &str = "while :; do beat --action test --result red 2>/dev/null; sleep 0.1; done";
const QUICK: &str = "[monitor]\nheartbeat_interval = 1\nstale_threshold = 2\ncheck_interval = 0.5
                     unresponsive_threshold = 3\n";

struct Host {
    sandbox: Sandbox,
    hook: MockServer,
    daemon: Option<Served>,
}

impl Host {
    fn new(is_served: bool, settings: &str) -> Self {
        let (sandbox, hook) = (Sandbox::new(), MockServer::start(|_| Reply::text(200, "")));
        let url = hook.url();
        sandbox
            .settings(format!("{settings}\n[[alerts.channels]]\ntype = 'webhook'\nurl = '{url}'"));
        let daemon = is_served.then(|| Served::start(&sandbox));
        Self { sandbox, hook, daemon }
    }

    /// `run` for the member `crew/coder`. Its script has the command `beat`.
    fn agent(&self, flags: &str, script: &str) -> Command {
        let binary = env!("CARGO_BIN_EXE_agent-health");
        let beat = format!("beat() {{ '{binary}' beat --team crew --member coder \"$@\"; }}");
        let mut command = cli(&self.sandbox, "run --team crew --member coder");
        command.args(flags.split_whitespace()).args([
            "--",
            "sh",
            "-c",
            &format!("{beat}\n{script}"),
        ]);
        command
    }

    fn run(&self, args: &str) -> Finished {
        cli(&self.sandbox, args).run()
    }

    fn member(&self) -> Value {
        self.daemon.as_ref().unwrap().json("GET /api/teams")[0]["members"][0].clone()
    }

    #[track_caller]
    fn member_has(&self, pointer: &str, value: impl Into<Value>) {
        let value = value.into();
        wait_until(&format!("{pointer} is {value}"), || {
            self.member().pointer(pointer) == Some(&value)
        });
    }

    fn alerts(&self) -> Vec<Value> {
        let of = |it: &health_testkit::Request| it.json()["alerts"].as_array().unwrap().clone();
        self.hook.requests().iter().flat_map(of).collect()
    }

    #[track_caller]
    fn alert_with(&self, words: &str) -> Value {
        let find = || self.alerts().into_iter().find(|it| it.to_string().contains(words));
        wait_until(words, || find().is_some());
        find().unwrap()
    }

    /// Those of the member's check, which must be all that there are, once any more had their time.
    #[track_caller]
    fn has_sent(&self, reasons: &[&str]) {
        wait_until("the alerts are sent", || self.alerts().len() >= reasons.len());
        self.run("watchdog").exits(0);
        std::thread::sleep(Duration::from_millis(if self.daemon.is_some() { 2_500 } else { 0 }));
        let sent = self.alerts().into_iter().map(|it| json!([it["check_id"], it["reason"]]));
        let wanted = reasons.iter().map(|reason| json!(["run:crew:coder", reason]));
        assert_eq!(Vec::from_iter(sent), Vec::from_iter(wanted), "{:#?}", self.alerts());
    }

    fn logged(&self) -> String {
        self.run("errors --json").stdout
    }
}

#[test]
fn giving_up_is_one_critical_issue_until_the_member_runs_again_or_is_removed() {
    for is_served in [false, true] {
        let host = Host::new(is_served, "");
        let said = host.agent("", BAD_KEY).run().exits(1).stderr;
        assert!(said.ends_with("Gave up, as a restart cannot fix that\n"), "{said}");
        host.alert_with("invalid x-api-key");
        for (command, code) in [("status", 2), ("prompt", 0), ("doctor --section team", 2)] {
            let shown = host.run(command).exits(code).stdout;
            assert!(shown.contains("invalid x-api-key"), "{shown}");
            assert!(shown.contains("agent-health team remove crew coder"), "{shown}");
        }
        wait_until("it is listed", || host.run("team").stdout.contains("dead (gave up)"));
        host.has_sent(&["failing"]);

        let mut again = host.agent("", "sleep 600").start();
        host.has_sent(&["failing", "recovered"]);
        assert!(host.run("status").stdout.contains("Its process runs"));
        assert!(host.run("team remove crew coder").exits(3).stderr.contains("still under"));

        again.signal(Signal::KILL);
        again.wait();
        assert!(host.run("doctor --section team").exits(2).stdout.contains("was killed"));
        host.run("watchdog");
        host.has_sent(&["failing", "recovered", "failing"]);

        host.run("team remove crew coder").exits(0);
        assert!(!host.run("status").stdout.contains("Agent coder"));
        host.has_sent(&["failing", "recovered", "failing", "gone"]);
        host.run("team remove crew coder").exits(1);
        host.run("doctor").exits(0);
    }
}

#[test]
fn a_timer_that_misses_a_short_life_disputes_nothing() {
    let host = Host::new(false, "");
    for (script, sent) in [(BAD_KEY, 1), (BAD_KEY, 3), ("exit 0", 4)] {
        let script = format!("until [ -e ~/{sent} ]; do sleep 0.05; done; {script}");
        let mut running = host.agent("", &script).start();
        wait_until("its start is told", || host.alerts().len() == sent / 2 * 2);
        host.sandbox.write(sent.to_string(), "");
        running.wait();
        host.run("watchdog").exits(0);
    }
    host.has_sent(&["failing", "recovered", "failing", "recovered"]);
}

#[test]
fn giving_up_outlasts_the_daemon_and_the_age_of_results() {
    let mut host = Host::new(true, "interval = 1\nresults_ttl = 1");
    host.agent("", BAD_KEY).run().exits(1);
    host.member_has("/run/phase", "gave_up");
    host.daemon = None;
    wait_until("results have expired", || host.run("status").stdout.contains("Checks Fresh"));
    assert!(host.run("status").exits(2).stdout.contains("[FAIL] Agent coder"));
}

#[test]
fn a_member_that_is_removed_while_no_daemon_runs_stays_away() {
    let mut host = Host::new(true, "");
    host.run("beat --team remove --member old").exits(0);
    assert!(host.run("team remove").exits(0).stdout.starts_with("Team remove: 1 member"));
    let mut daemon = host.daemon.take().unwrap().process;
    daemon.signal(Signal::TERM);
    daemon.wait();
    host.run("team remove remove old").exits(0);
    assert_eq!(Served::start(&host.sandbox).json("GET /api/teams"), json!([]));
}

#[test]
fn the_daemon_sees_restarts_and_a_clean_exit_is_no_death() {
    let host = Host::new(true, QUICK);
    let script = "[ $AGENT_HEALTH_RESTART_COUNT = 1 ] || { echo 'KeyError: 1' >&2; exit 4; }
                  until [ -e ~/end ]; do sleep 0.05; done; echo $AGENT_HEALTH_URL; beat";
    let mut running = host.agent("", script).start();
    host.member_has("/restart_count", 1);
    // It sends no beats, and is none the worse for that.
    std::thread::sleep(Duration::from_secs(3));
    let member = host.member();
    assert_eq!([&member["state"], &member["run"]["phase"]], ["healthy", "running"]);
    assert_eq!(member["run"]["last_crash"]["message"], "coder exited with status 4: KeyError: 1");

    host.sandbox.write("end", "");
    assert_eq!(running.wait().exits(0).stdout.trim(), host.daemon.as_ref().unwrap().url);
    host.agent("", "beat").run().exits(0);
    wait_until("it has left", || host.member().is_null());
    host.has_sent(&[]);
    assert_eq!(
        std::fs::read_dir(host.sandbox.path(".agent-health/state/members")).unwrap().count(),
        0
    );
}

#[test]
fn beats_over_http_count_for_the_heartbeat_of_run() {
    let host = Host::new(true, "");
    let script = "for _ in 1 2 3 4 5 6 7 8 9 10 11 12; do beat; sleep 0.5; done";
    let ended = host.agent("--heartbeat --heartbeat-timeout 4", script).run().exits(0);
    assert_eq!(ended.stderr, "");
}

#[test]
fn restarts_follow_the_cause_unless_told_otherwise() {
    let host =
        Host::new(false, "[monitor]\nmax_restart_attempts = 1\nmax_backoff = 0.1\nmax_wait = 2");
    let ends = |flags, script: &str| {
        let said = host.agent(flags, script).run().exits(1).stderr;
        let ours = said.lines().filter(|line| line.starts_with("agent-health"));
        ours.map(|line| line.rsplit(". ").next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(
        ends("--restart always", BAD_KEY),
        ["Restart 1 in 100ms", "Gave up after 1 restart"]
    );
    assert_eq!(ends("", "echo \"ModuleNotFoundError: No module named 'x'\" >&2; exit 1").len(), 1);
    assert_eq!(
        ends("", "echo 'rate_limit_error: Please try again in 250ms.' >&2; exit 1"),
        ["Restart 1 in 1s 250ms", "Gave up, as it did not clear within max_wait (2s)"]
    );
}

#[test]
fn a_long_wait_is_a_warning_with_its_cause() {
    let host = Host::new(false, "");
    let script = "echo 'You have hit your usage limit. Try again in 2 hours.' >&2; exit 1";
    let mut running = host.agent("", script).start();
    assert_eq!(host.alert_with("usage limit")["severity"], "warning");
    assert!(running.stderr().contains("Restart 1 in 2h 1s"), "{}", running.stderr());
    running.signal(Signal::TERM);
    running.wait().exits(143);
    host.has_sent(&["failing", "gone"]);
}

#[test]
fn a_second_run_of_one_name_still_alerts() {
    let host = Host::new(false, "");
    let first = host.agent("", "echo up; sleep 600").start();
    wait_until("it runs", || !first.stdout().is_empty());
    assert!(host.agent("", BAD_KEY).run().exits(1).stderr.contains("has the same name"));
    assert_eq!(host.alert_with("invalid x-api-key")["reason"], "one_off");
}

#[test]
fn a_loop_is_left_alone_unless_a_rule_is_for_it() {
    let rules = "reactions = [{ on = 'stuck', action = 'stop' },
                   { on = 'looping', member = 'writer-*', action = 'stop' },
                   { on = 'looping', team = 'other', action = 'restart' }]";
    let host = Host::new(true, &format!("{rules}\n{QUICK}"));
    let mut running = host.agent("", LOOP).start();
    host.member_has("/run/phase", "running");
    assert_eq!(host.alert_with("looping")["message"], "coder is stuck (looping)");
    std::thread::sleep(Duration::from_secs(1));
    assert!(!running.has_ended() && host.member()["reactions"].is_null());
}

#[test]
fn rules_restart_a_loop_and_a_hang_until_the_budget_is_spent() {
    let rules = "reactions = [{ on = 'looping', action = 'restart' },
                   { on = 'unresponsive', team = 'cr*', action = 'restart' }]";
    let host = Host::new(true, &format!("{rules}\n{QUICK}max_restart_attempts = 2"));
    let script =
        format!("[ $AGENT_HEALTH_RESTART_COUNT = 1 ] && sleep 1.5 && beat && sleep 600\n{LOOP}");
    let mut running = host.agent("", &script).start();
    host.alert_with("Reaction to coder: restart");
    assert_eq!(host.alert_with("a person is needed")["severity"], "critical");

    let member = host.member();
    let reactions = member["reactions"].as_array().unwrap().iter();
    let reactions: Value = reactions.map(|it| json!([it["on"], it["action"]])).collect();
    let wanted = [["looping", "restart"], ["unresponsive", "restart"], ["looping", "escalate"]];
    assert_eq!((reactions, &member["restart_count"]), (json!(wanted), &json!(2)));
    assert!(
        host.logged().contains("Reaction to coder (unresponsive) in team crew: restart, try 1")
    );
    assert!(!running.has_ended());
}

#[test]
fn a_command_gets_the_event_for_any_member_and_its_failure_is_logged() {
    let rules = "[[reactions]]\non = 'looping'\naction = 'restart'
                 [[reactions]]\non = 'looping'\ncommand = ['~/react', '$HOME;']\n\
                 tries = 2\nretry_after = 0.5";
    let host = Host::new(false, &format!("{rules}\n[monitor]\ncheck_interval = 0.5"));
    host.sandbox.script("react", "echo \"$1\" > ~/argument; cat >> ~/events; exit 9");
    let host = Host { daemon: Some(Served::start(&host.sandbox)), ..host };
    for _ in 0..5 {
        host.run("beat --team crew --member $(id) --action test").exits(0);
    }
    let alert = host.alert_with("a person is needed");
    let told = "$(id) is stuck (looping). Reaction to $(id): command react; no tries are left";
    assert!(alert["message"].as_str().unwrap().starts_with(told), "{alert}");

    wait_until("both are logged", || host.logged().matches("exited with status 9").count() == 2);
    let events = host.sandbox.read("events");
    assert_eq!(
        serde_json::from_str::<Value>(events.lines().nth(1).unwrap()).unwrap(),
        json!({"version": 1, "on": "looping", "team": "crew", "member_id": "$(id)",
               "member_ids": ["$(id)"], "reason": "looping", "attempt": 2})
    );
    assert_eq!(host.sandbox.read("argument"), "$HOME;\n");
    assert_eq!(host.member()["restart_count"], 0, "only a member under `run` can be restarted");
}

#[test]
fn a_mass_death_runs_its_command_once_with_all_the_members() {
    let rule = "reactions = [{ on = 'mass_death', command = ['sh', '-c', 'cat >> ~/events'] }]";
    let host = Host::new(true, &format!("{rule}\n{QUICK}"));
    for member in ["a", "b", "c"] {
        host.run(&format!("beat --member {member}")).exits(0);
    }
    host.alert_with("Reaction to the mass death: command sh");
    wait_until("it is logged", || host.logged().contains("(mass_death) in team default"));
    let event: Value = serde_json::from_str(&host.sandbox.read("events")).unwrap();
    assert_eq!(
        (&event["member_id"], &event["member_ids"]),
        (&Value::Null, &json!(["a", "b", "c"]))
    );
}

#[test]
fn a_rule_that_cannot_work_is_refused_with_the_reason() {
    let sandbox = Sandbox::new();
    let refusal = |rule: &str| {
        sandbox.settings(format!("[[reactions]]\n{rule}"));
        let said = cli(&sandbox, "doctor --offline").run().exits(3).stderr;
        said.replace(sandbox.home().to_str().unwrap(), "~")
    };
    let rules = [
        "on = 'loop'\naction = 'stop'",
        "on = 'dead'",
        "on = 'dead'\naction = 'stop'\ncommand = ['true']",
        "on = 'dead'\ncommand = []",
        "on = 'dead'\naction = 'stop'\nmember = '[a'",
        "on = 'mass_death'\naction = 'restart'",
    ];
    insta::assert_snapshot!(rules.map(refusal).concat());
}

/// Anthropic's SDK, which PocketPaw brings along.
#[cfg(target_os = "linux")]
mod needs_netns_needs_pocketpaw {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use health_testkit::{offline, tool};

    use super::*;

    fn says(text: &str) -> Reply {
        let content = json!([{"type": "text", "text": text}]);
        Reply::json(200, json!({"type": "message", "role": "assistant", "content": content}))
    }

    fn fails(status: u16, kind: &str, message: &str) -> Reply {
        Reply::json(status, json!({"type": "error", "error": {"type": kind, "message": message}}))
            .header("retry-after-ms", "10")
    }

    fn agent(host: &Host, provider: &MockServer) -> Command {
        let script = host.sandbox.write("agent.py", include_str!("../../fixtures/sdk_agent.py"));
        let mut command = cli(&host.sandbox, "run --team crew --member coder --");
        command.arg(tool("pocketpaw", "bin/python")).arg(script);
        command.env("ANTHROPIC_API_KEY", "a-key").env("ANTHROPIC_BASE_URL", provider.url());
        command
    }

    #[test]
    #[ignore = "needs netns and pocketpaw"]
    fn an_agent_rides_out_an_overload_that_outlasts_its_budget() {
        offline(|| {
            let host = Host::new(true, "[monitor]\nmax_restart_attempts = 1\nmax_backoff = 0.5");
            let calls = AtomicU32::new(0);
            // The SDK tries three times in each life.
            let provider = MockServer::start(move |_| match calls.fetch_add(1, Relaxed) < 6 {
                true => fails(529, "overloaded_error", "Overloaded"),
                false => says("done"),
            });
            let said = agent(&host, &provider).run().exits(0).stderr;
            assert!(said.contains("The LLM provider is overloaded. Restart 2 in 500ms"), "{said}");
            host.has_sent(&[]);
        });
    }

    #[test]
    #[ignore = "needs netns and pocketpaw"]
    fn an_agent_stops_at_once_on_a_401_and_shows_in_doctor() {
        offline(|| {
            let host = Host::new(false, "");
            let provider =
                MockServer::start(|_| fails(401, "authentication_error", "invalid x-api-key"));
            agent(&host, &provider).run().exits(1);
            assert_eq!((provider.requests().len(), host.alerts().len()), (1, 1));
            let report = host.run("doctor --json").exits(2).json();
            let issues = report["issues"].as_array().unwrap();
            let issue = issues.iter().find(|it| it["check_id"] == "run:crew:coder").unwrap();
            assert_eq!([&issue["status"], &issue["diagnosis"]["kind"]], ["critical", "bad_key"]);
        });
    }

    #[test]
    #[ignore = "needs netns and pocketpaw"]
    fn an_agent_is_stopped_by_a_rule_when_it_loops() {
        offline(|| {
            let host = Host::new(true, "[[reactions]]\non = 'looping'\naction = 'stop'");
            let provider = MockServer::start(|_| says("run the tests"));
            agent(&host, &provider).start().wait().exits(143);
            assert!((5..50).contains(&provider.requests().len()));
            let told = "Stopped for good: coder was ended by the rule for `looping`";
            assert_eq!(host.alert_with(told)["severity"], "critical");
            host.member_has("/run/phase", "stopped");
            assert_eq!(host.member()["reactions"][0]["action"], "stop");
            assert!(host.logged().contains("Reaction to coder (looping) in team crew: stop"));
        });
    }
}
