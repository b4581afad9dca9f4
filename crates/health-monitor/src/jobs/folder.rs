//! One job's folder: its record, and a locked file for each run that is under way.
//!
//! The system drops a lock however its process ends, so a file that nobody holds is a run that was
//! killed outright. A job has a folder of its own so that a write costs the same among thousands.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    time::Duration,
};

use chrono::{DateTime, TimeDelta, Utc};
use health_core::{
    StateError,
    support::{files, state::StateFile},
};

use super::{JobError, Run, record::Record};
use crate::TraceSummary;

const PATIENCE: Duration = Duration::from_secs(1);
/// Another process may record a run after this one has read the clock.
const CLOCK_MARGIN: TimeDelta = TimeDelta::minutes(1);
/// A run's saved start can be this much before the one in its marker's name.
const ROUNDING: TimeDelta = TimeDelta::milliseconds(2);
/// A summary in a marker is padded to this size, so that one write replaces it whole.
const SUMMARY_BYTES: usize = 512;

#[derive(Debug)]
pub(super) struct Folder(pub(super) PathBuf);

/// A job's record, with any killed runs added, and the start of its run in progress.
pub(super) struct Content {
    pub(super) record: Record,
    /// When the oldest run began whose process lives.
    pub(super) running: Option<DateTime<Utc>>,
    /// The traces of such a run, if they show a problem.
    pub(super) traces: Option<TraceSummary>,
    /// The markers of the runs in progress that would count as failed if they were killed.
    pub(super) markers: Vec<PathBuf>,
}

/// A locked file that marks a run in progress. It is empty, or has a summary of the run's traces.
#[derive(Debug)]
pub(super) struct Marker {
    path: PathBuf,
    held: File,
}

/// The markers in a folder, by when their runs began.
#[derive(Default)]
struct Markers {
    held: Vec<(DateTime<Utc>, PathBuf)>,
    traces: Option<TraceSummary>,
    abandoned: Vec<(DateTime<Utc>, PathBuf)>,
}

impl Folder {
    fn file(&self) -> StateFile<Record> {
        StateFile::new(self.0.join("job.json"), 1)
    }

    pub(super) fn read(&self, now: DateTime<Utc>) -> Result<Content, StateError> {
        // In this order, a run that ends meanwhile is seen in one place at least.
        let markers = self.markers();
        let mut record = self.file().load()?.unwrap_or_default();
        markers.add_to(&mut record, now);
        Ok(markers.into_content(record, now))
    }

    /// Changes the record, and replaces one that is damaged.
    pub(super) fn update(
        &self,
        now: DateTime<Utc>,
        change: impl FnOnce(&mut Record),
    ) -> Result<Record, JobError> {
        let file = self.file();
        let _others_wait = file.lock(PATIENCE);
        let markers = self.markers();
        let saved = match file.load() {
            Err(StateError::Damaged { .. }) => None,
            loaded => loaded?,
        };
        let mut record =
            saved.clone().unwrap_or_else(|| Record { since: now, ..Record::default() });
        markers.add_to(&mut record, now);
        record.change(now, change);
        if saved.as_ref() != Some(&record) {
            file.save(&record)?;
        }
        markers.abandoned.iter().for_each(|(_, path)| _ = fs::remove_file(path));
        Ok(record)
    }

    pub(super) fn mark(&self, started: DateTime<Utc>) -> Result<Marker, JobError> {
        let path =
            self.0.join(format!("{}.{}.run", started.timestamp_micros(), std::process::id()));
        // Rename it only after locking it, or a reader could take it for a killed run.
        let draft = path.with_extension("new");
        let make = || {
            let held = files::open(&draft, File::options().write(true).create(true))?;
            held.try_lock()?;
            fs::rename(&draft, &path).map(|()| held)
        };
        let held = make().map_err(|source| JobError::Folder { path: self.0.clone(), source })?;
        Ok(Marker { path, held })
    }

    /// Adds the runs in progress to a record that was just read.
    pub(super) fn content(&self, record: Record, now: DateTime<Utc>) -> Content {
        self.markers().into_content(record, now)
    }

    fn markers(&self) -> Markers {
        let mut markers = Markers::default();
        for path in fs::read_dir(&self.0).into_iter().flatten().flatten().map(|it| it.path()) {
            let Some(started) = start_of(&path) else { continue };
            match open_if_held(&path) {
                Ok(Some(file)) => {
                    markers.held.push((started, path));
                    markers.traces = markers.traces.or_else(|| traces_with_problem(file));
                }
                Ok(None) => markers.abandoned.push((started, path)),
                Err(_) => {}
            }
        }
        markers.held.sort();
        markers.abandoned.sort();
        markers
    }
}

impl Markers {
    /// Adds each killed run, unless a run that began later has ended.
    fn add_to(&self, record: &mut Record, now: DateTime<Utc>) {
        for &(started, _) in &self.abandoned {
            if is_latest(started, record, now) {
                record.add(Run::killed(started));
            }
        }
    }

    fn into_content(self, record: Record, now: DateTime<Utc>) -> Content {
        let running = self.held.first().map(|(started, _)| *started);
        let latest = self.held.into_iter().filter(|(started, _)| is_latest(*started, &record, now));
        let markers = latest.map(|(_, path)| path).collect();
        Content { record, running, traces: self.traces, markers }
    }
}

/// Whether the last recorded run began before `started`.
fn is_latest(started: DateTime<Utc>, record: &Record, now: DateTime<Utc>) -> bool {
    // An end in the future was noted before the clock was set back.
    let is_earlier = |last: &Run| {
        started - last.start() > ROUNDING || last.time > now.max(started) + CLOCK_MARGIN
    };
    record.runs.last().is_none_or(is_earlier)
}

impl Marker {
    pub(super) fn write(&self, traces: &TraceSummary) -> io::Result<()> {
        let json = serde_json::to_string(traces)?;
        self.held.write_all_at(format!("{json:SUMMARY_BYTES$}").as_bytes(), 0)
    }

    pub(super) fn remove(self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn start_of(path: &Path) -> Option<DateTime<Utc>> {
    let (micros, _) = path.file_name()?.to_str()?.strip_suffix(".run")?.split_once('.')?;
    DateTime::from_timestamp_micros(micros.parse().ok()?)
}

fn traces_with_problem(mut marker: File) -> Option<TraceSummary> {
    let mut json = [0; SUMMARY_BYTES];
    marker.read_exact(&mut json).ok()?;
    let traces: TraceSummary = serde_json::from_slice(&json).ok()?;
    traces.problem_and_fix().map(|_| traces)
}

fn open_if_held(marker: &Path) -> io::Result<Option<File>> {
    let file = files::open(marker, File::options().read(true))?;
    Ok((!files::is_abandoned(&file)?).then_some(file))
}
