//! Talks to one server and gathers evidence. What the evidence means is decided in `verdict`.

mod call;
mod events;
mod http;
mod import;
mod message;
mod session;
mod sse;
mod stdio;
mod tools;

use std::{process::ExitStatus, time::Duration};

use health_core::support::http::HttpFailure;
use tokio::time::timeout;

pub(crate) use self::{
    call::{Call, Called},
    tools::Tools,
};
use self::{
    http::Streamable,
    message::RpcError,
    session::{HandshakeMode, Session},
    sse::SseConnection,
    stdio::Process,
};
use crate::{
    cause,
    launch::{Launch, Local, Remote, Transport},
};

const MAX_MESSAGE_BYTES: usize = 8 << 20;
/// Of one process's stdout, or one event stream.
const MAX_STREAM_BYTES: usize = 32 << 20;

/// The description of one probe. Equal plans are run only once per run.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Plan {
    pub(crate) launch: Launch,
    pub(crate) import: bool,
    pub(crate) call: Option<Call>,
    /// The timeout for each attempt to start the server.
    pub(crate) timeout: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stage {
    #[default]
    Spawn,
    Connect,
    Import,
    Handshake,
    Tools,
}

impl Stage {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Spawn => "spawn",
            Self::Connect => "connect",
            Self::Import => "import",
            Self::Handshake => "handshake",
            Self::Tools => "tools/list",
        }
    }
}

/// What stopped a probe.
#[derive(Debug)]
pub(crate) enum Fault {
    NoProgram,
    NoFolder,
    CannotStart(std::io::Error),
    /// The server exited. `None` if it closed stdout but is still running.
    Ended(Option<ExitStatus>),
    Timeout,
    /// The server exceeded a limit. The text completes the sentence "It ...".
    Flood(String),
    /// The server broke the protocol. The text completes the sentence "It ...".
    Protocol(String),
    Refused(RpcError),
    Network(HttpFailure),
    Status {
        status: reqwest::StatusCode,
        challenge: Option<String>,
        said: String,
    },
}

impl Fault {
    fn over_limit(what: &str, bytes: usize) -> Self {
        Self::Flood(format!("sent {what} of more than {} MiB", bytes >> 20))
    }
}

/// What became of a copy of the server that was running already.
#[derive(Clone, Copy, Debug)]
pub(crate) enum OtherCopy {
    Runs,
    Ended {
        pid: u32,
        is_remembered: bool,
    },
    /// The probe was skipped, because an earlier probe caused the running copy to exit.
    Spared,
}

/// All that a probe saw. Its text is not yet redacted.
#[derive(Debug, Default)]
pub(crate) struct Evidence {
    /// The last stage reached.
    pub(crate) stage: Stage,
    pub(crate) fault: Option<Fault>,
    pub(crate) protocol_version: Option<String>,
    pub(crate) server_version: Option<String>,
    /// From the start to the end of the handshake.
    pub(crate) start: Option<Duration>,
    pub(crate) listing: Option<Duration>,
    pub(crate) tools: Tools,
    /// The server legitimately has no tools, because it serves resources or prompts.
    pub(crate) needs_no_tools: bool,
    /// The answer to the test call, if one was made.
    pub(crate) called: Option<Result<Called, Fault>>,
    pub(crate) other_copy: Option<OtherCopy>,
    /// The first line on stdout that was not a JSON-RPC message.
    pub(crate) noise: Option<String>,
    /// The other transport, if the entry's failed and that one works at the same address.
    pub(crate) working_transport: Option<&'static str>,
    /// The end of the server's stderr.
    pub(crate) stderr: String,
}

impl Plan {
    /// Dropping the future kills whatever it started.
    pub(crate) async fn run(&self) -> Evidence {
        let mut evidence = match &self.launch {
            Launch::Local(local) => self.local(local).await,
            Launch::Remote(remote) => self.remote(remote).await,
        };
        // After the whole tool list, only the test call is left to go wrong.
        if let Some(fault) = evidence.fault.take_if(|_| evidence.listing.is_some()) {
            evidence.called = Some(Err(fault));
        }
        evidence
    }

    async fn local(&self, local: &Local) -> Evidence {
        if self.import
            && self.call.is_none()
            && let Some(evidence) = import::probe(local, self.timeout).await
        {
            return evidence;
        }
        let first = self.start(local, HandshakeMode::DiscoverFirst).await;
        // Some healthy older servers exit or fail on any request before `initialize`, so retry.
        let may_reject_discover = first.stage == Stage::Handshake
            && matches!(
                first.fault,
                Some(Fault::Ended(_) | Fault::Refused(_) | Fault::Protocol(_))
            )
            && !cause::is_import_crash(&first.stderr);
        if may_reject_discover { self.start(local, HandshakeMode::Legacy).await } else { first }
    }

    async fn start(&self, local: &Local, opening: HandshakeMode) -> Evidence {
        let mut evidence = Evidence::default();
        match Process::spawn(local) {
            Ok(mut process) => {
                let talk =
                    Session::new(&mut process, &mut evidence).run(opening, self.call.as_ref());
                evidence.fault = within(self.timeout, talk).await.err();
                process.end(&mut evidence).await;
            }
            Err(fault) => evidence.fault = Some(fault),
        }
        evidence
    }

    async fn remote(&self, remote: &Remote) -> Evidence {
        let mut evidence = Evidence { stage: Stage::Connect, ..Evidence::default() };
        evidence.fault = self.exchange(remote, &mut evidence).await.err();
        if evidence.stage == Stage::Handshake && matches!(evidence.fault, Some(Fault::Network(_))) {
            evidence.stage = Stage::Connect;
        }
        evidence.working_transport = self.other_transport(remote, &evidence).await;
        evidence
    }

    async fn other_transport(&self, remote: &Remote, failed: &Evidence) -> Option<&'static str> {
        let is_mismatch = match failed.fault.as_ref().filter(|_| failed.stage != Stage::Tools)? {
            Fault::Status { status, .. } => matches!(status.as_u16(), 400 | 404..=406),
            // A streamable server may hold a GET open, and never name an endpoint.
            Fault::Timeout => remote.transport == Transport::Sse,
            fault => matches!(fault, Fault::Protocol(_)),
        };
        let (transport, name) = match remote.transport {
            Transport::Http if is_mismatch => (Transport::Sse, "sse"),
            Transport::Sse if is_mismatch => (Transport::Http, "http"),
            _ => return None,
        };
        let other = Remote { transport, ..remote.clone() };
        let without_call = Self { call: None, ..self.clone() };
        without_call.exchange(&other, &mut Evidence::default()).await.is_ok().then_some(name)
    }

    async fn exchange(&self, remote: &Remote, evidence: &mut Evidence) -> Result<(), Fault> {
        let client = http::client(remote)?;
        let mut refusal = None;
        if remote.transport != Transport::Sse {
            let mut wire = Streamable::new(client.clone(), remote.url.clone());
            let talk = Session::new(&mut wire, evidence)
                .run(HandshakeMode::DiscoverFirst, self.call.as_ref());
            let mut outcome = within(self.timeout, talk).await;
            // Some healthy older servers disconnect or reply wrongly on an unknown method, so
            // retry.
            if evidence.stage == Stage::Handshake
                && matches!(outcome, Err(Fault::Network(_) | Fault::Protocol(_)))
            {
                let talk = Session::new(&mut wire, evidence)
                    .run(HandshakeMode::Legacy, self.call.as_ref());
                outcome = within(self.timeout, talk).await;
            }
            wire.end().await;
            let may_be_sse = remote.transport == Transport::HttpThenSse
                && evidence.stage == Stage::Handshake
                && matches!(&outcome, Err(Fault::Status { status, .. }) if matches!(status.as_u16(), 400 | 404 | 405));
            if !may_be_sse {
                return outcome;
            }
            refusal = outcome.err();
        }
        let talk = async {
            let opened = SseConnection::open(client, &remote.url).await;
            let mut wire = opened.map_err(|fault| match fault {
                Fault::Status { status, .. } if matches!(status.as_u16(), 401 | 403) => fault,
                Fault::Status { .. } => refusal.unwrap_or(fault),
                _ => fault,
            })?;
            Session::new(&mut wire, evidence).run(HandshakeMode::Legacy, self.call.as_ref()).await
        };
        within(self.timeout, talk).await
    }
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    timeout(limit, work).await.unwrap_or(Err(Fault::Timeout))
}
