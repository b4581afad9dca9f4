//! The engine of agent-health: checks, their results, and what is made from them.
//!
//! Everything that has a health is a [`Check`]. An [`Engine`] runs checks, and a [`ResultStore`]
//! keeps what every observer has found. From its [`Report`] come the overall status and the block for an agent's prompt.
//!
//! ```
//! use health_core::{CheckInfo, Category, Engine, Environment, Outcome, Scope, sync_check};
//!
//! # #[tokio::main] async fn main() {
//! let queue = CheckInfo::new("queue", "Job Queue", Category::STORAGE);
//! let engine = Engine::builder(Environment::new("/home/agent"))
//!     .check(sync_check(queue, |_| Outcome::warning("The queue is full").fix("Start a worker")))
//!     .build();
//!
//! let report = engine.run(Scope::all()).await;
//! assert!(report.prompt_block().contains("- [WARNING] Job Queue: The queue is full"));
//! # }
//! ```

pub mod alert;
mod blocking;
mod causes;
mod check;
mod check_info;
mod clock;
mod command;
mod context;
mod diagnosis;
mod engine;
mod environment;
mod error_sink;
mod incident;
mod mutes;
mod outcome;
mod printable;
mod prompt;
mod provider;
mod redact;
mod report;
mod report_file;
mod result;
mod results;
mod scope;
mod setup;
mod state_error;
#[doc(hidden)]
pub mod support;
mod unsaved;

pub use async_trait::async_trait;

pub use blocking::sync_check;
pub use check::{BoxError, Check, CheckSource, Listing};
pub use check_info::CheckInfo;
pub use clock::{Clock, ManualClock, SystemClock};
pub use command::CommandCheck;
pub use context::Context;
pub use diagnosis::{Diagnoser, Diagnosis, Evidence, Exit, Fix, Origin, Restart, Safety};
pub use engine::{Change, Changes, Engine, EngineBuilder, Progress, Running};
pub use environment::Environment;
pub use error_sink::{ErrorSeverity, ErrorSink, NewError};
#[doc(hidden)]
pub use incident::Incident;
pub use mutes::{Mute, MuteError, Mutes};
pub use outcome::Outcome;
#[doc(hidden)]
pub use provider::{ApiKey, Credential};
pub use provider::{Provider, ProviderKind};
pub use redact::Redactor;
pub use report::{HealthStatus, Report, Summary};
pub use report_file::ReportFile;
pub use result::{Category, CheckResult, Severity, Status, Success};
#[doc(hidden)]
pub use results::{ANONYMOUS_OBSERVER, DAEMON_OBSERVER};
pub use results::{
    CHECKS_FRESH, Issues, Projects, ResultReader, ResultStore, Submission, Transition,
};
pub use scope::Scope;
pub use setup::{App, Setup};
pub use state_error::StateError;
#[doc(hidden)]
pub use unsaved::unsaved_state;
