//! Evaluates the answer to the test call.

use health_core::support::{process::describe_exit, stderr::main_error_line, time};

use super::{Finding, Subject};
use crate::{
    TestCall, cause,
    probe::{Called, Evidence, Fault},
};

impl Subject<'_> {
    pub(super) fn failed_call(&self, evidence: &Evidence) -> Option<Finding> {
        let TestCall { call, expect } = self.policy.call.as_ref()?;
        let stderr = || self.clean(&cause::without_discover_error(&evidence.stderr));
        let (what, words) = match evidence.called.as_ref()? {
            Ok(Called { is_error: true, text, .. }) => ("failed".into(), self.clean(text)),
            Ok(Called { text, structured, .. }) => {
                let answers = || std::iter::once(text).chain(structured);
                let expect =
                    expect.as_ref().filter(|it| !answers().any(|text| it.is_match(text)))?;
                let answer = answers().find(|it| !it.is_empty()).map_or("nothing", String::as_str);
                (format!("has no match of `{expect}` in its answer"), self.clean(answer))
            }
            Err(Fault::Refused(error)) => {
                (format!("got error {}", error.code), self.clean(&error.message))
            }
            Err(Fault::Timeout) => {
                (format!("got no answer in {}", time::span(self.plan.timeout)), String::new())
            }
            Err(Fault::Ended(status)) => {
                let how = status.map_or_else(|| "closed its stdout".into(), describe_exit);
                (format!("got no answer, as the server {how}"), stderr())
            }
            Err(Fault::Status { status, said, .. }) => {
                (format!("got HTTP {status}"), self.clean(said))
            }
            Err(Fault::Network(why)) => ("failed".into(), self.clean(&why.to_string())),
            Err(Fault::Flood(what) | Fault::Protocol(what)) => {
                (format!("failed: it {}", self.quote(what)), String::new())
            }
            Err(Fault::NoProgram | Fault::NoFolder | Fault::CannotStart(_)) => return None,
        };
        let known = self.diagnose(&words, None);
        let line = known.as_ref().map(|it| it.evidence.as_str()).filter(|it| !it.is_empty());
        let line = line.or(words.contains('\n').then(|| main_error_line(&words)).flatten());
        let said = Some(line.unwrap_or(&words)).filter(|said| !said.trim().is_empty());
        let said = said.map(|said| format!(": {}", self.quote(said))).unwrap_or_default();
        let message = format!("It is up, but the test call of {} {what}{said}", call.tool);
        let fix = if evidence.tools.names.contains(&call.tool) {
            "Check what the tool depends on, such as its database or its key, and the `call` in the settings"
        } else {
            "It lists no such tool. Install the version that has it, or correct the `call` in the settings"
        };
        Some(match known {
            Some(known) => Finding::diagnosed("call_failed", message, known),
            None => Finding { kind: "call_failed", message, fix: fix.into(), diagnosis: None },
        })
    }
}
