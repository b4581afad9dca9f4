//! The real clients install a plugin or an extension and add servers in each scope. `mcp list` must
//! then show what their own lists do. Each runs in a network namespace that has only loopback.

#![cfg(target_os = "linux")]

mod needs_netns {
    use std::collections::BTreeMap;

    use health_testkit::{Finished, Run, Sandbox, offline, tool};
    use serde_json::{Value, json};

    struct Client {
        sandbox: Sandbox,
        tool: &'static str,
        program: &'static str,
    }

    impl Client {
        fn write(&self, path: &str, content: Value) {
            self.sandbox.write(path, content.to_string());
        }

        /// `~` in `line` is the home.
        fn run(&self, line: &str) -> Finished {
            let mut client =
                self.sandbox.command(tool(self.tool, &format!("bin/{}", self.program)));
            client.env("PATH", format!("{}:/usr/bin:/bin", tool(self.tool, "bin").display()));
            client
                .args(line.replace('~', self.sandbox.home().to_str().unwrap()).split(' '))
                .run()
                .exits(0)
        }

        fn health(&self, args: &[&str]) -> Value {
            let mut health = self.sandbox.command(env!("CARGO_BIN_EXE_agent-health"));
            health.args(args).arg("--json").run().json()
        }

        /// The name and command line of each server that `mcp list` has as enabled.
        fn ours(&self) -> BTreeMap<String, String> {
            let list = self.health(&["mcp", "list"]);
            assert_eq!(list["problems"], json!([]));
            let servers = list["servers"].as_array().unwrap().iter();
            let text = |value: &Value| value.as_str().unwrap().to_owned();
            let enabled = servers.filter(|it| it["state"] == "enabled");
            enabled.map(|it| (text(&it["name"]), text(&it["target"]))).collect()
        }
    }

    fn server(words: &[&str]) -> Value {
        json!({"command": "true", "args": words})
    }

    #[test]
    #[ignore = "needs claude_code"]
    fn needs_claude_code() {
        offline(|| {
            let claude = Client { sandbox: Sandbox::new(), tool: "claude_code", program: "claude" };
            let mut plugins = vec![
                json!({"name": "listed", "source": "./listed", "strict": false, "mcpServers": {"s": server(&["market"])}}),
            ];
            claude.write("market/listed/empty.json", json!({}));
            for name in ["user", "project", "local", "off"] {
                let option =
                    json!({"type": "string", "title": "t", "description": "d", "default": "eu"});
                let inline =
                    json!({"inline": server(&["${CLAUDE_PLUGIN_DATA}", "${user_config.region}"])});
                let manifest =
                    json!({"name": name, "userConfig": {"region": option}, "mcpServers": inline});
                claude.write(&format!("market/{name}/.claude-plugin/plugin.json"), manifest);
                let servers = json!({"file": server(&["${CLAUDE_PLUGIN_ROOT}/x"]), "twin": server(&["user"])});
                claude.write(&format!("market/{name}/.mcp.json"), servers);
                plugins.push(json!({"name": name, "source": format!("./{name}")}));
            }
            claude.write(
                "market/.claude-plugin/marketplace.json",
                json!({"name": "m", "owner": {"name": "o"}, "plugins": plugins}),
            );
            let note =
                json!({"hasTrustDialogAccepted": true, "enabledMcpjsonServers": ["project"]});
            claude.write(
                ".claude.json",
                json!({"projects": {claude.sandbox.work().to_str().unwrap(): note}}),
            );
            claude.run("plugin marketplace add ~/market");
            for scope in ["user", "project", "local"] {
                claude.run(&format!("plugin install {scope}@m -s {scope}"));
                claude.run(&format!("mcp add -s {scope} {scope} -- true {scope}"));
            }
            for line in ["plugin install listed@m", "plugin install off@m", "plugin disable off@m"]
            {
                claude.run(line);
            }
            let listed = claude.run("mcp list").stdout;
            let rows = listed.lines().filter_map(|line| line.split_once(" - ")?.0.split_once(": "));
            let theirs: BTreeMap<_, _> =
                rows.map(|(name, target)| (name.into(), target.into())).collect();
            assert_eq!((theirs.len(), claude.ours()), (10, theirs), "{listed}");

            // Its log is second evidence, for a server that starts only with our PATH.
            let script =
                claude.sandbox.write("notes.py", include_str!("../fixtures/notes_server.py"));
            let python = tool("mcp_python2", "bin/python");
            claude
                .sandbox
                .script("bin/notes", &format!("exec {} {}", python.display(), script.display()));
            claude.sandbox.write("tools", "1 add");
            claude.run("mcp add notes -- notes");
            claude.run("mcp list");
            let mut doctor = claude.sandbox.command(env!("CARGO_BIN_EXE_agent-health"));
            let said = doctor.arg("doctor").env("PATH", claude.sandbox.path("bin")).run().stdout;
            assert!(said.contains("It starts here, but Claude Code could not start it"), "{said}");
        });
    }

    #[test]
    #[ignore = "needs codex"]
    fn needs_codex() {
        offline(|| {
            let codex = Client { sandbox: Sandbox::new(), tool: "codex", program: "codex" };
            let plugin = |name| json!({"name": name, "source": {"source": "local", "path": format!("./{name}")}});
            let plugins = ["usual", "portable", "borrowed"].map(plugin);
            codex.write(
                "market/.agents/plugins/marketplace.json",
                json!({"name": "m", "plugins": plugins}),
            );
            let manifest =
                json!({"name": "usual", "version": "1.2.0", "mcpServers": "./servers.json"});
            codex.write("market/usual/.codex-plugin/plugin.json", manifest);
            let servers =
                json!({"a": server(&["usual"]), "off": server(&[]), "user": server(&["loses"])});
            codex.write("market/usual/servers.json", json!({"mcpServers": servers}));
            let schema =
                |name| format!("https://agent-plugins.org/schemas/1.0.0/{name}.schema.json");
            codex.write(
                "market/portable/plugin.json",
                json!({"$schema": schema("plugin"), "name": "portable"}),
            );
            let portable = json!({"type": "stdio", "command": "true", "args": ["${PLUGIN_ROOT}", "${PLUGIN_DATA}"]});
            codex.write(
                "market/portable/mcp.json",
                json!({"$schema": schema("mcp"), "mcpServers": {"b": portable}}),
            );
            codex.write("market/borrowed/.claude-plugin/plugin.json", json!({"name": "borrowed"}));
            codex.write(
                "market/borrowed/.mcp.json",
                json!({"a": server(&["borrowed"]), "c": server(&["c"])}),
            );
            let work = codex.sandbox.work();
            codex.sandbox.write(
                ".codex/config.toml",
                format!("[projects.'{}']\ntrust_level = 'trusted'\n", work.display()),
            );
            codex.sandbox.write(
                work.join(".codex/config.toml"),
                "[mcp_servers.project]\ncommand = 'true'\nargs = ['p']",
            );
            codex.run("plugin marketplace add ~/market");
            for name in ["usual", "portable", "borrowed"] {
                codex.run(&format!("plugin add {name}@m"));
            }
            codex.run("mcp add user -- true user");
            let off = "\n[plugins.'usual@m'.mcp_servers.off]\nenabled = false\n";
            codex
                .sandbox
                .write(".codex/config.toml", codex.sandbox.read(".codex/config.toml") + off);

            let listed = codex.run("mcp list --json").json();
            let enabled = listed.as_array().unwrap().iter().filter(|it| it["enabled"] == true);
            let theirs = enabled.map(|it| {
                let words = [&it["transport"]["command"]]
                    .into_iter()
                    .chain(it["transport"]["args"].as_array().unwrap());
                let words: Vec<_> = words.map(|word| word.as_str().unwrap()).collect();
                (it["name"].as_str().unwrap().into(), words.join(" "))
            });
            let theirs: BTreeMap<_, _> = theirs.collect();
            assert_eq!((theirs.len(), codex.ours()), (5, theirs));
        });
    }

    #[test]
    #[ignore = "needs gemini_cli"]
    fn needs_gemini_cli() {
        offline(|| {
            let gemini = Client { sandbox: Sandbox::new(), tool: "gemini_cli", program: "gemini" };
            let top = gemini.sandbox.home().parent().unwrap().to_str().unwrap();
            gemini.write(".gemini/trustedFolders.json", json!({top: "TRUST_FOLDER"}));
            for name in ["copied", "linked", "off"] {
                let servers = json!({name: server(&["${extensionPath}${/}x", "${workspacePath}"])});
                gemini.write(
                    &format!("{name}/gemini-extension.json"),
                    json!({"name": name, "version": "1.0.0", "mcpServers": servers}),
                );
            }
            for line in [
                "extensions install ~/copied --consent",
                "extensions link ~/linked --consent",
                "extensions install ~/off --consent",
                "extensions disable off --scope workspace",
                "mcp add -s user user true user",
                "mcp add -s project project true project",
            ] {
                gemini.run(line);
            }
            let listed = gemini.run("mcp list");
            let listed = listed.stdout + &listed.stderr;
            let rows = listed
                .lines()
                .filter_map(|line| line.split_once(" (stdio) - Disconnected")?.0.split_once(": "));
            let mut theirs: BTreeMap<String, _> = rows
                .map(|(name, target)| (name.split(' ').nth(1).unwrap().into(), target.into()))
                .collect();
            // Its list also has the servers of an extension that is disabled.
            assert!(theirs.remove("off").is_some());
            assert_eq!(gemini.health(&["mcp", "list"])["servers"][4]["state"], "disabled");
            assert_eq!((theirs.len(), gemini.ours()), (4, theirs), "{listed}");
        });
    }
}
