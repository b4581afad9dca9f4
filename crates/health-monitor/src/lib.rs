//! Liveness for teams of agents: tells working from idle, stuck, looping and dead, and recovers.
//!
//! | Type | Use it for |
//! |---|---|
//! | [`Liveness`] | The rules alone: a state machine with no clock and no I/O |
//! | [`HealthMonitor`] | One team: a shared handle with a timer, callbacks and a stream of events |
//! | [`TeamManager`] | Many teams, and [`Rule`]s that turn their failures into actions |
//! | `supervisor::Supervisor` | One agent as a child process, with the feature `supervisor` |
//! | `jobs::Jobs` | Scheduled jobs, with the feature `jobs`, and `openclaw` for that agent's |
//!
//! ```
//! use health_monitor::{Beat, HealthConfig, HealthMonitor, Reason};
//!
//! # fn main() -> Result<(), health_monitor::MonitorError> {
//! let monitor = HealthMonitor::new(HealthConfig::default());
//! for _ in 0..5 {
//!     monitor.beat("coder", Beat::new().progress().action("cargo test", "1 failed"))?;
//! }
//! assert_eq!(monitor.get_unhealthy()[0].reason, Some(Reason::Looping));
//! # Ok(()) }
//! ```

mod beat;
mod callbacks;
mod check;
mod config;
mod error;
mod event;
mod hub;
#[cfg(feature = "jobs")]
pub mod jobs;
mod machine;
mod monitor;
mod reactions;
mod registry;
mod snapshot;
mod state;
mod stream;
#[cfg(feature = "supervisor")]
pub mod supervisor;
mod teams;
mod traced;
mod view;

pub use beat::{Activity, Beat, BeatReply};
pub use config::{ConfigError, HealthConfig, HealthConfigBuilder};
pub use error::{MonitorError, validate_id};
pub use event::{Event, StateChange, TeamEvent};
pub use machine::{Liveness, LoopDetector};
pub use monitor::HealthMonitor;
#[cfg(feature = "supervisor")]
pub use reactions::Performer;
pub use reactions::{Action, Reaction, Rule, Trigger};
pub use registry::{Crash, Phase, Registry, Supervision};
pub use snapshot::{Snapshot, TeamsSnapshot};
pub use state::{MemberState, Reason};
pub use stream::Events;
pub use teams::{TeamManager, TeamManagerBuilder};
pub use traced::{TokenCount, TraceSummary};
pub use view::{MemberHealth, PastReaction, StateCounts, TeamHealth};
