//! The wall clock jumps, either way, under the daemon and between runs of the watchdog.

use std::fs;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use serde_json::Value;

use super::{Soak, commands::said, daemon::Daemon, must_notice, receiver::Receiver, rig::Rig};
use crate::{
    shell::{command, read},
    tools::Tool,
};

pub(super) fn jumps(soak: &Soak) -> Result<String> {
    under_the_daemon(soak)?;
    between_watchdog_runs(soak)?;
    Ok("rounds and alerts go on and no false alarm is raised, over 7 jumps of hours to a year"
        .into())
}

/// A rig whose commands take the time of day from a file. Their monotonic clock is the real one.
pub(super) fn rig_with_clock(soak: &Soak) -> Result<Rig<'_>> {
    let faketime = Tool::installed("faketime")?.join("bin/faketime");
    let library = read(command(faketime).args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]))?;
    let mut rig = Rig::new(soak);
    rig.set_var("LD_PRELOAD", library.trim());
    rig.set_var("FAKETIME_TIMESTAMP_FILE", rig.sandbox.path("clock").to_string_lossy());
    for flag in ["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"] {
        rig.set_var(flag, "1");
    }
    set_clock(&rig, 0)?;
    Ok(rig)
}

pub(super) fn set_clock(rig: &Rig, hours: i64) -> Result<()> {
    let draft = rig.sandbox.write("clock.new", format!("{hours:+}h\n"));
    Ok(fs::rename(draft, rig.sandbox.path("clock"))?)
}

/// The summary is of a round that ran with the clock this far off.
fn is_dated(summary: &str, hours: i64) -> Result<()> {
    let summary: Value = serde_json::from_str(summary)?;
    let last: DateTime<Utc> = summary["last_check"].as_str().context("no last_check")?.parse()?;
    let off = (last - Utc::now()).num_minutes();
    ensure!((off - hours * 60).abs() < 30, "the last round is dated {last}");
    Ok(())
}

fn under_the_daemon(soak: &Soak) -> Result<()> {
    let (rig, receiver) = (rig_with_clock(soak)?, Receiver::start());
    rig.settings(&(receiver.watched_service(1) + "[monitor]\ncheck_interval = 0.2"));
    let daemon = Daemon::start(&rig)?;
    let steps = [(72, "service failing"), (-72, "service recovered"), (8_760, "service failing")];
    for (hours, alert) in steps {
        daemon.api.beat("a")?;
        let before = receiver.received(alert);
        must_notice("a clock that stayed", is_dated(&daemon.api.get("/api/health")?, hours))?;
        set_clock(&rig, hours)?;
        let has_run = || Ok(is_dated(&daemon.api.get("/api/health")?, hours).is_ok());
        rig.wait_for("a round runs after the jump", has_run)?;
        receiver.world().is_down = alert.ends_with("failing");
        rig.wait_for(alert, || Ok(receiver.received(alert) > before))?;
        let team: Value = serde_json::from_str(&daemon.api.get("/api/teams/crew")?)?;
        ensure!(team["members"][0]["state"] == "healthy", "a jump harmed a member: {team}");
    }
    daemon.stop(&rig)?;
    let alerts = receiver.world().alerts.clone();
    let is_true = |alert: &String| steps.iter().any(|(_, expected)| alert == expected);
    ensure!(alerts.iter().all(is_true), "there were false alarms: {alerts:?}");
    Ok(())
}

fn between_watchdog_runs(soak: &Soak) -> Result<()> {
    let (rig, receiver) = (rig_with_clock(soak)?, Receiver::start());
    rig.settings(&receiver.watched_service(2));
    let steps = [
        (0, true, None),
        (-72, true, Some("service failing")),
        (-72, true, None),
        (-70, true, Some("service reminder")),
        (8_760, true, Some("service reminder")),
        (0, false, Some("service recovered")),
    ];
    for (hours, is_down, alert) in steps {
        set_clock(&rig, hours)?;
        if !is_down {
            let status = said(&rig.run("status")?);
            ensure!(status.contains("in the future"), "a report from the future passes: {status}");
        }
        receiver.world().is_down = is_down;
        rig.run("watchdog")?;
        is_dated(&rig.run("status --json")?.stdout, hours)?;
        let alerts = std::mem::take(&mut receiver.world().alerts);
        ensure!(alerts == alert.as_slice(), "at {hours:+}h came {alerts:?}, not {alert:?}");
    }
    Ok(())
}
