//! Reads a client's own log to see whether it managed to start a server the last time.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use chrono::{DateTime, Utc};
use health_core::{Environment, support::files};

use crate::config::{self, Event, Logged, Server};

/// How much of the end of a log is read.
const MAX_BYTES: u64 = 256 << 10;
const MAX_STDERR_LINES: usize = 100;

pub(crate) enum LastStart {
    Connected,
    Failed(FailedStart),
}

/// A failed start, as the client logged it. The text is not redacted yet.
pub(crate) struct FailedStart {
    pub(crate) log: PathBuf,
    pub(crate) time: DateTime<Utc>,
    /// The client's error message.
    pub(crate) reason: String,
    pub(crate) stderr: String,
    /// The client's working folder, where the log has it.
    pub(crate) folder: Option<PathBuf>,
}

impl FailedStart {
    /// `Some` if the client could not find the program, with the program's name if the log has it.
    pub(crate) fn missing_program(&self) -> Option<Option<&str>> {
        let between = |start, end| Some(self.reason.split_once(start)?.1.rsplit_once(end)?.0);
        let named = between("spawn ", " ENOENT").or(between("not found in $PATH: \"", "\""));
        let is_unnamed = self.reason.starts_with("Failed to spawn process: No such file");
        (named.is_some() || is_unnamed).then_some(named)
    }
}

pub(crate) fn last_start(server: &Server, env: &Environment) -> Option<LastStart> {
    let logs = server.client.logs.as_ref()?;
    let folders = logs.folders.iter().filter_map(|folder| config::locate(env, folder));
    let folders: Vec<_> = folders.filter(|folder| folder.is_dir()).collect();
    let patterns = (logs.patterns)(&server.name, server.project.as_deref());
    let (changed, log) = patterns.iter().find_map(|pattern| newest(&folders, pattern))?;

    let (mut last, mut stderr) = (None, Vec::new());
    for line in end_of(&log)?.lines() {
        let Some(Logged { event, time, folder }) = (logs.read)(line, &server.name) else {
            continue;
        };
        match event {
            Event::Started => (last, stderr) = (None, Vec::new()),
            Event::Connected => last = Some(LastStart::Connected),
            Event::Stderr(words) => stderr.push(words),
            Event::Failed(reason) => {
                let (log, time) = (log.clone(), time.unwrap_or(changed));
                let failed = FailedStart { log, time, reason, stderr: String::new(), folder };
                // Keep the first failure. Later ones are its effects, or just the client quitting.
                if last.is_none() || failed.missing_program().is_some() {
                    last = Some(LastStart::Failed(failed));
                }
            }
        }
    }
    if let Some(LastStart::Failed(failed)) = &mut last {
        failed.stderr = stderr[stderr.len().saturating_sub(MAX_STDERR_LINES)..].join("\n");
    }
    last
}

/// The newest matching log. Empty logs are skipped, as they come from windows that never started
/// the server.
fn newest(folders: &[PathBuf], pattern: &str) -> Option<(DateTime<Utc>, PathBuf)> {
    let within = |folder: &PathBuf| {
        glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(folder.to_str()?))).ok()
    };
    let logs = folders.iter().filter_map(within).flatten().flatten().filter_map(|log| {
        let meta = log.metadata().ok().filter(|meta| meta.len() > 0)?;
        Some((meta.modified().ok()?.into(), log))
    });
    logs.max()
}

fn end_of(log: &Path) -> Option<String> {
    let mut file = files::open(log, File::options().read(true)).ok()?;
    let start = file.metadata().ok()?.len().saturating_sub(MAX_BYTES);
    file.seek(SeekFrom::Start(start)).ok()?;
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    // Drop the partial first line: it may hold half a secret, which the redactor would miss.
    Some(if start > 0 { text.split_once('\n')?.1.into() } else { text.into() })
}
