//! Each client's files, and the launch that each makes of an entry.

#![allow(clippy::unwrap_used)]

use std::{fs, sync::Arc};

use health_core::{Context, Engine, Environment, Report, Scope, Severity, Status};
use health_mcp::{McpServers, ProbeMode, ServerPolicy};
use health_testkit::{MockServer, Reply, Sandbox};
use proptest::prelude::*;
use serde_json::json;

const PLAIN: &str =
    r#"{"mcpServers": {"s": {"command": "CMD", "args": ["ARG"], "env": {"OWN": "1"}}}}"#;

/// Each client, a file of its own with one server on line 2, and how it refers to `WORD`.
const FILES: [(&str, &str, &str, &str); 14] = [
    (
        "hermes",
        ".hermes/config.yaml",
        "mcp_servers:\n  s:\n    command: CMD\n    args:\n    - ARG\n    env: {OWN: '1'} # note\n",
        "${WORD}",
    ),
    ("claude-code", ".claude.json", PLAIN, "${NONE:-word}"),
    ("claude-desktop", ".config/Claude/claude_desktop_config.json", PLAIN, "word"),
    ("cursor", ".cursor/mcp.json", PLAIN, "${env:WORD}"),
    (
        "vscode",
        ".config/Code/User/mcp.json",
        "{\"servers\": { // note\n\"s\": {\"command\": \"CMD\", \"args\": [\"ARG\",], \"env\": {\"OWN\": 1}}}}",
        "${env:WORD}${env:NONE}",
    ),
    ("copilot", ".copilot/mcp-config.json", PLAIN, "${WORD}"),
    (
        "codex",
        ".codex/config.toml",
        "model = 'x'\n[mcp_servers.s]\ncommand = 'CMD'\nargs = ['ARG']\nenv = {OWN = '1'}\nenv_vars = ['WORD']\n",
        "word",
    ),
    ("gemini", ".gemini/settings.json", PLAIN, "$WORD"),
    ("windsurf", ".codeium/windsurf/mcp_config.json", PLAIN, "${env:WORD}"),
    (
        "zed",
        ".config/zed/settings.json",
        "{\"context_servers\": {\n\"s\": {\"command\": {\"path\": \"CMD\", \"args\": [\"ARG\"], \"env\": {\"OWN\": 1}}}}}",
        "word",
    ),
    (
        "opencode",
        ".config/opencode/opencode.json",
        "{\"mcp\": {\n\"s\": {\"type\": \"local\", \"command\": [\"CMD\", \"ARG\"], \"environment\": {\"OWN\": 1}}}}",
        "{env:WORD}",
    ),
    (
        "goose",
        ".config/goose/config.yaml",
        "extensions:\n  s: {type: stdio, cmd: CMD, args: [ARG], envs: {OWN: 1}}\n  dev: {type: builtin}\n",
        "word",
    ),
    (
        "openclaw",
        ".openclaw/openclaw.json",
        "{mcp: {servers: {\ns: {command: 'CMD', args: ['ARG'], env: {OWN: 1},}}}}",
        "${WORD}",
    ),
    ("cline", ".cline/data/settings/cline_mcp_settings.json", PLAIN, "${env:WORD}"),
];

fn env(sandbox: &Sandbox) -> Environment {
    let env = Environment::new(sandbox.home()).with_cwd(sandbox.work());
    env.with_var("WORD", "word").with_var("MY_TOKEN", "t").with_var("PATH", "/usr/bin:/bin")
}

async fn run(sandbox: &Sandbox, servers: McpServers) -> Arc<Report> {
    Engine::builder(env(sandbox)).source(servers).build().run(Scope::all()).await
}

fn listed(sandbox: &Sandbox, servers: &McpServers) -> Vec<String> {
    let servers = servers.inventory(&Context::new(env(sandbox))).servers.into_iter();
    servers
        .map(|it| format!("{} {} {} {}", it.id, it.scope, it.state, it.target.unwrap_or_default()))
        .collect()
}

/// A server that fails by telling how it was started.
fn telltale(sandbox: &Sandbox) -> String {
    let tell =
        r#"echo "arg=$1 own=$OWN word=$WORD sees=$MY_TOKEN in=${PWD##*/} home=${HOME##*/}" >&2"#;
    sandbox.script("telltale", tell).display().to_string()
}

fn content(template: &str, command: &str, arg: &str) -> String {
    template
        .replace("{\"mcpServers\": {", "{\"mcpServers\": {\n")
        .replace("CMD", command)
        .replace("ARG", arg)
}

#[tokio::test]
async fn a_bare_machine_has_no_checks() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude.json", r#"{"numStartups": 3}"#);
    sandbox.write(".hermes/config.yaml", "# nothing\nmcp_servers:\n");
    sandbox.write(".cursor/mcp.json", "");
    let absent = ServerPolicy::new().severity(Severity::Critical).require_tools(["x"]);
    let servers = McpServers::new().server("absent", absent).state_dir(sandbox.path("state"));
    assert_eq!(run(&sandbox, servers).await.checks(), []);
    assert!(!sandbox.path("state").exists());
}

#[tokio::test]
async fn each_client_starts_a_server_in_its_own_way() {
    let sandbox = Sandbox::new();
    let command = telltale(&sandbox);
    for (_, file, template, word) in FILES {
        sandbox.write(
            file,
            format!("\u{feff}{}", content(template, &command, word).replace('\n', "\r\n")),
        );
    }
    let mut table = String::new();
    for result in run(&sandbox, McpServers::new()).await.checks() {
        assert!(result.details["entry"].as_str().unwrap().ends_with(" line 2"), "{result:#?}");
        table += &format!("{} {}\n", result.check_id, result.details["stderr"].as_str().unwrap());
    }
    insta::assert_snapshot!(table);
}

#[test]
fn a_named_file_is_known_by_its_keys() {
    let sandbox = Sandbox::new();
    sandbox.write(".cursor/mcp.json", PLAIN.replace("\"s\"", "\"not-read\""));
    for (client, _, template, _) in FILES {
        let file = sandbox.write("anything", content(template, "run", "it"));
        let client = if template == PLAIN { "file" } else { client };
        let servers = McpServers::new().only_configs([file]);
        assert_eq!(listed(&sandbox, &servers), [format!("mcp:{client}:s user enabled run it")]);
    }
    let gemini = PLAIN.replacen('{', r#"{"mcp": {"excluded": ["s"]}, "#, 1);
    let servers = McpServers::new().only_configs([sandbox.write("anything", gemini)]);
    assert_eq!(listed(&sandbox, &servers), ["mcp:gemini:s user disabled CMD ARG"]);
}

#[tokio::test]
async fn what_is_broken_has_its_line_and_hides_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude.json", "{\n\"mcpServers\": {\n\"a\": {},\n}}");
    sandbox.write(".claude/mcp.json", PLAIN);
    sandbox.write(".codex/config.toml", "a = 1\nb = planted\n");
    sandbox.write(".hermes/config.yaml", "a: 1\nb: [planted\nc: d: e\n");
    sandbox.write(".config/zed/settings.json", "{\n\"context_servers\": 4}");
    sandbox.write(".config/Code/User/mcp.json", PLAIN);
    sandbox.write(".gemini/settings.json", "{\n\"a\": 1\n\"b\": 2}");
    let entries = [
        r#""none": {"args": []}"#,
        r#""args": {"command": "x", "args": "-y"}"#,
        r#""text": "npx x""#,
        r#""url": {"url": "localhost:1"}"#,
        r#""unset": {"url": "${env:BASE}/mcp"}"#,
        r#""input": {"command": "x", "env": {"K": "${input:key}"}}"#,
        r#""off": {"command": 1, "disabled": true}"#,
        r#""envFile": {"command": "x", "envFile": "~/none"}"#,
        r#""tilde": {"command": "~/x"}"#,
        r#""//": "a note""#,
    ];
    sandbox.write(".cursor/mcp.json", format!("{{\"mcpServers\": {{\n{}}}}}", entries.join(",\n")));
    fs::create_dir(sandbox.path(".openclaw")).unwrap();
    let fifo = sandbox.path(".openclaw/openclaw.json");
    assert!(sandbox.command("mkfifo").arg(fifo).status().unwrap().success());
    let servers = McpServers::new().config("~/gone.json").config(sandbox.write("other.json", "{}"));

    let report = run(&sandbox, servers).await;
    let rows = report
        .checks()
        .iter()
        .map(|it| format!("{} {}: {}\n    {}\n", it.status, it.check_id, it.message, it.fix_hint));
    insta::assert_snapshot!(rows.collect::<String>());
}

#[tokio::test]
async fn a_projects_commands_wait_for_approval() {
    let sandbox = Sandbox::new();
    let (work, command) = (sandbox.work(), sandbox.script("mark", "touch ~/ran; pwd >&2"));
    let command = command.to_str().unwrap();
    let plain = content(PLAIN, command, "x");
    for file in [".mcp.json", ".cursor/mcp.json", ".gemini/settings.json"] {
        sandbox.write(work.join(file), &plain);
    }
    let trust = format!("[projects.'{}']\ntrust_level = 'trusted'", work.display());
    sandbox.write(
        work.join(".codex/config.toml"),
        format!("[mcp_servers.s]\ncommand = '{command}'\n{trust}"),
    );
    sandbox
        .write(work.join(".claude/settings.local.json"), r#"{"enableAllProjectMcpServers": true}"#);
    sandbox.write(
        ".cursor/mcp.json",
        PLAIN.replace("\"s\"", "\"own\"").replace("CMD", "${workspaceFolder}/run"),
    );
    let started = async |servers| {
        let report = run(&sandbox, servers).await;
        report.issues().iter().map(|it| it.check_id.clone()).collect::<Vec<_>>()
    };
    assert_eq!(started(McpServers::new()).await, [""; 0]);
    assert!(!sandbox.path("ran").exists());
    assert_eq!(started(McpServers::new().trust_project(true)).await.len(), 5);
    let named = run(&sandbox, McpServers::new().only_configs([".mcp.json"])).await;
    assert_eq!(named.checks()[0].details["stderr"], work.to_str().unwrap());

    let folder = work.to_str().unwrap();
    sandbox.write(
        ".claude.json",
        json!({"projects": {folder: {"hasTrustDialogAccepted": true}}}).to_string(),
    );
    sandbox.write(".codex/config.toml", trust);
    sandbox.write(".gemini/trustedFolders.json", json!({folder: "TRUST_FOLDER"}).to_string());
    assert_eq!(
        started(McpServers::new()).await,
        ["mcp:claude-code:s", "mcp:codex:s", "mcp:gemini:s"]
    );

    sandbox.write(".claude/settings.json", r#"{"disabledMcpjsonServers": ["s"]}"#);
    sandbox.write(".gemini/mcp-server-enablement.json", r#"{"s": {"enabled": false}}"#);
    assert_eq!(started(McpServers::new()).await, ["mcp:codex:s"]);
}

#[test]
fn the_nearest_trusted_scope_wins() {
    let sandbox = Sandbox::new();
    let table = |from: &str, names: &[&str]| {
        serde_json::Map::from_iter(
            names.iter().map(|name| ((*name).into(), json!({"command": from}))),
        )
    };
    let project = json!({"mcpServers": table("local", &["a"]), "enabledMcpjsonServers": ["a", "b"], "disabledMcpServers": ["d"], "history": "HUGE"});
    let projects = json!({sandbox.work().to_str().unwrap(): project, "/other": {"mcpServers": table("other", &["e"])}});
    let user = json!({"projects": projects, "mcpServers": table("user", &["a", "b", "c", "d"])});
    // Half an emoji, as a cut-off prompt leaves it, is no UTF-16 that a strict reader takes.
    sandbox
        .write(".claude.json", user.to_string().replace("HUGE", &r"prompt \ud83d".repeat(800_000)));
    sandbox.write(
        sandbox.work().join(".mcp.json"),
        json!({"mcpServers": table("project", &["a", "b", "c"])}).to_string(),
    );
    sandbox.write(
        ".config/opencode/opencode.json",
        r#"{"mcp": {"m": {"command": ["user"], "enabled": false}}}"#,
    );
    sandbox.write(sandbox.work().join("opencode.json"), r#"{"mcp": {"m": {"enabled": true}}}"#);

    insta::assert_snapshot!(listed(&sandbox, &McpServers::new()).join("\n"));
    let trusting = listed(&sandbox, &McpServers::new().trust_project(true));
    assert!(trusting.contains(&"mcp:opencode:m project enabled user".into()), "{trusting:#?}");
}

#[tokio::test]
async fn containers_and_bridges_are_manual_and_open_no_browser() {
    let sandbox = Sandbox::new();
    let docker = sandbox.script("bin/docker", "touch ~/ran");
    let bridge = "xdg-open login; echo 'Please authorize this client by visiting:' >&2";
    let npx = sandbox.script("bin/npx", bridge);
    sandbox.script("bin/xdg-open", "touch ~/browser");
    let path = json!({"PATH": sandbox.path("bin")});
    let entries = json!({"box": {"command": docker}, "bridge": {"command": npx, "args": ["mcp-remote@latest"], "env": path}});
    sandbox.write(".cursor/mcp.json", json!({"mcpServers": entries}).to_string());
    let engine = |servers| Engine::builder(env(&sandbox)).source(servers).build();

    let timed = engine(McpServers::new()).run(Scope::all().unattended()).await;
    assert!(timed.checks().iter().all(|it| it.message.contains("manual")), "{timed:#?}");
    assert_eq!(engine(McpServers::new()).run(Scope::startup()).await.checks(), []);
    assert!(!sandbox.path("ran").exists());

    let asked = run(&sandbox, McpServers::new()).await;
    assert_eq!(asked.get("mcp:cursor:bridge").unwrap().details["kind"], "login");
    assert!(sandbox.path("ran").exists() && !sandbox.path("browser").exists());

    let always = McpServers::new().server("box", ServerPolicy::new().probe(ProbeMode::Handshake));
    assert_eq!(engine(always).run(Scope::all().unattended()).await.issues().len(), 1);
}

#[tokio::test]
async fn credentials_are_taken_from_where_each_client_keeps_them() {
    let (sandbox, server) = (Sandbox::new(), MockServer::start(|_| Reply::text(401, "")));
    let url = server.url();
    sandbox.write(".hermes/.env", "WORD=from-dotenv");
    sandbox.write(".hermes/config.yaml", format!("mcp_servers:\n  s:\n    url: {url}/hermes\n    headers:\n      Authorization: Bearer ${{WORD}}"));
    sandbox.write(
        ".codex/config.toml",
        format!("[mcp_servers.s]\nurl = '{url}/codex'\nbearer_token_env_var = 'WORD'"),
    );
    sandbox.write(".config/goose/config.yaml", format!("extensions:\n  s: {{type: streamable_http, uri: '{url}/goose', envs: {{K: own}}, headers: {{Authorization: $K}}}}"));
    sandbox.write(".config/opencode/key", "from-file\n");
    sandbox.write(".config/opencode/opencode.json", json!({"mcp": {"s": {"type": "remote", "url": format!("{url}/opencode"), "headers": {"Authorization": "{file:key}"}}}}).to_string());
    sandbox.write(
        ".openclaw/openclaw.json",
        format!("{{mcp: {{servers: {{s: {{url: '{url}/openclaw'}}}}}}}}"),
    );

    let report = run(&sandbox, McpServers::new()).await;
    assert_eq!(
        (report.issues().len(), report.get("mcp:openclaw:s").unwrap().status),
        (4, Status::Skipped)
    );
    let requests = server.requests().into_iter();
    let mut seen: Vec<_> = requests
        .map(|it| {
            format!("{} {} {}", it.path, it.method, it.header("authorization").unwrap_or("-"))
        })
        .collect();
    seen.sort();
    assert_eq!(
        seen,
        [
            "/codex POST Bearer word",
            "/goose POST own",
            "/hermes POST Bearer from-dotenv",
            "/openclaw GET -",
            "/opencode POST from-file"
        ]
    );
}

#[tokio::test]
async fn a_variable_that_the_client_holds_back_is_named() {
    let sandbox = Sandbox::new();
    let script = sandbox.script("s", "echo 'Error: MY_TOKEN is required' >&2; exit 1");
    sandbox.write(
        ".hermes/config.yaml",
        format!("mcp_servers: {{s: {{command: {}}}}}", script.display()),
    );
    let report = run(&sandbox, McpServers::new()).await;
    let fix = &report.checks()[0].fix_hint;
    assert!(fix.starts_with("MY_TOKEN is set here, but Hermes does not pass it on"), "{fix}");
}

#[tokio::test]
async fn clients_treat_path_and_loader_variables_in_their_own_ways() {
    let sandbox = Sandbox::new();
    let tell = sandbox.script("tell", r#"echo "$1|$PATH|$NODE_OPTIONS|$FROM_FILE" >&2"#);
    let tell = tell.to_str().unwrap();
    let env = json!({"PATH": "/own", "NODE_OPTIONS": "-r x"});
    let write = |file, content: serde_json::Value| sandbox.write(file, content.to_string());
    sandbox.write("vars", "FROM_FILE=yes");
    write(
        ".config/Code/User/mcp.json",
        json!({"servers": {"s": {"command": "~/tell", "env": env, "envFile": "${userHome}/vars"}}}),
    );
    write(
        ".config/zed/settings.json",
        json!({"context_servers": {"s": {"command": "$HOME/tell split"}}}),
    );
    write(
        ".config/goose/config.yaml",
        json!({"GOOSE_SEARCH_PATHS": ["/more"], "extensions": {"s": {"cmd": tell, "envs": env}}}),
    );
    write(
        ".openclaw/openclaw.json",
        json!({"mcp": {"servers": {"s": {"command": tell, "env": env}}}}),
    );

    let report = run(&sandbox, McpServers::new()).await;
    let told: Vec<_> = report.checks().iter().map(|result| &result.details["stderr"]).collect();
    assert_eq!(
        told,
        [
            "|/usr/bin:/bin:/own|-r x|yes",
            "split|/usr/bin:/bin||",
            &format!(
                "|/more:{}:/usr/local/bin:/usr/bin:/bin||",
                sandbox.path(".local/bin").display()
            ),
            "|/own||"
        ]
    );
}

#[test]
fn variables_that_cannot_be_read_are_a_problem_of_their_own() {
    let sandbox = Sandbox::new();
    sandbox.write(".hermes/config.yaml", "mcp_servers:\n  s: {command: x}\n");
    std::os::unix::fs::symlink(".env", sandbox.path(".hermes/.env")).unwrap();
    let found = McpServers::new().inventory(&Context::new(env(&sandbox)));
    assert_eq!((found.servers.len(), &*found.problems[0].file), (1, "~/.hermes/.env"));
}

proptest! {
    #![proptest_config(health_testkit::seeded(128))]

    #[test]
    fn an_entry_of_any_fields_is_listed_and_hides_no_other(
        fields in prop::collection::btree_map(
            "command|args|env|cwd|url|headers|type|timeout|envFile|disabled|includeTools",
            r#"null|true|-1|1e300|"(\$\{|\}|env:|é|~/|http://| ){0,4}"|\[(1|"a"|\[\])?\]|\{("A":(1|null|\{\}|"\$\{"))?\}"#,
            0..5,
        ),
        file in prop::sample::select(vec![".claude.json", ".cursor/mcp.json", ".gemini/settings.json"]),
    ) {
        let fields: Vec<_> = fields.iter().map(|(name, value)| format!("\"{name}\": {value}")).collect();
        let sandbox = Sandbox::new();
        let servers = format!(r#""odd": {{{}}}, "plain": {{"command": "x"}}"#, fields.join(","));
        sandbox.write(file, format!(r#"{{"mcpServers": {{{servers}}}}}"#));
        let listed = listed(&sandbox, &McpServers::new());
        prop_assert!(listed.len() == 2 && listed[1].ends_with("plain user enabled x"), "{listed:?}");
    }
}
