//! The fleet as it is shown: what `agent-health fleet --json` prints and `GET /api/fleet` serves.

use std::fmt;

use health_core::{CheckResult, HealthStatus};
use serde::Serialize;

/// A host's status. Worse sorts higher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum HostStatus {
    /// It reports no issue.
    Healthy,
    /// Its daemon was ended on purpose.
    Stopped,
    /// It reports, but has run no check yet or uses a newer report format.
    Unknown,
    /// It reports a warning.
    Degraded,
    /// It reports a critical.
    Unhealthy,
    /// Its reports have stopped.
    Silent,
}

impl HostStatus {
    /// The name used in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Healthy => "healthy",
            Self::Stopped => "stopped",
            Self::Unknown => "unknown",
            Self::Degraded => "degraded",
            Self::Unhealthy => "unhealthy",
            Self::Silent => "silent",
        }
    }
}

impl From<HealthStatus> for HostStatus {
    fn from(status: HealthStatus) -> Self {
        match status {
            HealthStatus::Healthy => Self::Healthy,
            HealthStatus::Degraded => Self::Degraded,
            HealthStatus::Unhealthy => Self::Unhealthy,
        }
    }
}

impl fmt::Display for HostStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One host, as of its last report. All text is redacted, truncated and on one line.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct HostView {
    /// Its name.
    pub host: String,
    /// Its status.
    pub status: HostStatus,
    /// How many checks it has.
    pub check_count: usize,
    /// How many of them fail.
    pub issue_count: usize,
    /// The most severe failures, without their details.
    pub issues: Vec<CheckResult>,
    /// The age of its last report, by the server's clock.
    pub seconds_since_report: u64,
    /// Two daemons report under this name.
    pub name_clash: bool,
    /// The version of agent-health that it runs.
    pub release: String,
}

/// Every host of a fleet.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FleetView {
    /// The fleet's name.
    pub fleet: String,
    /// Unhealthy with a silent or unhealthy host. Else degraded with a degraded host, a name
    /// clash, or no connection.
    pub status: HealthStatus,
    /// Whether reports are arriving. If not, each host is shown as of its last report.
    pub connected: bool,
    /// The host that sends the alerts, if one does.
    pub leader: Option<String>,
    /// How many reports were damaged, of an unknown version, or over the limit of hosts.
    pub passed_over: u64,
    /// The hosts, sorted by name.
    pub hosts: Vec<HostView>,
}

impl FleetView {
    /// Whether the two differ in nothing but the ages of reports.
    pub(crate) fn equals_ignoring_age(&self, other: &Self) -> bool {
        fn facts(host: &HostView) -> impl PartialEq {
            (&host.host, host.status, host.check_count, &host.issues, host.name_clash)
        }
        (self.connected, &self.leader) == (other.connected, &other.leader)
            && self.hosts.iter().map(facts).eq(other.hosts.iter().map(facts))
    }

    pub(crate) fn verdict(hosts: &[HostView], connected: bool) -> HealthStatus {
        match hosts.iter().map(|host| host.status).max() {
            Some(HostStatus::Unhealthy | HostStatus::Silent) => HealthStatus::Unhealthy,
            Some(HostStatus::Degraded) => HealthStatus::Degraded,
            _ if !connected || hosts.iter().any(|host| host.name_clash) => HealthStatus::Degraded,
            _ => HealthStatus::Healthy,
        }
    }
}
