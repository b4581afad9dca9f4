//! Checks on this host's fleet membership, such as `fleet_connection`.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use health_core::{
    BoxError, Category, Check, CheckInfo, CheckSource, Context, Outcome, async_trait, support::lock,
};

use crate::{
    FleetConfig, FleetError,
    bus::{Bus, Stream},
};

const PROBE_TIMEOUT: Duration = Duration::from_secs(4);

/// The fleet's checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FleetCheck {
    Connection,
    Name,
    Bucket,
    Observer,
    Errors,
    Gap,
    Alerts,
    State,
}

impl FleetCheck {
    fn info(self) -> CheckInfo {
        let (id, name) = match self {
            Self::Connection => ("fleet_connection", "Fleet Connection"),
            Self::Name => ("fleet_name", "Fleet Host Name"),
            Self::Bucket => ("fleet_bucket", "Fleet Bucket"),
            Self::Observer => ("fleet_observer", "Fleet Observer"),
            Self::Errors => ("fleet_errors", "Fleet Errors"),
            Self::Gap => ("fleet_errors_gap", "Fleet Error Gap"),
            Self::Alerts => ("fleet_alerts", "Fleet Alerts"),
            Self::State => ("fleet_state", "Fleet State"),
        };
        CheckInfo::new(id, name, Category::FLEET).connectivity().timeout(PROBE_TIMEOUT * 3)
    }
}

/// The latest outcome of each check, as set by the member's tasks. If this host has not joined, it
/// is empty and `fleet_connection` probes the server instead.
#[derive(Clone, Debug)]
pub(crate) struct Findings {
    pub(crate) config: Arc<FleetConfig>,
    found: Arc<Mutex<BTreeMap<FleetCheck, Outcome>>>,
}

impl Findings {
    pub(crate) fn new(config: FleetConfig) -> Self {
        Self { config: Arc::new(config), found: Arc::default() }
    }

    /// Sets a check's outcome, and returns whether it changed. A passing check is listed only if it
    /// failed before, so that its alert can close.
    pub(crate) fn set(&self, check: FleetCheck, outcome: Outcome, is_good: bool) -> bool {
        let mut found = lock(&self.found);
        if is_good && check != FleetCheck::Connection && !found.contains_key(&check) {
            return false;
        }
        found.insert(check, outcome.clone()) != Some(outcome)
    }

    pub(crate) fn clear(&self) {
        lock(&self.found).clear();
    }
}

pub(crate) fn warning(what: &str, error: &FleetError) -> Outcome {
    Outcome::warning(format!("{what}: {error}")).fix(error.fix_hint())
}

#[async_trait]
impl CheckSource for Findings {
    fn category(&self) -> Category {
        Category::FLEET
    }

    async fn checks(&self, _: &Context) -> Vec<Arc<dyn Check>> {
        let mut checks: Vec<_> = lock(&self.found).keys().copied().collect();
        if checks.first() != Some(&FleetCheck::Connection) {
            checks.insert(0, FleetCheck::Connection);
        }
        checks.into_iter().map(|check| Arc::new(Finding(check, self.clone())) as _).collect()
    }
}

struct Finding(FleetCheck, Findings);

#[async_trait]
impl Check for Finding {
    fn info(&self) -> CheckInfo {
        self.0.info()
    }

    async fn run(&self, cx: &Context) -> Result<Outcome, BoxError> {
        let Findings { config, found } = &self.1;
        if let Some(outcome) = lock(found).get(&self.0) {
            return Ok(outcome.clone());
        }
        let probe = async {
            Bus::connect(config, cx.redactor(), PROBE_TIMEOUT).await?.info(Stream::Bucket).await
        };
        Ok(match probe.await {
            Ok(_) => Outcome::ok(format!("Fleet {} can be reached", config.name)),
            Err(FleetError::Missing(_)) => Outcome::skipped(format!(
                "NATS answers, but no host has joined fleet {} yet",
                config.name
            )),
            Err(error) => warning(&format!("Cut off from fleet {}", config.name), &error),
        })
    }
}
