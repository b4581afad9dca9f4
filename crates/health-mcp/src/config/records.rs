//! What a client has noted outside its entries: which servers are off, and which of a project's
//! the user has approved.
//!
//! Only the user's own files can approve. A checkout cannot vouch for itself.

use std::{collections::BTreeSet, path::Path};

use serde_json::Value;

use super::{
    Site,
    document::Document,
    dotenv::Dialect,
    entry::{Variables, scalar, string_set, strings},
    side_files::SideFiles,
};
use crate::secrets;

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
    /// Variables that the client loads for itself. The process's come first.
    pub(super) variables: Variables,
    /// Variables from its settings, which come before the process's.
    pub(super) overrides: Variables,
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

/// The variables that a table of settings holds.
fn variables_in(site: &Site, table: &Value) -> Variables {
    let fields = table.as_object().into_iter().flatten();
    let variables = fields.filter_map(|(name, value)| Some((name.clone(), scalar(value)?)));
    variables.inspect(|(name, value)| secrets::learn(name, value, site.redactor)).collect()
}

/// What the user's files say under `projects.<folder>` of the project that we are in.
fn project_notes<'a>(site: &Site, documents: &[&'a Document]) -> Vec<&'a Value> {
    let of = |document: &&'a Document| {
        let note = |folder: &Path| document.get(&["projects", folder.to_str()?]);
        site.folders.iter().filter_map(|folder| note(folder)).collect::<Vec<_>>()
    };
    documents.iter().flat_map(of).collect()
}

pub(super) fn claude_code(side: &mut SideFiles, documents: &[&Document]) -> Records {
    let site = side.site;
    let notes = project_notes(site, documents);
    let is_trusted = notes.iter().any(|note| note["hasTrustDialogAccepted"] == true);
    let users = side.json(site.locate("${CLAUDE_CONFIG_DIR:-~/.claude}/settings.json"));
    let names = [".claude/settings.json", ".claude/settings.local.json"];
    let paths = site.folders.iter().flat_map(|folder| names.map(|name| folder.join(name)));
    let projects: Vec<_> = paths.map(|path| side.json(Some(path))).collect();

    let mut records = Records::default();
    let own = notes.into_iter().chain([&users]).map(|settings| (settings, true));
    for (settings, may_approve) in own.chain(projects.iter().map(|theirs| (theirs, is_trusted))) {
        records.rejected.extend(string_set(settings.get("disabledMcpjsonServers")));
        if may_approve {
            records.disabled.extend(string_set(settings.get("disabledMcpServers")));
            records.approved.extend(string_set(settings.get("enabledMcpjsonServers")));
            records.approves_all |= settings["enableAllProjectMcpServers"] == true;
            records.overrides.extend(variables_in(site, &settings["env"]));
        }
    }
    records
}

pub(super) fn codex(side: &mut SideFiles, documents: &[&Document]) -> Records {
    let site = side.site;
    let notes = project_notes(site, documents);
    let nearest = notes.iter().find_map(|note| note.get("trust_level"));
    Records {
        approves_all: nearest.is_some_and(|level| level == "trusted"),
        overrides: side.dotenv(site.locate("${CODEX_HOME:-~/.codex}/.env"), Dialect::Shell),
        ..Records::default()
    }
}

pub(super) fn copilot(side: &mut SideFiles, _: &[&Document]) -> Records {
    let settings = side.json(side.site.locate("${COPILOT_HOME:-~/.copilot}/settings.json"));
    Records { disabled: string_set(settings.get("disabledMcpServers")), ..Records::default() }
}

/// Its `.env` comes before the `env` of its config.
pub(super) fn openclaw(side: &mut SideFiles, documents: &[&Document]) -> Records {
    let site = side.site;
    let mut variables = Variables::new();
    if let Some(env) = documents.first().and_then(|document| document.get(&["env"])) {
        variables.extend([env, &env["vars"]].into_iter().flat_map(|it| variables_in(site, it)));
    }
    let file = site.locate("${OPENCLAW_STATE_DIR:-~/.openclaw}/.env");
    variables.extend(side.dotenv(file, Dialect::Node));
    Records { variables, ..Records::default() }
}

pub(super) fn gemini(side: &mut SideFiles, documents: &[&Document]) -> Records {
    let site = side.site;
    let own_path = |name| site.locate(&format!("${{GEMINI_CLI_HOME:-~}}/{name}"));
    let mut records = Records::default();

    let moved = site.locate("${GEMINI_CLI_TRUSTED_FOLDERS_PATH:-}");
    let rules = side.json(moved.or_else(|| own_path(".gemini/trustedFolders.json")));
    records.approves_all = site.folders.iter().all(|folder| gemini_trusts(&rules, folder));
    let trusted = || site.folders.iter().filter(|_| records.approves_all || site.trust_project);

    // Only the nearest file is loaded.
    let names = [".gemini/.env", ".env"];
    let paths = trusted().flat_map(|folder| names.map(|name| folder.join(name)));
    let paths = paths.chain(names.into_iter().filter_map(own_path));
    records.variables = side.dotenv(paths, Dialect::Node);

    let projects: Vec<_> =
        trusted().map(|at| side.json(Some(at.join(".gemini/settings.json")))).collect();
    for settings in documents.iter().map(|document| &document.root).chain(&projects) {
        let names = |at| strings(settings.pointer(at)).map(str::to_lowercase);
        records.disabled.extend(names("/mcp/excluded"));
        let allowed: BTreeSet<_> = names("/mcp/allowed").collect();
        if !allowed.is_empty() {
            // A server must be on every list.
            records.allowed = Some(records.allowed.map_or(allowed.clone(), |it| &it & &allowed));
        }
    }
    let switches = side.json(own_path(".gemini/mcp-server-enablement.json"));
    let off = switches.as_object().into_iter().flatten().filter(|(_, it)| it["enabled"] == false);
    records.disabled.extend(off.map(|(name, _)| name.clone()));
    records
}

/// The longest rule that covers the folder decides.
fn gemini_trusts(rules: &Value, folder: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = real(folder);
    let covering = rules.as_object().into_iter().flatten().filter_map(|(written, rule)| {
        let path = Path::new(written);
        let path = if rule == "TRUST_PARENT" { path.parent()? } else { path };
        let trusts = rule == "TRUST_FOLDER" || rule == "TRUST_PARENT";
        (path.is_absolute() && folder.starts_with(real(path))).then_some((written.len(), !trusts))
    });
    covering.max().is_some_and(|(_, refuses)| !refuses)
}

pub(super) fn goose(_: &mut SideFiles, documents: &[&Document]) -> Records {
    let paths = documents.iter().flat_map(|it| strings(it.get(&["GOOSE_SEARCH_PATHS"])));
    Records { search_paths: paths.map(Into::into).collect(), ..Records::default() }
}
