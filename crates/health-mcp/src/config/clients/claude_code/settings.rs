//! Claude Code's settings files, and the per-project state in `.claude.json`.

use std::{path::PathBuf, rc::Rc};

use serde_json::Value;

use crate::config::{
    document::Document,
    files::{Files, Owner},
    records::project_notes,
    site::Site,
    table::Table,
};

pub(super) struct Settings {
    pub(super) user: Rc<Document>,
    /// The project's settings files. Later ones take precedence.
    pub(super) projects: Vec<Rc<Document>>,
    /// The user has accepted the project's trust dialog.
    pub(super) is_trusted: bool,
}

impl Settings {
    pub(super) fn read(files: &mut Files, users: &[Table]) -> Self {
        let site = files.site;
        let is_trusted = notes(site, users).iter().any(|it| it["hasTrustDialogAccepted"] == true);
        let user = site.locate("${CLAUDE_CONFIG_DIR:-~/.claude}/settings.json");
        let user = files.json(user, Owner::User);
        let paths = [".claude/settings.json", ".claude/settings.local.json"]
            .into_iter()
            .flat_map(|name| site.folders.iter().rev().map(move |folder| folder.join(name)));
        let projects = paths.map(|path| files.json(Some(path), Owner::Project)).collect();
        Self { user, projects, is_trusted }
    }

    /// Looks the plugin up in `enabledPlugins`. An untrusted project's settings count only for
    /// plugins that the user installed for that project.
    pub(super) fn enables(&self, plugin: &str, is_projects: bool) -> Option<bool> {
        let projects = self.projects.iter().rev().filter(|_| self.is_trusted || is_projects);
        projects.chain([&self.user]).find_map(|it| it.root["enabledPlugins"][plugin].as_bool())
    }
}

/// The keys under `projects` that apply to this folder. A git worktree uses its main checkout's.
pub(super) fn project_keys(site: &Site) -> Vec<PathBuf> {
    let link = health_core::support::files::read_text(&site.root().join(".git"), 8 << 10);
    let main = link.ok().and_then(|link| {
        let own = site.root().join(link.strip_prefix("gitdir:")?.trim());
        // The main checkout must point back, or any folder could claim its approvals.
        let back = health_core::support::files::read_text(&own.join("gitdir"), 8 << 10).ok()?;
        let is_ours = own.join(back.trim()).canonicalize().ok()?
            == site.root().join(".git").canonicalize().ok()?;
        let own = own.canonicalize().ok()?;
        let worktrees = own.parent().filter(|it| is_ours && it.ends_with(".git/worktrees"))?;
        worktrees.ancestors().nth(2).map(PathBuf::from)
    });
    site.folders.iter().cloned().chain(main).collect()
}

pub(super) fn notes<'a>(site: &Site, users: &'a [Table]) -> Vec<&'a Value> {
    project_notes(&project_keys(site), users)
}
