//! `run`, with real processes as its agents.

use std::{
    io::{Read, Write},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use health_testkit::{MockServer, Reply, Run, Running, Sandbox, Signal, is_alive, wait_until};
use serde_json::Value;

const BINARY: &str = env!("CARGO_BIN_EXE_agent-health");
const NO_RESTARTS: &str = "[monitor]\nmax_restart_attempts = 0";
/// Notes its process id, and talks.
const CHATTY: &str = "echo $$ >> ~/pids; while :; do echo tick; sleep 0.1; done";

fn run(sandbox: &Sandbox, flags: &str, script: &str) -> Command {
    let mut command = sandbox.command(BINARY);
    command.args(["run", "--member", "coder"]).args(flags.split_whitespace());
    command.args(["--", "sh", "-c", script]);
    command
}

/// Oldest first.
fn errors(sandbox: &Sandbox) -> Vec<Value> {
    let listed = sandbox.command(BINARY).args(["errors", "--json"]).run().exits(0).json();
    listed.as_array().unwrap().iter().rev().cloned().collect()
}

fn messages(sandbox: &Sandbox) -> Vec<String> {
    errors(sandbox).iter().map(|entry| entry["message"].as_str().unwrap().into()).collect()
}

/// Waits for line `index` of `~/pids`.
fn pid(sandbox: &Sandbox, index: usize) -> u32 {
    let read = || {
        let pids = std::fs::read_to_string(sandbox.path("pids")).ok()?;
        pids.lines().nth(index)?.parse().ok()
    };
    wait_until("the agent has started", || read().is_some());
    read().unwrap()
}

fn kill(sandbox: &Sandbox, signal: &str, pid: u32) {
    sandbox.command("sh").args(["-c", &format!("kill -{signal} {pid}")]).run().exits(0);
}

#[track_caller]
fn wait_for(running: &Running, text: &str) {
    wait_until(text, || running.stdout().contains(text) || running.stderr().contains(text));
}

#[test]
fn a_killed_and_then_a_stopped_agent_are_brought_back() {
    let sandbox = Sandbox::new();
    let mut running = run(&sandbox, "--heartbeat output --heartbeat-timeout 3", CHATTY).start();
    kill(&sandbox, "KILL", pid(&sandbox, 0));
    kill(&sandbox, "STOP", pid(&sandbox, 1));
    let third = pid(&sandbox, 2);
    assert!(!is_alive(pid(&sandbox, 1)) && is_alive(third));

    running.signal(Signal::TERM);
    running.wait().exits(143);
    assert!(!is_alive(third));
    let messages = messages(&sandbox);
    assert_eq!(messages.len(), 2, "{messages:?}");
    assert_eq!(messages[0], "coder was killed by signal 9 (SIGKILL)");
    assert!(messages[1].starts_with("coder hung (no heartbeat for 3s)"), "{messages:?}");
}

#[test]
fn it_gives_up_on_a_crasher_after_1_2_and_4_seconds_and_alerts() {
    let (sandbox, hook) = (Sandbox::new(), MockServer::start(|_| Reply::text(200, "")));
    sandbox.settings(format!("[[alerts.channels]]\ntype = 'webhook'\nurl = '{}'", hook.url()));
    let script = "echo Traceback >&2; echo \"KeyError: $AGENT_HEALTH_RESTART_COUNT\" >&2; exit 7";
    let ended = run(&sandbox, "--team research", script).run().exits(7);
    insta::assert_snapshot!(ended.stderr);

    let entries = errors(&sandbox);
    assert_eq!(entries.len(), 5, "four crashes and the alert");
    assert_eq!(entries[3]["traceback"], "Traceback\nKeyError: 3");
    assert_eq!(entries[3]["source"], "run:coder");
    assert_eq!(entries[3]["context"]["team"], "research");
    let time = |n: usize| {
        chrono::DateTime::parse_from_rfc3339(entries[n]["timestamp"].as_str().unwrap()).unwrap()
    };
    for (n, seconds) in [1, 2, 4].into_iter().enumerate() {
        assert!((time(n + 1) - time(n)).num_seconds() >= seconds, "{entries:?}");
    }
    let alerts = hook.requests();
    assert_eq!(alerts.len(), 1);
    let told = "Gave up after 3 restarts: coder exited with status 7: KeyError: 3";
    assert!(alerts[0].body.contains(told), "{alerts:?}");
}

#[test]
fn the_alert_has_the_fix_for_a_known_crash() {
    let (sandbox, hook) = (Sandbox::new(), MockServer::start(|_| Reply::text(200, "")));
    let channel = format!("[[alerts.channels]]\ntype = 'webhook'\nurl = '{}'", hook.url());
    sandbox.settings(format!("[monitor]\nmax_restart_attempts = 0\n{channel}"));
    let script = "echo 'anthropic.AuthenticationError: invalid x-api-key' >&2; exit 1";
    run(&sandbox, "", script).run().exits(1);

    let alert: serde_json::Value = serde_json::from_str(&hook.requests()[0].body).unwrap();
    let fix = alert["alerts"][0]["fix_hint"].as_str().unwrap();
    assert!(fix.starts_with("Create a new API key"), "{alert}");
}

#[test]
fn a_command_in_a_fix_does_not_run_into_the_next_sentence() {
    let sandbox = Sandbox::new();
    let script = "echo \"ModuleNotFoundError: No module named 'httpx'\" >&2; exit 1";
    let python = sandbox.script("bin/python3", script);
    let mut agent = sandbox.command(BINARY);
    agent.args(["run", "--member", "coder", "--"]).arg(python).run().exits(1);
    let status = sandbox.command(BINARY).arg("status").run().stdout;
    assert!(status.contains("-m pip install httpx`. This ends when"), "{status}");
}

#[test]
fn an_overload_that_is_waited_out_is_no_issue() {
    let sandbox = Sandbox::new();
    sandbox.settings("[monitor]\nmax_backoff = 0.05");
    let overload = "echo 'anthropic.InternalServerError: Error code: 529 - Overloaded' >&2; exit 1";
    let script = format!("[ $AGENT_HEALTH_RESTART_COUNT = 6 ] || {{ {overload}; }}");
    run(&sandbox, "", &script).run().exits(0);
    assert_eq!(errors(&sandbox).len(), 6);
    let report = sandbox.command(BINARY).arg("doctor").run().stdout;
    assert!(!report.contains("Recent Errors"), "{report}");
}

#[test]
fn with_no_daemon_a_dead_member_was_last_heard_when_it_ran() {
    let sandbox = Sandbox::new();
    sandbox.settings(NO_RESTARTS);
    run(&sandbox, "", "sleep 1; exit 1").run().exits(1);
    let teams = sandbox.command(BINARY).args(["team", "--json"]).run().exits(0).json();
    assert!(teams[0]["members"][0]["seconds_since_beat"].as_f64() >= Some(1.0), "{teams}");
    assert!(sandbox.command(BINARY).arg("team").run().stdout.contains("No daemon runs"));
}

#[test]
fn stdio_passes_through_and_success_is_no_death() {
    let sandbox = Sandbox::new();
    let script = "cat; printf \"$AGENT_HEALTH_TEAM/$AGENT_HEALTH_MEMBER\" >&2";
    for flags in ["", "--heartbeat output", "--heartbeat"] {
        let ended = run(&sandbox, flags, script).run_with_input("a\x1b[0m\r\nb").exits(0);
        assert_eq!((&*ended.stdout, &*ended.stderr), ("a\x1b[0m\r\nb", "default/coder"));
    }
    assert!(errors(&sandbox).is_empty());
}

#[test]
fn signals_are_forwarded_and_a_stop_is_no_crash() {
    let sandbox = Sandbox::new();
    let script = format!("trap 'echo got usr1' USR1; trap 'exit 5' INT; {CHATTY} 2>/dev/null");
    let mut running = run(&sandbox, "", &script).start();
    wait_for(&running, "tick");
    running.signal(Signal::USR1);
    wait_for(&running, "got usr1");
    kill(&sandbox, "STOP", pid(&sandbox, 0));
    running.signal(Signal::INT);
    running.wait().exits(5);
    assert!(errors(&sandbox).is_empty());
}

#[test]
fn an_agent_that_ignores_sigterm_is_killed() {
    let sandbox = Sandbox::new();
    let mut running =
        run(&sandbox, "--stop-timeout 0.2", &format!("trap '' TERM; {CHATTY}")).start();
    wait_for(&running, "tick");
    running.signal(Signal::TERM);
    running.wait().exits(137);
}

#[test]
fn an_agent_under_a_wrapper_gets_its_time_to_stop() {
    let sandbox = Sandbox::new();
    sandbox.script("agent", &format!("trap 'sleep 1.5; echo saved; exit' TERM; {CHATTY}"));
    let mut running = run(&sandbox, "", "~/agent; echo unreachable").start();
    wait_for(&running, "tick");
    running.signal(Signal::TERM);
    assert!(running.wait().exits(143).stdout.ends_with("saved\n"));
}

#[test]
fn a_stop_during_the_backoff_ends_it() {
    let sandbox = Sandbox::new();
    sandbox.settings("[monitor]\nbackoff_base = 300");
    let mut running = run(&sandbox, "", "exit 1").start();
    wait_for(&running, "Restart 2 in 5m");
    running.signal(Signal::TERM);
    running.wait().exits(143);
}

#[test]
fn a_healthy_run_restores_the_restarts() {
    let sandbox = Sandbox::new();
    sandbox.settings("[monitor]\nmax_restart_attempts = 1\nrestart_reset_after = 0.2");
    let script = "echo $$ >> ~/pids; [ $(wc -l < ~/pids) = 3 ] || { sleep 2; exit 1; }";
    let ended = run(&sandbox, "", script).run().exits(0);
    assert_eq!(ended.stderr.matches("Restart 1 in 1s").count(), 2);
}

#[test]
fn a_hung_agent_goes_with_its_whole_group() {
    let sandbox = Sandbox::new();
    sandbox.settings(NO_RESTARTS);
    let script = "(trap '' TERM; exec sleep 600) & echo $! >> ~/pids; trap 'exit 0' TERM; wait";
    run(&sandbox, "--heartbeat --heartbeat-timeout 2 --stop-timeout 0.2", script).run().exits(1);
    wait_until("the grandchild is gone", || !is_alive(pid(&sandbox, 0)));
}

#[test]
fn a_pause_of_the_supervisor_kills_nobody() {
    let sandbox = Sandbox::new();
    let running = run(&sandbox, "--heartbeat output --heartbeat-timeout 3", CHATTY).start();
    let agent = pid(&sandbox, 0);
    kill(&sandbox, "STOP", agent);
    running.signal(Signal::STOP);
    std::thread::sleep(Duration::from_secs(4));
    running.signal(Signal::CONT);
    std::thread::sleep(Duration::from_millis(300));
    kill(&sandbox, "CONT", agent);
    let ticks = running.stdout().len();
    wait_until("the agent goes on", || running.stdout().len() > ticks + 50);
    assert!(is_alive(agent) && errors(&sandbox).is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn a_process_that_left_the_group_and_holds_the_pipes_delays_nothing() {
    let sandbox = Sandbox::new();
    sandbox.settings(NO_RESTARTS);
    let script = "setsid sh -c 'echo $$ > ~/pids; exec sleep 90' &
                  until [ -s ~/pids ]; do sleep 0.05; done; echo last words >&2; exit 2";
    run(&sandbox, "--heartbeat output", script).start().wait().exits(2);
    assert!(is_alive(pid(&sandbox, 0)));
    kill(&sandbox, "KILL", pid(&sandbox, 0));
    assert_eq!(messages(&sandbox)[0], "coder exited with status 2: last words");
}

#[cfg(target_os = "linux")]
#[test]
fn the_agent_does_not_outlive_a_killed_supervisor() {
    let sandbox = Sandbox::new();
    let running = run(&sandbox, "", CHATTY).start();
    let agent = pid(&sandbox, 0);
    running.signal(Signal::KILL);
    wait_until("the agent is gone", || !is_alive(agent));
}

#[test]
fn a_kill_of_the_supervisor_stays_in_the_history_after_its_next_start() {
    let sandbox = Sandbox::new();
    let shown = |command| sandbox.command(BINARY).arg(command).run().stdout;
    let mut first = run(&sandbox, "", "exec sleep 300").start();
    wait_until("it runs", || shown("status").contains("Its process runs"));
    first.signal(Signal::KILL);
    first.wait();
    wait_until("its lock is free", || shown("history").contains("not over"));

    let _second = run(&sandbox, "", "exec sleep 300").start();
    wait_until("it runs again", || shown("status").contains("Its process runs"));
    let history = shown("history");
    assert!(history.contains("coder no longer runs") && !history.contains("not over"), "{history}");
}

#[test]
fn under_nohup_a_hangup_stays_ignored() {
    let sandbox = Sandbox::new();
    let args = [BINARY, "run", "--member", "coder", "--", "sh", "-c", CHATTY];
    let mut running = sandbox.command("nohup").args(args).start();
    wait_for(&running, "tick");
    running.signal(Signal::HUP);
    let ticks = running.stdout().len();
    wait_until("the agent goes on", || running.stdout().len() > ticks + 20);
    assert!(!running.has_ended());
}

#[test]
fn a_flood_passes_whole_and_only_its_end_is_logged() {
    let sandbox = Sandbox::new();
    sandbox.settings(NO_RESTARTS);
    let flood = "head -c 20000000 /dev/zero | tr '\\0' x";
    let script = format!("{flood}; {flood} >&2; echo >&2; echo the end >&2; exit 1");
    let ended = run(&sandbox, "--heartbeat output", &script).run();
    assert_eq!((ended.code, ended.stdout.len()), (Some(1), 20_000_000));
    assert_eq!(ended.stderr.find("\nthe end\n"), Some(20_000_000));
    let logged = errors(&sandbox)[0]["traceback"].as_str().unwrap().to_owned();
    assert!(logged.len() == 4_000 && logged.ends_with("x\nthe end"));
}

#[test]
fn a_slow_reader_is_no_hang_and_one_that_leaves_is_no_crash() {
    let sandbox = Sandbox::new();
    let mut command = run(&sandbox, "--heartbeat output --heartbeat-timeout 2", "exec yes");
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut stdout = child.stdout.take().unwrap();
    stdout.read_exact(&mut [0; 2]).unwrap();
    std::thread::sleep(Duration::from_secs(3));
    drop(stdout);
    assert_eq!(child.wait().unwrap().code(), Some(141));
    assert!(errors(&sandbox).is_empty());
}

#[test]
fn secrets_in_stderr_reach_neither_the_log_nor_the_alert() {
    let (sandbox, hook) = (Sandbox::new(), MockServer::start(|_| Reply::text(200, "")));
    let channel = format!("[[alerts.channels]]\ntype = 'webhook'\nurl = '{}'", hook.url());
    sandbox.settings(format!("{NO_RESTARTS}\n{channel}"));
    // The first is where the kept end begins, and the last is split by a colour code.
    let script = "{ printf $DB_PASSWORD; head -c 3930 /dev/zero | tr '\\0' .; echo
                  printf \"$1 sk-ant-api03-planted0123456789 plan\\033[0mted-in-a-variable\"; } >&2; exit 1";
    let mut command = run(&sandbox, "", script);
    command
        .args(["--api-key", "planted-in-an-argument"])
        .env("DB_PASSWORD", "planted-in-a-variable");
    command.run().exits(1);
    let stored = sandbox.read(".agent-health/health/errors.jsonl");
    for text in [&stored, &hook.requests()[0].body] {
        assert!(text.contains("[REDACTED] [REDACTED] [REDACTED]"), "{text}");
        assert!(!text.contains("planted") && !text.contains("variable"), "{text}");
    }
}

#[test]
fn our_own_failures_exit_3_and_name_the_cause() {
    let sandbox = Sandbox::new();
    let refusal =
        |args: &[&str]| sandbox.command(BINARY).arg("run").args(args).run().exits(3).stderr;
    let mut refusals = vec![
        refusal(&["--member", "a", "--", "no-such-agent"]),
        refusal(&["--member", "a\nb", "--", "true"]),
        refusal(&["--member", "a", "--heartbeat", "--heartbeat-timeout", "1ms", "--", "true"]),
    ];
    sandbox.settings("[monitor]\nstale_threshold = 10");
    refusals.push(refusal(&["--member", "a", "--", "true"]));
    insta::assert_snapshot!(refusals.concat().replace(sandbox.home().to_str().unwrap(), "~"));
}

mod needs_sdnotify {
    use super::*;

    #[test]
    #[ignore = "needs sdnotify"]
    fn a_systemd_client_is_left_alone_for_as_long_as_it_beats() {
        let sandbox = Sandbox::new();
        sandbox.settings(NO_RESTARTS);
        let agent = "import os, sdnotify, time
systemd = sdnotify.SystemdNotifier(debug=True)
for _ in range(20):
    systemd.notify('WATCHDOG=1')
    time.sleep(0.25)
print('beat for longer than', os.environ['WATCHDOG_USEC'], flush=True)
while True:
    print('output is no beat', flush=True)
    time.sleep(0.25)";
        let mut command = run(&sandbox, "--heartbeat --heartbeat-timeout 3", "exec $0 -c \"$1\"");
        command.arg(health_testkit::tool("sdnotify", "bin/python")).arg(agent);
        let ended = command.start().wait().exits(143);
        assert!(ended.stdout.starts_with("beat for longer than 3000000\n"), "{ended:?}");
        assert!(ended.stderr.contains("coder hung (no heartbeat for 3s)"));
    }
}

/// A person at an interactive shell. macOS has another `script`.
#[cfg(target_os = "linux")]
mod needs_script {
    use super::*;

    struct Session {
        sandbox: Sandbox,
        terminal: Running,
        keys: std::io::PipeWriter,
    }

    impl Session {
        fn running(agent: &str) -> Self {
            let sandbox = Sandbox::new();
            sandbox.script("agent", agent);
            let (input, keys) = std::io::pipe().unwrap();
            let mut script = sandbox.command(health_testkit::tool("script", "bin/script"));
            let terminal = script.args(["-qfc", "sh -i", "/dev/null"]).stdin(input).start();
            let mut session = Self { sandbox, terminal, keys };
            session.press(&format!("{BINARY} run --member coder -- ~/agent\n"));
            session
        }

        fn press(&mut self, keys: &str) {
            self.keys.write_all(keys.as_bytes()).unwrap();
        }

        #[track_caller]
        fn see(&self, text: &str) {
            let start = Instant::now();
            while !self.terminal.stdout().contains(text) {
                assert!(
                    start.elapsed().as_secs() < 60,
                    "no {text:?} in {}",
                    self.terminal.stdout()
                );
                std::thread::sleep(Duration::from_millis(20));
            }
        }
    }

    #[test]
    #[ignore = "needs script"]
    fn ctrl_c_ends_an_agent_whatever_it_exits_with() {
        let mut session = Session::running(&format!("trap 'exit 9' INT; {CHATTY}"));
        session.see("tick");
        session.press("\x03echo code $?\n");
        session.see("code 9");
        assert!(errors(&session.sandbox).is_empty());
    }

    #[test]
    #[ignore = "needs script"]
    fn an_agent_reads_the_terminal_across_a_crash_and_ctrl_z() {
        let mut session = Session::running(
            "echo $$ >> ~/pids; stty -a | grep -o -e -echo\\  && echo left silent
             while read line; do echo \"heard $line\"; [ $line = crash ] && stty -echo && exit 1; done",
        );
        pid(&session.sandbox, 0);
        session.press("crash\n");
        pid(&session.sandbox, 1);
        session.press("again\n");
        session.see("heard again");

        session.press("\x1a");
        session.see("Stopped");
        session.press("fg\nafter\n");
        session.see("heard after");
        session.press("\x03");
        wait_until("the agent is gone", || !is_alive(pid(&session.sandbox, 1)));
        session.press("echo code $?\n");
        session.see("code 130");
        assert!(!session.terminal.stdout().contains("left silent"));
        assert_eq!(messages(&session.sandbox), ["coder exited with status 1"]);
    }
}
