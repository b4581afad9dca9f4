//! Finds an edit that fixes a server's entry. An edit is a guess until the edited text, read by the
//! same discovery, gives a launch that passes a probe. No file is written here.

mod draft;
mod program;
mod spelling;
mod transport;

use std::{
    cell::LazyCell,
    collections::{HashSet, VecDeque},
    path::{Path, PathBuf},
    sync::Arc,
};

use health_core::{CheckResult, Context, Diagnosis, Fix, Safety, support::text::safe_line};
use health_edit::{Change, Document, EntryEdit, Repair};
use serde_json::Value;

use self::draft::{Draft, Guess};
use crate::{
    McpServers,
    config::{self, Search, Server, Standing},
    verdict::{Subject, Verdict},
};

/// An entry may have several faults, of which one hides the next.
const MAX_GUESSES_AT_ONCE: usize = 4;
const MAX_PROBES: usize = 10;
const MAX_SENTENCE_CHARS: usize = 1_000;

/// The entry after some guesses.
struct Attempt<'a> {
    guesses: Vec<String>,
    changes: Vec<Change>,
    document: Document<'a>,
    server: Server,
    diagnosis: Option<Diagnosis>,
}

enum Trial {
    Passed,
    Failed(Option<Diagnosis>),
    /// It is not to be started.
    NotAllowed,
}

impl McpServers {
    /// The smallest edit with which the server of this result passes a probe, if one is found.
    #[doc(hidden)]
    pub async fn repair(&self, result: &CheckResult, cx: &Context) -> Option<Repair> {
        let (server, text) = self.editable(result, cx)?;
        let (file, keys, format) =
            (server.file.clone(), server.keys.clone()?, server.client.format);
        let (name, place) = (server.name.clone(), config::place(cx.env(), &file, server.line));
        let written = Attempt::as_written(server, &text, result)?;
        let entry = written.entry()?.clone();
        let Attempt { guesses, changes, .. } = self.search_edits(written, cx).await?;

        let what = guesses.join(", and ");
        let line = |text: String| safe_line(&text, MAX_SENTENCE_CHARS, cx.redactor());
        let fix = Fix::new(Safety::Confirm, line(format!("In {place}, {what}.")));
        let done = line(format!("Edited {name} in {place}: {what}"));
        Repair::of_entry(fix, done, EntryEdit { file, format, keys, entry, changes })
    }

    /// Whether there is an edit for [`repair`](Self::repair) to try. This starts nothing.
    #[doc(hidden)]
    pub fn may_repair(&self, result: &CheckResult, cx: &Context) -> bool {
        self.editable(result, cx).is_some_and(|(server, text)| {
            Attempt::as_written(server, &text, result)
                .is_some_and(|it| !it.guess(cx, all_guesses).is_empty())
        })
    }

    /// The server of a result that calls for a repair, and the text of its file.
    fn editable(&self, result: &CheckResult, cx: &Context) -> Option<(Server, Arc<String>)> {
        let folder = result.project.as_deref().map(Path::new);
        let server = self.discovered(folder, None, cx).into_iter().find(|it| {
            let project = it.project.as_deref().map(Path::to_string_lossy);
            (&it.id, project.as_deref()) == (&result.check_id, result.project.as_deref())
                && it.standing == Standing::Enabled
        });
        // A server that lacks its `headers` only seems to be behind a login.
        let server = server.filter(|it| result.is_issue() || it.view.slip.is_some())?;
        let text = health_edit::read(&server.file).ok()??;
        Some((server, text))
    }

    /// Breadth first, so that an edit which is not needed is not made.
    async fn search_edits<'a>(&self, written: Attempt<'a>, cx: &Context) -> Option<Attempt<'a>> {
        let mut guesses = written.guess(cx, all_guesses);
        // Any harmless guess would pass with a server that already does. Of what can be wrong with
        // such a one, only its client's `PATH` is in the entry's power.
        if !guesses.is_empty() && matches!(self.trial(&written.server, cx).await, Trial::Passed) {
            guesses = written.guess(cx, program::absolute_paths);
        }
        let (mut seen, mut probes) = (HashSet::from([written.entry()?.clone()]), 0);
        let mut failing = VecDeque::from([(written, guesses)]);
        while let Some((before, guesses)) = failing.pop_front() {
            for guess in guesses {
                let Some(mut attempt) = self.attempt(&before, guess, cx) else { continue };
                if !seen.insert(attempt.entry()?.clone()) {
                    continue;
                }
                probes += usize::from(attempt.server.launch.is_ok());
                if probes > MAX_PROBES {
                    return None;
                }
                match self.trial(&attempt.server, cx).await {
                    Trial::Passed => return Some(attempt),
                    Trial::Failed(diagnosis) if attempt.guesses.len() < MAX_GUESSES_AT_ONCE => {
                        attempt.diagnosis = diagnosis;
                        let guesses = attempt.guess(cx, all_guesses);
                        failing.push_back((attempt, guesses));
                    }
                    Trial::Failed(_) | Trial::NotAllowed => {}
                }
            }
        }
        None
    }

    /// `None` if the file cannot be edited so.
    fn attempt<'a>(&self, before: &Attempt<'a>, guess: Guess, cx: &Context) -> Option<Attempt<'a>> {
        let Server { file, keys, project, .. } = &before.server;
        let document = before.document.changed(&guess.changes).ok()?;
        let mut servers = self
            .discovered(project.as_deref(), Some((file.clone(), document.to_string().into())), cx)
            .into_iter();
        let server =
            servers.find(|it| (&it.file, &it.keys, &it.project) == (file, keys, project))?;
        let guesses = [&before.guesses[..], &[guess.what]].concat();
        let changes = [&before.changes[..], &guess.changes].concat();
        Some(Attempt { guesses, changes, document, server, diagnosis: None })
    }

    /// The project is named, since a daemon works in another folder.
    fn discovered(
        &self,
        project: Option<&Path>,
        replaced: Option<(PathBuf, Arc<str>)>,
        cx: &Context,
    ) -> Vec<Server> {
        let projects = project.into_iter().map(Into::into).collect();
        config::discover(
            &Search { projects, replaced, ..self.search.clone() },
            cx.env(),
            cx.redactor(),
        )
        .servers
    }

    /// A probe as the check makes it, which leaves the server's history alone.
    async fn trial(&self, server: &Server, cx: &Context) -> Trial {
        let policy = self.policy(server, &LazyCell::new(|| self.users_own(cx)));
        let Some(plan) = self.plan(server, &policy, self.mode(server, &policy)) else {
            let is_invalid = server.standing == Standing::Enabled && server.launch.is_err();
            return if is_invalid { Trial::Failed(None) } else { Trial::NotAllowed };
        };
        let evidence = self.schedule.run(&plan, self.state_dir.as_deref()).await;
        let (view, client) = (&server.view, server.client.name);
        let entry = config::place(cx.env(), &server.file, server.line);
        match (Subject { plan: &plan, policy: &policy, view, client, entry, cx }).judge(&evidence) {
            Verdict::Passed(_) => Trial::Passed,
            Verdict::Failed(finding) | Verdict::Unverified(finding) => {
                Trial::Failed(finding.diagnosis)
            }
        }
    }
}

impl<'a> Attempt<'a> {
    fn as_written(server: Server, text: &'a str, result: &CheckResult) -> Option<Self> {
        let focus: Vec<_> = server.keys.as_ref()?.iter().map(String::as_str).collect();
        let document = Document::parse(text, server.client.format, &[&focus]).ok()?;
        let diagnosis = result.diagnosis.clone();
        Some(Self { guesses: Vec::new(), changes: Vec::new(), document, server, diagnosis })
    }

    fn entry(&self) -> Option<&Value> {
        self.document.get(self.server.keys.as_ref()?)
    }

    fn guess(&self, cx: &Context, guess: fn(&Draft) -> Vec<Guess>) -> Vec<Guess> {
        let (server, diagnosis) = (&self.server, self.diagnosis.as_ref());
        let Some((at, entry)) = server.keys.as_deref().zip(self.entry()) else { return Vec::new() };
        guess(&Draft { server, at, entry, diagnosis, env: cx.env() })
    }
}

/// The surest first.
fn all_guesses(draft: &Draft) -> Vec<Guess> {
    (spelling::wrong_types(draft).into_iter())
        .chain(spelling::misspelt_keys(draft))
        .chain(program::withheld_variable(draft))
        .chain(program::executable_name(draft))
        .chain(program::sdk_pin(draft))
        .chain(spelling::unexpanded_paths(draft))
        .chain(program::arguments_in_command(draft))
        .chain(program::absolute_paths(draft))
        .chain(program::interpreter_path(draft))
        .chain(transport::remote(draft))
        .chain(transport::stdio(draft))
        .collect()
}
