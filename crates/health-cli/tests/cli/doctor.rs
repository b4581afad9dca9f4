//! `doctor`, `status`, `prompt`, `init` and the settings, through the real binary.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use health_testkit::{MockServer, Reply, Run, Sandbox, Signal, free_port, is_alive, wait_until};
use serde_json::{Value, json};

fn cli(sandbox: &Sandbox, args: &str) -> Command {
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_agent-health"));
    command.args(args.split_whitespace());
    command
}

fn verdicts(report: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["check_id"], it["status"]).replace('"', "");
    report["checks"].as_array().unwrap().iter().map(line).collect()
}

/// An app whose config is too open, and whose Ollama is not running.
fn broken_app() -> (Sandbox, u16) {
    let (sandbox, port) = (Sandbox::new(), free_port());
    let config =
        json!({"claude_sdk_provider": "ollama", "ollama_host": format!("127.0.0.1:{port}")});
    sandbox.write(".pocketpaw/config.json", config.to_string());
    sandbox.chmod(".pocketpaw/config.json", 0o644);
    (sandbox, port)
}

#[test]
fn a_bare_machine_shows_no_failure_and_says_what_can_be_watched() {
    let sandbox = Sandbox::new();
    assert_eq!(cli(&sandbox, "status --json").run().exits(0).json()["last_check"], "");
    assert_eq!(cli(&sandbox, "prompt").run().exits(0).stdout, "");
    assert_eq!(fs::read_dir(sandbox.home()).unwrap().count(), 0, "reading creates nothing");

    insta::assert_snapshot!(cli(&sandbox, "doctor").run().exits(0).stdout);

    let mode = |path| fs::metadata(sandbox.path(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(".agent-health"), mode(".agent-health/state/report.json")), (0o700, 0o600));
}

#[test]
fn doctor_status_and_prompt_agree() {
    let (sandbox, port) = broken_app();
    let text = |args, code| {
        cli(&sandbox, args).run().exits(code).stdout.replace(&port.to_string(), "PORT")
    };
    let doctor = text("doctor", 2);
    insta::assert_snapshot!("doctor", doctor);
    let prompt = text("prompt", 0);
    insta::assert_snapshot!("prompt", prompt);

    let status = text("status", 2);
    assert!(status.starts_with(doctor.split("\n\n").next().unwrap()), "{status}");
    assert!(status.contains("Last checked ") && status.ends_with("System: UNHEALTHY\n"));
    let json = |args| cli(&sandbox, args).run().exits(2).json();
    let mut found = json("doctor --json");
    assert_eq!(found.as_object_mut().unwrap().remove("watching").unwrap()["active"], false);
    assert_eq!(found, json("status --json"));
    assert_eq!(text("prompt", 0), prompt, "a new run with the same issues changes nothing");
    assert!(text("doctor --explain", 2).contains("Symptom: Every request fails at once"));
}

#[test]
fn a_partial_run_prints_its_own_results_and_keeps_the_others() {
    let (sandbox, _) = broken_app();
    cli(&sandbox, "doctor").run().exits(2);
    assert_eq!(cli(&sandbox, "doctor --offline --json").run().exits(1).json()["check_count"], 10);
    for (section, code, first, count) in [
        ("api_keys", 0, "api_key_primary ok", 3),
        ("backend", 2, "backend_deps skipped", 2),
        ("storage", 0, "disk_space ok", 3),
        ("connectivity", 2, "llm_reachable critical", 1),
    ] {
        let report = cli(&sandbox, "doctor --json --section").arg(section).run().exits(code).json();
        assert_eq!((verdicts(&report)[0].as_str(), verdicts(&report).len()), (first, count));
    }
    assert_eq!(cli(&sandbox, "status --json").run().exits(2).json()["check_count"], 11);
}

#[test]
fn fix_mends_the_permissions_says_so_and_checks_again() {
    let (sandbox, _) = broken_app();
    let elsewhere = cli(&sandbox, "doctor --fix --section storage").run().exits(0).stdout;
    assert!(elsewhere.starts_with("Nothing was changed"), "{elsewhere}");

    let text = cli(&sandbox, "doctor --fix --offline").run().exits(0).stdout;
    assert!(text.starts_with("Fixed: Changed the mode of ~/.pocketpaw/config.json from 0o644"));
    assert!(text.contains("[OK]   Config Permissions: Config file permissions: 0o600"), "{text}");
    assert_eq!(cli(&sandbox, "doctor --fix --offline --json").run().json()["fixed"], json!([]));
}

#[test]
fn providers_come_from_the_environment_and_a_refused_key_stays_secret() {
    let provider = MockServer::start(|request| {
        Reply::json(
            401,
            json!({"error": {"message": format!("{:?}", request.header("x-api-key"))}}),
        )
    });
    let sandbox = Sandbox::new();
    let mut doctor = cli(&sandbox, "doctor --json");
    doctor.env("ANTHROPIC_API_KEY", "swordfish").env("ANTHROPIC_BASE_URL", provider.url());
    let run = doctor.env("OLLAMA_HOST", format!("127.0.0.1:{}", free_port())).run().exits(2);

    let expected = ["api_key_primary ok", "api_key_format ok", "llm_reachable critical"];
    assert_eq!(verdicts(&run.json()), [&expected[..], &["llm:ollama critical"]].concat());
    assert!(run.stdout.contains("refuses the key in ANTHROPIC_API_KEY"));
    assert!(!(run.stdout + &sandbox.read(".agent-health/state/report.json")).contains("swordfish"));
}

#[test]
fn users_checks_follow_nagios_codes_and_http_statuses() {
    let service = MockServer::start(|it| Reply::text(if it.path == "/up" { 200 } else { 503 }, ""));
    let sandbox = Sandbox::new();
    sandbox.script(".agent-health/exit", "echo \"said $1 | load=3\"; exit $1");
    let mut settings: String = ["0", "1", "2", "3", "9"]
        .map(|code| format!("[[checks]]\nid = 'exit_{code}'\ncommand = ['./exit', '{code}']\n"))
        .concat();
    let url = service.url();
    settings += &format!(
        "[[checks]]\nid = 'absent'\ncommand = ['no-such-program']\ncategory = 'ours'\n\
         [[checks]]\nid = 'up'\nurl = '{url}/up'\n\
         [[checks]]\nid = 'down'\nurl = '{url}/down?key=abc'\nseverity = 'critical'\n\
         fix_hint = 'Start it'\n\
         [[checks]]\nid = 'unset'\nurl_env = 'NO_SUCH_URL'\n"
    );
    sandbox.settings(settings);

    insta::assert_snapshot!(
        (cli(&sandbox, "doctor").run().exits(2).stdout)
            .replace(&url, "URL")
            .replace(sandbox.home().to_str().unwrap(), "~")
    );
    assert_eq!(
        verdicts(&cli(&sandbox, "doctor --json --section ours").run().json()),
        ["absent warning"]
    );
    assert_eq!(cli(&sandbox, "doctor --json --offline").run().exits(0).json()["check_count"], 0);
}

#[test]
fn a_hung_command_leaves_no_process_after_a_timeout_or_a_signal() {
    for (timeout, signal, code) in
        [("3s", None, 1), ("1h", Some(Signal::TERM), 143), ("1h", Some(Signal::INT), 130)]
    {
        let sandbox = Sandbox::new();
        sandbox.script("hang", "sleep 600 & echo $! > draft; mv draft pid; wait");
        sandbox
            .settings(format!("[[checks]]\nid = 'a'\ncommand = ['~/hang']\ntimeout = '{timeout}'"));
        let mut doctor = cli(&sandbox, "doctor").start();
        wait_until("the check starts", || sandbox.path("pid").exists());
        signal.into_iter().for_each(|signal| doctor.signal(signal));
        doctor.wait().exits(code);
        let grandchild = sandbox.read("pid").trim().parse().unwrap();
        wait_until("the grandchild is gone", || !is_alive(grandchild));
    }
}

#[test]
fn bad_settings_name_the_line_and_exit_3() {
    let sandbox = Sandbox::new();
    let mut said = String::new();
    for settings in [
        "\n[app]\npyton = 'python3'",
        "[[llm]]\nprovider = 'antropic'",
        "[[llm]]\nprovider = 'openai'\n\n[[llm]]\nprovider = 'openai'\napi_key_env = 'sk-pasted-here'",
        "[[llm]]\nprovider = 'openai'\napi_key = sk-unquoted-0123456789",
        "[[checks]]\nid = 'a'",
        "[[checks]]\nid = 'a'\ncommand = ['true']\ntimeout = 'soon'",
        "checks = [{ id = 'a', command = ['true'] }, { id = 'a', command = ['true'] }]",
    ] {
        sandbox.settings(settings);
        said += &cli(&sandbox, "doctor").run().exits(3).stderr;
    }
    insta::assert_snapshot!(said.replace(sandbox.home().to_str().unwrap(), "~"));
}

#[test]
fn bad_usage_exits_3() {
    let sandbox = Sandbox::new();
    for args in
        ["", "docter", "doctor --frobnicate", "doctor --section nope", "doctor --config none"]
    {
        let run = cli(&sandbox, args).run().exits(3);
        assert!(run.stdout.is_empty() && !run.stderr.is_empty(), "{args}: {run:?}");
    }
    assert!(cli(&sandbox, "--help").run().exits(0).stdout.contains("doctor"));
}

#[test]
fn init_writes_settings_that_load_and_never_overwrites() {
    let sandbox = Sandbox::new();
    let in_other_home =
        |args| cli(&sandbox, args).env("AGENT_HEALTH_HOME", "~/other").run().exits(0);
    assert_eq!(in_other_home("init").stdout, "Wrote ~/other/config.toml\n");
    in_other_home("doctor");
    sandbox.write("other/config.toml", "mine");
    assert_eq!(in_other_home("init --json").json()["created"], false);
    assert_eq!(sandbox.read("other/config.toml"), "mine");
}

#[test]
fn completions_are_valid_shell() {
    let sandbox = Sandbox::new();
    let script = cli(&sandbox, "completions bash").run().exits(0).stdout;
    assert!(script.contains("--offline"));
    sandbox.command("bash").arg("-n").run_with_input(script).exits(0);
}
