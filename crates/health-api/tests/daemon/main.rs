//! The daemon in a host's process: its schedule on a virtual clock, its routes and its sockets.

#![allow(clippy::unwrap_used, clippy::panic)]

mod access;
mod rounds;
mod routes;
mod sockets;

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use axum::{
    Router,
    body::{Body, to_bytes},
    http::{HeaderMap, Request},
};
use chrono::{DateTime, Utc};
use health_api::{Daemon, DaemonBuilder};
use health_core::{
    BoxError, Category, Check, CheckInfo, Clock, Context, Engine, EngineBuilder, Environment,
    Outcome, Status, SystemClock, async_trait,
};
use health_monitor::{HealthConfig, TeamManager};
use health_store::ErrorStore;
use health_testkit::Sandbox;
use serde_json::Value;
use tower::ServiceExt;

/// A slow check that says what the test tells it to, as of the moment it starts.
#[derive(Clone)]
struct Probe(Arc<(Mutex<(Status, Duration)>, AtomicUsize)>);

impl Probe {
    fn set(&self, status: Status, seconds: u64) {
        *self.0.0.lock().unwrap() = (status, Duration::from_secs(seconds));
    }

    fn runs(&self) -> usize {
        self.0.1.load(SeqCst)
    }
}

#[async_trait]
impl Check for Probe {
    fn info(&self) -> CheckInfo {
        let info = CheckInfo::new("probe", "Probe", Category::MCP);
        info.connectivity().timeout(Duration::from_secs(86_400))
    }

    async fn run(&self, _: &Context) -> Result<Outcome, BoxError> {
        self.0.1.fetch_add(1, SeqCst);
        let (status, takes) = *self.0.0.lock().unwrap();
        tokio::time::sleep(takes).await;
        Ok(Outcome::new(status, "as told"))
    }
}

/// The time of day, at the pace of tokio's virtual clock.
#[derive(Clone, Debug)]
struct VirtualClock(DateTime<Utc>, tokio::time::Instant);

impl Clock for VirtualClock {
    fn now(&self) -> DateTime<Utc> {
        self.0 + self.1.elapsed()
    }
}

struct Rig {
    clock: VirtualClock,
    sandbox: Sandbox,
    probe: Probe,
    teams: TeamManager,
}

impl Rig {
    fn new() -> Self {
        let probe = Probe(Arc::new((Mutex::new((Status::Ok, Duration::ZERO)), 0.into())));
        let config = HealthConfig::builder().max_members(3).build().unwrap();
        let teams = TeamManager::builder(config).host_driven().build();
        let clock = VirtualClock(SystemClock.now(), tokio::time::Instant::now());
        Self { clock, sandbox: Sandbox::new(), probe, teams }
    }

    fn env(&self) -> Environment {
        Environment::new(self.sandbox.home())
    }

    fn engine(&self) -> EngineBuilder {
        Engine::builder(self.env())
            .clock(self.clock.clone())
            .check(self.probe.clone())
            .source(self.teams.clone())
    }

    fn parts(&self) -> DaemonBuilder {
        self.around(self.engine())
    }

    fn around(&self, engine: EngineBuilder) -> DaemonBuilder {
        let errors = ErrorStore::builder(self.sandbox.path("errors.jsonl")).build();
        Daemon::builder(engine.build()).errors(errors).teams(self.teams.clone())
    }
}

fn started(parts: DaemonBuilder) -> Daemon {
    let daemon = parts.build();
    tokio::spawn(daemon.clone().run());
    daemon
}

async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

#[derive(Debug)]
struct Reply {
    status: u16,
    headers: HeaderMap,
    text: String,
}

impl Reply {
    fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// `line` is a method and a path.
async fn send(router: Router, line: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    let (method, path) = line.split_once(' ').unwrap();
    let request = Request::builder().method(method).uri(path);
    let request =
        headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    let reply = router.oneshot(request.body(Body::from(body.to_owned())).unwrap()).await.unwrap();
    let (head, body) = reply.into_parts();
    let text = String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
    Reply { status: head.status.as_u16(), headers: head.headers, text }
}

async fn call(daemon: &Daemon, line: &str, body: &str) -> Reply {
    send(daemon.router(), line, &[], body).await
}
