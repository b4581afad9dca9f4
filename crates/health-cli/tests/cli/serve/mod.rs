//! `serve`, `beat` and `team`, with the real binary on loopback.

mod alerts;
mod lifecycle;
mod peers;
mod results;
mod secrets;
mod supervised;
mod teams;

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use health_testkit::{Run, Running, Sandbox, wait_until};
use serde_json::Value;

/// A check that fails while the file `broken` is in HOME.
const SWITCH: &str = r#"
[[checks]]
id = "switch"
command = ["sh", "-c", "if [ -e ~/broken ]; then echo It is broken; exit 2; fi; echo It works"]
"#;

fn cli(sandbox: &Sandbox, args: &str) -> Command {
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_agent-health"));
    command.args(args.split(' '));
    command
}

struct Served {
    process: Running,
    url: String,
}

impl Served {
    fn start(sandbox: &Sandbox) -> Self {
        Self::with(sandbox, &[])
    }

    fn with(sandbox: &Sandbox, vars: &[(&str, &str)]) -> Self {
        let mut process = cli(sandbox, "serve --listen 127.0.0.1:0").envs(vars.to_vec()).start();
        wait_until("it listens", || process.stderr().contains('\n') || process.has_ended());
        let log = process.stderr();
        let url = log.lines().find_map(|line| line.strip_prefix("Listening on "));
        Self { url: url.unwrap_or_else(|| panic!("{log}")).into(), process }
    }

    /// `line` is a method and a path. Returns the status and the body.
    fn call(&self, line: &str, body: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.url["http://".len()..]).unwrap();
        let head = format!("{line} HTTP/1.0\r\nHost: localhost\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.into())
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.call(line, "").1).unwrap()
    }

    #[track_caller]
    fn becomes(&self, status: &str) {
        wait_until(status, || {
            self.json("GET /api/daemon")["verified"] == true
                && self.json("GET /api/health")["status"] == status
        });
    }

    #[track_caller]
    fn logs(&self, words: &str) {
        wait_until(words, || self.process.stderr().contains(words));
    }
}
