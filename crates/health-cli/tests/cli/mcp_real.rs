//! The real binary against published MCP servers and the real SDKs.

use std::{fs, io::Write, net::TcpStream, path::PathBuf, process::Command};

use health_testkit::{
    MockServer, Reply, Run, Sandbox, free_port, tool, wait_until, workspace_root,
};
use serde_json::{Value, json};

const MODERN: &str = "2026-07-28";
const LEGACY: &str = "2025-11-25";

fn script(name: &str) -> PathBuf {
    workspace_root().join("crates/health-mcp/tests/servers").join(name)
}

fn health(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_agent-health"));
    command.args(args);
    command
}

/// Each server must pass. Gives its protocol version and number of tools.
fn doctor_passes(sandbox: &Sandbox, servers: Value) -> Value {
    sandbox.write("mcp.json", json!({"mcpServers": servers}).to_string());
    sandbox.settings("[mcp]\ntimeout = '2m'");
    let report =
        health(sandbox, &["doctor", "--json", "--mcp-config", "~/mcp.json"]).run().exits(0).json();
    let facts = |check: &Value| {
        assert_eq!(check["status"], "ok", "{check:#}");
        let details = &check["details"];
        json!([details["protocol_version"], details["tools"].as_array().unwrap().len()])
    };
    report["checks"].as_array().unwrap().iter().map(facts).collect()
}

fn an_sdk_passes_on_every_transport(sdk: &str, version: &str) {
    let (sandbox, python) = (Sandbox::new(), tool(sdk, "bin/python"));
    let serve = |transport: &str| {
        let port = free_port();
        (
            sandbox
                .command(&python)
                .arg(script("sdk.py"))
                .args([transport, &port.to_string()])
                .start(),
            port,
        )
    };
    let servers = ["streamable-http", "json", "sse"].map(serve);
    let [events, plain, old] = servers.each_ref().map(|(_, port)| {
        wait_until("the server listens", || TcpStream::connect(("127.0.0.1", *port)).is_ok());
        format!("http://127.0.0.1:{port}")
    });
    let stdio = |env| json!({"command": python, "args": [script("sdk.py"), "stdio"], "env": env});
    let entries = json!({
        "slow stdio": stdio(json!({"DELAY": 1})),
        "prompts": stdio(json!({"ONLY_PROMPTS": 1})),
        "events": {"type": "http", "url": events + "/mcp"},
        "plain": {"url": plain + "/mcp"},
        "sse": {"type": "sse", "url": old.clone() + "/sse"},
        "fallback": {"url": old + "/sse"},
    });
    let expected =
        json!([[version, 1], [version, 0], [version, 1], [version, 1], [LEGACY, 1], [LEGACY, 1]]);
    assert_eq!(doctor_passes(&sandbox, entries), expected);
}

mod needs_mcp_node {
    use super::*;

    #[test]
    #[ignore = "needs mcp_node"]
    fn the_npm_servers_pass() {
        let sandbox = Sandbox::new();
        let path = json!({"PATH": tool("mcp_node", "bin")});
        let entry = |name, args: &[&str]| json!({"command": format!("mcp-server-{name}"), "args": args, "env": path});
        let entries = json!({
            "files": entry("filesystem", &["."]),
            "memory": entry("memory", &[]),
            "everything": entry("everything", &["stdio"]),
        });
        assert_eq!(
            doctor_passes(&sandbox, entries),
            json!([[LEGACY, 14], [LEGACY, 9], [LEGACY, 13]])
        );
    }

    #[test]
    #[ignore = "needs mcp_node"]
    fn a_missing_package_is_named() {
        let sandbox = Sandbox::new();
        let mut probe = health(&sandbox, &["mcp", "probe", "--json", "--"]);
        probe.arg(tool("mcp_node", "bin/node")).arg(sandbox.write("s.mjs", "import 'zod'"));
        let result = probe.run().exits(2).json();
        assert_eq!(result["details"]["kind"], "missing_module");
        assert!(result["message"].as_str().unwrap().contains("Cannot find package 'zod'"));
    }
}

mod needs_mcp_python1 {
    use super::*;

    #[test]
    #[ignore = "needs mcp_python1"]
    fn servers_on_the_sdk_pass() {
        an_sdk_passes_on_every_transport("mcp_python1", LEGACY);
    }

    #[test]
    #[ignore = "needs mcp_python1"]
    fn the_sdks_complaint_about_our_probe_is_no_cause() {
        let sandbox = Sandbox::new();
        let source = fs::read_to_string(script("decorators.py")).unwrap();
        let dies =
            sandbox.write("s.py", source.replace("return [", "__import__('os')._exit(7); ["));
        let mut probe = health(&sandbox, &["mcp", "probe", "--json", "--"]);
        let result = probe.arg(tool("mcp_python1", "bin/python")).arg(dies).run().exits(2).json();
        let expected = "It exited with status 7 during tools/list, and wrote nothing to stderr";
        assert_eq!(result["message"], expected, "{result:#}");
    }
}

mod needs_mcp_python2 {
    use super::*;

    const TOOLS: &str = "NAMES = ['begin_change', 'end_change', 'check_lock']";
    const HEADLINE: &str = "GOVERNANCE OFFLINE — ALL WRITES BLOCKED";
    const CRASH: &str = "AttributeError: 'Server' object has no attribute 'list_tools'";

    #[test]
    #[ignore = "needs mcp_python2"]
    fn servers_on_the_sdk_pass() {
        an_sdk_passes_on_every_transport("mcp_python2", MODERN);
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn the_pypi_servers_pass() {
        let entries = json!({
            "time": {"command": tool("mcp_python2", "bin/python"), "args": ["-m", "mcp_server_time"]},
            "git": {"command": tool("mcp_python2", "bin/mcp-server-git")},
        });
        assert_eq!(doctor_passes(&Sandbox::new(), entries), json!([[MODERN, 2], [MODERN, 12]]));
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn a_server_finds_its_modules_only_under_the_right_home() {
        let (right, other) = (Sandbox::new(), Sandbox::new());
        right.write("lib/governance_tools.py", TOOLS);
        let entry = json!({"command": tool("mcp_python2", "bin/python"), "args": [script("governance.py")]});
        let config = right.write("hermes.yaml", json!({"mcp_servers": {"g": entry}}).to_string());
        for (mode, stage) in [("import", "import"), ("handshake", "tools/list")] {
            let doctor = |sandbox: &Sandbox| {
                sandbox.settings(format!("[mcp]\nprobe = '{mode}'"));
                health(sandbox, &["doctor", "--json", "--mcp-config"]).arg(&config).run()
            };
            let details = &doctor(&right).exits(0).json()["checks"][0]["details"];
            assert_eq!(
                (&details["stage"], &details["tools"][2]),
                (&json!(stage), &json!("check_lock"))
            );
            assert_eq!(right.path("main-ran").exists(), mode == "handshake");
            let message = doctor(&other).exits(1).json()["issues"][0]["message"].to_string();
            assert!(message.contains("No module named 'governance_tools'"), "{message}");
        }
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn the_watchdog_tells_of_an_sdk_break_and_of_its_end() {
        let sandbox = Sandbox::new();
        let telegram = MockServer::start(|_| Reply::json(200, json!({"ok": true})));
        let install = |name| sandbox.write("governance.py", fs::read(script(name)).unwrap());
        install("governance.py");
        sandbox.write("lib/governance_tools.py", TOOLS);
        let log = sandbox.write(".hermes/logs/mcp-stderr.log", format!("{CRASH}\n"));
        let python = tool("mcp_python2", "bin/python");
        let entry = format!("    command: {}\n    args: [governance.py]\n", python.display());
        sandbox.write(".hermes/config.yaml", format!("mcp_servers:\n  loop-governance:\n{entry}"));
        sandbox.settings(format!(
            "[mcp.servers.loop-governance]
            severity = 'critical'
            required_tools = ['begin_change', 'end_change', 'check_lock']
            headline = '{HEADLINE}'
            [mcp.servers.absent]
            severity = 'critical'
            [[alerts.channels]]
            type = 'telegram'
            token = '1:t'
            chat_id = '1'
            base_url = '{}'",
            telegram.url()
        ));
        // What this round sent, if anything.
        let watchdog = || {
            let before = telegram.requests().len();
            let run = health(&sandbox, &["watchdog"]).run().exits(0);
            let sent = &telegram.requests()[before..];
            assert_eq!((sent.len(), &*run.stderr), (usize::from(!run.stdout.is_empty()), ""));
            sent.first().map(|request| request.json()["text"].as_str().unwrap().to_owned())
        };
        assert_eq!(watchdog(), None);

        install("decorators.py");
        assert_eq!(watchdog(), None);
        let alert = watchdog().unwrap();
        assert!(alert.starts_with(HEADLINE), "{alert}");
        for part in
            ["CRITICAL", CRASH, "Changed since it last passed: its script", "A restart cannot help"]
        {
            assert!(alert.contains(part), "{part}: {alert}");
        }

        let line = "ModuleNotFoundError: No module named 'psycopg'";
        writeln!(fs::File::options().append(true).open(log).unwrap(), "{line}").unwrap();
        health(&sandbox, &["doctor", "--offline"]).run().exits(1);
        let alert = watchdog().unwrap();
        assert!(alert.contains(line) && !alert.contains(CRASH), "{alert}");

        install("governance.py");
        let notice = watchdog().unwrap();
        assert!(
            notice.to_lowercase().contains("recovered") && notice.contains("loop-governance"),
            "{notice}"
        );
        assert_eq!(watchdog(), None);
    }
}
