//! Other people's programs against the daemon: promtool, a schema validator, and the manual's
//! examples in each of their languages.

use std::fs;

use health_testkit::{Run, Sandbox, tool, wait_until, workspace_root};

use super::{SWITCH, Served};

/// A daemon with a failure that has a playbook, and a check whose id needs escaping.
fn troubled(sandbox: &Sandbox) -> Served {
    sandbox.chmod(sandbox.write(".pocketpaw/config.json", "{}"), 0o644);
    let odd = "[[checks]]\nid = 'odd'\ncategory = 'a \"b\" \\'\ncommand = ['true']";
    // Whatever backend the app defaults to, no provider is called without a key.
    sandbox.settings(format!("{SWITCH}{odd}"));
    sandbox.write("broken", "");
    let served = Served::start(sandbox);
    served.call("POST /api/teams/crew/members/coder/heartbeat", "");
    served.call("POST /api/health/errors", r#"{"message": "Boom"}"#);
    served.json("POST /api/health/check");
    wait_until("its failure is judged", || {
        served.call("POST /api/health/checks/switch/ack", "").0 == 200
    });
    served
}

/// Saves the manual's example in this language as `file`, has `run` run it, and sees that it beat.
fn example_joins(language: &str, file: &str, run: impl FnOnce(&Sandbox)) {
    let sandbox = Sandbox::new();
    let served = Served::start(&sandbox);
    let manual = fs::read_to_string(workspace_root().join("docs/http-api.md")).unwrap();
    let code =
        manual.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap();
    sandbox.write(sandbox.work().join(file), code.replace("http://127.0.0.1:8877", &served.url));
    run(&sandbox);
    let member = &served.json("GET /api/teams/crew")["members"][0];
    assert_eq!([&member["member_id"], &member["activity"]], ["coder", "idle"]);
}

mod needs_curl {
    use super::*;

    #[test]
    #[ignore = "needs curl"]
    fn the_curl_example_joins() {
        example_joins("sh", "beat.sh", |sandbox| {
            let mut shell = sandbox.command("/bin/sh");
            shell.env("PATH", tool("curl", "bin")).args(["-e", "beat.sh"]).run().exits(0);
        });
    }
}

mod needs_js_lint {
    use super::*;

    #[test]
    #[ignore = "needs js_lint"]
    fn the_typescript_example_compiles_and_joins() {
        example_joins("ts", "beat.mts", |sandbox| {
            let node = || sandbox.command(tool("js_lint", "bin/node"));
            node().arg(tool("js_lint", "bin/tsc")).args(["--strict", "beat.mts"]).run().exits(0);
            node().arg("beat.mjs").run().exits(0);
        });
    }
}

mod needs_openapi {
    use super::*;

    #[test]
    #[ignore = "needs openapi"]
    fn the_python_example_joins() {
        example_joins("python", "beat.py", |sandbox| {
            sandbox.command(tool("openapi", "bin/python")).arg("beat.py").run().exits(0);
        });
    }

    #[test]
    #[ignore = "needs openapi"]
    fn the_schema_is_valid_and_every_reply_fits_it() {
        let sandbox = Sandbox::new();
        let served = troubled(&sandbox);
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/serve/conform.py");
        sandbox.command(tool("openapi", "bin/python")).args([script, &served.url]).run().exits(0);
    }
}

mod needs_promtool {
    use super::*;

    #[test]
    #[ignore = "needs promtool"]
    fn promtool_accepts_the_metrics() {
        let sandbox = Sandbox::new();
        let (_, metrics) = troubled(&sandbox).call("GET /metrics", "");
        assert!(
            metrics.contains(r#"{check="config_permissions",category="config"} 1"#),
            "{metrics}"
        );
        assert!(metrics.contains(r#"{check="odd",category="a \"b\" \\"} 0"#), "{metrics}");
        let mut promtool = sandbox.command(tool("promtool", "bin/promtool"));
        promtool.args(["check", "metrics"]).run_with_input(metrics).exits(0);
    }
}
