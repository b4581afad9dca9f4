//! A run that is under way in this process, and the recording of any run's end.

use std::{io, path::Path};

use chrono::{DateTime, Utc};
use health_core::{Context, NewError, Submission};

use super::{
    Ending, JobError, Plan,
    folder::{Folder, Marker},
    judge::judge,
    record::Record,
};
use crate::TraceSummary;

/// The name under which a run submits its own result.
pub const OBSERVER: &str = "job";

/// A run in this process. If it is dropped or the process dies, the run counts as killed.
#[derive(Debug)]
#[must_use]
pub struct Started {
    name: String,
    time: DateTime<Utc>,
    folder: Folder,
    marker: Marker,
    record: Record,
}

impl Started {
    pub(super) fn new(
        name: &str,
        folder: Folder,
        record: Record,
        time: DateTime<Utc>,
    ) -> Result<Self, JobError> {
        Ok(Self { name: name.into(), time, marker: folder.mark(time)?, folder, record })
    }

    /// The effective plan: the one given, with its unset fields taken from the declared one.
    pub fn plan(&self) -> Plan {
        self.record.plan()
    }

    /// Whether the run before this one failed.
    pub fn follows_failure(&self) -> bool {
        self.record.has_failed()
    }

    /// A submission for a result store, which says that the job is running and therefore not late.
    pub fn submission(&self, cx: &Context) -> Submission {
        submission(&self.name, &self.folder, self.record.clone(), cx)
    }

    /// Records what the run's traces show. A problem in them fails the job's check while it runs.
    #[doc(hidden)]
    pub fn report_traces(&self, traces: &TraceSummary) -> io::Result<()> {
        self.marker.write(traces)
    }

    /// Records how the run ended, and passes a failure to `log`. Returns the job's result, so that
    /// a result store can have it before the next check.
    pub fn finish(
        self,
        ending: &Ending,
        cx: &Context,
        log: impl FnOnce(NewError),
    ) -> Result<Submission, JobError> {
        let Self { name, time, folder, marker, .. } = self;
        let record = end(&folder, &name, Some(time), ending, cx, log);
        marker.remove();
        Ok(submission(&name, &folder, record?, cx))
    }
}

fn submission(name: &str, folder: &Folder, record: Record, cx: &Context) -> Submission {
    let job = judge(name, &folder.content(record, cx.now()), &[], cx.now());
    let info = job.info().defined_in(folder.0.parent().unwrap_or(Path::new("/")));
    let result = job.outcome().into_result(&info, cx);
    Submission::of_check(OBSERVER, info, result)
}

/// Records a run that began at `started`, or else at the announced start time.
pub(super) fn end(
    folder: &Folder,
    name: &str,
    started: Option<DateTime<Utc>>,
    ending: &Ending,
    cx: &Context,
    log: impl FnOnce(NewError),
) -> Result<Record, JobError> {
    let now = cx.now();
    let (run, output) = ending.explain(now, cx);
    if let Some(error) = ending.error_of(name, &run, output) {
        log(error);
    }
    // Redact again, since logging may have registered more secrets.
    let mut run = run.cleaned(cx.redactor());
    folder.update(now, |record| {
        let started = started.or(record.announced.take());
        run.seconds = started.map(|time| (now - time).num_milliseconds().max(0) as f64 / 1e3);
        // A run that was cut off does not show that a failure is over.
        if run.failure.is_some() || !(ending.is_cut_off && record.has_failed()) {
            record.add(run);
        }
    })
}
