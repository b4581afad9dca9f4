//! Remembers how a server looked when it last passed, to say what has changed when it fails.

use std::{
    collections::HashSet,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use health_core::{
    Redactor,
    support::{state::StateFile, text::safe_line},
};
use serde::{Deserialize, Serialize};

use crate::{
    launch::{Launch, Local, digest},
    probe::Evidence,
    verdict::named,
};

/// Digests, versions and tool names: nothing of the entry itself.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Snapshot {
    entry: String,
    executable: Option<String>,
    script: Option<String>,
    python_sdk: Option<String>,
    version: Option<String>,
    tools: Option<Vec<String>>,
}

/// One file a server, so that processes need no lock to share the folder.
pub(crate) fn file(state_dir: &Path, config: &Path, server: &str) -> StateFile<Snapshot> {
    let name = digest(format!("{}\0{server}", config.display()));
    StateFile::new(state_dir.join("servers").join(name).with_extension("json"), 1)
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
        let has_list = evidence.fault.is_none();
        Self {
            entry: entry.into(),
            python_sdk: executable.as_deref().and_then(python_sdk),
            executable: executable.and_then(stamp),
            script: launch.local().and_then(Local::script).and_then(stamp),
            version: evidence.server_version.as_ref().filter(|it| !it.is_empty()).map(clean),
            tools: has_list.then(|| evidence.tools.names.iter().map(clean).collect()),
        }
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
            let only_in = |verb, these: &[String], others: &[String]| {
                let others: HashSet<_> = others.iter().collect();
                let names: Vec<_> =
                    these.iter().filter(|name| !others.contains(name)).cloned().collect();
                (!names.is_empty()).then(|| format!("{verb} {}", named(&names)))
            };
            let parts: Vec<_> = only_in("lost", before, now)
                .into_iter()
                .chain(only_in("gained", now, before))
                .collect();
            if !parts.is_empty() {
                changes.push(format!("its tools ({})", parts.join("; ")));
            }
        }
        (!changes.is_empty())
            .then(|| format!("Changed since it last passed: {}", changes.join(", ")))
    }
}

/// Stands for a file's content, without reading an executable of a hundred megabytes.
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
}
