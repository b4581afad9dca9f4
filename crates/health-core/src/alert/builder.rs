//! The builder for [`Alerter`].

use std::{
    path::Path,
    sync::{Arc, atomic::AtomicBool},
};

use super::{Alerter, Channel, Policy, Route, deliver::Named, ledger::StateStore, shared::Inner};
use crate::{
    Clock, Context, Environment, ErrorSink, Mutes, Redactor,
    support::{host_name, text},
};

/// Builds an [`Alerter`].
#[must_use]
pub struct AlerterBuilder(Inner);

impl Alerter {
    /// Starts building an alerter that keeps `alerts.json` in `state_dir`.
    pub fn builder(env: Environment, state_dir: impl AsRef<Path>) -> AlerterBuilder {
        AlerterBuilder::new(env, state_dir.as_ref())
    }
}

impl AlerterBuilder {
    fn new(env: Environment, state_dir: &Path) -> Self {
        Self(Inner {
            context: Context::new(env),
            ledger: StateStore::in_dir(state_dir),
            policy: Policy::default(),
            host: host_name(),
            channels: Vec::new(),
            sink: None,
            mutes: Mutes::in_dir(state_dir),
            in_fleet: AtomicBool::new(false),
            tries: 0.into(),
        })
    }

    /// Sets when to alert.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.0.policy = policy;
        self
    }

    /// Adds a channel, named after its kind.
    pub fn channel(self, channel: impl Channel + 'static) -> Self {
        let kind = channel.kind().to_owned();
        self.named_channel(&kind, channel)
    }

    /// Adds a channel with a name, which identifies its queue of undelivered alerts. A duplicate
    /// name gets a number: `slack`, `slack-2`.
    pub fn named_channel(self, name: &str, channel: impl Channel + 'static) -> Self {
        self.routed_channel(name, channel, Route::default())
    }

    /// Adds a [named channel](Self::named_channel) that gets only some alerts.
    pub fn routed_channel(
        mut self,
        name: &str,
        channel: impl Channel + 'static,
        route: Route,
    ) -> Self {
        let base = text::truncate(&text::one_line(name), 100).into_owned();
        let (mut name, mut number) = (base.clone(), 1);
        while self.0.channels.iter().any(|other| other.name == name) {
            number += 1;
            name = format!("{base}-{number}");
        }
        self.0.channels.push(Named { name, channel: Arc::new(channel), route });
        self
    }

    /// Sets an error log in which each alert is also recorded.
    pub fn error_sink(mut self, sink: impl ErrorSink + 'static) -> Self {
        self.0.sink = Some(Arc::new(sink));
        self
    }

    /// Replaces the host name in messages.
    pub fn host(mut self, host: impl Into<String>) -> Self {
        self.0.host = host.into();
        self
    }

    /// Replaces the system clock. Use the same clock that timestamps the results.
    pub fn clock(mut self, clock: impl Clock + 'static) -> Self {
        self.0.context.clock = Arc::new(clock);
        self
    }

    /// Replaces the redactor. Pass the engine's, so that results hide the channels' secrets too.
    pub fn redactor(mut self, redactor: Redactor) -> Self {
        self.0.context.redactor = redactor;
        self
    }

    /// Builds the alerter. This does no I/O.
    pub fn build(self) -> Alerter {
        self.0.channels.iter().for_each(|named| named.channel.teach(&self.0.context.redactor));
        Alerter(Arc::new(self.0))
    }
}
