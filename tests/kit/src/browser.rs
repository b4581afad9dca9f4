//! Runs the dashboard's scenarios, which are Node scripts that start the daemon and a browser.

use std::{path::Path, process::Command};

use crate::{Sandbox, tool, workspace_root};

/// The command that plays `crates/health-cli/tests/browser/<name>.mjs` against `binary`. It runs in
/// a network namespace that has only loopback, wherever the system allows one.
pub fn browser_scenario(name: &str, binary: &Path, sandbox: &Sandbox) -> Command {
    let node = tool("browser", "bin/node");
    let isolated = || {
        let mut unshare = sandbox.command("unshare");
        let script = r#""$0" link set lo up && exec "$@""#;
        unshare.args(["--net", "--map-root-user", "sh", "-c", script]);
        unshare.arg(tool("browser", "bin/ip")).arg(&node);
        unshare
    };
    let is_allowed = isolated().arg("--version").output().is_ok_and(|it| it.status.success());
    let mut command = if is_allowed { isolated() } else { sandbox.command(&node) };
    command.env("BINARY", binary).env("TOOLS", workspace_root().join("target/tools"));
    command.arg(workspace_root().join(format!("crates/health-cli/tests/browser/{name}.mjs")));
    command
}
