//! One cause is one incident in the daemon too, which hears of deaths between its rounds.

use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::{
        Arc,
        atomic::{AtomicU16, Ordering::SeqCst},
    },
};

use health_testkit::{MockServer, Reply, Run, Sandbox, wait_until};
use serde_json::json;

/// The body of the reply to `line`, which is a method and a path.
fn call(address: &str, line: &str, body: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    let length = body.len();
    write!(stream, "{line} HTTP/1.0\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n{body}")
        .unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply.split_once("\r\n\r\n").unwrap().1.into()
}

#[test]
fn the_provider_fails_and_five_members_die() {
    let status = Arc::new(AtomicU16::new(200));
    let current = Arc::clone(&status);
    let provider =
        MockServer::start(move |_| Reply::json(current.load(SeqCst), json!({"data": []})));
    let phone = MockServer::start(|_| Reply::text(200, "ok"));
    let sandbox = Sandbox::new();
    sandbox.settings(format!(
        "interval = '1h'\n\
         [[llm]]\nprovider = 'anthropic'\nbase_url = '{}'\napi_key = 'sk-ant-api03-abcdefgh'\n\
         [[alerts.channels]]\ntype = 'slack'\nurl = '{}'\n\
         [monitor]\nheartbeat_interval = 0.2\ncheck_interval = 0.2\n\
         stale_threshold = 1\nunresponsive_threshold = 3",
        provider.url(),
        phone.url(),
    ));
    let mut serve = sandbox.command(env!("CARGO_BIN_EXE_agent-health"));
    let mut daemon = serve.args(["serve", "--listen", "127.0.0.1:0"]).start();
    wait_until("it listens", || daemon.stderr().contains('\n') || daemon.has_ended());
    let log = daemon.stderr();
    let address = log.lines().find_map(|it| it.strip_prefix("Listening on http://")).expect(&log);
    wait_until("the first round", || {
        call(address, "GET /api/daemon", "").contains("\"verified\":true")
    });

    status.store(401, SeqCst);
    for member in 1..=5 {
        call(address, &format!("POST /api/teams/research/members/m{member}/heartbeat"), "");
    }
    let critical = || {
        let mut texts = phone.requests().into_iter().map(|it| it.json()["text"].to_string());
        texts.find(|text| text.contains("[CRITICAL]"))
    };
    wait_until("a critical alert", || critical().is_some());
    let alert = critical().unwrap();
    let (cause, effects) = alert.split_once("Probably caused by it:").expect(&alert);
    assert!(cause.contains("[CRITICAL] LLM Reachable") && effects.contains("Team research"));
    let prompt = call(address, "GET /api/health/prompt", "");
    assert!(prompt.contains("Known issues:\n- [CRITICAL] LLM Reachable"), "{prompt}");
    assert!(prompt.contains("Probably caused by: LLM Reachable"), "{prompt}");

    call(address, "POST /api/health/errors", r#"{"message": "401 invalid x-api-key"}"#);
    let groups = call(address, "GET /api/health/errors/groups?search=x-api-key", "");
    assert!(groups.contains(r#""diagnosis":{"kind":"bad_key""#), "{groups}");
}
