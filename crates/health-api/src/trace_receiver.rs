//! Receives the traces of one child process, with no daemon.

use std::{
    convert::Infallible,
    fmt, io,
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex},
};

use axum::Router;
use health_core::{Clock, NewError, support::lock};
use health_monitor::TraceSummary;
use health_traces::{Batch, MemberName, Receipt, Tracker, TrackerConfig};

use crate::{
    http::otlp::{self, Destination},
    quotas::Quotas,
    refusal::Refusal,
    server,
};

const MAX_CONNECTIONS: usize = 256;

/// An OTLP/HTTP endpoint on a free loopback port. All that arrives there counts for one member.
///
/// Clones share it.
#[derive(Clone)]
pub struct TraceReceiver(Arc<Shared>);

struct Shared {
    listener: TcpListener,
    /// It cannot be guessed, which keeps out web pages and the machine's other users.
    path: String,
    url: String,
    member: MemberName,
    clock: Box<dyn Clock>,
    quotas: Quotas,
    tracker: Mutex<Tracker>,
    summary: Mutex<Option<TraceSummary>>,
}

impl TraceReceiver {
    /// Takes a port. Nothing is answered before [`serve`](Self::serve).
    pub fn bind(
        member: MemberName,
        config: TrackerConfig,
        clock: impl Clock + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let path = format!(
            "/{:016x}",
            getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?
        );
        Ok(Self(Arc::new(Shared {
            url: format!("http://{}{path}", listener.local_addr()?),
            listener,
            path,
            member,
            clock: Box::new(clock),
            quotas: Quotas::default(),
            tracker: Mutex::new(Tracker::new(config)),
            summary: Mutex::default(),
        })))
    }

    /// The value for `OTEL_EXPORTER_OTLP_ENDPOINT`.
    pub fn url(&self) -> &str {
        &self.0.url
    }

    /// Answers exports until the future is dropped. It fails only as it begins.
    pub async fn serve(&self) -> io::Result<Infallible> {
        let listener = tokio::net::TcpListener::from_std(self.0.listener.try_clone()?)?;
        let add = |all: Router<_>, (path, to)| all.route(&format!("{}{path}", self.0.path), to);
        let router = otlp::routes().into_iter().fold(Router::new(), add).with_state(self.clone());
        Ok(server::accept(&listener, &router, MAX_CONNECTIONS).await)
    }

    /// Lets time pass, and returns the new entries for the error log. Call it about once a second.
    pub fn tick(&self) -> Vec<NewError> {
        let mut tracker = lock(&self.0.tracker);
        tracker.tick(self.0.clock.now());
        tracker.take_errors()
    }

    /// Ends the open traces because the child has exited, and returns the last entries.
    pub fn end_traces(&self) -> Vec<NewError> {
        let mut tracker = lock(&self.0.tracker);
        tracker.end_all();
        tracker.take_errors()
    }

    /// What the traces show now; `None` if none has come.
    pub fn summary(&self) -> Option<TraceSummary> {
        let mut summary = lock(&self.0.summary);
        if let Some((_, newer)) = lock(&self.0.tracker).take_summaries().pop() {
            *summary = Some(newer);
        }
        summary.clone()
    }
}

impl Destination for TraceReceiver {
    fn quotas(&self) -> &Quotas {
        &self.0.quotas
    }

    fn ingest(&self, batch: Batch) -> Result<Receipt, Refusal> {
        let batch = batch.attributed_to(&self.0.member);
        Ok(lock(&self.0.tracker).ingest(batch, self.0.clock.now()))
    }
}

impl fmt::Debug for TraceReceiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TraceReceiver").field("member", &self.0.member).finish_non_exhaustive()
    }
}
