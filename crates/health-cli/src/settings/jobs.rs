//! `[[jobs]]`: scheduled jobs that are expected, whether or not they have ever run.

use std::collections::BTreeMap;

use agent_health::{
    Severity,
    monitor::jobs::{Plan, validate_name},
};
use serde::{Deserialize, Deserializer, de};

use super::values::{Span, validated};

/// The plans, by job name.
#[derive(Default)]
pub(super) struct Declared(pub(super) BTreeMap<String, Plan>);

struct Entry(String, Plan);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    name: String,
    every: Option<Span>,
    cron: Option<String>,
    timezone: Option<String>,
    grace: Option<Span>,
    timeout: Option<Span>,
    severity: Option<Severity>,
}

impl TryFrom<Keys> for Entry {
    type Error = anyhow::Error;

    fn try_from(keys: Keys) -> anyhow::Result<Self> {
        validate_name(&keys.name)?;
        let plan = match (keys.every, &keys.cron, keys.timezone.as_deref()) {
            (Some(_), Some(_), _) => anyhow::bail!("give `every` or `cron`, not both"),
            (_, None, Some(_)) => anyhow::bail!("`timezone` goes with `cron`"),
            (Some(Span(period)), None, _) => Plan::new().every(period),
            (None, Some(cron), zone) => Plan::new().cron(cron, zone)?,
            (None, None, _) => Plan::new(),
        };
        let plan = keys.grace.iter().fold(plan, |plan, span| plan.grace(span.0));
        let plan = keys.timeout.iter().fold(plan, |plan, span| plan.timeout(span.0));
        Ok(Self(keys.name, keys.severity.into_iter().fold(plan, Plan::severity)))
    }
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        validated::<Keys, _, _>(from)
    }
}

impl<'de> Deserialize<'de> for Declared {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut plans = BTreeMap::new();
        for Entry(name, plan) in Vec::deserialize(from)? {
            if plans.insert(name.clone(), plan).is_some() {
                return Err(de::Error::custom(format!("two jobs have the name `{name}`")));
            }
        }
        Ok(Self(plans))
    }
}
