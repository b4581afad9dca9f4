//! The TOML format that built-in and users' playbooks share.

use std::{collections::BTreeMap, io, path::PathBuf};

use serde::Deserialize;

use crate::Playbook;

/// The one check whose fault agent-health knows how to mend.
const AUTO_FIXABLE: &str = "config_permissions";

/// Why a playbook file could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PlaybookError {
    /// The file could not be read.
    #[error("cannot read {path}: {source}")]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The file is not a set of playbooks.
    #[error("{path}, line {line}: {reason}")]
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
    symptom: String,
    #[serde(default)]
    causes: Vec<String>,
    fix_steps: Vec<String>,
    auto_fixable: Option<toml::Spanned<bool>>,
}

/// A playbook, and the results that it is for.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    /// Check ids. One that ends in `*` stands for all that start so.
    pub(crate) checks: Vec<String>,
    /// Only for results whose `details.kind` is this.
    pub(crate) kind: Option<String>,
    pub(crate) playbook: Playbook,
}

pub(crate) fn parse(text: &str, path: PathBuf) -> Result<BTreeMap<String, Entry>, PlaybookError> {
    let invalid = |offset: usize, reason: &str| PlaybookError::Invalid {
        path: path.clone(),
        line: health_core::support::text::line_of(text, offset),
        reason: reason.into(),
    };
    let tables: BTreeMap<String, Table> = toml::from_str(text)
        .map_err(|error| invalid(error.span().map_or(0, |span| span.start), error.message()))?;

    let mut entries = BTreeMap::new();
    for (name, Table { checks, kind, symptom, causes, fix_steps, auto_fixable }) in tables {
        let checks = checks.unwrap_or_else(|| vec![name.clone()]);
        let can_fix = checks == [AUTO_FIXABLE];
        let auto_fixable = match auto_fixable {
            Some(claim) if *claim.get_ref() && !can_fix => {
                let reason = format!("only {AUTO_FIXABLE} can be auto_fixable");
                return Err(invalid(claim.span().start, &reason));
            }
            claim => claim.map_or(can_fix, toml::Spanned::into_inner),
        };
        let playbook = Playbook { symptom, causes, fix_steps, auto_fixable };
        entries.insert(name, Entry { checks, kind, playbook });
    }
    Ok(entries)
}
