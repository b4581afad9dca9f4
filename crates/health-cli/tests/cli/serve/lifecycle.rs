//! Start, signals, settings, and what the daemon tells the outside.

use std::{fs, os::unix::net::UnixDatagram, time::Duration};

use health_testkit::{MockServer, Reply, Run, Sandbox, Signal, is_alive, wait_until};

use super::{SWITCH, Served, cli};

const HANGS: &str = r#"
[[checks]]
id = "hangs"
command = ["sh", "-c", "trap '' TERM; echo $$ > ~/new; mv ~/new ~/pid; sleep 600"]
timeout = "10m"
"#;

#[test]
fn it_answers_while_a_probe_hangs_and_sigterm_ends_both() {
    let sandbox = Sandbox::new();
    sandbox.write(".pocketpaw/config.json", "{}");
    sandbox.settings(HANGS);
    let mut served = Served::start(&sandbox);
    wait_until("the probe runs", || sandbox.path("pid").exists());
    wait_until("it prints", || served.process.stdout().contains("[OK]   Config Permissions"));
    assert!(served.json("GET /api/health")["check_count"].as_u64() > Some(3));
    assert_eq!(served.json("GET /api/daemon")["checking"], true);

    served.process.signal(Signal::TERM);
    served.process.wait().exits(0);
    let probe = sandbox.read("pid").trim().parse().unwrap();
    wait_until("the probe is gone", || !is_alive(probe));
    assert!(!sandbox.path(".agent-health/state/daemon.json").exists());
}

#[test]
fn the_startup_checks_can_go_unprinted() {
    let sandbox = Sandbox::new();
    sandbox.write(".pocketpaw/config.json", "{}");
    sandbox.settings(format!("health_check_on_startup = false\n{HANGS}"));
    let mut served = Served::start(&sandbox);
    wait_until("the probe runs", || sandbox.path("pid").exists());
    served.process.signal(Signal::INT);
    assert_eq!(served.process.wait().exits(0).stdout, "");
}

#[test]
fn rounds_are_logged_saved_and_kept_in_the_history_across_a_kill() {
    let sandbox = Sandbox::new();
    sandbox.settings(format!("interval = 0.2\n{SWITCH}"));
    let mut served = Served::start(&sandbox);
    served.becomes("healthy");
    sandbox.write("broken", "");
    served.logs("switch is critical: It is broken");
    wait_until("it is saved", || cli(&sandbox, "prompt").run().stdout.contains("It is broken"));
    wait_until("the history is saved", || {
        sandbox.read(".agent-health/state/history.json").contains("critical")
    });
    served.process.signal(Signal::KILL);
    served.process.wait();

    fs::remove_file(sandbox.path("broken")).unwrap();
    let served = Served::start(&sandbox);
    served.becomes("healthy");
    let history = served.json("GET /api/health/history?check_id=switch");
    let steps = history.as_array().unwrap().iter().map(|it| it["to"].as_str());
    // A busy machine can leave a pass unrenewed for three intervals.
    let mut steps: Vec<_> = steps.filter(Option::is_some).collect();
    steps.dedup();
    assert_eq!(steps, [Some("ok"), Some("critical"), Some("ok")]);
}

#[test]
fn sighup_takes_good_settings_and_keeps_the_old_over_bad_ones() {
    let sandbox = Sandbox::new();
    let served = Served::start(&sandbox);
    cli(&sandbox, "beat --member coder").run().exits(0);
    sandbox.write("broken", "");
    sandbox.settings(format!("interval = '1h'\n[monitor]\nmax_members = 1\n{SWITCH}"));
    served.process.signal(Signal::HUP);
    served.becomes("unhealthy");
    assert!(cli(&sandbox, "beat --member other").run().exits(3).stderr.contains("max_members"));

    sandbox.settings("intervall = '2h'");
    served.process.signal(Signal::HUP);
    served.logs("the old settings stay");
    served.logs("line 1: unknown key `intervall`");
    assert_eq!(served.json("GET /api/daemon")["interval"], 3600.0);
    assert_eq!(served.json("POST /api/health/check")["status"], "unhealthy");
    assert_eq!(served.json("GET /api/teams/default")["members"][0]["member_id"], "coder");
}

#[test]
fn with_watchdog_in_cron_too_an_alert_goes_out_once() {
    let (sandbox, hook) = (Sandbox::new(), MockServer::start(|_| Reply::text(200, "")));
    let channel = format!("[[alerts.channels]]\ntype = 'webhook'\nurl = '{}/hook'", hook.url());
    sandbox.settings(format!("interval = '1h'\n{SWITCH}\n{channel}"));
    sandbox.write("broken", "");
    let served = Served::start(&sandbox);
    wait_until("the second try alerts", || !hook.requests().is_empty());
    for _ in 0..3 {
        assert_eq!(cli(&sandbox, "watchdog").run().exits(0).stdout, "");
        served.json("POST /api/health/check");
    }
    let sent = hook.requests();
    assert_eq!((sent.len(), sent[0].body.contains("It is broken")), (1, true));
}

#[test]
fn it_tells_systemd_and_pings_the_outside_watch() {
    let (sandbox, watch) = (Sandbox::new(), MockServer::start(|_| Reply::text(200, "OK")));
    let server = format!("[server]\nping_url = '{}/my-uuid'", watch.url());
    sandbox.settings(format!("interval = 0.2\n{server}\n{SWITCH}"));
    sandbox.write("broken", "");
    let path = sandbox.path("notify");
    let systemd = UnixDatagram::bind(&path).unwrap();
    systemd.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let hears = |words: &str| {
        wait_until(words, || {
            let mut message = [0; 256];
            let length = systemd.recv(&mut message).unwrap();
            message[..length].starts_with(words.as_bytes())
        });
    };
    let vars = [("NOTIFY_SOCKET", path.to_str().unwrap()), ("WATCHDOG_USEC", "1000000")];
    // As systemd does, name the process that is watched.
    let script = r#"WATCHDOG_PID=$$ exec "$0" serve --listen 127.0.0.1:0"#;
    let mut shell = sandbox.command("sh");
    let process = shell.args(["-c", script, env!("CARGO_BIN_EXE_agent-health")]).envs(vars).start();

    for words in ["READY=1", "STATUS=unhealthy, 1 issue", "WATCHDOG=1", "WATCHDOG=1"] {
        hears(words);
    }
    process.signal(Signal::HUP);
    hears("RELOADING=1");
    hears("READY=1");
    while watch.requests().len() < 2 {
        hears("WATCHDOG=1");
    }
    assert_eq!(watch.requests()[0].path, "/my-uuid");
    process.signal(Signal::TERM);
    hears("STOPPING=1");
}

#[test]
fn a_deleted_home_is_written_again() {
    let sandbox = Sandbox::new();
    let served = Served::start(&sandbox);
    cli(&sandbox, "beat --member coder").run().exits(0);
    let shows_the_team = || cli(&sandbox, "status").run().stdout.contains("Team default");
    wait_until("it is saved", shows_the_team);
    fs::rename(sandbox.path(".agent-health"), sandbox.path("trash")).unwrap();
    wait_until("it is saved again", shows_the_team);
    wait_until("it can be found", || sandbox.path(".agent-health/state/daemon.json").exists());
    assert!(sandbox.read(".agent-health/state/daemon.json").contains(&served.url));
}

#[test]
fn what_cannot_be_served_exits_3_with_the_cause() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    let refusal = |sandbox, args: &str| cli(sandbox, args).start().wait().exits(3).stderr;
    assert!(refusal(&sandbox, "serve --listen 0.0.0.0:0").contains("set AGENT_HEALTH_TOKEN"));

    let served = Served::start(&sandbox);
    assert!(refusal(&sandbox, "serve --listen 127.0.0.1:0").contains("another daemon"));
    let taken = format!("serve --listen {}", &served.url["http://".len()..]);
    assert!(refusal(&other, &taken).contains("cannot listen on"));

    for (line, words) in [
        ("token_env = 'MY_TOKEN'", "MY_TOKEN is not set"),
        ("listen = '8877'", "line 2: `8877` is not an address"),
        ("allowed_origins = ['*']", "an origin is a scheme"),
        ("settings_url = 'javascript:1'", "starts with http"),
    ] {
        other.settings(format!("[server]\n{line}"));
        let said = refusal(&other, "serve --listen 127.0.0.1:0");
        assert!(said.contains(words), "{said}");
    }
}
