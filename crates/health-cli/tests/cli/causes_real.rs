//! Servers that real launchers and runtimes fail to start, and the cause that each gets.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    os::unix::fs::symlink,
};

use health_testkit::{
    MockServer, Reply, Run, Sandbox, free_port, tool, wait_until, workspace_root,
};
use serde_json::{Value, json};

/// The result for this entry, which must have this kind of diagnosis.
#[track_caller]
fn diagnosed(sandbox: &Sandbox, entry: Value, kind: Option<&str>) -> Value {
    sandbox.write(".claude.json", json!({"mcpServers": {"notes": entry}}).to_string());
    let mut doctor = sandbox.command(env!("CARGO_BIN_EXE_agent-health"));
    let result =
        doctor.args(["doctor", "--json", "--section", "mcp"]).run().json()["issues"][0].take();
    assert!(result.is_object() && result["diagnosis"]["kind"].as_str() == kind, "{result:#}");
    result
}

#[track_caller]
fn advises(result: &Value, words: &str) {
    assert!(result["fix_hint"].as_str().unwrap().contains(words), "{result:#}");
}

#[test]
fn the_command_to_paste_names_the_entrys_variables_without_their_values() {
    let entry = json!({"command": "false", "env": {"NOTES_DIR": "/srv/private"}});
    let result = diagnosed(&Sandbox::new(), entry, None);
    advises(&result, "`false` (with its variables NOTES_DIR)");
    assert!(!result.to_string().contains("/srv/private"));
}

#[test]
fn paths_and_permissions_are_named() {
    let sandbox = Sandbox::new();
    let script = sandbox.write("server.sh", "#!/bin/sh\n");
    advises(
        &diagnosed(&sandbox, json!({"command": script}), Some("permission_denied")),
        "chmod +x",
    );
    for entry in
        [json!({"command": "~/server.sh"}), json!({"command": "sh", "args": ["$HOME/server.sh"]})]
    {
        advises(&diagnosed(&sandbox, entry, Some("unexpanded_path")), "does not expand");
    }
}

#[test]
#[ignore = "needs uv and mcp_python1"]
fn needs_uv_needs_mcp_python1_no_advice_for_uv_is_to_run_pip() {
    let (sandbox, python) = (Sandbox::new(), tool("mcp_python1", "bin/python"));
    let info = "notes_server-1.0.dist-info";
    sandbox.write("wheel/notes.py", "import yaml");
    sandbox.write(
        format!("wheel/{info}/METADATA"),
        "Metadata-Version: 2.1\nName: notes-server\nVersion: 1.0\n",
    );
    sandbox.write(
        format!("wheel/{info}/WHEEL"),
        "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    );
    sandbox.write(
        format!("wheel/{info}/entry_points.txt"),
        "[console_scripts]\nnotes-mcp = notes:main\n",
    );
    sandbox.write(format!("wheel/{info}/RECORD"), "");
    let zip = ["-m", "zipfile", "-c", "../notes_server-1.0-py3-none-any.whl", "notes.py", info];
    sandbox.command(&python).args(zip).current_dir(sandbox.path("wheel")).run().exits(0);
    let env = json!({"UV_OFFLINE": "1", "UV_PYTHON": python, "UV_FIND_LINKS": sandbox.home()});
    let uvx = |args: &[&str]| json!({"command": tool("uv", "bin/uvx"), "args": ([&["--no-index"], args].concat()), "env": env});

    let wrong = diagnosed(&sandbox, uvx(&["notes-server"]), Some("wrong_executable"));
    advises(&wrong, "uvx --from notes-server notes-mcp");
    diagnosed(&sandbox, uvx(&["notes-server==9"]), Some("package_not_found"));
    let lacking =
        diagnosed(&sandbox, uvx(&["--from", "notes-server", "notes-mcp"]), Some("missing_module"));
    advises(&lacking, "--with pyyaml");

    let mut venv = sandbox.command(tool("uv", "bin/uv"));
    venv.args(["venv", "--offline", "--python"])
        .args([&python, &sandbox.path("venv")])
        .run()
        .exits(0);
    let entry = json!({"command": sandbox.path("venv/bin/python"), "args": [sandbox.path("wheel/notes.py")]});
    advises(&diagnosed(&sandbox, entry, Some("missing_module")), "uv pip install --python");
}

#[test]
#[ignore = "needs old_node"]
fn needs_old_node_an_old_node_is_named_beside_a_newer_one() {
    let (sandbox, old) = (Sandbox::new(), tool("old_node", "bin/node"));
    let newer = sandbox.script(".nvm/versions/node/v99.0.0/bin/node", "");
    let script = sandbox.write("server.js", "new TransformStream()");
    let result =
        diagnosed(&sandbox, json!({"command": old, "args": [script]}), Some("runtime_too_old"));
    assert!(result["diagnosis"]["cause"].as_str().unwrap().contains(old.to_str().unwrap()));
    advises(&result, newer.to_str().unwrap());
}

#[test]
#[ignore = "needs old_node"]
fn needs_old_node_what_npx_and_node_say_is_understood() {
    let sandbox = Sandbox::new();
    let bin = tool("old_node", "bin");
    let registry = MockServer::start(|_| Reply::json(404, json!({"error": "Not found"})));
    let env = json!({
        "PATH": format!("{}:/usr/bin:/bin", bin.display()),
        "npm_config_registry": registry.url(),
        "npm_config_update_notifier": "false",
    });
    let entry = |program: &str, args: Value| json!({"command": program, "args": args, "env": env});
    diagnosed(&sandbox, entry("npx", json!(["-y", "notes"])), Some("package_not_found"));

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let script = sandbox
        .write("port.js", format!("require('net').createServer().listen({port}, '127.0.0.1')"));
    advises(
        &diagnosed(&sandbox, entry("node", json!([script])), Some("port_in_use")),
        &port.to_string(),
    );

    let cached = sandbox.write(".npm/_npx/4be1/node_modules/notes/index.js", "require('./lib.js')");
    symlink(cached, sandbox.path("notes")).unwrap();
    let result =
        diagnosed(&sandbox, entry("node", json!([sandbox.path("notes")])), Some("corrupt_cache"));
    let folder = sandbox.path(".npm/_npx/4be1");
    assert_eq!(result["diagnosis"]["fixes"][0]["command"], format!("rm -rf {}", folder.display()));
    assert!(fs::exists(folder).unwrap());
}

#[test]
#[ignore = "needs mcp_python1"]
fn needs_mcp_python1_the_transport_that_works_is_named() {
    let (sandbox, python) = (Sandbox::new(), tool("mcp_python1", "bin/python"));
    let script = workspace_root().join("crates/health-mcp/tests/servers/sdk.py");
    for (served, path, written, right) in
        [("sse", "sse", "http", "sse"), ("streamable-http", "mcp", "sse", "http")]
    {
        let port = free_port();
        let _server =
            sandbox.command(&python).arg(&script).args([served, &port.to_string()]).start();
        wait_until("the server listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        let entry = json!({"type": written, "url": format!("http://127.0.0.1:{port}/{path}")});
        // Claude Code falls back from HTTP to SSE, and Hermes does neither way.
        let mut hermes = json!({"url": entry["url"]});
        if written == "sse" {
            hermes["transport"] = json!(written);
        }
        let config = json!({"mcp_servers": {"notes": hermes}}).to_string();
        let config = sandbox.write(".hermes/config.yaml", config);
        let result = diagnosed(&sandbox, entry, Some("wrong_transport"));
        assert_eq!(result["diagnosis"]["captures"]["transport"], right);
        std::fs::remove_file(config).unwrap();
        diagnosed(
            &sandbox,
            json!({"type": written, "url": format!("http://127.0.0.1:{port}/x")}),
            None,
        );
        diagnosed(
            &sandbox,
            json!({"type": right, "url": format!("https://127.0.0.1:{port}/{path}")}),
            Some("tls"),
        );
    }
}
