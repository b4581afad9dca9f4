//! Environment variables, home folder and working folder, as a value that tests can replace.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

/// The variables and folders that checks see. Cheap to clone.
#[derive(Clone)]
pub struct Environment {
    vars: Arc<BTreeMap<String, String>>,
    /// Values to redact, whatever variable they came from.
    pub(crate) secrets: Arc<Vec<String>>,
    home: PathBuf,
    cwd: PathBuf,
}

impl Environment {
    /// An environment whose only variable is `HOME`, which is also its working folder.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        let home = home.into();
        let vars = BTreeMap::from([("HOME".into(), home.to_string_lossy().into_owned())]);
        Self { vars: Arc::new(vars), secrets: Arc::default(), cwd: home.clone(), home }
    }

    /// A copy of this process's environment, less any variable that is not UTF-8.
    #[expect(clippy::disallowed_methods, reason = "the one place that reads the process's own")]
    pub fn from_process() -> Self {
        let vars = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        let home = std::env::home_dir().unwrap_or_else(|| "/".into());
        let cwd = std::env::current_dir().unwrap_or_else(|_| home.clone());
        Self { vars: Arc::new(vars), secrets: Arc::default(), home, cwd }
    }

    /// Sets a variable.
    #[must_use]
    pub fn with_var(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.vars).insert(name.into(), value.into());
        self
    }

    /// Has every redactor that is made for this environment hide `value`.
    #[must_use]
    pub fn with_secret(mut self, value: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.secrets).push(value.into());
        self
    }

    /// Sets the working folder.
    #[must_use]
    pub fn with_cwd(mut self, cwd: impl Into<PathBuf>) -> Self {
        self.cwd = cwd.into();
        self
    }

    /// A variable's value. An empty one counts as unset.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.vars.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Whether a variable is set to `1`, `true`, `yes` or `on`.
    #[doc(hidden)]
    pub fn is_on(&self, name: &str) -> bool {
        let value = self.var(name).unwrap_or_default().to_lowercase();
        matches!(value.trim(), "1" | "true" | "yes" | "on")
    }

    /// Every variable, empty ones too.
    pub fn vars(&self) -> impl Iterator<Item = (&str, &str)> {
        self.vars.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The user's home folder.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The working folder.
    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// Makes a path absolute: `~` is the home, and a relative path starts at the working folder.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let whole = match path.strip_prefix("~") {
            Ok(rest) => self.home.join(rest),
            Err(_) => self.cwd.join(path),
        };
        whole.components().collect()
    }

    /// A path for a message or a pasted command: quoted for a shell, with `~` for the home.
    pub fn show(&self, path: impl AsRef<Path>) -> String {
        let quote = |path: &Path| shell_word(&path.to_string_lossy());
        match path.as_ref().strip_prefix(&self.home) {
            Ok(rest) if rest.as_os_str().is_empty() => "~".into(),
            Ok(rest) => format!("~/{}", quote(rest)),
            Err(_) => quote(path.as_ref()),
        }
    }

    /// Finds an executable as a shell would. Without `PATH`, it looks where `execvp` does.
    pub fn which(&self, program: impl AsRef<Path>) -> Option<PathBuf> {
        let program = program.as_ref();
        let program = if program.starts_with("~") { &self.resolve(program) } else { program };
        which::which_in(program, Some(self.var("PATH").unwrap_or("/usr/bin:/bin")), &self.cwd).ok()
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Values may be secrets.
        f.debug_struct("Environment")
            .field("vars", &self.vars.keys())
            .field("home", &self.home)
            .field("cwd", &self.cwd)
            .finish()
    }
}

/// One word of a command that is meant to be pasted into a shell.
pub fn shell_word(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.into(), Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_resolve_from_home_and_working_folder() {
        let env = Environment::new("/home/a").with_cwd("/srv");
        assert_eq!(env.resolve("~/x/"), Path::new("/home/a/x"));
        assert_eq!(env.resolve("./x"), Path::new("/srv/x"));
        assert_eq!(env.resolve("/etc/x"), Path::new("/etc/x"));
    }

    #[test]
    fn shown_paths_are_safe_to_paste() {
        let env = Environment::new("/home/a");
        assert_eq!(env.show("/home/a/.paw/config.json"), "~/.paw/config.json");
        assert_eq!(env.show("/home/a/my app/c"), "~/'my app/c'");
        assert_eq!(env.show("/srv/$(id)"), "'/srv/$(id)'");
    }

    #[test]
    fn debug_output_has_no_values() {
        let env = Environment::new("/home/a").with_var("KEY", "hunter2");
        assert!(!format!("{env:?}").contains("hunter2"));
    }
}
