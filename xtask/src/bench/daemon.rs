//! The daemon under wrk: heartbeats and memory beside the Prometheus Pushgateway, and the summary
//! while probes hang.

use std::{net::TcpStream, process::Command, thread::sleep, time::Duration};

use anyhow::{Context, Result, ensure};
use health_testkit::{Run, Running, Sandbox, free_port, wait_until};

use super::harness::{Bench, Figure, Goal, in_turns};
use crate::{memory, shell::read};

const MEMBERS: usize = 1_000;
const HANGING_PROBES: usize = 20;
const PEER: &str = "pushgateway";

/// Posts the body `args[3]` to the path `args[1]`, for each of `args[2]` members in turn.
const BEATS: &str = r#"
local requests, turn = {}, 0
function init(args)
  for member = 1, tonumber(args[2]) do
    requests[member] = wrk.format("POST", args[1]:format(member), nil, args[3])
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
"#;

struct Service {
    process: Running,
    url: String,
    sandbox: Sandbox,
}

impl Service {
    /// Runs a command whose last flag takes the address.
    fn start(mut command: Command, sandbox: Sandbox) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let process = command.arg(&address).start();
        wait_until("it listens", || TcpStream::connect(&address).is_ok());
        Self { process, url: format!("http://{address}"), sandbox }
    }

    /// With an app to check, and this many probes that never end.
    fn ours(bench: &Bench, hanging: usize) -> Result<Self> {
        let sandbox = Sandbox::new();
        sandbox.write(".pocketpaw/config.json", "{}");
        let probe =
            |n| format!("[[checks]]\nid = 'p{n}'\ncommand = ['sleep', '600']\ntimeout = 600\n");
        sandbox.settings((0..hanging).map(probe).collect::<String>());
        let mut command = sandbox.command(bench.binary()?);
        command.args(["serve", "--listen"]);
        Ok(Self::start(command, sandbox))
    }

    fn peer(bench: &Bench) -> Result<Self> {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(bench.tool("pushgateway", "prometheus-pushgateway")?);
        // Debian's build would otherwise keep its metrics under /var/lib.
        command.args(["--persistence.file=", "--push.disable-consistency-check"]);
        command.arg("--web.listen-address");
        Ok(Self::start(command, sandbox))
    }

    /// Requests a second, none of which may fail.
    fn rate(&self, bench: &Bench, args: &[&str]) -> Result<f64> {
        let mut wrk = self.sandbox.command(bench.tool("wrk", "wrk")?);
        let report =
            read(wrk.args(["--threads=1", "--connections=64", "--duration=3s"]).args(args))?;
        ensure!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "{report}");
        let rate = report.lines().find_map(|line| line.strip_prefix("Requests/sec:"));
        Ok(rate.context("wrk printed no rate")?.trim().parse()?)
    }

    fn beat_rate(&self, bench: &Bench, path: &str, body: &str) -> Result<f64> {
        let script = self.sandbox.write("beats.lua", BEATS).display().to_string();
        let members = (MEMBERS * bench.scale).to_string();
        self.rate(bench, &["--script", &script, &self.url, "--", path, &members, body])
    }

    fn summary_rate(&self, bench: &Bench) -> Result<f64> {
        self.rate(bench, &[&format!("{}/api/health", self.url)])
    }
}

pub(super) fn run(bench: &Bench) -> Result<Vec<Figure>> {
    let (members, probes) = (MEMBERS * bench.scale, HANGING_PROBES * bench.scale);
    let (ours, peer) = (Service::ours(bench, 0)?, Service::peer(bench)?);
    let memory = |what: String, figure| {
        let of = |service: &Service| memory::mib(service.process.id(), figure);
        let values = (of(&ours)?, of(&peer)?);
        anyhow::Ok(Figure { what, unit: "MiB", peer: PEER, values, goal: Goal::AtMostTimes(1.0) })
    };
    // Past the first round and its second try.
    sleep(Duration::from_secs(5));
    let idle = memory("Memory of the idle daemon".into(), "VmRSS")?;
    let idle_own = memory("Of that, not mapped from files".into(), "RssAnon")?;

    let hung = Service::ours(bench, probes)?;
    let summary = Figure {
        what: format!("GET /api/health while {probes} probes hang"),
        unit: "a second",
        peer: "with none",
        values: in_turns(9, || hung.summary_rate(bench), || ours.summary_rate(bench))?,
        goal: Goal::TimesMore(0.8),
    };
    drop(hung);

    let beat = r#"{"progress": true, "activity": "working"}"#;
    let beats = Figure {
        what: format!("Heartbeats from {members} members"),
        unit: "a second",
        peer: PEER,
        values: in_turns(
            5,
            || ours.beat_rate(bench, "/api/teams/crew/members/m%d/heartbeat", beat),
            || peer.beat_rate(bench, "/metrics/job/crew/instance/m%d", "progress 1\n"),
        )?,
        goal: Goal::TimesMore(2.0),
    };
    Ok(vec![
        beats,
        summary,
        idle,
        idle_own,
        memory(format!("Memory after that load, with {members} members"), "VmRSS")?,
    ])
}
