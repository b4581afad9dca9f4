//! Answers one event of a client.

mod briefing;
mod daemon;
mod event;
mod fields;
mod memory;

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use health_core::{
    CHECKS_FRESH, Clock, Issues, NewError, Projects, Report, ResultReader, SystemClock,
};

use self::{
    briefing::{CurrentIssues, SentNotices},
    daemon::{Daemon, Sent},
    event::{Event, Kind},
    memory::Memory,
};
use crate::Client;

/// The largest event. Hermes sends the whole conversation with each prompt.
pub const MAX_EVENT_BYTES: usize = 64 << 20;

const USUAL_INTERVAL: Duration = Duration::from_secs(300);
/// A daemon that is this many rounds late is taken to be gone.
const ROUNDS_UNTIL_OLD: u32 = 3;
const SHORTEST_MAX_AGE: Duration = Duration::from_secs(60);

/// Why an event was not handled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EventError {
    /// It is over [`MAX_EVENT_BYTES`].
    #[error("the event is over the limit of {MAX_EVENT_BYTES} bytes")]
    TooLarge,
    /// It is not a JSON object. What it is instead is not repeated, as it may be a secret.
    #[error("the event is not a JSON object")]
    NotAnObject,
}

/// What is left for the caller to do about an event.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Response {
    /// To be printed for the client. Mostly empty.
    pub output: String,
    /// A tool's or the model's failure, not yet redacted, for an
    /// [`ErrorSink`](health_core::ErrorSink). Its source is `<client>.tool` or `<client>.api`.
    pub failure: Option<NewError>,
    /// The report is old, and this caller alone should start a run that saves a new one.
    pub refresh: bool,
}

/// Handles a client's hook events. It reads the saved report, and runs no check.
#[derive(Clone, Debug)]
#[must_use]
pub struct Hook {
    client: Client,
    state_dir: PathBuf,
    max_age: Duration,
    results_ttl: Option<Duration>,
    folder: PathBuf,
    daemon: Option<Daemon>,
    clock: Arc<dyn Clock>,
}

impl Hook {
    /// A hook that finds the report in `state_dir`, and keeps its own state there.
    pub fn new(client: Client, state_dir: impl Into<PathBuf>) -> Self {
        let (max_age, clock) = (USUAL_INTERVAL * ROUNDS_UNTIL_OLD, Arc::new(SystemClock));
        Self {
            client,
            state_dir: state_dir.into(),
            max_age,
            results_ttl: None,
            folder: PathBuf::new(),
            daemon: None,
            clock,
        }
    }

    /// Says how often the checks run; by default every 5 minutes. A [refresh](Response::refresh) is
    /// asked for after three such rounds without one, and after a minute at the soonest.
    pub fn interval(self, interval: Duration) -> Self {
        Self { max_age: SHORTEST_MAX_AGE.max(interval.saturating_mul(ROUNDS_UNTIL_OLD)), ..self }
    }

    /// Sets how long a result lasts, as [`ResultReader::ttl`] does.
    pub fn results_ttl(self, ttl: Duration) -> Self {
        Self { results_ttl: Some(ttl), ..self }
    }

    /// Sets the session's working folder, for events that lack one. The agent is shown the issues
    /// of its own project, and of no other.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), ..self }
    }

    /// Sends beats to the daemon at `address`, and waits at most 250 ms for each.
    pub fn daemon(self, address: SocketAddr, token: Option<&str>) -> Self {
        Self { daemon: Some(Daemon { address, token: token.map(Into::into) }), ..self }
    }

    /// Replaces the system's clock.
    pub fn clock(self, clock: impl Clock + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Handles the event that a client wrote to a hook's stdin. An unknown event is ignored, and
    /// so is a daemon or a state file that cannot be used.
    pub fn handle(&self, input: &[u8]) -> Result<Response, EventError> {
        if input.len() > MAX_EVENT_BYTES {
            return Err(EventError::TooLarge);
        }
        let input = String::from_utf8_lossy(input);
        let event = Event::parse(self.client, input.trim_start_matches('\u{feff}'))
            .map_err(|_| EventError::NotAnObject)?;
        let now = self.clock.now();
        let beat = self.daemon.as_ref().and_then(|it| it.tell(self.client, &event, now));
        if matches!(event.kind, Kind::WaitsForUser | Kind::TurnEnded | Kind::Other) {
            beat.and_then(Sent::reports_loop);
            return Ok(Response { failure: event.failure, ..Response::default() });
        }

        let reader = ResultReader::in_dir(&self.state_dir);
        let reader = self.results_ttl.into_iter().fold(reader, ResultReader::ttl);
        let Issues { report, last_whole_run, .. } = reader.issues(now).unwrap_or_default();
        // Projects are known by their real paths.
        let folder = std::fs::canonicalize(&event.cwd).unwrap_or_else(|_| self.folder.clone());
        if matches!(event.kind, Kind::Started | Kind::Prompted) && folder.is_absolute() {
            Projects::in_dir(&self.state_dir).note(&folder, now);
        }
        let current = CurrentIssues::of(&report.for_folder(&folder));
        let whole_report = || reader.report(now).unwrap_or_default().for_folder(&folder);
        // A time far in the future means that the clock has jumped.
        let age = last_whole_run.and_then(|time| (now - time).abs().to_std().ok());
        let is_old = age.is_none_or(|age| age > self.max_age) || report.get(CHECKS_FRESH).is_some();
        let wants_refresh = is_old && event.kind != Kind::Ended;
        let looping = beat.and_then(Sent::reports_loop);
        let ((news, refresh), saved) = Memory::update(&self.state_dir, |memory| {
            let brief =
                |sent: &mut SentNotices| brief(sent, &event, &current, whole_report, looping);
            let news = memory.session(self.client, &event.session, brief);
            (news, wants_refresh && memory.claim_refresh(now, self.max_age))
        });
        // If the state cannot be saved, stay quiet after tool calls, or the notice would repeat
        // each time.
        let speaks = !news.is_empty() && (saved || !matches!(event.kind, Kind::Acted { .. }));
        let output = if speaks { event.answer(&news) } else { String::new() };
        Ok(Response { output, failure: event.failure, refresh: refresh && saved })
    }
}

/// Brings a session up to date, and returns what its agent is to read.
fn brief(
    sent: &mut SentNotices,
    event: &Event,
    current: &CurrentIssues,
    whole_report: impl FnOnce() -> Report,
    looping: Option<bool>,
) -> String {
    match (&event.kind, looping) {
        (Kind::Ended, _) => *sent = SentNotices::default(),
        (Kind::Acted { .. }, Some(looping)) => sent.note_loop(looping),
        _ => {}
    }
    let mut news = String::new();
    if event.reaches_agent() {
        if !event.of_subagent {
            news = sent.health_news(current, &event.kind, whole_report);
        }
        news += sent.loop_news();
    }
    news
}
