//! Explains a server that exited or never answered, from its output.

use std::{os::unix::process::ExitStatusExt, process::ExitStatus};

use health_core::{
    Diagnosis, Exit, Origin,
    support::{stderr::main_error_line, time},
};

use super::{Finding, Subject, finding, runtime};
use crate::{
    launch::Local,
    probe::{Evidence, Stage},
};

/// Path prefixes that only a shell would expand.
const HOME_PREFIXES: [&str; 3] = ["~/", "$HOME/", "${HOME}/"];
/// Causes that may be a side effect of an unset variable or an unexpanded path in the entry.
const SECONDARY_CAUSES: [&str; 4] = ["missing_file", "command_not_found", "bad_key", "missing_key"];

pub(super) fn exit_of(status: ExitStatus) -> Option<Exit> {
    status.signal().map(Exit::Signal).or(status.code().map(Exit::from_shell))
}

impl Subject<'_> {
    /// `words` must be redacted.
    pub(super) fn diagnose(&self, words: &str, exit: Option<Exit>) -> Option<Diagnosis> {
        let local = self.plan.launch.local();
        let ask = |facts: &[(&str, String)]| {
            let mut evidence =
                health_core::Evidence::new(words).origin(Origin::Server).facts(facts);
            evidence.exit = exit;
            let evidence = local.iter().fold(evidence, |it, to| it.launch(&to.program, &to.args));
            health_playbooks::diagnoser(self.cx).diagnose(&evidence)
        };
        let mut facts = vec![("entry", self.entry.clone()), ("client", self.client.into())];
        if let Some(local) = local.filter(|local| runtime::is_made_by_uv(local)) {
            let python = local.executable()?.with_file_name("python");
            facts.push(("uv_python", python.to_string_lossy().into()));
        }
        let known = ask(&facts)?;
        let Some(local) = local.filter(|it| known.kind == "runtime_too_old" && !it.is_container())
        else {
            return Some(known);
        };
        let old = runtime::node_of(local);
        let stated = known.captures.get("version").and_then(|version| runtime::major_in(version));
        let major = stated.or_else(|| runtime::major_of(old.as_ref()?));
        let newer = major.and_then(|major| runtime::node_above(major, local, self.cx.env()));
        facts.extend(old.map(|node| ("old_node", node.to_string_lossy().into())));
        facts.extend(newer.as_ref().map(|node| ("node", node.to_string_lossy().into())));
        Some(newer.iter().fold(ask(&facts)?, |it, node| it.capture("node", node.to_string_lossy())))
    }

    pub(super) fn timed_out(&self, during: &str, stderr: &str, evidence: &Evidence) -> Finding {
        let what =
            format!("Timed out {during}, with no answer in {}", time::span(self.plan.timeout));
        let is_starting = evidence.stage != Stage::Tools;
        // Quote stderr only if it shows a known cause, since it may be unrelated to the hang.
        let known = self.diagnose(stderr, Some(Exit::Hung)).filter(|_| is_starting);
        let message = match &known {
            Some(known) => format!("{what}; it said: {}", self.quote(&known.evidence)),
            None => what,
        };
        let local = self.plan.launch.local();
        let may_download = local.is_some_and(Local::downloads) && stderr.trim().is_empty();
        let command = self.command_to_paste();
        let downloading = |message| {
            let fix = format!(
                "It may be downloading for its first run. Let that finish: run {command} once"
            );
            finding("first_run_download", message, fix)
        };
        match known {
            Some(known) if known.kind == "first_run_download" => downloading(message),
            Some(known) => Finding::diagnosed("timeout", message, known),
            None if is_starting && may_download => downloading(message),
            None => {
                let look = if local.is_some() { "Run" } else { "Look at the log of" };
                let fix = format!(
                    "{look} {command} to see what it waits for. If it is only slow, raise `timeout` under [mcp]"
                );
                finding("timeout", message, fix)
            }
        }
    }

    /// `words` must be redacted.
    pub(super) fn crashed(&self, what: &str, words: &str, exit: Option<Exit>) -> Finding {
        let known = self.diagnose(words, exit);
        let may_follow = known.as_ref().is_none_or(|it| SECONDARY_CAUSES.contains(&&*it.kind));
        let known = may_follow.then(|| self.unexpanded_in(words)).flatten().or(known);
        let line = known.as_ref().map(|known| &*known.evidence).or_else(|| main_error_line(words));
        let mut message = match line {
            Some(line) => format!("{what}: {}", self.quote(line)),
            None => format!("{what}, and wrote nothing to stderr"),
        };
        let variable = known.as_ref().and_then(|known| known.captures.get("variable")).cloned();
        let unset = self.view.unset.first().filter(|_| may_follow && variable.is_none());
        if let Some(name) = unset {
            return self.lacks_variable(format!("{message} ({name} is not set)"), name);
        }
        if let Some(name) = self.view.ignored.first().filter(|_| variable.is_none()) {
            message = format!("{message} ({} ignores the entry's {name})", self.client);
        }
        match (known, variable) {
            (Some(known), Some(name)) => {
                Finding { diagnosis: Some(known), ..self.lacks_variable(message, &name) }
            }
            (Some(known), None) => Finding::diagnosed(released_kind(&known.kind), message, known),
            (None, _) if self.plan.launch.local().is_none() => {
                finding("crash", message, format!("Look at the log of {}", self.command()))
            }
            (None, _) => {
                let fix = format!(
                    "Run {} to see it fail, and fix the cause. A restart will fail the same way",
                    self.command_to_paste()
                );
                finding("crash", message, fix)
            }
        }
    }

    /// Finds a path with an unexpanded `~` or `$HOME` that the server's output complains about.
    fn unexpanded_in(&self, words: &str) -> Option<Diagnosis> {
        let local = self.plan.launch.local().filter(|local| !local.args.contains(&"-c".into()))?;
        let values = local.args.iter().chain(local.env.values());
        let paths = values.map(|value| value.split_once('=').map_or(&**value, |(_, path)| path));
        paths.filter(|path| is_unexpanded(path)).find_map(|path| {
            let complains = |line: &&str| {
                let lowered = line.to_lowercase();
                line.contains(path)
                    && ["no", "error", "invalid"].iter().any(|it| lowered.contains(it))
            };
            Some(self.unexpanded(path).evidence(words.lines().rfind(complains)?.trim()))
        })
    }

    pub(super) fn unexpanded(&self, path: &str) -> Diagnosis {
        let sign = path.split('/').next().unwrap_or(path);
        let fix = format!(
            "Write the full path in {}: {} does not expand {sign}",
            self.entry, self.client
        );
        Diagnosis::new("unexpanded_path", format!("The path {path} was taken as it is written"))
            .capture("path", path)
            .fix(health_core::Fix::manual(fix))
    }
}

pub(super) fn is_unexpanded(path: &str) -> bool {
    HOME_PREFIXES.iter().any(|sign| path.starts_with(sign))
}

/// `details.kind` has the values that it was released with. Newer kinds are in the diagnosis.
fn released_kind(kind: &str) -> &'static str {
    match kind {
        "sdk_break" => "sdk_break",
        "missing_module" => "missing_module",
        "missing_variable" => "missing_variable",
        "missing_file" | "unexpanded_path" => "missing_file",
        "command_not_found" => "command_not_found",
        _ => "crash",
    }
}
