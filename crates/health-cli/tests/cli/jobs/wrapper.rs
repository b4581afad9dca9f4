//! `job` and `jobs`.

use health_testkit::{Signal, is_alive, without_times};

use super::*;

#[test]
fn the_streams_and_the_exit_code_pass_through() {
    let home = Home::new("");
    let ran =
        home.job("a", "cat; printf 'to err' >&2; exit 7").run_with_input("\x1b[1min\r\n").exits(7);
    assert_eq!((&*ran.stdout, &*ran.stderr), ("\x1b[1min\r\n", "to err"));
    home.job("a", "kill -9 $$").run().exits(137);
    assert!(home.cli("job a -- no-such-program").run().exits(127).stderr.contains("not found"));

    let script = format!(
        "{BINARY} job b -- sh -c 'for n in $(seq 500); do echo $n; echo $n >&2; done' 2>&1"
    );
    let lines: String = (1..=500).map(|n| format!("{n}\n{n}\n")).collect();
    assert_eq!(home.sandbox.command("sh").args(["-c", &script]).run().exits(0).stdout, lines);
}

#[test]
fn a_failure_is_alerted_once_with_its_cause_and_a_success_ends_it() {
    for with_daemon in [false, true] {
        let home = Home::new("");
        let _daemon = with_daemon.then(|| home.serve());
        for _ in 0..2 {
            home.job("news --every 1d", &refuse()).run().exits(1);
            assert_eq!(home.alerts().len(), 1);
            home.cli("watchdog").run().exits(0);
        }
        let result = home.result("status", "job:news");
        assert_eq!(result["diagnosis"]["kind"], "bad_key");
        assert!(home.cli("prompt").run().stdout.contains("Job news"));
        let logged = home.cli("errors --search job:news").run().stdout;
        assert!(logged.contains("invalid x-api-key"), "{logged}");

        home.job("news", "true").run().exits(0);
        home.cli("watchdog").run().exits(0);
        home.has_alerts(&[
            "failing job:news: The last run exited with status 1. ",
            "recovered job:news",
        ]);
        assert_eq!(home.jobs()[0]["schedule"], "every 1day");
    }
}

#[test]
fn the_list_shows_each_job_and_one_can_be_forgotten() {
    let home = Home::new("[[jobs]]\nname = 'declared'\ncron = '0 3 * * *'\n");
    home.job("good --every 1h", "true").run().exits(0);
    home.job("news", &refuse()).run().exits(1);
    let list = without_times(&home.cli("jobs").run().exits(0).stdout);
    let is_length =
        |word: &str| word.ends_with('s') && word.starts_with(|c: char| c.is_ascii_digit());
    let words = list.split(' ').map(|word| if is_length(word) { "0.0s" } else { word });
    insta::assert_snapshot!(words.collect::<Vec<_>>().join(" "));

    assert!(home.cli("jobs forget declared").run().exits(3).stderr.contains("[[jobs]]"));
    home.cli("jobs forget news").run().exits(0);
    home.cli("jobs forget news").run().exits(1);
    home.has_alerts(&["failing job:news", "gone job:news"]);
    assert!(home.result("status", "job:news").is_null());
    home.settings("");
    assert_eq!(home.jobs().as_array().unwrap().len(), 1);
}

#[test]
fn a_timeout_ends_the_whole_group() {
    let home = Home::new("[[jobs]]\nname = 'slow'\ntimeout = 1\n");
    home.job("slow", "sleep 300 & echo $! > ~/pid; wait").run().exits(124);
    wait_until("its child ends", || !is_alive(home.sandbox.read("pid").trim().parse().unwrap()));
    home.has_alerts(&["failing job:slow: The last run timed out after 1s"]);
}

#[test]
fn a_timeout_after_another_failure_is_a_new_cause() {
    let home = Home::new("");
    home.job("a", "echo cannot parse row >&2; exit 1").run().exits(1);
    home.job("a --timeout 0.1", "sleep 60").run().exits(124);
    home.has_alerts(&["failing job:a", "recurred job:a: The last run timed out"]);
    assert!(home.cli("history").run().stdout.contains("timed out"));
}

#[test]
fn a_run_that_is_killed_outright_is_noticed_and_a_signal_is_passed_on() {
    let home = Home::new("");
    let mut job = home.job("a", "echo up; exec sleep 300").start();
    wait_until("it runs", || home.result("status", "job:a")["status"] == "ok");
    assert_eq!(home.jobs()[0]["state"], "running");
    job.signal(Signal::KILL);
    job.wait();
    home.cli("watchdog").run().exits(0);
    home.has_alerts(&["failing job:a: The last run was killed"]);

    let mut job = home.job("a", "trap 'exit 0' TERM; echo up; sleep 300 & wait").start();
    wait_until("it runs", || job.stdout().contains("up"));
    job.signal(Signal::TERM);
    job.wait().exits(0);
    assert_eq!(home.jobs()[0]["state"], "ok");
}

#[test]
fn the_command_runs_and_alerts_though_our_settings_and_state_are_broken() {
    let home = Home::new("no_such_key = 1");
    home.sandbox.write(".agent-health/state", "a file in place of the folder");
    assert_eq!(home.job("a", "echo done").run().exits(0).stdout, "done\n");
    home.job("a", &refuse()).run().exits(1);
    home.has_alerts(&["one_off job:a: The last run exited with status 1. "]);

    let home = Home::new("");
    home.sandbox.write(".agent-health/state/jobs/a/job.json", "{");
    assert_eq!(home.result("doctor", "job:a")["status"], "warning");
    home.job("a", "true").run().exits(0);
    assert_eq!(home.jobs()[0]["state"], "ok");
}

#[test]
fn a_bad_name_or_schedule_is_refused_before_anything_runs() {
    let home = Home::new("");
    let refusal = |args: &[&str]| {
        home.cli("job").args(args).args(["--", "touch", "ran"]).run().exits(3).stderr
    };
    let refusals = [
        &["../a"][..],
        &["a", "--cron", "61 * * * *"],
        &["a", "--cron", "0 0 30 2 *"],
        &["a", "--cron", "@reboot"],
        &["a", "--cron", "@daily", "--timezone", "Mars/Olympus"],
    ];
    insta::assert_snapshot!(refusals.map(refusal).concat());
    assert!(refusal(&["a", "--every", "soon"]).contains("not a duration"));
    assert!(refusal(&["a", "--every", "1h", "--cron", "@daily"]).contains("cannot be used with"));
    assert!(!home.sandbox.work().join("ran").exists());

    home.settings("[[jobs]]\nname = 'a'\ncron = 'daily'");
    assert!(
        home.cli("jobs").run().exits(3).stderr.contains("line 1: `daily` is not a cron expression")
    );
}

#[test]
fn a_flood_of_output_is_not_kept_and_no_secret_is() {
    let home = Home::new("");
    let script = "yes | head -c 30000000; echo; echo Error: bad $MY_TOKEN; exit 1";
    let mut job = home.job("a", script);
    let status = job.env("MY_TOKEN", "correct-horse").stdout(std::process::Stdio::null()).status();
    assert_eq!(status.unwrap().code(), Some(1));
    for file in ["state/jobs/a/job.json", "state/report.json", "health/errors.jsonl"] {
        let kept = home.sandbox.read(format!(".agent-health/{file}"));
        assert!(
            kept.len() < 64 << 10 && kept.contains("bad [REDACTED]") && !kept.contains("horse"),
            "{file}"
        );
    }
}

#[test]
fn the_agents_tools_say_why_a_job_failed() {
    let home = Home::new("");
    home.job("news", &refuse()).run().exits(1);
    let start = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
    for tool in ["error_log", "health_check", "config_doctor"] {
        let call = format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"{tool}"}}}}"#
        );
        let answer = home.cli("mcp serve").run_with_input(format!("{start}\n{call}\n")).stdout;
        assert!(answer.contains("Job news") && answer.contains("refuses the API key"), "{answer}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_fails_the_run() {
    let home = Home::new("");
    home.shell("$0 job notes -- sh -c 'echo note >&2' 2>/dev/full").run().exits(0);
    for (command, code) in [("dump -- seq 100000", 1), ("own -- sh -c 'echo a; exit 7'", 7)] {
        let ran = home.shell(&format!("$0 job {command} >/dev/full")).run().exits(code);
        assert!(ran.stderr.contains("No space left on device"), "{ran:?}");
    }
    home.has_alerts(&[
        "failing job:dump: The last run lost its output. The disk is full",
        "failing job:own: The last run exited with status 7",
    ]);
    assert_eq!(home.jobs()[0]["last_run"]["exit_code"], 1);
}

#[test]
fn a_reader_that_has_seen_enough_is_no_failure() {
    let home = Home::new("");
    let cut_off = |name: &str, script: &str| {
        let line = format!(r#"($0 job {name} -- sh -c "$S"; echo $? > ~/code) | head -1"#);
        assert_eq!(home.shell(&line).env("S", script).run().stdout, "y\n");
        home.sandbox.read("code").trim().parse::<i32>().unwrap()
    };
    assert_eq!(cut_off("a", "exec yes"), 141);
    assert_eq!(cut_off("b", "trap '' PIPE; exec yes"), 1);
    assert_eq!(cut_off("c", "yes; echo 'BrokenPipeError: [Errno 32] Broken pipe' >&2; exit 1"), 1);
    let agent = r#"$0 run --member a -- sh -c "trap '' PIPE; exec yes" | head -1"#;
    assert!(!home.shell(agent).run().stderr.contains("Restart"));
    assert_eq!(home.cli("status").run().code, Some(0));

    assert_eq!(cut_off("d", "yes; echo 'Error: no title' >&2; exit 2"), 2);
    home.job("e", "kill -PIPE $$").run().exits(141);
    // What Python does when its last flush fails, with and without an error of its own before.
    let flush =
        "printf 'Exception ignored in: <stdout>\\nBrokenPipeError: Broken pipe' >&2; exit 120";
    assert_eq!(cut_off("f", &format!("yes; {flush}")), 120);
    assert_eq!(cut_off("g", &format!("yes; echo 'Only 7 of 10 tables' >&2; {flush}")), 120);
    home.shell("$0 job h -- sh -c 'yes; exit 1' 2>&1 | head -1").run();

    // It does not show that a job works again.
    assert_eq!(cut_off("d", "exec yes"), 141);
    assert_eq!(home.result("status", "job:d")["status"], "warning");
    let unknown = "failing job:h: The last run exited with status 1 after its reader had gone";
    home.has_alerts(&["failing job:d", "failing job:e", "failing job:g", unknown]);
}

#[test]
fn a_cause_on_stdout_does_not_beat_an_error_on_stderr() {
    let home = Home::new("");
    for (name, stderr, kind) in [
        ("own", "Error: the report has no title", Value::Null),
        ("childs", "Error: Command failed: claude -p", "bad_key".into()),
        ("trap", "run.sh: error on line 4", "bad_key".into()),
        ("noise", "rm: cannot remove x.lock: No such file or directory", "bad_key".into()),
        ("profile", ".profile: line 3: nvm: command not found", "bad_key".into()),
    ] {
        home.job(name, &format!("echo '{REFUSED}'; echo '{stderr}' >&2; exit 1")).run().exits(1);
        assert_eq!(home.result("status", &format!("job:{name}"))["diagnosis"]["kind"], kind);
    }
    assert_eq!(
        home.alerts()[0],
        "failing job:own: The last run exited with status 1: Error: the report has no title"
    );
    let logged = home.cli("errors --full --search job:profile").run().stdout;
    assert!(logged.contains("refuses the API key"), "{logged}");
    home.job("report", &format!("echo '{REFUSED}'; echo Done; cp ~/none ~/a")).run().exits(1);
    assert!(text(&home.result("status", "job:report")["message"]).contains("cannot stat"));
    let logged = home.cli("errors --full --search job:own").run().stdout;
    assert!(logged.contains("invalid x-api-key") && !logged.contains("Likely cause"), "{logged}");
}

#[test]
fn a_reader_that_stalls_does_not_hold_up_a_timeout() {
    let home = Home::new("");
    // The second command's output fits in the pipes, so it exits before anything is read.
    let jobs = [("a", "exec yes"), ("b", "head -c 100000 /dev/zero")].map(|(name, script)| {
        let mut job = home.job(&format!("{name} --timeout 1"), script);
        job.stdout(std::process::Stdio::piped()).spawn().unwrap()
    });
    for mut job in jobs {
        wait_until("it ends", || job.try_wait().unwrap().is_some());
        assert_eq!(job.wait().unwrap().code(), Some(124));
    }
    for job in home.jobs().as_array().unwrap() {
        assert_eq!(job["last_run"]["failure"], "timed out after 1s");
    }
}

#[test]
fn output_that_a_reader_never_takes_is_still_diagnosed_and_is_no_success() {
    let home = Home::new("");
    let unread = |args: &str, end: &str| {
        let mut job = home.job(args, &format!("yes . | head -c 100000; {end}"));
        job.stdout(std::process::Stdio::piped()).spawn().unwrap()
    };
    let mut failing = unread("a --timeout 5", &format!("echo '{REFUSED}'; exit 1"));
    let mut stopped = unread("b", "echo $$ > ~/pid");
    let has_exited = || {
        let pid = std::fs::read_to_string(home.sandbox.path("pid")).unwrap_or_default();
        pid.ends_with('\n') && home.shell(&format!("kill -0 {pid}")).run().code != Some(0)
    };
    wait_until("the command has exited", has_exited);
    home.shell(&format!("kill {}", stopped.id())).run().exits(0);
    for (job, code) in [(&mut stopped, 143), (&mut failing, 1)] {
        wait_until("it ends", || job.try_wait().unwrap().is_some());
        assert_eq!(job.wait().unwrap().code(), Some(code));
    }
    assert_eq!(home.result("status", "job:a")["diagnosis"]["kind"], "bad_key");
    assert!(text(&home.result("status", "job:b")["message"]).contains("lost its output"));
}

#[test]
fn a_kill_counts_after_an_older_run_has_ended_and_stays_in_the_history() {
    let home = Home::new("");
    let start = |name: &str| {
        let script = format!("touch ~/{name}; until test -e ~/end-{name}; do sleep 0.1; done");
        let wrapper = home.job("a", &script).start();
        wait_until("it runs", || home.sandbox.path(name).exists());
        wrapper
    };
    let (mut older, mut newer) = (start("older"), start("newer"));
    home.sandbox.write("end-older", "");
    older.wait().exits(0);
    newer.signal(Signal::KILL);
    newer.wait();
    home.sandbox.write("end-newer", "");
    wait_until("its lock is free", || home.jobs()[0]["state"] == "failed");

    home.job("a", "true").run().exits(0);
    let history = home.cli("history").run().stdout;
    assert!(history.contains("was killed") && !history.contains("not over"), "{history}");
}

#[test]
fn what_runs_no_check_still_shows_a_job_or_an_agent_that_was_killed() {
    for (words, id, status, message) in [
        ("job a", "job:a", "warning", "The last run was killed"),
        ("run --member a", "run:default:a", "critical", "a no longer runs"),
    ] {
        let home = Home::new("");
        let mut wrapper = home.cli(&format!("{words} -- sleep 300")).start();
        wait_until("it runs", || home.result("status", id)["status"] == "ok");
        let hook = || {
            let event = r#"{"hook_event_name": "UserPromptSubmit", "session_id": "1"}"#;
            home.cli("hook claude-code").run_with_input(event).exits(0).stdout
        };
        wait_until("the pass is cached", || {
            assert_eq!(home.cli("prompt").run().stdout, "");
            home.sandbox.path(".agent-health/state/issues.cache").exists()
        });
        wrapper.signal(Signal::KILL);
        wrapper.wait();

        wait_until("its lock is free", || home.cli("prompt").run().stdout.contains(message));
        let seen = home.result("status", id);
        assert_eq!(seen["status"], status);
        assert!(home.cli("history").run().stdout.contains(message));
        assert!(hook().contains(message));
        let checked = home.result("doctor", id);
        assert_eq!(
            (&seen["message"], &seen["fix_hint"]),
            (&checked["message"], &checked["fix_hint"])
        );
    }
}

#[test]
fn a_secret_that_is_saved_later_is_hidden_in_what_was_recorded_before() {
    let home = Home::new("");
    home.job("a", &format!("echo '{REFUSED} plum-orchard-77'; exit 1")).run().exits(1);
    home.sandbox.write(".agent-health/env", "NOTES=plum-orchard-77\n");
    let event = r#"{"hook_event_name": "UserPromptSubmit", "session_id": "1"}"#;
    for words in ["status", "status --json", "prompt", "history", "jobs --json", "hook claude-code"]
    {
        let shown = home.cli(words).run_with_input(event).stdout;
        assert!(shown.contains("[REDACTED]") && !shown.contains("plum"), "{words}: {shown}");
    }
    let (_daemon, url) = home.serve();
    let served = pings::call(&url, "GET /api/health/history", "", "").1;
    assert!(served.contains("[REDACTED]") && !served.contains("plum"), "{served}");
}

#[test]
fn output_that_comes_just_after_the_exit_is_passed_on_and_an_open_pipe_holds_nothing_up() {
    let home = Home::new("");
    let late = "(while kill -0 $$ 2>/dev/null; do :; done; echo late) & echo early";
    assert_eq!(home.job("a", late).run().exits(0).stdout, "early\nlate\n");

    let holder = "(until [ -e go ] || [ ! -d \"$HOME\" ]; do sleep 0.1; done) &";
    home.job("b", holder).run().exits(0);
}

#[test]
fn a_secret_in_broken_settings_is_still_redacted() {
    let home = Home::new("[[llm]]\nbogus = 1\napi_key = 'Zq8hunterPlain77'");
    home.job("a", "echo rejected Zq8hunter''Plain77 >&2; exit 1").run().exits(1);
    home.has_alerts(&["failing job:a: The last run exited with status 1: rejected [REDACTED]"]);
}

#[test]
fn status_follows_each_delivery_whoever_made_it() {
    let home = Home::new("");
    let channel = "[[alerts.channels]]\ntype = 'command'\ncommand = ['sh', '-c', 'test -e ~/up']";
    home.settings(&format!("[monitor]\nmax_restart_attempts = 0\n{channel}"));
    // This job cannot be recorded, so its alert is a one-off.
    home.sandbox.write(".agent-health/state/jobs/lost", "a file in place of the folder");
    let said = || home.result("status", "alert_channel:command")["message"].clone();
    for words in ["job a -- false", "run --member a -- false", "job lost -- false"] {
        home.sandbox.write("up", "");
        home.cli("alerts test").run().exits(0);
        assert_eq!(said(), "The last message was delivered");
        std::fs::remove_file(home.sandbox.path("up")).unwrap();
        home.cli(words).run().exits(1);
        assert!(text(&said()).contains("not delivered"), "{words}: {}", said());
    }

    home.settings("");
    home.cli("doctor").run();
    assert!(said().is_null());
}
