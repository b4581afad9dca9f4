//! Installs the product in each way that its users can, and runs it away from the checkout.

mod crates;
mod packages;

use std::{
    fs::File,
    io::{Read, Write},
    net::TcpStream,
    path::PathBuf,
    process::Command,
    thread,
};

use anyhow::{Context, Result, ensure};
use health_testkit::{Run, Sandbox, Signal, free_port, wait_until};
use serde_json::{Value, json};

use crate::{dist, tools::Tool, workspace::Workspace};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// As in CI: build the examples together, with the dependencies of Cargo.lock
    #[arg(long)]
    short: bool,
}

impl Options {
    pub(crate) fn short() -> Self {
        Self { short: true }
    }
}

pub(crate) fn check(options: &Options) -> Result<()> {
    let (workspace, scratch) = (Workspace::read()?, Sandbox::new());
    let try_binary = |way, binary: PathBuf| {
        let sandbox = Sandbox::new();
        try_out(way, &sandbox, &|| sandbox.command(&binary))
    };
    let (binary, examples) = crates::build_packaged(&workspace, &scratch, options.short)?;
    // One of the examples serves for a minute, so they run beside the rest.
    thread::scope(|scope| {
        for example in &examples {
            scope.spawn(move || {
                let sandbox = Sandbox::new();
                // Nothing listens on port 0. The default could be somebody's real Ollama.
                sandbox.command(example).env("OLLAMA_HOST", "127.0.0.1:0").run().exits(0);
            });
        }
        try_binary("the packaged crates", binary)?;
        try_binary("git", crates::install_from_git(&workspace, &scratch)?)?;
        let dist = dist::build(&dist::Options::debug())?;
        packages::try_wheel(&dist.wheel)?;
        packages::try_npm(&dist.npm)
    })?;
    println!("ok      the examples of {} crates", examples.len());
    Ok(())
}

/// Tries all that the way of installing could break. `cli` starts the product in the sandbox.
fn try_out(way: &str, sandbox: &Sandbox, cli: &dyn Fn() -> Command) -> Result<()> {
    (doctor(sandbox, cli).and_then(|()| hooks(sandbox, cli)).and_then(|()| daemon(cli)))
        .with_context(|| format!("from {way}"))?;
    println!("ok      from {way}");
    Ok(())
}

/// A real server is probed, the playbooks are inside the binary, and the exit code comes through.
fn doctor(sandbox: &Sandbox, cli: &dyn Fn() -> Command) -> Result<()> {
    let server = Tool::installed("mcp_python2")?.join("bin/mcp-server-time");
    let servers = json!({ "mcpServers": { "time": { "command": server } } });
    sandbox.write(".cursor/mcp.json", servers.to_string());
    sandbox.write(".pocketpaw/config.json", "{");
    let report = cli().args(["doctor", "--explain"]).run().exits(2).stdout;
    ensure!(report.contains("MCP time (Cursor): Up, with 2 tools"), "no server is up:\n{report}");
    ensure!(report.contains("Symptom: "), "doctor shows no playbook:\n{report}");
    Ok(std::fs::remove_file(sandbox.path(".cursor/mcp.json"))?)
}

/// A client runs a hook at every tool call, so no launcher may stand before the binary.
fn hooks(sandbox: &Sandbox, cli: &dyn Fn() -> Command) -> Result<()> {
    cli().args(["install", "claude-code"]).run().exits(0);
    let settings: Value = serde_json::from_str(&sandbox.read(".claude/settings.json"))?;
    let hook = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"].as_str();
    let hook = hook.with_context(|| format!("no hook in {settings}"))?;
    let program = hook.split(' ').next().unwrap_or_default().trim_matches('\'');
    let mut start = [0; 2];
    File::open(program).and_then(|mut it| it.read_exact(&mut start)).context(hook.to_owned())?;
    ensure!(&start != b"#!", "the hook runs a script, and not the binary: {hook}");
    Ok(())
}

/// The dashboard is inside the binary, and SIGTERM reaches the daemon.
fn daemon(cli: &dyn Fn() -> Command) -> Result<()> {
    let address = format!("127.0.0.1:{}", free_port());
    let daemon = cli().args(["serve", "--listen", &address]).start();
    wait_until("the daemon listens", || TcpStream::connect(&address).is_ok());
    let (mut stream, mut page) = (TcpStream::connect(&address)?, String::new());
    write!(stream, "GET / HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n")?;
    stream.read_to_string(&mut page)?;
    ensure!(page.starts_with("HTTP/1.1 200") && page.contains("<script"), "no dashboard:\n{page}");
    daemon.signal(Signal::TERM);
    wait_until("the daemon stops", || TcpStream::connect(&address).is_err());
    Ok(())
}
