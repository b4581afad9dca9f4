//! Turns a probe's evidence into an outcome, by comparing it with the server's policy.

mod ending;
mod failure;
mod in_client;
mod lost_tools;
mod other_copy;
mod runtime;
mod test_call;

use std::time::Duration;

use health_core::{
    Context, Diagnosis, Fix, Outcome,
    support::{text, time},
};

use self::other_copy::RUNNING;
use crate::{
    ServerPolicy, cause,
    config::{ClientView, Typo},
    probe::{Evidence, OtherCopy, Plan, Stage},
};

const MAX_QUOTE_CHARS: usize = 400;
const MAX_STDERR_CHARS: usize = 3_000;
const MAX_NAMED: usize = 10;
/// Kinds that say how a probe failed, and not why.
const SYMPTOMS: [&str; 6] = ["crash", "protocol", "flood", "http", "unreachable", "timeout"];

/// The server being evaluated, with its policy and its client's limits.
pub(crate) struct Subject<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) policy: &'a ServerPolicy,
    pub(crate) view: &'a ClientView,
    /// The name of its client.
    pub(crate) client: &'a str,
    /// The location of its entry, such as `~/.cursor/mcp.json line 4`.
    pub(crate) entry: String,
    pub(crate) cx: &'a Context,
}

pub(crate) struct Finding {
    /// For `details.kind`.
    kind: &'static str,
    pub(crate) message: String,
    fix: String,
    pub(crate) diagnosis: Option<Diagnosis>,
}

impl Finding {
    fn diagnosed(kind: &'static str, message: String, known: Diagnosis) -> Self {
        Self { kind, message, fix: known.fix_hint(), diagnosis: Some(known) }
    }

    /// Adds what the failure is about to its diagnosis.
    fn naming(mut self, what: &str, value: &str) -> Self {
        self.diagnosis = self.diagnosis.map(|known| known.capture(what, value));
        self
    }
}

pub(crate) enum Verdict {
    /// The server works, with these warnings.
    Passed(Vec<Finding>),
    Failed(Finding),
    Unverified(Finding),
}

/// A finding that the probe observed directly, without a playbook.
fn finding(kind: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Finding {
    let message = message.into();
    let diagnosis = (!SYMPTOMS.contains(&kind)).then(|| Diagnosis::new(kind, &message));
    Finding { kind, message, fix: fix.into(), diagnosis }
}

impl Subject<'_> {
    pub(crate) fn judge(&self, evidence: &Evidence) -> Verdict {
        let verdict = match &evidence.fault {
            Some(fault) => self.explain(fault, evidence),
            None => match self.lacking(evidence).or_else(|| self.failed_call(evidence)) {
                Some(lack) => Verdict::Failed(lack),
                None => Verdict::Passed(self.warnings(evidence)),
            },
        };
        self.with_running_copy(self.with_typo(verdict), evidence)
    }

    /// Mentions a misspelt key as a likely cause. It does not change the status.
    fn with_typo(&self, mut verdict: Verdict) -> Verdict {
        if let Some(Typo { written, meant }) = &self.view.slip
            && let Verdict::Failed(found) | Verdict::Unverified(found) = &mut verdict
        {
            let Finding { message, fix, .. } = found;
            *message = format!("{message} (its entry has `{written}`, and no `{meant}`)");
            *fix = format!(
                "Rename `{written}` to `{meant}` in {}. If it still fails: {fix}",
                self.entry
            );
        }
        verdict
    }

    pub(crate) fn outcome(&self, verdict: Verdict, evidence: &Evidence) -> Outcome {
        let is_running = matches!(&verdict, Verdict::Unverified(it) if it.kind == RUNNING);
        let mut outcome = match verdict {
            Verdict::Passed(warnings) => match warnings.first() {
                None => Outcome::ok(self.success_message(evidence)),
                Some(first) => {
                    let joined = |part: fn(&Finding) -> &str| {
                        warnings.iter().map(part).collect::<Vec<_>>().join(". ")
                    };
                    let outcome =
                        Outcome::warning(joined(|it| &it.message)).fix(joined(|it| &it.fix));
                    let outcome =
                        first.diagnosis.clone().into_iter().fold(outcome, Outcome::diagnosis);
                    outcome.detail("kind", first.kind).detail("up", true).drifting()
                }
            },
            Verdict::Unverified(Finding { kind, message, .. }) => {
                Outcome::skipped(message).detail("kind", kind)
            }
            Verdict::Failed(Finding { kind, message, fix, diagnosis }) => {
                // A server's own words may hold a time or a process id.
                let mut outcome =
                    self.policy.failure(message).fix(&fix).detail("kind", kind).drifting();
                if let Some(mut known) = diagnosis {
                    if known.fix_hint() != fix {
                        known.fixes = vec![Fix::manual(fix)];
                    }
                    outcome = outcome.diagnosis(known);
                }
                self.with_stderr(outcome, &evidence.stderr)
            }
        };
        outcome = match evidence.other_copy {
            // This happens only once, so alert at once.
            Some(OtherCopy::Ended { .. }) => outcome.confirmed(),
            // A running copy clears an old failure, unless that may have been a failed test call.
            Some(_) if self.plan.call.is_none() && is_running => outcome.clears_failure(),
            _ => outcome,
        };
        let hidden = evidence.tools.names.iter().filter(|tool| !self.is_tool_allowed(tool));
        let hidden: Vec<_> = hidden.cloned().collect();
        if !hidden.is_empty() {
            outcome = outcome.detail("hidden_tools", hidden);
        }
        outcome = outcome
            .detail(
                "stage",
                if evidence.called.is_some() { "tools/call" } else { evidence.stage.as_str() },
            )
            .detail("transport", self.plan.launch.transport_name())
            .detail("tools", evidence.tools.names.clone());
        for (key, text) in [
            ("protocol_version", &evidence.protocol_version),
            ("server_version", &evidence.server_version),
        ] {
            if let Some(text) = text.as_deref().filter(|text| !text.is_empty()) {
                outcome = outcome.detail(key, self.quote(text));
            }
        }
        match evidence.start {
            Some(start) => outcome.detail("start_ms", start.as_millis() as u64),
            None => outcome,
        }
    }

    fn with_stderr(&self, outcome: Outcome, stderr: &str) -> Outcome {
        let clean = self.clean(&cause::without_discover_error(stderr));
        let clean = clean.trim();
        let start = clean.char_indices().rev().nth(MAX_STDERR_CHARS).map_or(0, |(at, _)| at);
        if clean.is_empty() { outcome } else { outcome.detail("stderr", &clean[start..]) }
    }

    fn lacking(&self, evidence: &Evidence) -> Option<Finding> {
        let listed = &evidence.tools.names;
        let required = || self.policy.required_tools.iter();
        let missing: Vec<_> = required().filter(|name| !listed.contains(name)).collect();
        if !missing.is_empty() {
            let has = if listed.is_empty() { "none".into() } else { named(listed) };
            let message =
                format!("Required tools are missing: {} (it lists {has})", join(&missing));
            let fix =
                "Install the version of the server that has them, or correct `required_tools`";
            return Some(finding("missing_tools", message, fix));
        }
        let hidden: Vec<_> = required().filter(|name| !self.is_tool_allowed(name)).collect();
        if !hidden.is_empty() {
            let message =
                format!("Required tools are hidden by the entry's filter: {}", join(&hidden));
            return Some(finding(
                "missing_tools",
                message,
                format!("Allow them in {}", self.entry),
            ));
        }
        (listed.is_empty() && !evidence.needs_no_tools).then(|| {
            let flaws =
                evidence.tools.flaws.first().map(|flaw| format!(" ({flaw})")).unwrap_or_default();
            let fix = format!("Run {} and see why it registers none", self.command_to_paste());
            finding("no_tools", format!("It answers, but lists no tools{flaws}"), fix)
        })
    }

    pub(crate) fn is_tool_allowed(&self, tool: &str) -> bool {
        let matches =
            |rule: &String| rule == tool || glob::Pattern::new(rule).is_ok_and(|p| p.matches(tool));
        let ClientView { included_tools, excluded_tools, .. } = self.view;
        (included_tools.is_empty() || included_tools.iter().any(matches))
            && !excluded_tools.iter().any(matches)
    }

    fn warnings(&self, evidence: &Evidence) -> Vec<Finding> {
        let mut found = Vec::from_iter(self.unfilled());
        if let Some(noise) = &evidence.noise {
            let message = format!(
                "It writes text that is not an MCP message to stdout: {}",
                self.quote(noise)
            );
            found.push(finding("stdout_noise", message, "Make the server log to stderr"));
        }
        if !evidence.tools.flaws.is_empty() {
            let message = format!(
                "A client may refuse some of its tools: {}",
                self.quote(&evidence.tools.flaws.join("; "))
            );
            found.push(finding(
                "bad_tools",
                message,
                "Correct those tools in the server, or update it",
            ));
        }
        let limits = [
            (evidence.start, self.view.start_limit, "starts"),
            (evidence.listing, self.view.list_limit, "lists its tools"),
        ];
        for (took, limit, does) in limits {
            if let Some((_, limit)) =
                took.zip(limit).filter(|(took, limit): &(Duration, _)| took > limit)
            {
                let message = format!(
                    "It {does} slower than the {} that {} waits",
                    time::span(limit),
                    self.client
                );
                let fix = format!(
                    "Raise the timeout in {}, or install the server ahead of time",
                    self.entry
                );
                found.push(finding("slow_start", message, fix));
            }
        }
        found
    }

    fn success_message(&self, evidence: &Evidence) -> String {
        let tools = text::count(evidence.tools.names.len(), "tool");
        match (evidence.stage, &self.plan.call) {
            (Stage::Import, _) => format!("Imports, with {tools}"),
            (_, Some(call)) => format!("Up, with {tools}; the test call of {} passes", call.tool),
            _ if evidence.needs_no_tools => "Up, with only resources or prompts".into(),
            _ => format!("Up, with {tools}"),
        }
    }

    fn clean(&self, outside: &str) -> String {
        text::safe_text(outside, self.cx.redactor())
    }

    /// Redacts and shortens a server's output, to quote it in a message.
    fn quote(&self, outside: &str) -> String {
        text::safe_line(outside, MAX_QUOTE_CHARS, self.cx.redactor())
    }

    /// The command, and the names of the entry's variables. Their values may be secrets.
    fn command_to_paste(&self) -> String {
        match Vec::from_iter(self.view.own.iter().cloned()).as_slice() {
            [] => self.command(),
            names => format!("{} (with its variables {})", self.command(), named(names)),
        }
    }

    fn command(&self) -> String {
        format!(
            "`{}`",
            text::truncate(&self.plan.launch.shown(self.cx.redactor()), MAX_QUOTE_CHARS)
        )
    }
}

fn join(names: &[&String]) -> String {
    names.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(", ")
}

/// The first few of a list.
pub(crate) fn named(names: &[String]) -> String {
    match names.split_at_checked(MAX_NAMED) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}
