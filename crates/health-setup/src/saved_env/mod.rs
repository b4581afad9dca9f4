//! `<home>/env`: the variables that a scheduler or a client does not hand on.

mod syntax;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    io::ErrorKind::{NotADirectory, NotFound},
    path::{Path, PathBuf},
};

use health_core::{Category, Check, CheckInfo, Environment, Outcome, support::files, sync_check};

use crate::variables;

/// `setup` writes between these lines, at the end of the file, and leaves the rest to the user.
const FIRST_LINE: &str = "# Saved by `agent-health setup`. Put your own lines above this one.\n";
const LAST_LINE: &str = "# End of what `agent-health setup` saved.\n";

/// The saved variables, as they were when the file was read.
#[derive(Clone)]
pub struct SavedEnv {
    path: PathBuf,
    variables: BTreeMap<String, String>,
    fault: Option<String>,
    /// Whether `setup` has written to the file.
    is_set_up: bool,
}

impl SavedEnv {
    /// Reads the file in agent-health's own folder. It never fails, since a bad line must not stop
    /// the checks: see [`Self::fault_check`].
    pub fn in_dir(home: &Path) -> Self {
        let path = home.join("env");
        let text = files::read_text(&path, syntax::MAX_BYTES as u64);
        let is_set_up = text.as_ref().is_ok_and(|text| text.contains(FIRST_LINE.trim_end()));
        let (mut variables, fault) = match text {
            Ok(text) => syntax::parse(&text),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Default::default(),
            Err(error) => (BTreeMap::new(), Some(error.to_string())),
        };
        variables.retain(|name, value| name != "HOME" && !value.is_empty());
        Self { path, variables, fault, is_set_up }
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A saved value.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    /// `real`, with the saved value of each variable that it lacks. Its redactors know the saved
    /// secrets, those that it overrides included.
    pub fn beneath(&self, real: &Environment) -> Environment {
        let mut env = real.clone();
        for (name, value) in &self.variables {
            if own_value(real, name).is_none() {
                env = env.with_var(name, value);
            }
            if variables::may_be_secret(name, value) {
                env = env.with_secret(value);
            }
        }
        env
    }

    /// The names that have another value in `real`. `PATH` differs from shell to shell, and is left out.
    pub fn differing(&self, real: &Environment) -> Vec<&str> {
        let differs = |(name, saved): &(&String, &String)| {
            *name != "PATH" && own_value(real, name).is_some_and(|own| own != *saved)
        };
        self.variables.iter().filter(differs).map(|(name, _)| name.as_str()).collect()
    }

    /// The names that have their saved value in `env`.
    pub fn in_use(&self, env: &Environment) -> Vec<String> {
        let names = self.variables.keys();
        names.filter(|name| env.var(name) == self.get(name)).cloned().collect()
    }

    /// Those of the `needed` names that `real` has, and that were not there when `setup` last ran.
    pub fn lacking(
        &self,
        real: &Environment,
        needed: impl FnOnce() -> BTreeSet<String>,
    ) -> Vec<String> {
        let is_lacking = |name: &String| {
            variables::can_be_saved(name)
                && own_value(real, name).is_some()
                && self.get(name).is_none()
        };
        self.is_set_up.then(needed).into_iter().flatten().filter(is_lacking).collect()
    }

    pub(crate) fn fault(&self) -> Option<&str> {
        self.fault.as_deref()
    }

    /// The check `saved_variables`, if the file could not be read whole.
    pub fn fault_check(&self, env: &Environment) -> Option<impl Check + use<>> {
        let (fault, shown) = (self.fault()?, env.show(&self.path));
        let outcome = Outcome::warning(format!("Not all of {shown} is in use: {fault}"))
            .fix(format!("Correct {shown}. Each line is NAME=value, or NAME='value'"));
        let info = CheckInfo::new("saved_variables", "Saved Variables", Category::CONFIG);
        Some(sync_check(info, move |_| outcome.clone()))
    }

    /// A text that changes when any value does.
    pub(crate) fn content(&self) -> String {
        lines(&self.variables)
    }
}

impl fmt::Debug for SavedEnv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavedEnv").field("names", &self.variables.keys()).finish_non_exhaustive()
    }
}

/// A value that somebody chose. A scheduler's stock `PATH` is none, and nor is the `${NAME}` that a
/// client leaves when it cannot fill in a reference.
fn own_value<'a>(real: &'a Environment, name: &str) -> Option<&'a str> {
    let value = real.var(name)?;
    let is_unfilled = value.strip_prefix("${").and_then(|it| it.strip_suffix('}')) == Some(name);
    let is_stock = name == "PATH" && variables::is_stock_path(value);
    (!is_unfilled && !is_stock).then_some(value)
}

fn lines(variables: &BTreeMap<String, String>) -> String {
    variables.iter().map(|(name, value)| syntax::assignment(name, value)).collect()
}

/// The user's lines of a file, and the variables that `setup` has saved in it.
pub(crate) fn split(text: &str) -> (String, BTreeMap<String, String>) {
    let (mut users, mut ours, mut is_ours) = (String::new(), String::new(), false);
    for line in syntax::lines(text) {
        match line.trim_start_matches('\u{feff}').trim_end() {
            mark if mark == FIRST_LINE.trim_end() => is_ours = true,
            mark if mark == LAST_LINE.trim_end() => is_ours = false,
            _ if is_ours => ours += line,
            _ => users += line,
        }
    }
    (users, syntax::parse(&ours).0)
}

/// The reverse of [`split`]. Ours come last, where they win.
pub(crate) fn join(users: &str, ours: &BTreeMap<String, String>) -> String {
    let gap = if users.is_empty() || users.ends_with('\n') { "" } else { "\n" };
    format!("{users}{gap}{FIRST_LINE}{}{LAST_LINE}", lines(ours))
}
