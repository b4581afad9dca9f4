//! Merges a submission into the stored results. Does no I/O.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use chrono::{DateTime, TimeDelta, Utc};

use super::{
    ANONYMOUS_OBSERVER, Coverage, Submission, Transition,
    entry::{Entry, Results, Run, Source},
};
use crate::{CheckInfo, CheckResult, Status};

/// Longer than a run can take.
const REMOVAL_KEPT: TimeDelta = TimeDelta::hours(2);
/// How long a disputed failure is kept without being seen again: one hour plus a margin.
const DISPUTE_HOLDS: TimeDelta = TimeDelta::minutes(75);

impl Results {
    /// Merges a submission. `deleted` has the files and project folders that no longer exist.
    /// A failure with a new cause is a transition to the same status.
    pub(super) fn merge(
        &mut self,
        submission: Submission,
        deleted: &HashSet<String>,
        ttl: Duration,
        now: DateTime<Utc>,
    ) -> Vec<Transition> {
        let Submission { observer, scope, results, ttl: own_ttl, is_last } = submission;
        let mut transitions = self.expire(ttl, now);
        self.removed.retain(|_, time| (TimeDelta::zero()..REMOVAL_KEPT).contains(&(now - *time)));
        let listed = scope.iter().flat_map(|scope| &scope.listed);
        let listed: HashMap<_, _> = listed.enumerate().map(|it| (it.1.key(), it)).collect();

        if let Some(scope) = &scope {
            self.entries.retain_mut(|entry| {
                let key = entry.result.key();
                let stays = listed.contains_key(&key)
                    || is_newer(entry.result.timestamp, scope.began, now)
                    || !entry.is_gone_from(scope, &observer, deleted, ttl, now);
                if !stays {
                    let end = |status| Transition::end(&entry.result, Some(status), now);
                    transitions.extend(entry.status().map(end));
                    self.removed.insert(key, scope.began);
                }
                stays
            });
        }

        let mut slots: HashMap<_, _> =
            self.entries.iter().map(|it| it.result.key()).zip(0..).collect();
        for result in results {
            let key = result.key();
            if self.removed.get(&key).is_some_and(|&time| time > result.timestamp) {
                continue;
            }
            let info = listed.get(&key).map(|(_, info)| *info);
            let mut new = Entry::new(result, info, scope.as_deref());
            if observer != ANONYMOUS_OBSERVER {
                new.source.observers.insert(observer.clone(), now);
            }
            new.source.ttl = own_ttl;
            let slot = *slots.entry(key).or_insert(self.entries.len());
            let before = self.entries.get(slot).and_then(Entry::status);
            let has_new_cause = self.entries.get(slot).is_some_and(|it| it.has_other_cause(&new));
            let time = new.result.timestamp;
            match self.entries.get_mut(slot) {
                None => self.entries.push(new),
                Some(old) => old.update(new, &observer, scope.as_deref(), now),
            }
            let entry = &self.entries[slot];
            if entry.status() != before || (has_new_cause && entry.result.timestamp == time) {
                transitions.push(Transition::to(&entry.result, before, now));
            }
        }
        self.sort_by(|result| listed.get(&result.key()).map(|(position, _)| *position));

        let run = Some(Run { ended: now, ttl: own_ttl });
        self.last_run = run;
        if is_last && scope.is_some_and(|it| it.scope.is_everything()) {
            self.last_whole_run = run;
        }
        transitions
    }

    /// Orders the entries that have a position. The rest keep their places, or observers with
    /// different checks would keep shuffling the prompt.
    fn sort_by(&mut self, position: impl Fn(&CheckResult) -> Option<usize>) {
        let mut keys: Vec<_> = (0..self.entries.len()).collect();
        let placed = self.entries.iter().zip(0..);
        let mut placed: Vec<(_, usize)> =
            placed.filter_map(|(it, slot)| Some((position(&it.result)?, slot))).collect();
        let slots: Vec<_> = placed.iter().map(|(_, slot)| *slot).collect();
        placed.sort_unstable();
        placed.into_iter().zip(slots).for_each(|((_, from), to)| keys[from] = to);
        let mut keyed: Vec<_> = keys.into_iter().zip(self.entries.drain(..)).collect();
        keyed.sort_by_key(|(key, _)| *key);
        self.entries.extend(keyed.into_iter().map(|(_, entry)| entry));
    }
}

/// A time in the future is from before the clock was set back, and is not newer than anything.
fn is_newer(time: DateTime<Utc>, than: DateTime<Utc>, now: DateTime<Utc>) -> bool {
    than < time && time <= now
}

impl Entry {
    fn new(mut result: CheckResult, info: Option<&CheckInfo>, scope: Option<&Coverage>) -> Self {
        let causes = scope.iter().flat_map(|scope| scope.causes.of(&result));
        let source = Source {
            startup: info.is_none_or(|info| info.startup),
            section: info.and_then(|info| info.section.clone()),
            file: info.and_then(|info| info.file.clone()),
            causes: causes.map(Into::into).collect(),
            deadline: result.deadline.take(),
            liveness: result.liveness.take(),
            ..Source::default()
        };
        Self { result, source }
    }

    /// Whether a run that does not list this check shows that it no longer exists.
    fn is_gone_from(
        &mut self,
        run: &Coverage,
        observer: &str,
        deleted: &HashSet<String>,
        ttl: Duration,
        now: DateTime<Utc>,
    ) -> bool {
        let (result, file) = (&self.result, self.source.file.as_ref());
        if file.iter().copied().chain(&result.project).any(|path| deleted.contains(path))
            || run.files.removed.contains(&result.key())
        {
            return true;
        }
        if run.unlisted.contains(&result.category)
            || run.files.unseen.contains(&result.key())
            || result.project.as_ref().is_some_and(|it| !run.files.projects.contains(it))
            || file.is_some_and(|file| run.files.unreadable.contains(file))
        {
            return false;
        }
        if self.was_read_by(run) {
            return true;
        }
        if !run.scope.takes(&self.info()) && !run.withdrawn.contains(&result.key()) {
            return false;
        }
        if self.source.observers.is_empty() {
            // The observer is unknown. Any run may remove it, but only a daemon can see teams.
            return !result.category.is_live() || observer == super::submission::DAEMON_OBSERVER;
        }
        let is_recent = |seen: DateTime<Utc>| (now - seen).to_std().is_ok_and(|age| age <= ttl);
        let others = self.source.observers.iter().filter(|(name, _)| *name != observer);
        let is_gone = !others.into_iter().any(|(_, seen)| is_recent(*seen));
        self.source.observers.remove(observer).is_some() && is_gone
    }

    /// Whether the run has read the file that defines this check, as seen from its project.
    fn was_read_by(&self, run: &Coverage) -> bool {
        self.source.file.as_ref().is_some_and(|file| run.files.read.contains(file))
    }

    fn update(
        &mut self,
        mut new: Self,
        observer: &str,
        run: Option<&Coverage>,
        now: DateTime<Utc>,
    ) {
        // A newer skip must not block an older pass or failure from a slower run.
        let newest =
            if new.is_verdict() { self.last_verdict() } else { Some(self.result.timestamp) };
        if newest.is_some_and(|newest| is_newer(newest, new.result.timestamp, now)) {
            return;
        }
        if !self.source.expired && self.outweighs(&new, observer, run, now) {
            return;
        }
        self.pass_on_disagreement(&mut new, observer, run);
        if self.status() == Some(new.result.status) {
            keep_first_wording(&mut new.result, &self.result);
            let others = std::mem::take(&mut self.source.observers).into_iter();
            // Bounded, since a host may name its observers after its process.
            let mut others: Vec<_> = others.filter(|it| it.0 != observer && it.1 <= now).collect();
            others.sort_by_key(|(_, seen)| std::cmp::Reverse(*seen));
            new.source.observers.extend(others.into_iter().take(8));
        }
        new.source.last_verdict = self.last_verdict().filter(|_| !new.is_verdict());
        *self = new;
    }

    /// Tracks disagreement between observers. If one sees a failure both before and after another's
    /// pass, their environments differ (in `PATH`, say) and the failure is not over. Only
    /// unattended runs count, since a person may break and fix something between two runs of
    /// `doctor`.
    fn pass_on_disagreement(&self, new: &mut Self, observer: &str, run: Option<&Coverage>) {
        let (old, source) = (&self.source, &mut new.source);
        if new.result.is_issue() {
            let is_unattended = run.is_some_and(|run| !run.scope.is_attended());
            source.disputed = old.disputed || (is_unattended && old.overruled.contains(observer));
            return;
        }
        source.overruled = match self.result.is_issue() {
            true if old.observers.contains_key(observer) => Default::default(),
            true => old.observers.keys().cloned().collect(),
            false => old.overruled.iter().filter(|name| *name != observer).cloned().collect(),
        };
    }

    /// Whether both are failures, of different kinds.
    fn has_other_cause(&self, other: &Self) -> bool {
        fn kind(result: &CheckResult) -> [Option<&str>; 2] {
            let diagnosed = result.diagnosis.as_ref().map(|it| it.kind.as_str());
            [diagnosed, result.details.get("kind").and_then(|it| it.as_str())]
        }
        let (ours, theirs) = (&self.result, &other.result);
        ours.is_issue() && theirs.is_issue() && kind(ours) != kind(theirs)
    }

    fn is_verdict(&self) -> bool {
        self.result.status != Status::Skipped || self.result.clears_failure
    }

    fn last_verdict(&self) -> Option<DateTime<Utc>> {
        if self.is_verdict() { Some(self.result.timestamp) } else { self.source.last_verdict }
    }

    /// Whether to keep this result, because the run behind `new` could not have seen what it found.
    fn outweighs(
        &self,
        new: &Self,
        observer: &str,
        run: Option<&Coverage>,
        now: DateTime<Utc>,
    ) -> bool {
        let differ = |a: &Option<String>, b: &Option<String>| a.is_some() && b.is_some() && a != b;
        let is_others = self.source.observers.keys().any(|name| name != observer);
        if differ(&self.result.subject, &new.result.subject)
            || differ(&self.source.file, &new.source.file)
        {
            // The same id, for another provider or for an entry in another file.
            let has_moved =
                self.source.file != new.source.file && run.is_some_and(|run| self.was_read_by(run));
            return is_others && !has_moved && self.result.is_issue() && !new.result.is_issue();
        }
        match self.result.status {
            Status::Skipped => false,
            // A skip replaces the observer's own pass, but not another observer's.
            Status::Ok => is_others && new.result.leaves_open(&self.result),
            Status::Warning | Status::Critical => {
                let sees_differently = self.source.disputed
                    && new.result.status == Status::Ok
                    && !self.source.observers.contains_key(observer)
                    && (TimeDelta::zero()..DISPUTE_HOLDS).contains(&(now - self.last_seen().1));
                sees_differently || new.result.leaves_open(&self.result)
            }
        }
    }
}

fn keep_first_wording(new: &mut CheckResult, old: &CheckResult) {
    let without_figures = |text: &str| text.replace(|c: char| c.is_ascii_digit() || c == '.', "");
    if new.first_message.is_some() && without_figures(&new.message) == without_figures(&old.message)
    {
        new.first_message = Some(old.steady_message().into());
    }
}
