//! Mutes, acknowledgements, routes and damping, under a timer and under the daemon.

use std::fs;

use health_testkit::{MockServer, Reply, Run, Sandbox, wait_until};
use serde_json::{Value, json};

use super::{Served, cli};

/// The check `queue` ends with the Nagios code in `~/code`. The channel `/all` takes every alert,
/// `/pager` the critical ones and `/mcp` those of other checks.
struct Host {
    sandbox: Sandbox,
    hook: MockServer,
    daemon: Option<Served>,
}

impl Host {
    fn each(repeat: &str) -> impl Iterator<Item = Self> {
        [false, true].into_iter().map(move |is_served| Self::new(is_served, repeat, ""))
    }

    fn new(is_served: bool, repeat: &str, more_channels: &str) -> Self {
        let (sandbox, hook) = (Sandbox::new(), MockServer::start(|_| Reply::text(200, "")));
        let url = hook.url();
        sandbox.write("code", "0");
        sandbox.settings(format!(
            "checks = [{{ id = 'queue', command = ['sh', '-c', 'echo Seen; exit $(cat ~/code)'] }}]
                [alerts]
                strikes = 1
                repeat = '{repeat}'
                channels = [{more_channels} {{ type = 'webhook', url = '{url}/all' }},
                    {{ type = 'webhook', url = '{url}/pager', min_severity = 'critical' }},
                    {{ type = 'webhook', url = '{url}/mcp', checks = ['mcp:*'] }}]"
        ));
        let daemon = is_served.then(|| Served::start(&sandbox));
        daemon.iter().for_each(|daemon| daemon.becomes("healthy"));
        Self { sandbox, hook, daemon }
    }

    fn run(&self, args: &str) -> health_testkit::Finished {
        cli(&self.sandbox, args).run()
    }

    /// One round with this code, after which `/all` has had `total` messages.
    #[track_caller]
    fn round(&self, code: u8, total: usize) {
        fs::rename(self.sandbox.write("next", code.to_string()), self.sandbox.path("code"))
            .unwrap();
        match &self.daemon {
            None => drop(self.run("watchdog").exits(0)),
            Some(daemon) => wait_until("a round is allowed", || {
                daemon.call("POST /api/health/check", "").0 == 200
            }),
        }
        wait_until("the message arrives", || self.sent("/all").len() >= total);
        assert_eq!(self.sent("/all").len(), total, "{:?}", self.sent("/all"));
    }

    fn sent(&self, path: &str) -> Vec<Value> {
        self.hook.requests().iter().filter(|it| it.path == path).map(|it| it.json()).collect()
    }

    fn reasons(&self, path: &str) -> Vec<Value> {
        self.sent(path).iter().map(|message| message["alerts"][0]["reason"].clone()).collect()
    }
}

#[test]
fn a_muted_failure_still_shows_and_is_sent_when_the_mute_ends() {
    for host in Host::each("1h") {
        assert!(host.run("mute nothing* --for 1h").exits(0).stdout.contains("matches no check"));
        host.round(0, 0);
        assert!(
            host.run("mute que* --for 1h --reason moving")
                .stdout
                .contains("matches 1 check: queue")
        );
        host.round(2, 0);
        assert!(host.run("status").exits(2).stdout.contains("queue (muted)"));
        assert!(host.run("prompt").stdout.contains("queue (alerts muted)"));
        assert!(host.run("mute --list").stdout.contains("left): moving"));

        assert!(host.run("unmute queue").exits(1).stderr.contains("still muted by 'que*'"));
        host.run("mute que* --for 1s").exits(0);
        wait_until("it is sent", || {
            host.daemon.is_none().then(|| host.run("watchdog"));
            !host.sent("/all").is_empty()
        });
        assert!(
            host.sent("/all")[0]["text"]
                .as_str()
                .unwrap()
                .contains("agent-health mute queue --for")
        );
        host.run("unmute nothing*").exits(0);
        host.round(0, 2);
        assert_eq!(host.reasons("/all"), ["failing", "recovered"]);
    }
}

#[test]
fn an_acknowledged_failure_is_heard_of_again_only_when_it_changes() {
    for host in Host::each("1ms") {
        host.run("ack queue").exits(1);
        host.round(1, 1);
        host.round(1, 2);
        match &host.daemon {
            None => drop(host.run("ack queue").exits(0)),
            Some(daemon) => assert_eq!(daemon.call("POST /api/health/checks/queue/ack", "").0, 200),
        }
        host.round(1, 2);
        host.round(2, 3);
        host.round(0, 4);
        assert_eq!(host.reasons("/all"), ["failing", "reminder", "escalated", "recovered"]);
        wait_until("the pager has both", || host.reasons("/pager") == ["failing", "recovered"]);
        assert!(host.sent("/mcp").is_empty());
        let logged = host.run("errors --json").stdout;
        assert!(logged.contains(r#""severity": "info""#), "{logged}");
    }
}

#[test]
fn a_flapping_check_says_so_and_then_stays_quiet() {
    for host in Host::each("1h") {
        for round in 0..10 {
            host.round([2, 0][round % 2], 5.min(round + 1));
        }
        assert!(host.sent("/all")[4]["text"].as_str().unwrap().contains("queue (flapping)"));
    }
}

#[test]
fn mutes_can_be_made_and_ended_over_http() {
    let sandbox = Sandbox::new();
    let served = Served::start(&sandbox);
    for body in [
        "",
        r#"{"pattern": "[", "for": "1h"}"#,
        r#"{"pattern": "a", "for": "soon"}"#,
        r#"{"pattern": "a", "for": "2y"}"#,
    ] {
        assert_eq!(served.call("POST /api/mutes", body).0, 400, "{body}");
    }
    assert_eq!(served.call("POST /api/mutes", r#"{"pattern": "mcp:*", "for": 600}"#).0, 201);
    let listed = served.json("GET /api/mutes");
    assert_eq!(listed, cli(&sandbox, "mute --list --json").run().json());
    let end = format!("DELETE /api/mutes/{}", listed[0]["id"].as_str().unwrap());
    assert_eq!([served.call(&end, "").0, served.call(&end, "").0], [200, 404]);
    assert_eq!(served.json("GET /api/mutes"), json!([]));
    assert_eq!(served.call("POST /api/health/checks/nothing/ack", "").0, 404);
}

#[test]
fn a_command_gets_the_json_and_its_failure_is_a_failed_delivery() {
    let sandbox = Sandbox::new();
    sandbox.script("notify", r#"cat > ~/got; printf %s "$1" > ~/argument; . ~/behaviour"#);
    sandbox.settings(
        "alerts.channels = [{ type = 'command', command = ['~/notify', '$HOME; x'], timeout = 2 }]",
    );
    for (behaviour, code, words) in [
        ("", 0, "command: delivered"),
        ("echo 'no display' >&2; exit 4", 1, "exited with status 4: no display"),
        ("sleep 600", 1, "did not end within 2s"),
    ] {
        sandbox.write("behaviour", behaviour);
        let said = cli(&sandbox, "alerts test").run().exits(code).stdout;
        assert!(said.contains(words), "{said}");
    }
    let got: Value = serde_json::from_str(&sandbox.read("got")).unwrap();
    assert!(
        got["title"].as_str().unwrap().ends_with(": test message") && got["severity"].is_null()
    );
    assert_eq!(sandbox.read("argument"), "$HOME; x");
}

#[test]
fn a_deleted_discord_webhook_is_called_once() {
    let (sandbox, discord) = (
        Sandbox::new(),
        MockServer::start(|_| Reply::json(404, json!({"message": "Unknown Webhook"}))),
    );
    let settings = |token: &str| {
        let channel =
            format!("{{ type = 'discord', url = '{}/api/webhooks/1/{token}' }}", discord.url());
        sandbox.settings(format!("alerts.channels = [{channel}]\n{}", super::SWITCH));
    };
    sandbox.write("broken", "");
    for (token, calls) in [("old", 1), ("new", 2)] {
        settings(token);
        (0..4).for_each(|_| _ = cli(&sandbox, "watchdog").run().exits(0));
        assert_eq!(discord.requests().len(), calls);
        assert!(
            cli(&sandbox, "status")
                .run()
                .stdout
                .contains("[WARN] Alert Channel discord: The channel is stopped")
        );
    }
}

mod needs_alertmanager {
    use std::{
        io::{Read, Write},
        net::TcpStream,
    };

    use health_testkit::{free_port, tool};

    use super::*;

    /// The description of each alert that is active.
    fn active(port: u16) -> Option<Vec<String>> {
        let (mut socket, mut reply) =
            (TcpStream::connect(("127.0.0.1", port)).ok()?, String::new());
        socket.write_all(b"GET /api/v2/alerts HTTP/1.0\r\n\r\n").ok()?;
        socket.read_to_string(&mut reply).ok()?;
        let alerts: Vec<Value> = serde_json::from_str(reply.split_once("\r\n\r\n")?.1).ok()?;
        Some(alerts.iter().map(|it| it["annotations"]["description"].to_string()).collect())
    }

    #[test]
    #[ignore = "needs alertmanager"]
    fn it_has_what_is_routed_to_it_and_not_muted_until_that_ends() {
        [false, true].into_iter().for_each(with_a_new_server);
    }

    fn with_a_new_server(is_served: bool) {
        let (scratch, port) = (Sandbox::new(), free_port());
        let config =
            scratch.write("am.yml", "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n");
        let _server = (scratch.command(tool("alertmanager", "bin/prometheus-alertmanager")))
            .args([
                format!("--config.file={}", config.display()),
                format!("--web.listen-address=127.0.0.1:{port}"),
            ])
            .arg("--cluster.listen-address=")
            .start();
        let becomes = |count| {
            wait_until("Alertmanager agrees", || active(port).is_some_and(|it| it.len() == count))
        };
        becomes(0);
        let channel = format!(
            "{{ type = 'alertmanager', url = 'http://127.0.0.1:{port}', min_severity = 'critical' }},"
        );
        let host = Host::new(is_served, "1h", &channel);
        host.round(1, 1);
        host.run("mute queue --for 1h").exits(0);
        host.round(2, 1);
        assert_eq!(active(port), Some(vec![]));
        host.run("unmute queue").exits(0);
        host.round(2, 2);
        becomes(1);
        host.run("ack queue").exits(0);
        for (code, total, count) in [(0, 3, 0), (2, 4, 1), (0, 5, 0), (2, 6, 1), (0, 6, 1)] {
            host.round(code, total);
            becomes(count);
        }
        assert!(active(port).unwrap()[0].contains("flapping"));
    }
}
