//! The ten local checks, on a sound app folder and with each fault planted.

#![allow(clippy::unwrap_used)]

use std::fs;

use health_core::{Status::*, *};
use health_testkit::{Run, Sandbox};
use serde_json::{Value, json};

const KEY: &str = "sk-ant-api03-0123456789";

struct Folder {
    sandbox: Sandbox,
    env: Environment,
    setup: Setup,
}

impl Folder {
    fn with_config(config: Value) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("app/config.json", config.to_string());
        let env = Environment::new(sandbox.home());
        let env = env.with_var("PATH", sandbox.path("bin").to_str().unwrap());
        Self { setup: Setup::new().with_app(App::at(sandbox.path("app"))), sandbox, env }
    }

    fn var(self, name: &str, value: &str) -> Self {
        Self { env: self.env.with_var(name, value), ..self }
    }

    fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.sandbox.write(path, content);
        self
    }

    fn app(self, change: impl FnOnce(App) -> App) -> Self {
        let app = change(self.setup.app().unwrap().clone());
        Self { setup: self.setup.with_app(app), ..self }
    }

    fn report(&self) -> Report {
        let engine = Engine::builder(self.env.clone()).checks(self.setup.checks(&self.env)).build();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        (*runtime.block_on(engine.run(Scope::startup()))).clone()
    }

    #[track_caller]
    fn gives(&self, id: &str, status: Status, words: &str) {
        let report = self.report();
        let result = report.get(id).unwrap();
        assert!(result.status == status && result.message.contains(words), "{result:#?}");
        assert!(!result.is_issue() || !result.fix_hint.is_empty(), "no fix: {result:#?}");
    }
}

fn empty() -> Folder {
    Folder::with_config(json!({}))
}

#[test]
fn checks_create_nothing() {
    let folder = empty();
    assert_eq!(folder.report().checks().len(), 10);
    assert_eq!(fs::read_dir(folder.sandbox.path("app")).unwrap().count(), 1);
}

#[test]
fn a_missing_config_is_one_warning() {
    let folder = empty();
    fs::remove_file(folder.sandbox.path("app/config.json")).unwrap();
    folder.gives("config_exists", Warning, "No config file at ~/app/config.json");
    folder.gives("config_valid_json", Skipped, "no config file");
    folder.gives("config_permissions", Skipped, "no config file");
}

#[test]
fn a_broken_config_gives_its_line_and_column_and_leaves_the_backend_unknown() {
    let folder = empty().file("app/config.json", "{\r\n  \"a\": 1,\r\n}");
    folder.gives("config_valid_json", Critical, "trailing comma at line 3 column 1");
    folder.gives("api_key_primary", Skipped, "its config is broken");
    empty().file("app/config.json", "[]").gives("config_valid_json", Critical, "not an object");
    empty().file("app/config.json", b"\"\xe9\"").gives("config_valid_json", Critical, "not UTF-8");
    empty().file("app/config.json", "\u{feff}{}\r\n\r\n").gives("config_valid_json", Ok, "valid");
}

#[test]
fn any_group_or_other_bit_is_too_open() {
    let folder = empty();
    for (mode, status) in
        [(0o600, Ok), (0o400, Ok), (0o700, Ok), (0o444, Warning), (0o640, Warning)]
    {
        folder.sandbox.chmod("app/config.json", mode);
        folder.gives("config_permissions", status, &format!("{mode:#o}"));
    }
}

#[test]
fn the_key_of_the_selected_provider_is_looked_for_everywhere() {
    let id = "api_key_primary";
    empty().gives(id, Critical, "ANTHROPIC_API_KEY is not set");
    for name in ["ANTHROPIC_API_KEY", "POCKETPAW_ANTHROPIC_API_KEY", "MUDABBIR_ANTHROPIC_API_KEY"] {
        empty().var(name, KEY).gives(id, Ok, name);
    }
    for (config, status, words) in [
        (json!({"anthropic_api_key": KEY}), Ok, "anthropic_api_key in config.json"),
        (json!({"claude_sdk_provider": "ollama"}), Ok, "Ollama needs no key"),
        (json!({"agent_backend": "openai_agents", "anthropic_api_key": KEY}), Critical, "OPENAI_"),
        (json!({"agent_backend": "google_adk", "google_api_key": "AQ.x"}), Ok, "Gemini"),
        (
            json!({"agent_backend": "open_interpreter", "llm_provider": "openai"}),
            Critical,
            "OpenAI",
        ),
        (json!({"agent_backend": "Mudabbir_native", "openai_api_key": "sk-1"}), Ok, "OpenAI"),
        (json!({"agent_backend": "Mudabbir_native"}), Ok, "Ollama"),
        (json!({"agent_backend": "codex_cli"}), Skipped, "signs in by itself"),
        (json!({"claude_sdk_provider": "openai_compatible"}), Skipped, "can tell if it needs one"),
        (json!({"agent_backend": "novel"}), Skipped, "Unknown backend \"novel\""),
    ] {
        Folder::with_config(config).gives(id, status, words);
    }
    empty().file("app/secrets.enc", b"PAW\x02...").gives(id, Skipped, "encrypted secrets file");
    empty().file(".claude/.credentials.json", "{}").gives(id, Skipped, "login of its own");
}

#[test]
fn key_format_faults_are_named_without_the_key() {
    for (name, key, status, words) in [
        ("ANTHROPIC_API_KEY", KEY, Ok, "ANTHROPIC_API_KEY"),
        ("ANTHROPIC_API_KEY", "sk-proj-0123456789", Warning, "does not start with sk-ant-"),
        ("ANTHROPIC_API_KEY", "\"sk-ant-0123456789\"", Warning, "stray quotes"),
        ("ANTHROPIC_API_KEY", "sk-ant-0123456789\n", Warning, "stray whitespace"),
        ("OPENAI_API_KEY", "0123456789", Warning, "does not start with sk-"),
    ] {
        let folder = empty().var(name, key);
        folder.gives("api_key_format", status, words);
        assert!(!serde_json::to_string(&folder.report()).unwrap().contains("0123456789"));
    }
    let proxied = empty().var("OPENAI_API_KEY", "any").var("OPENAI_BASE_URL", "http://127.0.0.1:1");
    proxied.gives("api_key_format", Ok, "OPENAI_API_KEY");
    empty().gives("api_key_format", Skipped, "No key");
}

#[test]
fn programs_are_looked_for_on_path_and_modules_need_an_interpreter() {
    let id = "backend_deps";
    let codex = Folder::with_config(json!({"agent_backend": "codex_cli"}));
    codex.gives(id, Critical, "program codex is not on PATH");
    codex.sandbox.script("bin/codex", "exit 1");
    codex.gives(id, Ok, "program codex");
    empty().gives(id, Skipped, "interpreter is not known");
    empty().app(|app| app.with_python("/no/python")).gives(id, Critical, "is not there");
    empty().app(|app| app.with_program("sqlite3")).gives(id, Critical, "program sqlite3");
}

#[test]
fn secrets_are_judged_by_their_shape() {
    let id = "secrets_encrypted";
    let fernet = format!("gAAAAA{}==", "A".repeat(92));
    for (content, status, words) in [
        (fernet.clone(), Ok, "Fernet"),
        (format!("{fernet}\r\n"), Ok, "Fernet"),
        ("PAW\x02rest".into(), Ok, "PocketPaw"),
        (fernet[..80].into(), Warning, "not a well-formed Fernet token"),
        (r#"{"key": "x"}"#.into(), Warning, "plain JSON"),
        (String::new(), Warning, "empty"),
    ] {
        empty().file("app/secrets.enc", content).gives(id, status, words);
    }
    empty().gives(id, Skipped, "no secrets file");
    Folder::with_config(json!({"anthropic_api_key": KEY})).gives(id, Warning, "in plain text");
}

#[test]
fn a_large_folder_names_its_largest_entries() {
    let folder = empty().file("app/sessions/a/old.json", "").file("app/audit.jsonl", "");
    for (path, megabytes) in [("app/sessions/a/old.json", 450), ("app/audit.jsonl", 60)] {
        let file = fs::File::create(folder.sandbox.path(path)).unwrap();
        file.set_len(megabytes << 20).unwrap();
    }
    folder.gives("disk_space", Warning, "largest: sessions (450.0 MB), audit.jsonl (60.0 MB)");
}

#[test]
fn a_fifo_or_a_link_loop_in_place_of_a_file_is_a_finding_and_no_hang() {
    for plant in [&["mkfifo"][..], &["ln", "-s", "NAME"]] {
        let folder = empty();
        fs::remove_file(folder.sandbox.path("app/config.json")).unwrap();
        for name in ["config.json", "secrets.enc", "audit.jsonl", "memory"] {
            let mut command = folder.sandbox.command(plant[0]);
            command.args(plant[1..].iter().map(|word| word.replace("NAME", name)));
            command.arg(folder.sandbox.path("app").join(name)).run().exits(0);
        }
        folder.gives("config_valid_json", Critical, "cannot be read");
        folder.gives("secrets_encrypted", Warning, "Cannot read");
        folder.gives("audit_log_writable", Warning, "Cannot append");
        folder.gives("memory_dir_accessible", Warning, "~/app/memory");
    }
}

#[test]
fn a_host_can_give_its_own_paths_and_key() {
    let mut folder = empty().file("app/own.json", "{").app(|app| app.with_config_file("own.json"));
    folder.setup =
        folder.setup.with_provider(Provider::new(ProviderKind::OpenAi).with_api_key("sk-1"));
    folder.gives("config_valid_json", Critical, "~/app/own.json");
    folder.gives("api_key_primary", Ok, "OpenAI");
}

#[test]
fn without_an_app_only_named_providers_are_checked() {
    let bare = Folder { setup: Setup::new(), ..empty() };
    assert!(bare.report().checks().is_empty());
    let keyed = bare.var("GEMINI_API_KEY", "AQ.x");
    assert_eq!(keyed.report().checks().len(), 2);
    keyed.gives("api_key_primary", Ok, "GEMINI_API_KEY");
}

#[test]
fn a_key_pasted_with_an_invisible_character_is_not_well_formed() {
    for stray in ['\u{200b}', '\u{feff}', '…', '\u{1b}'] {
        let folder = empty().var("ANTHROPIC_API_KEY", &format!("{KEY}{stray}"));
        folder.gives("api_key_format", Warning, "invisible or not ASCII");
    }
}

#[test]
fn a_wrong_app_folder_is_named_as_the_fault() {
    let folder = empty().app(|app| App::at(app.dir().join("typo")));
    folder.gives("config_exists", Warning, "the app's folder is not there");

    let report = empty().app(|app| App::at(app.dir().join("config.json"))).report();
    for id in ["audit_log_writable", "memory_dir_accessible"] {
        let fix = &report.get(id).unwrap().fix_hint;
        assert_eq!(fix, "Run: mv ~/app/config.json ~/app/config.json.old");
    }
}
