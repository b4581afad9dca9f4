//! Connects agent clients (Claude Code, Codex, Gemini CLI, Hermes) to agent-health.
//!
//! An [`Installer`] adds our hooks and MCP server to a client's settings. A [`Hook`] then handles
//! each event that the client sends: it shows the agent what is wrong, extracts failures to log,
//! and sends the session's heartbeats. [`Logins`] checks that each client is still logged in.
//!
//! ```
//! use health_hooks::{Client, Hook};
//!
//! # let scratch = health_testkit::Sandbox::new();
//! # let state_dir = scratch.home();
//! let event = br#"{"hook_event_name": "StopFailure", "session_id": "1", "error": "rate_limit"}"#;
//! let response = Hook::new(Client::ClaudeCode, state_dir).handle(event)?;
//! assert_eq!(response.failure.unwrap().source, "claude-code.api");
//! # Ok::<(), health_hooks::EventError>(())
//! ```

mod client;
mod hook;
mod install;
mod login;

pub use client::{Client, UnknownClient};
pub use hook::{EventError, Hook, MAX_EVENT_BYTES, Response};
pub use install::{Edit, InstallError, Installer, Plan};
pub use login::Logins;
