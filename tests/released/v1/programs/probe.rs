//! Probes the server whose command line is given: `cargo run --example probe -- python3 server.py`.

#![allow(clippy::print_stdout, reason = "an example shows its result")]

use health_core::{Context, Environment};
use health_mcp::Probe;

#[tokio::main]
async fn main() {
    let mut words = std::env::args().skip(1);
    let probe = match words.next() {
        Some(program) => Probe::command(program, words),
        None => Probe::command("sh", ["-c", "echo \"KeyError: 'NOTES_DIR'\" >&2; exit 1"]),
    };
    let result = probe.result(&Context::new(Environment::from_process())).await;
    println!("{}: {}\n{}", result.status, result.message, result.fix_hint);
}
