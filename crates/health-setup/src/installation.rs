//! How a client or a scheduler is to start agent-health.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use health_core::{
    Category, Check, CheckInfo, Environment, Outcome, support::digest::Digest, sync_check,
};
use health_hooks::{Client, Installer};

use crate::{SetupError, program::Program};

const HOME_VARIABLE: &str = "AGENT_HEALTH_HOME";

/// The binary, the folder and the flags with which other programs start agent-health.
#[derive(Clone, Debug)]
pub struct Installation {
    pub(crate) env: Environment,
    pub(crate) home: PathBuf,
    pub(crate) state_dir: PathBuf,
    pub(crate) program: Program,
    flags: Vec<(&'static str, String)>,
}

impl Installation {
    /// For the running binary `own`. `home` is agent-health's own folder, and `flags` are those
    /// such as `--config` that every run needs.
    pub fn new(
        env: Environment,
        own: &Path,
        (home, state_dir): (&Path, PathBuf),
        flags: impl IntoIterator<Item = (&'static str, PathBuf)>,
    ) -> Result<Self, SetupError> {
        let flags = flags.into_iter().map(|(flag, path)| Ok((flag, as_text(&path)?.into())));
        Ok(Self {
            program: Program::locate(own, home, &env)?,
            flags: flags.collect::<Result<_, SetupError>>()?,
            home: home.into(),
            state_dir,
            env,
        })
    }

    /// The path that hooks and services call.
    pub fn program(&self) -> &Path {
        &self.program.path
    }

    /// Whether that path is a copy which has yet to be made, or brought up to date.
    pub fn needs_copying(&self) -> bool {
        self.program.needs_copying()
    }

    /// Makes the copy.
    pub fn copy_program(&self) -> Result<(), SetupError> {
        self.program.copy()
    }

    /// The installer of one client's hooks and tools, which get those of `variables` that are set.
    pub fn installer(
        &self,
        client: Client,
        variables: &BTreeSet<String>,
    ) -> Result<Installer, SetupError> {
        let mut installer = Installer::new(client, self.env.clone(), as_text(self.program())?);
        for (flag, path) in &self.flags {
            installer = installer.flag(flag, path);
        }
        if self.has_own_home() {
            installer = installer.home(as_text(&self.home)?);
        }
        let set = variables.iter().filter(|name| self.env.var(name).is_some());
        Ok(set.fold(installer, Installer::pass_variable).journal(&self.state_dir))
    }

    fn has_own_home(&self) -> bool {
        self.home != self.env.resolve("~/.agent-health")
    }

    /// The service's name. Each home has a service of its own.
    pub(crate) fn service_name(&self) -> String {
        let digest = Digest::EMPTY.with(self.home.as_os_str().as_encoded_bytes()).short();
        if self.has_own_home() { format!("agent-health-{digest}") } else { "agent-health".into() }
    }

    /// The program and its arguments.
    pub(crate) fn command_line<'a>(&'a self, command: &'a str) -> Result<Vec<&'a str>, SetupError> {
        let flags = self.flags.iter().flat_map(|(flag, path)| [*flag, path.as_str()]);
        Ok([as_text(self.program())?, command].into_iter().chain(flags).collect())
    }

    /// What a scheduler sets. Its own `PATH` may be any, so it gets a stock one, which gives way to
    /// the saved one.
    pub(crate) fn scheduler_variables(&self) -> Result<Vec<(&'static str, &str)>, SetupError> {
        let mut variables = vec![("HOME", as_text(self.env.home())?), ("PATH", "/usr/bin:/bin")];
        if self.has_own_home() {
            variables.push((HOME_VARIABLE, as_text(&self.home)?));
        }
        Ok(variables)
    }
}

pub(crate) fn as_text(path: &Path) -> Result<&str, SetupError> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    text.ok_or_else(|| SetupError::Unwritable(path.into()))
}

/// The check `home_folder`, if `HOME` is not UTF-8. No variable can hold such a path, so servers
/// would be started with a wrong one.
pub fn home_check(env: &Environment) -> Option<impl Check + use<>> {
    let home = env.home();
    home.to_str().is_none().then(|| {
        let message = format!(
            "HOME is not UTF-8 ({home:?}), so a server that uses it may be shown as broken when it is not"
        );
        let outcome = Outcome::warning(message)
            .fix("Make a link to your home folder with a plain name, and set HOME to that link");
        let info = CheckInfo::new("home_folder", "Home Folder", Category::CONFIG);
        sync_check(info, move |_| outcome.clone())
    })
}
