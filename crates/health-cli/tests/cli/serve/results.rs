//! Whatever runs beside the daemon, nothing says healthy while a failure is known.

use std::{fs, path::Path};

use health_testkit::{MockServer, Reply, Run, Sandbox, stored_sample, wait_until, workspace_root};
use serde_json::{Value, json};

use super::{SWITCH, Served, cli};

/// A server that crashes while the file `~/<flag>` exists, and else runs `command`.
fn entry_of(flag: &str, command: &str) -> Value {
    let crash = "echo \"ModuleNotFoundError: No module named 'httpx'\" >&2; exit 1";
    json!({"command": "sh", "args": ["-c", format!("if [ -e ~/{flag} ]; then {crash}; fi; exec {command}")]})
}

fn entry(flag: &str) -> Value {
    let script = workspace_root().join("crates/health-mcp/tests/servers/scripted.py");
    entry_of(flag, &format!("python3 {} ok", script.display()))
}

fn config(servers: Value) -> String {
    json!({ "mcpServers": servers }).to_string()
}

/// Projects `~/a` and `~/b`, each with an approved server `db` that `~/broken-a` or so breaks.
fn two_projects(sandbox: &Sandbox, entry: impl Fn(&str) -> Value) {
    let mut projects = json!({});
    for name in ["a", "b"] {
        sandbox.write(
            format!("{name}/.mcp.json"),
            config(json!({"db": entry(&format!("broken-{name}"))})),
        );
        projects[sandbox.path(name).to_str().unwrap()] =
            json!({"enabledMcpjsonServers": ["db"], "hasTrustDialogAccepted": true});
    }
    sandbox.write(".claude.json", json!({ "projects": projects }).to_string());
}

fn run_in(sandbox: &Sandbox, folder: &str, args: &str) -> health_testkit::Finished {
    cli(sandbox, args).current_dir(sandbox.path(folder)).run()
}

/// `id` or `id in folder`, of a result, a transition or an alert.
fn key(value: &Value) -> String {
    let folder = value["project"].as_str().and_then(|it| Path::new(it).file_name()?.to_str());
    let id = value["check_id"].as_str().unwrap();
    folder.map_or(id.into(), |folder| format!("{id} in {folder}"))
}

fn issues(sandbox: &Sandbox) -> Vec<String> {
    let status = cli(sandbox, "status --json").run().json();
    let mut keys: Vec<_> = status["issues"].as_array().unwrap().iter().map(key).collect();
    keys.sort();
    keys
}

/// What a round of the watchdog alerts.
fn watchdog(sandbox: &Sandbox) -> Vec<String> {
    let said = cli(sandbox, "watchdog --json").run().exits(0).json();
    said["alerts"].as_array().unwrap().iter().map(alert).collect()
}

fn alert(alert: &Value) -> String {
    format!("{} {}", key(alert), alert["reason"].as_str().unwrap())
}

const NOTHING: [&str; 0] = [];

#[test]
fn a_daemon_elsewhere_keeps_a_failure_that_it_may_not_probe() {
    let sandbox = Sandbox::new();
    sandbox.settings("interval = 0.2");
    sandbox.write("a/.mcp.json", config(json!({"db": entry("a")})));
    run_in(&sandbox, "a", "doctor --trust-project").exits(1);
    let served = Served::start(&sandbox);
    for _ in 0..2 {
        assert_eq!(served.json("POST /api/health/check")["status"], "degraded");
    }
    assert_eq!(issues(&sandbox), ["mcp:claude-code:db in a"]);

    fs::remove_dir_all(sandbox.path("a")).unwrap();
    served.becomes("healthy");
}

#[test]
fn a_refused_key_stays_known_to_runs_that_lack_it() {
    let provider =
        MockServer::start(|_| Reply::json(401, json!({"error": {"message": "Bad key"}})));
    for settings in
        ["", &format!("llm = [{{ provider = 'openai', base_url = '{}' }}]", provider.url())]
    {
        let sandbox = Sandbox::new();
        sandbox.settings(settings);
        let vars = [("OPENAI_API_KEY", "sk-not-a-real-key"), ("OPENAI_BASE_URL", &provider.url())];
        cli(&sandbox, "doctor").envs(vars).run().exits(2);
        watchdog(&sandbox);
        assert!(issues(&sandbox).contains(&"llm_reachable".into()), "{settings}");
        assert!(cli(&sandbox, "prompt").run().stdout.contains("LLM Reachable"));
    }
}

#[test]
fn a_manual_servers_failure_stays_until_it_is_disabled_or_removed() {
    for rest in [json!({}), json!({"db": {"command": "x", "disabled": true}})] {
        let sandbox = Sandbox::new();
        sandbox.settings("mcp.servers.db.probe = 'manual'");
        sandbox.write(".cursor/mcp.json", config(json!({"db": entry(".cursor")})));
        cli(&sandbox, "doctor").run().exits(1);
        watchdog(&sandbox);
        assert_eq!(issues(&sandbox), ["mcp:cursor:db"]);
        sandbox.write(".cursor/mcp.json", config(rest));
        watchdog(&sandbox);
        assert_eq!(issues(&sandbox), NOTHING);
    }
}

#[test]
fn a_run_on_one_file_leaves_the_others_results() {
    let sandbox = Sandbox::new();
    sandbox.write(".cursor/mcp.json", config(json!({"db": entry(".cursor")})));
    sandbox.write("one.json", config(json!({"notes": entry("never")})));
    cli(&sandbox, "doctor").run().exits(1);
    run_in(&sandbox, "", "doctor --mcp-config one.json").exits(0);
    assert_eq!(issues(&sandbox), ["mcp:cursor:db"]);
}

#[test]
fn a_half_written_config_closes_no_alert() {
    let (sandbox, whole) = (Sandbox::new(), config(json!({"db": entry(".cursor")})));
    sandbox.write(".cursor/mcp.json", &whole);
    assert_eq!([watchdog(&sandbox), watchdog(&sandbox)].concat(), ["mcp:cursor:db failing"]);
    for text in [&whole[..20], "", &whole] {
        sandbox.write(".cursor/mcp.json", text);
        assert_eq!(watchdog(&sandbox), NOTHING, "{text}");
        assert!(issues(&sandbox).contains(&"mcp:cursor:db".into()));
    }
}

#[test]
fn a_slow_pass_does_not_replace_a_failure_that_was_found_meanwhile() {
    let sandbox = Sandbox::new();
    let script = "[ -e ~/broken ] && exit 2; touch ~/began; until [ -e ~/go ]; do sleep 0.05; done";
    sandbox.settings(format!(
        "checks = [{{ id = 'slow', command = ['sh', '-c', '{script}'], timeout = 60 }}]"
    ));
    let mut slow = cli(&sandbox, "watchdog").start();
    wait_until("the slow round has looked", || sandbox.path("began").exists());
    sandbox.write("broken", "");
    cli(&sandbox, "doctor").run().exits(2);
    sandbox.write("go", "");
    slow.wait().exits(0);
    assert_eq!(issues(&sandbox), ["slow"]);
}

#[test]
fn an_expired_report_is_a_warning_wherever_it_is_shown() {
    let sandbox = Sandbox::new();
    let saved = fs::read_to_string(stored_sample("v1/state/report.json")).unwrap();
    sandbox.write(".agent-health/state/report.json", saved.replace("2026-12-25", "2020-12-25"));
    assert_eq!(issues(&sandbox), ["checks_fresh"]);
    for (command, code) in [("status", 1), ("prompt", 0)] {
        let text = cli(&sandbox, command).run().exits(code).stdout;
        assert!(
            text.contains("d ago, so health is unknown") && text.contains("agent-health serve"),
            "{text}"
        );
    }
    sandbox.settings("results_ttl = '99y'");
    assert_eq!(cli(&sandbox, "status --json").run().exits(2).json()["check_count"], 9);
}

#[test]
fn a_daemons_passes_last_three_intervals() {
    let sandbox = Sandbox::new();
    sandbox.settings(format!("interval = 1\n{SWITCH}"));
    let served = Served::start(&sandbox);
    served.becomes("healthy");
    drop(served);
    wait_until("they expire", || issues(&sandbox) == ["checks_fresh"]);
    assert!(cli(&sandbox, "status").run().stdout.contains("[SKIP] switch"));
    cli(&sandbox, "doctor").run().exits(0);
    cli(&sandbox, "status").run().exits(0);
}

#[test]
fn nothing_verified_is_not_called_healthy() {
    let sandbox = Sandbox::new();
    for command in ["status", "doctor", "status"] {
        let text = cli(&sandbox, command).run().exits(0).stdout;
        assert!(!text.contains("HEALTHY") && text.contains("othing is watched"), "{text}");
        let json = cli(&sandbox, &format!("{command} --json")).run().exits(0).json();
        assert_eq!((&json["status"], &json["verified"]), (&json!("healthy"), &json!(0)));
    }
    sandbox.settings("alerts.channels = [{ type = 'command', command = ['true'] }]");
    assert!(cli(&sandbox, "doctor").run().exits(0).stdout.contains("NOT VERIFIED"));
}

#[test]
fn each_project_has_its_own_result_alert_and_prompt() {
    let sandbox = Sandbox::new();
    two_projects(&sandbox, entry);
    sandbox.write("broken-a", "");
    run_in(&sandbox, "a", "doctor").exits(1);
    // Only a hook has seen the second project.
    let event =
        json!({"hook_event_name": "SessionStart", "session_id": "1", "cwd": sandbox.path("b")});
    let hook = |event: &Value| {
        let file = fs::File::open(sandbox.write("event", event.to_string())).unwrap();
        cli(&sandbox, "hook claude-code").stdin(file).run().stdout
    };
    assert_eq!(hook(&event), "");
    assert!(
        hook(&json!({"hook_event_name": "SessionStart", "cwd": sandbox.path("a")}))
            .contains("httpx")
    );

    let rounds = [watchdog(&sandbox), watchdog(&sandbox), watchdog(&sandbox)];
    assert_eq!(rounds.concat(), ["mcp:claude-code:db in a failing"]);
    let status = cli(&sandbox, "status").run().exits(1).stdout;
    assert!(status.contains("[WARN] MCP db (Claude Code) in ~/a:"), "{status}");
    assert!(status.contains("[OK]   MCP db (Claude Code) in ~/b:"), "{status}");
    let prompts =
        ["a", "b", ""].map(|folder| run_in(&sandbox, folder, "prompt").stdout.contains("httpx"));
    assert_eq!(prompts, [true, false, false]);
    let served = Served::start(&sandbox);
    let prompt = |query: &str| served.call(&format!("GET /api/health/prompt{query}"), "").1;
    assert_eq!(["?folder=~/a", "?folder=~/b", ""].map(|it| prompt(it).contains("httpx")), prompts);
}

#[test]
fn history_is_kept_without_a_daemon_and_is_the_same_with_one() {
    let sandbox = Sandbox::new();
    sandbox.settings(SWITCH);
    sandbox.write("broken", "");
    cli(&sandbox, "doctor").run().exits(2);
    let open = cli(&sandbox, "history").run().exits(0).stdout;
    assert!(
        open.starts_with("[FAIL] switch: It is broken\n") && open.contains("not over"),
        "{open}"
    );
    fs::remove_file(sandbox.path("broken")).unwrap();
    watchdog(&sandbox);
    assert!(
        cli(&sandbox, "history switch --since 1h").run().stdout.contains("when it passed again")
    );
    assert_eq!(cli(&sandbox, "history --since 1ns --json").run().json(), json!([]));

    let saved = cli(&sandbox, "history switch --json").run().json();
    assert_eq!((&saved[0]["to"], &saved[1]["message"]), (&json!("ok"), &json!("It is broken")));
    assert_eq!(Served::start(&sandbox).json("GET /api/health/history?check_id=switch"), saved);
}

#[test]
fn the_daemon_follows_its_settings_file() {
    let sandbox = Sandbox::new();
    sandbox.write("broken", "");
    let served = Served::start(&sandbox);
    served.becomes("healthy");
    sandbox.settings(SWITCH);
    assert_eq!(served.json("POST /api/health/check")["status"], "unhealthy");

    sandbox.settings("intervall = 5");
    let ids =
        |summary: Value| Vec::from_iter(summary["issues"].as_array().unwrap().iter().map(key));
    wait_until("it is noticed", || ids(served.json("GET /api/health")).len() == 2);
    assert_eq!(ids(served.json("POST /api/health/check")), ["switch", "settings_valid"]);
    fs::remove_file(sandbox.path(".agent-health/config.toml")).unwrap();
    assert_eq!(ids(served.json("POST /api/health/check")), ["switch", "settings_valid"]);
    sandbox.settings("");
    served.becomes("healthy");
}

#[test]
fn a_settings_link_that_leads_nowhere_is_an_error() {
    let sandbox = Sandbox::new();
    let path = sandbox.settings("");
    fs::remove_file(&path).unwrap();
    std::os::unix::fs::symlink(sandbox.path("dotfiles/config.toml"), path).unwrap();
    for command in ["doctor", "watchdog", "serve"] {
        assert!(cli(&sandbox, command).run().exits(3).stderr.contains("leads nowhere"));
    }
    assert_eq!(issues(&sandbox), ["settings_valid"]);
}

#[test]
fn unnamed_providers_of_one_kind_each_have_a_result() {
    let up = MockServer::start(|_| Reply::json(200, json!({"models": [{"name": "m"}]})));
    let llm = |url: &str| format!("[[llm]]\nprovider = 'ollama'\nbase_url = '{url}'\n");
    for down in 0..3 {
        let sandbox = Sandbox::new();
        let urls =
            [0, 1, 2].map(|n| if n == down { "http://127.0.0.1:1".into() } else { up.url() });
        sandbox.settings(urls.map(|url| llm(&url)).concat());
        cli(&sandbox, "doctor").run().exits(2);
        assert_eq!(issues(&sandbox), [["llm_reachable", "llm:ollama", "llm:ollama#2"][down]]);
    }
}

mod needs_mcp_python1 {
    use super::*;

    #[test]
    #[ignore = "needs mcp_python1"]
    fn status_prompt_history_and_alerts_agree_while_three_observers_share_a_home() {
        let (sandbox, hook) = (Sandbox::new(), MockServer::start(|_| Reply::text(200, "")));
        let python = health_testkit::tool("mcp_python1", "bin/python");
        let script = workspace_root().join("crates/health-mcp/tests/servers/sdk.py");
        two_projects(&sandbox, |flag| {
            entry_of(flag, &format!("{} {} stdio", python.display(), script.display()))
        });
        sandbox.settings(format!(
            "interval = 5\nalerts.channels = [{{ type = 'webhook', url = '{}' }}]",
            hook.url()
        ));
        let served = Served::start(&sandbox);
        ["a", "b"].iter().for_each(|folder| _ = run_in(&sandbox, folder, "doctor").exits(0));

        let mut expected = Vec::new();
        for (folder, breaks, failing) in
            [("a", true, "a"), ("b", true, "ab"), ("a", false, "b"), ("b", false, "")]
        {
            let flag = sandbox.write(format!("broken-{folder}"), "");
            if !breaks {
                fs::remove_file(flag).unwrap();
            }
            run_in(&sandbox, folder, "doctor").exits(breaks.into());
            watchdog(&sandbox);
            let this = format!("mcp:claude-code:db in {folder}");
            expected.push(format!("{this} {}", if breaks { "failing" } else { "recovered" }));
            let sent = || {
                let bodies =
                    hook.requests().iter().map(|it| it.json()["alerts"].take()).collect::<Vec<_>>();
                Vec::from_iter(bodies.iter().flat_map(|it| it.as_array().unwrap()).map(alert))
            };
            wait_until("the alert is sent", || sent().len() >= expected.len());
            assert_eq!(sent(), expected);

            let keys: Vec<_> =
                failing.chars().map(|it| format!("mcp:claude-code:db in {it}")).collect();
            assert_eq!(issues(&sandbox), keys);
            wait_until("the daemon agrees", || {
                served.json("GET /api/health")["issues"].as_array().unwrap().len() == keys.len()
            });
            for folder in ["a", "b"] {
                assert_eq!(
                    run_in(&sandbox, folder, "prompt").stdout.contains("httpx"),
                    failing.contains(folder)
                );
            }
            let history = cli(&sandbox, "history mcp:claude-code:db --json").run().json();
            assert_eq!((key(&history[0]), history[0]["to"] == "ok"), (this, !breaks));
            assert_eq!(history.as_array().unwrap().len(), 2 + expected.len());
        }
    }
}
