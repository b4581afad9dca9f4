//! Which checks a run takes.

use std::collections::BTreeSet;

use crate::{Category, CheckInfo};

/// Selects the checks of a run. Each method narrows it further.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Scope {
    startup_only: bool,
    section: Option<String>,
    category: Option<Category>,
    ids: Option<BTreeSet<String>>,
    pub(super) attended: bool,
}

impl Scope {
    /// Every check.
    pub fn all() -> Self {
        Self { startup_only: false, section: None, category: None, ids: None, attended: true }
    }

    /// The checks that are fast and use no network.
    pub fn startup() -> Self {
        Self { startup_only: true, ..Self::all() }
    }

    /// Only checks whose section or category has this name. The built-in sections are `api_keys`
    /// and `backend`.
    pub fn section(mut self, name: impl Into<String>) -> Self {
        self.section = Some(name.into());
        self
    }

    /// Only this category. Sources of other categories are not even asked for their checks.
    pub fn category(mut self, category: Category) -> Self {
        self.category = Some(category);
        self
    }

    /// Only these checks.
    pub fn ids(mut self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.ids = Some(ids.into_iter().map(Into::into).collect());
        self
    }

    /// Marks a run that a timer or an agent started. Checks that could disturb something when
    /// nobody is watching then report themselves as skipped.
    pub fn unattended(mut self) -> Self {
        self.attended = false;
        self
    }

    pub(super) fn takes_category(&self, category: &Category) -> bool {
        self.category.as_ref().is_none_or(|wanted| wanted == category)
    }

    /// Whether a run of this scope takes the check.
    #[doc(hidden)]
    pub fn takes(&self, check: &CheckInfo) -> bool {
        let in_section =
            |name: &String| check.section.as_ref() == Some(name) || check.category.as_str() == name;
        (check.startup || !self.startup_only)
            && self.takes_category(&check.category)
            && self.section.as_ref().is_none_or(in_section)
            && self.ids.as_ref().is_none_or(|ids| ids.contains(&check.id))
    }
}
