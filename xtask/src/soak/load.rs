//! Steady load on the daemon, under which its memory and descriptors must stay flat.

use std::{
    collections::VecDeque,
    fs,
    net::TcpStream,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use health_testkit::Run;
use serde_json::json;
use tungstenite::WebSocket;

use super::{
    Soak,
    daemon::{Api, Daemon},
    must_notice,
    nats::Nats,
    receiver::Receiver,
    rig::{Rig, scripted_entry},
};
use crate::memory;

const TICK: Duration = Duration::from_millis(100);
const MEMBERS: usize = 200;
const BEATS_PER_TICK: usize = 5;
const OPEN_SOCKETS: usize = 10;
/// Those of one round, with room to spare.
const MAX_CHILDREN: usize = 12;
const READS: [&str; 6] = [
    "/metrics",
    "/api/teams",
    "/api/health/history",
    "/api/health/errors?search=step",
    "/api/health/checks",
    "/api/health/prompt",
];

#[derive(Clone, Copy)]
struct Sample {
    mib: f64,
    descriptors: usize,
}

impl Sample {
    fn of(pid: u32) -> Result<Self> {
        let mib = memory::mib(pid, "RssAnon").context("the daemon is gone")?;
        Ok(Self { mib, descriptors: fs::read_dir(format!("/proc/{pid}/fd"))?.count() })
    }

    /// Work in progress comes and goes. A leak lifts the floor.
    fn floor(samples: &[Self]) -> Self {
        Self {
            mib: samples.iter().map(|it| it.mib).fold(f64::INFINITY, f64::min),
            descriptors: samples.iter().map(|it| it.descriptors).min().unwrap_or(0),
        }
    }

    fn is_level_with(self, early: Self, slack: Self) -> Result<()> {
        let (before, after) = (early.descriptors, self.descriptors);
        ensure!(after <= before + slack.descriptors, "descriptors rose from {before} to {after}");
        let (before, after) = (early.mib, self.mib);
        ensure!(after <= before + slack.mib, "memory rose from {before:.1} to {after:.1} MiB");
        Ok(())
    }
}

pub(super) fn steady(soak: &Soak) -> Result<String> {
    let (rig, receiver) = (Rig::new(soak), Receiver::start());
    rig.servers(json!({ "works": scripted_entry("paged"), "crashes": scripted_entry("orphans") }));
    let command = "[[checks]]\nid = 'command'\ncommand = ['true']";
    let (nats, channel) = (Nats::start(&rig, "fleet-token")?, receiver.channel(1));
    let (fleet, service) = (&nats.settings, receiver.check("service", "/service"));
    rig.settings(&format!("interval = 5\n{fleet}{channel}{service}{command}"));
    let daemon = Daemon::start(&rig)?;
    let (pid, ticks) = (daemon.process.id(), soak.size(80, 6_000));

    let (start, mut sockets, mut samples) = (Instant::now(), VecDeque::new(), Vec::new());
    for tick in 0..ticks {
        ensure!(Instant::now() < soak.deadline, "the daemon does not keep up");
        receiver.world().is_down = tick / 100 % 2 == 1;
        work(&daemon.api, tick, &mut sockets)?;
        sleep((start + TICK * (tick as u32 + 1)).saturating_duration_since(Instant::now()));
        samples.push(Sample::of(pid)?);
    }
    // The first quarter is for warming up.
    let early = Sample::floor(&samples[ticks / 4..ticks / 2]);
    let late = Sample::floor(&samples[ticks * 3 / 4..]);
    // In a few seconds on a busy machine, one round of probes can fill a whole quarter.
    let slack =
        soak.size(Sample { mib: 8.0, descriptors: 30 }, Sample { mib: 2.0, descriptors: 2 });
    late.is_level_with(early, slack)?;
    let (core, probes) = (cpu_seconds(pid)? / start.elapsed().as_secs_f64(), rig.started().len());
    ensure!(probes > 0, "no probe ran");
    let children = rig.sandbox.command("pgrep").args(["-P", &pid.to_string()]).run().stdout;
    ensure!(children.lines().count() <= MAX_CHILDREN, "ended children are not reaped");

    let held = (0..100).map(|_| daemon.api.socket()).collect::<Result<Vec<_>>>()?;
    must_notice("100 more descriptors", Sample::of(pid)?.is_level_with(early, slack))?;
    must_notice(
        "9 MiB more",
        Sample { mib: early.mib + 9.0, ..early }.is_level_with(early, slack),
    )?;
    drop(held);
    daemon.stop(&rig)?;
    rig.no_process_is_left()?;
    Ok(format!(
        "{} beats, {ticks} errors, {ticks} WebSockets, {probes} probed processes, {} alerts, on \
         {:.0}% of a core; {:.1} to {:.1} MiB; {} to {} descriptors",
        ticks * (BEATS_PER_TICK + 1),
        receiver.world().alerts.len(),
        core * 100.0,
        early.mib,
        late.mib,
        early.descriptors,
        late.descriptors,
    ))
}

fn work(api: &Api, tick: usize, sockets: &mut VecDeque<WebSocket<TcpStream>>) -> Result<()> {
    for beat in 0..BEATS_PER_TICK {
        api.beat(&format!("m{}", (tick * BEATS_PER_TICK + beat) % MEMBERS))?;
    }
    api.beat(&format!("guest{tick}"))?;
    if let Some(earlier) = tick.checked_sub(5) {
        api.call(&format!("DELETE /api/teams/crew/members/guest{earlier}"), "")?;
    }
    let traceback = "  File \"agent.py\", line 1, in step\n".repeat(60);
    api.record(&json!({ "message": format!("step {tick} failed"), "traceback": traceback }))?;
    if tick.is_multiple_of(3) {
        api.get(READS[tick / 3 % READS.len()])?;
    }

    let mut socket = api.socket()?;
    socket.read()?;
    let action = if tick.is_multiple_of(30) { "run_health_check" } else { "get_health" };
    socket.send(json!({ "action": action }).to_string().into())?;
    sockets.push_back(socket);
    if sockets.len() > OPEN_SOCKETS
        && let Some(mut oldest) = sockets.pop_front()
        // The others hang up without a word.
        && tick.is_multiple_of(2)
    {
        oldest.close(None)?;
    }
    Ok(())
}

fn cpu_seconds(pid: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    // User and system time, in hundredths of a second.
    let times = stat.split(' ').skip(13).take(2).filter_map(|field| field.parse::<f64>().ok());
    Ok(times.sum::<f64>() / 100.0)
}
