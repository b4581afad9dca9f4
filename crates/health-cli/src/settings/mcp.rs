//! `[mcp]`: where servers are looked for, and what is expected of each.

use std::{collections::BTreeMap, num::NonZeroUsize, path::PathBuf};

use agent_health::{
    Environment, Severity,
    mcp::{InvalidPattern, McpServers, ProbeMode, ServerPolicy, TestCall},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::values::Span;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Mcp {
    discover: Option<bool>,
    configs: Vec<PathBuf>,
    logs: Option<Vec<PathBuf>>,
    crash_signatures: Vec<String>,
    timeout: Option<Span>,
    concurrency: Option<NonZeroUsize>,
    probe: ProbeMode,
    servers: BTreeMap<String, Server>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Server {
    severity: Severity,
    required_tools: Vec<String>,
    aliases: Vec<String>,
    headline: Option<String>,
    probe: Option<ProbeMode>,
    timeout: Option<Span>,
    call: Option<Call>,
}

#[derive(Deserialize)]
#[serde(try_from = "WrittenCall")]
struct Call(TestCall);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenCall {
    tool: String,
    #[serde(default)]
    arguments: toml::Table,
    expect: Option<String>,
}

impl TryFrom<WrittenCall> for Call {
    type Error = InvalidPattern;

    fn try_from(WrittenCall { tool, arguments, expect }: WrittenCall) -> Result<Self, Self::Error> {
        let add = |call: TestCall, (name, value)| call.argument(name, as_json(value));
        let call = arguments.into_iter().fold(TestCall::new(tool), add);
        expect.iter().try_fold(call, |call, pattern| call.expect(pattern)).map(Self)
    }
}

/// JSON has no dates, so one becomes its text.
fn as_json(value: toml::Value) -> Value {
    match value {
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(as_json).collect(),
        toml::Value::Table(fields) => {
            fields.into_iter().map(|(key, it)| (key, as_json(it))).collect()
        }
        plain => json!(plain),
    }
}

impl Mcp {
    pub(crate) fn apply(&self, mut servers: McpServers, paths: &Environment) -> McpServers {
        servers = servers.discover(self.discover.unwrap_or(true)).probe(self.probe);
        servers = self.configs.iter().map(|it| paths.resolve(it)).fold(servers, McpServers::config);
        if let Some(logs) = &self.logs {
            // A leading `~` is left for the library to expand, so that the home is not read as a
            // glob.
            let whole =
                |log: &PathBuf| if log.starts_with("~") { log.clone() } else { paths.resolve(log) };
            servers = servers.logs(logs.iter().map(|log| whole(log).display().to_string()));
        }
        if let Some(Span(timeout)) = self.timeout {
            servers = servers.timeout(timeout);
        }
        if let Some(at_once) = self.concurrency {
            servers = servers.concurrency(at_once.get());
        }
        servers = servers.crash_signatures(&self.crash_signatures);
        self.servers.iter().fold(servers, |all, (name, server)| all.server(name, server.policy()))
    }
}

impl Server {
    fn policy(&self) -> ServerPolicy {
        let mut policy = ServerPolicy::new().severity(self.severity);
        policy = policy.require_tools(&self.required_tools).aliases(&self.aliases);
        policy = self.headline.iter().fold(policy, ServerPolicy::headline);
        policy = self.probe.into_iter().fold(policy, ServerPolicy::probe);
        policy = self.call.iter().fold(policy, |policy, Call(call)| policy.call(call.clone()));
        self.timeout.into_iter().fold(policy, |policy, Span(timeout)| policy.timeout(timeout))
    }
}
