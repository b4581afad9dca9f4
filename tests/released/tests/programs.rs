//! The first release's example programs still do what they did.

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use health_testkit::{MockServer, Nats, Reply, Run, Sandbox, wait_until};
use serde_json::json;

macro_rules! program {
    ($sandbox:expr, $name:literal) => {
        $sandbox.command(env!(concat!("CARGO_BIN_EXE_v1-", $name)))
    };
}

#[track_caller]
fn prints(program: &mut Command, texts: &[&str]) {
    let stdout = program.run().exits(0).stdout;
    assert!(texts.iter().all(|text| stdout.contains(text)), "not all of {texts:?} in:\n{stdout}");
}

#[test]
fn checks_reach_the_prompt_and_the_hooks() {
    let sandbox = Sandbox::new();
    prints(&mut program!(sandbox, "own_check"), &["~/notes is missing", "mkdir ~/notes"]);
    prints(&mut program!(sandbox, "hook"), &["SessionStart: ", "The queue is full"]);
    prints(&mut program!(sandbox, "explain"), &["Symptom: ", "Steps:"]);
}

#[test]
fn errors_are_logged_and_explained() {
    let sandbox = Sandbox::new();
    prints(&mut program!(sandbox, "error_log"), &["3 times: Job 3 failed", "new: The key"]);
    prints(&mut program!(sandbox, "answer"), &["== config_doctor", "credit balance is too low"]);
    prints(&mut program!(sandbox, "agent_loop"), &["nightly_job", "credit balance is too low"]);
}

#[test]
fn a_server_and_a_provider_are_probed() {
    let sandbox = Sandbox::new();
    prints(&mut program!(sandbox, "probe"), &["critical: ", "KeyError: 'NOTES_DIR'"]);
    let models = json!({ "models": [{ "name": "llama3.2:latest" }] });
    let ollama = MockServer::start(move |_| Reply::json(200, models.clone()));
    prints(program!(sandbox, "ollama").env("OLLAMA_HOST", ollama.url()), &["ok: "]);
    assert!(!ollama.requests().is_empty());
}

#[test]
fn a_silent_member_is_restarted() {
    let sandbox = Sandbox::new();
    prints(&mut program!(sandbox, "team"), &["Restart writer", "writer is healthy"]);
}

#[test]
fn an_alert_is_sent() {
    let (sandbox, webhook) = (Sandbox::new(), MockServer::start(|_| Reply::text(200, "")));
    program!(sandbox, "send").arg(webhook.url()).run().exits(0);
    assert!(webhook.requests()[0].body.contains("The volume is full"));
}

#[test]
fn the_api_is_mounted_in_a_hosts_server() {
    let sandbox = Sandbox::new();
    let server = program!(sandbox, "mounted").start();
    wait_until("it listens", || server.stdout().ends_with('\n'));
    let address = server.stdout().split('/').nth(2).unwrap().to_owned();
    wait_until("the API has the check's result", || {
        let (mut stream, mut reply) = (TcpStream::connect(&address).unwrap(), String::new());
        write!(stream, "GET /health/api/health HTTP/1.0\r\nHost: {address}\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply.contains("The queue is full")
    });
}

#[test]
#[ignore = "needs nats"]
fn needs_nats_a_host_joins_a_fleet() {
    let (sandbox, nats) = (Sandbox::new(), Nats::start());
    // It looks after two seconds, which a busy machine can miss.
    wait_until("it lists a host", || {
        let stdout = program!(sandbox, "member").arg(nats.url()).run().exits(0).stdout;
        stdout.lines().any(|line| line.ends_with(": healthy"))
    });
}
