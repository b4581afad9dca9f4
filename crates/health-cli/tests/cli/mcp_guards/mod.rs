//! MCP failures that a handshake does not show. All these tests run one real Python server.

mod client_logs;
mod copies;
mod entries;
mod preflight;
mod tools_and_calls;

use std::{path::PathBuf, process::Command, time::Duration};

use health_testkit::{Run, Sandbox, tool};
use serde_json::{Value, json};

const DAY: Duration = Duration::from_secs(86_400);
const DESKTOP: &str = ".config/Claude/claude_desktop_config.json";

fn python() -> PathBuf {
    tool("mcp_python2", "bin/python")
}

/// A sandbox with its own copy of the script, so that no other test's server counts as a running copy.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("notes.py", include_str!("../../fixtures/notes_server.py"));
    sandbox.write("tools", "1 add search drop");
    sandbox
}

fn entry(sandbox: &Sandbox, mode: &str) -> Value {
    json!({"command": python(), "args": [sandbox.path("notes.py"), mode]})
}

fn configure(sandbox: &Sandbox, file: &str, entry: Value) {
    sandbox.write(file, json!({"mcpServers": {"notes": entry}}).to_string());
}

fn health(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_agent-health"));
    let path = format!("{}:/usr/bin:/bin", sandbox.path("bin").display());
    command.args(args).env("PATH", path);
    command
}

/// The first result of a `doctor` that exits with `code`.
#[track_caller]
fn doctor(sandbox: &Sandbox, code: i32) -> Value {
    let args = ["doctor", "--json", "--section", "mcp"];
    health(sandbox, &args).run().exits(code).json()["checks"][0].take()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
