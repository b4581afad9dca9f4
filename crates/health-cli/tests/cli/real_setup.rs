//! `doctor` on a folder that the real pocketpaw wrote, and against a real Ollama.

use std::{fs, net::TcpStream, process::Command};

use health_testkit::{MockServer, Reply, Run, Sandbox, free_port, tool, wait_until};
use serde_json::{Value, json};

fn cli(sandbox: &Sandbox) -> Command {
    sandbox.command(env!("CARGO_BIN_EXE_agent-health"))
}

mod needs_pocketpaw {
    use super::*;

    const KEY: &str = "sk-ant-api03-0123456789abcdef";

    struct Paw {
        sandbox: Sandbox,
        provider: MockServer,
    }

    impl Paw {
        fn saved_by_the_app() -> Self {
            let (sandbox, python) = (Sandbox::new(), tool("pocketpaw", "bin/python"));
            let save = format!(
                "import pocketpaw.config as c; c.Settings(anthropic_api_key='{KEY}').save()"
            );
            sandbox.command(&python).args(["-c", &save]).run().exits(0);
            sandbox.settings(format!("[app]\npython = {python:?}"));
            let provider = MockServer::start(|request| match request.header("x-api-key") {
                Some(KEY) => Reply::json(200, json!({"data": []})),
                _ => Reply::json(401, json!({"error": {"type": "authentication_error"}})),
            });
            Self { sandbox, provider }
        }

        /// `id: status: message` of each check that is not ok.
        fn not_ok(&self, key: &str) -> Vec<String> {
            let mut doctor = cli(&self.sandbox);
            doctor.env("ANTHROPIC_BASE_URL", self.provider.url()).env("ANTHROPIC_API_KEY", key);
            let report = doctor.args(["doctor", "--json"]).run().json();
            assert_eq!(report["check_count"], 11);
            let checks = report["checks"].as_array().unwrap().iter();
            let line = |it: &Value| {
                ["check_id", "status", "message"].map(|key| it[key].as_str().unwrap()).join(": ")
            };
            checks.filter(|it| it["status"] != "ok").map(line).collect()
        }

        #[track_caller]
        fn names(&self, key: &str, expected: &[&str]) {
            let found = self.not_ok(key);
            let fits = |(line, pattern): (&String, &&str)| {
                let (start, words) = pattern.split_once('*').unwrap_or((pattern, ""));
                line.starts_with(start) && line.contains(words)
            };
            assert!(
                found.len() == expected.len() && found.iter().zip(expected).all(fits),
                "{found:#?}"
            );
        }

        /// Plants a fault in one file, and puts the file back afterwards.
        #[track_caller]
        fn with(&self, file: &str, content: &str, key: &str, expected: &[&str]) {
            let path = self.sandbox.path(".pocketpaw").join(file);
            let original = fs::read(&path);
            self.sandbox.write(&path, content);
            self.names(key, expected);
            original
                .map_or_else(|_| fs::remove_file(&path), |bytes| fs::write(&path, bytes))
                .unwrap();
        }
    }

    #[test]
    #[ignore = "needs pocketpaw"]
    fn the_eleven_verdicts_are_right_and_each_planted_fault_is_named() {
        let paw = Paw::saved_by_the_app();
        paw.names(KEY, &[]);
        let unseen =
            ["api_key_primary: skipped", "api_key_format: skipped", "llm_reachable: skipped"];
        paw.names("", &unseen);
        paw.names("sk-ant-api03-expired", &["llm_reachable: critical*refuses the key"]);
        paw.names(
            &format!("'{KEY}'"),
            &["api_key_format: warning*quotes", "llm_reachable: critical"],
        );
        // Only a pass ends those. The skips below would leave them standing.
        paw.names(KEY, &[]);

        let config = paw.sandbox.read(".pocketpaw/config.json");
        let broken = [
            "config_valid_json: critical*line 2 column",
            unseen[0],
            unseen[1],
            "backend_deps: skipped",
            unseen[2],
        ];
        paw.with("config.json", &config.replacen('"', "", 1), KEY, &broken);
        let adk = config.replacen("\"claude_agent_sdk\"", "\"google_adk\"", 1);
        paw.with(
            "config.json",
            &adk,
            KEY,
            &[unseen[0], "backend_deps: critical*google.adk", unseen[2]],
        );
        paw.with("secrets.enc", "{}", KEY, &["secrets_encrypted: warning*plain JSON"]);
        let keyless =
            ["api_key_primary: critical", unseen[1], "secrets_encrypted: warning*empty", unseen[2]];
        paw.with("secrets.enc", "", "", &keyless);
        paw.with("memory", "", KEY, &["memory_dir_accessible: warning*not a folder"]);

        let path = |name| paw.sandbox.path(".pocketpaw").join(name);
        paw.sandbox.chmod(path("config.json"), 0o640);
        fs::create_dir(path("audit.jsonl")).unwrap();
        fs::File::create(path("video.mp4")).unwrap().set_len(600 << 20).unwrap();
        let storage = ["disk_space: warning*video.mp4", "audit_log_writable: warning"];
        paw.names(KEY, &["config_permissions: warning*0o640", storage[0], storage[1]]);

        fs::remove_file(path("config.json")).unwrap();
        let absent =
            ["config_exists: warning", "config_valid_json: skipped", "config_permissions: skipped"];
        paw.names(KEY, &[&absent[..], &storage].concat());
    }

    #[test]
    #[ignore = "needs pocketpaw"]
    fn a_real_fernet_token_passes_and_the_interpreter_finds_modules_outside_a_virtualenv() {
        let (sandbox, python) = (Sandbox::new(), tool("pocketpaw", "bin/python"));
        let encrypt = "from cryptography.fernet import Fernet as F; print(F(F.generate_key()).encrypt(b'x' * 99).decode())";
        let token = sandbox.command(&python).args(["-c", encrypt]).run().exits(0).stdout;
        sandbox.write(".mudabbir/secrets.enc", token);
        sandbox.write(".mudabbir/config.json", r#"{"agent_backend": "openai_agents"}"#);
        sandbox.write("modules/agents.py", "raise SystemExit('it must not be imported')");
        sandbox.settings(format!("[app]\npython = {python:?}"));

        let mut doctor = cli(&sandbox);
        let text =
            doctor.env("PYTHONPATH", sandbox.path("modules")).arg("doctor").run().exits(0).stdout;
        assert!(
            text.contains("[OK]   Secrets Encrypted: Secrets file is encrypted (Fernet)"),
            "{text}"
        );
        assert!(text.contains("Found for openai_agents: module agents"), "{text}");
    }
}

mod needs_ollama {
    use super::*;

    #[test]
    #[ignore = "needs ollama"]
    fn a_model_that_is_not_pulled_and_then_a_server_that_is_stopped() {
        let (sandbox, address) = (Sandbox::new(), format!("127.0.0.1:{}", free_port()));
        let mut serve = sandbox.command(tool("ollama", "bin/ollama"));
        let ollama =
            serve.arg("serve").env("OLLAMA_HOST", &address).env("OLLAMA_NO_CLOUD", "1").start();
        wait_until("Ollama listens", || TcpStream::connect(&address).is_ok());
        // It accepts connections while it still looks for a GPU.
        sandbox.settings(format!(
            "llm_timeout = 60\n[[llm]]\nprovider = 'ollama'\nbase_url = 'http://{address}'\nmodel = 'llama3.2'"
        ));
        let both_say = |words: [&str; 2]| {
            for (command, code) in [("doctor", 2), ("prompt", 0)] {
                let text = cli(&sandbox).arg(command).run().exits(code).stdout;
                assert!(words.iter().all(|words| text.contains(words)), "{text}");
            }
        };

        both_say(["model llama3.2 is not pulled", "Fix: Run: ollama pull llama3.2"]);
        drop(ollama);
        both_say(["is not running", "Fix: Start it. Run: ollama serve"]);
    }
}
