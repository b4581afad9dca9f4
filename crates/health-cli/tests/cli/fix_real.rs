//! `fix` on real servers that are broken, judged by the real clients, each in a network namespace
//! that has only loopback.

#![cfg(target_os = "linux")]

use std::{fs, io::Write, net::TcpStream, path::PathBuf, process::Command};

use health_testkit::{Run, Running, Sandbox, free_port, offline, tool, wait_until, workspace_root};
use serde_json::{Value, json};

const SECRET: &str = "plum-orchard-77";

fn servers() -> PathBuf {
    workspace_root().join("crates/health-mcp/tests/servers")
}

/// A home with Node's servers in `~/.local/bin`, which is not on the `PATH`, and `~/keyed`, which
/// needs `NOTES_TOKEN`.
fn home() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.settings("[mcp]\ntimeout = '2m'");
    fs::create_dir_all(sandbox.path(".local/bin")).unwrap();
    for name in ["node", "mcp-server-memory"] {
        let link = sandbox.path(".local/bin").join(name);
        std::os::unix::fs::symlink(tool("mcp_node", &format!("bin/{name}")), link).unwrap();
    }
    let memory = tool("mcp_node", "bin/mcp-server-memory");
    sandbox.script(
        "keyed",
        &format!(": ${{NOTES_TOKEN:?is not set}}\nexec {} {}", node().display(), memory.display()),
    );
    sandbox
}

fn node() -> PathBuf {
    tool("mcp_node", "bin/node")
}

/// The server's process, and its address without a path.
fn listening(sandbox: &Sandbox, transport: &str) -> (Running, String) {
    let port = free_port();
    let mut python = sandbox.command(tool("mcp_python1", "bin/python"));
    let running = python.arg(servers().join("sdk.py")).args([transport, &port.to_string()]).start();
    wait_until("the server listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    (running, format!("http://127.0.0.1:{port}"))
}

fn client(sandbox: &Sandbox, name: &str, program: &str) -> Command {
    let mut client = sandbox.command(tool(name, &format!("bin/{program}")));
    client.env("PATH", format!("{}:/usr/bin:/bin", tool(name, "bin").display()));
    client.env("NOTES_TOKEN", SECRET);
    client
}

/// `connected` counts the servers that the client reaches: none before the fix, and all after it.
fn is_mended(sandbox: &Sandbox, file: &str, text: &str, all: usize, connected: impl Fn() -> usize) {
    let fix = |flag: &str| {
        let mut health = sandbox.command(env!("CARGO_BIN_EXE_agent-health"));
        health.env("NOTES_TOKEN", SECRET).args(["fix", flag]).run().exits(0).stdout
    };
    sandbox.write(file, text);
    assert_eq!(connected(), 0);
    let shown = fix("--yes");
    assert_eq!(connected(), all, "{shown}");
    assert!(!sandbox.read(file).contains(SECRET) && !shown.contains(SECRET));
    fix("--undo");
    assert_eq!(sandbox.read(file), text);
}

fn claude_code() {
    let sandbox = home();
    let [sdk1, sdk2] = ["mcp_python1", "mcp_python2"].map(|sdk| tool(sdk, ""));
    let (python, wheels, uvx) =
        (sdk1.join("bin/python"), sandbox.path("wheels"), tool("uv", "bin/uvx"));
    let maker = workspace_root().join("crates/health-cli/tests/fixtures/make_wheels.py");
    sandbox.command(&python).args([&maker, &wheels, &servers(), &sdk1, &sdk2]).run().exits(0);
    let uv = json!({"UV_PYTHON": python, "UV_FIND_LINKS": wheels, "UV_OFFLINE": "1"});
    let script = sandbox.write("notes.py", fs::read(servers().join("sdk.py")).unwrap());
    let (_http, address) = listening(&sandbox, "streamable-http");
    let config = json!({
        "projects": {sandbox.work().to_str().unwrap(): {"hasTrustDialogAccepted": true}},
        "mcpServers": {
            "path": {"command": "mcp-server-memory"},
            "home": {"command": python, "args": ["~/notes.py", "stdio"]},
            "key": {"command": uvx, "arg": ["--from", "notes-server", "notes-mcp", "stdio"], "env": uv},
            "type": {"command": python, "args": format!("{} stdio", script.display())},
            "transport": {"type": "sse", "url": address + "/mcp"},
            "executable": {"command": uvx, "args": ["--offline", "notes-server", "stdio"], "env": uv},
            "sdk": {"command": uvx, "args": ["old-server"], "env": uv},
        },
    });
    is_mended(&sandbox, ".claude.json", &format!("{config:#}"), 7, || {
        // On a copy, since it rewrites the file whenever it runs.
        sandbox.write("copy/.claude.json", sandbox.read(".claude.json"));
        let mut claude = client(&sandbox, "claude_code", "claude");
        claude.env("CLAUDE_CONFIG_DIR", sandbox.path("copy")).env("MCP_TIMEOUT", "60000");
        claude.args(["mcp", "list"]).run().stdout.matches(" Connected").count()
    });
}

fn codex() {
    let sandbox = home();
    let (_http, address) = listening(&sandbox, "streamable-http");
    let (keyed, node, memory) =
        (sandbox.path("keyed"), node(), tool("mcp_node", "bin/mcp-server-memory"));
    let valid = format!(
        "[mcp_servers.held_back]\ncommand = {keyed:?}  # mine\n\n[mcp_servers.moved]\nurl = '{address}/sse'\n"
    );
    let refused = format!(
        "[mcp_servers.type]\ncommand = {node:?}\nargs = [{memory:?}]\nenv = {{ PORT = 80 }}\n"
    );
    let connected = || {
        let (input, mut asked) = std::io::pipe().unwrap();
        let hello = json!({"clientInfo": {"name": "test", "version": "1"}});
        writeln!(asked, "{}", json!({"id": 1, "method": "initialize", "params": hello})).unwrap();
        writeln!(asked, "{}", json!({"id": 2, "method": "mcpServerStatus/list", "params": {}}))
            .unwrap();
        let mut codex = client(&sandbox, "codex", "codex").arg("app-server").stdin(input).start();
        let answer = |codex: &Running| {
            let printed = codex.stdout();
            printed
                .lines()
                .filter_map(|it| serde_json::from_str::<Value>(it).ok())
                .find(|it| it["id"] == 2)
        };
        wait_until("Codex answers", || codex.has_ended() || answer(&codex).is_some());
        let listed = answer(&codex).unwrap_or_default();
        listed["result"]["data"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|it| it["serverInfo"].is_object())
            .count()
    };
    is_mended(&sandbox, ".codex/config.toml", &valid, 2, connected);
    is_mended(&sandbox, ".codex/config.toml", &refused, 1, connected);
}

fn gemini_cli() {
    let sandbox = home();
    let (_sse, address) = listening(&sandbox, "sse");
    let servers = json!({"held_back": {"command": sandbox.path("keyed")}, "transport": {"httpUrl": address + "/sse"}});
    let text = format!("// Mine\n{:#}", json!({"mcpServers": servers}));
    is_mended(&sandbox, ".gemini/settings.json", &text, 2, || {
        let mut gemini = client(&sandbox, "gemini_cli", "gemini");
        let listed = gemini.env("GEMINI_CLI_TRUST_WORKSPACE", "true").args(["mcp", "list"]).run();
        (listed.stdout + &listed.stderr).matches("- Connected").count()
    });
}

fn hermes() {
    let sandbox = home();
    let (_sse, address) = listening(&sandbox, "sse");
    let text = format!(
        "mcp_servers:\n  held_back:  # mine\n    command: ~/keyed\n  transport:\n    url: {address}/sse\n"
    );
    is_mended(&sandbox, ".hermes/config.yaml", &text, 2, || {
        let test =
            |name| client(&sandbox, "hermes", "hermes").args(["mcp", "test", name]).run().stdout;
        ["held_back", "transport"].map(test).concat().matches("Connected").count()
    });
}

mod needs_netns_needs_mcp_node_needs_mcp_python1 {
    use super::*;

    #[test]
    #[ignore = "needs claude_code"]
    fn needs_claude_code_needs_uv_needs_mcp_python2() {
        offline(claude_code);
    }

    #[test]
    #[ignore = "needs codex"]
    fn needs_codex() {
        offline(codex);
    }

    #[test]
    #[ignore = "needs gemini_cli"]
    fn needs_gemini_cli() {
        offline(gemini_cli);
    }

    #[test]
    #[ignore = "needs hermes"]
    fn needs_hermes() {
        offline(hermes);
    }
}
