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
