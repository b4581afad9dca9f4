//! Servers that pass the probe, but that their client's log shows to have failed.

mod needs_mcp_python2 {
    use std::{time::Duration, time::SystemTime};

    use health_testkit::{Run, Sandbox};
    use serde_json::{Value, json};

    use crate::mcp_guards::{
        DAY, DESKTOP, configure, doctor, entry, health, python, sandbox, text,
    };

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
}
