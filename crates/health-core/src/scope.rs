//! Selects which checks run.

use std::collections::BTreeSet;

use crate::{Category, CheckInfo, Context};

/// Selects the checks of a run. Each method narrows it further.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Scope {
    startup_only: bool,
    section: Option<String>,
    category: Option<Category>,
    ids: Option<BTreeSet<String>>,
    attended: bool,
    this_project: bool,
    pub(crate) observer: Option<String>,
}

impl Scope {
    /// Every check.
    pub fn all() -> Self {
        Self {
            startup_only: false,
            section: None,
            category: None,
            ids: None,
            attended: true,
            this_project: false,
            observer: None,
        }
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
    /// nobody is watching are skipped. The run also covers other recently used
    /// [`Projects`](crate::Projects).
    pub fn unattended(mut self) -> Self {
        self.attended = false;
        self
    }

    /// Limits an unattended run to the working folder's project and the checks of no project.
    pub fn this_project(mut self) -> Self {
        self.this_project = true;
        self
    }

    /// Submits this run's results under a name other than the
    /// [engine's](crate::EngineBuilder::observer).
    pub fn observer(mut self, name: impl Into<String>) -> Self {
        self.observer = Some(name.into());
        self
    }

    pub(crate) fn is_attended(&self) -> bool {
        self.attended
    }

    pub(crate) fn is_everything(&self) -> bool {
        !self.startup_only
            && self.section.is_none()
            && self.category.is_none()
            && self.ids.is_none()
    }

    /// The context for the checks of a run with this scope.
    pub(crate) fn context(&self, base: &Context) -> Context {
        let all_projects = !self.attended && !self.this_project;
        Context { attended: self.attended, all_projects, ..base.clone() }
    }

    pub(crate) fn takes_category(&self, category: &Category) -> bool {
        self.category.as_ref().is_none_or(|wanted| wanted == category)
    }

    /// Whether the scope includes this check.
    pub(crate) fn takes(&self, check: &CheckInfo) -> bool {
        let in_section =
            |name: &String| check.section.as_ref() == Some(name) || check.category.as_str() == name;
        (check.startup || !self.startup_only)
            && self.takes_category(&check.category)
            && self.section.as_ref().is_none_or(in_section)
            && self.ids.as_ref().is_none_or(|ids| ids.contains(&check.id))
    }
}
