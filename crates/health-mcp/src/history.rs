//! Remembers how a server looked when it last passed, to say what has changed when it fails,
//! and which tools it has lost.

use std::{
    collections::HashSet,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use chrono::{DateTime, Utc};
use health_core::{
    Redactor, StateError,
    support::{state::StateFile, text::safe_line},
};
use serde::{Deserialize, Serialize};

use crate::{
    config::{Scope, Server},
    launch::{Launch, Local, digest},
    probe::{Evidence, Stage},
    verdict::named,
};

/// A server's state at one probe. It holds hashes, versions and tool names, but no secrets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Snapshot {
    entry: String,
    executable: Option<String>,
    script: Option<String>,
    pub(crate) python_sdk: Option<String>,
    version: Option<String>,
    tools: Option<Vec<String>>,
}

/// Each server has its own file, so that processes need no lock to share the folder.
pub(crate) fn file(state_dir: &Path, config: &Path, server: &str) -> StateFile<Snapshot> {
    let name = digest(format!("{}\0{server}", config.display()));
    StateFile::new(state_dir.join("servers").join(name).with_extension("json"), 1)
}

/// Whether a server passes, and since when it has done so without a change.
#[derive(PartialEq, Serialize, Deserialize)]
struct Steady {
    since: Option<DateTime<Utc>>,
}

/// What is remembered of one server.
pub(crate) struct History {
    passed: StateFile<Snapshot>,
    steady: StateFile<Steady>,
}

impl History {
    pub(crate) fn of(server: &Server, state_dir: &Path) -> Self {
        // Key a plugin by id, since its path changes with its version. Add the project, since one
        // user-level file can define servers for many projects.
        let plugin = server.plugin.as_ref().map(|id| format!("{} {id}", server.client.id));
        let config = plugin.as_ref().map_or(server.file.as_path(), Path::new);
        let project = server.project.as_ref().filter(|_| server.scope != Scope::Project);
        let name =
            project.map_or(server.name.clone(), |it| format!("{}\0{}", server.name, it.display()));
        let passed = file(state_dir, config, &name);
        let steady = state_dir.join("steady").join(passed.path().file_name().unwrap_or_default());
        Self { passed, steady: StateFile::new(steady, 1) }
    }

    /// A damaged record counts as none, and the next pass replaces it.
    pub(crate) fn last_pass(&self) -> Option<Snapshot> {
        self.passed.load().ok().flatten()
    }

    pub(crate) fn save_pass(&self, snapshot: &Snapshot) {
        self.passed.save(snapshot).unwrap_or_else(warn_unsaved);
    }

    /// Stops expecting these tools or, with `None`, any.
    pub(crate) fn forget_tools(&self, which: Option<&[String]>) -> Result<(), StateError> {
        let Some(passed) = self.last_pass() else { return Ok(()) };
        let tools = passed.tools.as_ref().zip(which).map(|(all, which)| only_in(all, which));
        self.passed.save(&Snapshot { tools, ..passed })
    }

    /// When the server was last fixed or changed. `now` if it was failing until now.
    pub(crate) fn steady_since(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        Some(self.steady.load().ok()??.since.unwrap_or(now))
    }

    /// `None` for a server that fails.
    pub(crate) fn save_steady_since(&self, since: Option<DateTime<Utc>>) {
        let steady = Steady { since };
        if self.steady.load().ok().flatten().as_ref() != Some(&steady) {
            self.steady.save(&steady).unwrap_or_else(warn_unsaved);
        }
    }
}

/// The probe's verdict stands, but the next one cannot tell what has changed.
fn warn_unsaved(error: StateError) {
    tracing::warn!("an MCP server's history was not saved: {error}");
}

impl Snapshot {
    pub(crate) fn new(
        entry: &str,
        launch: &Launch,
        evidence: &Evidence,
        redactor: &Redactor,
    ) -> Self {
        let clean = |raw: &String| safe_line(raw, 128, redactor);
        let executable = launch.local().and_then(Local::executable);
        let has_list = evidence.fault.is_none() && evidence.stage != Stage::Spawn;
        Self {
            entry: entry.into(),
            python_sdk: executable.as_deref().and_then(python_sdk),
            executable: executable.and_then(stamp),
            script: launch.local().and_then(Local::script).and_then(stamp),
            version: evidence.server_version.as_ref().filter(|it| !it.is_empty()).map(clean),
            tools: has_list.then(|| evidence.tools.names.iter().map(clean).collect()),
        }
    }

    pub(crate) fn has_tools(&self) -> bool {
        self.tools.is_some()
    }

    /// The tools that `earlier` has and this has not.
    pub(crate) fn lost_since(&self, earlier: &Self) -> Vec<String> {
        let Some((before, now)) = earlier.tools.as_ref().zip(self.tools.as_ref()) else {
            return Vec::new();
        };
        only_in(before, now)
    }

    /// A copy with these tools added.
    pub(crate) fn with_tools(&self, more: Vec<String>) -> Self {
        let tools = self.tools.clone().map(|own| [own, more].concat());
        Self { tools, ..self.clone() }
    }

    /// A sentence on how this differs from the time that the server passed.
    pub(crate) fn changes_since(&self, passed: &Self) -> Option<String> {
        let mut changes = Vec::new();
        if self.entry != passed.entry {
            changes.push("its config entry".into());
        }
        let files = [
            ("executable", &passed.executable, &self.executable),
            ("script", &passed.script, &self.script),
        ];
        for (what, before, now) in files.into_iter().filter(|(_, before, now)| before != now) {
            let is_gone = before.is_some() && now.is_none();
            changes.push(format!("its {what}{}", if is_gone { " (gone)" } else { "" }));
        }
        let versions = [
            ("the mcp SDK", &passed.python_sdk, &self.python_sdk),
            ("its version", &passed.version, &self.version),
        ];
        for (what, before, now) in versions {
            if let Some((before, now)) = before.as_ref().zip(now.as_ref()).filter(|(a, b)| a != b) {
                changes.push(format!("{what} ({before} to {now})"));
            }
        }
        if let Some((before, now)) = passed.tools.as_ref().zip(self.tools.as_ref()) {
            let parts = [("lost", only_in(before, now)), ("gained", only_in(now, before))];
            let parts = parts.iter().filter(|(_, names)| !names.is_empty());
            let parts: Vec<_> =
                parts.map(|(verb, names)| format!("{verb} {}", named(names))).collect();
            if !parts.is_empty() {
                changes.push(format!("its tools ({})", parts.join("; ")));
            }
        }
        (!changes.is_empty())
            .then(|| format!("Changed since it last passed: {}", changes.join(", ")))
    }
}

pub(crate) fn only_in(these: &[String], others: &[String]) -> Vec<String> {
    let others: HashSet<_> = others.iter().collect();
    these.iter().filter(|name| !others.contains(name)).cloned().collect()
}

/// A hash of a file's path, size and time, which avoids reading a large executable.
fn stamp(path: PathBuf) -> Option<String> {
    let path = path.canonicalize().ok()?;
    let meta = path.metadata().ok()?;
    Some(digest(format!(
        "{} {} {}.{}",
        path.display(),
        meta.len(),
        meta.mtime(),
        meta.mtime_nsec()
    )))
}

/// The version of `mcp` in the virtualenv that holds this executable. An upgrade of it breaks a
/// server while the server's own files stay as they were.
fn python_sdk(executable: &Path) -> Option<String> {
    let venv = executable.parent()?.parent().filter(|venv| venv.join("pyvenv.cfg").exists())?;
    let venv = glob::Pattern::escape(venv.to_str()?);
    let record = glob::glob(&format!("{venv}/lib/*/site-packages/mcp-*.dist-info"))
        .ok()?
        .flatten()
        .next()?;
    Some(record.file_stem()?.to_str()?.strip_prefix("mcp-")?.into())
}

#[cfg(test)]
#[test]
fn what_a_release_stored_opens_whole() {
    let dir = health_testkit::stored_sample("v1/state/mcp");
    let record = file(&dir, Path::new("/home/agent/.hermes/config.yaml"), "tasks");
    let sample = record.path().to_str().unwrap();
    health_testkit::assert_opens_whole(sample, |_| record.load().unwrap());

    let steady = "v1/state/mcp/steady/5d41402abc4b2a76.json";
    health_testkit::assert_opens_whole(steady, |it| {
        StateFile::<Steady>::new(it, 1).load().unwrap()
    });
}
