//! Runs the wheel and the npm packages, with no Rust on `PATH` and no registry.

use std::{
    env::join_paths,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use health_testkit::{Run, Sandbox};

use super::{doctor, hooks, try_out};
use crate::tools::Tool;

pub(super) fn try_wheel(wheel: &Path) -> Result<()> {
    let (sandbox, uv) = (Sandbox::new(), Tool::installed("uv")?.join("bin"));
    try_out("the wheel, with uvx", &sandbox, &|| {
        let mut uvx = sandbox.command(uv.join("uvx"));
        uvx.args(["--offline", "--python"]).arg(uv.join("python"));
        uvx.arg("--from").arg(wheel).arg("agent-health");
        uvx
    })?;

    let sandbox = Sandbox::new();
    let mut pipx = sandbox.command(Tool::installed("pipx")?.join("bin/pipx"));
    // With pip as its backend, pipx would first fetch a newer pip.
    pipx.env("PATH", join_paths([&uv, Path::new("/usr/bin"), Path::new("/bin")])?);
    pipx.env("UV_OFFLINE", "1").args(["install", "--backend=uv"]).arg(wheel).run().exits(0);
    let installed = sandbox.path(".local/bin/agent-health");
    try_out("the wheel, with pipx", &sandbox, &|| sandbox.command(&installed))
}

pub(super) fn try_npm(tarballs @ [launcher, _]: &[PathBuf; 2]) -> Result<()> {
    let node = which::which("node")?;
    let node = node.parent().context("node has no folder")?;
    let command = |sandbox: &Sandbox, program: &str| {
        let path = [&sandbox.path("npm/bin"), node, Path::new("/usr/bin"), Path::new("/bin")];
        let mut command = sandbox.command(program);
        command.env("PATH", join_paths(path).unwrap_or_default());
        command.env("npm_config_offline", "true").env("npm_config_update_notifier", "false");
        command.env("npm_config_prefix", sandbox.path("npm"));
        command
    };

    // npx starts a command through a shell, which may keep signals from it, so it gets no daemon.
    let sandbox = Sandbox::new();
    let npx = || {
        let mut npx = command(&sandbox, "npx");
        npx.arg("--yes").args(tarballs.iter().flat_map(|it| [Path::new("--package"), it]));
        npx.arg("agent-health");
        npx
    };
    doctor(&sandbox, &npx).and_then(|()| hooks(&sandbox, &npx)).context("from npx")?;
    println!("ok      from npx");

    let sandbox = Sandbox::new();
    let install = |tarballs: &[PathBuf]| {
        command(&sandbox, "npm").args(["install", "--global"]).args(tarballs).run().exits(0)
    };
    install(std::slice::from_ref(launcher));
    let lacking = command(&sandbox, "agent-health").arg("--version").run().exits(3).stderr;
    ensure!(lacking.contains("is missing"), "a missing binary is not explained: {lacking}");
    install(tarballs);
    try_out("npm install --global", &sandbox, &|| command(&sandbox, "agent-health"))
}
