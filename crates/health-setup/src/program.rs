//! A path to the binary that will still be there when a hook or a scheduler needs it.

use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use health_core::{Environment, support::files};
use tempfile::NamedTempFile;

use crate::SetupError;

const NAME: &str = "agent-health";

/// The running binary, and where other programs are to find it.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    own: PathBuf,
    pub(crate) path: PathBuf,
    pub(crate) is_copy: bool,
}

impl Program {
    /// `own` is the running binary, and `home` agent-health's own folder.
    pub(crate) fn locate(own: &Path, home: &Path, env: &Environment) -> Result<Self, SetupError> {
        let own = own.canonicalize().map_err(SetupError::file("find", own))?;
        if !lasts(&own, env) {
            return Ok(Self { own, path: copy_in(home), is_copy: true });
        }
        // A package manager's link outlasts an upgrade. A launcher script is no such link.
        let is_link = |found: &PathBuf| {
            lasts(found, env) && found.canonicalize().is_ok_and(|target| target == own)
        };
        let path = env.which(NAME).map(|found| env.resolve(found)).filter(is_link);
        Ok(Self { path: path.unwrap_or_else(|| own.clone()), own, is_copy: false })
    }

    /// Whether the copy is missing, or is of another build.
    pub(crate) fn needs_copying(&self) -> bool {
        let same = |a: Vec<u8>| fs::read(&self.own).is_ok_and(|b| a == b);
        self.is_copy && !fs::read(&self.path).is_ok_and(same)
    }

    /// Replaces the copy atomically, since a hook may start it at any moment.
    pub(crate) fn copy(&self) -> Result<(), SetupError> {
        let folder = self.path.parent().unwrap_or(&self.path);
        let copy = || -> io::Result<()> {
            files::create_private_dir(folder)?;
            let mut draft = NamedTempFile::new_in(folder)?;
            io::copy(&mut fs::File::open(&self.own)?, draft.as_file_mut())?;
            draft.as_file().set_permissions(PermissionsExt::from_mode(0o700))?;
            draft.as_file().sync_data()?;
            // Close it first: a file that is open for writing cannot be executed.
            Ok(draft.into_temp_path().persist(&self.path)?)
        };
        copy().map_err(SetupError::file("write", &self.path))
    }

    /// A text that changes when the binary at [`Self::path`] is replaced.
    pub(crate) fn stamp(&self) -> String {
        format!("{:?}", self.path.metadata().ok().map(|it| (it.len(), it.modified().ok())))
    }
}

/// Where the copy is kept.
pub(crate) fn copy_in(home: &Path) -> PathBuf {
    home.join("bin").join(NAME)
}

/// `node_modules` goes with its project, or with its version of Node.
fn lasts(path: &Path, env: &Environment) -> bool {
    let temporary = ["/tmp", "/private/tmp", "/var/tmp", "/private/var/folders"];
    let holders = temporary.into_iter().chain(env.var("TMPDIR")).chain(env.var("XDG_CACHE_HOME"));
    !is_under_any(path, holders, env)
        && !is_in_runner_cache(path, env)
        && !is_run_by_cargo(path, env)
        && !own_parts(path, env).any(|part| [".cache", "Caches", "node_modules"].contains(&part))
}

/// The next `cargo clean` removes what `cargo run` has built.
fn is_run_by_cargo(path: &Path, env: &Environment) -> bool {
    env.var("CARGO_MANIFEST_DIR").is_some() && path.with_file_name(".cargo-lock").exists()
}

/// Whether uvx, `pipx run`, npx, `pnpm dlx` or bunx made this path for one run.
pub(crate) fn is_in_runner_cache(path: &Path, env: &Environment) -> bool {
    let parts: Vec<_> = own_parts(path, env).collect();
    let has = |names: &[&str]| parts.iter().any(|part| names.contains(part));
    let prefixes = ["archive-v", "environments-v", "bunx-", "dlx-"];
    has(&["_npx", "dlx"])
        || (has(&["pipx"]) && has(&[".cache", "Caches"]))
        || parts.iter().any(|part| prefixes.iter().any(|prefix| part.starts_with(prefix)))
        || is_under_any(path, env.var("UV_CACHE_DIR"), env)
}

/// A folder that holds the user's home lasts as long as the settings do.
fn is_under_any<'a>(
    path: &Path,
    folders: impl IntoIterator<Item = &'a str>,
    env: &Environment,
) -> bool {
    folders.into_iter().any(|folder| path.starts_with(folder) && !env.home().starts_with(folder))
}

/// The names in a path, less those that lead to the user's home.
fn own_parts<'a>(path: &'a Path, env: &Environment) -> impl Iterator<Item = &'a str> {
    path.strip_prefix(env.home()).unwrap_or(path).iter().filter_map(|part| part.to_str())
}

/// `env` without the folder that uvx puts first on `PATH` to run `own`. Its bare `python` would
/// otherwise start the user's servers, and they would fail to import their packages.
pub fn without_own_cache(env: Environment, own: impl FnOnce() -> Option<PathBuf>) -> Environment {
    let Some((first, rest)) = env.var("PATH").and_then(|path| path.split_once(':')) else {
        return env;
    };
    let is_ours = is_in_runner_cache(Path::new(first), &env)
        && Path::new(first).join(NAME).canonicalize().is_ok_and(|found| {
            own().and_then(|own| own.canonicalize().ok()).is_some_and(|own| own == found)
        });
    let rest = rest.to_owned();
    if is_ours { env.with_var("PATH", rest) } else { env }
}

#[cfg(test)]
#[test]
fn a_runners_cache_does_not_last_and_an_installed_tool_does() {
    let env = Environment::new("/home/a").with_var("UV_CACHE_DIR", "/data/uv");
    for folder in [
        "/home/a/.cache/uv/archive-v0/Xy/bin",
        "/data/uv/x/bin",
        "/home/a/.local/pipx/.cache/1f/bin",
        "/home/a/Library/Caches/pipx/1f/bin",
        "/home/a/.npm/_npx/1f/node_modules/agent-health-linux-x64/bin",
        "/home/a/.nvm/versions/node/v22/lib/node_modules/agent-health-linux-x64/bin",
        "/tmp",
    ] {
        assert!(!lasts(&Path::new(folder).join(NAME), &env), "{folder}");
    }
    for folder in [
        "/home/a/.cargo/bin",
        "/home/a/.local/share/uv/tools/agent-health/bin",
        "/home/a/.local/share/pipx/venvs/agent-health/bin",
        "/usr/local/bin",
    ] {
        assert!(lasts(&Path::new(folder).join(NAME), &env), "{folder}");
    }
}
