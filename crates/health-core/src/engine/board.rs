//! The latest result of each check, and what a finished run changes in it. No I/O and no clock.

use std::{collections::HashMap, sync::Arc};

use chrono::{DateTime, Utc};

use super::{Change, Transition, causes::Causes};
use crate::{Category, CheckInfo, CheckResult, Report};

/// What one run learnt.
pub(super) struct Findings {
    /// Runs are numbered as they start.
    pub(super) run: u64,
    /// Every check that exists now, whether it ran or not.
    pub(super) listed: Vec<CheckInfo>,
    /// Categories whose source gave no list this time, so their results must stay.
    pub(super) unlisted: Vec<Category>,
    pub(super) results: Vec<CheckResult>,
    pub(super) ended: DateTime<Utc>,
}

pub(super) struct Board {
    report: Arc<Report>,
    causes: Causes,
    written_by: HashMap<String, u64>,
    /// The checks that were listed and have no result.
    pub(super) unchecked: Vec<CheckInfo>,
}

impl Board {
    pub(super) fn new(report: Report, causes: Causes) -> Self {
        Self { report: Arc::new(report), causes, written_by: HashMap::new(), unchecked: Vec::new() }
    }

    pub(super) fn report(&self) -> Arc<Report> {
        Arc::clone(&self.report)
    }

    /// Takes in a run. Returns that run's own report, and the change if there was one.
    pub(super) fn apply(&mut self, findings: Findings) -> (Report, Option<Change>) {
        let before = self.report();
        let Findings { run, listed, unlisted, results, ended } = findings;
        let ran: Vec<String> = results.iter().map(|result| result.check_id.clone()).collect();
        let position: HashMap<_, _> = listed.iter().map(|info| &info.id).zip(0..).collect();
        // A slow run must not undo what a later, quicker one has found.
        let overtaken = |by: &HashMap<String, u64>, id: &str| by.get(id).is_some_and(|&n| n > run);

        let mut merged: Vec<CheckResult> = (before.checks().iter())
            .filter(|old| {
                position.contains_key(&old.check_id)
                    || unlisted.contains(&old.category)
                    || overtaken(&self.written_by, &old.check_id)
            })
            .cloned()
            .collect();
        let slots: HashMap<_, _> = merged.iter().map(|old| old.check_id.clone()).zip(0..).collect();
        for mut result in results {
            if overtaken(&self.written_by, &result.check_id) {
                continue;
            }
            self.written_by.insert(result.check_id.clone(), run);
            match slots.get(&result.check_id) {
                Some(&slot) => {
                    keep_first_wording(&mut result, &merged[slot]);
                    merged[slot] = result;
                }
                None => merged.push(result),
            }
        }
        // Only a full list tells the order; a narrow run must not shuffle the prompt.
        if unlisted.is_empty() {
            merged.sort_by_key(|result| position.get(&result.check_id).unwrap_or(&usize::MAX));
        }
        self.causes.link(&mut merged);
        self.report = Arc::new(Report::new(merged, ended));

        let current = by_id(&self.report);
        self.written_by.retain(|id, _| current.contains_key(id.as_str()));
        self.unchecked
            .retain(|info| unlisted.contains(&info.category) && !position.contains_key(&info.id));
        self.unchecked.extend(listed);
        self.unchecked.retain(|info| !current.contains_key(info.id.as_str()));
        let own = ran.iter().filter_map(|id| current.get(id.as_str())).map(|&r| r.clone());
        (Report::new(own.collect(), ended), change(&before, &self.report))
    }
}

fn keep_first_wording(new: &mut CheckResult, old: &CheckResult) {
    let without_figures = |text: &str| text.replace(|c: char| c.is_ascii_digit() || c == '.', "");
    if new.first_message.is_some()
        && new.status == old.status
        && without_figures(&new.message) == without_figures(&old.message)
    {
        new.first_message = Some(old.steady_message().into());
    }
}

fn by_id(report: &Report) -> HashMap<&str, &CheckResult> {
    report.checks().iter().map(|result| (result.check_id.as_str(), result)).collect()
}

fn change(before: &Report, after: &Arc<Report>) -> Option<Change> {
    let (old, new) = (by_id(before), by_id(after));
    let gone = before.checks().iter().filter(|result| !new.contains_key(result.check_id.as_str()));
    let mut reworded = false;
    let mut transitions = Vec::new();
    for id in after.checks().iter().chain(gone).map(|result| result.check_id.as_str()) {
        match (old.get(id), new.get(id)) {
            (Some(was), Some(is)) if was.status == is.status => {
                reworded |= is.is_issue() && wording(was) != wording(is);
            }
            (was, is) => transitions.push(Transition {
                check_id: id.into(),
                from: was.map(|result| result.status),
                to: is.map(|result| result.status),
            }),
        }
    }
    let first_run = before.last_check().is_none();
    (first_run || reworded || !transitions.is_empty())
        .then(|| Change { report: Arc::clone(after), transitions })
}

fn wording(result: &CheckResult) -> (&str, &str, Option<&str>) {
    (result.steady_message(), &result.fix_hint, result.caused_by.as_deref())
}
