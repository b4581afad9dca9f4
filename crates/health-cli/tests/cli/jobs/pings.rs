//! The pings of Healthchecks.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use health_testkit::{offline, tool};

use super::*;

/// `line` is a method and a path, and each header ends its line. Returns the status and the body.
pub(super) fn call(url: &str, line: &str, headers: &str, body: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(&url["http://".len()..]).unwrap();
    let length = body.len();
    let request = format!(
        "{line} HTTP/1.0\r\nHost: localhost\r\n{headers}Content-Length: {length}\r\n\r\n{body}"
    );
    stream.write_all(request.as_bytes()).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.into())
}

#[test]
fn each_ping_moves_its_job() {
    let home = Home::new("");
    let (_daemon, url) = home.serve();
    let after = |line: &str, body: &str| {
        assert_eq!(call(&url, line, "", body).0, 200, "{line}");
        serde_json::from_str::<Value>(&call(&url, "GET /api/jobs", "", "").1).unwrap()[0].take()
    };
    assert_eq!(after("GET /ping/a/start?rid=1", "")["state"], "running");
    assert_eq!(after("POST /ping/a/log", "Half way")["state"], "running");
    let job = after("POST /ping/a/3", &format!("{}{REFUSED}", "A line\n".repeat(100_000)));
    assert_eq!((&job["state"], &job["last_run"]["exit_code"]), (&"failed".into(), &3.into()));
    assert_eq!(job["last_run"]["diagnosis"]["kind"], "bad_key");
    assert!(job["last_run"]["seconds"].is_number());
    assert_eq!(job, home.jobs()[0]);
    home.has_alerts(&["failing job:a"]);
    assert_eq!(after("HEAD /ping/a", "")["state"], "ok");
    home.has_alerts(&["failing job:a", "recovered job:a"]);
    assert_eq!(after("GET /ping/a/fail", "")["state"], "failed");
    assert_eq!(after("POST /ping/a/0", "")["state"], "ok");
    for path in ["/ping/a/256", "/ping/a/stop", "/ping/a%20b"] {
        assert_eq!(call(&url, &format!("GET {path}"), "", "").0, 400, "{path}");
    }
}

#[test]
fn a_page_cannot_ping_and_a_token_is_asked_for() {
    let home = Home::new("");
    let (daemon, url) = home.serve();
    let of_pages = [
        "Origin: https://example.com",
        "Referer: https://example.com/",
        "Sec-Fetch-Site: cross-site",
        "User-Agent: Mozilla/5.0 (X11; Linux x86_64)",
    ];
    for header in of_pages {
        assert_eq!(call(&url, "GET /ping/a", &format!("{header}\r\n"), "").0, 403, "{header}");
    }
    assert_eq!(home.jobs(), Value::Array(vec![]));
    // Node's `fetch` sends this one.
    assert_eq!(call(&url, "GET /ping/a", "Sec-Fetch-Mode: cors\r\n", ""), (200, "OK".into()));
    drop(daemon);

    let home = Home::new("[server]\ntoken = 'open-sesame'");
    let (_daemon, url) = home.serve();
    assert_eq!(call(&url, "GET /ping/a", "", "").0, 401);
    assert_eq!(call(&url, "GET /ping/a", "Authorization: Bearer open-sesame\r\n", "").0, 200);
}

#[test]
#[ignore = "needs healthchecks_client and netns"]
fn needs_healthchecks_client_needs_netns() {
    offline(|| {
        let home = Home::new("");
        let (_daemon, url) = home.serve();
        let run = |body: &str| {
            let program = format!(
                "from healthchecks_decorator import healthcheck\n\
                 @healthcheck(url='{url}/ping/sync', send_start=True, send_diagnostics=True)\n\
                 def job(): {body}\njob()"
            );
            home.sandbox
                .command(tool("healthchecks_client", "bin/python"))
                .args(["-c", &program])
                .run()
        };
        run("raise OSError('No mail server')").exits(1);
        home.has_alerts(&["failing job:sync"]);
        run("pass").exits(0);
        home.has_alerts(&["failing job:sync", "recovered job:sync"]);
        assert!(home.jobs()[0]["last_run"]["seconds"].is_number());
    });
}
