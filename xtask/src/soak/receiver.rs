//! The mock server of most scenarios: a webhook for alerts, and a service that can go down.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread::sleep,
    time::Duration,
};

use health_testkit::{MockServer, Reply, Request};

/// Long enough that some kills come between an alert's sending and its answer.
const ANSWER_DELAY: Duration = Duration::from_millis(20);

pub(super) struct Receiver {
    server: MockServer,
    world: Arc<Mutex<World>>,
}

#[derive(Default)]
pub(super) struct World {
    /// Whether the service behind the check `service` fails.
    pub(super) is_down: bool,
    pub(super) refuses_alerts: bool,
    /// Counts the senders that were killed. What one of them had under way is dropped.
    pub(super) kills: usize,
    /// Each as `<check id> <reason>`.
    pub(super) alerts: Vec<String>,
}

fn lock(world: &Mutex<World>) -> MutexGuard<'_, World> {
    world.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Receiver {
    pub(super) fn start() -> Self {
        let world = Arc::<Mutex<World>>::default();
        let shared = Arc::clone(&world);
        let server = MockServer::start(move |request| {
            let works = match request.path.as_str() {
                "/alerts" => take(request, &shared),
                "/service" => !lock(&shared).is_down,
                path => path == "/up",
            };
            Reply::text(if works { 200 } else { 503 }, "")
        });
        Self { server, world }
    }

    pub(super) fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.world)
    }

    pub(super) fn url(&self) -> String {
        self.server.url()
    }

    /// How often it has received the alert `<check id> <reason>`.
    pub(super) fn received(&self, alert: &str) -> usize {
        self.world().alerts.iter().filter(|it| *it == alert).count()
    }

    /// Settings that send alerts here.
    pub(super) fn channel(&self, strikes: u32) -> String {
        let channel = format!("type = 'webhook'\nurl = '{}/alerts'", self.url());
        format!("[alerts]\nstrikes = {strikes}\n[[alerts.channels]]\n{channel}\n")
    }

    /// Settings for a check of `/up`, `/down` or `/service`.
    pub(super) fn check(&self, id: &str, path: &str) -> String {
        format!("[[checks]]\nid = '{id}'\nurl = '{}{path}'\ntimeout = '50s'\n", self.url())
    }

    /// Settings for quick rounds of the check `service`, with alerts sent here.
    pub(super) fn watched_service(&self, strikes: u32) -> String {
        format!("interval = 1\n{}{}", self.channel(strikes), self.check("service", "/service"))
    }
}

fn take(request: &Request, world: &Mutex<World>) -> bool {
    let kills = lock(world).kills;
    sleep(ANSWER_DELAY);
    let mut world = lock(world);
    if world.refuses_alerts || world.kills != kills {
        return false;
    }
    let message: serde_json::Value = serde_json::from_str(&request.body).unwrap_or_default();
    for alert in message["alerts"].as_array().into_iter().flatten() {
        let field = |name: &str| alert[name].as_str().unwrap_or_default().to_owned();
        world.alerts.push(format!("{} {}", field("check_id"), field("reason")));
    }
    true
}
