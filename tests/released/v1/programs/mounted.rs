//! Mounts the API and the dashboard under `/health` in a host's own server.

#![allow(clippy::print_stdout)]

use std::time::Duration;

use axum::{Router, response::Html, routing::get};
use health_api::Daemon;
use health_core::{Category, CheckInfo, Engine, Environment, Outcome, sync_check};

const PAGE: &str = r#"<h1>My agent</h1>
<script src="/health/agent-health.js"></script>
<agent-health-dot></agent-health-dot>"#;

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let queue = CheckInfo::new("queue", "Job Queue", Category::STORAGE);
    let engine = Engine::builder(Environment::new("/"))
        .check(sync_check(queue, |_| Outcome::warning("The queue is full").fix("Start a worker")))
        .build();
    let daemon = Daemon::builder(engine).interval(Duration::from_secs(10)).build();
    tokio::spawn(daemon.clone().run());

    let app = Router::new().route("/", get(Html(PAGE))).nest("/health", daemon.router());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("Open http://{}/ within a minute", listener.local_addr()?);
    let a_minute = tokio::time::sleep(Duration::from_secs(60));
    axum::serve(listener, app).with_graceful_shutdown(a_minute).await
}
