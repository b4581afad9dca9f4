//! Scheduled jobs. Each is the check `job:<name>`, which fails when a run fails or is missed.
//!
//! [`Jobs`] stores the runs that are reported to it, and reads those of Hermes and OpenClaw from
//! their own stores. A job's state is derived when it is read, from its runs, its [`Plan`] and the
//! time.
//!
//! ```
//! use std::time::Duration;
//!
//! use health_core::{Context, Environment};
//! use health_monitor::jobs::{Ending, JobState, Jobs, Plan};
//!
//! # fn main() -> Result<(), health_monitor::jobs::JobError> {
//! # let sandbox = health_testkit::Sandbox::new();
//! let cx = Context::new(Environment::new(sandbox.home()));
//! let jobs = Jobs::in_dir(sandbox.path("state"));
//!
//! let run = jobs.start("digest", Plan::new().every(Duration::from_secs(3_600)), &cx)?;
//! assert_eq!(jobs.list(&cx)?[0].state, JobState::Running);
//! run.finish(&Ending::exited(1).output("No mail server"), &cx, |_error| {})?;
//! assert_eq!(jobs.list(&cx)?[0].state, JobState::Failed);
//! # Ok(()) }
//! ```

mod error;
mod folder;
mod job;
mod judge;
mod plan;
mod record;
mod run;
mod schedulers;
mod sleep;
mod source;
mod started;
mod store;

pub use error::{JobError, validate_name};
pub use job::{Job, JobState};
pub use plan::Plan;
pub use run::{Ending, Run};
#[doc(hidden)]
pub use started::OBSERVER;
pub use started::Started;
pub use store::Jobs;
