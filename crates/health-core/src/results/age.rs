//! Decides when a result is stale or expired. No I/O and no clock.

use std::{collections::BTreeSet, time::Duration};

use chrono::{DateTime, Utc};

use super::{
    Transition,
    entry::{Entry, Results, Run, Source},
};
use crate::{
    Category, CheckInfo, CheckResult, Mute, Outcome, Report, Status,
    result::{Deadline, Liveness},
    support::time,
};

/// The id of the warning that the newest run of all checks has expired.
pub const CHECKS_FRESH: &str = "checks_fresh";
pub(super) const USUAL_TTL: Duration = Duration::from_secs(2 * 86_400);

/// A time far in the future means that the clock has jumped, so it counts as stale too.
fn has_expired(time: DateTime<Utc>, ttl: Duration, now: DateTime<Utc>) -> bool {
    (now - time).abs().to_std().is_ok_and(|age| age > ttl)
}

impl Results {
    /// Drops the results that are older than `ttl`, and marks the passes that have outlived their
    /// observer's own. A check's status ends when it was last seen, and not when it expires.
    pub(super) fn expire(&mut self, ttl: Duration, now: DateTime<Utc>) -> Vec<Transition> {
        let mut transitions = Vec::new();
        for entry in &mut self.entries {
            transitions.extend(entry.apply_kill(&self.abandoned, now));
            transitions.extend(entry.apply_deadline(now));
        }
        self.entries.retain_mut(|entry| {
            // A result that shows by itself when it ends, as a weekly job's does, has no age limit.
            let Source { deadline, liveness, .. } = &entry.source;
            if (deadline.is_some() || liveness.is_some()) && entry.source.ttl.is_none() {
                return true;
            }
            let (own_ttl, seen) = (entry.source.ttl.unwrap_or(ttl), entry.last_seen().1);
            // A failure that is read from a member's record lasts as long as that record.
            if entry.result.is_issue()
                && entry.result.category.is_live()
                && entry.source.file.is_some()
            {
                return true;
            }
            let is_too_old = has_expired(entry.result.timestamp, ttl.max(own_ttl), now);
            // An old failure is kept until a run contradicts it. Those of teams and the fleet do
            // expire, since only a running daemon can check them.
            let stands = entry.result.is_issue() && !entry.result.category.is_live();
            let is_stale = !stands && has_expired(seen, own_ttl, now);
            if let Some(status) = entry.status().filter(|_| is_too_old || is_stale) {
                transitions.push(Transition::end(&entry.result, Some(status), seen.min(now)));
                entry.source.expired = true;
            }
            !is_too_old
        });
        transitions
    }

    /// The report at `now` with `extra` added, and how long it stays the same if nothing is submitted.
    pub(super) fn derive(
        self,
        extra: Option<CheckResult>,
        mutes: &[Mute],
        ttl: Duration,
        now: DateTime<Utc>,
    ) -> (Report, Duration) {
        let mute_ends = mutes.iter().filter_map(|mute| (mute.until - now).to_std().ok());
        let holds_for = mute_ends.fold(self.steady_for(ttl, now), Duration::min);
        let mut report = self.report_at(ttl, now).with(extra);
        report.mark_muted(|id| mutes.iter().any(|mute| mute.holds(id, now)));
        (report, holds_for)
    }

    /// How long from `now` it is until a result expires or reaches its deadline.
    fn steady_for(&self, ttl: Duration, now: DateTime<Utc>) -> Duration {
        let left =
            |start: DateTime<Utc>, span: Duration| span.checked_sub((now - start).to_std().ok()?);
        let ends = self.entries.iter().flat_map(|entry| {
            let own_ttl = entry.source.ttl.unwrap_or(ttl);
            let deadline =
                entry.source.deadline.as_ref().and_then(|it| (it.time - now).to_std().ok());
            [
                left(entry.last_seen().1, own_ttl),
                left(entry.result.timestamp, ttl.max(own_ttl)),
                deadline,
            ]
        });
        // Once that has passed, the warning's age moves.
        let fresh =
            |run: Run| left(run.ended, run.ttl.unwrap_or(ttl)).unwrap_or(Duration::from_secs(1));
        ends.flatten()
            .chain(self.last_whole_run.or(self.last_run).map(fresh))
            .min()
            .unwrap_or(Duration::MAX)
    }

    /// What is known at `now`.
    fn report_at(mut self, ttl: Duration, now: DateTime<Utc>) -> Report {
        self.expire(ttl, now);
        for Entry { result, .. } in self.entries.iter_mut().filter(|it| it.source.expired) {
            if result.status != Status::Skipped {
                let message = format!("Not checked lately; it was {}", result.status);
                *result =
                    Outcome::skipped(message).into_own(&CheckInfo::of(result), result.timestamp);
            }
        }
        let newest = self.last_whole_run.or(self.last_run);
        let warning = newest.and_then(|run| staleness(run, ttl, now));
        self.into_report().with(warning)
    }
}

impl Entry {
    /// Once its process has been killed, replaces a result with the failure that it announced. The
    /// timestamp stays, so that a check which began a moment ago still replaces this.
    fn apply_kill(
        &mut self,
        abandoned: &BTreeSet<String>,
        now: DateTime<Utc>,
    ) -> Option<Transition> {
        let is_killed = |it: &mut Box<Liveness>| it.locks.iter().any(|it| abandoned.contains(it));
        let Liveness { severity, message, fix_hint, .. } =
            *self.source.liveness.take_if(is_killed)?;
        let failure = Deadline { time: self.result.timestamp, severity, message, fix_hint };
        let before = self.status();
        // As a deadline that has passed, it stays until a check replaces it.
        self.source.deadline = Some(Box::new(failure.clone()));
        (self.source.ttl, self.source.expired) = (None, false);
        self.fail(failure);
        Some(Transition::to(&self.result, before, now))
    }

    /// Once its deadline has passed, replaces a result with the failure that it announced. Not if
    /// its observer had stopped by then.
    fn apply_deadline(&mut self, now: DateTime<Utc>) -> Option<Transition> {
        let applied = self.result.timestamp;
        let deadline = self.source.deadline.take_if(|it| it.time <= now && it.time != applied)?;
        let (before, seen) = (self.status()?, self.last_seen().1);
        if self.source.ttl.is_some_and(|ttl| has_expired(seen, ttl, deadline.time)) {
            return None;
        }
        if self.source.ttl.is_none() {
            // Keep it, so that a late job does not expire while it is still late.
            self.source.deadline = Some(deadline.clone());
        }
        let time = deadline.time;
        self.fail(*deadline);
        Some(Transition::to(&self.result, Some(before), time))
    }

    fn fail(&mut self, deadline: Deadline) {
        let result = &mut self.result;
        (result.status, result.timestamp) = (deadline.severity.into(), deadline.time);
        (result.message, result.fix_hint) = (deadline.message, deadline.fix_hint);
        (result.diagnosis, result.first_message, result.clears_failure) = (None, None, false);
        result.details.clear();
    }
}

fn staleness(run: Run, usual_ttl: Duration, now: DateTime<Utc>) -> Option<CheckResult> {
    let ttl = run.ttl.unwrap_or(usual_ttl);
    if !has_expired(run.ended, ttl, now) {
        return None;
    }
    let message = |age: &str| format!("The last run of all checks was {age}, so health is unknown");
    let fix = match run.ttl {
        Some(_) => "Start the daemon, or restart it if it hangs: agent-health serve",
        None => {
            "Run: agent-health doctor. To keep watch, start `agent-health serve`, \
             or `agent-health watchdog` from a timer"
        }
    };
    let age = time::ago(run.ended, now);
    let outcome = Outcome::warning(message(&age)).fix(fix).detail("since", time::iso(&run.ended));
    let info = CheckInfo::new(CHECKS_FRESH, "Checks Fresh", Category::new("daemon"));
    let mut warning = outcome.into_own(&info, run.ended.min(now));
    // An age in days changes seldom enough for the prompt cache, and one in minutes does not.
    if (0..2).contains(&(now - run.ended).num_days()) && run.ended < now {
        let whole_seconds = Duration::from_secs(ttl.as_secs().max(1));
        warning.first_message = Some(message(&format!("over {} ago", time::span(whole_seconds))));
    }
    Some(warning)
}
