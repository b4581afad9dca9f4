//! The variables that make a child process send its traces to a receiver of ours.

use std::ffi::OsString;

use health_core::{
    Environment,
    support::dotenv::{self, Dialect},
};

use crate::{MemberName, program};

const ENDPOINTS: [&str; 4] = [
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT",
    "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT",
];
const PROTOCOLS: [&str; 3] = [
    "OTEL_EXPORTER_OTLP_PROTOCOL",
    "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL",
    "OTEL_EXPORTER_OTLP_LOGS_PROTOCOL",
];
/// These are set unless the user has set them.
const DEFAULTS: [(&str, &str); 9] = [
    ("OTEL_TRACES_EXPORTER", "otlp"),
    ("OTEL_LOGS_EXPORTER", "otlp"),
    ("OTEL_METRICS_EXPORTER", "none"),
    ("OTEL_BSP_SCHEDULE_DELAY", "500"),
    // Each model span repeats the whole conversation, so the usual 512 can pass the body's limit.
    ("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "64"),
    // Some twenty turns fill the usual 128, and then a model span has no room for its token count.
    ("OTEL_ATTRIBUTE_COUNT_LIMIT", "100000"),
    ("OTEL_BLRP_SCHEDULE_DELAY", "500"),
    // Claude Code's name for the same delay.
    ("OTEL_LOGS_EXPORT_INTERVAL", "500"),
    // Node's other detectors call the metadata services of cloud providers.
    ("OTEL_NODE_RESOURCE_DETECTORS", "env"),
];
const PROXIES: [&str; 4] = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];

/// The user has already said where the child's telemetry goes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{variable} is set{}", if *.is_in_dotenv { " in .env" } else { "" })]
#[non_exhaustive]
pub struct ExporterConflict {
    /// The variable that says so.
    pub variable: &'static str,
    /// Whether it is in the working folder's `.env` file, and not in the environment.
    pub is_in_dotenv: bool,
}

/// What to add to `env` so that a child's OpenTelemetry SDK exports to `endpoint` as `member`.
///
/// It refuses if that would take telemetry away from a destination that the user has chosen.
pub fn exporter_variables(
    env: &Environment,
    endpoint: &str,
    member: &MemberName,
) -> Result<Vec<(&'static str, String)>, ExporterConflict> {
    if let Some(variable) = own_destination(|name| env.var(name)) {
        return Err(ExporterConflict { variable, is_in_dotenv: false });
    }
    // A program that loads this file keeps the variables that it already has, so ours would win.
    let file = dotenv::read(&env.resolve(".env"), Dialect::Shell, env).unwrap_or_default();
    if let Some(variable) = own_destination(|name| file.get(name).map(String::as_str)) {
        return Err(ExporterConflict { variable, is_in_dotenv: true });
    }

    let mut variables = vec![(ENDPOINTS[0], endpoint.to_owned())];
    variables.extend(PROTOCOLS.map(|name| (name, "http/protobuf".to_owned())));
    let defaults = DEFAULTS.into_iter().chain([("OTEL_SERVICE_NAME", &*member.id)]);
    let unset = defaults.filter(|(name, _)| env.var(name).is_none());
    variables.extend(unset.map(|(name, value)| (name, value.to_owned())));
    // Python's exporter would send even this address, and so every prompt, to the proxy.
    if PROXIES.iter().any(|name| env.var(name).is_some()) {
        let exempt = match env.var("no_proxy").or_else(|| env.var("NO_PROXY")) {
            Some("*") => "*".to_owned(),
            Some(others) => format!("{others},127.0.0.1"),
            None => "127.0.0.1".to_owned(),
        };
        variables.extend(["no_proxy", "NO_PROXY"].map(|name| (name, exempt.clone())));
    }
    Ok(variables)
}

impl MemberName {
    /// The name that `env` gives to a child's traces. Failing that, the member is named after the
    /// script or program in `command`.
    pub fn of_child(env: &Environment, command: &[OsString]) -> Self {
        let attributes = env.var("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default();
        let attribute = |key: &str| {
            let mut pairs = attributes.split(',').filter_map(|pair| pair.split_once('='));
            pairs.rfind(|(name, _)| name.trim() == key).map(|(_, value)| value)
        };
        let program = program::name(command);
        let id = env.var("OTEL_SERVICE_NAME").or(attribute("service.name")).unwrap_or(&program);
        Self::new(attribute("service.namespace").unwrap_or_default(), id)
    }
}

fn own_destination<'a>(var: impl Fn(&str) -> Option<&'a str>) -> Option<&'static str> {
    let has_endpoint = |name: &&str| var(name).is_some_and(|value| !value.is_empty());
    let has_other_exporter = |name: &&str| var(name).is_some_and(|value| !value.contains("otlp"));
    let exporter = || Some("OTEL_TRACES_EXPORTER").filter(has_other_exporter);
    ENDPOINTS.into_iter().find(has_endpoint).or_else(exporter)
}
