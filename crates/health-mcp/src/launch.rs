//! How a server is reached, with every variable filled in.
//!
//! These types hold secrets, so they have no `Debug`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use health_core::{Redactor, support::text::shell_word};
use reqwest::Url;

/// Where programs are looked for when there is no `PATH`.
pub(crate) const DEFAULT_PATH: &str = "/usr/bin:/bin";
const CONTAINER_RUNNERS: [&str; 6] =
    ["docker", "docker-compose", "podman", "nerdctl", "finch", "kubectl"];
const LOGIN_BRIDGES: [&str; 4] = ["mcp-remote", "mcp-proxy", "supergateway", "@smithery/cli"];
const DOWNLOADERS: [&str; 7] = ["npx", "uvx", "bunx", "pnpx", "pipx", "dlx", "uv"];
const SCRIPT_ENDINGS: [&str; 8] = [".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".jar"];

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Launch {
    Local(Local),
    Remote(Remote),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Local {
    pub(crate) program: String,
    pub(crate) args: Vec<String>,
    /// The whole environment, not only what the entry adds.
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) cwd: PathBuf,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Remote {
    pub(crate) url: Url,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) transport: Transport,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Transport {
    Http,
    Sse,
    HttpThenSse,
}

impl Launch {
    pub(crate) fn local(&self) -> Option<&Local> {
        match self {
            Self::Local(local) => Some(local),
            Self::Remote(_) => None,
        }
    }

    pub(crate) fn transport_name(&self) -> &'static str {
        match self {
            Self::Local(_) => "stdio",
            Self::Remote(Remote { transport: Transport::Sse, .. }) => "sse",
            Self::Remote(_) => "http",
        }
    }

    /// The redacted command line or address. `redactor` must already know this launch's secrets.
    pub(crate) fn shown(&self, redactor: &Redactor) -> String {
        let whole = match self {
            Self::Local(local) => {
                let words = local.words().map(|word| shell_word(&redactor.redact(word)));
                words.collect::<Vec<_>>().join(" ")
            }
            Self::Remote(Remote { url, .. }) => {
                format!("{}{}", url.origin().ascii_serialization(), url.path())
            }
        };
        redactor.redact(&whole).into_owned()
    }
}

impl Local {
    pub(crate) fn words(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.program).chain(&self.args)
    }

    /// The program's file, found in the server's own `PATH`. Links are not followed, since a
    /// virtualenv's interpreter is one.
    pub(crate) fn executable(&self) -> Option<PathBuf> {
        if self.program.contains('/') {
            return Some(self.cwd.join(&self.program)).filter(|path| path.exists());
        }
        let path = self.env.get("PATH").map_or(DEFAULT_PATH, String::as_str);
        which::which_in(&self.program, Some(path), &self.cwd).ok()
    }

    /// The first argument that is a script, whether or not it exists.
    pub(crate) fn script(&self) -> Option<PathBuf> {
        self.args.iter().find(|arg| is_script(arg)).map(|arg| self.cwd.join(arg))
    }

    pub(crate) fn is_container(&self) -> bool {
        self.mentions(|word| CONTAINER_RUNNERS.contains(&file_name(word)))
    }

    pub(crate) fn is_login_bridge(&self) -> bool {
        self.mentions(|word| {
            // `mcp-remote@latest`, `@smithery/cli@1`
            let package = word.rsplit_once('@').filter(|(name, _)| !name.is_empty());
            let package = package.map_or(word, |(name, _)| name);
            LOGIN_BRIDGES.contains(&package) || word.split('/').any(|p| LOGIN_BRIDGES.contains(&p))
        })
    }

    /// Whether the program fetches the server when it is not cached.
    pub(crate) fn downloads(&self) -> bool {
        self.is_container() || self.mentions(|word| DOWNLOADERS.contains(&file_name(word)))
    }

    /// Looks into the script of `sh -c` too.
    fn mentions(&self, test: impl Fn(&str) -> bool) -> bool {
        self.words().flat_map(|word| word.split_whitespace()).any(test)
    }
}

pub(crate) fn is_script(word: &str) -> bool {
    !word.starts_with('-') && SCRIPT_ENDINGS.iter().any(|ending| word.ends_with(ending))
}

pub(crate) fn file_name(word: &str) -> &str {
    Path::new(word).file_name().and_then(|name| name.to_str()).unwrap_or(word)
}

/// A short digest, from which a secret in `bytes` cannot be read back.
pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    let sum = ring::digest::digest(&ring::digest::SHA256, bytes.as_ref());
    const_hex::encode(&sum.as_ref()[..8])
}
