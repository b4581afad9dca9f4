//! Shows the edit that would fix a client's config. Only `agent-health fix` applies one.

use std::collections::HashMap;

use axum::{Json, extract::State, http::StatusCode};
use health_core::{
    CheckResult, Report,
    support::{lock, text::shell_word},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::input::{Path, Query};
use crate::{Daemon, refusal::Refusal};

/// By key, the `fix` command of each issue that has an edit to try. It blocks.
pub(super) fn fix_commands(daemon: &Daemon, report: &Report) -> HashMap<String, String> {
    let Some(finder) = daemon.parts().edit_finder.clone() else { return HashMap::new() };
    // Finding out reads every client's config, so it is done once for each result.
    let mut editable = lock(&daemon.0.editable);
    let (before, mut commands) = (std::mem::take(&mut *editable), HashMap::new());
    for issue in report.issues() {
        let known = before.get(&issue.key()).filter(|(time, _)| *time == issue.timestamp);
        let has_edit = known.map_or_else(|| finder.may_find(issue), |&(_, has_edit)| has_edit);
        editable.insert(issue.key(), (issue.timestamp, has_edit));
        commands.extend(has_edit.then(|| (issue.key(), fix_command(issue))));
    }
    commands
}

fn fix_command(issue: &CheckResult) -> String {
    let enter = issue.project.as_ref().map(|folder| format!("cd {} && ", shell_word(folder)));
    format!("{}agent-health fix {}", enter.unwrap_or_default(), shell_word(&issue.check_id))
}

#[derive(Deserialize)]
pub(super) struct Place {
    project: Option<String>,
}

pub(super) async fn preview(
    State(daemon): State<Daemon>,
    id: Path<String>,
    place: Query<Place>,
) -> Result<Json<Value>, Refusal> {
    let finder = daemon.parts().edit_finder.clone().ok_or_else(|| Refusal::lacks("edits"))?;
    let (id, project, report) = (id?.0, place?.0.project, daemon.report());
    let issue = report.issues().into_iter().find(|it| it.check_id == id && it.project == project);
    let issue =
        issue.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "there is no such issue"))?;
    if !daemon.judges(issue) {
        let reason = "the daemon has not run this check itself, so it tries no edit";
        return Err(Refusal::new(StatusCode::CONFLICT, reason));
    }
    daemon.0.quotas.forced_run()?;
    Ok(Json(json!({ "edit": finder.find(issue).await })))
}
