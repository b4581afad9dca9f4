//! Probes of remote servers, against a mock that shows the faults.

#![allow(clippy::unwrap_used)]

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    thread,
    time::Duration,
};

use health_core::{CheckResult, Context, Environment, Status};
use health_mcp::Probe;
use health_testkit::{MockServer, Reply, Request, free_port};
use serde_json::json;

async fn result(probe: Probe) -> CheckResult {
    probe.result(&Context::new(Environment::new("/nowhere"))).await
}

fn events(body: String) -> Reply {
    Reply::text(200, body).header("Content-Type", "text/event-stream")
}

fn legacy(request: &Request) -> Reply {
    if request.method == "DELETE" {
        return Reply::text(405, "");
    }
    let message = request.json();
    let reply = |result| json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
    match message["method"].as_str().unwrap() {
        "server/discover" => {
            let error = json!({"code": -32600, "message": "Missing session ID"});
            Reply::json(400, json!({"jsonrpc": "2.0", "id": "server-error", "error": error}))
                .header("Mcp-Session-Id", "dead")
        }
        "initialize" => Reply::json(200, reply(json!({"protocolVersion": "2025-03-26"})))
            .header("Mcp-Session-Id", "live"),
        "tools/list" => {
            let page = reply(json!({"tools": [{"name": "a", "inputSchema": {"type": "object"}}]}));
            events(format!(": hello\r\n\r\nid: 1\r\ndata:\r\n\r\ndata: {page}\r\n\r\n"))
        }
        _ => Reply::text(202, ""),
    }
}

#[tokio::test]
async fn a_legacy_session_is_opened_used_and_given_back() {
    let server = MockServer::start(legacy);
    assert_eq!(result(Probe::url(server.url())).await.status, Status::Ok);
    let seen = |request: &Request| {
        let header = |name| request.header(name).unwrap_or("-");
        let headers = ["mcp-method", "mcp-protocol-version", "mcp-session-id"].map(header);
        format!("{} {}", request.method, headers.join(" "))
    };
    assert_eq!(
        server.requests().iter().map(seen).collect::<Vec<_>>(),
        [
            "POST server/discover 2026-07-28 -",
            "POST - - -",
            "POST - 2025-03-26 live",
            "POST - 2025-03-26 live",
            "DELETE - 2025-03-26 live",
        ]
    );
}

#[tokio::test]
async fn a_login_is_skipped_and_a_refused_credential_fails() {
    let server = MockServer::start(|request| {
        let echo = format!("bad key {}", request.header("x-access").unwrap_or_default());
        Reply::text(401, echo).header("WWW-Authenticate", "Bearer resource_metadata=\"/meta\"")
    });
    assert_eq!(result(Probe::url(server.url())).await.status, Status::Skipped);
    assert_eq!(server.requests().len(), 1);

    let refused = result(Probe::url(server.url()).header("X-Access", "planted0123456789abc")).await;
    assert_eq!((refused.status, &refused.details["kind"]), (Status::Critical, &json!("auth")));
    assert!(refused.message.ends_with("bad key [REDACTED]"), "{}", refused.message);
}

#[tokio::test]
async fn what_is_no_mcp_server_is_named() {
    let elsewhere = MockServer::start(legacy);
    let other = elsewhere.url();
    let server = MockServer::start(move |request| match (&*request.path, &*request.method) {
        ("/page", _) => Reply::text(200, "<html>").header("Content-Type", "text/html"),
        ("/down", _) => Reply::text(502, "no upstream"),
        ("/moved", _) => Reply::text(307, "").header("Location", &other),
        ("/sse", "GET") => events(format!("event: endpoint\ndata: {other}\n\n")),
        _ => Reply::text(404, "<html>"),
    });
    let mut table = String::new();
    for path in ["/page", "/down", "/moved", "/sse", "/none"] {
        let result = result(Probe::url(server.url() + path)).await;
        table += &format!("{path} {}: {}\n", result.details["kind"], result.message);
    }
    insta::assert_snapshot!(table);
    assert!(elsewhere.requests().is_empty());

    let closed = result(Probe::url(format!("http://127.0.0.1:{}/?t=planted", free_port()))).await;
    assert!(closed.message.ends_with("/`: the connection was refused"), "{}", closed.message);
    assert_eq!(closed.details["stage"], "connect");
}

#[tokio::test]
async fn endless_and_dripping_replies_are_cut_off() {
    let serve = |kind: &'static str, bytes: usize, pause: u64| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let _ = stream.read(&mut [0; 4096]);
                write!(stream, "HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\n\r\ndata: ").unwrap();
                while stream.write_all(&vec![b'x'; bytes]).is_ok() {
                    thread::sleep(Duration::from_millis(pause));
                }
            }
        });
        Probe::url(url)
    };
    for kind in ["application/json", "text/event-stream"] {
        assert_eq!(result(serve(kind, 1 << 20, 0)).await.details["kind"], "flood", "{kind}");
        let dripping = serve(kind, 1, 20).timeout(Duration::from_millis(300));
        assert_eq!(result(dripping).await.details["kind"], "timeout", "{kind}");
    }
}

#[tokio::test]
async fn a_legacy_server_may_hang_up_on_discover() {
    let server = MockServer::start(legacy);
    let behind = server.url().replace("http://", "");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        // The first connection is dropped, and the others are passed on.
        for near in listener.incoming().flatten().skip(1) {
            let far = TcpStream::connect(&behind).unwrap();
            let back = (far.try_clone().unwrap(), near.try_clone().unwrap());
            for (mut from, mut to) in [(near, far), back] {
                thread::spawn(move || {
                    let _ = io::copy(&mut from, &mut to);
                    to.shutdown(Shutdown::Write)
                });
            }
        }
    });
    let result = result(Probe::url(url)).await;
    assert_eq!(result.status, Status::Ok, "{result:#?}");
}
