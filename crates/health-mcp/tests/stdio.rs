//! Probes of scripted servers on stdio: odd but healthy ones, broken ones and hostile ones.

#![allow(clippy::unwrap_used)]

mod needs_mcp_python2 {
    use std::time::Duration;

    use health_core::{CheckResult, Context, Engine, Environment, Scope, Status};
    use health_mcp::{McpServers, Probe, ServerPolicy};
    use health_testkit::{Sandbox, is_alive, tool, wait_until};
    use serde_json::{Value, json};

    const SCRIPTED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/servers/scripted.py");

    fn python() -> String {
        tool("mcp_python2", "bin/python").display().to_string()
    }

    fn scripted(mode: &str) -> Probe {
        Probe::command(python(), [SCRIPTED, mode])
    }

    fn pids(sandbox: &Sandbox) -> Vec<u32> {
        let pids = std::fs::read_to_string(sandbox.path("pids")).unwrap_or_default();
        pids.lines().map(|pid| pid.parse().unwrap()).collect()
    }

    /// Also makes sure that no process is left.
    async fn result_in(sandbox: &Sandbox, probe: Probe) -> CheckResult {
        let result = probe.result(&Context::new(Environment::new(sandbox.home()))).await;
        wait_until("its processes are gone", || !pids(sandbox).into_iter().any(is_alive));
        result
    }

    async fn result(probe: Probe) -> CheckResult {
        result_in(&Sandbox::new(), probe).await
    }

    fn engine(sandbox: &Sandbox, entries: Value, servers: McpServers) -> Engine {
        sandbox.write(".cursor/mcp.json", json!({"mcpServers": entries}).to_string());
        let servers = servers.state_dir(sandbox.path("state"));
        Engine::builder(Environment::new(sandbox.home())).source(servers).build()
    }

    fn entry(mode: &str, env: Value) -> Value {
        json!({"command": python(), "args": [SCRIPTED, mode], "env": env})
    }

    #[tokio::test]
    #[ignore = "needs mcp_python2"]
    async fn odd_servers_are_healthy() {
        let odd = ["modern", "exits-on-discover", "ignores-discover", "answers-empty", "curious"];
        for mode in
            odd.into_iter().chain(["resources", "chatty", "stubborn", "slow", "counts-lines"])
        {
            let result = result(scripted(mode)).await;
            assert_eq!(result.status, Status::Ok, "{mode}: {result:#?}");
            let version = if mode == "modern" { "2026-07-28" } else { "2025-06-18" };
            assert_eq!(result.details["protocol_version"], version);
        }
    }

    #[tokio::test]
    #[ignore = "needs mcp_python2"]
    async fn every_page_is_listed_and_nothing_else_is_asked() {
        let sandbox = Sandbox::new();
        let result = result_in(&sandbox, scripted("paged").require_tools(["c"])).await;
        assert_eq!(
            (result.status, &result.details["tools"]),
            (Status::Ok, &json!(["a", "b", "c"]))
        );
        let opening = "server/discover\ninitialize\nnotifications/initialized\n";
        assert_eq!(sandbox.read("methods"), opening.to_owned() + &"tools/list\n".repeat(3));
    }

    #[tokio::test]
    #[ignore = "needs mcp_python2"]
    async fn failures_and_warnings_say_what_was_seen() {
        let modes = ["noisy", "bad-tools", "empty", "old", "orphans", "dies-listing"];
        let hostile = ["floods-stdout", "endless-line", "endless-pages", "looping-pages"];
        let mut probes: Vec<_> = modes.into_iter().chain(hostile).map(scripted).collect();
        probes.push(scripted("paged").require_tools(["a", "x", "y"]));
        probes.push(scripted("resources").require_tools(["a"]));
        probes.push(Probe::command("no-such-server", ["-m"]));
        probes.push(Probe::command(python(), ["-c", "import os; os.environ['NOTES_DIR']"]));
        probes.push(Probe::command("sh", ["-c", "exit 0"]));
        let mut table = String::new();
        for probe in probes {
            let CheckResult { status, message, details, fix_hint, .. } = result(probe).await;
            assert!(!fix_hint.is_empty(), "{message}");
            table += &format!("{status} {} {}: {message}\n", details["kind"], details["stage"]);
        }
        insta::assert_snapshot!(table);
    }

    #[tokio::test]
    #[ignore = "needs mcp_python2"]
    async fn servers_that_never_answer_time_out() {
        let limited = |probe: Probe| result(probe.timeout(Duration::from_secs(2)));
        let download =
            "echo 'npm warn exec The following package will be installed' >&2; sleep 300";
        let (hangs, drips, floods, downloads) = tokio::join!(
            limited(scripted("hangs")),
            limited(scripted("drips")),
            limited(scripted("floods-stderr")),
            limited(Probe::command("sh", ["-c", download])),
        );
        for result in [hangs, drips, floods] {
            assert_eq!(result.details["kind"], "timeout", "{result:#?}");
            assert!(serde_json::to_string(&result).unwrap().len() < 10_000);
        }
        assert_eq!(downloads.details["kind"], "first_run_download");
    }

    #[tokio::test]
    #[ignore = "needs mcp_python2"]
    async fn a_dropped_probe_leaves_no_process() {
        let sandbox = Sandbox::new();
        let started = async {
            while pids(&sandbox).len() < 2 {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::select! {
            result = result_in(&sandbox, scripted("hangs")) => panic!("{result:?}"),
            () = started => {}
        }
        wait_until("its processes are gone", || !pids(&sandbox).into_iter().any(is_alive));
    }

    #[tokio::test]
    #[ignore = "needs mcp_python2"]
    async fn identical_launches_are_probed_once_and_judged_apart() {
        let sandbox = Sandbox::new();
        let entries = json!({"one": entry("plain", json!({})), "two": entry("plain", json!({}))});
        let servers = McpServers::new()
            .server("2", ServerPolicy::new().aliases(["two"]).require_tools(["z"]));
        let report = engine(&sandbox, entries, servers).run(Scope::all()).await;
        let statuses: Vec<_> = report.checks().iter().map(|result| result.status).collect();
        assert_eq!(statuses, [Status::Ok, Status::Warning]);
        assert_eq!(pids(&sandbox).len(), 1);
    }

    #[tokio::test]
    #[ignore = "needs mcp_python2"]
    async fn one_command_never_runs_twice_at_a_time() {
        let sandbox = Sandbox::new();
        let entries =
            json!({"a": entry("alone", json!({"N": 1})), "b": entry("alone", json!({"N": 2}))});
        // Two engines share nothing but the state folder, as two processes do.
        let [first, second] =
            [(); 2].map(|()| engine(&sandbox, entries.clone(), McpServers::new()));
        let (first, second) = tokio::join!(first.run(Scope::all()), second.run(Scope::all()));
        assert!(first.issues().is_empty() && second.issues().is_empty(), "{first:#?} {second:#?}");
        assert_eq!(pids(&sandbox).len(), 4);
    }

    #[tokio::test]
    #[ignore = "needs mcp_python2"]
    async fn waiting_for_a_turn_is_not_held_against_a_server() {
        let sandbox = Sandbox::new();
        let entries = json!({"a": entry("drips", json!({})), "b": entry("plain", json!({}))});
        let servers = McpServers::new().concurrency(1).timeout(Duration::from_secs(4));
        let report = engine(&sandbox, entries, servers).run(Scope::all()).await;
        assert_eq!(report.get("mcp:cursor:a").unwrap().details["kind"], "timeout");
        assert_eq!(report.get("mcp:cursor:b").unwrap().status, Status::Ok);
    }

    #[tokio::test]
    #[ignore = "needs mcp_python2"]
    async fn a_failure_says_what_changed_since_the_last_pass() {
        let sandbox = Sandbox::new();
        let servers = McpServers::new().server("s", ServerPolicy::new().require_tools(["a"]));
        let run = async |env| {
            let engine = engine(&sandbox, json!({"s": entry("plain", env)}), servers.clone());
            engine.run(Scope::all()).await.checks()[0].message.clone()
        };
        assert_eq!(run(json!({"TOOLS": "a b"})).await, "Up, with 2 tools");
        assert_eq!(
            run(json!({"TOOLS": "b c", "VERSION": "2"})).await,
            "Required tools are missing: a (it lists b, c). Changed since it last passed: \
             its config entry, its version (1 to 2), its tools (lost a; gained c)"
        );
    }

    #[tokio::test]
    #[ignore = "needs mcp_python2"]
    async fn a_start_slower_than_the_client_waits_is_a_warning() {
        let sandbox = Sandbox::new();
        let entry = format!("command = '{}'\nargs = ['{SCRIPTED}', 'slow']", python());
        sandbox.write(
            ".codex/config.toml",
            format!("[mcp_servers.s]\n{entry}\nstartup_timeout_sec = 0.5"),
        );
        let report = engine(&sandbox, json!({}), McpServers::new()).run(Scope::all()).await;
        assert_eq!(report.checks()[0].message, "It starts slower than the 500ms that Codex waits");
    }

    #[tokio::test]
    #[ignore = "needs mcp_python2"]
    async fn the_import_probe_runs_no_main_and_falls_back_to_the_handshake() {
        let sandbox = Sandbox::new();
        sandbox.write("srv/names.py", "NAMES = ['a', 'b']");
        let lister = "import sys, names\nasync def list_tools(ctx, params=None):\n";
        let import = async |source: String| {
            sandbox.write("srv/s.py", source);
            let probe = Probe::command(python(), ["-u", "srv/s.py", "extra"]).import(true);
            result_in(&sandbox, probe).await
        };
        let guarded = "  return [{'name': n} for n in names.NAMES + sys.argv[1:]]\nif __name__ == '__main__': 1/0";
        let passed = import(format!("{lister}{guarded}")).await;
        assert_eq!((passed.status, &passed.details["stage"]), (Status::Ok, &json!("import")));
        assert_eq!(passed.details["tools"], json!(["a", "b", "extra"]));
        assert!(!sandbox.path("srv/__pycache__").exists());

        let failed = import(format!("{lister}  raise OSError('locked')")).await;
        assert_eq!(failed.message, "It exited with status 1 at import: OSError: locked");
        assert!(failed.details["stderr"].as_str().unwrap().contains("line 3, in list_tools"));

        for shapeless in [
            "  return ctx.session",
            "  return []\nmain()",
            "  return []\ntry: main()\nfinally: pass",
        ] {
            assert_eq!(import(format!("{lister}{shapeless}")).await.details["stage"], "handshake");
        }
        let plain = result(scripted("plain").import(true)).await;
        assert_eq!((plain.status, &plain.details["stage"]), (Status::Ok, &json!("tools/list")));
    }

    #[tokio::test]
    #[ignore = "needs mcp_python2"]
    async fn an_upgrade_of_the_sdk_is_named_as_the_change() {
        let sandbox = Sandbox::new();
        let record = |version| {
            sandbox.path(format!("venv/lib/python3/site-packages/mcp-{version}.dist-info"))
        };
        sandbox.write("venv/pyvenv.cfg", "");
        sandbox.write(record("1.30.0"), "");
        let body =
            format!("test -e {} && exec {} {SCRIPTED} plain", record("1.30.0").display(), python());
        let entries = json!({"s": {"command": sandbox.script("venv/bin/server", &body)}});
        let engine = engine(&sandbox, entries, McpServers::new());
        assert!(engine.run(Scope::all()).await.issues().is_empty());

        std::fs::rename(record("1.30.0"), record("2.4.1")).unwrap();
        let message = engine.run(Scope::all()).await.checks()[0].message.clone();
        assert!(message.ends_with("last passed: the mcp SDK (1.30.0 to 2.4.1)"), "{message}");
    }

    #[tokio::test]
    #[ignore = "needs mcp_python2"]
    async fn a_required_tool_that_the_client_filters_out_is_missing() {
        let sandbox = Sandbox::new();
        let mut filtered = entry("paged", json!({}));
        filtered["tools"] = json!({"exclude": ["b"]});
        sandbox.write(".hermes/config.yaml", json!({"mcp_servers": {"s": filtered}}).to_string());
        let servers = McpServers::new().server("s", ServerPolicy::new().require_tools(["a", "b"]));
        let report = engine(&sandbox, json!({}), servers).run(Scope::all()).await;
        assert_eq!(
            report.checks()[0].message,
            "Required tools are hidden by the entry's filter: b"
        );
    }
}
