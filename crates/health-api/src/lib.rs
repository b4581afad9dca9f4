//! The daemon of agent-health as a library: periodic checks, a REST API, a WebSocket, metrics and
//! a dashboard.
//!
//! A [`Daemon`] keeps an engine's results fresh and gives an axum `Router`, which a host mounts
//! under any prefix. A [`Client`] talks to one from another process.
//!
//! ```
//! use health_api::Daemon;
//! use health_core::{CheckInfo, Category, Engine, Environment, HealthStatus, Outcome, sync_check};
//!
//! # #[tokio::main] async fn main() {
//! let queue = CheckInfo::new("queue", "Job Queue", Category::STORAGE);
//! let engine = Engine::builder(Environment::new("/home/agent"))
//!     .check(sync_check(queue, |_| Outcome::warning("The queue is full")))
//!     .build();
//!
//! let daemon = Daemon::builder(engine).build();
//! let app: axum::Router = axum::Router::new().nest("/health", daemon.router());
//! tokio::spawn(daemon.clone().run());
//!
//! assert_eq!(daemon.check_all().await.status, HealthStatus::Degraded);
//! # }
//! ```

mod access;
mod address;
mod client;
mod daemon;
mod edit_finder;
mod heartbeat;
mod http;
mod quotas;
mod refusal;
mod server;
mod trace_receiver;

pub use access::{Access, InvalidOrigin};
pub use client::{Client, ClientError};
pub use daemon::{Daemon, DaemonBuilder};
#[doc(hidden)]
pub use edit_finder::{EditFinder, ProposedEdit};
pub use heartbeat::Heartbeat;
pub use server::{ServeError, Server};
pub use trace_receiver::TraceReceiver;
