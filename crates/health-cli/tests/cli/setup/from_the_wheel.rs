//! From nothing to an alert: the wheel, real clients, real servers and a real cron.

use std::{thread::sleep, time::Duration};

use health_testkit::{offline, tool, wheel, workspace_root};

use super::*;

#[test]
#[ignore = "needs uv, cron, netns, claude_code, codex, mcp_node and mcp_python2, as root"]
fn needs_uv_needs_cron_needs_netns_needs_claude_code_needs_codex_needs_mcp_node_needs_mcp_python2_one_command_leads_to_an_alert()
 {
    offline(|| {
        let machine = Machine::new();
        let sandbox = &machine.sandbox;
        let (busybox, spool) = (tool("cron", "bin/busybox"), sandbox.path("fakes/spool"));
        fs::create_dir(&spool).unwrap();
        sandbox.script("bin/crontab", &format!(r#"exec {busybox:?} crontab -c {spool:?} "$@""#));
        let folders = ["mcp_python2", "mcp_node", "claude_code", "codex"].map(|it| tool(it, "bin"));
        let folders = [sandbox.path("bin")].into_iter().chain(folders).chain(["/usr/bin".into()]);
        let path = std::env::join_paths(folders).unwrap();
        let shell = |program: &Path, words: &str| {
            let mut command = sandbox.command(program);
            command.env("PATH", &path).env("NOTES_TOKEN", "plum & pear orchard");
            command.args(words.split(' '));
            command
        };

        // None of these is on cron's PATH, and `notes` needs a variable that no config names.
        sandbox.script("bin/notes", r#": "${NOTES_TOKEN:?}"; exec mcp-server-time"#);
        let tasks = sandbox.write("tasks.py", "from mcp_server_time import main\nmain()\n");
        let (claude, codex) = (Path::new("claude"), Path::new("codex"));
        shell(claude, "mcp add --scope user notes -- notes").run().exits(0);
        shell(claude, "mcp add --scope user tasks -- python").arg(&tasks).run().exits(0);
        shell(codex, "mcp add memory -- mcp-server-memory").run().exits(0);
        let clients_files = || {
            let files = [
                ".claude.json",
                ".claude/settings.json",
                ".codex/config.toml",
                ".codex/hooks.json",
            ];
            let with_backups = files.map(|file| [file.into(), format!("{file}.agent-health.bak")]);
            with_backups
                .concat()
                .iter()
                .map(|file| fs::read(sandbox.path(file)).ok())
                .collect::<Vec<_>>()
        };
        let before = clients_files();

        let uvx = |words: &str| {
            let mut uvx = shell(&tool("uv", "bin/uv"), "tool run --offline --python");
            uvx.arg(tool("uv", "bin/python")).arg("--from").arg(wheel());
            uvx.arg("agent-health").args(words.split(' ')).run().exits(0)
        };
        let setup = uvx(&format!("setup --yes --ntfy {}", machine.topic()));
        says(&setup, "passed, 0 failed");
        says(&setup, "also needs NOTES_TOKEN");
        fs::remove_dir_all(sandbox.path(".cache/uv")).unwrap();
        says(
            &shell(codex, "mcp get agent-health").run().exits(0),
            ".agent-health/bin/agent-health",
        );

        let broken = workspace_root().join("crates/health-mcp/tests/servers/decorators.py");
        fs::copy(broken, &tasks).unwrap();
        // Two rounds take ten minutes. So the first is started from here, and the second is brought
        // forward to cron's next minute.
        let line = shell(Path::new("crontab"), "-l").run().exits(0).stdout;
        sandbox.write("fakes/table", &line);
        machine.cron_round();
        let sooner = line.strip_prefix("*/5 ").map(|rest| format!("* {rest}")).unwrap();
        shell(Path::new("crontab"), "-").run_with_input(sooner).exits(0);
        assert_eq!(machine.messages().len(), 1, "{:#?}", machine.messages());

        // With a /run of its own, as it would overwrite the pid file of the machine's cron.
        let mut cron = sandbox.command(tool("netns", "bin/unshare"));
        cron.args(["--mount", "sh", "-c", r#"mount -t tmpfs tmpfs /run && exec "$@""#, "sh"]);
        let mut cron =
            cron.arg(&busybox).args(["crond", "-f", "-L", "/dev/stderr", "-c"]).arg(&spool).start();
        let round_has_ended = || {
            let report = sandbox.read(".agent-health/state/report.json");
            let report: Value = serde_json::from_str(&report).unwrap();
            report["data"]["runs"][1]["ended"].clone()
        };
        let first_round = round_has_ended();
        for _ in 0..1_800 {
            assert!(!cron.has_ended(), "{}", cron.stderr());
            if machine.messages().len() > 1 && round_has_ended() != first_round {
                break;
            }
            sleep(Duration::from_millis(100));
        }
        let [test, alert] = &machine.messages()[..] else { panic!("{:#?}", machine.messages()) };
        assert!(test.contains("[TEST]"), "{test}");
        assert!(alert.contains("MCP tasks") && alert.contains("the mcp SDK 1.x"), "{alert}");
        let status = machine.cli("status").run().exits(1).stdout;
        assert_eq!(
            ["[OK]   MCP", "[WARN]"].map(|it| status.matches(it).count()),
            [4, 1],
            "{status}"
        );

        uvx("setup --undo --yes");
        assert!(clients_files() == before);
        assert_ne!(shell(Path::new("crontab"), "-l").run().code, Some(0));
        assert!(!sandbox.path(".agent-health/bin").exists());
    });
}
