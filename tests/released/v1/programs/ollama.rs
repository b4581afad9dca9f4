//! Asks Ollama whether it is running and has a model.

#![allow(clippy::print_stdout)]

use health_core::{Engine, Environment, Provider, ProviderKind, Scope};
use health_llm::ProviderCheck;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let ollama = ProviderCheck::new(Provider::new(ProviderKind::Ollama).with_model("llama3.2"));
    let engine = Engine::builder(Environment::from_process()).check(ollama).build();
    for result in engine.run(Scope::all()).await.checks() {
        println!("{}: {}\n{}", result.status, result.message, result.fix_hint);
    }
}
