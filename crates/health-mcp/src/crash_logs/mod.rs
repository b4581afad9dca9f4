//! Watches the logs that a client keeps of its servers' stderr for a crash at import.
//!
//! This catches what a probe cannot: a server that dies only as its client really starts it.

mod watermark;

use std::{
    collections::BTreeMap,
    io::ErrorKind,
    path::{Path, PathBuf},
    time::Duration,
};

use chrono::{DateTime, TimeDelta, Utc};
use health_core::{
    Context, Environment, Outcome, Severity, StateError,
    support::{state::StateFile, text},
};
use serde::{Deserialize, Serialize};

use self::watermark::Watermark;
use crate::{
    ServerPolicy, cause,
    config::{self, STDERR_MARK},
    launch::digest,
};

const SIGNATURES: [&str; 7] = [
    "'Server' object has no attribute",
    "ModuleNotFoundError:",
    "ImportError:",
    "No module named ",
    "Error: Cannot find module",
    "Error [ERR_MODULE_NOT_FOUND]",
    "does not provide an export named",
];
/// Before a signature, these mark an optional import, which the server goes on without.
const LOW_LEVELS: [&str; 4] = ["warning", "warn", "info", "debug"];
/// Hermes writes this before each start, with the server's name and a closing quote after it.
const START_MARK: &str = "starting MCP server '";
const MAX_FILES: usize = 200;
/// How long a crash is reported after it is seen.
const HOLD: TimeDelta = TimeDelta::minutes(30);
/// How long a crash that only `doctor` has seen is kept for the next unattended run to alert on.
const WAIT_FOR_WATCHDOG: TimeDelta = TimeDelta::hours(24);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct State {
    watermarks: BTreeMap<String, Watermark>,
    hit: Option<Hit>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Hit {
    /// Unique to each crash, so that a new crash alerts again.
    event: String,
    file: String,
    /// Redacted.
    line: String,
    server: Option<String>,
    seen: DateTime<Utc>,
    seen_unattended: Option<DateTime<Utc>>,
}

impl Hit {
    /// Whether this run should report the crash. One seen by `doctor` is still alerted later.
    fn is_current(&mut self, now: DateTime<Utc>, attended: bool) -> bool {
        let within = |since: DateTime<Utc>, span| (now - since).abs() < span;
        if !attended && self.seen_unattended.is_none() && within(self.seen, WAIT_FOR_WATCHDOG) {
            self.seen_unattended = Some(now);
        }
        within(self.seen_unattended.unwrap_or(self.seen), HOLD)
    }
}

/// The files that match `patterns`, or those that the clients keep of their servers' stderr.
pub(crate) fn find(patterns: Option<&[String]>, env: &Environment) -> Vec<PathBuf> {
    let escaped = |path: &Path| PathBuf::from(glob::Pattern::escape(&path.to_string_lossy()));
    let from = Environment::new(escaped(env.home())).with_cwd(escaped(env.cwd()));
    let patterns: Vec<_> = match patterns {
        Some(patterns) => patterns.iter().map(|pattern| from.resolve(pattern)).collect(),
        None => config::stderr_logs(env)
            .iter()
            .map(|(folder, glob)| escaped(folder).join(glob))
            .collect(),
    };
    let matches = patterns.iter().filter_map(|pattern| glob::glob(pattern.to_str()?).ok());
    let mut files: Vec<_> =
        matches.flatten().flatten().filter(|path| !path.is_dir()).take(MAX_FILES).collect();
    files.sort();
    files.dedup();
    files
}

/// An enabled server, to which a crash can be attributed.
pub(crate) struct Suspect {
    pub(crate) name: String,
    pub(crate) script: Option<String>,
    pub(crate) policy: ServerPolicy,
}

pub(crate) struct CrashLogs {
    files: Vec<PathBuf>,
    /// Extra crash signatures from the user's settings.
    signatures: Vec<String>,
    servers: Vec<Suspect>,
    state: StateFile<State>,
}

impl CrashLogs {
    pub(crate) fn new(
        files: Vec<PathBuf>,
        more_signatures: &[String],
        servers: Vec<Suspect>,
        state_dir: &Path,
    ) -> Self {
        let signatures = more_signatures.iter().filter(|text| !text.is_empty()).cloned().collect();
        Self {
            files,
            signatures,
            servers,
            state: StateFile::new(state_dir.join("crash_logs.json"), 1),
        }
    }

    pub(crate) fn look(&self, cx: &Context) -> Outcome {
        let _lock = self.state.lock(Duration::from_secs(2));
        let mut problems = Vec::new();
        let before = self.state.load().unwrap_or_else(|error| {
            problems.push(format!("{error}; only new log entries are watched from now on"));
            None
        });
        let mut state = before.clone().unwrap_or_default();
        state.watermarks.retain(|path, _| Path::new(path).exists());
        let mut fresh = Vec::new();
        for path in &self.files {
            match self.scan(path, &mut state, cx) {
                Ok(hit) => fresh.extend(hit),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => {
                    problems.push(format!("cannot read {}: {error}", cx.env().show(path)))
                }
            }
        }
        // A crash that is not alerted yet is replaced only by one that is at least as severe.
        let awaits_alert = |hit: &Hit| hit.seen_unattended.is_none() && cx.now() - hit.seen < HOLD;
        let candidates = state.hit.clone().filter(awaits_alert).into_iter().chain(fresh);
        let worst = candidates.max_by_key(|hit| self.policy(hit.server.as_deref()).severity);
        state.hit = worst.or(state.hit);
        let is_current =
            state.hit.as_mut().is_some_and(|hit| hit.is_current(cx.now(), cx.is_attended()));
        if before.as_ref() != Some(&state) {
            problems.extend(self.state.save(&state).err().as_ref().map(StateError::to_string));
        }
        match (state.hit.filter(|_| is_current), problems.first()) {
            (Some(hit), _) => self.report(hit, cx),
            (None, Some(trouble)) => Outcome::warning(format!(
                "A crash could go unseen: {trouble}"
            ))
            .fix("Make sure that it is a regular file that this user may use, on a disk with room"),
            (None, None) => {
                Outcome::ok(format!("No new crash in {}", text::count(self.files.len(), "log")))
            }
        }
    }

    /// Returns the most severe new crash in one file, or the newest among equals.
    fn scan(&self, path: &Path, state: &mut State, cx: &Context) -> std::io::Result<Option<Hit>> {
        let key = path.to_string_lossy().into_owned();
        // Servers that start together share the log, so trust a traceback's path over the start
        // line.
        let (mut started, mut in_traceback) = (None, None);
        let mut found: Option<(Severity, String, Option<String>)> = None;
        let blamed = state.hit.as_ref().and_then(|hit| hit.server.clone());
        let mut started_again = false;
        let mark = watermark::advance(path, state.watermarks.get(&key), |lines| {
            for line in lines.lines() {
                // The level before this mark is the editor's, and not the server's.
                let line = line.split_once(STDERR_MARK).map_or(line, |(_, said)| said);
                if let Some((_, rest)) = line.split_once(START_MARK) {
                    (started, in_traceback) = (rest.split('\'').next().map(String::from), None);
                    started_again |= started == blamed;
                } else if line.trim_start().starts_with("File \"") {
                    in_traceback = in_traceback.take().or_else(|| self.server_in(line));
                } else if self.is_crash(line) {
                    let server = in_traceback.take().or(started.clone());
                    let severity = self.policy(server.as_deref()).severity;
                    if found.as_ref().is_none_or(|(worst, ..)| severity >= *worst) {
                        found = Some((severity, line.into(), server));
                    }
                } else if line.starts_with("Traceback") {
                    in_traceback = None;
                }
            }
        })?;
        let clean = |raw: &str| text::safe_line(raw, 400, cx.redactor());
        let hit = found.map(|(_, line, server)| Hit {
            event: digest(format!("{key} {mark:?}")),
            file: cx.env().show(path),
            line: clean(&line),
            server: server.as_deref().map(clean),
            seen: cx.now(),
            seen_unattended: None,
        });
        state.watermarks.insert(key, mark);
        // The client has restarted the server, so forget the old crash. A new one is reported
        // afresh.
        state.hit.take_if(|old| started_again && old.seen_unattended.is_some());
        Ok(hit)
    }

    fn is_crash(&self, line: &str) -> bool {
        let signature = SIGNATURES.iter().filter_map(|text| line.find(text)).min();
        signature.is_some_and(|at| !has_low_level(&line[..at]))
            || self.signatures.iter().any(|text| line.contains(text))
    }

    /// The server whose script a traceback's frame is in.
    fn server_in(&self, frame: &str) -> Option<String> {
        let has = |script: &Option<String>| script.as_ref().is_some_and(|it| frame.contains(it));
        self.servers.iter().find(|server| has(&server.script)).map(|server| server.name.clone())
    }

    fn policy(&self, name: Option<&str>) -> ServerPolicy {
        let known = self.servers.iter().find(|server| Some(server.name.as_str()) == name);
        known.map(|server| server.policy.clone()).unwrap_or_default()
    }

    fn report(&self, Hit { event, file, line, server, .. }: Hit, cx: &Context) -> Outcome {
        let who = server.as_ref().map_or("A server".into(), |name| format!("The server {name}"));
        let known = cause::of(&line, cx);
        let fix = match &known {
            Some(known) if known.kind == "sdk_break" => known.fix_hint(),
            _ => format!(
                "A restart cannot help a crash at import. Read the traceback: tail -n 50 {file}"
            ),
        };
        let failure =
            self.policy(server.as_deref()).failure(format!("{who} crashed, says {file}: {line}"));
        let failure =
            failure.fix(fix).confirmed().detail("kind", "crash_log").detail("event", event);
        known
            .into_iter()
            .fold(failure, Outcome::diagnosis)
            .detail("file", file)
            .detail("server", server)
    }
}

/// Whether the start of a line has a log level below that of an error.
fn has_low_level(start: &str) -> bool {
    let start = start.to_lowercase();
    let mut words = start.split(|c: char| !c.is_alphanumeric() && !"/_.".contains(c));
    // Python's are `UserWarning` and the like.
    words.any(|word| LOW_LEVELS.contains(&word) || word.ends_with("warning"))
}

#[cfg(test)]
#[test]
fn what_a_release_stored_opens_whole() {
    let dir = health_testkit::stored_sample("v1/state");
    health_testkit::assert_opens_whole("v1/state/mcp/crash_logs.json", |_| {
        CrashLogs::new(vec![], &[], vec![], &dir.join("mcp")).state.load().unwrap()
    });
}
