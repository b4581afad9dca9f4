//! Stage 4: decides which alerts each channel gets. Recoveries go wherever the failure went.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{Alert, Reason};
use crate::{
    Severity,
    mutes::{glob_matches, validate_glob},
};

/// Which alerts a channel wants. The default is all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Route {
    min_severity: Severity,
    checks: Vec<String>,
}

/// The pattern is not a valid glob for check ids.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidPattern(String);

impl Route {
    /// Only failures that are at least this bad.
    pub fn min_severity(self, min_severity: Severity) -> Self {
        Self { min_severity, ..self }
    }

    /// Only checks whose id matches this glob. Call it again to allow more patterns.
    pub fn check(mut self, pattern: &str) -> Result<Self, InvalidPattern> {
        validate_glob(pattern).map_err(InvalidPattern)?;
        self.checks.push(pattern.into());
        Ok(self)
    }

    pub(super) fn wants(&self, alert: &Alert) -> bool {
        let matches = |pattern: &String| glob_matches(pattern, &alert.check_id);
        alert.severity >= self.min_severity
            && (self.checks.is_empty() || self.checks.iter().any(matches))
    }
}

/// The open incidents that were routed to one channel, with the severity last sent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Routed(pub(super) BTreeMap<String, Severity>);

impl Routed {
    /// Returns the `alerts` that match the route, plus any `firing` alert that the channel has not
    /// had yet, for example because the channel is new.
    pub(super) fn select(
        &mut self,
        route: &Route,
        alerts: &[Alert],
        firing: &[Alert],
    ) -> Vec<Alert> {
        let mut selected: Vec<_> = alerts.iter().filter_map(|it| self.admit(route, it)).collect();
        let open: HashSet<_> = firing.iter().map(Alert::key).collect();
        self.0.retain(|key, _| open.contains(key));
        for alert in firing {
            if !alert.is_muted && !self.0.contains_key(&alert.key()) {
                selected.extend(self.admit(route, alert));
            }
        }
        selected
    }

    fn admit(&mut self, route: &Route, alert: &Alert) -> Option<Alert> {
        if alert.reason.is_closing() {
            return Some(Alert { severity: self.0.remove(&alert.key())?, ..alert.clone() });
        }
        if !route.wants(alert) {
            return None;
        }
        if alert.reason == Reason::OneOff {
            return Some(alert.clone());
        }
        let before = self.0.insert(alert.key(), alert.severity);
        Some(Alert {
            reason: if before.is_some() { alert.reason } else { Reason::Failing },
            previous_severity: before.filter(|&before| before != alert.severity),
            ..alert.clone()
        })
    }
}
