//! A disk that is full, and then has one page more of room at a time, so that each write of a
//! command is in turn the one that fails.

use std::fs;

use anyhow::{Result, bail, ensure};
use health_testkit::Finished;

use super::{
    configs::{Configs, EDITORS},
    receipts::Receipts,
};
use crate::soak::{
    Soak,
    commands::said,
    daemon::Daemon,
    disks::{NO_SPACE, SmallDisk, fill},
    kills::state_is_readable,
    receiver::Receiver,
    rig::Rig,
};

const PAGE: u64 = 4096;
const MOST_PAGES: u64 = 64;

pub(in crate::soak) fn nearly_full(soak: &Soak) -> Result<String> {
    let (SmallDisk(rig), receiver) = (&SmallDisk::new(soak)?, Receiver::start());
    rig.settings(&receiver.channel(1));
    let (mut receipts, mut refused) = (Receipts::default(), 0);

    refused += until_it_fits(rig, || {
        let name = receipts.new_name();
        let end = receipts.run_job(rig, &name, &mut |run| rig.finish(run))?;
        // A run that could not be recorded is sent as a one-off alert.
        let is_sent = |reason| receiver.received(&format!("job:{name} {reason}")) > 0;
        ensure!(is_sent("failing") || is_sent("one_off"), "no alert was sent: {end:?}");
        Ok(!end.stderr.contains(NO_SPACE))
    })?;
    refused += until_it_fits(rig, || fits(&receipts.run_mute(rig, &mut |run| rig.finish(run))?))?;

    let daemon = Daemon::start(rig)?;
    refused += until_it_fits(rig, || Ok(receipts.send_each(&daemon.api) == 3))?;
    daemon.stop(rig)?;
    state_is_readable(rig)?;
    let kept = receipts.all_are_kept(rig)?;
    receipts.notice_each_loss(rig)?;

    for editor @ (command, _) in EDITORS {
        let SmallDisk(rig) = &SmallDisk::new(soak)?;
        rig.settings("");
        let configs = Configs::new(rig, editor)?;
        refused += until_it_fits(rig, || {
            let end = rig.run(command)?;
            configs.are_whole()?;
            if end.code != Some(3) && configs.are_edited()? {
                return Ok(true);
            }
            ensure!(!fits(&end)?, "`{command}` ended well, and its edit is lost: {end:?}");
            fs::write(rig.sandbox.path("ballast"), "")?;
            configs.undo().map(|()| false)
        })?;
        refused += until_it_fits(rig, || {
            let has_fitted = fits(&rig.run("fix --undo")?)?;
            configs.are_whole().map(|()| has_fitted)
        })?;
        ensure!(configs.are_restored()?, "the undo of `{command}` ended well, and is lost");
    }
    Ok(format!("{refused} tries lacked room; every config was whole; {kept}"))
}

/// Whether the command succeeded. If not, it must name the cause.
fn fits(end: &Finished) -> Result<bool> {
    ensure!(end.code == Some(0) || said(end).contains(NO_SPACE), "no cause is named: {end:?}");
    Ok(end.code == Some(0))
}

/// Tries a write with more and more room, and returns how often it did not fit.
fn until_it_fits(rig: &Rig, mut write: impl FnMut() -> Result<bool>) -> Result<u64> {
    for pages in 0..MOST_PAGES {
        fill(rig.sandbox.home())?;
        let ballast = fs::File::options().write(true).open(rig.sandbox.path("ballast"))?;
        ballast.set_len(ballast.metadata()?.len().saturating_sub(pages * PAGE))?;
        let has_fitted = write()?;
        ballast.set_len(0)?;
        if has_fitted {
            ensure!(pages > 0, "the scenario itself is broken: the disk was not full");
            return Ok(pages);
        }
    }
    bail!("a write does not fit in {MOST_PAGES} pages")
}
