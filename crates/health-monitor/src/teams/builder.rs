//! Sets up a [`TeamManager`].

use std::{
    fmt,
    sync::{Arc, OnceLock, RwLock},
};

use health_core::{BoxError, Clock, SystemClock};

use super::{Hub, Shared, TeamManager};
use crate::{
    HealthConfig, Reaction, Rule,
    reactions::{Handler, Reactor},
};

/// Makes a [`TeamManager`].
#[must_use]
pub struct TeamManagerBuilder {
    config: HealthConfig,
    clock: Arc<dyn Clock>,
    host_driven: bool,
    rules: Vec<Rule>,
    handler: Option<Handler>,
}

impl TeamManagerBuilder {
    pub(super) fn new(config: HealthConfig) -> Self {
        let clock = Arc::new(SystemClock);
        Self { config, clock, host_driven: false, rules: Rule::defaults(), handler: None }
    }

    /// Sets the wall clock, which is used to detect suspend and to date snapshots.
    pub fn clock(self, clock: impl Clock + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Starts no timers: the host calls [`TeamManager::tick`] every `check_interval`.
    pub fn host_driven(self) -> Self {
        Self { host_driven: true, ..self }
    }

    /// Replaces [`Rule::defaults`].
    pub fn rules(self, rules: impl IntoIterator<Item = Rule>) -> Self {
        Self { rules: rules.into_iter().collect(), ..self }
    }

    /// Adds a rule.
    pub fn rule(mut self, rule: Rule) -> Self {
        self.rules.push(rule);
        self
    }

    /// Sets the handler that performs reactions. Without one, no rule applies.
    ///
    /// Each call is a task of its own, with five minutes to finish. One that fails counts as a try.
    pub fn handler<F>(self, handler: impl Fn(Reaction) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        Self { handler: Some(Arc::new(move |reaction| Box::pin(handler(reaction)))), ..self }
    }

    /// The manager, with no teams yet.
    pub fn build(self) -> TeamManager {
        let Self { config, clock, host_driven, rules, handler } = self;
        let reactor = handler.map(|handler| Reactor { rules, handler, runtime: OnceLock::new() });
        let hub = Arc::new(Hub::new(&config, reactor));
        TeamManager(Arc::new(Shared { config, clock, host_driven, hub, teams: RwLock::default() }))
    }
}

impl fmt::Debug for TeamManagerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TeamManagerBuilder").field("rules", &self.rules).finish_non_exhaustive()
    }
}
