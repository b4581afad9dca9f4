//! The folder that we assume a client is started in, and the project that contains it.

use std::path::{Path, PathBuf};

use health_core::{Environment, Redactor};

use super::expand::{Reference, Syntax, expand};

#[derive(Clone)]
pub(super) struct Site<'a> {
    pub(super) env: Environment,
    pub(super) redactor: &'a Redactor,
    /// The working folder, and those above it as far as the top of its repository.
    pub(super) folders: Vec<PathBuf>,
    pub(super) trust_project: bool,
    /// The client's profile, unless it is the default one.
    pub(super) profile: Option<String>,
}

impl<'a> Site<'a> {
    pub(super) fn new(env: Environment, redactor: &'a Redactor, trust_project: bool) -> Self {
        // A dotfiles repository in the home folder does not make everything below it one project.
        let mut below_home = env.cwd().ancestors().take_while(|folder| *folder != env.home());
        let top = below_home.position(|folder| folder.join(".git").exists()).unwrap_or(0);
        let folders = env.cwd().ancestors().take(top + 1).map(Into::into).collect();
        Self { env, redactor, folders, trust_project, profile: None }
    }

    /// The same settings in another folder, where `--trust-project` does not apply.
    pub(super) fn moved_to(&self, folder: &Path) -> Self {
        let env = self.env.clone().with_cwd(self.env.resolve(folder));
        Self { profile: self.profile.clone(), ..Self::new(env, self.redactor, false) }
    }

    /// The top folder of the project.
    pub(super) fn root(&self) -> &Path {
        self.folders.last().map_or(self.env.cwd(), PathBuf::as_path)
    }

    pub(super) fn locate(&self, template: &str) -> Option<PathBuf> {
        locate(&self.env, template)
    }
}

/// Expands `${VAR:-default}` and `~`. `None` if the template has `${VAR:-}` and VAR is not set.
pub(crate) fn locate(env: &Environment, template: &str) -> Option<PathBuf> {
    let mut is_whole = true;
    let path = expand(template, &[Syntax::Fallback], |found| {
        let Reference::Variable { name, default } = found else { return None };
        let value = env.var(name).or(default)?;
        is_whole &= !value.is_empty();
        Some(value.into())
    });
    is_whole.then(|| env.resolve(path))
}
