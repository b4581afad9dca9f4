//! Serves a daemon on its own port, with limits on connections and their duration.

use std::{
    convert::Infallible,
    fs::File,
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use axum::Router;
use fs2::FileExt;
use health_core::support::files;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use rustix::process::{Resource, getrlimit};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_io_timeout::TimeoutWriter;

use crate::{Access, Daemon, address::Address, http::SEND_TIMEOUT};

const MAX_CONNECTIONS: usize = 4_096;
/// How many connections over the limit get an error reply at once. Any more are just closed.
const MAX_REFUSALS: usize = 32;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// Also how long an idle connection is kept, so it is well above the usual time between beats.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);

/// Why a daemon cannot be served.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The address is reachable from other machines, and no token is set.
    #[error("{0} can be reached from other machines, so it needs a token")]
    NeedsToken(SocketAddr),
    /// Two daemons would overwrite each other's state.
    #[error("another daemon already uses {0}")]
    AlreadyRunning(PathBuf),
    /// The address could not be bound.
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, #[source] io::Error),
}

/// A port on which a daemon's router is served.
#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
    router: Router,
    address: Address,
    max_connections: usize,
    _lock: Option<File>,
}

impl Access {
    /// Whether it is safe to listen on this address: any but loopback needs a token.
    pub fn permits(&self, address: SocketAddr) -> Result<(), ServeError> {
        let is_safe = self.has_token() || address.ip().to_canonical().is_loopback();
        is_safe.then_some(()).ok_or(ServeError::NeedsToken(address))
    }
}

impl Server {
    /// Listens on `address`, and records it in the state folder for [`Client::locate`].
    ///
    /// [`Client::locate`]: crate::Client::locate
    pub async fn bind(daemon: &Daemon, address: SocketAddr) -> Result<Self, ServeError> {
        daemon.parts().access.permits(address)?;
        let lock = daemon.0.disk.dir().map(lock).transpose()?.flatten();
        let refused = |error| ServeError::Listen(address, error);
        let listener = TcpListener::bind(address).await.map_err(refused)?;
        let address = Address::of(listener.local_addr().map_err(refused)?);
        daemon.0.disk.announce(address.clone());
        let router = daemon.router();
        Ok(Self { listener, router, address, max_connections: MAX_CONNECTIONS, _lock: lock })
    }

    /// Sets the connection limit, 4,096 by default. It is capped at half the process's open file
    /// limit.
    #[must_use]
    pub fn max_connections(self, max_connections: usize) -> Self {
        Self { max_connections, ..self }
    }

    /// The URL at which this machine can reach the server.
    pub fn url(&self) -> &str {
        &self.address.url
    }

    /// Answers requests. Dropping the future closes its connections.
    pub async fn run(&self) -> Infallible {
        accept(&self.listener, &self.router, self.max_connections).await
    }
}

/// Serves `router` on each connection, up to a limit.
pub(crate) async fn accept(
    listener: &TcpListener,
    router: &Router,
    max_connections: usize,
) -> Infallible {
    let files = getrlimit(Resource::Nofile).current.and_then(|n| usize::try_from(n).ok());
    let limit = max_connections.min(files.unwrap_or(usize::MAX) / 2);
    let (mut connections, mut refusals) = (JoinSet::new(), JoinSet::new());
    loop {
        let accepted = tokio::select! {
            biased;
            Some(_) = connections.join_next() => continue,
            Some(_) = refusals.join_next() => continue,
            accepted = listener.accept() => accepted,
        };
        match accepted {
            Ok((stream, _)) if connections.len() < limit => {
                connections.spawn(serve_connection(stream, router.clone()));
            }
            Ok((stream, _)) if refusals.len() < MAX_REFUSALS => {
                refusals.spawn(timeout(Duration::from_secs(1), refuse(stream, limit)));
            }
            Ok(_) => {}
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::warn!("a connection could not be accepted: {error}");
                sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

/// If the lock file cannot be opened, serve without a lock.
fn lock(state_dir: &Path) -> Result<Option<File>, ServeError> {
    let path = state_dir.join("daemon.lock");
    let Ok(file) = files::open_lock(&path) else { return Ok(None) };
    match FileExt::try_lock_exclusive(&file) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
            Err(ServeError::AlreadyRunning(state_dir.into()))
        }
        _ => Ok(Some(file)),
    }
}

async fn serve_connection(stream: TcpStream, router: Router) {
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(SEND_TIMEOUT));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(Box::pin(stream)), TowerToHyperService::new(router));
    if let Err(error) = connection.with_upgrades().await {
        tracing::debug!("a connection ended: {error}");
    }
}

async fn refuse(mut stream: TcpStream, limit: usize) -> io::Result<u64> {
    let body = format!(r#"{{"error":"the limit of {limit} connections is reached"}}"#);
    let reply = format!(
        "HTTP/1.1 429 Too Many Requests\r\nconnection: close\r\nretry-after: 1\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    // Wait for the request, since a client may discard a reply that arrives before it.
    stream.peek(&mut [0]).await?;
    stream.write_all(reply.as_bytes()).await?;
    stream.shutdown().await?;
    // Closing on an unread request would reset the connection, and the reply could be lost.
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
}
