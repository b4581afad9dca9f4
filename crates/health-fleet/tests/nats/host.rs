//! A host in this process, with one check that the test controls and one channel that it reads.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use health_core::{
    Category, CheckInfo, Engine, Environment, Outcome, Redactor, Scope, Status,
    alert::{Alerter, Channel, ChannelError, Message, Round},
    async_trait, sync_check,
};
use health_fleet::{Fleet, FleetConfig, FleetConfigBuilder, HostStatus, Member, Reader};
use health_store::ErrorStore;
use health_testkit::{Nats, Sandbox};

pub(crate) const INTERVAL: Duration = Duration::from_millis(400);

pub(crate) fn config(nats: &Nats, host: &str) -> FleetConfigBuilder {
    FleetConfig::builder(nats.url()).name("test").host(host).report_interval(INTERVAL)
}

pub(crate) async fn reader(nats: &Nats) -> Reader {
    Reader::connect(config(nats, "reader").build().unwrap(), &Redactor::new()).await.unwrap()
}

/// The client library's own JetStream, as another program would use it.
pub(crate) async fn jetstream(nats: &Nats) -> async_nats::jetstream::Context {
    async_nats::jetstream::new(async_nats::connect(nats.url()).await.unwrap())
}

pub(crate) async fn until(what: &str, mut happened: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !happened().await {
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    };
    let waited = tokio::time::timeout(Duration::from_secs(60), wait).await;
    waited.unwrap_or_else(|_| panic!("gave up waiting until {what}"));
}

#[derive(Default)]
pub(crate) struct Chat {
    pub(crate) is_down: AtomicBool,
    texts: Mutex<Vec<String>>,
}

impl Chat {
    pub(crate) fn count(&self, text: &str) -> usize {
        self.texts.lock().unwrap().iter().filter(|sent| sent.contains(text)).count()
    }
}

#[async_trait]
impl Channel for Chat {
    fn kind(&self) -> &str {
        "chat"
    }

    async fn send(&self, message: &Message) -> Result<(), ChannelError> {
        if self.is_down.load(SeqCst) {
            return Err(ChannelError::new("the chat is down"));
        }
        self.texts.lock().unwrap().push(message.text());
        Ok(())
    }
}

pub(crate) struct Host {
    pub(crate) member: Member,
    pub(crate) errors: ErrorStore,
    pub(crate) sandbox: Arc<Sandbox>,
    engine: Engine,
    is_sick: Arc<AtomicBool>,
}

impl Host {
    pub(crate) async fn start(config: FleetConfigBuilder, chat: Option<&Arc<Chat>>) -> Self {
        Self::start_in(Arc::default(), config, chat).await
    }

    pub(crate) async fn start_in(
        sandbox: Arc<Sandbox>,
        config: FleetConfigBuilder,
        chat: Option<&Arc<Chat>>,
    ) -> Self {
        let (env, state) = (Environment::new(sandbox.home()), sandbox.path("state"));
        let (fleet, is_sick) = (Fleet::new(config.build().unwrap()), Arc::<AtomicBool>::default());
        let sick = Arc::clone(&is_sick);
        let queue = sync_check(CheckInfo::new("queue", "Queue", Category::STORAGE), move |_| {
            match sick.load(SeqCst) {
                true => Outcome::critical("The queue is full").confirmed(),
                false => Outcome::ok("It has room"),
            }
        });
        let engine = Engine::builder(env.clone()).check(queue).source(fleet.checks()).build();
        let errors = ErrorStore::builder(sandbox.path("errors.jsonl")).max_bytes(100_000).build();
        let channels = chat.cloned().into_iter();
        let alerter = channels.fold(Alerter::builder(env, &state), |it, chat| it.channel(chat));
        let member = fleet.join(&engine, &errors, &alerter.build(), state);
        let host = Self { member, errors, sandbox, engine, is_sick };
        host.set_sick(false).await;
        host
    }

    pub(crate) async fn set_sick(&self, is_sick: bool) {
        self.is_sick.store(is_sick, SeqCst);
        self.member.observe(Round::whole("test", self.engine.run(Scope::all()).await)).await;
    }

    pub(crate) async fn finds(&self, id: &str, status: Status, text: &str) {
        let last = Mutex::new(None);
        let wait = async {
            loop {
                let found = self.engine.report().get(id).cloned();
                if found.as_ref().is_some_and(|it| it.status == status && it.message.contains(text))
                {
                    return;
                }
                *last.lock().unwrap() = found;
                tokio::time::sleep(Duration::from_millis(25)).await;
            }
        };
        let waited = tokio::time::timeout(Duration::from_secs(40), wait).await;
        waited.unwrap_or_else(|_| panic!("{id} is not {status} with {text:?}: {last:?}"));
    }

    pub(crate) fn message(&self, id: &str) -> String {
        self.engine.report().get(id).map(|result| result.message.clone()).unwrap_or_default()
    }

    pub(crate) async fn joins(&self) {
        self.finds("fleet_connection", Status::Ok, "Reporting to fleet test").await;
    }

    pub(crate) async fn sees(&self, host: &str, status: HostStatus) {
        let is_so = async || {
            self.member.view().hosts.iter().any(|it| it.host == host && it.status == status)
        };
        until(&format!("{host} is {status}"), is_so).await;
    }

    pub(crate) async fn sees_leader(&self, host: &str) {
        let leads = async || self.member.view().leader.as_deref() == Some(host);
        until(&format!("{host} leads"), leads).await;
    }
}
