//! The daemon's OTLP routes, and what follows from them.

use health_testkit::Signal;

use super::*;

const ANY_PORT: &str = "127.0.0.1:0";
const PROTOBUF: &str = "Content-Type: application/x-protobuf\r\n";

#[test]
fn a_swallowed_refusal_is_logged_once_and_alerted_without_waiting_for_a_round() {
    let home = Home::new("");
    let (_daemon, url) = home.serve(ANY_PORT);
    for _ in 0..2 {
        send(&url, &[chat(1, 1), refused(1, 2), root(1)]);
    }
    assert_eq!(home.logged("error").len(), 1);
    home.is_alerted("refuses the API key");
    home.cli("status").run().exits(2);
    home.member_becomes("healthy idle");
    let team = home.cli("team").run().stdout;
    assert!(team.contains("[FAIL] Recent Errors: Seen in the log of worker: The LLM"), "{team}");
    assert_eq!(home.member()["tokens"], json!({"total": 600, "last_hour": 600}));
    home.assert_nothing_private_is_kept();
}

#[test]
fn a_loop_and_a_hang_are_alerted_and_reacted_to_and_outlast_a_restart() {
    let rule = "[[reactions]]\non = 'looping'\ncommand = ['sh', '-c', 'cat > ~/reaction']";
    let home = Home::new(&format!("{SHORT_THRESHOLD}{rule}"));
    let (mut daemon, url) = home.serve(ANY_PORT);
    send(&url, &same_calls(1));
    home.is_alerted("worker is stuck (looping)");
    let reaction = || std::fs::read_to_string(home.sandbox.path("reaction")).unwrap_or_default();
    wait_until("the rule has acted", || reaction().contains("worker"));
    send(&url, &[root(1)]);
    home.member_becomes("healthy idle");

    send(&url, &[chat(2, 1)]);
    home.member_becomes("stuck no_progress");
    wait_until("doctor has the fix", || home.cli("doctor").run().stdout.contains("may hang"));
    daemon.signal(Signal::TERM);
    daemon.wait();
    let (_daemon, url) = home.serve(ANY_PORT);
    home.member_becomes("stuck no_progress");
    send(&url, &[chat(2, 2), root(2)]);
    home.member_becomes("healthy idle");
    assert_eq!(home.member()["tokens"]["total"], 1_200);

    home.cli("team remove default worker").run().exits(0);
    send(&url, &[root(3)]);
    assert_eq!(home.member()["tokens"]["total"], 0);
    home.assert_nothing_private_is_kept();
}

#[test]
fn a_member_over_its_token_limit_is_a_warning_until_the_limit_is_raised() {
    let home = Home::new("[traces]\ntokens_per_hour = 1000");
    let (_daemon, url) = home.serve(ANY_PORT);
    send(&url, &[chat(1, 1), chat(1, 2), root(1)]);
    home.is_alerted("worker is over the limit of 1000 tokens an hour");
    let table = home.cli("team").run().exits(0).stdout;
    assert!(
        table.ends_with("1200 in the last hour, 1200 in all (over the limit of 1000)\n"),
        "{table}"
    );

    home.sandbox.settings("[traces]\ntokens_per_hour = 5000");
    wait_until("the new limit holds", || home.member()["tokens"]["limit_per_hour"] == 5_000);
    wait_until("the warning ends", || !home.cli("status").run().stdout.contains("limit"));
    assert_eq!(home.member()["tokens"]["total"], 1_200);
}

#[test]
fn nothing_is_acknowledged_before_it_is_in_the_log() {
    let home = Home::new("");
    let log = home.sandbox.path(".agent-health/health/errors.jsonl");
    std::fs::create_dir_all(&log).unwrap();
    let (_daemon, url) = home.serve(ANY_PORT);
    let spans = [refused(1, 1), root(1)];
    let reply = post(&format!("{url}/v1/traces"), JSON, export(&spans).as_bytes());
    assert!(reply.starts_with("HTTP/1.1 503") && reply.contains("retry-after"), "{reply}");
    std::fs::remove_dir(&log).unwrap();
    send(&url, &spans);
    assert_eq!(home.logged("error").len(), 1);
}

#[test]
fn replies_are_as_the_specification_asks() {
    let home = Home::new("[server]\ntoken = 'open-sesame-42'");
    let (_daemon, url) = home.serve(ANY_PORT);
    let token = "Authorization: Bearer open-sesame-42\r\n";
    let gzip = "Content-Encoding: gzip\r\n";
    let traces = format!("{url}/v1/traces");
    #[track_caller]
    fn assert_reply(reply: &str, status: u16, content_type: &str, end: &str) {
        let is_right = reply.starts_with(&format!("HTTP/1.1 {status}"))
            && reply.contains(&content_type.to_lowercase())
            && reply.ends_with(end);
        assert!(is_right, "{reply}");
    }

    home.sandbox.write("work.json", export(&[chat(1, 1)]));
    home.sandbox.command("gzip").arg(home.sandbox.path("work.json")).run().exits(0);
    let packed = std::fs::read(home.sandbox.path("work.json.gz")).unwrap();
    let chunk = |it: &[u8]| [format!("{:x}\r\n", it.len()).as_bytes(), it, b"\r\n"].concat();
    let chunked: Vec<_> = packed.chunks(50).chain([&[][..]]).flat_map(chunk).collect();
    let headers = format!("{token}{JSON}{gzip}Transfer-Encoding: chunked\r\n");
    assert_reply(&post_raw(&traces, &headers, &chunked), 200, JSON, "\r\n{}");
    assert_eq!(home.member()["tokens"]["total"], 600);

    for (signal, body) in [("traces", ""), ("logs", ""), ("metrics", "anything")] {
        let reply =
            post(&format!("{url}/v1/{signal}"), &format!("{token}{PROTOBUF}"), body.as_bytes());
        assert_reply(&reply, 200, PROTOBUF, "\r\n\r\n");
    }
    let origin = "Origin: http://other.test\r\n";
    for (headers, status, content_type, end) in [
        (PROTOBUF.to_owned(), 401, PROTOBUF, "bearer token"),
        (format!("{token}{JSON}{origin}"), 403, JSON, r#"allowed_origins"}"#),
        (format!("{token}{PROTOBUF}"), 400, PROTOBUF, "not protobuf"),
        (format!("{token}{JSON}{gzip}"), 400, JSON, r#"{"message":"the body is not valid gzip"}"#),
        (format!("{token}{PROTOBUF}Content-Encoding: zstd\r\n"), 415, PROTOBUF, "gzip"),
        (format!("{token}Content-Type: text/plain\r\n"), 415, JSON, r#"application/json"}"#),
    ] {
        assert_reply(&post(&traces, &headers, b"noise"), status, content_type, end);
    }
    // Like an exporter, this reads the reply only after it has sent the whole body.
    let too_long = post(&traces, &format!("{token}{PROTOBUF}"), &vec![0; (20 << 20) + 1]);
    assert_reply(&too_long, 413, PROTOBUF, "BATCH_SIZE");
}

#[test]
fn senders_that_stall_do_not_hold_up_the_others() {
    let home = Home::new("");
    let (_daemon, url) = home.serve(ANY_PORT);
    let head = "POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n";
    // The daemon says `100 Continue` when it begins to read a body.
    let stall = |_| {
        let mut stream = TcpStream::connect(&url["http://".len()..]).unwrap();
        write!(stream, "{head}{JSON}Expect: 100-continue\r\n\r\n").unwrap();
        stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
        stream
    };
    let mut stalled: Vec<_> = (0..7).map(stall).collect();
    send(&url, &[chat(1, 1)]);

    // The first has not been timed out to make room.
    let mut status = [0; 12];
    stalled[0].write_all(b"{}       ").unwrap();
    stalled[0].read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");
}
