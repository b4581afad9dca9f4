//! Everything an agent written in Rust needs to know its own health, wired together.
//!
//! ```
//! use agent_health::{AgentHealth, Environment, NewError, Scope};
//!
//! # #[tokio::main] async fn main() {
//! # let sandbox = health_testkit::Sandbox::new();
//! # let env = Environment::new(sandbox.home());
//! let health = AgentHealth::builder(env).build(); // `Environment::from_process()` in a real host
//!
//! let report = health.check(Scope::startup()).await;
//! let system_prompt = format!("You are a helpful agent.\n{}", report.prompt_block());
//!
//! let id = health.engine().record_error(NewError::new("The job failed").source("scheduler"));
//! assert!(id.is_some());
//! # }
//! ```
//!
//! The core's items are re-exported here, and each other crate is a module. All but `store` and
//! `playbooks` are behind a feature of the module's name, and `mcp-server` adds the MCP server of
//! `tools`. `openclaw` reads that agent's scheduled jobs, and compiles SQLite. All features are on by
//! default.

#[cfg(feature = "tools")]
mod agent_tools;
mod builder;
mod causes;
#[cfg(feature = "api")]
mod daemon;
mod fix;
#[cfg(feature = "fleet")]
mod fleet_host;
#[cfg(feature = "fleet")]
mod fleet_membership;
mod health;
mod home;
#[cfg(feature = "monitor")]
mod jobs;
mod own_findings;

#[cfg(feature = "api")]
pub use health_api as api;
pub use health_core::*;
#[cfg(feature = "fleet")]
pub use health_fleet as fleet;
#[cfg(feature = "hooks")]
pub use health_hooks as hooks;
#[cfg(feature = "llm")]
pub use health_llm as llm;
#[cfg(feature = "mcp")]
pub use health_mcp as mcp;
#[cfg(feature = "monitor")]
pub use health_monitor as monitor;
#[cfg(feature = "notify")]
pub use health_notify as notify;
pub use health_playbooks as playbooks;
pub use health_store as store;
#[cfg(feature = "tools")]
pub use health_tools as tools;
#[cfg(feature = "traces")]
pub use health_traces as traces;

pub use builder::AgentHealthBuilder;
pub use health::AgentHealth;
pub use home::Home;
