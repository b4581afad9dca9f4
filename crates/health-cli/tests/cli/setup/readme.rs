//! The README shows real output, and its commands do what it says.

use health_testkit::{tool, workspace_root};

use super::*;
use crate::docs::Page;

#[test]
#[ignore = "needs mcp_python2"]
fn needs_mcp_python2_its_tour_works() {
    let (machine, provider) =
        (Machine::new(), MockServer::start(|_| Reply::json(401, json!({"error": {}}))));
    let sandbox = &machine.sandbox;
    let server = workspace_root().join("crates/health-mcp/tests/servers/decorators.py");
    let tasks = sandbox.write("tasks.py", fs::read(server).unwrap());
    let [python, time] = ["bin/python", "bin/mcp-server-time"].map(|it| tool("mcp_python2", it));
    let servers = json!({"time": {"command": time}, "tasks": {"command": python, "args": [tasks]}});
    sandbox.write(".claude.json", json!({"mcpServers": servers}).to_string());
    std::os::unix::fs::symlink(BINARY, sandbox.path("bin/agent-health")).unwrap();

    let readme = Page::read(workspace_root().join("README.md"));
    let lines = readme.code("sh").flat_map(str::lines);
    let tour: Vec<_> = lines.filter(|line| line.starts_with("agent-health ")).collect();
    let [doctor, setup, fix, job, traces] = tour[..] else { panic!("{tour:#?}") };
    let run = |line: &str| {
        let mut sh = machine.shell("sh");
        sh.env("ANTHROPIC_API_KEY", "sk-ant-api03-expired");
        sh.env("ANTHROPIC_BASE_URL", provider.url());
        sh.arg("-c").arg(line.replace("https://ntfy.sh", &machine.phone.url())).run()
    };
    let times_sent = |words| machine.messages().iter().filter(|it| it.contains(words)).count();

    let venv = tool("mcp_python2", "");
    let said = (run(doctor).exits(2).stdout.replace(&provider.url(), "https://api.anthropic.com"))
        .replace(venv.canonicalize().unwrap().to_str().unwrap(), "~/.venv")
        .replace(venv.to_str().unwrap(), "~/.venv/");
    let shown = readme.code("console").next().unwrap();
    assert_eq!(format!("{shown}\n"), format!("$ {doctor}\n{said}"));

    run(&format!("{setup} --yes")).exits(0);
    machine.cron_round();
    machine.cron_round();
    let sent = ["[TEST]", "refuses the key", "AttributeError"].map(times_sent);
    assert_eq!(sent, [1; 3], "{:#?}", machine.messages());
    let start = json!({"hook_event_name": "SessionStart", "session_id": "s"}).to_string();
    says(&machine.cli("hook claude-code").run_with_input(start), "AttributeError");

    let moved = sandbox.read(".claude.json").replace(time.to_str().unwrap(), "/gone/clock");
    sandbox.write(".claude.json", moved);
    sandbox.script("bin/clock", &format!("exec {time:?}"));
    says(&run(&format!("{fix} --yes")), "Checked again:\n[OK]   MCP time");

    sandbox.script("bin/claude", "echo 'Credit balance is too low' >&2; exit 1");
    run(job).exits(1);
    wait_until("the job's alert comes", || times_sent("Credit balance is too low") == 1);

    // The tests of that page run it with real SDKs.
    let page = Page::read(workspace_root().join("docs/traces.md"));
    assert!(page.code("sh").flat_map(str::lines).any(|line| line == traces), "{traces}");
}
