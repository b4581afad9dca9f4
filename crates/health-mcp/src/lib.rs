//! Finds MCP servers, probes each as its client would, and names the cause of a failure.
//!
//! [`McpServers`] reads the clients' config files at each run and gives an engine one check for
//! each server, each broken file and the crash logs. [`Probe`] tries a single server. No tool is
//! called but a [`TestCall`] that you set.
//!
//! ```
//! use health_core::{Context, Environment, Status};
//! use health_mcp::Probe;
//!
//! # #[tokio::main] async fn main() {
//! let crash = "echo \"ModuleNotFoundError: No module named 'httpx'\" >&2; exit 1";
//! let probe = Probe::command("sh", ["-c", crash]).require_tools(["search"]);
//!
//! let result = probe.result(&Context::new(Environment::new("/"))).await;
//! assert_eq!(result.status, Status::Critical);
//! assert_eq!(result.details["kind"], "missing_module");
//! # }
//! ```

mod cause;
mod changes;
mod client_log;
mod config;
mod copies;
mod crash_logs;
mod history;
mod inventory;
mod launch;
mod load;
mod near_miss;
mod policy;
mod probe;
mod repair;
mod review;
mod schedule;
mod secrets;
mod server_check;
mod single;
mod slots;
mod source;
mod verdict;

pub use changes::{Change, ChangeKind, VersionChange};
pub use inventory::{ConfigProblem, Inventory, ListedServer, ServerState};
pub use policy::{InvalidPattern, ProbeMode, ServerPolicy, TestCall};
pub use single::Probe;
pub use source::McpServers;
