//! The shell around the rules: it locks, loads and saves, and goes on from memory if it cannot.

use std::{
    collections::HashSet,
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, TryLockError},
    time::{Duration, Instant},
};

use chrono::{DateTime, Utc};

use super::{
    Submission, Transition,
    age::USUAL_TTL,
    disk::{Disk, abandoned, history_file},
    entry::{Entry, Results},
    history::History,
};
use crate::{
    CheckResult, Clock, Mute, Report, Scope, StateError, SystemClock,
    support::{lock, state::Stamp},
};

/// How long to wait for another process. One that takes longer is stuck, and is passed over.
const PATIENCE: Duration = Duration::from_secs(2);
/// The longest that a derived report is handed out again.
const REUSED_FOR: Duration = Duration::from_secs(30);

/// The latest result of each check, from every observer that shares its folder, and their history.
/// Clones share one store.
///
/// ```
/// use health_core::*;
///
/// let cx = Context::new(Environment::new("/home/agent"));
/// let queue = CheckInfo::new("queue", "Job Queue", Category::STORAGE);
/// let store = ResultStore::in_memory();
///
/// let full = Outcome::critical("The queue is full").into_result(&queue, &cx);
/// let transitions = store.submit(Submission::partial("worker", vec![full]));
/// assert_eq!(transitions[0].to, Some(Status::Critical));
///
/// // Another observer has no such check, which is no reason to forget the failure.
/// store.submit(Submission::whole("cron", Scope::all(), cx.now(), vec![]));
/// assert_eq!(store.current(cx.now()).unwrap().status(), HealthStatus::Unhealthy);
/// ```
#[derive(Clone)]
pub struct ResultStore {
    shared: Arc<Shared>,
    ttl: Option<Duration>,
    clock: Arc<dyn Clock>,
}

#[derive(Default)]
struct Shared {
    dir: Option<PathBuf>,
    /// Held through all I/O. `memory` never is, so a disk that hangs keeps no reader waiting.
    disk: Option<Mutex<Disk>>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    results: Results,
    /// The whole history, for as long as no file has it.
    history: Option<History>,
    mutes: Vec<Mute>,
    submissions: u64,
    /// Why the results are newer than their file.
    unsaved: Option<String>,
    derived: Option<Derived>,
}

/// The last report that was derived, and for which time and time to live it holds.
struct Derived {
    report: Arc<Report>,
    at: DateTime<Utc>,
    holds_for: Duration,
    ttl: Duration,
}

impl ResultStore {
    /// How long a result lasts unless [`ttl`](Self::ttl) says otherwise: two days.
    pub const USUAL_TTL: Duration = USUAL_TTL;

    /// A store that saves nothing.
    pub fn in_memory() -> Self {
        Self { shared: Arc::default(), ttl: None, clock: Arc::new(SystemClock) }
    }

    /// The store in `state_dir`. Nothing is touched yet, and the first submission makes the folder.
    pub fn in_dir(state_dir: impl AsRef<Path>) -> Self {
        let dir = state_dir.as_ref();
        let disk = Some(Mutex::new(Disk::in_dir(dir)));
        let shared = Arc::new(Shared { dir: Some(dir.into()), disk, memory: Mutex::default() });
        Self { shared, ..Self::in_memory() }
    }

    /// Sets how long a result lasts. By default that is what the last writer set, else two days.
    #[must_use]
    pub fn ttl(self, ttl: Duration) -> Self {
        Self { ttl: Some(ttl), ..self }
    }

    /// Replaces the system's clock. It must be the one that stamps the results.
    #[must_use]
    pub fn clock(self, clock: impl Clock + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// The folder that it is kept in.
    pub fn dir(&self) -> Option<&Path> {
        self.shared.dir.as_deref()
    }

    /// Takes in results, saves them with their history, and returns what has changed. It blocks,
    /// and never fails: what cannot be saved is kept in memory, and shows as `state_writable`.
    pub fn submit(&self, submission: Submission) -> Vec<Transition> {
        let mut disk = self.disk(PATIENCE * 2);
        let _others_wait = disk.as_ref().map(|disk| disk.report.lock(PATIENCE));
        if let Some(disk) = &mut disk {
            // Whatever its stamp says. What cannot be read is replaced.
            disk.report_seen = Stamp::default();
            let _ = self.reload(disk);
        }
        let deleted = if submission.scope.is_some() { self.deleted() } else { HashSet::new() };

        let mut memory = lock(&self.shared.memory);
        let (ttl, now) = (self.ttl_of(&memory), self.clock.now());
        let known = keys(&memory.results);
        let mut transitions = memory.results.merge(submission, &deleted, ttl, now);
        memory.results.ttl = self.ttl.or(memory.results.ttl);
        (memory.derived, memory.submissions) = (None, memory.submissions + 1);
        if self.dir().is_some() && disk.is_none() {
            memory.unsaved = Some("the disk does not answer".into());
        }
        let needs_history = !transitions.is_empty() && memory.history.is_none();
        drop(memory);

        let saved = disk.as_ref().filter(|_| needs_history).map(|disk| disk.history.load());
        // With no answer from the disk, an empty history must not come to replace the saved one.
        if !transitions.is_empty() && (!needs_history || disk.is_some() || self.dir().is_none()) {
            let mut memory = lock(&self.shared.memory);
            let saved = saved.and_then(Result::ok).flatten();
            let history = memory.history.get_or_insert(saved.unwrap_or_default());
            history.close_others(|key| known.contains(key));
            history.record(&transitions, now);
        }
        if let Some(disk) = &mut disk {
            self.save(disk);
        }
        transitions.retain(|it| it.from != it.to);
        transitions
    }

    /// What is known at `now`, with what other processes have submitted.
    pub fn current(&self, now: DateTime<Utc>) -> Result<Arc<Report>, StateError> {
        self.disk(Duration::ZERO).map_or(Ok(()), |mut disk| self.reload(&mut disk))?;
        Ok(self.cached(now))
    }

    /// The changes of status of one check or of all, newest first. A failure that goes on with
    /// another cause is among them, with the same status before and after.
    pub fn history(
        &self,
        check_id: Option<&str>,
        limit: usize,
        now: DateTime<Utc>,
    ) -> Result<Vec<Transition>, StateError> {
        let _ = self.current(now);
        let (mut results, ttl, unsaved) = {
            let memory = lock(&self.shared.memory);
            (memory.results.clone(), self.ttl_of(&memory), memory.history.clone())
        };
        let mut history = match (unsaved, self.dir()) {
            (None, Some(dir)) => history_file(dir).load()?.unwrap_or_default(),
            (unsaved, _) => unsaved.unwrap_or_default(),
        };
        history.record(&results.expire(ttl, now), now);
        Ok(history.transitions(check_id, limit))
    }

    /// What is known at `now`, as of the last look at the disk. It does not block.
    pub(crate) fn cached(&self, now: DateTime<Utc>) -> Arc<Report> {
        let mut memory = lock(&self.shared.memory);
        let ttl = self.ttl_of(&memory);
        if let Some(derived) = memory.derived.as_ref().filter(|derived| derived.ttl == ttl)
            && (now - derived.at).to_std().is_ok_and(|age| age < derived.holds_for)
        {
            return Arc::clone(&derived.report);
        }
        let unsaved = memory.unsaved.as_ref().map(|cause| {
            let (info, outcome) = crate::unsaved_state(&format!("The report is lost: {cause}"));
            outcome.into_own(&info, memory.results.last_run.map_or(now, |run| run.ended))
        });
        let (report, holds_for) = memory.results.clone().derive(unsaved, &memory.mutes, ttl, now);
        let (report, holds_for) = (Arc::new(report), holds_for.min(REUSED_FOR));
        memory.derived = Some(Derived { report: Arc::clone(&report), at: now, holds_for, ttl });
        report
    }

    /// Reads what others have saved, and writes again what is unsaved or was deleted. It blocks.
    #[doc(hidden)]
    pub fn sync(&self) {
        let Some(mut disk) = self.disk(Duration::ZERO) else { return };
        let is_sound = self.reload(&mut disk).is_ok() && disk.report_seen != Stamp::default();
        let memory = lock(&self.shared.memory);
        let is_behind = memory.unsaved.is_some() || (!is_sound && memory.submissions > 0);
        drop(memory);
        if is_behind {
            let _others_wait = disk.report.lock(PATIENCE);
            let _ = self.reload(&mut disk);
            self.save(&mut disk);
        }
    }

    /// Adds to one run's own report what others know in its scope and it could not see itself:
    /// their failures, and a daemon's teams. The checks of files that it did not read stay out.
    #[doc(hidden)]
    pub fn complete(&self, own: &Report, scope: &Scope, now: DateTime<Utc>) -> Report {
        let current = self.cached(now);
        let (current, mut results) = (current.by_key(), own.checks().to_vec());
        let memory = lock(&self.shared.memory);
        for entry in memory.results.entries.iter().filter(|it| scope.takes(&it.info())) {
            let key = entry.result.key();
            let Some(&theirs) = current.get(&key) else { continue };
            let found_by = entry.last_seen().0.split(' ').next().filter(|name| !name.is_empty());
            let marked = CheckResult { found_by: found_by.map(Into::into), ..theirs.clone() };
            let is_live = theirs.category.is_live() && theirs.status == entry.result.status;
            let is_relevant = |ours: &CheckResult| {
                theirs.timestamp > ours.timestamp || entry.source.file.is_none()
            };
            match results.iter_mut().find(|result| result.key() == key) {
                Some(ours) if theirs.is_issue() && !ours.is_issue() && is_relevant(ours) => {
                    *ours = marked
                }
                None if entry.source.file.is_none() && (theirs.is_issue() || is_live) => {
                    results.push(marked);
                }
                _ => {}
            }
        }
        Report::new(results, own.last_check().unwrap_or(now))
    }

    /// Starts from these results, unless it has some already.
    pub(crate) fn restore(&self, report: &Report) {
        let _ = self.current(self.clock.now());
        let mut memory = lock(&self.shared.memory);
        if memory.results.last_run.is_none() {
            (memory.results, memory.derived) = (Results::of_report(report), None);
        }
    }

    /// This store, with the time to live and the clock of `other`.
    pub(crate) fn set_up_like(&self, other: &Self) -> Self {
        Self { shared: Arc::clone(&self.shared), ..other.clone() }
    }

    fn ttl_of(&self, memory: &Memory) -> Duration {
        self.ttl.or(memory.results.ttl).unwrap_or(USUAL_TTL)
    }

    /// The files, unless there are none or another thread keeps them for longer than `patience`.
    fn disk(&self, patience: Duration) -> Option<MutexGuard<'_, Disk>> {
        let (disk, start) = (self.shared.disk.as_ref()?, Instant::now());
        loop {
            match disk.try_lock() {
                Ok(disk) => return Some(disk),
                Err(TryLockError::Poisoned(poisoned)) => return Some(poisoned.into_inner()),
                Err(TryLockError::WouldBlock) if start.elapsed() >= patience => return None,
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
            }
        }
    }

    fn reload(&self, disk: &mut Disk) -> Result<(), StateError> {
        let stamp = Stamp::of(disk.mutes.path());
        if std::mem::replace(&mut disk.mutes_seen, stamp) != stamp {
            let mutes = disk.mutes.list(self.clock.now()).unwrap_or_default();
            let mut memory = lock(&self.shared.memory);
            (memory.mutes, memory.derived) = (mutes, None);
        }
        let stamp = Stamp::of(disk.report.path());
        if stamp != disk.report_seen || stamp == Stamp::default() {
            let saved = disk.report.load()?;
            let mut memory = lock(&self.shared.memory);
            if let Some(results) = saved.filter(|_| memory.unsaved.is_none()) {
                (memory.results, memory.derived) = (results, None);
            }
        }
        disk.report_seen = stamp;

        let locks = lock(&self.shared.memory).results.locks();
        let (abandoned, mut memory) = (abandoned(&locks), lock(&self.shared.memory));
        if memory.results.abandoned != abandoned {
            (memory.results.abandoned, memory.derived) = (abandoned, None);
        }
        Ok(())
    }

    /// The history goes first: a transition that is made again after a crash counts once.
    fn save(&self, disk: &mut Disk) {
        let (results, history, submissions) = {
            let memory = lock(&self.shared.memory);
            (memory.results.clone(), memory.history.clone(), memory.submissions)
        };
        let history = history.map_or(Ok(()), |history| disk.history.save(&history));
        let report = disk.report.save(&results);
        disk.report_seen = Stamp::of(disk.report.path());

        let mut memory = lock(&self.shared.memory);
        if memory.submissions == submissions {
            match history {
                Ok(()) => memory.history = None,
                Err(error) => tracing::debug!("{error}"),
            }
            (memory.unsaved, memory.derived) = (report.err().map(|error| error.to_string()), None);
        }
    }

    /// The files and project folders that results came from, and that no longer exist.
    fn deleted(&self) -> HashSet<String> {
        let paths = |entry: &Entry| [entry.source.file.clone(), entry.result.project.clone()];
        let mut paths: HashSet<_> =
            lock(&self.shared.memory).results.entries.iter().flat_map(paths).flatten().collect();
        paths.retain(|path| {
            let found = Path::new(path).symlink_metadata();
            found.is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
        });
        paths
    }
}

fn keys(results: &Results) -> HashSet<String> {
    results.entries.iter().map(|entry| entry.result.key()).collect()
}

impl fmt::Debug for ResultStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResultStore").field("dir", &self.dir()).finish_non_exhaustive()
    }
}
