//! Compares two runs of the checks, such as before and after an upgrade.

use std::collections::HashMap;

use health_core::{Category, CheckResult, HealthStatus, Report, Status};
use serde::Serialize;

use crate::history::only_in;

/// The `details` keys that hold a version, each with its display name.
const VERSIONS: [(&str, &str); 3] =
    [("server_version", "server"), ("python_sdk", "mcp SDK"), ("protocol_version", "protocol")];

/// How one check differs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The kind of change.
    pub change: ChangeKind,
    /// Its status in the first run, if it was in it.
    pub before: Option<Status>,
    /// Its status in the second.
    pub after: Option<Status>,
    /// Tools that the client could use before, and no longer can.
    pub tools_lost: Vec<String>,
    /// Tools that are new.
    pub tools_gained: Vec<String>,
    /// Versions that differ.
    pub versions: Vec<VersionChange>,
    /// Its latest result.
    #[serde(flatten)]
    pub result: CheckResult,
}

/// How a check changed. The worst kind sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It has started failing, or has got worse.
    Broken,
    /// It works, with fewer tools.
    ToolsLost,
    /// The server is no longer in any config.
    Gone,
    /// It was verified before, and is skipped now.
    Unverified,
    /// It failed before, and now passes or is less severe.
    Mended,
    /// It passes, and was not there or not verified.
    New,
    /// Its versions differ, it has more tools, or it fails differently but no worse.
    Changed,
}

/// A version before and after.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct VersionChange {
    /// What the version belongs to, such as `server` or `protocol`.
    pub of: &'static str,
    /// In the first run.
    pub before: String,
    /// In the second.
    pub after: String,
}

impl Change {
    /// Every check that differs, the worst first.
    pub fn between(before: &Report, after: &Report) -> Vec<Self> {
        let key = |it: &CheckResult| (it.check_id.clone(), it.project.clone());
        let mut earlier: HashMap<_, _> = before.checks().iter().map(|it| (key(it), it)).collect();
        let present = after.checks().iter().map(|now| Self::of(earlier.remove(&key(now)), now));
        let mut changes: Vec<_> = present.flatten().collect();
        let absent = before.checks().iter().filter(|it| earlier.contains_key(&key(it)));
        changes.extend(absent.filter_map(Self::of_absent));
        changes.sort_by_key(|it| it.change);
        changes
    }

    /// The status implied by the worst regression. Healthy if there is none.
    pub fn harm(changes: &[Self]) -> HealthStatus {
        let worse = changes.iter().filter(|it| it.is_worse());
        match worse.map(|it| it.after == Some(Status::Critical)).max() {
            None => HealthStatus::Healthy,
            Some(false) => HealthStatus::Degraded,
            Some(true) => HealthStatus::Unhealthy,
        }
    }

    /// Whether this is a regression.
    pub fn is_worse(&self) -> bool {
        match self.change {
            ChangeKind::Gone => is_up(&self.result),
            other => matches!(other, ChangeKind::Broken | ChangeKind::ToolsLost),
        }
    }

    fn of(before: Option<&CheckResult>, after: &CheckResult) -> Option<Self> {
        let mut found = Self::new(ChangeKind::Changed, before, Some(after), after);
        if let Some(before) = before {
            if has_tool_list(before) && has_tool_list(after) {
                let (had, has) = (names(before, "tools"), names(after, "tools"));
                found.tools_lost = only_in(&only_in(&had, &has), &names(before, "hidden_tools"));
                found.tools_gained = only_in(&has, &had);
            }
            found.versions.extend(VERSIONS.iter().filter_map(|(key, of)| {
                let [before, after] = [before, after].map(|it| it.details.get(*key)?.as_str());
                let (before, after) = before.zip(after).filter(|(a, b)| a != b)?;
                Some(VersionChange { of, before: before.into(), after: after.into() })
            }));
        }
        let was_verified = before.is_some_and(|it| it.status != Status::Skipped);
        let (was, is) = (before.map_or(0, rank), rank(after));
        found.change = match after.status {
            Status::Skipped if was_verified => ChangeKind::Unverified,
            Status::Skipped => return None,
            _ if is > was && !is_up(after) => ChangeKind::Broken,
            // It had an issue before, but it did list its tools.
            _ if after.is_issue() && before.is_some_and(answers) && !answers(after) => {
                ChangeKind::Broken
            }
            _ if !found.tools_lost.is_empty() => ChangeKind::ToolsLost,
            _ if is > was => ChangeKind::Broken,
            _ if is < was => ChangeKind::Mended,
            _ if !was_verified => ChangeKind::New,
            _ if before.map(kind) != Some(kind(after)) => ChangeKind::Changed,
            _ if found.versions.is_empty() && found.tools_gained.is_empty() => return None,
            _ => ChangeKind::Changed,
        };
        Some(found)
    }

    /// The change for a check that is missing from the second run. Some are listed only while
    /// failing.
    fn of_absent(before: &CheckResult) -> Option<Self> {
        let is_server = before.category == Category::MCP && before.check_id.starts_with("mcp:");
        let change = match before.status {
            Status::Skipped => return None,
            _ if is_server => ChangeKind::Gone,
            Status::Ok => ChangeKind::Unverified,
            _ => ChangeKind::Mended,
        };
        Some(Self::new(change, Some(before), None, before))
    }

    fn new(
        change: ChangeKind,
        before: Option<&CheckResult>,
        after: Option<&CheckResult>,
        latest: &CheckResult,
    ) -> Self {
        Self {
            change,
            before: before.map(|it| it.status),
            after: after.map(|it| it.status),
            tools_lost: Vec::new(),
            tools_gained: Vec::new(),
            versions: Vec::new(),
            result: latest.clone(),
        }
    }
}

/// Ranks results. Among warnings, a server that is down ranks worse than one that is up.
fn rank(result: &CheckResult) -> u8 {
    match result.status {
        Status::Ok | Status::Skipped => 0,
        Status::Warning if is_up(result) => 1,
        Status::Warning => 2,
        Status::Critical => 3,
    }
}

fn is_up(result: &CheckResult) -> bool {
    result.status == Status::Ok || result.details.get("up").is_some_and(|up| up == true)
}

fn answers(result: &CheckResult) -> bool {
    result.check_id.starts_with("mcp:") && has_tool_list(result)
}

fn has_tool_list(result: &CheckResult) -> bool {
    is_up(result) || matches!(kind(result), Some("missing_tools" | "no_tools" | "call_failed"))
}

fn kind(result: &CheckResult) -> Option<&str> {
    result.details.get("kind")?.as_str()
}

fn names(result: &CheckResult, key: &str) -> Vec<String> {
    let names = result.details.get(key).and_then(|names| names.as_array()).into_iter().flatten();
    names.filter_map(|name| name.as_str().map(Into::into)).collect()
}

#[cfg(test)]
#[test]
fn a_server_that_had_a_fault_and_no_longer_starts_is_broken() {
    use health_core::{CheckInfo, Context, Environment, Outcome};
    let cx = Context::new(Environment::new("/"));
    let report = |kind| {
        let info = CheckInfo::new("mcp:file:db", "db", Category::MCP);
        Report::new(
            vec![Outcome::warning("").detail("kind", kind).into_result(&info, &cx)],
            cx.now(),
        )
    };
    let harm = |before, after| Change::harm(&Change::between(&report(before), &report(after)));
    assert_eq!(harm("call_failed", "crash"), HealthStatus::Degraded);
    assert_eq!(harm("timeout", "crash"), HealthStatus::Healthy);
}
