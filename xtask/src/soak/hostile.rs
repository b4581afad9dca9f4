//! An HTTP server whose answers never end. The first part of the path says in which way.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

pub(super) const FLOODS: [&str; 5] = ["body", "events", "line", "headers", "pages"];
pub(super) const DRIPS: [&str; 3] = ["drip-head", "drip-body", "silence"];

const JSON: &str = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n";
const EVENTS: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n";

/// Starts it, for as long as this process runs, and returns its address.
pub(super) fn start() -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || answer(stream));
        }
    });
    Ok(url)
}

/// Ends when the client hangs up.
fn answer(mut stream: TcpStream) -> io::Result<()> {
    let (mode, body) = read_request(&stream)?;
    let notice = "data: {\"jsonrpc\": \"2.0\", \"method\": \"notifications/message\"}\n\n";
    let (head, again, pause) = match mode.as_str() {
        "body" => (format!("{JSON}\r\n["), "0,".repeat(32 << 10), 0),
        "events" => (EVENTS.into(), notice.repeat(1_000), 0),
        "line" => (format!("{EVENTS}data: "), "x".repeat(64 << 10), 0),
        "headers" => (JSON.into(), "X-More: yes\r\n".repeat(1_000), 0),
        "drip-head" => (format!("{JSON}X-Slow: "), "x".into(), 50),
        "drip-body" => (format!("{JSON}\r\n"), " ".into(), 50),
        "pages" => return write!(stream, "{JSON}\r\n{}", page(&body)),
        _ => return io::copy(&mut stream, &mut io::sink()).map(drop),
    };
    stream.write_all(head.as_bytes())?;
    loop {
        stream.write_all(again.as_bytes())?;
        thread::sleep(Duration::from_millis(pause));
    }
}

fn read_request(stream: &TcpStream) -> io::Result<(String, Value)> {
    let mut reader = BufReader::new(stream);
    let lines = (&mut reader).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let mode = head.first().and_then(|line| line.split(['/', ' ', '?']).nth(2));
    let length = |line: &String| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok();
    let mut body = vec![0; head.iter().find_map(length).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok((mode.unwrap_or_default().into(), serde_json::from_slice(&body).unwrap_or_default()))
}

/// An MCP server, or a provider, that always has another page.
fn page(request: &Value) -> Value {
    let (id, next) = (&request["id"], fastrand::u64(..).to_string());
    let result = match request["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "endless", "version": "1" },
        }),
        Some("tools/list") => {
            let tool = json!({ "name": next, "inputSchema": { "type": "object" } });
            json!({ "tools": [tool], "nextCursor": next })
        }
        Some(_) => {
            let error = json!({ "code": -32601, "message": "Method not found" });
            return json!({ "jsonrpc": "2.0", "id": id, "error": error });
        }
        None => return json!({ "data": [{ "id": next }], "has_more": true, "last_id": next }),
    };
    json!({ "jsonrpc": "2.0", "id": id, "result": result })
}
