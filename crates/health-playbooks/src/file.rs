//! The TOML format that built-in and users' playbooks share.

use std::{collections::BTreeMap, io, path::PathBuf};

use health_core::support::text::one_line;
use indexmap::IndexMap;
use serde::Deserialize;
use toml::Spanned;

use crate::{Playbook, error_patterns::ErrorPatterns};

/// The only check that agent-health can fix without asking.
const AUTO_FIXABLE: &str = "config_permissions";

/// Why a playbook file could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PlaybookError {
    /// The file could not be read.
    #[error("cannot read {path}: {source}")]
    #[non_exhaustive]
    Read {
        /// The file.
        path: PathBuf,
        /// The underlying I/O error.
        source: io::Error,
    },
    /// The file is not a set of playbooks.
    #[error("{path}, line {line}: {reason}")]
    #[non_exhaustive]
    Invalid {
        /// The file.
        path: PathBuf,
        /// The line, counted from 1.
        line: usize,
        /// What is wrong there.
        reason: String,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    checks: Option<Vec<String>>,
    kind: Option<String>,
    symptom: Spanned<String>,
    #[serde(default)]
    causes: Vec<String>,
    fix_steps: Vec<String>,
    auto_fixable: Option<Spanned<bool>>,
    errors: Option<ErrorPatterns>,
}

/// Where a text comes from.
pub(crate) enum Origin {
    /// A test validates the built-in patterns, so they are compiled only when needed.
    BuiltIn,
    File(PathBuf),
}

/// A playbook, and the results that it is for.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    /// Check ids. A trailing `*` matches any id with that prefix.
    pub(crate) checks: Vec<String>,
    /// Only for results of this kind.
    pub(crate) kind: Option<String>,
    pub(crate) error_patterns: Option<ErrorPatterns>,
    pub(crate) playbook: Playbook,
}

/// The playbooks in the order of the text.
pub(crate) fn parse(text: &str, origin: Origin) -> Result<IndexMap<String, Entry>, PlaybookError> {
    let invalid = |offset: usize, reason: &str| PlaybookError::Invalid {
        path: match &origin {
            Origin::BuiltIn => "built-in".into(),
            Origin::File(path) => path.clone(),
        },
        line: health_core::support::text::line_of(text, offset),
        reason: reason.into(),
    };
    let tables: BTreeMap<String, Table> = toml::from_str(text)
        .map_err(|error| invalid(error.span().map_or(0, |span| span.start), error.message()))?;

    let mut tables = Vec::from_iter(tables);
    tables.sort_by_key(|(_, table)| table.symptom.span().start);

    let error_patterns = |error_patterns: ErrorPatterns| {
        let tried = error_patterns.patterns().filter(|_| matches!(origin, Origin::File(_)));
        let fault = tried.filter_map(|list| Some((list.offset, list.fault()?))).min();
        match fault {
            Some((offset, reason)) => Err(invalid(offset, &reason)),
            None => Ok(ErrorPatterns { cause: one_line(&error_patterns.cause), ..error_patterns }),
        }
    };

    let mut entries = IndexMap::new();
    for (name, Table { checks, kind, symptom, causes, fix_steps, auto_fixable, errors }) in tables {
        let checks = checks.unwrap_or_else(|| vec![name.clone()]);
        let can_fix = checks == [AUTO_FIXABLE];
        let auto_fixable = match auto_fixable {
            Some(claim) if *claim.get_ref() && !can_fix => {
                let reason = format!("only {AUTO_FIXABLE} can be auto_fixable");
                return Err(invalid(claim.span().start, &reason));
            }
            claim => claim.map_or(can_fix, Spanned::into_inner),
        };
        let playbook = Playbook { symptom: symptom.into_inner(), causes, fix_steps, auto_fixable };
        entries.insert(
            name,
            Entry {
                checks,
                kind,
                error_patterns: errors.map(error_patterns).transpose()?,
                playbook,
            },
        );
    }
    Ok(entries)
}
