//! The wall clock jumps between one write and the next.

use anyhow::{Result, ensure};
use health_testkit::{Run, Signal};

use super::{
    configs::{Configs, EDITORS},
    receipts::{Receipts, list, state_of_job},
};
use crate::soak::{
    Soak,
    clock::{rig_with_clock, set_clock},
    daemon::Daemon,
    none_of,
    rig::Rig,
};

const YEAR: i64 = 8_760;

pub(in crate::soak) fn jumps(soak: &Soak) -> Result<String> {
    let (rig, mut receipts) = (rig_with_clock(soak)?, Receipts::default());
    rig.settings("");
    let daemon = Daemon::start(&rig)?;
    let mut kept = String::new();
    for hours in [0, 72, -72, 1, 0] {
        set_clock(&rig, hours)?;
        let name = receipts.new_name();
        receipts.run_job(&rig, &name, &mut |run| rig.finish(run))?;
        ensure!(receipts.run_mute(&rig, &mut |run| rig.finish(run))?.code == Some(0), "no mute");
        ensure!(receipts.send_each(&daemon.api) == 3, "at {hours:+}h a write was refused");
        kept = receipts.all_are_kept(&rig)?;
    }
    daemon.stop(&rig)?;
    receipts.notice_each_loss(&rig)?;

    let faults = [late_job, killed_job, mute, undo].into_iter().filter_map(|after_a_wrong_year| {
        let rig = rig_with_clock(soak);
        let outcome = rig.and_then(|rig| {
            rig.settings("");
            set_clock(&rig, YEAR).and_then(|()| after_a_wrong_year(&rig))
        });
        outcome.err().map(|error| format!("{error:#}"))
    });
    none_of(&faults.collect::<Vec<_>>())?;
    Ok(format!("{kept}; a clock that was a year ahead hides nothing afterwards"))
}

fn late_job(rig: &Rig) -> Result<()> {
    for (hours, runs, expected) in [(YEAR, true, "ok"), (0, true, "ok"), (2, false, "late")] {
        set_clock(rig, hours)?;
        if runs {
            rig.run("job hourly --every 1h -- true")?;
        }
        let state = state_of_job(rig, "hourly")?;
        ensure!(state == expected, "at {hours:+}h a job is {state}, and not {expected}");
    }
    Ok(())
}

fn killed_job(rig: &Rig) -> Result<()> {
    rig.run("job nightly -- true")?;
    set_clock(rig, 0)?;
    let script = "echo $$ >>~/pids; exec sleep 300";
    let run = rig.command(["job", "nightly", "--", "sh", "-c", script]).start();
    rig.wait_for("the job runs", || Ok(!rig.started().is_empty()))?;
    run.signal(Signal::KILL);
    rig.finish(run).and_then(|_| rig.no_process_is_left())?;
    let state = state_of_job(rig, "nightly")?;
    ensure!(state == "failed", "a job that was killed is {state}");
    Ok(())
}

fn mute(rig: &Rig) -> Result<()> {
    rig.run("mute service --for 2h")?;
    ensure!(list(rig, "mute --list")?.len() == 1, "a mute is lost");
    set_clock(rig, 0)?;
    ensure!(list(rig, "mute --list")?.is_empty(), "a mute of two hours lasts a year");
    Ok(())
}

/// The last edit is undone first, though the clock makes it the older one.
fn undo(rig: &Rig) -> Result<()> {
    let [first, last] = EDITORS;
    let (earlier, later) = (Configs::new(rig, first)?, Configs::new(rig, last)?);
    rig.run(first.0)?;
    set_clock(rig, 0)?;
    rig.run(last.0)?;
    later.undo()?;
    ensure!(earlier.are_edited()?, "one undo took back two edits");
    earlier.undo()
}
