//! The dashboard in real Chromium. Each scenario, in `browser/`, starts its own daemon.

use std::process::Command;

use health_testkit::{Run, Sandbox, tool};

/// Node, in a network namespace that has only loopback wherever the system allows one.
fn node(sandbox: &Sandbox) -> Command {
    let node = tool("browser", "bin/node");
    let isolated = || {
        let mut unshare = sandbox.command("unshare");
        unshare.args([
            "--net",
            "--map-root-user",
            "sh",
            "-c",
            r#""$0" link set lo up && exec "$@""#,
        ]);
        unshare.arg(tool("browser", "bin/ip")).arg(&node);
        unshare
    };
    let is_allowed = isolated().arg("--version").output().is_ok_and(|it| it.status.success());
    if is_allowed { isolated() } else { sandbox.command(&node) }
}

fn play(scenario: &str, args: &[std::path::PathBuf]) {
    let sandbox = Sandbox::new();
    let script = format!("{}/tests/browser/{scenario}.mjs", env!("CARGO_MANIFEST_DIR"));
    let mut node = node(&sandbox);
    node.env("BINARY", env!("CARGO_BIN_EXE_agent-health")).env("BROWSER", tool("browser", ""));
    node.arg(script).args(args).run().exits(0);
}

mod needs_browser {
    use super::*;

    #[test]
    #[ignore = "needs browser"]
    fn issues_are_fixed_errors_are_text_and_teams_are_live() {
        play("views", &[]);
    }

    #[test]
    #[ignore = "needs browser"]
    fn it_asks_for_the_token_reconnects_and_embeds_in_another_site() {
        play("connection", &[]);
    }

    #[cfg(feature = "fleet")]
    mod needs_nats {
        use super::*;

        #[test]
        #[ignore = "needs browser and nats"]
        fn the_fleet_tab_follows_a_host_and_the_connection() {
            let port = health_testkit::free_port().to_string();
            play("fleet", &[tool("nats", "bin/nats-server"), port.into()]);
        }
    }

    mod needs_mcp_python2 {
        use super::*;

        #[test]
        #[ignore = "needs browser and mcp_python2"]
        fn the_dot_follows_a_real_server_that_is_broken_and_mended() {
            play("live", &[tool("mcp_python2", "bin/python")]);
        }
    }
}
