//! `kill -9` while they write.

use std::{
    thread::{self, sleep},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use fastrand::Rng;
use health_testkit::{Run, Running, Signal};

use super::{
    configs::{Configs, EDITORS},
    receipts::{JOB_FAILURE, Receipts, state_of_job},
};
use crate::soak::{
    Soak,
    daemon::Daemon,
    kills::{Aim, state_is_readable},
    receiver::Receiver,
    rig::{Rig, STATE},
};

/// Kills `job` and `mute`, each beside another that is left alone.
pub(in crate::soak) fn commands(soak: &Soak) -> Result<String> {
    let (rig, receiver, mut receipts) = (Rig::new(soak), Receiver::start(), Receipts::default());
    rig.settings(&receiver.channel(1));
    let (mut at_jobs, mut at_mutes) = (Aim::new(soak.seed), Aim::new(soak.seed));
    at_jobs.exit_code = JOB_FAILURE;
    let (kills, mut begun) = (soak.size(12, 100), Vec::new());
    let (name, start) = (receipts.new_name(), Instant::now());
    receipts.run_job(&rig, &name, &mut |run| rig.finish(run))?;
    at_jobs.span = start.elapsed();
    while at_jobs.landed < kills {
        let name = receipts.new_name();
        rig.run(&format!("job {name} -- true"))?;
        receipts.run_job(&rig, &name, &mut |run| at_jobs.kill(&rig, run))?;
        state_is_readable(&rig)?;
        // A run that began and failed, or whose end nobody saw, must not leave the job passing.
        if rig.sandbox.path(&name).exists() {
            let has_failed = || Ok(state_of_job(&rig, &name)? == "failed");
            rig.wait_for("the job that was killed counts as failed", has_failed)?;
            begun.push(name);
        }
    }
    rig.run("watchdog")?;
    let unsent = begun.iter().find(|name| receiver.received(&format!("job:{name} failing")) == 0);
    ensure!(unsent.is_none(), "no alert was sent for {unsent:?}");

    let mut spared = Receipts::named("spared");
    let start = Instant::now();
    receipts.run_mute(&rig, &mut |run| rig.finish(run))?;
    at_mutes.span = start.elapsed();
    while at_mutes.landed < kills {
        spared.run_mute(&rig, &mut |other| {
            receipts.run_mute(&rig, &mut |run| at_mutes.kill(&rig, run))?;
            rig.finish(other)
        })?;
        state_is_readable(&rig)?;
    }
    spared.all_are_kept(&rig)?;
    let kept = receipts.all_are_kept(&rig)?;
    receipts.notice_each_loss(&rig)?;
    Ok(format!("{} kills; {} begun runs were alerted; {kept}", 2 * kills, begun.len()))
}

/// Kills `serve` while it takes pings, mutes and traces.
pub(in crate::soak) fn daemon(soak: &Soak) -> Result<String> {
    /// With the kills of a full run, this stays under the limit of 1,000 mutes.
    const ROUNDS: usize = 8;
    let (rig, mut receipts) = (Rig::new(soak), Receipts::default());
    let (mut rng, kills) = (Rng::with_seed(soak.seed), soak.size(8, 100));
    rig.settings("");
    for _ in 0..kills {
        let (Daemon { process, api }, start) = (Daemon::start(&rig)?, Instant::now());
        ensure!(receipts.send_each(&api) == 3, "a write was refused: {}", process.stderr());
        let moment = start.elapsed().mul_f64(2.0 * rng.f64());
        thread::scope(|scope| {
            let client = scope.spawn(|| (0..ROUNDS).all(|_| receipts.send_each(&api) > 0));
            sleep(moment);
            process.signal(Signal::KILL);
            client.join().map_err(|_| anyhow!("the client panicked"))
        })?;
        ensure!(rig.finish(process)?.code.is_none(), "the daemon ended by itself");
        state_is_readable(&rig)?;
    }
    let kept = receipts.all_are_kept(&rig)?;
    receipts.notice_each_loss(&rig)?;
    Ok(format!("{kills} kills; {kept}"))
}

/// Kills `fix`, `install` and their undo.
pub(in crate::soak) fn edits(soak: &Soak) -> Result<String> {
    let (mut rng, mut kills, mut unwritten) = (Rng::with_seed(soak.seed), 0, 0);
    for editor @ (command, files) in EDITORS {
        let rig = Rig::new(soak);
        rig.settings("");
        let configs = Configs::new(&rig, editor)?;
        // An edit is a small part of a run, so the kill waits for its first sign.
        let mut kill = |command: &str, sign: &str| {
            let changed = || rig.sandbox.path(sign).metadata().and_then(|it| it.modified()).ok();
            let before = changed();
            let mut run: Running = rig.command(command.split(' ')).start();
            while changed() == before && !run.has_ended() {
                ensure!(Instant::now() < soak.deadline, "the scenario is out of time");
                sleep(Duration::from_micros(50));
            }
            sleep(Duration::from_secs_f64(0.004 * rng.f64().powi(3)));
            if !run.has_ended() {
                run.signal(Signal::KILL);
            }
            let end = rig.finish(run)?;
            ensure!(matches!(end.code, None | Some(0)), "`{command}` failed: {end:?}");
            configs.are_whole().and_then(|()| state_is_readable(&rig))?;
            Ok(end.code.is_none())
        };
        let goal = kills + soak.size(8, 100);
        while kills < goal {
            let died = kill(command, &format!("{STATE}/edits.json"))?;
            ensure!(died || configs.are_edited()?, "`{command}` ended well, and its edit is lost");
            unwritten += usize::from(!configs.are_edited()?);
            let folder = files[0].rsplit_once('/').map_or("", |(folder, _)| folder);
            let undo_died = kill("fix --undo", folder)?;
            ensure!(undo_died || configs.are_restored()?, "an undo ended well, and is lost");
            kills += usize::from(died) + usize::from(undo_died);
            configs.undo()?;
        }
        rig.no_process_is_left()?;
    }
    Ok(format!(
        "{kills} kills, {unwritten} between the journal and the last file; \
         every config was whole, and was restored"
    ))
}
