//! The daemon's OTLP receiver: spans a second and memory beside the OpenTelemetry Collector, and
//! memory under traces that never end.
//!
//! The Collector is not among the pinned tools, so it is taken from `PATH` if it is there. Rotel, a
//! collector written in Rust, is always measured. Both drop what they receive.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use health_testkit::{Run, Running, Sandbox, free_port, wait_until};
use serde_json::Value;

use super::{
    harness::{Bench, Figure, Goal, in_turns},
    traces_load::{Export, TOKENS_OF_A_SPAN},
};
use crate::{memory, shell::read};

/// Each is one member, with one connection.
const SENDERS: usize = 4;
/// With ten spans each, that is close to an exporter's usual batch of 512.
const TRACES_IN_AN_EXPORT: usize = 50;
const ROUND: Duration = Duration::from_secs(2);
const OPEN_TRACES: usize = 1_000_000;
const OPEN_TRACES_MIB: f64 = 64.0;
const COLLECTOR: &str = "OpenTelemetry Collector";

const COLLECTOR_SETTINGS: &str = "
receivers: {otlp: {protocols: {http: {endpoint: 'ADDRESS'}}}}
exporters: {nop: {}}
service:
  telemetry: {metrics: {level: none}}
  pipelines: {traces: {receivers: [otlp], exporters: [nop]}}
";

struct Receiver {
    process: Running,
    address: String,
    sandbox: Sandbox,
}

impl Receiver {
    fn start(command: impl FnOnce(&Sandbox, &str) -> Result<Command>) -> Result<Self> {
        let (sandbox, address) = (Sandbox::new(), format!("127.0.0.1:{}", free_port()));
        let mut process = command(&sandbox, &address)?.start();
        wait_until("it listens", || TcpStream::connect(&address).is_ok() || process.has_ended());
        ensure!(!process.has_ended(), "a receiver did not start: {}", process.stderr());
        Ok(Self { process, address, sandbox })
    }

    fn ours(bench: &Bench) -> Result<Self> {
        Self::start(|sandbox, address| {
            let mut command = sandbox.command(bench.binary()?);
            command.args(["serve", "--listen", address]);
            Ok(command)
        })
    }

    fn collector() -> Result<Option<Self>> {
        let Ok(program) = which::which("otelcol") else { return Ok(None) };
        let command = |sandbox: &Sandbox, address: &str| {
            let settings =
                sandbox.write("otelcol.yaml", COLLECTOR_SETTINGS.replace("ADDRESS", address));
            let mut command = sandbox.command(program);
            command.arg("--config").arg(settings);
            Ok(command)
        };
        Self::start(command).map(Some)
    }

    fn rotel(bench: &Bench) -> Result<Self> {
        const FIND: &str = "import rotel; print(rotel.__path__[0] + '/rotel-agent')";
        Self::start(|sandbox, address| {
            let program = read(sandbox.command(bench.tool("rotel", "python")?).args(["-c", FIND]))?;
            let mut command = sandbox.command(program.trim());
            command.args(["start", "--exporter", "blackhole", "--otlp-http-endpoint", address]);
            command.args(["--otlp-grpc-endpoint", &format!("127.0.0.1:{}", free_port())]);
            Ok(command)
        })
    }

    /// Sends whole traces for one round. Returns how many spans, and their number a second.
    fn load(&self, senders: usize) -> Result<(usize, f64)> {
        // Made before the clock starts, since that takes a good part of a round.
        let export = |member| Export::whole_traces(&format!("m{member}"), TRACES_IN_AN_EXPORT);
        let exports: Vec<_> = (0..senders).map(export).collect();
        let began = Instant::now();
        let send = |mut export: Export| {
            let (mut connection, mut spans) = (Connection::to(&self.address)?, 0);
            while began.elapsed() < ROUND {
                let reply = connection.post(export.with_new_ids())?;
                ensure!(
                    reply.len() <= 2,
                    "spans were rejected: {}",
                    String::from_utf8_lossy(&reply)
                );
                spans += export.spans();
            }
            Ok(spans)
        };
        let spans: Result<usize> = thread::scope(|scope| {
            let threads: Vec<_> =
                exports.into_iter().map(|it| scope.spawn(move || send(it))).collect();
            threads.into_iter().map(|it| it.join().map_err(|_| anyhow!("a sender panicked"))?).sum()
        });
        spans.map(|spans| (spans, spans as f64 / began.elapsed().as_secs_f64()))
    }

    fn peak_mib(&self) -> Result<f64> {
        memory::mib(self.process.id(), "VmHWM")
    }

    fn tokens(&self, bench: &Bench) -> Result<u64> {
        let teams = read(self.sandbox.command(bench.binary()?).args(["team", "--json"]))?;
        let teams: Value = serde_json::from_str(&teams)?;
        let members = teams[0]["members"].as_array().context("the daemon has no members")?;
        Ok(members.iter().filter_map(|member| member["tokens"]["total"].as_u64()).sum())
    }
}

struct Connection(BufReader<TcpStream>);

impl Connection {
    fn to(address: &str) -> Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::new(stream)))
    }

    /// Returns the body of the reply, which must be a 200.
    fn post(&mut self, body: &[u8]) -> Result<Vec<u8>> {
        let head = format!(
            "POST /v1/traces HTTP/1.1\r\nHost: localhost\r\n\
             Content-Type: application/x-protobuf\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        self.0.get_mut().write_all(head.as_bytes())?;
        self.0.get_mut().write_all(body)?;
        let mut head = String::new();
        while self.0.read_line(&mut head)? > "\r\n".len() {}
        ensure!(head.starts_with("HTTP/1.1 200"), "the reply was {head:?}");
        let head = head.to_lowercase();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length:"));
        let mut reply = vec![0; length.context("the reply has no length")?.trim().parse()?];
        self.0.read_exact(&mut reply)?;
        Ok(reply)
    }
}

/// The rate and the peak memory of a fresh daemon beside a peer.
fn beside(
    bench: &Bench,
    peer: &'static str,
    theirs: &Receiver,
    goals: [Goal; 2],
) -> Result<[Figure; 2]> {
    let (ours, senders, mut sent) = (Receiver::ours(bench)?, SENDERS * bench.scale, 0);
    let our_rate = || ours.load(senders).inspect(|(spans, _)| sent += *spans as u64).map(|it| it.1);
    let rates = in_turns(5, our_rate, || Ok(theirs.load(senders)?.1))?;
    let counted = ours.tokens(bench)?;
    ensure!(
        counted == sent * TOKENS_OF_A_SPAN,
        "{sent} spans were sent, and {counted} tokens counted"
    );

    let peaks = (ours.peak_mib()?, theirs.peak_mib()?);
    let (spans, memory) =
        (format!("Spans from {senders} agents"), "Peak memory under that load".into());
    Ok([
        Figure { what: spans, unit: "a second", peer, values: rates, goal: goals[0] },
        Figure { what: memory, unit: "MiB", peer, values: peaks, goal: goals[1] },
    ])
}

fn traces_that_never_end(bench: &Bench) -> Result<Figure> {
    const IN_AN_EXPORT: usize = 1_000;
    let (ours, traces) = (Receiver::ours(bench)?, OPEN_TRACES * bench.scale);
    let mut connection = Connection::to(&ours.address)?;
    for member in 0..10 {
        let mut export = Export::open_traces(&format!("m{member}"), IN_AN_EXPORT);
        for _ in 0..traces / IN_AN_EXPORT / 10 {
            connection.post(export.with_new_ids())?;
        }
    }
    Ok(Figure {
        what: format!("Peak memory under {traces} traces that never end"),
        unit: "MiB",
        peer: "limit",
        values: (ours.peak_mib()?, OPEN_TRACES_MIB),
        goal: Goal::Under,
    })
}

pub(super) fn run(bench: &Bench) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    match Receiver::collector()? {
        Some(collector) => {
            let goals = [Goal::TimesMore(2.0), Goal::AtMostTimes(0.5)];
            figures.extend(beside(bench, COLLECTOR, &collector, goals)?);
        }
        None => println!(
            "| Spans a second, and peak memory | | {COLLECTOR}: no `otelcol` on PATH | | \
             ≥ 2× more, ≤ 0.5× | NOT RUN |"
        ),
    }
    // The goal is set against the Collector. Beside this peer, the aim is only to match it.
    let goals = [Goal::TimesMore(1.0), Goal::AtMostTimes(1.0)];
    figures.extend(beside(bench, "Rotel", &Receiver::rotel(bench)?, goals)?);
    figures.push(traces_that_never_end(bench)?);
    Ok(figures)
}
