//! One check of a host's own, and the block that it puts in the agent's prompt.

#![allow(clippy::print_stdout)]

use health_core::{Category, CheckInfo, Engine, Environment, Outcome, Scope, sync_check};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let info = CheckInfo::new("notes", "Notes Folder", Category::STORAGE);
    let notes = sync_check(info, |cx| match cx.env().resolve("~/notes").is_dir() {
        true => Outcome::ok("It is there"),
        false => Outcome::warning("~/notes is missing").fix("Run: mkdir ~/notes"),
    });
    let engine = Engine::builder(Environment::from_process()).check(notes).build();
    print!("{}", engine.run(Scope::all()).await.prompt_block());
}
