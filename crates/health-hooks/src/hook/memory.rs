//! State that hooks keep between runs: what each session has been shown, and when a refresh last
//! began.

use std::{path::Path, time::Duration};

use chrono::{DateTime, Utc};
use health_core::support::state::StateFile;
use serde::{Deserialize, Serialize};

use super::{briefing::SentNotices, event::fingerprint};
use crate::Client;

/// A limit is needed, since a session that is killed sends no end event.
const MAX_SESSIONS: usize = 256;
const REFRESH_GAP: Duration = Duration::from_secs(120);
const LOCK_TIMEOUT: Duration = Duration::from_millis(200);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Memory {
    refresh_began: Option<DateTime<Utc>>,
    /// Only sessions that have state, with the most recently changed last.
    sessions: Vec<(String, SentNotices)>,
}

fn file(state_dir: &Path) -> StateFile<Memory> {
    StateFile::new(state_dir.join("hooks.json"), 1)
}

impl Memory {
    /// Applies `change`, and returns its result and whether the change is on disk.
    ///
    /// Most events change nothing and take no lock. Otherwise `change` runs again under the lock,
    /// so that only one of several concurrent hooks shows a notice or starts a refresh.
    pub(super) fn update<T>(state_dir: &Path, change: impl Fn(&mut Self) -> T) -> (T, bool) {
        let file = file(state_dir);
        let attempt = || {
            // What cannot be read is replaced at the next save.
            let before = file.load().ok().flatten().unwrap_or_default();
            let mut after = before.clone();
            (change(&mut after), (after != before).then_some(after))
        };
        let (result, changed) = attempt();
        if changed.is_none() {
            return (result, true);
        }
        let Some(_lock) = file.lock(LOCK_TIMEOUT) else { return (result, false) };
        let (result, changed) = attempt();
        let saved = changed.map_or(Ok(()), |memory| file.save(&memory));
        (result, saved.inspect_err(|error| tracing::warn!("{error}")).is_ok())
    }

    /// Applies `change` to one session's record.
    pub(super) fn session<T>(
        &mut self,
        client: Client,
        id: &str,
        change: impl FnOnce(&mut SentNotices) -> T,
    ) -> T {
        let key = fingerprint((client.as_str(), id));
        let found = self.sessions.iter().find(|(known, _)| *known == key);
        let before = found.map(|(_, sent)| sent.clone()).unwrap_or_default();
        let mut sent = before.clone();
        let result = change(&mut sent);
        if sent != before {
            self.sessions.retain(|(known, _)| *known != key);
            self.sessions.extend((sent != SentNotices::default()).then_some((key, sent)));
            self.sessions.drain(..self.sessions.len().saturating_sub(MAX_SESSIONS));
        }
        result
    }

    /// Whether a refresh may start now. If so, it blocks other refreshes for a while.
    pub(super) fn claim_refresh(&mut self, now: DateTime<Utc>, max_age: Duration) -> bool {
        let gap = REFRESH_GAP.min(max_age);
        let is_recent =
            |began: DateTime<Utc>| (now - began).abs().to_std().is_ok_and(|since| since < gap);
        let may = !self.refresh_began.is_some_and(is_recent);
        if may {
            self.refresh_began = Some(now);
        }
        may
    }
}

#[cfg(test)]
#[test]
fn what_a_release_stored_opens_whole() {
    let dir = health_testkit::stored_sample("v1/state");
    health_testkit::assert_opens_whole("v1/state/hooks.json", |_| file(&dir).load().unwrap());
}
