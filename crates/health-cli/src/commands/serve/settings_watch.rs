//! Notices that the settings file has changed.

use std::{path::PathBuf, time::Duration};

use health_core::support::state::Stamp;

/// An editor may empty or remove the file before it writes the new content.
const STEADY_FOR: Duration = Duration::from_millis(200);
const MAX_WAITS: usize = 10;

pub(super) struct SettingsWatch {
    path: PathBuf,
    seen: (Stamp, bool),
}

impl SettingsWatch {
    /// Call this before the file is first read, so that no change is missed.
    pub(super) fn new(path: PathBuf) -> Self {
        let unseen = Self { path, seen: Default::default() };
        Self { seen: unseen.stamp(), ..unseen }
    }

    /// Whether the file has changed since the last call. It first waits for writes to settle.
    pub(super) async fn has_changed(&mut self) -> bool {
        let before = self.seen;
        for _ in 0..MAX_WAITS {
            let now = self.stamp();
            if std::mem::replace(&mut self.seen, now) == now {
                break;
            }
            tokio::time::sleep(STEADY_FOR).await;
        }
        self.seen != before
    }

    pub(super) fn is_gone(&self) -> bool {
        self.seen == Default::default()
    }

    /// The flag distinguishes a dangling symlink from a missing file.
    fn stamp(&self) -> (Stamp, bool) {
        (Stamp::of(&self.path), self.path.is_symlink())
    }
}
