//! All known playbooks, and which one fits a result or an error.

use std::{
    path::Path,
    sync::{Arc, LazyLock},
};

use health_core::{CheckResult, Context, Diagnoser, Evidence, support::files};
use indexmap::IndexMap;

use crate::{
    Diagnosis, LoggedError, Playbook, PlaybookError,
    file::{self, Entry, Origin},
    matching::{self, Candidate, Match},
    wording,
};

const MAX_FILE_BYTES: u64 = 4 << 20;

/// Of two causes that match an error equally well, the first wins.
const BUILTIN_FILES: &[&str] = &[
    include_str!("../playbooks/causes/account.toml"),
    include_str!("../playbooks/causes/request.toml"),
    include_str!("../playbooks/causes/launch.toml"),
    include_str!("../playbooks/causes/network.toml"),
    include_str!("../playbooks/causes/service.toml"),
    include_str!("../playbooks/causes/machine.toml"),
    include_str!("../playbooks/setup.toml"),
    include_str!("../playbooks/providers.toml"),
    include_str!("../playbooks/errors.toml"),
    include_str!("../playbooks/own.toml"),
    include_str!("../playbooks/daemon.toml"),
    include_str!("../playbooks/alerts.toml"),
    include_str!("../playbooks/mcp.toml"),
    include_str!("../playbooks/teams.toml"),
    include_str!("../playbooks/jobs.toml"),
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

    /// Adds the playbooks in a TOML file. They take precedence over the built-in ones for the
    /// checks that they name. One with the same name as a built-in one replaces it.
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
        let own = best(self.own.values(), check_id, &[]);
        own.or_else(|| best(self.builtin_entries(), check_id, &[])).map(|entry| &entry.playbook)
    }

    /// The playbook for this kind of failure of the check, else its general one. A result can also
    /// name its playbook, as `details.playbook`.
    pub fn for_result(&self, result: &CheckResult) -> Option<&Playbook> {
        let detail = |key| result.details.get(key).and_then(|value| value.as_str());
        let by_name = |name: &str| self.own.get(name).or(BUILTIN.get(name));
        if let Some(entry) = detail("playbook").and_then(by_name) {
            return Some(&entry.playbook);
        }
        let diagnosed = result.diagnosis.as_ref().map(|diagnosis| diagnosis.kind.as_str());
        let kinds: Vec<_> = diagnosed.into_iter().chain(detail("kind")).collect();
        let own = best(self.own.values(), &result.check_id, &kinds);
        let builtin = best(self.builtin_entries(), &result.check_id, &kinds);
        let of_kind =
            builtin.filter(|entry| entry.kind.is_some() && entry.kind.as_deref() == diagnosed);
        let of_cause = diagnosed.and_then(by_name).filter(|entry| entry.error_patterns.is_some());
        own.or(of_kind).or(of_cause).or(builtin).map(|entry| &entry.playbook)
    }

    /// The likely cause of an error, if a playbook matches it. The user's playbooks are tried
    /// first.
    pub fn for_error(&self, error: LoggedError<'_>) -> Option<Diagnosis<'_>> {
        self.read_error(error, |Match { known, .. }, evidence| Diagnosis {
            kind: known.kind,
            cause: &known.error_patterns.cause,
            playbook: &known.entry.playbook,
            severity: known
                .error_patterns
                .severity
                .filter(|_| evidence.origin != health_core::Origin::Tool),
            after: known.error_patterns.after.unwrap_or(1),
            until_success: known.error_patterns.until_success,
        })
    }

    /// Like [`for_error`](Self::for_error), but fills in the cause and the fix from the error's
    /// text. A logged alert gets none: its check has judged with more than the text to go on.
    pub fn explain(&self, error: LoggedError<'_>) -> Option<health_core::Diagnosis> {
        self.read_error(Some(error).filter(|it| !it.is_alert())?, word)
    }

    /// The kinds of failure that a diagnosis can name.
    pub fn kinds(&self) -> Vec<&str> {
        self.own_causes().into_iter().chain(self.builtin_causes()).map(|it| it.kind).collect()
    }

    fn read_error<'p, T>(
        &'p self,
        error: LoggedError<'_>,
        build: impl FnOnce(Match<'p>, &Evidence<'_>) -> T,
    ) -> Option<T> {
        let texts: Vec<_> = error.texts().iter().map(|text| matching::readable(text)).collect();
        let whole = matching::readable(&format!("{}\n{}", error.message(), texts.first()?));
        let bare = Evidence::new("").origin(error.origin());
        let bare = error.exit().into_iter().fold(bare, Evidence::exit);
        let evidence = |text| with_text(bare, text);
        if let Some(found) = matching::own(&self.own_causes(), &evidence(&whole)) {
            return Some(build(found, &evidence(&whole)));
        }
        let known = self.builtin_causes();
        let mut evidences = texts.iter().map(|text| evidence(text));
        let (found, evidence) =
            evidences.find_map(|it| Some((matching::builtin(&known, &it)?, it)))?;
        Some(build(found, &evidence))
    }

    fn own_causes(&self) -> Vec<Candidate<'_>> {
        let known = self.own.iter().filter_map(|(kind, entry)| {
            Some(Candidate { kind, error_patterns: entry.error_patterns.as_ref()?, entry })
        });
        known.collect()
    }

    /// The built-in causes. A user's playbook without patterns keeps those of the one that it
    /// replaces.
    fn builtin_causes(&self) -> Vec<Candidate<'_>> {
        let known = BUILTIN.iter().filter_map(|(name, entry)| match self.own.get(name) {
            Some(own) if own.error_patterns.is_some() => None,
            own => Some(Candidate {
                kind: entry.kind.as_ref().unwrap_or(name),
                error_patterns: entry.error_patterns.as_ref()?,
                entry: own.unwrap_or(entry),
            }),
        });
        known.collect()
    }

    fn builtin_entries(&self) -> impl Iterator<Item = &Entry> {
        BUILTIN.iter().filter(|(name, _)| !self.own.contains_key(*name)).map(|(_, entry)| entry)
    }
}

impl Diagnoser for Playbooks {
    fn diagnose(&self, evidence: &Evidence<'_>) -> Option<health_core::Diagnosis> {
        let text = matching::readable(evidence.text);
        let evidence = with_text(*evidence, &text);
        let own = matching::own(&self.own_causes(), &evidence);
        let found = own.or_else(|| matching::builtin(&self.builtin_causes(), &evidence))?;
        Some(word(found, &evidence))
    }
}

fn with_text<'a>(mut evidence: Evidence<'a>, text: &'a str) -> Evidence<'a> {
    evidence.text = text;
    evidence
}

fn word(found: Match<'_>, evidence: &Evidence<'_>) -> health_core::Diagnosis {
    let is_reworded = found.known.entry.error_patterns.is_none();
    wording::diagnosis(found, evidence, is_reworded)
}

/// The diagnoser for a check to ask: its engine's, or else the built-in playbooks.
pub fn diagnoser(cx: &Context) -> &dyn Diagnoser {
    static DEFAULT: LazyLock<Playbooks> = LazyLock::new(Playbooks::builtin);
    cx.diagnoser().unwrap_or(&*DEFAULT)
}

/// The best match: first by the most specific check pattern, then by the earliest of `kinds`.
fn best<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    check_id: &str,
    kinds: &[&str],
) -> Option<&'a Entry> {
    let closeness = |pattern: &String| match pattern.strip_suffix('*') {
        Some(prefix) => check_id.starts_with(prefix).then_some(prefix.len()),
        None => (pattern == check_id).then_some(usize::MAX),
    };
    let fit = |entry: &'a Entry| {
        let rank = match &entry.kind {
            Some(kind) => kinds.len() - kinds.iter().position(|it| it == kind)?,
            None => 0,
        };
        Some(((entry.checks.iter().filter_map(closeness).max()?, rank), entry))
    };
    entries.filter_map(fit).max_by_key(|(fit, _)| *fit).map(|(_, entry)| entry)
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
