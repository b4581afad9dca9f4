//! Takes turns: a cap on probes at once, one command never twice at a time, and none beside a
//! running copy that a probe is known to end.
//!
//! A probe's own timeout starts only when its turn has come.

use std::{
    collections::HashMap,
    fs::File,
    path::Path,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use fs2::FileExt;
use health_core::support::{files, lock, state::StateFile};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::Mutex as AsyncMutex,
    time::{Instant, sleep},
};

use crate::{
    copies,
    launch::{Local, digest},
    probe::{Evidence, Fault, OtherCopy, Plan},
    slots::Slots,
};

/// A start that takes this long may be over the limit of its client.
const SLOW: Duration = Duration::from_secs(3);
/// Beyond a probe's timeout, the time that another process may need to end its own.
const LOCK_MARGIN: Duration = Duration::from_secs(3);
/// The time that a running copy gets to end after a probe, and then its client to follow it.
const AFTERMATH: Duration = Duration::from_millis(300);

/// Saved for a command once a running copy of it has ended during a probe.
#[derive(Serialize, Deserialize)]
struct RunsOnce {
    ended_pid: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Schedule {
    slots: Slots,
    commands: Mutex<HashMap<String, Weak<AsyncMutex<()>>>>,
}

impl Schedule {
    pub(crate) fn new(concurrency: usize) -> Self {
        Self { slots: Slots::fixed(concurrency), commands: Mutex::default() }
    }

    /// The longest that a probe with this timeout keeps others waiting: for its lock, an import
    /// and two openings, each with its clean-up, and all of that twice.
    pub(crate) fn longest_turn(timeout: Duration) -> Duration {
        8 * (timeout + Duration::from_secs(5))
    }

    /// Other processes are kept out through lock files in `state_dir`.
    pub(crate) async fn run(&self, plan: &Plan, state_dir: Option<&Path>) -> Evidence {
        let command = plan.launch.local().map(command_key);
        let _in_this_process = match &command {
            Some(command) => Some(self.queue_of(command).lock_owned().await),
            None => None,
        };
        let probe = || async {
            let _in_others = match state_dir.zip(command.as_ref()) {
                Some((dir, command)) => {
                    lock_file(&dir.join("locks"), command, plan.timeout + LOCK_MARGIN).await
                }
                None => None,
            };
            match plan.launch.local() {
                Some(local) => beside_copies(plan, local, state_dir).await,
                None => plan.run().await,
            }
        };
        self.slots.run(probe, was_slow).await
    }

    fn queue_of(&self, command: &str) -> Arc<AsyncMutex<()>> {
        let mut commands = lock(&self.commands);
        commands.retain(|_, queue| queue.strong_count() > 0);
        let queue = commands.get(command).and_then(Weak::upgrade).unwrap_or_default();
        commands.insert(command.into(), Arc::downgrade(&queue));
        queue
    }
}

/// Whether a busy machine could explain what the probe found.
fn was_slow(evidence: &Evidence) -> bool {
    // That it ended a running copy must be reported, and a second probe would not see it.
    if matches!(evidence.other_copy, Some(OtherCopy::Ended { .. })) {
        return false;
    }
    let call = evidence.called.as_ref().and_then(|called| called.as_ref().err());
    evidence.fault.iter().chain(call).any(|fault| matches!(fault, Fault::Timeout))
        || evidence.start.max(evidence.listing).is_some_and(|took| took > SLOW)
}

async fn beside_copies(plan: &Plan, local: &Local, state_dir: Option<&Path>) -> Evidence {
    let launch = local.clone();
    let running =
        tokio::task::spawn_blocking(move || copies::find(&launch)).await.unwrap_or_default();
    if running.is_empty() {
        return plan.run().await;
    }
    let record = state_dir.map(|dir| runs_once(dir, &command_key(local)));
    if record.as_ref().is_some_and(|record| record.path().exists()) {
        return Evidence { other_copy: Some(OtherCopy::Spared), ..Evidence::default() };
    }
    let evidence = plan.run().await;
    sleep(AFTERMATH).await;
    let ended: Vec<_> = running.into_iter().filter(|copy| copy.has_ended()).collect();
    if !ended.is_empty() {
        sleep(AFTERMATH).await;
    }
    let other_copy = match ended.into_iter().find(|copy| copy.parent_lives()) {
        Some(copy) => {
            let saved = record.map(|record| record.save(&RunsOnce { ended_pid: copy.pid }));
            OtherCopy::Ended { pid: copy.pid, is_remembered: matches!(saved, Some(Ok(()))) }
        }
        None => OtherCopy::Runs,
    };
    Evidence { other_copy: Some(other_copy), ..evidence }
}

fn runs_once(state_dir: &Path, command: &str) -> StateFile<RunsOnce> {
    StateFile::new(state_dir.join("runs_once").join(command).with_extension("json"), 1)
}

/// Leaves out the variables and the folder, which differ between a shell and cron.
fn command_key(local: &Local) -> String {
    let program = local.executable().unwrap_or_else(|| local.program.clone().into());
    digest(format!("{}\0{}", program.display(), local.args.join("\0")))
}

/// Gives up after `patience`, since a run that is stuck must silence no other.
async fn lock_file(dir: &Path, name: &str, patience: Duration) -> Option<File> {
    let file = files::open_lock(&dir.join(name)).ok()?;
    let deadline = Instant::now() + patience;
    while let Err(error) = FileExt::try_lock_exclusive(&file) {
        if error.kind() != std::io::ErrorKind::WouldBlock || Instant::now() >= deadline {
            tracing::debug!("probing a server without its lock: {error}");
            return None;
        }
        sleep(Duration::from_millis(20)).await;
    }
    Some(file)
}

#[cfg(test)]
#[test]
fn what_a_release_stored_opens_whole() {
    let record = runs_once(&health_testkit::stored_sample("v1/state/mcp"), "5d41402abc4b2a76");
    health_testkit::assert_opens_whole(record.path().to_str().unwrap(), |_| record.load().unwrap());
}
