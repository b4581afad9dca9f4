//! Three real daemons on a real `nats-server`, alone and as a cluster.

#![cfg(feature = "fleet")]

use std::{
    collections::BTreeSet,
    fs,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use health_testkit::{MockServer, Nats, Reply, Run, Running, Sandbox, Signal, wait_until};
use serde_json::{Value, json};

const INTERVAL: Duration = Duration::from_secs(1);
const TOKEN: &str = "fleet-7c1d9e4b2a";

struct Host {
    name: String,
    sandbox: Sandbox,
    daemon: Option<Running>,
}

impl Host {
    /// Its one check of its own fails while the file `fault` is there.
    fn new(name: &str, url: &str, more: &str) -> Self {
        let sandbox = Sandbox::new();
        let check = "[ ! -e ~/fault ] && echo 'It answers' || { cat ~/fault; exit 2; }";
        let check = sandbox.script("check", check);
        sandbox.settings(format!(
            "interval = '500ms'\n[[checks]]\nid = 'db'\nname = 'Database'\ncommand = [{check:?}]\n\
             fix_hint = 'Start it'\n[fleet]\nurl = '{url}'\nname = 'prod'\nhost = '{name}'\n\
             report_interval = '1s'\n{more}"
        ));
        Self { name: name.into(), sandbox, daemon: None }
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.sandbox.command(env!("CARGO_BIN_EXE_agent-health"));
        command.args(arguments.split(' ')).env("NATS_TOKEN", TOKEN);
        command
    }

    fn start(&mut self) {
        let daemon = self.command("serve --listen 127.0.0.1:0").start();
        wait_until("the daemon listens", || daemon.stderr().contains("Listening on"));
        self.daemon = Some(daemon);
    }

    fn end(&mut self, signal: Signal) {
        let mut daemon = self.daemon.take().unwrap();
        daemon.signal(signal);
        daemon.wait();
    }

    fn get(&self, path: &str) -> Value {
        use std::io::{Read, Write};
        let log = self.daemon.as_ref().unwrap().stderr();
        let address = log.split("http://").nth(1).unwrap().split(['/', '\n', ' ']).next().unwrap();
        let (mut socket, mut reply) =
            (std::net::TcpStream::connect(address).unwrap(), String::new());
        write!(socket, "GET {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n")
            .unwrap();
        socket.read_to_string(&mut reply).unwrap();
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    fn status_of(&self, other: &str) -> String {
        status_in(&self.get("/api/fleet"), other)
    }

    fn set_fault(&self, is_there: bool) {
        match is_there {
            true => drop(self.sandbox.write("fault", "Connection refused")),
            false => fs::remove_file(self.sandbox.path("fault")).unwrap(),
        }
    }

    fn record(&self, message: &str) -> String {
        self.command(&format!("errors record {message}")).run().exits(0).stdout.trim().into()
    }
}

fn status_in(view: &Value, host: &str) -> String {
    let found = view["hosts"].as_array().into_iter().flatten().find(|it| it["host"] == host);
    found.and_then(|it| it["status"].as_str()).unwrap_or_default().into()
}

/// A webhook. While its folder has the file `stall`, it hangs and then refuses.
struct Chat {
    server: MockServer,
    folder: Sandbox,
}

impl Chat {
    fn start() -> Self {
        let folder = Sandbox::new();
        let (stall, taken) = (folder.path("stall"), folder.path("taken"));
        let server = MockServer::start(move |request| {
            if stall.exists() {
                sleep(Duration::from_secs(5));
                return Reply::text(503, "");
            }
            let mut file = fs::File::options().create(true).append(true).open(&taken).unwrap();
            std::io::Write::write_all(&mut file, format!("{}\n", request.body).as_bytes()).unwrap();
            Reply::json(200, json!({}))
        });
        Self { server, folder }
    }

    /// The delivered alerts about this check, as `reason: name`.
    fn alerts(&self, check_id: &str) -> Vec<String> {
        let taken = fs::read_to_string(self.folder.path("taken")).unwrap_or_default();
        let messages = taken.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let alerts = messages.flat_map(|message| message["alerts"].as_array().unwrap().clone());
        let line = |it: Value| format!("{}: {}", it["reason"], it["name"]).replace('"', "");
        alerts.filter(|it| it["check_id"] == check_id).map(line).collect()
    }

    #[track_caller]
    fn hears(&self, check_id: &str, expected: &[&str]) {
        wait_until(&format!("{expected:?} is sent"), || {
            self.alerts(check_id).len() >= expected.len()
        });
        assert_eq!(self.alerts(check_id), expected);
    }
}

struct Fleet {
    hosts: Vec<Host>,
    chat: Chat,
}

impl Fleet {
    fn start(servers: &[Nats]) -> Self {
        let url = servers.iter().map(Nats::url).collect::<Vec<_>>().join(",");
        let chat = Chat::start();
        let more = format!(
            "replicas = {}\n[[alerts.channels]]\ntype = 'webhook'\nurl = '{}/hook'",
            servers.len(),
            chat.server.url()
        );
        let mut hosts = Vec::from(["a", "b", "c"].map(|name| Host::new(name, &url, &more)));
        hosts.iter_mut().for_each(Host::start);
        let fleet = Self { hosts, chat };
        fleet.settles();
        fleet
    }

    fn running(&self) -> impl Iterator<Item = &Host> + Clone {
        self.hosts.iter().filter(|host| host.daemon.is_some())
    }

    /// Waits until the daemons that run hear each other, and agree on a leader. Returns its index.
    fn settles(&self) -> usize {
        let mut leader = None;
        wait_until("the fleet settles", || {
            let views: Vec<_> = self.running().map(|host| host.get("/api/fleet")).collect();
            let leads = |it: &Host| views.iter().all(|view| view["leader"] == it.name.as_str());
            leader = self.hosts.iter().position(|it| it.daemon.is_some() && leads(it));
            let is_well = |view: &Value| {
                view["connected"] == true
                    && self.running().all(|it| status_in(view, &it.name) == "healthy")
            };
            leader.is_some() && views.iter().all(is_well)
        });
        leader.unwrap()
    }

    fn a_fault_shows_everywhere_and_a_shared_one_is_one_alert(&self) {
        let sick = &self.hosts[0];
        sick.set_fault(true);
        wait_until("the host notices", || sick.get("/api/health")["status"] == "unhealthy");
        let noticed = Instant::now();
        self.hosts[1].set_fault(true);
        wait_until("all see it", || self.running().all(|it| it.status_of("a") == "unhealthy"));
        assert!(noticed.elapsed() < 2 * INTERVAL, "it took {:?}", noticed.elapsed());

        self.chat.hears("db", &["failing: Database on 2 hosts"]);
        for _ in 0..2 {
            assert!(!sick.command("watchdog").run().exits(0).stdout.contains("Database"));
        }
        self.hosts[..2].iter().for_each(|host| host.set_fault(false));
        self.chat.hears("db", &["failing: Database on 2 hosts", "recovered: Database on 2 hosts"]);
    }

    /// The leader dies with the alert saved and on its way to a channel that never takes it.
    fn killing_the_leader_loses_no_alert_and_it_is_silent_once(&mut self) {
        let leader = self.settles();
        let (sick, dead) = ((leader + 1) % 3, self.hosts[leader].name.clone());
        fs::remove_file(self.chat.folder.path("taken")).ok();
        let (stall, before) =
            (self.chat.folder.write("stall", ""), self.chat.server.requests().len());
        self.hosts[sick].set_fault(true);
        let is_sending = |it: &health_testkit::Request| it.body.contains("Database on");
        wait_until("it is sending", || {
            self.chat.server.requests()[before..].iter().any(is_sending)
        });
        self.hosts[leader].end(Signal::KILL);
        fs::remove_file(stall).unwrap();

        let failing = format!("failing: Database on {}", self.hosts[sick].name);
        let silence = format!("failing: Silence on {dead}");
        self.chat.hears("db", &[&failing]);
        self.chat.hears("fleet_silent", &[&silence]);
        wait_until("all see it", || self.running().all(|host| host.status_of(&dead) == "silent"));
        // Asked on the dead host, where no daemon runs.
        let view = self.hosts[leader].command("fleet --json").run().exits(2).json();
        assert_eq!(status_in(&view, &dead), "silent");

        sleep(6 * INTERVAL);
        self.hosts[sick].set_fault(false);
        self.hosts[leader].start();
        self.chat.hears("db", &[&failing, &failing.replace("failing", "recovered")]);
        self.chat.hears("fleet_silent", &[&silence, &silence.replace("failing", "recovered")]);
    }

    /// Each host writes errors before, during and after what `disturb` does in its two calls.
    fn every_entry_arrives_once(&mut self, mut disturb: impl FnMut(bool)) {
        let mut written = BTreeSet::new();
        std::thread::scope(|scope| {
            let writers: Vec<_> = (self.hosts.iter())
                .map(|host| {
                    let write = move |n| {
                        sleep(Duration::from_millis(150));
                        (host.record(&format!("job-{n}")), host.name.clone())
                    };
                    scope.spawn(move || (0..45).map(write).collect::<Vec<_>>())
                })
                .collect();
            sleep(INTERVAL);
            disturb(true);
            sleep(4 * INTERVAL);
            disturb(false);
            written.extend(writers.into_iter().flat_map(|writer| writer.join().unwrap()));
        });
        let mut found = Vec::new();
        wait_until("all entries arrive", || {
            let search = self.hosts[0].command("errors --fleet --json -n 999 --search job-").run();
            let entries: Vec<Value> = serde_json::from_str(&search.stdout).unwrap_or_default();
            let text = |value: &Value| value.as_str().unwrap().to_owned();
            found = entries.iter().map(|it| (text(&it["id"]), text(&it["host"]))).collect();
            found.len() >= written.len()
        });
        found.sort();
        assert_eq!(found, Vec::from_iter(written));
        self.settles();
    }
}

mod needs_nats {
    use super::*;

    #[test]
    #[ignore = "needs nats"]
    fn one_server_shows_faults_and_outlives_its_leader() {
        let nats = [Nats::start()];
        let mut fleet = Fleet::start(&nats);
        fleet.a_fault_shows_everywhere_and_a_shared_one_is_one_alert();
        fleet.killing_the_leader_loses_no_alert_and_it_is_silent_once();
    }

    #[test]
    #[ignore = "needs nats"]
    fn a_hosts_mute_ack_and_damping_hold_for_what_the_leader_sends() {
        let (nats, chat, other) = (Nats::start(), Chat::start(), Chat::start());
        let channels = format!(
            "[alerts]\nrepeat = '6s'\nchannels = [{{ type = 'webhook', url = '{}' }},\n\
             {{ type = 'webhook', url = '{}', checks = ['mcp:*'] }}]",
            chat.server.url(),
            other.server.url()
        );
        let mut leader = Host::new("a", &nats.url(), &channels);
        let mut host = Host::new("b", &nats.url(), "[alerts]\nrepeat = '6s'");
        leader.start();
        host.start();
        wait_until("it leads", || leader.get("/api/fleet")["leader"] == "a");

        host.command("mute * --for 1h").run().exits(0);
        host.set_fault(true);
        wait_until("the failure shows", || leader.status_of("b") == "unhealthy");
        sleep(INTERVAL * 5);
        chat.hears("db", &[]);
        host.command("ack db").run().exits(0);
        host.command("unmute *").run().exits(0);
        let cycle = ["failing: Database on b", "recovered: Database on b"];
        chat.hears("db", &cycle[..1]);
        sleep(INTERVAL * 8);
        host.set_fault(false);
        chat.hears("db", &cycle);

        for is_there in [true, false, true, false, true, false] {
            host.set_fault(is_there);
            let status = if is_there { "unhealthy" } else { "healthy" };
            wait_until(status, || leader.status_of("b") == status);
            sleep(INTERVAL);
        }
        let last = || chat.server.requests().pop().unwrap().json()["alerts"][0].take();
        wait_until("it is said to flap", || last()["flapping"] == true);

        assert!(host.command("mute fleet_s* --for 1h").run().stdout.contains(": fleet_silent"));
        sleep(INTERVAL * 2);
        host.end(Signal::KILL);
        wait_until("it is silent", || leader.status_of("b") == "silent");
        sleep(INTERVAL * 4);
        chat.hears("fleet_silent", &[]);
        assert!(last()["flapping"] == true && other.server.requests().is_empty(), "{}", last());
    }

    #[test]
    #[ignore = "needs nats"]
    fn one_server_is_stopped_and_restarted_while_errors_are_written() {
        let mut nats = [Nats::start()];
        let mut fleet = Fleet::start(&nats);
        fleet.every_entry_arrives_once(|down| {
            if down { nats[0].stop(Signal::INT) } else { nats[0].restart() }
        });
        sleep(6 * INTERVAL);
        assert_eq!(fleet.chat.alerts("fleet_silent"), [""; 0]);
        assert!(
            fleet.chat.alerts("fleet_connection").contains(&"failing: Fleet Connection".into())
        );
    }

    #[test]
    #[ignore = "needs nats"]
    fn a_frozen_server_is_nobodys_silence_and_a_thawed_leader_repeats_nothing() {
        let nats = [Nats::start()];
        let fleet = Fleet::start(&nats);
        nats[0].signal(Signal::STOP);
        sleep(6 * INTERVAL);
        let view = fleet.hosts[0].get("/api/fleet");
        nats[0].signal(Signal::CONT);
        assert!(view["connected"] == false && status_in(&view, "b") != "silent", "{view}");

        let leader = &fleet.hosts[fleet.settles()];
        let silence = format!("failing: Silence on {}", leader.name);
        leader.daemon.as_ref().unwrap().signal(Signal::STOP);
        fleet.chat.hears("fleet_silent", &[&silence]);
        leader.daemon.as_ref().unwrap().signal(Signal::CONT);
        fleet.settles();
        fleet.chat.hears("fleet_silent", &[&silence, &silence.replace("failing", "recovered")]);
    }

    #[test]
    #[ignore = "needs nats"]
    fn a_cluster_loses_the_node_that_leads_the_error_stream() {
        let mut nats = Nats::cluster();
        let mut fleet = Fleet::start(&nats);
        fleet.hosts[0].record("first");
        let search = || fleet.hosts[0].command("errors --fleet").run().stdout;
        wait_until("the stream is there", || search().contains("first"));
        let leads = |node: &Nats| {
            node.log().contains("new stream leader for '$G > agent-health-prod-errors'")
        };
        let node = nats.iter_mut().find(|node| leads(node)).unwrap();
        fleet.every_entry_arrives_once(|down| {
            if down {
                node.stop(Signal::KILL);
            }
        });
        assert_eq!(fleet.chat.alerts("fleet_silent"), [""; 0]);
        // One consumer in three is put on the dead node.
        (0..8).for_each(|_| drop(fleet.hosts[0].command("fleet").run().exits(0)));
        fleet.a_fault_shows_everywhere_and_a_shared_one_is_one_alert();
        fleet.killing_the_leader_loses_no_alert_and_it_is_silent_once();
    }

    #[test]
    #[ignore = "needs nats"]
    fn the_commands_show_stop_and_retire_a_host_and_keep_the_token_in() {
        let nats = Nats::with(&format!("jetstream {{}}\nauthorization {{ token: \"{TOKEN}\" }}"));
        let [mut a, mut b] =
            ["a", "web-1.eu"].map(|name| Host::new(name, &nats.url(), "token_env = 'NATS_TOKEN'"));
        assert!(
            a.command("fleet").run().exits(3).stderr.contains("a host runs `agent-health serve`")
        );
        b.sandbox.write("fault", format!("Refused \x1b[2J{TOKEN}"));
        [&mut a, &mut b].into_iter().for_each(Host::start);
        wait_until("it shows", || {
            a.status_of("web-1.eu") == "unhealthy" && a.status_of("a") == "healthy"
        });
        let shown = a.command("fleet").run().exits(2).stdout;
        let steady = |line: &str| {
            line.split(" check")
                .next()
                .unwrap()
                .trim_end_matches(char::is_numeric)
                .trim_end()
                .to_owned()
        };
        insta::assert_snapshot!("text", shown.lines().map(steady).collect::<Vec<_>>().join("\n"));

        let follower = a.command("errors --fleet --follow --search leaked").start();
        let id = b.record(&format!("leaked={TOKEN}"));
        wait_until("it is followed", || follower.stdout().contains(&format!("({id} on web-1.eu)")));
        assert!(!follower.stdout().contains(TOKEN));
        let groups = a.command("errors --fleet --group --search leaked").run().exits(0).stdout;
        assert!(
            groups.contains(", 1 time since") && groups.contains("last on web-1.eu)"),
            "{groups}"
        );

        assert!(
            a.command("fleet retire web-1.eu").run().exits(3).stderr.contains("still reporting")
        );
        b.set_fault(false);
        b.daemon.as_ref().unwrap().signal(Signal::HUP);
        wait_until("it reloads", || b.daemon.as_ref().unwrap().stderr().contains("reloaded"));
        wait_until("it is back", || a.status_of("web-1.eu") == "healthy");
        assert!(!b.daemon.as_ref().unwrap().stderr().contains("event: connected"));
        b.end(Signal::TERM);
        assert_eq!(
            status_in(&b.command("fleet --json").run().exits(0).json(), "web-1.eu"),
            "stopped"
        );
        a.command("fleet retire web-1.eu").run().exits(0);
        wait_until("it is gone", || a.status_of("web-1.eu").is_empty());

        a.command("doctor --section fleet").run().exits(0);
        let unset = a.command("doctor --section fleet").env_remove("NATS_TOKEN").run().exits(1);
        assert!(unset.stdout.contains("NATS_TOKEN is not set"), "{unset:?}");
    }
}

#[test]
fn without_a_server_or_a_fleet_the_commands_say_so() {
    let mut host = Host::new("a", &format!("nats://127.0.0.1:{}", health_testkit::free_port()), "");
    for command in ["fleet", "errors --fleet"] {
        let said = host.command(command).run().exits(3).stderr;
        assert!(said.contains("NATS cannot be reached") && said.contains("Fix: Start"), "{said}");
    }
    host.command("doctor --offline").run().exits(0);
    host.command("doctor").run().exits(1);

    host.sandbox.settings("");
    assert!(host.command("fleet").run().exits(3).stderr.contains("no [fleet]"));
    host.start();
    assert!(host.get("/api/fleet").get("hosts").is_none());
}
