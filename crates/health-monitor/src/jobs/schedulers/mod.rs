//! Evaluates the jobs of agents that have their own scheduler, by reading its store. Nothing is
//! written.

mod entry;
mod hermes;
#[cfg(feature = "openclaw")]
mod openclaw;

use std::{collections::HashMap, path::PathBuf};

use chrono::{DateTime, TimeDelta, Utc};
use health_core::{
    Category, CheckInfo, Context, Fix, Outcome,
    support::{text, time},
};

use super::{
    Ending, Job, JobState, Run,
    job::{Excuse, overrun_message},
    sleep::{Sleep, awake_since},
};
use entry::{Entry, Store};

/// How long without a tick means that a scheduler has stopped. Hermes ticks each minute, and uses
/// this limit itself.
const SILENCE: TimeDelta = TimeDelta::seconds(200);
/// If a scheduler records no ticks, a run this far overdue shows that it has stopped.
const OVERDUE: TimeDelta = TimeDelta::minutes(10);
/// How long a working scheduler may delay a run, or let it continue.
const MAX_DELAY: TimeDelta = TimeDelta::hours(2);
const NAME_CHARS: usize = 80;

#[derive(Default)]
pub(super) struct Findings {
    /// Each with its store.
    pub(super) jobs: Vec<(Job, PathBuf)>,
    /// The checks of the schedulers themselves.
    pub(super) checks: Vec<(CheckInfo, Outcome)>,
    pub(super) read: Vec<PathBuf>,
    pub(super) unreadable: Vec<PathBuf>,
}

pub(super) fn look(cx: &Context, sleeps: impl FnOnce() -> Vec<Sleep>) -> Findings {
    let stores = hermes::stores(cx.env()).into_iter();
    #[cfg(feature = "openclaw")]
    let stores = stores.chain(openclaw::store(cx.env()));
    let stores: Vec<_> = stores.collect();
    let sleeps = if stores.is_empty() { Vec::new() } else { sleeps() };

    let mut found = Findings::default();
    for store in stores {
        let outcome = match &store.entries {
            Ok(entries) => {
                let clock = Awake { now: cx.now(), sleeps: &sleeps };
                let stopped = store.why_stopped(entries, clock);
                let jobs =
                    store.names(entries, cx).into_iter().zip(entries).map(|(name, entry)| {
                        (store.judge(name, entry, stopped.is_some(), clock, cx), store.file.clone())
                    });
                found.jobs.extend(jobs);
                found.read.push(store.file.clone());
                store.outcome(entries, stopped)
            }
            Err(why) => {
                found.unreadable.push(store.file.clone());
                let message =
                    format!("Its jobs in {} cannot be read: {why}", cx.env().show(&store.file));
                Some(Outcome::warning(message).fix(format!("Run: {} cron list", store.program)))
            }
        };
        found.checks.extend(outcome.map(|outcome| (store.info(), outcome)));
    }
    found
}

#[derive(Clone, Copy)]
struct Awake<'a> {
    now: DateTime<Utc>,
    sleeps: &'a [Sleep],
}

impl Awake<'_> {
    /// Whether the machine has been awake for longer than `span` since `time`.
    fn has_passed(self, span: TimeDelta, time: DateTime<Utc>) -> bool {
        self.now - awake_since(time, self.sleeps) > span
    }
}

impl Entry {
    fn has_started(&self) -> bool {
        self.running_since.or(self.last_run).is_some()
    }

    /// When its next run is due, if it waits for one.
    fn awaited(&self) -> Option<DateTime<Utc>> {
        self.next_run
            .filter(|_| !self.is_off && self.disabled_for.is_none() && self.running_since.is_none())
    }
}

impl Store {
    fn info(&self) -> CheckInfo {
        let (mut id, mut name) =
            (format!("scheduler:{}", self.id), format!("{} Scheduler", self.name));
        if let Some(profile) = &self.profile {
            id += &format!(":{profile}");
            name += &format!(" ({profile})");
        }
        CheckInfo::new(id, name, Category::JOB).section("jobs").defined_in(&self.file)
    }

    /// A scheduler with no active jobs gets no check.
    fn outcome(&self, entries: &[Entry], stopped: Option<String>) -> Option<Outcome> {
        let program = &self.program;
        let active = entries.iter().filter(|entry| !entry.is_off && entry.disabled_for.is_none());
        let jobs = text::count(Some(active.count()).filter(|&count| count > 0)?, "job");
        Some(match stopped {
            Some(why) => Outcome::warning(format!(
                "It has stopped, so its {jobs} will not run: {why}"
            ))
            .fix(format!(
                "Start or restart its gateway. To see its status, run: {program} gateway status"
            )),
            None if self.last_tick.is_none() && !entries.iter().any(Entry::has_started) => {
                let status = format!("To see its status, run: {program} gateway status");
                Outcome::skipped(format!("It has {jobs}, and has not been seen to run. {status}"))
                    .clears_failure()
            }
            None => Outcome::ok(format!("It has {jobs}, and shows no sign of having stopped")),
        })
    }

    fn why_stopped(&self, entries: &[Entry], clock: Awake<'_>) -> Option<String> {
        let earliest = entries.iter().filter_map(Entry::awaited).min()?;
        let is_overdue = clock.has_passed(OVERDUE, earliest);
        let last_work = entries.iter().filter_map(|it| it.running_since.or(it.last_run)).max();
        let Some(tick) = self.last_tick else {
            let is_busy = entries
                .iter()
                .filter_map(|it| it.running_since)
                .any(|it| !clock.has_passed(MAX_DELAY, it));
            let is_idle = !is_busy && last_work.is_none_or(|time| clock.has_passed(OVERDUE, time));
            let why = format!("a run that was due at {} has not come", time::minute(earliest));
            return (is_overdue && is_idle).then_some(why);
        };
        // If jobs ran long after the last tick, something else is starting them.
        if !is_overdue && last_work.is_some_and(|time| time - tick > MAX_DELAY) {
            return None;
        }
        if clock.has_passed(SILENCE, tick) {
            return Some(format!("its last tick was at {}", time::minute(tick)));
        }
        let good = self.last_good_tick.filter(|&good| clock.has_passed(SILENCE, good))?;
        Some(format!("each tick has failed since {}", time::minute(good)))
    }

    /// Each job's name. Duplicate names get the job's id added.
    fn names(&self, entries: &[Entry], cx: &Context) -> Vec<String> {
        let line = |words: &str| text::safe_line(words, NAME_CHARS, cx.redactor());
        let own: Vec<_> = entries
            .iter()
            .map(|it| line(if it.name.is_empty() { &it.id } else { &it.name }))
            .collect();
        let mut uses = HashMap::<_, usize>::new();
        own.iter().for_each(|name| *uses.entry(name).or_default() += 1);
        let profile = self.profile.as_ref().map(|it| format!("{}/", line(it))).unwrap_or_default();
        let whole = |(name, entry): (&String, &Entry)| match uses[name] {
            1 => format!("{}:{profile}{name}", self.id),
            _ => format!("{}:{profile}{name}#{}", self.id, line(&entry.id)),
        };
        own.iter().zip(entries).map(whole).collect()
    }

    fn judge(
        &self,
        name: String,
        entry: &Entry,
        has_stopped: bool,
        clock: Awake<'_>,
        cx: &Context,
    ) -> Job {
        let ending = match &entry.failure {
            Some((how, error)) => Ending::failed(*how).output(error),
            None => Ending::succeeded(),
        };
        let last_run =
            entry.last_run.map(|time| Run { seconds: entry.seconds, ..ending.explain(time, cx).0 });
        let mut job = Job {
            name,
            schedule: entry
                .schedule
                .as_ref()
                .map(|it| text::safe_line(it, NAME_CHARS, cx.redactor())),
            running_since: entry.running_since,
            next_due: entry.next_run.filter(|_| !entry.is_off && entry.disabled_for.is_none()),
            last_run,
            ..Job::default()
        };
        job.follow_runs();
        let overdue = |span| entry.awaited().filter(|&due| clock.has_passed(span, due));
        if let Some(why) = &entry.disabled_for {
            let last = job.last_run.as_ref().and_then(Run::describe_failure);
            let last = last.map(|how| format!(". The last run {how}")).unwrap_or_default();
            (job.state, job.message) = (JobState::Failed, format!("{} {why}{last}", self.name));
        } else if entry.is_off {
            (job.state, job.message) = (JobState::Paused, "It is paused or finished".into());
        } else if let Some(start) =
            entry.running_since.filter(|&it| clock.has_passed(MAX_DELAY, it))
        {
            (job.state, job.message) = (JobState::Overrunning, overrun_message(start));
        } else if has_stopped {
            if job.state != JobState::Failed && overdue(TimeDelta::zero()).is_some() {
                (job.state, job.excuse) = (JobState::Late, Some(Excuse::SchedulerStopped));
                job.message = "It waits for its scheduler, which has stopped".into();
            }
        } else if let Some(due) = overdue(MAX_DELAY) {
            (job.state, job.message) = (JobState::Late, job.late_message(due));
        }
        let cause = job.last_run.as_ref().and_then(|run| run.diagnosis.as_ref());
        let cause = cause.filter(|_| matches!(job.state, JobState::Failed | JobState::Running));
        let look = format!("Run: {} cron list --all", self.program);
        job.fix = Some(match (cause, &entry.disabled_for) {
            (Some(known), None) => known.fix_hint(),
            (Some(known), Some(_)) => {
                known.clone().fix(Fix::manual("Then enable the job again.")).fix_hint()
            }
            (None, Some(_)) => format!("Fix the cause, and enable the job again. {look}"),
            (None, None) => format!("See what {} says of it. {look}", self.name),
        });
        job
    }
}
