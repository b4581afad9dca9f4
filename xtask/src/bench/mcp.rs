//! MCP probes: beside mcporter, beside a real server's own time, and many at once.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use health_testkit::Sandbox;
use serde_json::{Map, Value, json};

use super::harness::{Bench, Figure, Goal, in_turns, wall_ms};

/// A legacy server in shell, so that its own start costs next to nothing. It waits `$1` seconds,
/// and lists the tools in the file `$2`.
const SERVER: &str = r#"
[ "$1" = 0 ] || sleep "$1"
while read -r line; do
    id=${line#*\"id\":}; id=${id%%[,\}]*}
    case $line in
    *'"initialize"'*) printf '{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}}\n' "$id" ;;
    *'"tools/list"'*) printf '{"jsonrpc":"2.0","id":%s,"result":{"tools":' "$id"; cat "$2"; echo '}}' ;;
    *'"id":'*) printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no"}}\n' "$id" ;;
    esac
done"#;

/// Uses one second of CPU time, at which the system ends the loop.
const COMPUTE: &str = "(ulimit -t 1; while :; do :; done) 2>/dev/null";

pub(super) fn run(bench: &Bench) -> Result<Vec<Figure>> {
    let (sandbox, binary) = (Sandbox::new(), bench.binary()?);
    let count = 10 * bench.scale;
    let tool = |n| json!({"name": format!("tool_{n}"), "inputSchema": {"type": "object"}});
    let tools = sandbox.write("tools.json", Value::from_iter((0..count).map(tool)).to_string());
    let server = sandbox.script("server", SERVER);
    let probe = |program: &Path| {
        let mut probe = sandbox.command(&binary);
        probe.args(["mcp", "probe", "--"]).arg(program);
        probe
    };

    let mut mcporter = sandbox.command(bench.tool("mcporter", "node")?);
    mcporter.arg(bench.tool("mcporter", "mcporter")?).args(["list", "--stdio"]);
    mcporter.arg(format!("{} 0 {}", server.display(), tools.display()));
    mcporter.args(["--name", "s", "--no-oauth", "--exit-code"]);
    let ours = || wall_ms(probe(&server).arg("0").arg(&tools), 0);
    let mut figures = vec![Figure {
        what: format!("Probe a server that lists {count} tools at once"),
        unit: "ms",
        peer: "mcporter",
        values: in_turns(9, ours, || wall_ms(&mut mcporter, 0))?,
        goal: Goal::TimesLess(10.0),
    }];

    // A real server has one size.
    let real = [("mcp_python2", "mcp-server-time"), ("mcp_node", "mcp-server-memory")];
    for (tool, name) in real.into_iter().filter(|_| bench.scale == 1) {
        let program = bench.tool(tool, name)?;
        let path = program.parent().context("a tool is in bin/")?;
        let ours = || wall_ms(probe(&program).env("PATH", path), 0);
        let alone = || until_tool_list(sandbox.command(&program).env("PATH", path));
        figures.push(Figure {
            what: format!("Probe {name}, and end it"),
            unit: "ms",
            peer: "its own start to its tool list",
            values: in_turns(15, ours, alone)?,
            goal: Goal::AtMostTimes(1.15),
        });
    }

    // `doctor` exits 0 only if every server has passed, so a timeout fails the suite.
    let doctor = |server: &Path, wait: &str, servers: usize| {
        let entry =
            |n: usize| (format!("s{n}"), json!({"command": server, "args": [wait, tools, n]}));
        let config = json!({"mcpServers": Map::from_iter((0..servers).map(entry))});
        let config = sandbox.write("mcp.json", config.to_string());
        wall_ms(sandbox.command(&binary).args(["doctor", "--mcp-config"]).arg(config), 0)
    };
    let many = 16 * bench.scale;
    figures.push(Figure {
        what: format!("doctor on {many} servers that each wait 1 s"),
        unit: "ms",
        peer: "one of them",
        values: in_turns(3, || doctor(&server, "1", many), || doctor(&server, "1", 1))?,
        goal: Goal::AtMostTimes(if bench.scale == 1 { 3.0 } else { 5.0 }),
    });
    let busy = sandbox.script("busy", &format!("{COMPUTE}{SERVER}"));
    let cores = std::thread::available_parallelism()?.get();
    figures.push(Figure {
        what: format!("doctor on {many} servers that each compute 1 s, with no timeout"),
        unit: "ms",
        peer: "their CPU time over the cores",
        values: (doctor(&busy, "0", many)?, (many * 1_000 / cores) as f64),
        goal: Goal::AtMostTimes(1.25),
    });
    Ok(figures)
}

/// The least that any client must wait. The server's end is not counted.
fn until_tool_list(server: &mut Command) -> Result<f64> {
    let start = Instant::now();
    let mut child =
        server.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
    let mut replies = BufReader::new(stdout).lines();
    let client = json!({"name": "bench", "version": "1"});
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    writeln!(
        stdin,
        "{}",
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params})
    )?;
    replies.next();
    writeln!(stdin, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
    writeln!(stdin, "{}", json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}))?;
    let list = replies.next();
    let elapsed = start.elapsed();
    child.kill()?;
    child.wait()?;
    ensure!(list.context("the server ended")??.contains("inputSchema"), "no tool list");
    Ok(elapsed.as_secs_f64() * 1e3)
}
