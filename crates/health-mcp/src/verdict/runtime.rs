//! Finds a server's interpreter and the alternatives installed, so that a fix can name the right
//! one.
//!
//! It only reads files: no other interpreter is started.

use std::path::{Path, PathBuf};

use health_core::{Environment, support::files};

use crate::launch::{DEFAULT_PATH, Local, file_name};

const MAX_FILE_BYTES: u64 = 64 << 10;
/// Where version managers keep each Node, under the home.
const MANAGED_NODES: [&str; 6] = [
    ".nvm/versions/node/*/bin/node",
    ".local/share/fnm/node-versions/*/installation/bin/node",
    "Library/Application Support/fnm/node-versions/*/installation/bin/node",
    ".volta/tools/image/node/*/bin/node",
    ".asdf/installs/nodejs/*/bin/node",
    ".local/share/mise/installs/node/*/bin/node",
];
const USUAL_FOLDERS: &str = "/opt/homebrew/bin:/usr/local/bin:/usr/bin";

/// Whether the program is in a virtualenv that uv made, which has no pip.
pub(super) fn is_made_by_uv(local: &Local) -> bool {
    let config = local.executable().and_then(|it| Some(it.ancestors().nth(2)?.join("pyvenv.cfg")));
    let config = config.and_then(|path| files::read_text(&path, MAX_FILE_BYTES).ok());
    config.is_some_and(|text| text.lines().any(|line| line.starts_with("uv =")))
}

/// The Node that runs the server: npx and scripts take the first on its `PATH`.
pub(super) fn node_of(local: &Local) -> Option<PathBuf> {
    if file_name(&local.program) == "node" {
        return local.executable();
    }
    which::which_in("node", Some(path_of(local)), &local.cwd).ok()
}

/// The newest Node on this machine, if its major version is above `major`.
pub(super) fn node_above(major: u32, local: &Local, env: &Environment) -> Option<PathBuf> {
    let home = glob::Pattern::escape(env.home().to_str()?);
    let managed = MANAGED_NODES.iter().filter_map(|it| glob::glob(&format!("{home}/{it}")).ok());
    let paths = [path_of(local), env.var("PATH").unwrap_or_default(), USUAL_FOLDERS];
    let listed = paths.into_iter().flat_map(|path| path.split(':')).map(Path::new);
    let listed = listed.filter(|folder| folder.is_absolute()).map(|folder| folder.join("node"));
    let nodes = listed.chain(managed.flatten().flatten());
    let newest = nodes.filter_map(|node| Some((major_of(&node)?, node))).max()?;
    (newest.0 > major).then_some(newest.1)
}

/// Node's major version, from its header files or else from a folder name such as `v22.1.0`.
pub(super) fn major_of(node: &Path) -> Option<u32> {
    let real = node.canonicalize().ok()?;
    let in_header = || {
        let header = real.ancestors().nth(2)?.join("include/node/node_version.h");
        let header = files::read_text(&header, MAX_FILE_BYTES).ok()?;
        header.lines().find_map(|it| it.strip_prefix("#define NODE_MAJOR_VERSION ")?.parse().ok())
    };
    in_header().or_else(|| real.iter().rev().find_map(|name| major_in(name.to_str()?)))
}

/// 22 for `v22.1.0` or `22.1.0`.
pub(super) fn major_in(version: &str) -> Option<u32> {
    version.trim_start_matches('v').split_once('.')?.0.parse().ok()
}

fn path_of(local: &Local) -> &str {
    local.env.get("PATH").map_or(DEFAULT_PATH, String::as_str)
}
