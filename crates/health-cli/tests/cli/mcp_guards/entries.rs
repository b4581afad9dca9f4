//! Results that depend on the entry, the settings or the project, and not on the server.

mod needs_mcp_python2 {
    use std::{fs, fs::File, time::SystemTime};

    use health_testkit::Run;
    use serde_json::json;

    use crate::mcp_guards::{DAY, configure, doctor, entry, health, python, sandbox};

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
}
