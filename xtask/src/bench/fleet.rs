//! One real daemon that observes and leads a fleet of simulated hosts, on a real `nats-server`.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use health_testkit::{MockServer, Nats, Reply, Run, Sandbox, wait_until};
use serde_json::{Value, json};

use super::harness::{Bench, Figure, Goal, wall_ms};
use crate::memory;

const HOSTS: usize = 1_000;
/// One host in this many has a failing check.
const SICK: usize = 20;
const INTERVAL: Duration = Duration::from_secs(10);
/// Longer than it takes for a host to be silent, so that an observer that lags is found out.
const ROUNDS: u32 = 4;
const SLICES: usize = 1_000;

pub(super) fn run(bench: &Bench) -> Result<Vec<Figure>> {
    let (binary, hosts) = (bench.binary()?, HOSTS * bench.scale);
    bench.tool("nats", "nats-server")?;
    let (nats, sandbox) = (Nats::start(), Sandbox::new());
    let chat = MockServer::start(|_| Reply::json(200, json!({})));
    sandbox.settings(format!(
        "[fleet]\nurl = '{}'\nname = 'bench'\n[[alerts.channels]]\ntype = 'webhook'\nurl = '{}'",
        nats.url(),
        chat.url()
    ));
    let daemon = sandbox.command(&binary).args(["serve", "--listen", "127.0.0.1:0"]).start();
    let fleet = || {
        let mut command = sandbox.command(&binary);
        command.args(["fleet", "--json"]);
        command
    };
    wait_until("the daemon leads", || fleet().run().stdout.contains("\"leader\": \""));
    // Pages of the binary come and go with the page cache, so growth is counted without them.
    let alone = memory::mib(daemon.id(), "RssAnon")?;

    let mut wire = Wire::connect(&nats)?;
    wire.round(hosts)?;
    let cpu = || anyhow::Ok((cpu_seconds(daemon.id())?, cpu_seconds(nats.id())?));
    let (start, before) = (Instant::now(), cpu()?);
    (0..ROUNDS).try_for_each(|_| wire.round(hosts))?;
    let (after, percent) = (cpu()?, 100.0 / start.elapsed().as_secs_f64());
    let resident = memory::mib(daemon.id(), "VmRSS")?;
    let added = memory::mib(daemon.id(), "RssAnon")? - alone;
    let listing = wall_ms(&mut fleet(), 2)?;

    let shown = fleet().run().json()["hosts"].as_array().map_or(0, Vec::len);
    ensure!(shown == hosts + 1, "the fleet has {shown} hosts");
    let told: Vec<Value> = chat.requests().iter().map(|it| it.json()["alerts"].clone()).collect();
    let is_one =
        matches!(&told[..], [it] if it[0]["name"] == format!("LLM on {} hosts", hosts / SICK));
    ensure!(is_one, "one alert was due, but these were sent: {told:?}");

    let scale = bench.scale as f64;
    let limited = |what: &str, unit, value, limit| Figure {
        what: format!("{what}, {hosts} hosts"),
        unit,
        peer: "limit",
        values: (value, limit),
        goal: Goal::Under,
    };
    Ok(vec![
        Figure {
            what: format!("CPU of an observer, {hosts} hosts"),
            unit: "% of a core",
            peer: "nats-server",
            values: ((after.0 - before.0) * percent, (after.1 - before.1) * percent),
            goal: Goal::AtMostTimes(1.0),
        },
        limited("Memory of an observer", "MiB", resident, 20.0 + 5.0 * scale),
        limited("Of that, added by the hosts", "MiB", added, 5.0 * scale),
        limited("`agent-health fleet`", "ms", listing, 250.0 * scale),
    ])
}

/// A NATS connection that only publishes.
struct Wire(TcpStream);

impl Wire {
    fn connect(nats: &Nats) -> Result<Self> {
        let mut socket = TcpStream::connect(nats.url().trim_start_matches("nats://"))?;
        BufReader::new(&socket).read_line(&mut String::new())?;
        socket.write_all(b"CONNECT {\"verbose\":false}\r\n")?;
        Ok(Self(socket))
    }

    /// One report of each host, spread over one interval.
    fn round(&mut self, hosts: usize) -> Result<()> {
        let start = Instant::now();
        for slice in 0..SLICES {
            for host in (slice..hosts).step_by(SLICES) {
                let report = report(host).to_string();
                let subject = format!("$KV.agent-health-bench.host.worker-{host}");
                self.0.write_all(
                    format!("PUB {subject} {}\r\n{report}\r\n", report.len()).as_bytes(),
                )?;
            }
            let due = INTERVAL.mul_f64((slice + 1) as f64 / SLICES as f64);
            sleep(due.saturating_sub(start.elapsed()));
        }
        // Unasked, so that the server does not take the connection for dead.
        Ok(self.0.write_all(b"PONG\r\n")?)
    }
}

fn report(host: usize) -> Value {
    let (time, sick) = ("2026-03-15T10:30:00+00:00", usize::from(host.is_multiple_of(SICK)));
    let issue = json!({
        "check_id": "llm_reachable", "name": "LLM", "category": "connectivity",
        "status": "critical", "timestamp": time,
        "message": "The provider at http://10.0.0.7:4000/v1 refused the key (HTTP 401)",
        "fix_hint": "Put a valid key in PROXY_KEY, then run: agent-health doctor",
    });
    json!({ "version": 1, "data": {
        "instance": format!("{host:016x}"), "release": "0.1.0", "interval_ms": INTERVAL.as_millis(),
        "issue_count": sick, "open": vec!["llm_reachable"; sick],
        "summary": {
            "status": (["healthy", "unhealthy"][sick]), "check_count": 14,
            "issues": vec![issue; sick], "last_check": time,
        },
    }})
}

/// User and system time, which Linux counts in hundredths of a second.
fn cpu_seconds(pid: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(fields.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
}
