//! Servers beyond the usual files: other projects, plugins, extensions, profiles and includes.

#![allow(clippy::unwrap_used)]

use std::{fs, path::Path};

use health_core::{Context, Engine, Environment, Scope};
use health_mcp::McpServers;
use health_testkit::Sandbox;
use serde_json::{Value, json};

fn env(sandbox: &Sandbox) -> Environment {
    Environment::new(sandbox.home()).with_cwd(sandbox.work()).with_var("PATH", "/usr/bin:/bin")
}

fn write(sandbox: &Sandbox, path: impl AsRef<Path>, content: Value) {
    sandbox.write(path, content.to_string());
}

fn plain(sandbox: &Sandbox, text: &str) -> String {
    let text = text.replace(sandbox.work().to_str().unwrap(), "WORK");
    text.replace(sandbox.home().to_str().unwrap(), "~")
}

/// One line for each server and each problem.
fn listed_in(sandbox: &Sandbox, env: Environment) -> Vec<String> {
    let found = McpServers::new().inventory(&Context::new(env));
    let servers = found.servers.into_iter().map(|it| {
        let project = it.project.map(|project| format!(" in {project}")).unwrap_or_default();
        let what = it.reason.or(it.target).unwrap_or_default();
        format!("{} {}{project} {}: {what}", it.id, it.scope, it.state)
    });
    let lines = servers.chain(found.problems.into_iter().map(|it| it.message));
    lines.map(|line| plain(sandbox, &line)).collect()
}

fn listed(sandbox: &Sandbox) -> Vec<String> {
    listed_in(sandbox, env(sandbox))
}

/// A server that says this on stderr, and ends.
fn saying(words: &str) -> Value {
    json!({"command": "sh", "args": ["-c", format!("echo \"{words}\" >&2")]})
}

async fn said(sandbox: &Sandbox) -> Vec<String> {
    let engine = Engine::builder(env(sandbox)).source(McpServers::new()).build();
    let report = engine.run(Scope::all()).await;
    let said = report.checks().iter().filter_map(|it| it.details.get("stderr")?.as_str());
    said.map(|text| plain(sandbox, text)).collect()
}

#[tokio::test]
async fn claude_codes_local_servers_are_found_from_any_folder_and_run_in_their_own() {
    let sandbox = Sandbox::new();
    let note = json!({"mcpServers": {"db": saying("$PWD")}, "enableAllProjectMcpServers": true});
    let key = |name: &str| sandbox.path(name).display().to_string();
    write(&sandbox, "a/.mcp.json", json!({"mcpServers": {"theirs": saying("not asked for")}}));
    fs::create_dir(sandbox.path("b")).unwrap();
    let projects = json!({key("a"): note, key("b"): note, key("gone"): note});
    write(&sandbox, ".claude.json", json!({"projects": projects}));
    assert_eq!(said(&sandbox).await, ["~/a", "~/b"]);
    let ids: Vec<_> =
        listed(&sandbox).iter().map(|it| it.split(": ").next().unwrap().to_owned()).collect();
    assert_eq!(
        ids,
        ["mcp:claude-code:db local in ~/a enabled", "mcp:claude-code:db local in ~/b enabled"]
    );
}

#[test]
fn a_git_worktree_has_its_main_checkouts_servers_only_if_that_points_back() {
    let sandbox = Sandbox::new();
    let (main, link) = (sandbox.path("main"), sandbox.work().join(".git"));
    let note = json!({"mcpServers": {"db": {"command": "x"}}});
    write(&sandbox, ".claude.json", json!({"projects": {main.to_str().unwrap(): note}}));
    sandbox.write(&link, format!("gitdir: {}/.git/worktrees/w\n", main.display()));
    sandbox.write("main/.git/worktrees/w/gitdir", "/elsewhere/.git\n");
    assert_eq!(listed(&sandbox), ["mcp:claude-code:db local in ~/main enabled: x"]);
    sandbox.write("main/.git/worktrees/w/gitdir", link.to_str().unwrap());
    assert_eq!(listed(&sandbox)[0], "mcp:claude-code:db local in WORK enabled: x");
}

#[tokio::test]
async fn claude_codes_plugins_get_their_variables_and_options() {
    let sandbox = Sandbox::new();
    let install = |name: &str| json!({"scope": "user", "installPath": sandbox.path(name)});
    let plugins =
        json!({"p@m": [install("p")], "off@m": install("off"), "lost@m": [install("lost")]});
    write(&sandbox, ".claude/plugins/installed_plugins.json", json!({"plugins": plugins}));
    let options = json!({"p@m": {"options": {"team": "blue"}}});
    let settings =
        json!({"enabledPlugins": {"p@m": true, "lost@m": true}, "pluginConfigs": options});
    write(&sandbox, ".claude/settings.json", settings);
    write(
        &sandbox,
        sandbox.work().join(".claude/settings.json"),
        json!({"enabledPlugins": {"p@m": false}}),
    );
    write(&sandbox, ".claude.json", json!({"mcpServers": {"own": {"command": "true"}}}));
    let declared = json!({"region": {"default": "eu"}, "token": {"sensitive": true}});
    let words =
        "${CLAUDE_PLUGIN_ROOT} $CLAUDE_PLUGIN_DATA ${user_config.region} ${user_config.team}";
    let inline = json!([{"a": saying(words)}, "./more.json"]);
    write(
        &sandbox,
        "p/.claude-plugin/plugin.json",
        json!({"name": "p", "userConfig": declared, "mcpServers": inline}),
    );
    write(
        &sandbox,
        "p/more.json",
        json!({"mcpServers": {"secret": saying("${user_config.token}")}}),
    );
    write(
        &sandbox,
        "p/.mcp.json",
        json!({"a": {"command": "loses"}, "twin": {"command": "true"}, "bad": 1}),
    );
    write(&sandbox, "off/.mcp.json", json!({"a": {"command": "x"}}));

    assert_eq!(said(&sandbox).await, ["~/p ~/.claude/plugins/data/p-m eu blue"]);
    insta::assert_snapshot!(listed(&sandbox).join("\n"));
}

#[test]
fn codexs_plugins_are_read_in_their_active_version() {
    let sandbox = Sandbox::new();
    let config = "[plugins.'a@m'.mcp_servers.off]\nenabled = false\n[plugins.'b@m']\n\
                  [plugins.'c@m']\nenabled = false\n[plugins.'absent@m']";
    sandbox.write(".codex/config.toml", config);
    let cached =
        |path: &str, content| write(&sandbox, format!(".codex/plugins/cache/m/{path}"), content);
    for folder in ["a/1.9.0", "a/1.10.0-beta", "a/1.10.0", "c/local", "unnamed/local"] {
        cached(&format!("{folder}/.codex-plugin/plugin.json"), json!({"name": "any"}));
        let bad = json!({"command": "x", "args": [1]});
        cached(
            &format!("{folder}/.mcp.json"),
            json!({"s": {"command": folder}, "off": {"command": "x"}, "bad": bad}),
        );
    }
    cached(
        "b/1.0.0/plugin.json",
        json!({"$schema": "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"}),
    );
    cached(
        "b/1.0.0/mcp.json",
        json!({"mcpServers": {"p": {"command": "./run", "args": ["${PLUGIN_ROOT}/x"]}}}),
    );
    insta::assert_snapshot!(listed(&sandbox).join("\n"));
}

#[tokio::test]
async fn geminis_extensions_take_settings_and_yield_to_the_users_entry() {
    let sandbox = Sandbox::new();
    let mut server = saying("${extensionPath}${/}x $(printenv REGION A B)");
    server["env"] = json!({"A": "ext", "B": "ext"});
    let manifest =
        json!({"name": "e", "settings": [{"envVar": "REGION"}], "mcpServers": {"s": server}});
    write(&sandbox, "dev/gemini-extension.json", manifest);
    let link = json!({"type": "link", "source": sandbox.path("dev")});
    write(&sandbox, ".gemini/extensions/e/.gemini-extension-install.json", link);
    sandbox.write(".gemini/extensions/e/.env", "REGION=eu");
    write(&sandbox, ".gemini/settings.json", json!({"mcpServers": {"s": {"env": {"B": "own"}}}}));
    assert_eq!(said(&sandbox).await, ["~/dev/x eu\next\nown"]);

    write(&sandbox, ".gemini/settings.json", json!({}));
    for (rules, state) in
        [(json!(["!/*"]), "disabled"), (json!(["!/*", sandbox.work()]), "enabled")]
    {
        write(
            &sandbox,
            ".gemini/extensions/extension-enablement.json",
            json!({"e": {"overrides": rules}}),
        );
        assert!(listed(&sandbox)[0].starts_with(&format!("mcp:gemini:s extension {state}")));
    }
}

#[test]
fn claude_desktops_extensions_are_filled_in_or_left_alone() {
    let sandbox = Sandbox::new();
    let args = json!(["${__dirname}${/}main.py", "${user_config.folders}", "${user_config.key}"]);
    let options =
        json!({"folders": {"default": ["${HOME}/a", "${DESKTOP}"]}, "key": {"required": true}});
    for (name, settings) in [
        ("on", json!({"isEnabled": true, "userConfig": {"key": "k"}})),
        ("off", json!({"isEnabled": false})),
        ("secret", json!({"userConfig": {"key": "__encrypted__:abc"}})),
        ("unset", json!({})),
    ] {
        let server = json!({"type": "python", "mcp_config": {"command": "python3", "args": args}});
        let manifest = json!({"name": name, "server": server, "user_config": options});
        write(
            &sandbox,
            format!(".config/Claude/Claude Extensions/x.{name}/manifest.json"),
            manifest,
        );
        write(
            &sandbox,
            format!(".config/Claude/Claude Extensions Settings/x.{name}.json"),
            settings,
        );
    }
    insta::assert_snapshot!(listed(&sandbox).join("\n"));
}

#[test]
fn each_hermes_profile_has_its_own_servers_and_variables_whichever_is_active() {
    let sandbox = Sandbox::new();
    for (home, word) in [(".hermes", "root"), (".hermes/profiles/work", "profile")] {
        sandbox.write(format!("{home}/config.yaml"), "mcp_servers:\n  s: {command: '${WORD}'}");
        sandbox.write(format!("{home}/.env"), format!("WORD={word}"));
    }
    sandbox.write(".hermes/active_profile", "\u{feff}work\r\n");
    let both = ["mcp:hermes:s user enabled: root", "mcp:hermes:work/s user enabled: profile"];
    assert_eq!(listed(&sandbox), both);
    assert_eq!(
        listed_in(&sandbox, env(&sandbox).with_var("HERMES_HOME", "~/.hermes/profiles/work")),
        both
    );
    let named = McpServers::new().only_configs(["~/.hermes/profiles/work/config.yaml"]);
    assert_eq!(named.inventory(&Context::new(env(&sandbox))).servers[0].id, "mcp:hermes:work/s");

    sandbox.write(".hermes/active_profile", "gone");
    assert!(listed(&sandbox)[2].contains("names the profile gone, which does not exist"));
}

#[test]
fn cline_has_two_shapes_and_an_older_file_until_that_is_migrated() {
    let sandbox = Sandbox::new();
    let url = "http://127.0.0.1:9/mcp";
    let servers = json!({
        "nested": {"transport": {"type": "stdio", "command": "x"}, "disabled": true},
        "bare": {"url": url},
        "old": {"url": url, "transportType": "http"},
        "wrong": {"url": url, "type": "http"},
    });
    write(&sandbox, "data/settings/cline_mcp_settings.json", json!({"mcpServers": servers}));
    let old =
        ".config/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json";
    write(&sandbox, old, json!({"mcpServers": {"extension": {"command": "x"}}}));
    let seen = || {
        let cx = Context::new(env(&sandbox).with_var("CLINE_DATA_DIR", "~/data"));
        let servers = McpServers::new().inventory(&cx).servers.into_iter();
        servers
            .map(|it| format!("{} {}", it.state, it.transport.unwrap_or_default()))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        seen(),
        ["disabled stdio", "enabled sse", "enabled http", "broken ", "enabled stdio"]
    );
    write(&sandbox, "data/globalState.json", json!({"__vscodeLegacyMcpSettingsMigration": {}}));
    assert_eq!(seen().len(), 4);
}

#[test]
fn opencode_has_a_newer_shape_and_folders_of_config() {
    let sandbox = Sandbox::new();
    let local = |from: &str| json!({"type": "local", "command": [from]});
    let off = json!({"type": "local", "command": ["x"], "disabled": true});
    let on = json!({"type": "local", "command": ["x"], "disabled": true, "enabled": true});
    let mcp =
        json!({"timeout": {"startup": 5}, "a": local("flat"), "servers": {"off": off, "on": on}});
    write(&sandbox, ".config/opencode/opencode.json", json!({"mcp": mcp}));
    write(
        &sandbox,
        "more/opencode.json",
        json!({"mcp": {"a": local("moved"), "servers": local("named")}}),
    );
    write(
        &sandbox,
        sandbox.work().join(".opencode/opencode.json"),
        json!({"mcp": {"p": local("x")}}),
    );
    let env = env(&sandbox).with_var("OPENCODE_CONFIG_DIR", "~/more");
    insta::assert_snapshot!(listed_in(&sandbox, env.clone()).join("\n"));
    let without = listed_in(&sandbox, env.with_var("OPENCODE_DISABLE_PROJECT_CONFIG", "1"));
    assert!(without.iter().all(|line| !line.contains("WORK")), "{without:#?}");
}

#[tokio::test]
async fn openclaw_takes_in_other_files_and_drops_some_variables() {
    let sandbox = Sandbox::new();
    let main = "{env: {$include: 'env.json5'}, mcp: {$include: ['a.json5', 'parts/b.json5'],\n\
                servers: {s: {env: {A: 'main'}}}}}";
    sandbox.write(".openclaw/openclaw.json", main);
    sandbox.write(".openclaw/env.json5", "{WORD: 'word'}");
    let tls = json!({"url": "https://127.0.0.1:9", "sslVerify": false});
    write(
        &sandbox,
        ".openclaw/a.json5",
        json!({"servers": {"s": {"command": "loses"}, "tls": tls}}),
    );
    let mut server = saying("${WORD} $(printenv A B PYTHONPATH virtual_env DATABASE_URL)");
    server["env"] = json!({"$include": "vars.json5", "A": "b"});
    write(&sandbox, ".openclaw/parts/b.json5", json!({"servers": {"s": server}}));
    sandbox.write(
        ".openclaw/parts/vars.json5",
        "{B: 2, PYTHONPATH: 'p', virtual_env: 'v', DATABASE_URL: 'db'}",
    );
    assert_eq!(said(&sandbox).await, ["word main\n2\ndb"]);
    let servers = McpServers::new().inventory(&Context::new(env(&sandbox))).servers;
    assert_eq!(
        (&*servers[1].file, servers[1].state.to_string()),
        ("~/.openclaw/a.json5", "unverifiable".into())
    );

    sandbox.write("outside.json5", "{}");
    for (included, why) in [
        ("'none'", "does not exist"),
        ("'../outside.json5'", "is outside the config's folder"),
        ("['openclaw.json', 'openclaw.json']", "is past a limit"),
    ] {
        sandbox.write(".openclaw/openclaw.json", format!("{{$include: {included}}}"));
        let lines = listed(&sandbox);
        assert!(lines.len() == 1 && lines[0].contains(why), "{lines:#?}");
    }
}

#[test]
fn servers_in_a_project_file_that_its_client_does_not_read_are_named() {
    let sandbox = Sandbox::new();
    let servers = json!({"s": {"command": "x"}});
    write(&sandbox, sandbox.work().join(".claude/settings.json"), json!({"mcpServers": servers}));
    write(&sandbox, sandbox.work().join(".codex/mcp.json"), json!({"mcpServers": servers}));
    write(&sandbox, sandbox.work().join(".mcp.json"), servers);
    insta::assert_snapshot!(listed(&sandbox).join("\n"));
}

#[test]
fn a_number_where_the_client_wants_a_string_is_broken() {
    let sandbox = Sandbox::new();
    let servers = json!({"s": {"command": "x", "env": {"PORT": 80}}});
    write(&sandbox, ".hermes/config.yaml", json!({"mcp_servers": servers}));
    for file in [".claude.json", ".gemini/settings.json", ".cursor/mcp.json"] {
        write(&sandbox, file, json!({"mcpServers": servers}));
    }
    let broken =
        listed(&sandbox).into_iter().map(|it| it.ends_with("broken: `env.PORT` must be a string"));
    assert_eq!(broken.collect::<Vec<_>>(), [true, true, false, true]);
}

#[test]
fn a_plugin_whose_files_are_blank_or_missing_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write(".codex/config.toml", "[plugins.'a@m']\n[plugins.'b@m']");
    sandbox.write(".codex/plugins/cache/m/a/1/.codex-plugin/plugin.json", "");
    write(
        &sandbox,
        ".codex/plugins/cache/m/b/1/.codex-plugin/plugin.json",
        json!({"mcpServers": "./none.json"}),
    );
    write(&sandbox, ".gemini/extensions/e/gemini-extension.json", json!({"mcpServers": {}}));
    let lines = listed(&sandbox);
    let endings = ["is empty", "./none.json, which does not exist", "does not load the extension"];
    assert!(
        lines.len() == 3 && lines.iter().zip(endings).all(|(it, end)| it.ends_with(end)),
        "{lines:#?}"
    );
}
