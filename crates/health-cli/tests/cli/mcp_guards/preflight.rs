//! `preflight`, which compares the checks before and after an upgrade.

mod needs_mcp_python2 {
    use health_testkit::{Run, Sandbox, tool, workspace_root};
    use serde_json::json;

    use crate::mcp_guards::{configure, entry, health, sandbox, text};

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
