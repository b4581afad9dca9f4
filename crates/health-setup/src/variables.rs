//! Which variables are worth saving, and which saved values are secrets.

use std::path::{Path, PathBuf};

use health_core::Environment;

use crate::program;

/// The HTTP client reads these from the process's own environment, and not from an [`Environment`].
pub const NETWORK_VARIABLES: [&str; 10] = [
    "ALL_PROXY",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "all_proxy",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

/// The scheduler sets these, or they describe one shell alone.
const NEVER_SAVED: [&str; 7] =
    ["AGENT_HEALTH_HOME", "HOME", "LOGNAME", "OLDPWD", "PWD", "SHLVL", "_"];

/// What cron, systemd and launchd make a `PATH` of.
const STOCK_FOLDERS: [&str; 9] = [
    "/bin",
    "/sbin",
    "/snap/bin",
    "/usr/bin",
    "/usr/games",
    "/usr/local/bin",
    "/usr/local/games",
    "/usr/local/sbin",
    "/usr/sbin",
];

pub(crate) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether a shell could assign to it.
pub(crate) fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_name_char)
}

pub(crate) fn can_be_saved(name: &str) -> bool {
    is_name(name) && !NEVER_SAVED.contains(&name)
}

pub(crate) fn is_stock_path(path: &str) -> bool {
    path.split(':').all(|folder| STOCK_FOLDERS.contains(&folder))
}

/// Every saved value counts as a secret, whatever its name, except those that a message has to
/// show: paths, addresses and plain words. The redactor's usual rules still apply to those.
pub(crate) fn may_be_secret(name: &str, value: &str) -> bool {
    const ADDRESSES: [&str; 6] =
        ["_BASE_URL", "_ENDPOINT", "_HOST", "_PROXY", "_proxy", "AGENT_HEALTH_URL"];
    // Base64 can start with a slash too.
    let is_path = value.starts_with(['/', '~']) && !value.contains(['+', '=']);
    let is_word = value.len() < 12 && value.bytes().all(|byte| byte.is_ascii_lowercase());
    name != "PATH" && !is_path && !is_word && !ADDRESSES.iter().any(|end| name.ends_with(end))
}

/// The folders of this shell's `PATH` that will still be there for a service, and then those of the
/// saved one that are, so that a run from a barer shell loses nothing.
pub(crate) fn lasting_path(env: &Environment, saved: Option<&str>) -> String {
    let own = env.var("PATH").unwrap_or("/usr/bin:/bin").split(':');
    let old = saved.unwrap_or_default().split(':').filter(|folder| Path::new(folder).is_dir());
    let mut folders = Vec::new();
    for folder in own.chain(old).filter_map(|folder| lasting_folder(Path::new(folder), env)) {
        let folder = folder.to_string_lossy().into_owned();
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    folders.join(":")
}

fn lasting_folder(folder: &Path, env: &Environment) -> Option<PathBuf> {
    // fnm gives each shell a link of its own, which goes when the user logs out.
    if folder.iter().any(|part| part == "fnm_multishells") {
        return folder.canonicalize().ok();
    }
    // npx adds these, for the working folder and each one above it.
    let is_npms = folder.ends_with("node-gyp-bin")
        || (folder.ends_with("node_modules/.bin") && !folder.is_dir());
    let lasts = folder.is_absolute() && !is_npms && !program::is_in_runner_cache(folder, env);
    lasts.then(|| folder.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_saved_path_has_only_folders_that_last() {
        let path = "/h/.cache/uv/archive-v0/x/bin:/h/.npm/_npx/1f/node_modules/.bin:\
                    /h/p/node_modules/.bin:/n/node-gyp-bin:.::bin:/h/.local/bin:/usr/bin:/h/.local/bin";
        let env = Environment::new("/h").with_var("PATH", path);
        assert_eq!(lasting_path(&env, Some("/gone:/bin:/usr/bin")), "/h/.local/bin:/usr/bin:/bin");
    }

    #[test]
    fn a_link_of_fnms_is_followed() {
        let sandbox = health_testkit::Sandbox::new();
        sandbox.write("v22/bin/node", "");
        sandbox.write("fnm_multishells/other", "");
        std::os::unix::fs::symlink("../v22", sandbox.path("fnm_multishells/12_34")).unwrap();
        let path = sandbox.path("fnm_multishells/12_34/bin");
        let env = Environment::new(sandbox.home()).with_var("PATH", path.to_str().unwrap());
        assert_eq!(Path::new(&lasting_path(&env, None)), sandbox.path("v22/bin"));
    }
}
