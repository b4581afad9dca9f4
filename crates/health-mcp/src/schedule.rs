//! Takes turns: a cap on probes at once, and one command never twice at a time.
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
use health_core::support::{files, lock};
use tokio::{
    sync::{Mutex as AsyncMutex, Semaphore},
    time::{Instant, sleep},
};

use crate::{
    launch::{Local, digest},
    probe::{Evidence, Plan},
};

pub(crate) const DEFAULT_CONCURRENCY: usize = 8;
/// Beyond a probe's timeout, the time that another process may need to end its own.
const LOCK_MARGIN: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(crate) struct Schedule {
    slots: Semaphore,
    commands: Mutex<HashMap<String, Weak<AsyncMutex<()>>>>,
}

impl Schedule {
    pub(crate) fn new(concurrency: usize) -> Self {
        Self { slots: Semaphore::new(concurrency.clamp(1, 256)), commands: Mutex::default() }
    }

    /// The longest that a probe with this timeout keeps others waiting: for its lock, an import
    /// and two openings, each with its clean-up.
    pub(crate) fn longest_turn(timeout: Duration) -> Duration {
        4 * (timeout + Duration::from_secs(5))
    }

    /// Other processes are kept out through lock files in `state_dir`.
    pub(crate) async fn run(&self, plan: &Plan, state_dir: Option<&Path>) -> Evidence {
        let command = plan.launch.local().map(command_key);
        let _in_this_process = match &command {
            Some(command) => Some(self.queue_of(command).lock_owned().await),
            None => None,
        };
        let _slot = self.slots.acquire().await;
        let _in_others = match state_dir.zip(command) {
            Some((dir, command)) => {
                lock_file(&dir.join("locks"), &command, plan.timeout + LOCK_MARGIN).await
            }
            None => None,
        };
        plan.run().await
    }

    fn queue_of(&self, command: &str) -> Arc<AsyncMutex<()>> {
        let mut commands = lock(&self.commands);
        commands.retain(|_, queue| queue.strong_count() > 0);
        let queue = commands.get(command).and_then(Weak::upgrade).unwrap_or_default();
        commands.insert(command.into(), Arc::downgrade(&queue));
        queue
    }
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
