//! A whole agent loop: health in the prompt, errors in the log, and tools that explain them.

#![allow(clippy::print_stdout, reason = "an example shows what happens")]

use agent_health::{AgentHealth, BoxError, Environment, Home, Scope, tools::Tool};
use serde_json::{Value, json};
use tracing_subscriber::{fmt, prelude::*};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let home = tempfile::tempdir()?; // A real host leaves this out, and uses ~/.agent-health.
    let health =
        AgentHealth::builder(Environment::from_process()).home(Home::at(home.path())).build();
    let recorder = health.recorder()?;
    recorder.record_panics();
    fmt().finish().with(recorder.layer()).init();

    tracing::error!(target: "nightly_job", "400 Your credit balance is too low");
    recorder.flush(std::time::Duration::from_secs(1));

    let definitions: Vec<_> = Tool::ALL.iter().map(|tool| tool.anthropic()).collect();
    let mut messages = vec![json!("My job failed and I don't know why")];
    loop {
        let block = health.check(Scope::startup()).await.prompt_block();
        let system = format!("You are a helpful agent.\n\n{block}");
        let reply = model(&json!({"system": system, "tools": definitions, "messages": messages}));
        let Some(name) = reply["name"].as_str() else {
            println!("{system}\n{}", reply["text"].as_str().unwrap_or_default());
            return Ok(());
        };
        messages.push(health.tools().call(name, &reply["input"]).await.text.into());
    }
}

/// Stands in for a provider's API: it asks for the log, and then reads it out.
fn model(request: &Value) -> Value {
    match request["messages"].get(1) {
        None => json!({"name": "error_log", "input": {"limit": 3}}),
        Some(result) => json!({"text": result}),
    }
}
