//! What a client has noted outside its entries: which servers are off, and which of a project's
//! the user has approved.
//!
//! Only the user's own files can approve. A checkout cannot vouch for itself.

use std::{collections::BTreeSet, path::Path};

use health_core::support::files;
use serde_json::Value;

use super::{
    Site,
    document::{Document, Format},
    entry::{string_set, strings},
};

#[derive(Debug, Default)]
pub(super) struct Records {
    disabled: BTreeSet<String>,
    /// Turned down in a project's file, which leaves the user's server of that name on.
    rejected: BTreeSet<String>,
    /// If there is one, any other server is off.
    allowed: Option<BTreeSet<String>>,
    approved: BTreeSet<String>,
    pub(super) approves_all: bool,
    /// Folders that the client puts before `PATH`.
    pub(super) search_paths: Vec<String>,
}

impl Records {
    pub(super) fn disables(&self, name: &str, in_project_file: bool) -> bool {
        let has =
            |names: &BTreeSet<String>| names.contains(name) || names.contains(&name.to_lowercase());
        has(&self.disabled)
            || in_project_file && has(&self.rejected)
            || self.allowed.as_ref().is_some_and(|allowed| !has(allowed))
    }

    pub(super) fn approves(&self, name: &str) -> bool {
        self.approves_all || self.approved.contains(name)
    }
}

/// A file that is missing or broken records nothing.
fn side_file(path: &Path) -> Value {
    let text = files::read_text(path, 4 << 20).unwrap_or_default();
    Document::parse(&text, Format::Jsonc, &|_| true).unwrap_or_default().root
}

/// What the user's files say under `projects.<folder>` of the project that we are in.
fn project_notes<'a>(site: &Site, documents: &[&'a Document]) -> Vec<&'a Value> {
    let of = |document: &&'a Document| {
        let note = |folder: &Path| document.get(&["projects", folder.to_str()?]);
        site.folders.iter().filter_map(|folder| note(folder)).collect::<Vec<_>>()
    };
    documents.iter().flat_map(of).collect()
}

pub(super) fn claude_code(site: &Site, documents: &[&Document]) -> Records {
    let notes = project_notes(site, documents);
    let is_trusted = notes.iter().any(|note| note["hasTrustDialogAccepted"] == true);
    let users = site.locate("${CLAUDE_CONFIG_DIR:-~/.claude}/settings.json");
    let users: Vec<_> = users.iter().map(|path| side_file(path)).collect();
    let names = [".claude/settings.json", ".claude/settings.local.json"];
    let paths = site.folders.iter().flat_map(|folder| names.map(|name| folder.join(name)));
    let projects: Vec<_> = paths.map(|path| side_file(&path)).collect();

    let mut records = Records::default();
    let own = notes.into_iter().chain(&users).map(|settings| (settings, true));
    for (settings, may_approve) in own.chain(projects.iter().map(|theirs| (theirs, is_trusted))) {
        records.rejected.extend(string_set(settings.get("disabledMcpjsonServers")));
        if may_approve {
            records.disabled.extend(string_set(settings.get("disabledMcpServers")));
            records.approved.extend(string_set(settings.get("enabledMcpjsonServers")));
            records.approves_all |= settings["enableAllProjectMcpServers"] == true;
        }
    }
    records
}

pub(super) fn codex(site: &Site, documents: &[&Document]) -> Records {
    let notes = project_notes(site, documents);
    let nearest = notes.iter().find_map(|note| note.get("trust_level"));
    Records { approves_all: nearest.is_some_and(|level| level == "trusted"), ..Records::default() }
}

pub(super) fn gemini(site: &Site, documents: &[&Document]) -> Records {
    let own_file = |name| {
        let path = site.locate(&format!("${{GEMINI_CLI_HOME:-~}}/.gemini/{name}"));
        path.map(|path| side_file(&path)).unwrap_or_default()
    };
    let mut records = Records::default();

    let folders = own_file("trustedFolders.json");
    let rules = folders.as_object().into_iter().flatten().filter_map(|(folder, rule)| {
        let folder = Path::new(folder);
        let folder = if rule == "TRUST_PARENT" { folder.parent()? } else { folder };
        let trusts = rule == "TRUST_FOLDER" || rule == "TRUST_PARENT";
        site.root().starts_with(folder).then(|| (folder.components().count(), !trusts))
    });
    records.approves_all = rules.max().is_some_and(|(_, refuses)| !refuses);

    let projects = site.folders.iter().filter(|_| records.approves_all || site.trust_project);
    let projects: Vec<_> =
        projects.map(|at| side_file(&at.join(".gemini/settings.json"))).collect();
    for settings in documents.iter().map(|document| &document.root).chain(&projects) {
        records.disabled.extend(string_set(settings.pointer("/mcp/excluded")));
        let allowed = string_set(settings.pointer("/mcp/allowed"));
        if !allowed.is_empty() {
            records.allowed = Some(allowed);
        }
    }
    let switches = own_file("mcp-server-enablement.json");
    let off = switches.as_object().into_iter().flatten().filter(|(_, it)| it["enabled"] == false);
    records.disabled.extend(off.map(|(name, _)| name.clone()));
    records
}

pub(super) fn goose(_: &Site, documents: &[&Document]) -> Records {
    let paths = documents.iter().flat_map(|it| strings(it.get(&["GOOSE_SEARCH_PATHS"])));
    Records { search_paths: paths.map(Into::into).collect(), ..Records::default() }
}
