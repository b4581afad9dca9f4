//! `alerts test` and the `[alerts]` settings, with the real binary.

use health_testkit::{Finished, MockServer, Reply, Run, Sandbox};

const TOKEN: &str = "123:planted-bot-secret";

fn alerts_test(sandbox: &Sandbox, args: &[&str]) -> Finished {
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_agent-health"));
    command.args(["alerts", "test"]).args(args).env("BOT", TOKEN).run()
}

#[test]
fn every_kind_of_channel_gets_the_test_message() {
    let (sandbox, mock) = (Sandbox::new(), MockServer::start(|_| Reply::text(200, "ok")));
    let base = mock.url();
    let mut settings = format!(
        "[[alerts.channels]]\ntype = 'telegram'\ntoken_env = 'BOT'\nchat_id = -100123\nbase_url = '{base}'\n"
    );
    for kind in ["slack", "discord", "ntfy", "alertmanager", "webhook", "webhook"] {
        settings += &format!("[[alerts.channels]]\ntype = '{kind}'\nurl = '{base}/{kind}'\n");
    }
    sandbox.settings(settings + "token_env = 'BOT'\n");

    insta::assert_snapshot!(alerts_test(&sandbox, &[]).exits(0).stdout, @r"
    [OK]   telegram: delivered
    [OK]   slack: delivered
    [OK]   discord: delivered
    [OK]   ntfy: delivered
    [OK]   alertmanager: delivered
    [OK]   webhook: delivered
    [OK]   webhook-2: delivered
    ");
    let requests = mock.requests();
    assert_eq!(requests.iter().filter(|it| it.body.contains("This channel works")).count(), 7);
    assert_eq!(requests.iter().filter(|it| it.header("authorization").is_some()).count(), 1);
    let telegram = requests.iter().find(|it| it.path == format!("/bot{TOKEN}/sendMessage"));
    assert_eq!(telegram.unwrap().json()["chat_id"], "-100123");
}

#[test]
fn a_channel_that_fails_is_named_with_its_fix_and_stops_no_other() {
    let sandbox = Sandbox::new();
    let mock = MockServer::start(|request| match request.path.as_str() {
        "/hook" => Reply::text(200, "ok"),
        path => Reply::text(401, format!("no such bot: {path}")),
    });
    sandbox.settings(format!(
        "alerts.channels = [
            {{ type = 'telegram', token_env = 'BOT', chat_id = '1', base_url = '{0}' }},
            {{ type = 'slack', name = 'ops', url_env = 'OPS_URL' }},
            {{ type = 'webhook', url = '{0}/hook' }},
        ]",
        mock.url()
    ));
    insta::assert_snapshot!(alerts_test(&sandbox, &[]).exits(1).stdout, @r"
    [FAIL] telegram: HTTP 401: no such bot: /[REDACTED]/[REDACTED]
           Fix: Check the channel's token, and that it may post there
    [FAIL] ops: OPS_URL is not set
           Fix: Set OPS_URL where agent-health runs, in cron or systemd too
    [OK]   webhook: delivered
    ");
    let json = alerts_test(&sandbox, &["--json"]).exits(1).json();
    assert_eq!(json[1]["error"]["cause"], "OPS_URL is not set");
    assert!(!sandbox.read(".agent-health/state/alerts.json").contains("planted"));
}

#[test]
fn what_waited_follows_a_test_that_passes_without_a_secret_that_was_saved_meanwhile() {
    let sandbox = Sandbox::new();
    let refused = sandbox.write("refused", "agent-health");
    let mock = MockServer::start(move |request| {
        let is_refused = request.body.contains(&std::fs::read_to_string(&refused).unwrap());
        Reply::text(if is_refused { 500 } else { 200 }, "")
    });
    sandbox.settings(format!("[[alerts.channels]]\ntype = 'webhook'\nurl = '{}'", mock.url()));
    let cli = |args: &[&str]| sandbox.command(env!("CARGO_BIN_EXE_agent-health")).args(args).run();
    cli(&["job", "news", "--", "sh", "-c", "echo 'Error: plum-orchard-77' >&2; exit 1"]).exits(1);
    assert!(mock.requests()[0].body.contains("plum-orchard-77"));
    sandbox.write(".agent-health/env", "NOTES=plum-orchard-77\n");

    sandbox.write("refused", "job:news");
    assert!(alerts_test(&sandbox, &[]).exits(1).stdout.contains("HTTP 500"));
    assert!(cli(&["status"]).stdout.contains("The last message was not delivered"));

    sandbox.write("refused", "no such words");
    let before = mock.requests().len();
    alerts_test(&sandbox, &[]).exits(0);
    let [test, alert] = &mock.requests()[before..] else { panic!("{:#?}", mock.requests()) };
    assert!(test.body.contains("This channel works"));
    assert!(alert.body.contains("Error: [REDACTED]") && !alert.body.contains("plum"), "{alert:?}");
    assert!(!cli(&["status"]).stdout.contains("not delivered"));
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let sandbox = Sandbox::new();
    for (settings, reason) in [
        ("", "there is no channel to test"),
        ("[alerts]\nstrikes = 0", "line 2"),
        ("[alerts]\nstrike = 2", "the nearest known key is `strikes`"),
        ("[[alerts.channels]]\ntype = 'pager'", "expected one of `telegram`"),
        ("[[alerts.channels]]\ntype = 'slack'", "needs `url` or `url_env`"),
        ("[[alerts.channels]]\ntype = 'slack'\nurl = 'x'\nchat_id = 1", "takes no `chat_id`"),
        (
            "[[alerts.channels]]\ntype = 'slack'\nurl = 'x'\n[[alerts.channels]]\ntype = 'ntfy'",
            "line 4",
        ),
    ] {
        sandbox.settings(settings);
        let stderr = alerts_test(&sandbox, &[]).exits(3).stderr;
        assert!(stderr.contains(reason), "{stderr}");
    }
}
