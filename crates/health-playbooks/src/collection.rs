//! All known playbooks, and which one fits a result or an error.

use std::{
    path::Path,
    sync::{Arc, LazyLock},
};

use health_core::{
    CheckResult, Context, Diagnoser, Evidence, Fix, Origin as Writer, support::files,
};
use indexmap::IndexMap;

use crate::{
    Diagnosis, LoggedError, Playbook, PlaybookError,
    file::{self, Entry, Origin},
    signs::Signs,
};

const MAX_FILE_BYTES: u64 = 4 << 20;

const BUILTIN_FILES: &[&str] = &[
    include_str!("../playbooks/setup.toml"),
    include_str!("../playbooks/providers.toml"),
    include_str!("../playbooks/errors.toml"),
    include_str!("../playbooks/own.toml"),
    include_str!("../playbooks/daemon.toml"),
    include_str!("../playbooks/alerts.toml"),
    include_str!("../playbooks/mcp.toml"),
    include_str!("../playbooks/teams.toml"),
    include_str!("../playbooks/fleet.toml"),
];

/// Parsed at first use, which most short-lived commands never reach. A test keeps them valid.
static BUILTIN: LazyLock<IndexMap<String, Entry>> = LazyLock::new(|| {
    BUILTIN_FILES.iter().flat_map(|text| file::parse(text, Origin::BuiltIn)).flatten().collect()
});

/// The built-in playbooks, and a user's own on top of them. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Playbooks {
    own: Arc<IndexMap<String, Entry>>,
}

impl Playbooks {
    /// The built-in playbooks alone.
    pub fn builtin() -> Self {
        Self::default()
    }

    /// Adds the playbooks in a TOML file. For the checks that they name, they win over the
    /// built-in ones; one with the name of a built-in one replaces it.
    pub fn with_file(mut self, path: impl AsRef<Path>) -> Result<Self, PlaybookError> {
        let path = path.as_ref().to_owned();
        match files::read_text(&path, MAX_FILE_BYTES) {
            Ok(text) => {
                Arc::make_mut(&mut self.own).extend(file::parse(&text, Origin::File(path))?)
            }
            Err(source) => return Err(PlaybookError::Read { path, source }),
        }
        Ok(self)
    }

    /// The general playbook of a check.
    pub fn for_check(&self, check_id: &str) -> Option<&Playbook> {
        self.find(check_id, None)
    }

    /// The playbook for this kind of failure of the check, else its general one. A result can also
    /// name its playbook, as `details.playbook`.
    pub fn for_result(&self, result: &CheckResult) -> Option<&Playbook> {
        let detail = |key| result.details.get(key).and_then(|value| value.as_str());
        let named = detail("playbook").and_then(|name| self.own.get(name).or(BUILTIN.get(name)));
        named.map(|entry| &entry.playbook).or_else(|| self.find(&result.check_id, detail("kind")))
    }

    /// The likely cause of an error, if a playbook knows it. One's own playbooks are asked first.
    pub fn for_error(&self, error: LoggedError<'_>) -> Option<Diagnosis<'_>> {
        let text = error.text();
        let from_provider = error.is_from_model_call(&text);
        // A playbook that only rewords a built-in one keeps that one's patterns.
        let own =
            self.own.iter().filter_map(|(name, entry)| Some((name, entry.signs.as_ref()?, entry)));
        let builtin = BUILTIN.iter().filter_map(|(name, entry)| match self.own.get(name) {
            Some(own) if own.signs.is_some() => None,
            own => Some((name, entry.signs.as_ref()?, own.unwrap_or(entry))),
        });
        // An exact phrase outweighs a status, which providers use for several things.
        let first = |known: Vec<(_, _, _)>| {
            let find = |fits: &dyn Fn(&Signs) -> bool| {
                known.iter().copied().find(|&(_, signs, _)| fits(signs))
            };
            find(&|signs| signs.anywhere.is_match(&text))
                .or_else(|| find(&|signs| from_provider && signs.from_provider.is_match(&text)))
        };
        let (kind, signs, entry) = first(own.collect()).or_else(|| first(builtin.collect()))?;
        Some(Diagnosis {
            kind,
            cause: &signs.cause,
            playbook: &entry.playbook,
            severity: signs.severity.filter(|_| !error.is_from_tool()),
            after: signs.after,
        })
    }

    fn find(&self, check_id: &str, kind: Option<&str>) -> Option<&Playbook> {
        let builtin = BUILTIN.iter().filter(|(name, _)| !self.own.contains_key(*name));
        best(self.own.values(), check_id, kind)
            .or_else(|| best(builtin.map(|(_, entry)| entry), check_id, kind))
    }
}

impl Diagnoser for Playbooks {
    fn diagnose(&self, evidence: &Evidence<'_>) -> Option<health_core::Diagnosis> {
        let source = match evidence.origin {
            Writer::Provider => "provider",
            Writer::Tool => "tool",
            _ => "",
        };
        let known = self.for_error(LoggedError::new(evidence.text).source(source))?;
        let diagnosis = health_core::Diagnosis::new(known.kind, known.cause);
        Some(
            known.playbook.fix_steps.iter().map(Fix::manual).fold(diagnosis, |it, fix| it.fix(fix)),
        )
    }
}

/// The diagnoser for a check to ask: its engine's, or else the built-in playbooks.
pub fn diagnoser(cx: &Context) -> &dyn Diagnoser {
    static DEFAULT: LazyLock<Playbooks> = LazyLock::new(Playbooks::builtin);
    cx.diagnoser().unwrap_or(&*DEFAULT)
}

/// The closest fit: first by how much of the id is spelt out, then by kind.
fn best<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    check_id: &str,
    kind: Option<&str>,
) -> Option<&'a Playbook> {
    let closeness = |pattern: &String| match pattern.strip_suffix('*') {
        Some(prefix) => check_id.starts_with(prefix).then_some(prefix.len()),
        None => (pattern == check_id).then_some(usize::MAX),
    };
    entries
        .filter(|entry| entry.kind.is_none() || entry.kind.as_deref() == kind)
        .filter_map(|entry| Some((entry.checks.iter().filter_map(closeness).max()?, entry)))
        .max_by_key(|(closeness, entry)| (*closeness, entry.kind.is_some()))
        .map(|(_, entry)| &entry.playbook)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn builtin_files_parse_and_are_complete() {
        let parsed =
            BUILTIN_FILES.iter().map(|text| file::parse(text, Origin::File("x".into())).unwrap());
        assert_eq!(
            parsed.map(|entries| entries.len()).sum::<usize>(),
            BUILTIN.len(),
            "a name repeats"
        );
        for (name, Entry { playbook, .. }) in BUILTIN.iter() {
            assert!(!playbook.symptom.is_empty(), "{name} has no symptom");
            assert!(!playbook.causes.is_empty(), "{name} has no causes");
            assert!(!playbook.fix_steps.is_empty(), "{name} has no steps");
            assert_eq!(playbook.auto_fixable, name == "config_permissions");
        }
    }
}
