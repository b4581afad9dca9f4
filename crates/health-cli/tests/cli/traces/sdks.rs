//! Real agents, set up by the very lines of docs/traces.md and pointed at a mock provider, each in
//! a network namespace that has only loopback.

#![cfg(target_os = "linux")]

use std::{
    fs,
    path::Path,
    sync::{Arc, Mutex},
    thread::sleep,
    time::Duration,
};

use health_testkit::{offline, tool, workspace_root};

use super::*;

const USUAL_ADDRESS: &str = "127.0.0.1:8877";

/// The code blocks in one language under a heading of the manual.
fn documented(heading: &str, language: &str) -> String {
    let page = fs::read_to_string(workspace_root().join("docs/traces.md")).unwrap();
    let (_, section) = page.split_once(&format!("# {heading}\n")).unwrap();
    let blocks = section.split("\n#").next().unwrap().split("\n```").skip(1).step_by(2);
    let code = blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    code.map(|code| format!("{code}\n")).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Mood {
    Works,
    Loops,
    Hangs,
    Refuses,
}

/// Its first reply is an error that the SDK retries, and its second has the agent's tool fail.
struct Provider {
    server: MockServer,
    mood: Arc<Mutex<Mood>>,
}

impl Provider {
    fn start(mood: Mood) -> Self {
        let (mood, turns) = (Arc::new(Mutex::new(mood)), Mutex::new(0..));
        let shared = Arc::clone(&mood);
        let server = MockServer::start(move |_| {
            let turn = turns.lock().unwrap().next().unwrap();
            let mood = || *shared.lock().unwrap();
            sleep(Duration::from_millis(200));
            while mood() == Mood::Hangs {
                sleep(Duration::from_millis(20));
            }
            let error = |status, message| {
                let body = json!({"type": "error", "error": {"type": "error", "message": message}});
                Reply::json(status, body).header("retry-after-ms", "10")
            };
            let query = match (mood(), turn) {
                (Mood::Refuses, _) => return error(401, "Incorrect API key provided"),
                (_, 0) => return error(503, "Overloaded"),
                (_, 1) => "broken".into(),
                (Mood::Loops, _) => "PRIVATE".into(),
                _ => format!("PRIVATE page {turn}"),
            };
            let function =
                json!({"name": "look_up", "arguments": json!({"query": query}).to_string()});
            let call =
                json!({"id": format!("call_{turn}"), "type": "function", "function": function});
            let message = json!({"role": "assistant", "content": null, "tool_calls": [call]});
            Reply::json(
                200,
                json!({
                    "id": format!("reply_{turn}"), "object": "chat.completion", "created": 1, "model": "mock",
                    "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}],
                    "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
                }),
            )
        });
        Self { server, mood }
    }

    fn turns(&self, mood: Mood) {
        *self.mood.lock().unwrap() = mood;
    }
}

/// An agent in the working folder, changed only as its section of the manual says.
struct Agent {
    tool: &'static str,
    command: String,
    /// The tool has the instrumentations of all sections, and these are not this section's.
    not_installed: String,
}

impl Agent {
    fn set_up(home: &Home, heading: &str, tool_name: &'static str, fixture: &str) -> Self {
        let lines = documented(heading, "sh");
        let (install, command) = lines.split_once('\n').unwrap();
        let pins = workspace_root().join(format!("tests/tools/{tool_name}.toml"));
        let pins = fs::read_to_string(pins).unwrap();
        for package in install.split(' ').skip(2) {
            let is_pinned = ["==", "@"].iter().any(|at| pins.contains(&format!("\"{package}{at}")));
            assert!(is_pinned, "{package} is not in {tool_name}.toml");
        }

        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/traced");
        let (source, work) =
            (fs::read_to_string(fixtures.join(fixture)).unwrap(), home.sandbox.work());
        if fixture.ends_with(".py") {
            home.sandbox.write(work.join("agent.py"), documented(heading, "python") + &source);
        } else {
            std::os::unix::fs::symlink(tool(tool_name, "node_modules"), work.join("node_modules"))
                .unwrap();
            home.sandbox.write(work.join("tracing.mjs"), documented(heading, "js"));
            let source = match documented(heading, "text") {
                option if option.is_empty() => source,
                option => (source.replace("prompt:", &format!("{option} prompt:")))
                    .replace("\"ai\"", "\"ai6\"")
                    .replace("@ai-sdk/openai", "openai6"),
            };
            home.sandbox.write(work.join("agent.mjs"), source);
        }
        let is_absent = |name: &&str| !install.contains(&name.replace('_', "-"));
        let absent: Vec<_> = ["openai_agents", "langchain"].into_iter().filter(is_absent).collect();
        Self { tool: tool_name, command: command.into(), not_installed: absent.join(",") }
    }

    /// The command without `agent-health run`.
    fn bare_command(&self) -> &str {
        self.command.split_once(" -- ").unwrap().1
    }

    fn shell(&self, home: &Home, provider: &Provider, script: &str) -> Command {
        let mut shell = shell(home, self.tool, script);
        shell.env("OPENAI_BASE_URL", provider.server.url()).env("OPENAI_API_KEY", "made-up-key");
        shell.env("OTEL_PYTHON_DISABLED_INSTRUMENTATIONS", &self.not_installed);
        shell
    }
}

fn shell(home: &Home, tool_name: &str, script: &str) -> Command {
    let (ours, theirs) = (Path::new(BINARY).parent().unwrap(), tool(tool_name, "bin"));
    let mut shell = home.sandbox.command("sh");
    shell.env("PATH", format!("{}:{}:/usr/bin:/bin", ours.display(), theirs.display()));
    shell.args(["-c", script]);
    shell
}

/// Leads the agent through every state in one run, and checks what is left of that.
fn watch_it_work_loop_hang_and_be_refused(
    home: &Home,
    provider: &Provider,
    mut shell: Command,
) -> String {
    let mut agent = shell.start();
    // Python can take a minute to start on a busy machine.
    for _ in 0..3 {
        let began = std::time::Instant::now();
        let has_called = || !provider.server.requests().is_empty();
        wait_until("a call", || {
            has_called() || agent.has_ended() || began.elapsed().as_secs() > 50
        });
    }
    assert!(!agent.has_ended(), "{:#?}", agent.wait());

    home.member_becomes("healthy working");
    wait_until("the tool has failed", || provider.server.requests().len() > 2);
    provider.turns(Mood::Loops);
    home.member_becomes("stuck looping");
    provider.turns(Mood::Works);
    home.member_becomes("healthy working");
    // By then, a model span has more attributes than an SDK keeps by default.
    wait_until("the conversation is long", || provider.server.requests().len() > 30);
    provider.turns(Mood::Hangs);
    home.member_becomes("stuck no_progress");
    // All but the first request and the one that hangs have cost 110 tokens.
    let tokens = || 110 * (provider.server.requests().len() - 2);
    wait_until("the tokens add up", || home.member()["tokens"]["total"] == tokens());
    provider.turns(Mood::Refuses);
    let ended = agent.wait().exits(0);
    assert_eq!(ended.stdout, "Sorry\n");

    home.is_alerted("refuses the API key");
    // On a slow machine, the retry after the first reply can come too late for the short threshold.
    let mut errors = home.logged("error");
    errors.retain(|error| error["context"]["status"] != 503);
    let [error] = &errors[..] else { panic!("{errors:#?}") };
    assert_eq!(
        (&error["source"], &error["context"]["model"]),
        (&json!("traces.llm"), &json!("mock"))
    );
    let warnings = json!(home.logged("warning")).to_string();
    assert!(warnings.contains("The tool look_up of researcher failed"), "{warnings}");
    home.assert_nothing_private_is_kept();
    ended.stdout + &ended.stderr
}

fn under_run(heading: &str, tool_name: &'static str, fixture: &str) -> String {
    let (home, provider) = (Home::new(SHORT_THRESHOLD), Provider::start(Mood::Works));
    let agent = Agent::set_up(&home, heading, tool_name, fixture);
    let shell = agent.shell(&home, &provider, &agent.command);
    let output = watch_it_work_loop_hang_and_be_refused(&home, &provider, shell);
    format!("$ {}{output}", agent.command)
}

mod needs_netns {
    use super::*;

    mod needs_traced_python {
        use super::*;

        const TOOL: &str = "traced_python";

        #[test]
        #[ignore = "needs traced_python"]
        fn openai_agents() {
            offline(|| {
                let session = under_run("OpenAI Agents", TOOL, "openai_agents.py");
                let shown = documented("Watching an agent through its traces", "console");
                assert!(shown.lines().all(|line| session.contains(line)), "{session}");
            });
        }

        #[test]
        #[ignore = "needs traced_python"]
        fn langgraph() {
            offline(|| drop(under_run("LangGraph", TOOL, "langgraph_agent.py")));
        }

        #[test]
        #[ignore = "needs traced_python"]
        fn pydantic_ai() {
            offline(|| drop(under_run("pydantic-ai", TOOL, "pydantic_agent.py")));
        }

        #[test]
        #[ignore = "needs traced_python"]
        fn a_second_exporter_leaves_the_first_its_traces() {
            offline(|| {
                let (home, backend) = (Home::new(""), Home::new(""));
                let (_ours, (_theirs, url)) =
                    (home.serve(USUAL_ADDRESS), backend.serve("127.0.0.1:0"));
                let agent = Agent::set_up(&home, "pydantic-ai", TOOL, "pydantic_agent.py");
                let path = home.sandbox.work().join("agent.py");
                let second = documented("Sending traces to two places", "python");
                home.sandbox.write(&path, second + &home.sandbox.read(&path));

                let provider = Provider::start(Mood::Refuses);
                let mut shell = agent.shell(&home, &provider, agent.bare_command());
                shell
                    .env("OTEL_EXPORTER_OTLP_ENDPOINT", url)
                    .env("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip");
                let ended =
                    shell.env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf").run().exits(0);
                assert_eq!(
                    [home, backend].map(|it| it.logged("error").len()),
                    [1, 1],
                    "{ended:#?}"
                );
            });
        }
    }

    mod needs_traced_node {
        use super::*;

        const TOOL: &str = "traced_node";

        #[test]
        #[ignore = "needs traced_node"]
        fn vercel_ai_7() {
            offline(|| drop(under_run("Vercel AI SDK 7", TOOL, "vercel.mjs")));
        }

        #[test]
        #[ignore = "needs traced_node"]
        fn vercel_ai_6() {
            offline(|| drop(under_run("Vercel AI SDK 6", TOOL, "vercel.mjs")));
        }

        #[test]
        #[ignore = "needs traced_node"]
        fn to_a_daemon_with_a_token_as_gzipped_json() {
            offline(|| {
                let home =
                    Home::new(&format!("{SHORT_THRESHOLD}[server]\ntoken = 'open-sesame-42'"));
                let (_daemon, provider) = (home.serve(USUAL_ADDRESS), Provider::start(Mood::Works));
                let agent = Agent::set_up(&home, "Vercel AI SDK 7", TOOL, "vercel.mjs");
                let script =
                    documented("Sending traces to the daemon", "sh") + agent.bare_command();
                let mut shell = agent.shell(&home, &provider, &script);
                shell.envs([
                    ("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20open-sesame-42"),
                    ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json"),
                    ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
                    ("OTEL_BSP_SCHEDULE_DELAY", "500"),
                ]);
                watch_it_work_loop_hang_and_be_refused(&home, &provider, shell);
                home.member_becomes("healthy idle");
                home.cli("team lab").run().exits(0);
            });
        }
    }

    #[test]
    #[ignore = "needs claude_code"]
    fn needs_claude_code() {
        offline(|| {
            let (home, provider) = (Home::new(""), Provider::start(Mood::Refuses));
            let claude = |script: &str| {
                let mut claude = shell(&home, "claude_code", script);
                claude.envs([
                    ("ANTHROPIC_BASE_URL", &*provider.server.url()),
                    ("ANTHROPIC_API_KEY", "made-up-key"),
                    ("CLAUDE_CODE_MAX_RETRIES", "0"),
                    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                ]);
                claude.run().exits(1);
            };
            let job = documented("Claude Code", "sh");
            claude(&job);
            home.is_alerted("refuses the API key");

            let _daemon = home.serve(USUAL_ADDRESS);
            let alone = job.replace("agent-health job review --traces -- ", "");
            claude(&(documented("Sending traces to the daemon", "sh") + &alone));
            let errors = home.logged("error");
            let facts = errors.iter().map(|it| json!([it["source"], it["context"]["status"]]));
            let expected = json!([["job:review/traces.llm", 401], ["traces.llm", 401]]);
            assert_eq!(facts.collect::<Value>(), expected);
            home.member_becomes("healthy idle");
        });
    }
}
