//! Tools that a server has lost or that its client hides, and test calls.

mod needs_mcp_python2 {
    use health_testkit::{Run, Sandbox, free_port, wait_until, workspace_root};
    use serde_json::{Value, json};

    use crate::mcp_guards::{configure, doctor, entry, health, python, sandbox, text};

    #[test]
    #[ignore = "needs mcp_python2"]
    fn lost_tools_are_a_warning_until_they_return_or_are_accepted() {
        let sandbox = sandbox();
        let mut entry = entry(&sandbox, "plain");
        entry["excludeTools"] = json!(["drop"]);
        configure(&sandbox, ".gemini/settings.json", entry);
        doctor(&sandbox, 0);
        sandbox.write("tools", "2 add search more");
        doctor(&sandbox, 0);

        sandbox.write("tools", "3 add");
        for _ in 0..2 {
            let result = doctor(&sandbox, 1);
            assert_eq!(result["details"]["kind"], "tools_removed");
            let message = "It has lost 2 tools: search, more. Changed since it last passed: its version (2 to 3)";
            assert_eq!(result["message"], message);
        }
        sandbox.write("tools", "4 add search more");
        doctor(&sandbox, 0);

        sandbox.write("tools", "5 add search");
        doctor(&sandbox, 1);
        health(&sandbox, &["mcp", "accept", "nodes"]).run().exits(3);
        health(&sandbox, &["mcp", "accept", "notes"]).run().exits(0);
        health(&sandbox, &["status"]).run().exits(0);
        sandbox.write("tools", "6 add");
        doctor(&sandbox, 1);
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn a_plugin_is_remembered_across_its_versions_and_each_project_by_itself() {
        let sandbox = sandbox();
        sandbox.write(".codex/config.toml", "[plugins.'p@m']");
        let install = |version: &str| {
            let manifest = format!(".codex/plugins/cache/m/p/{version}/.codex-plugin/plugin.json");
            configure(&sandbox, &manifest, entry(&sandbox, "plain"));
        };
        install("1.0.0");
        let note = |name: &str, tools: &str| {
            sandbox.write(format!("{name}/tools"), tools);
            let mut entry = entry(&sandbox, "plain");
            entry["env"] = json!({"HOME": sandbox.path(name)});
            (sandbox.path(name).display().to_string(), json!({"mcpServers": {"notes": entry}}))
        };
        let projects = Value::from_iter([note("a", "1 x"), note("b", "1 y")]);
        sandbox.write(".claude.json", json!({"projects": projects}).to_string());
        doctor(&sandbox, 0);
        doctor(&sandbox, 0);
        install("2.0.0");
        sandbox.write("tools", "2 add");
        doctor(&sandbox, 1);
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn a_test_call_is_made_only_when_asked_for_and_is_judged() {
        let sandbox = sandbox();
        configure(&sandbox, ".cursor/mcp.json", entry(&sandbox, "plain"));
        doctor(&sandbox, 0);
        assert!(!sandbox.path("calls").exists());

        let call = "call = { tool = 'search', arguments = { q = 'x' }, expect = '^\\d+ notes$' }";
        sandbox.settings(format!("[mcp.servers.notes]\nseverity = 'critical'\n{call}"));
        let says = |text: &str, is_error: bool| json!({"result": {"content": [{"type": "text", "text": text}], "isError": is_error}});
        sandbox.write("answer", says("3 notes", false).to_string());
        assert_eq!(
            doctor(&sandbox, 0)["message"],
            "Up, with 3 tools; the test call of search passes"
        );
        assert_eq!(
            sandbox.read("calls"),
            "['plain'] {\"name\": \"search\", \"arguments\": {\"q\": \"x\"}}\n"
        );

        let refused = "connect ECONNREFUSED 127.0.0.1:5432";
        let mut told = String::new();
        for answer in [
            says(refused, true).to_string(),
            says("none", false).to_string(),
            json!({"error": {"code": -32602, "message": "Invalid arguments"}}).to_string(),
            json!({"result": {}}).to_string(),
            "no JSON, so that it crashes".into(),
        ] {
            sandbox.write("answer", answer);
            let result = doctor(&sandbox, 2);
            assert_eq!(
                (text(&result["details"]["kind"]), text(&result["details"]["stage"])),
                ("call_failed", "tools/call")
            );
            told += &format!("{} [{}]\n", text(&result["message"]), result["diagnosis"]["kind"]);
        }
        insta::assert_snapshot!(told);

        sandbox.settings("[mcp.servers.notes]\ncall = { tool = 'search', expect = '(' }");
        let refusal = health(&sandbox, &["doctor"]).run().exits(3).stderr;
        assert!(
            refusal.contains("line 2") && refusal.contains("not a regular expression"),
            "{refusal}"
        );
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn a_projects_server_never_gets_the_call_for_the_users_own() {
        let sandbox = sandbox();
        sandbox.settings("[mcp.servers.notes]\ncall = { tool = 'search' }");
        sandbox.write("answer", json!({"result": {"content": []}}).to_string());
        let theirs = sandbox.work().join(".mcp.json");
        configure(&sandbox, theirs.to_str().unwrap(), entry(&sandbox, "theirs"));
        configure(&sandbox, ".claude.json", entry(&sandbox, "own"));
        let calls = |args: &[&str]| {
            sandbox.write("calls", "");
            let report = health(&sandbox, &["doctor", "--json"]).args(args).run().json();
            assert!(report.to_string().contains("Up, with 3 tools"), "{report:#}");
            sandbox.read("calls")
        };
        assert_eq!(calls(&["--trust-project"]), "");
        assert_eq!(calls(&["--mcp-config", ".mcp.json"]), "");
        sandbox.write(".claude.json", "{\"mcpServers\": {\"notes\": ");
        assert_eq!(calls(&["--trust-project"]), "");
        sandbox.write(".claude.json", "{}");
        assert!(calls(&["--trust-project"]).starts_with("['theirs']"));
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn the_real_sdk_takes_a_test_call_on_stdio_and_on_http() {
        let (sandbox, port) = (Sandbox::new(), free_port());
        let script = workspace_root().join("crates/health-mcp/tests/servers/sdk.py");
        let mut http = sandbox.command(python());
        let _http = http
            .arg(&script)
            .args(["streamable-http", &port.to_string()])
            .env("COUNTS", "1")
            .start();
        wait_until("the server listens", || {
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        configure(
            &sandbox,
            ".cursor/mcp.json",
            json!({"url": format!("http://127.0.0.1:{port}/mcp")}),
        );
        configure(
            &sandbox,
            ".claude.json",
            json!({"command": python(), "args": [script, "stdio"], "env": {"COUNTS": "1"}}),
        );
        for (database, issues) in [("up", 0), ("down", 2)] {
            let call = format!(
                "{{ tool = 'count_notes', arguments.database = '{database}', expect = '^3$' }}"
            );
            sandbox.settings(format!("[mcp.servers.notes]\ntimeout = '2m'\ncall = {call}"));
            let report = health(&sandbox, &["doctor", "--json"]).run().json();
            assert_eq!(
                (&report["verified"], report["issues"].as_array().unwrap().len()),
                (&json!(2), issues),
                "{report:#}"
            );
        }
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn openclaws_tool_filter_knows_only_the_star() {
        let sandbox = sandbox();
        let mut entry = entry(&sandbox, "plain");
        entry["toolFilter"] = json!({"include": ["*d*"], "exclude": ["dr*", "ad?"]});
        entry["requestTimeoutMs"] = json!(60_000);
        sandbox.write(
            ".openclaw/openclaw.json",
            json!({"mcp": {"servers": {"notes": entry}}}).to_string(),
        );
        assert_eq!(doctor(&sandbox, 0)["details"]["hidden_tools"], json!(["search", "drop"]));
    }
}
