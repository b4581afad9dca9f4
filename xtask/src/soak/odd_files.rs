//! A FIFO or a symlink loop in place of each file and folder that the product reads or writes.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use health_testkit::Run;

use super::{
    Soak,
    commands::{self, said},
    must_notice,
    nats::Nats,
    none_of,
    receiver::Receiver,
    rig::{LOG, Rig, SETTINGS, walk},
};

const CACHES: [&str; 2] = [".agent-health/state/issues.cache", ".agent-health/state/report.cache"];

/// Files that are read if they exist, but that a run may not leave behind. The others are found in HOME.
const UNSEEN: [&str; 13] = [
    LOG,
    CACHES[0],
    CACHES[1],
    ".agent-health/env",
    ".agent-health/health/errors.jsonl.1",
    ".agent-health/playbooks.toml",
    ".agent-health/state/daemon.json",
    ".agent-health/state/fleet-alerts.json",
    ".pocketpaw/secrets.enc",
    ".pocketpaw/audit.jsonl",
    ".claude.json",
    ".claude/settings.json",
    ".hermes/.env",
];

#[derive(Clone, Copy, Debug)]
enum Oddity {
    Fifo,
    SymlinkLoop,
}

impl Oddity {
    fn plant(self, rig: &Rig, path: &Path) -> Result<()> {
        if is_odd(path) {
            return Ok(());
        }
        let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        fs::create_dir_all(path.parent().context("it has no folder")?)?;
        match self {
            Self::Fifo => crate::shell::run(rig.sandbox.command("mkfifo").arg(path)),
            Self::SymlinkLoop => Ok(symlink(path, path)?),
        }
    }
}

fn is_odd(path: &Path) -> bool {
    path.symlink_metadata().is_ok() && !path.is_file() && !path.is_dir()
}

pub(super) fn everywhere(soak: &Soak) -> Result<String> {
    let (receiver, nats) = (Receiver::start(), Nats::start(&Rig::new(soak), "fleet-token")?);
    // Some files are named by a digest of a path, so every try has its HOME in the same place.
    let rig = Rig::new(soak);
    let furnished = || {
        fs::remove_dir_all(rig.sandbox.home()).and_then(|()| fs::create_dir(rig.sandbox.home()))?;
        commands::furnish(&rig, &receiver, &nats.settings);
        anyhow::Ok(&rig)
    };
    let (files, folders) = places(furnished()?)?;
    let groups: Vec<Vec<PathBuf>> = if soak.short {
        // Broken settings stop most commands, and some files are reached only by way of another.
        let is_second = |it: &PathBuf| {
            let path = it.to_string_lossy();
            [".1", "env", ".bak"].iter().any(|end| path.ends_with(end))
                || ["/edits.", "/steady/"].iter().any(|part| path.contains(part))
        };
        let (second, first) = files.into_iter().filter(|it| it != SETTINGS).partition(is_second);
        vec![vec![SETTINGS.into()], first, second]
    } else {
        files.into_iter().chain(folders).map(|place| vec![place]).collect()
    };
    let mut faults = Vec::new();
    for group in &groups {
        for oddity in [Oddity::Fifo, Oddity::SymlinkLoop] {
            let found = try_all(furnished()?, oddity, group)?;
            faults.extend(found.iter().map(|fault| format!("{oddity:?}: {fault}")));
        }
    }
    none_of(&faults)?;

    let mut rig = Rig::new(soak);
    rig.patience = Duration::from_millis(200);
    let fifo = rig.sandbox.path("fifo");
    Oddity::Fifo.plant(&rig, &fifo)?;
    must_notice("a hang", rig.finish(rig.sandbox.command("cat").arg(fifo).start()))?;
    let runs = 2 * groups.len() * commands::ALL.len();
    let count = groups.iter().map(Vec::len).sum::<usize>();
    Ok(format!("{count} places, {runs} runs, no hang; each is named, replaced or needless"))
}

/// The files and the folders under HOME once every command has run.
fn places(rig: &Rig) -> Result<(BTreeSet<PathBuf>, BTreeSet<PathBuf>)> {
    commands::ALL.iter().try_for_each(|command| commands::run(rig, command).map(drop))?;
    let below = walk(rig.sandbox.home());
    let below = below.iter().filter_map(|path| path.strip_prefix(rig.sandbox.home()).ok());
    let all = below.chain(UNSEEN.map(Path::new)).map(PathBuf::from);
    Ok(all.partition(|place| !rig.sandbox.path(place).is_dir()))
}

fn try_all(rig: &Rig, oddity: Oddity, places: &[PathBuf]) -> Result<Vec<String>> {
    let mut unnoticed: Vec<_> = places.iter().filter(|place| is_needed(place, oddity)).collect();
    let mut faults = Vec::new();
    for &command in commands::ALL {
        places.iter().try_for_each(|place| oddity.plant(rig, &rig.sandbox.path(place)))?;
        match commands::run(rig, command).map(|end| said(&end)) {
            Err(error) => faults.push(format!("at {places:?}, {error:#}")),
            // It prints the name whatever the file is.
            Ok(_) if command == "init" => {}
            Ok(said) => unnoticed.retain(|place| {
                is_odd(&rig.sandbox.path(place)) && !said.contains(&*place.to_string_lossy())
            }),
        }
    }
    faults.extend(unnoticed.iter().map(|it| format!("no command names {}", it.display())));
    Ok(faults)
}

/// Whether some command must name or replace it. A server is probed even without its lock, a cache
/// can be done without, and a program without its folder is simply absent.
fn is_needed(place: &Path, oddity: Oddity) -> bool {
    let is_a_programs_folder = place.iter().count() == 1 && place.extension().is_none();
    let means_absent = is_a_programs_folder && matches!(oddity, Oddity::Fifo);
    // A daemon that stops at once may not have come to the fleet's files.
    let is_the_fleets = place.to_string_lossy().contains("state/fleet");
    let is_a_cache = CACHES.iter().any(|cache| place == Path::new(cache));
    !place.ends_with("locks") && !is_a_cache && !is_the_fleets && !means_absent
}
