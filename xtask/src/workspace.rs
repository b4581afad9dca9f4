//! The crates that users can depend on, as cargo describes them.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Result;
use serde::Deserialize;

use crate::shell::{cargo, read};

#[derive(Deserialize)]
pub(crate) struct Workspace {
    pub(crate) packages: Vec<Package>,
    pub(crate) target_directory: PathBuf,
}

#[derive(Deserialize)]
pub(crate) struct Package {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) description: Option<String>,
    pub(crate) license: Option<String>,
    pub(crate) keywords: Vec<String>,
    pub(crate) manifest_path: PathBuf,
    /// An empty list for a crate that is never published.
    publish: Option<Vec<String>>,
    dependencies: Vec<Dependency>,
    targets: Vec<Target>,
    features: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    kind: Option<String>,
    path: Option<String>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

impl Workspace {
    pub(crate) fn read() -> Result<Self> {
        let json = read(&mut cargo("metadata --no-deps --format-version 1"))?;
        let mut workspace: Self = serde_json::from_str(&json)?;
        workspace.packages.retain(|package| package.publish.is_none());
        Ok(workspace)
    }
}

impl Package {
    /// The workspace's crates that it needs to build.
    pub(crate) fn siblings(&self) -> impl Iterator<Item = &str> {
        let shipped = self.dependencies.iter().filter(|it| it.kind.as_deref() != Some("dev"));
        shipped.filter(|it| it.path.is_some()).map(|it| it.name.as_str())
    }

    pub(crate) fn own_features(&self) -> impl Iterator<Item = &str> {
        self.features.keys().map(String::as_str).filter(|feature| *feature != "default")
    }

    pub(crate) fn is_library(&self) -> bool {
        self.targets_of("lib").next().is_some()
    }

    pub(crate) fn examples(&self) -> impl Iterator<Item = &str> {
        self.targets_of("example")
    }

    fn targets_of(&self, kind: &'static str) -> impl Iterator<Item = &str> {
        self.targets.iter().filter(move |it| it.kind == [kind]).map(|it| it.name.as_str())
    }
}
