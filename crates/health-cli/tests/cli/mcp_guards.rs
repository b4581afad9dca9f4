//! What a handshake does not show: lost tools, failing calls, other copies, the clients' logs, and
//! what an upgrade changes.

mod needs_mcp_python2 {
    use std::{
        fs::{self, File},
        path::PathBuf,
        process::Command,
        time::{Duration, SystemTime},
    };

    use health_testkit::{Run, Sandbox, free_port, tool, wait_until, workspace_root};
    use serde_json::{Value, json};

    const DAY: Duration = Duration::from_secs(86_400);
    const DESKTOP: &str = ".config/Claude/claude_desktop_config.json";

    fn python() -> PathBuf {
        tool("mcp_python2", "bin/python")
    }

    /// With its own copy of the script, so that no other test's server is a copy of it.
    fn sandbox() -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.write("notes.py", include_str!("../fixtures/notes_server.py"));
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
    fn a_project_unused_for_30_days_is_probed_only_from_its_own_folder() {
        let sandbox = sandbox();
        let project = sandbox.path("old");
        fs::create_dir(&project).unwrap();
        let note = json!({"mcpServers": {"notes": entry(&sandbox, "plain")}});
        sandbox.write(
            ".claude.json",
            json!({"projects": {project.to_str().unwrap(): note}}).to_string(),
        );
        assert_eq!(doctor(&sandbox, 0)["status"], "ok");

        let slug = project.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let transcript =
            File::open(sandbox.write(format!(".claude/projects/{slug}/1.jsonl"), "")).unwrap();
        for (days, status) in [(29, "ok"), (31, "skipped")] {
            transcript.set_modified(SystemTime::now() - DAY * days).unwrap();
            assert_eq!(doctor(&sandbox, 0)["status"], status);
        }
        let inside = health(&sandbox, &["doctor", "--json"]).current_dir(project).run().json();
        assert_eq!(inside["checks"][0]["status"], "ok");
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

    fn clients_copy(sandbox: &Sandbox, mode: &str) -> health_testkit::Running {
        let _ = fs::remove_file(sandbox.path("pid"));
        let mut copy = sandbox.command(python());
        let copy = copy.arg(sandbox.path("notes.py")).arg(mode).env("clients-copy", "1").start();
        wait_until("the copy runs", || {
            fs::read(sandbox.path("pid")).is_ok_and(|it| !it.is_empty())
        });
        copy
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn a_port_is_a_failure_unless_the_servers_own_copy_holds_it() {
        let (sandbox, port) = (sandbox(), free_port());
        sandbox.write("port", port.to_string());
        configure(&sandbox, ".cursor/mcp.json", entry(&sandbox, "port"));
        let stranger = std::net::TcpListener::bind(("127.0.0.1", port)).unwrap();
        assert_eq!(doctor(&sandbox, 1)["diagnosis"]["kind"], "port_in_use");
        drop(stranger);

        let _copy = clients_copy(&sandbox, "port");
        let result = doctor(&sandbox, 0);
        assert!(text(&result["message"]).starts_with("Running, not probed"), "{result:#}");
        assert_eq!(result["status"], "skipped");
        health(&sandbox, &["status"]).run().exits(0);
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn a_probe_ends_a_running_copy_only_once() {
        let sandbox = sandbox();
        configure(&sandbox, ".cursor/mcp.json", entry(&sandbox, "evicts"));
        let mut first = clients_copy(&sandbox, "evicts");
        assert_eq!(doctor(&sandbox, 1)["details"]["kind"], "ended_copy");
        assert!(first.has_ended());

        let mut second = clients_copy(&sandbox, "evicts");
        assert_eq!(doctor(&sandbox, 0)["details"]["kind"], "running");
        assert!(!second.has_ended());
        health(&sandbox, &["status"]).run().exits(0);
        drop(second);
        fs::remove_file(sandbox.path("pid")).unwrap();
        assert_eq!(doctor(&sandbox, 0)["status"], "ok");
    }

    /// Gives a server whose bare command is on our `PATH` alone.
    fn bare_entry(sandbox: &Sandbox) -> Value {
        sandbox.script("bin/notes", &format!("exec {} ~/notes.py", python().display()));
        json!({"command": "notes"})
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn claude_desktops_log_decides_whether_it_finds_a_bare_command() {
        let sandbox = sandbox();
        configure(&sandbox, DESKTOP, bare_entry(&sandbox));
        sandbox.settings("[mcp.servers.notes]\nseverity = 'critical'");
        assert_eq!(doctor(&sandbox, 1)["details"]["kind"], "short_path");

        let log = |age: Duration, texts: &[&str]| {
            let time = chrono::DateTime::<chrono::Utc>::from(SystemTime::now() - age).to_rfc3339();
            let lines = texts.iter().map(|text| format!("{time} [notes] [info] {text}\r\n"));
            sandbox.write(".config/Claude/logs/mcp-server-notes.log", lines.collect::<String>());
        };
        let (start, closed) =
            ("Initializing server...", "Server transport closed unexpectedly, this is likely");
        let failed = [
            start,
            "spawn notes ENOENT {\"context\":1}",
            "Server started and connected successfully",
            closed,
        ];
        log(Duration::ZERO, &failed);
        let (result, whole) = (doctor(&sandbox, 2), sandbox.path("bin/notes"));
        assert_eq!(result["details"]["kind"], "command_not_found");
        assert!(text(&result["fix_hint"]).contains(whole.to_str().unwrap()), "{result:#}");

        log(DAY * 2, &failed);
        assert_eq!(doctor(&sandbox, 1)["details"]["kind"], "short_path");
        log(
            Duration::ZERO,
            &[&failed[..], &[start, "Message from server: {\"spawn x ENOENT\"}", closed]].concat(),
        );
        doctor(&sandbox, 0);
        configure(&sandbox, DESKTOP, json!({"command": whole}));
        doctor(&sandbox, 0);
        log(Duration::ZERO, &failed);
        doctor(&sandbox, 0);
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn cursors_log_counts_until_it_shows_a_connection() {
        let sandbox = sandbox();
        configure(&sandbox, ".cursor/mcp.json", bare_entry(&sandbox));
        let log = ".config/Cursor/logs/1/window1/exthost/anysphere.cursor-mcp/MCP user-notes.log";
        let failed =
            "2026-01-31 09:30:00.123 [error] Client error for command spawn notes ENOENT\n";
        sandbox.write(log, failed);
        assert_eq!(doctor(&sandbox, 1)["details"]["kind"], "command_not_found");
        let connected = "2026-01-31 09:31:00.123 [info] Successfully connected to stdio server\n";
        sandbox.write(log, [failed, connected].concat());
        doctor(&sandbox, 0);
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

    #[test]
    #[ignore = "needs mcp_python2"]
    fn a_crash_in_vs_codes_log_counts_until_the_server_is_changed() {
        let sandbox = sandbox();
        let servers = json!({"servers": {"notes": entry(&sandbox, "plain")}});
        sandbox.write(".config/Code/User/mcp.json", servers.to_string());
        let log = ".config/Code/logs/1/window1/mcpServer.mcp.config.usrlocal.notes.log";
        sandbox.write(log, "");
        sandbox.settings(format!("[mcp]\nlogs = ['~/{log}']"));
        doctor(&sandbox, 0);

        let lines = [
            "[info] Connection state: Starting",
            "[warning] [server stderr] ModuleNotFoundError: No module named 'yaml'",
            "[info] Connection state: Error Process exited with code 1",
        ];
        sandbox.write(log, lines.map(|line| format!("2026-01-31 09:30:00.123 {line}\n")).concat());
        let report = health(&sandbox, &["doctor", "--json"]).run().exits(1).json();
        for (result, kind) in
            report["checks"].as_array().unwrap().iter().zip(["client_log", "crash_log"])
        {
            assert_eq!(result["details"]["kind"], kind);
            assert!(text(&result["message"]).ends_with("No module named 'yaml'"), "{result:#}");
        }
        sandbox.write("tools", "2 add search drop");
        assert_eq!(doctor(&sandbox, 1)["status"], "ok");
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn an_unset_variable_and_a_near_miss_in_the_settings_are_warnings() {
        let sandbox = sandbox();
        let script = format!("own=1; exec {} ~/notes.py ${{own}}", python().display());
        let env = json!({"A": "${NOTES_KEY}", "B": "${OTHER:-}"});
        configure(
            &sandbox,
            ".claude.json",
            json!({"command": "sh", "args": ["-c", script], "env": env}),
        );
        let message = "It starts, but its entry refers to NOTES_KEY, which is not set";
        assert_eq!(doctor(&sandbox, 1)["message"], message);

        let with_table = |name: &str| {
            sandbox.settings(format!("[mcp.servers.{name}]\nseverity = 'critical'"));
            health(&sandbox, &["doctor"]).env("NOTES_KEY", "made-up").run()
        };
        with_table("tasks").exits(0);
        let said = with_table("Notes").exits(1).stdout;
        assert!(
            said.contains("[mcp.servers.Notes] matches no server, but there is one called notes"),
            "{said}"
        );
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn a_server_that_is_disabled_for_one_project_keeps_its_failure() {
        let sandbox = sandbox();
        let configure = |off_in: &std::path::Path, is_off: bool| {
            let projects = json!({off_in.to_str().unwrap(): {"disabledMcpServers": ["notes"]}});
            let servers = json!({"notes": {"command": "false", "disabled": is_off}});
            sandbox.write(
                ".claude.json",
                json!({"mcpServers": servers, "projects": projects}).to_string(),
            );
        };
        configure(sandbox.work(), false);
        health(&sandbox, &["doctor"]).current_dir(sandbox.home()).run().exits(1);
        doctor(&sandbox, 1);
        health(&sandbox, &["status"]).run().exits(1);
        configure(sandbox.work(), true);
        doctor(&sandbox, 0);
        health(&sandbox, &["status"]).run().exits(0);
    }

    fn preflight(sandbox: &Sandbox, flags: &[&str], script: &str) -> health_testkit::Finished {
        health(sandbox, &["preflight"]).args(flags).args(["--", "sh", "-c", script]).run()
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn preflight_shows_only_what_changed_and_exits_by_what_got_worse() {
        let sandbox = sandbox();
        let servers = json!({"notes": entry(&sandbox, "plain"), "old": {"command": "false"}});
        sandbox.write(".cursor/mcp.json", json!({"mcpServers": servers}).to_string());
        let mut told = String::new();
        for (flags, script, code) in [
            (&[][..], "true", 0),
            (&[], "echo 2 add search drop more > ~/tools", 0),
            (&["--undo", "echo 2 add search drop more > ~/tools"], "echo 3 add new > ~/tools", 1),
            (&["--undo", "false"], "echo 3 add search > ~/tools", 1),
            (&[], "echo 4 add > ~/tools", 1),
            (&["--undo", "exit 9"], "echo 5 add search drop more > ~/tools; exit 7", 3),
            (&[], "rm ~/.cursor/mcp.json", 1),
        ] {
            told +=
                &format!("$ {script}\n{}\n", preflight(&sandbox, flags, script).exits(code).stdout);
        }
        insta::assert_snapshot!(told);
        health(&sandbox, &["preflight", "--", "no-such-program"]).run().exits(3);
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn rounds_during_a_preflight_send_no_alert_and_those_after_it_do() {
        let sandbox = sandbox();
        configure(&sandbox, ".cursor/mcp.json", entry(&sandbox, "plain"));
        sandbox.settings("[mcp.servers.notes]\nseverity = 'critical'");
        let round = format!("{} watchdog >> ~/alerts", env!("CARGO_BIN_EXE_agent-health"));
        let breaks = format!("echo 2 > ~/tools; {round}; {round}; {round}; true");
        preflight(&sandbox, &["--undo", "echo 1 add search drop > ~/tools"], &breaks).exits(2);
        assert_eq!(sandbox.read("alerts") + &health(&sandbox, &["watchdog"]).run().stdout, "");

        preflight(&sandbox, &[], &breaks).exits(2);
        assert_eq!(sandbox.read("alerts"), "");
        assert!(health(&sandbox, &["watchdog"]).run().stdout.contains("lists no tools"));
    }

    #[test]
    #[ignore = "needs mcp_python1"]
    fn needs_mcp_python1_preflight_catches_the_sdks_major_version_and_undoes_it() {
        let sandbox = Sandbox::new();
        let switch = |sdk: &str| {
            format!(
                "echo installing; ln -sfn {} ~/venv",
                tool(sdk, "bin").parent().unwrap().display()
            )
        };
        sandbox.command("sh").args(["-c", &switch("mcp_python1")]).run().exits(0);
        let script = workspace_root().join("crates/health-mcp/tests/servers/decorators.py");
        configure(
            &sandbox,
            ".claude.json",
            json!({"command": sandbox.path("venv/bin/python"), "args": [script]}),
        );
        sandbox.settings("[mcp.servers.notes]\nseverity = 'critical'\ntimeout = '2m'");

        let flags = ["--json", "--undo", &switch("mcp_python1")];
        let report = preflight(&sandbox, &flags, &switch("mcp_python2")).exits(2).json();
        let change = &report["changes"][0];
        assert_eq!(
            (text(&change["change"]), text(&change["details"]["kind"])),
            ("broken", "sdk_break")
        );
        let sdk = &change["versions"][0];
        assert!(
            text(&sdk["before"]).starts_with("1.") && text(&sdk["after"]).starts_with("2."),
            "{sdk}"
        );
        assert_eq!(
            (&report["undo"]["restored"], &report["undo"]["changes"]),
            (&json!(true), &json!([]))
        );
        health(&sandbox, &["status"]).run().exits(0);
    }
}
