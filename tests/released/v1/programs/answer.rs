//! Logs an error, and shows what a model is told when it calls each tool.

#![allow(clippy::print_stdout, reason = "an example shows what happens")]

use health_core::{BoxError, Engine, Environment, NewError};
use health_playbooks::Playbooks;
use health_store::ErrorStore;
use health_tools::{RecentErrors, Tool, Tools};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let dir = std::env::temp_dir().join(format!("health-tools-{}", std::process::id()));
    let errors = ErrorStore::builder(dir.join("errors.jsonl")).build();
    errors.record(NewError::new("400 Your credit balance is too low").source("nightly_job"))?;

    let recent = RecentErrors::new(errors.clone(), Playbooks::builtin());
    let engine = Engine::builder(Environment::new(&dir)).source(recent).build();
    let tools = Tools::new(engine, errors, Playbooks::builtin());
    for tool in Tool::ALL {
        println!("== {}\n{}\n", tool.name(), tools.call(tool.name(), &"{}".into()).await.text);
    }
    Ok(std::fs::remove_dir_all(dir)?)
}
