//! Records runs on disk, and re-evaluates only the jobs that may have changed.

use std::{
    collections::BTreeMap,
    fmt, fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use chrono::{DateTime, Utc};
use health_core::{
    Category, CheckInfo, Context, NewError, Outcome,
    support::{files, lock, state::StateFile, text, time},
};

use super::{
    Ending, Job, JobError, JobState, Plan,
    folder::{Content, Folder},
    job::Excuse,
    judge::judge,
    record::{Declaration, Record},
    schedulers::{self, Findings},
    sleep::{Sleep, Sleeps, uptime},
    started::{Started, end},
    validate_name,
};

const MAX_JOBS: usize = 20_000;
const PATIENCE: Duration = Duration::from_secs(1);
/// Modification times are coarse, so a second change within this time may not alter one.
const SETTLED_AFTER: Duration = Duration::from_secs(2);
const NAMED_IN_A_MESSAGE: usize = 10;

/// The jobs in a state folder, and those of the schedulers that the environment shows. It is a
/// [`CheckSource`](health_core::CheckSource). Processes may share the folder, and all methods block.
#[derive(Clone)]
pub struct Jobs {
    dir: PathBuf,
    sleeps: StateFile<Sleeps>,
    declared: Arc<Declared>,
    cache: Arc<Mutex<Cache>>,
}

#[derive(Default)]
struct Declared {
    file: Option<PathBuf>,
    plans: BTreeMap<String, Plan>,
}

#[derive(Default)]
struct Cache {
    jobs: BTreeMap<String, Judged>,
    sleeps: Vec<Sleep>,
    /// As [`Jobs::changed`] last saw them.
    reported: BTreeMap<String, Arc<Job>>,
}

struct Judged {
    /// `None` for a folder that holds nothing worth showing.
    job: Option<Arc<Job>>,
    /// The folder's modification time, if the cached state is valid while that is unchanged.
    modified: Option<SystemTime>,
    judged: DateTime<Utc>,
}

impl Jobs {
    /// The jobs that are kept in `state_dir`. Nothing is touched yet.
    pub fn in_dir(state_dir: impl AsRef<Path>) -> Self {
        let state_dir = state_dir.as_ref();
        Self {
            dir: state_dir.join("jobs"),
            sleeps: StateFile::new(state_dir.join("sleeps.json"), 1),
            declared: Arc::default(),
            cache: Arc::default(),
        }
    }

    /// The same declarations, for another folder.
    #[must_use]
    pub fn state_dir(self, state_dir: impl AsRef<Path>) -> Self {
        Self { declared: self.declared, ..Self::in_dir(state_dir) }
    }

    /// Expects these jobs from the time they are first listed, whether or not they ever run. They
    /// replace all that `file` declared before. One with an invalid name is left out.
    #[must_use]
    pub fn declare(
        self,
        file: impl Into<PathBuf>,
        plans: impl IntoIterator<Item = (String, Plan)>,
    ) -> Self {
        let plans = plans.into_iter().filter(|(name, _)| validate_name(name).is_ok());
        let declared = Declared { file: Some(file.into()), plans: plans.take(MAX_JOBS).collect() };
        Self { declared: Arc::new(declared), cache: Arc::default(), ..self }
    }

    /// Notes that a run begins in this process. `plan` overrides the declared one.
    pub fn start(&self, name: &str, plan: Plan, cx: &Context) -> Result<Started, JobError> {
        let (folder, time) = (self.folder(name)?, cx.now());
        let record = folder.update(time, |record| {
            self.declared.apply(name, record);
            record.give(plan);
        })?;
        Started::new(name, folder, record, time)
    }

    /// Notes that a run begins elsewhere.
    pub fn report_start(&self, name: &str, cx: &Context) -> Result<(), JobError> {
        let now = cx.now();
        self.folder(name)?.update(now, |record| record.announced = Some(now)).map(drop)
    }

    /// Notes that a run has ended elsewhere. A failure is passed to `log`.
    pub fn report_end(
        &self,
        name: &str,
        ending: &Ending,
        cx: &Context,
        log: impl FnOnce(NewError),
    ) -> Result<(), JobError> {
        end(&self.folder(name)?, name, None, ending, cx, log).map(drop)
    }

    /// Drops a job and its runs, and returns whether there was one.
    pub fn forget(&self, name: &str) -> Result<bool, JobError> {
        validate_name(name)?;
        let path = self.dir.join(name);
        let removed = files::optional(fs::remove_dir_all(&path));
        Ok(removed.map_err(|source| JobError::Folder { path, source })?.is_some())
    }

    /// Whether the job is among those that were [declared](Self::declare).
    pub fn is_declared(&self, name: &str) -> bool {
        self.declared.plans.contains_key(name)
    }

    /// Every job as it stands now: our own by name, and then the other schedulers'.
    pub fn list(&self, cx: &Context) -> Result<Vec<Arc<Job>>, JobError> {
        let mut jobs = self.own(cx)?;
        jobs.extend(self.of_schedulers(cx).jobs.into_iter().map(|(job, _)| Arc::new(job)));
        Ok(jobs)
    }

    /// The runs that are kept of one of our own jobs, newest first. `None` if there is no such job.
    pub fn runs(&self, name: &str, cx: &Context) -> Result<Option<Vec<super::Run>>, JobError> {
        validate_name(name)?;
        let folder = Folder(self.dir.join(name));
        if !folder.0.is_dir() {
            return Ok(None);
        }
        let runs = folder.read(cx.now())?.record.runs.into_iter().rev();
        Ok(Some(runs.map(|run| run.cleaned(cx.redactor())).collect()))
    }

    /// The check ids of our own jobs that have come, gone or changed since the last call.
    #[doc(hidden)]
    pub fn changed(&self, cx: &Context) -> Vec<String> {
        let Ok(jobs) = self.own(cx) else { return Vec::new() };
        let reported = &mut lock(&self.cache).reported;
        let mut before = std::mem::take(reported);
        let mut names = Vec::new();
        for job in jobs {
            let (name, old) = before.remove_entry(&job.name).unzip();
            if old.is_none_or(|old| !Arc::ptr_eq(&old, &job) && old != job) {
                names.push(job.name.clone());
            }
            reported.insert(name.unwrap_or_else(|| job.name.clone()), job);
        }
        names.iter().chain(before.keys()).map(|name| Job::check_id(name)).collect()
    }

    /// The one alert about the runs that were missed in the last sleep. Of all processes that ask,
    /// only the first gets it.
    pub fn missed_while_asleep(&self, cx: &Context) -> Option<(CheckInfo, Outcome)> {
        let last = *lock(&self.cache).sleeps.last()?;
        let is_news = |sleeps: &Sleeps| sleeps.reported.is_none_or(|end| end != last.to);
        self.sleeps.load().ok().flatten().filter(is_news)?;
        let jobs = self.own(cx).ok()?;

        let _others_wait = self.sleeps.lock(PATIENCE);
        let mut sleeps = self.sleeps.load().ok().flatten().filter(is_news)?;
        sleeps.reported = Some(last.to);
        self.sleeps.save(&sleeps).ok()?;
        let missed = jobs.iter().filter(|job| job.excuse == Some(Excuse::Slept(last)));
        let names: Vec<_> = missed.map(|job| &*job.name).collect();
        let message = format!(
            "The machine was asleep or off between {} and {}, so {} missed a run: {}{}",
            time::minute(last.from),
            time::minute(last.to),
            text::count(names.len(), "job"),
            names[..names.len().min(NAMED_IN_A_MESSAGE)].join(", "),
            if names.len() > NAMED_IN_A_MESSAGE { " and more" } else { "" },
        );
        let fix = "Run by hand what cannot wait. A systemd timer with Persistent=true, or launchd, \
                   makes up for a missed run, and cron does not";
        let info = CheckInfo::new("jobs_missed", "Missed Jobs", Category::JOB);
        (!names.is_empty()).then(|| (info, Outcome::warning(message).fix(fix).confirmed()))
    }

    pub(super) fn dir(&self) -> &Path {
        &self.dir
    }

    pub(super) fn of_schedulers(&self, cx: &Context) -> Findings {
        schedulers::look(cx, || self.look_at_clocks(cx.now()))
    }

    pub(super) fn own(&self, cx: &Context) -> Result<Vec<Arc<Job>>, JobError> {
        let mut cache = lock(&self.cache);
        let mut folders = self.folders()?;
        for name in self.declared.plans.keys() {
            if !folders.contains_key(name) {
                folders.insert(name.clone(), None);
            }
        }
        if folders.is_empty() {
            cache.jobs.clear();
            return Ok(Vec::new());
        }
        let now = cx.now();
        let sleeps = self.look_at_clocks(now);
        let mut before = std::mem::take(&mut cache.jobs);
        if sleeps != cache.sleeps {
            before.clear();
        }
        let judged = folders.into_iter().map(|(name, modified)| {
            let kept = before.remove(&name).filter(|old| old.holds(modified, now));
            let judged = kept.unwrap_or_else(|| self.judge(&name, modified, &sleeps, cx));
            (name, judged)
        });
        cache.jobs = judged.collect();
        cache.sleeps = sleeps;
        Ok(cache.jobs.values().filter_map(|judged| judged.job.clone()).collect())
    }

    fn judge(
        &self,
        name: &str,
        modified: Option<SystemTime>,
        sleeps: &[Sleep],
        cx: &Context,
    ) -> Judged {
        let now = cx.now();
        let content = self.read(name, now);
        // Do not cache a running job, since its process can die without changing the folder.
        let is_steady = content.as_ref().is_ok_and(|it| it.running.is_none());
        let job = match content {
            Ok(content) if content.record.is_empty() && content.running.is_none() => None,
            Ok(mut content) => {
                // A secret may have been learnt since the run was recorded.
                let last = content.record.runs.pop().map(|run| run.cleaned(cx.redactor()));
                content.record.runs.extend(last);
                Some(judge(name, &content, sleeps, now))
            }
            Err(error) => Some(Job {
                name: name.into(),
                state: JobState::Failed,
                message: format!("Its runs are not known: {error}"),
                fix: Some(format!(
                    "See that the state folder can be written, and run: agent-health jobs forget {name}"
                )),
                ..Job::default()
            }),
        };
        let is_settled = |time: &SystemTime| time.elapsed().is_ok_and(|age| age > SETTLED_AFTER);
        let modified = modified.filter(|time| is_steady && is_settled(time));
        Judged { job: job.map(Arc::new), modified, judged: now }
    }

    /// Reads a job's folder, after updating its record to match the declaration.
    fn read(&self, name: &str, now: DateTime<Utc>) -> Result<Content, JobError> {
        let folder = Folder(self.dir.join(name));
        let content = folder.read(now)?;
        if self.declared.is_in(name, &content.record) {
            return Ok(content);
        }
        let record = folder.update(now, |record| self.declared.apply(name, record))?;
        Ok(Content { record, ..content })
    }

    /// The name of each job's folder, and when it last changed.
    fn folders(&self) -> Result<BTreeMap<String, Option<SystemTime>>, JobError> {
        let entries = match fs::read_dir(&self.dir) {
            Ok(entries) => entries,
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                return Ok(BTreeMap::new());
            }
            Err(source) => return Err(JobError::Folder { path: self.dir.clone(), source }),
        };
        let folders = entries.flatten().filter_map(|entry| {
            let name =
                entry.file_name().into_string().ok().filter(|it| validate_name(it).is_ok())?;
            Some((name, entry.metadata().ok().filter(fs::Metadata::is_dir)?.modified().ok()))
        });
        Ok(folders.collect())
    }

    /// The folder of a job that is about to be written.
    fn folder(&self, name: &str) -> Result<Folder, JobError> {
        validate_name(name)?;
        let path = self.dir.join(name);
        if !path.exists() && fs::read_dir(&self.dir).map_or(0, Iterator::count) >= MAX_JOBS {
            return Err(JobError::TooMany(MAX_JOBS));
        }
        Ok(Folder(path))
    }

    /// Notes the time on both clocks, and returns the sleeps so far.
    fn look_at_clocks(&self, now: DateTime<Utc>) -> Vec<Sleep> {
        let load = || self.sleeps.load().ok().flatten().unwrap_or_default();
        let mut sleeps = load();
        if sleeps.look(now, uptime()) {
            let _others_wait = self.sleeps.lock(PATIENCE);
            sleeps = load();
            if sleeps.look(now, uptime()) {
                let _ = self.sleeps.save(&sleeps).inspect_err(|error| tracing::debug!("{error}"));
            }
        }
        sleeps.past
    }
}

impl Declared {
    fn is_in(&self, name: &str, record: &Record) -> bool {
        match (self.plans.get(name), &record.declared) {
            (Some(plan), Some(stored)) => {
                *plan == stored.plan && self.file.as_ref() == Some(&stored.file)
            }
            (Some(_), None) => false,
            (None, stored) => stored.as_ref().is_none_or(|it| self.file.as_ref() != Some(&it.file)),
        }
    }

    fn apply(&self, name: &str, record: &mut Record) {
        if !self.is_in(name, record) {
            let declared = self.file.clone().zip(self.plans.get(name).cloned());
            record.declared = declared.map(|(file, plan)| Declaration { file, plan });
        }
    }
}

impl Judged {
    fn holds(&self, modified: Option<SystemTime>, now: DateTime<Utc>) -> bool {
        let deadline = self.job.as_ref().and_then(|job| job.deadline.as_ref());
        self.modified.is_some()
            && self.modified == modified
            && self.judged <= now
            && deadline.is_none_or(|(time, ..)| now < *time)
    }
}

impl fmt::Debug for Jobs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Jobs").field("dir", &self.dir).finish_non_exhaustive()
    }
}
