//! Saves a report with an issue, and shows what Claude Code is told at two events.

#![allow(clippy::print_stdout)]

use health_core::{
    BoxError, Category, CheckInfo, Engine, Environment, Outcome, ReportFile, Scope, sync_check,
};
use health_hooks::{Client, Hook};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let state = tempfile::tempdir()?;
    let queue = CheckInfo::new("queue", "Job Queue", Category::STORAGE);
    let engine = Engine::builder(Environment::new(state.path()))
        .check(sync_check(queue, |_| Outcome::warning("The queue is full").fix("Start a worker")))
        .build();
    ReportFile::in_dir(state.path()).save(&*engine.run(Scope::all()).await)?;

    let hook = Hook::new(Client::ClaudeCode, state.path());
    for name in ["SessionStart", "UserPromptSubmit"] {
        let event = format!(r#"{{"hook_event_name": "{name}", "session_id": "1"}}"#);
        println!("{name}: {}", hook.handle(event.as_bytes())?.output.trim_end());
    }
    Ok(())
}
