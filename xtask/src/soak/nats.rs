//! A real `nats-server`, for the scenarios in which the daemon is in a fleet.

use std::path::Path;

use anyhow::Result;
use health_testkit::{Run, Running, Sandbox};

use super::rig::Rig;
use crate::tools::Tool;

pub(super) struct Nats {
    _process: Running,
    sandbox: Sandbox,
    /// The `[fleet]` that joins it.
    pub(super) settings: String,
}

impl Nats {
    pub(super) fn start(rig: &Rig, token: &str) -> Result<Self> {
        let (program, sandbox) = (Tool::installed("nats")?.join("bin/nats-server"), Sandbox::new());
        let mut command = sandbox.command(program);
        command.args(["-a", "127.0.0.1", "-p", "-1", "-js", "--auth", token, "-sd"]);
        let process = command.arg(sandbox.home()).start();
        rig.wait_for("NATS is ready", || Ok(process.stderr().contains("Server is ready")))?;
        let log = process.stderr();
        let port = log.split("connections on 127.0.0.1:").nth(1).and_then(|it| it.lines().next());
        let url = format!("nats://127.0.0.1:{}", port.unwrap_or("0"));
        let settings = format!(
            "[fleet]\nurl = '{url}'\ntoken = '{token}'\nname = 'soak'\nhost = 'a'\nreport_interval = 1\nmax_mib = 64\n"
        );
        Ok(Self { _process: process, sandbox, settings })
    }

    /// Where it keeps every message, as it was sent.
    pub(super) fn store(&self) -> &Path {
        self.sandbox.home()
    }
}
